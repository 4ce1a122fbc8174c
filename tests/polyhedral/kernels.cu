// Kernels with the signature of nests.c, to be run in blocks of 2 by 2 or 4 by 1.
#define KERNEL(name) \
  __global__ void name(int n, int m, double A[][16], double B[][16], double *x, double *y, double *F)

KERNEL(guarded) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y;
  if (i >= n || j >= m) return;
  for (int k = 0; k <= i; k++) F[i * m + j] += A[i][k] * B[k][j];
}

KERNEL(tiled) {
  __shared__ double left[2][2], right[2][2];
  int tx = threadIdx.x, ty = threadIdx.y, row = blockIdx.y * 2 + ty, column = blockIdx.x * 2 + tx;
  double total = 0;
  for (int t = 0; t < n; t += 2) {
    left[ty][tx] = A[row][t + tx];
    right[ty][tx] = B[t + ty][column];
    __syncthreads();
    for (int k = 0; k < 2; k++) total += left[ty][k] * right[k][tx];
    __syncthreads();
  }
  F[row * m + column] = total;
}

KERNEL(reverse) {
  extern __shared__ double line[];
  int t = threadIdx.x, i = blockIdx.x * 4 + t;
  double mine = x[i];
  line[t] = mine;
  if (n > 0) {
    __syncthreads();
    y[i] = line[3 - t] - mine;
  }
}

KERNEL(ring) {
  __shared__ double slots[4];
  int t = threadIdx.x;
  double held = x[t];
  for (int turn = 0; turn < n; turn++) {
    held *= 2;
    if (turn < m) {
      slots[t] = held;
      __syncthreads();
      held = slots[(t + 1) % 4];
      __syncthreads();
    } else {
      held += 1;
    }
    A[turn][t] = held;
  }
  y[t] = held;
}
