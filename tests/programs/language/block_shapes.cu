// One-, two- and three-dimensional blocks of odd sizes, constant and known only at run time.
namespace kernels {

__device__ int thread_rank() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}
__device__ int block_rank() {
  return (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
}
__device__ int block_size() { return blockDim.x * blockDim.y * blockDim.z; }
__device__ int rank() { return block_rank() * block_size() + thread_rank(); }

__global__ void coordinates(int *out) {
  uint3 t = threadIdx;
  dim3 b = blockIdx;
  out[rank()] = t.x | t.y << 10 | t.z << 20 | b.x << 26 | b.y << 28 | b.z << 30;
}

// Threads that differ only in an index the kernel never reads must still all run.
__global__ void unread_indices(int *counts) { atomicAdd(&counts[threadIdx.y], 1); }

__global__ void volume(int nx, int ny, int nz, const float *x, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int j = blockIdx.y * blockDim.y + threadIdx.y;
  int k = blockIdx.z * blockDim.z + threadIdx.z;
  if (i < nx && j < ny && k < nz)
    y[(k * ny + j) * nx + i] += x[(i * ny + j) * nz + k] + x[j] * x[k];
}

__global__ void rows_along_x(int rows, int cols, const float *x, float *y) {
  int row = blockIdx.x * blockDim.x + threadIdx.x, col = blockIdx.y * blockDim.y + threadIdx.y;
  if (blockIdx.z || threadIdx.z || row >= rows || col >= cols) return;
  float sum = 0;
  for (int k = 0; k < 9; k++) sum += x[row * 9 + k] * x[500 + k * cols + col];
  y[row * cols + col] = sum;
}

__global__ void reverse_the_block(const int *a, int *out) {
  __shared__ int tile[1024];
  int own = a[rank()], by_row = a[threadIdx.y], by_plane = a[threadIdx.z + 50];
  tile[thread_rank()] = own;
  __syncthreads();
  out[rank()] = tile[block_size() - 1 - thread_rank()] + 2 * own + 3 * by_row + 5 * by_plane;
}

__global__ void sum_along_y(const int *a, int *out) {
  __shared__ int tile[1024];
  int t = thread_rank();
  tile[t] = a[rank()];
  for (int gap = 1; gap < blockDim.y; gap *= 2) {
    __syncthreads();
    if (threadIdx.y % (2 * gap) == 0 && threadIdx.y + gap < blockDim.y)
      tile[t] += tile[t + gap * blockDim.x];
  }
  if (threadIdx.y == 0) out[rank()] = tile[t];
}

__global__ void trips_by_row(const int *a, int *out) {
  int sum = 0;
  for (int k = 0; k < threadIdx.y % 5 + threadIdx.z % 3; k++) {
    if (a[k + threadIdx.y] > 800) break;
    sum += a[threadIdx.x + k];
  }
  out[rank()] = sum;
}

__global__ void __launch_bounds__(64) halo_tile(int width, int height, const int *a, int *out) {
  __shared__ int tile[5 + 2][11 + 2];
  int tx = threadIdx.x, ty = threadIdx.y, left = blockIdx.x * 11, top = blockIdx.y * 5;
  for (int r = ty; r < 7; r += blockDim.y) {
    for (int c = tx; c < 13; c += blockDim.x) {
      int row = top + r - 1, col = left + c - 1;
      tile[r][c] = row >= 0 && row < height && col >= 0 && col < width ? a[row * width + col] : 0;
    }
  }
  __syncthreads();
  if (top + ty < height && left + tx < width)
    out[(top + ty) * width + left + tx] =
        tile[ty][tx + 1] + 2 * tile[ty + 2][tx + 1] + 3 * tile[ty + 1][tx] - tile[ty + 1][tx + 2];
}

}  // namespace kernels

#ifndef TWIN
#define TWIN "block_shapes.cu"
#include "check.h"

int main() {
  const dim3 grid(2, 2, 2);
  CHECK(coordinates, grid, dim3(5, 3, 7), m->out);
  CHECK(unread_indices, grid, dim3(19, 2, 3), m->zeros);
  CHECK(volume, grid, dim3(8, 4, 2), 13, 7, 3, m->x, m->y);
  CHECK(rows_along_x, grid, dim3(16, 16), 29, 23, m->x, m->y);
  CHECK(reverse_the_block, grid, dim3(4, 6, 3), m->a, m->out);
  CHECK(sum_along_y, grid, dim3(17, 9), m->a, m->out);
  CHECK(trips_by_row, grid, dim3(2, 24), m->a, m->out);
  CHECK(halo_tile, dim3(4, 5), dim3(11, 5), 40, 23, m->a, m->out);

  const dim3 shapes[] = {{1, 1, 1},  {1, 37, 1},   {1, 1, 64}, {3, 5, 7},
                         {33, 3, 2}, {1023, 1, 1}, {32, 32, 1}};
  for (dim3 shape : shapes) {
    dim3 block(at_run_time(shape.x), at_run_time(shape.y), at_run_time(shape.z));
    CHECK(coordinates, grid, block, m->out);
    CHECK(unread_indices, grid, block, m->zeros);
    CHECK(volume, grid, block, 21, 9, 11, m->x, m->y);
    CHECK(rows_along_x, grid, block, 29, 23, m->x, m->y);
    CHECK(reverse_the_block, grid, block, m->a, m->out);
    CHECK(sum_along_y, grid, block, m->a, m->out);
    CHECK(trips_by_row, grid, block, m->a, m->out);
  }
  return finish();
}
#endif
