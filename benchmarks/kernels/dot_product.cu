// Each block's share of a dot product in double precision: a grid-stride loop, then a tree.
#define BLOCK 256

__global__ void dot_product(int n, const double *x, const double *y, double *sums) {
  __shared__ double partial[BLOCK];
  int t = threadIdx.x;
  double sum = 0.0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
    sum += x[i] * y[i];
  partial[t] = sum;
  for (int stride = BLOCK / 2; stride > 0; stride /= 2) {
    __syncthreads();
    if (t < stride) partial[t] += partial[t + stride];
  }
  if (t == 0) sums[blockIdx.x] = partial[0];
}
