// One step of Gaussian elimination, in place.
__global__ void elimination_step(int n, int pivot, double *a) {
  int col = blockIdx.x * blockDim.x + threadIdx.x;
  int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row > pivot && col > pivot && row < n && col < n)
    a[row * n + col] -= a[row * n + pivot] / a[pivot * n + pivot] * a[pivot * n + col];
}
