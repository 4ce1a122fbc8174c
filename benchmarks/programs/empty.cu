// A kernel with no work, to time a launch.
__global__ void empty() {}
