// Inclusive prefix sums of each block, by doubling (Hillis and Steele).
#define BLOCK 256

__global__ void scan(int n, const int *in, int *out) {
  __shared__ int sums[BLOCK];
  int t = threadIdx.x;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  sums[t] = i < n ? in[i] : 0;
  __syncthreads();
  for (int offset = 1; offset < BLOCK; offset *= 2) {
    int earlier = t >= offset ? sums[t - offset] : 0;
    __syncthreads();
    sums[t] += earlier;
    __syncthreads();
  }
  if (i < n) out[i] = sums[t];
}
