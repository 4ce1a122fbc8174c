// Sums kept in memory, with arguments that do and do not overlap, and grid-stride loops.
namespace kernels {

// When `terms` is `sums`, each thread reads its own running sum in the first row.
__global__ void column_sums(int rows, int cols, const int *terms, int *sums) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  if (j < cols)
    for (int i = rows - 1; i >= 0; i--) sums[j] += terms[i * cols + j];
}

// With a step of 8, `sums` can be a column of `terms`.
__global__ void row_sums(const int *terms, int n, int step, int *sums) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  sums[i * step] = 1;
  for (int k = 0; k < n; k++) sums[i * step] += terms[i * 8 + k];
}

__global__ void two_accumulators(const float *x, int n, float *first, float *second) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int k = 0; k < n; k++) {
    first[i] += x[k];
    second[i] -= 2 * first[i];
  }
}

__global__ void scaled_product(int rows, int cols, int depth, const float *A, const float *B,
                               float *C) {
  int j = blockIdx.x * blockDim.x + threadIdx.x, i = blockIdx.y * blockDim.y + threadIdx.y;
  if (i < rows && j < cols) {
    C[i * cols + j] *= 0.5f;
    for (int k = 0; k < depth; k++) C[i * cols + j] += 2 * A[i * depth + k] * B[k * cols + j];
  }
}

// A sum that is never added to must not be loaded or stored either.
__global__ void never_accumulates(const int *a, int n, int limit, int *null, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int k = 0; k < n; k++) null[i] += a[k];
  for (int k = 0; k < 5; k++)
    if (a[i + k] > limit) null[i] += k;
  out[i] = i;
}

__global__ void bound_in_memory(int *limits, int *cells, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, k;
  for (k = 0; k < limits[i] % 16; k++) cells[i] -= 1;
  out[i] = k;
}

__global__ void same_array_two_subscripts(int *a, int chosen) {
  int *row = a + 8 * (blockIdx.x * blockDim.x + threadIdx.x);
  for (int k = 0; k < 8; k++) row[chosen] += row[k];
  for (int k = 1; k < 8; k++) row[k] += row[k - 1];
}

__global__ void store_then_load(int *first, int *second, unsigned char *bytes, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  first[i] = 1000;
  second[i] = 2000;
  int seen = first[i];
  bytes[4 * i + 1] = 9;
  out[i] = seen + first[i];
}

__global__ void restricted(int n, const float *__restrict__ x, float *__restrict__ y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int k = 0; k < n; k++) {
    y[i] += x[i + k];
    if (y[i] > 3) return;
  }
  y[i] = -y[i];
}

__global__ void grid_stride(int n, const float *x, float *y) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
    y[i] += 2 * x[i];
}

// The order of a thread's own trips matters here, and so does the index it stops at.
__global__ void grid_stride_with_state(size_t n, const int *a, int *b, int *out) {
  size_t first = blockIdx.x * blockDim.x + threadIdx.x, i;
  unsigned hash = 0;
  for (i = first; i < n; i += blockDim.x * gridDim.x) {
    if (a[i] < 30) break;
    if (a[i] % 4 == 0) continue;
    b[i] = hash = hash * 31 + a[i];
  }
  out[first] = hash + i;
}

__global__ void block_stride_backwards(int rows, int cols, const double *d, double *result) {
  for (int row = blockIdx.x; row < rows; row += gridDim.x)
    for (int col = cols - 1 - threadIdx.x; col >= 0; col -= blockDim.x)
      result[row * cols + col] = d[row] * d[col] + threadIdx.x;
}

// Large and small terms cancel differently in any other order.
__global__ void order_of_additions(const float *x, int n, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < n; k++) sum += x[i * 10 + k] * (k % 3 ? 1.0f : 16777216.0f);
  y[i] = sum;
}

__global__ void pointer_moved_in_some_turns(const int *a, int n, const int **cursors) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int k = 0; k < n; k++)
    if (a[i + k] & 1) cursors[i]++;
}

}  // namespace kernels

#ifndef TWIN
#define TWIN "accumulation.cu"
#include "check.h"

int main() {
  CHECK_SIZES(column_sums, 9, 203, m->a, m->b);
  CHECK_SIZES(column_sums, 9, 203, m->a, m->a);
  CHECK_SIZES(column_sums, 9, 203, m->a, m->a + 4 * 203);
  CHECK_SIZES(row_sums, m->a, 8, 1, m->out);
  CHECK_SIZES(row_sums, m->a, 0, 1, m->out);
  CHECK_SIZES(row_sums, m->a, 8, 8, m->a + 7);
  CHECK_SIZES(two_accumulators, m->x, 6, m->y, m->y + 1000);
  CHECK_SIZES(two_accumulators, m->x, 6, m->y, m->y);
  CHECK(scaled_product, dim3(2, 5), dim3(32, 8), 37, 53, 19, m->x, m->x + 2000, m->y);
  CHECK(scaled_product, dim3(2, 5), dim3(32, 8), 37, 53, 0, m->x, m->x, m->y);
  CHECK(scaled_product, dim3(3, 8), dim3(at_run_time(21), 5), 37, 53, 19, m->x, m->x, m->x + 1007);
  CHECK_SIZES(never_accumulates, m->a, 0, 1000, nullptr, m->out);
  CHECK_SIZES(bound_in_memory, m->a, m->b, m->out);
  CHECK_SIZES(bound_in_memory, m->a, m->a, m->out);
  CHECK_SIZES(same_array_two_subscripts, m->a, 3);
  CHECK_SIZES(store_then_load, m->a, m->b, m->bytes, m->out);
  CHECK_SIZES(store_then_load, m->a, m->a, (unsigned char *)m->a, m->out);
  CHECK_SIZES(restricted, 7, m->x, m->y);
  CHECK_SIZES(grid_stride, 5003, m->x, m->y);
  CHECK_SIZES(grid_stride, 100, m->y, m->y);
  CHECK_SIZES(grid_stride_with_state, 5003, m->a, m->b, m->out);
  CHECK_SIZES(block_stride_backwards, 10, 131, m->d, m->d + 1000);
  CHECK_SIZES(order_of_additions, m->x, 50, m->y);
  CHECK(pointer_moved_in_some_turns, 2, 64, m->a, 9, (const int **)m->wide);
  return finish();
}
#endif
