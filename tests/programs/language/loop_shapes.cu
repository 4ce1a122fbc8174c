// Kernels whose loops the compiler reshapes: split rows, interchanged strides, transposed rows and
// tiles, combined atomics. Each also runs with sizes and overlaps that defeat the fast form.
namespace kernels {

#define GLOBAL_X (blockIdx.x * blockDim.x + threadIdx.x)

__global__ void planes(const int *a, int n, int w, int h, int *out) {
  int i = GLOBAL_X, x = i % w, y = i / w % h, z = i / (w * h);
  if (i < n && x > 0) out[i] = a[(z * h + y) * (w + 2) + x - 1] + 1000 * y - z;
}

__global__ void planes_outside_in(const int *a, unsigned plane, unsigned w, int *out) {
  unsigned i = GLOBAL_X, rest = i % plane;
  out[i] = a[i / plane + rest / w * 3 + rest % w];
}

__global__ void strides(const float *x, int n, float *y) {
  for (int i = GLOBAL_X + 3; i < n; i += gridDim.x * blockDim.x) y[i] += 2 * x[i];
  y[7000 + GLOBAL_X] = n;
}

__global__ void wide_strides(const int *a, size_t n, int *out) {
  for (size_t i = GLOBAL_X; i < n; i += gridDim.x * blockDim.x) out[i] = a[i] + i % 50;
}

__global__ void running_rows(const float *x, int n, float *y) {
  int i = GLOBAL_X;
  float sum = 0;
  if (i < 150)
    for (int k = 0; k < n; k++) y[i * 50 + k + 1] = sum += x[i * 50 + k];
}

// With a bias, the subscript of the first rows is right only because the sum wraps.
__global__ void unsigned_rows(const float *x, unsigned n, unsigned bias, float *y) {
  unsigned i = GLOBAL_X;
  float sum = 0;
  for (unsigned k = bias; k < bias + n; k++) sum += x[i * n - bias + k];
  y[i] = sum;
}

__global__ void rows_in_place(double *d, int n) {
  int i = GLOBAL_X;
  if (i < 150)
    for (int k = 1; k < n; k++) d[i * 50 + k] += d[i * 50 + k - 1];
}

__global__ void transpose(const int *a, int rows, int cols, int *out) {
  int c = GLOBAL_X, r = blockIdx.y * blockDim.y + threadIdx.y;
  if (r < rows && c < cols) out[c * rows + r] = a[r * cols + c];
}

__global__ void bins(const int *order, const float *x, int modulus, int *counts, float *sums) {
  for (int k = 0; k < 9; k++) {
    int i = GLOBAL_X * 9 + k;
    atomicAdd(&counts[order[i] % modulus], i);
    atomicAdd(&sums[order[i] % 5], x[i]);
  }
}

__global__ void reads_its_own_sum(int *counts, const int *view, int *out) {
  atomicAdd(&counts[GLOBAL_X], 5);
  out[GLOBAL_X] = view[GLOBAL_X];
}

}  // namespace kernels

#ifndef TWIN
#define TWIN "loop_shapes.cu"
#include <initializer_list>

#include "check.h"

int main() {
  for (int w : {2, 5, 7, 56, 100, 1000}) {
    CHECK(planes, 20, 96, m->a, 1900, w, 3, m->out);
    CHECK(planes_outside_in, 20, 96, m->a, 2 * w + 1, w, m->out);
  }
  for (int n : {-5, 0, 100, 243, 483, 5003}) {
    CHECK(strides, 3, 80, m->x, n, m->y);
    CHECK(wide_strides, 3, 80, m->a, n + 6, m->out);
  }
  for (int n : {2, 5, 16, 23, 49}) {
    CHECK(running_rows, 2, 96, m->x, n, m->y);
    CHECK(running_rows, 2, 96, m->x, n / 4 + 1, m->x);
    for (unsigned bias : {0u, 300u, 1u << 31}) CHECK(unsigned_rows, 2, 64, m->x, n, bias, m->y);
    CHECK(rows_in_place, 2, 96, m->d, n);
  }
  CHECK(transpose, dim3(6, 5), dim3(16, 16), m->a, 75, 90, m->out);
  CHECK(transpose, dim3(6, 5), dim3(16, 16), m->a, 3, 17, m->out);
  for (int modulus : {1, 7, 8192}) CHECK(bins, 10, 80, m->order, m->x, modulus, m->zeros, m->y);
  CHECK(reads_its_own_sum, 3, 80, m->a, m->b, m->out);
  CHECK(reads_its_own_sum, 3, 80, m->a, m->a, m->out);
  return finish();
}
#endif
