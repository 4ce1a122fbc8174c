// Conditions on the thread index, of every kind that a compiler may try to fold into loop bounds.
namespace kernels {

template <class T> __global__ void comparisons(T n, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  T v = i;
  if (v < n) out[i] = 1;
  if (v <= n) out[1000 + i] = 2;
  if (v > n) out[2000 + i] = 3;
  if (n <= v) out[3000 + i] = 4;
  if (v == n) out[4000 + i] = 5;
  if (v != n) out[5000 + i] = 6;
  out[6000 + i] = 7;
}

__global__ void return_unless_below(int n, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i == 0) out[1000] = 1;
  if (i >= n) return;
  out[i] = i;
}

// A negative n converts to a huge unsigned bound.
__global__ void signed_bound_on_unsigned_index(int n, int *out) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n || i == 0) out[i] = i;
}

__global__ void scaled_and_reversed(int n, int scale, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, flags = 0;
  if (3 * i + 1 < n) flags |= 1;
  if (n - i > 5) flags |= 2;
  if (-2 * i >= -n) flags |= 4;
  if (i * scale < n) flags |= 8;
  if (i / 4 < n / 8) flags |= 16;
  if (i * i < n) flags |= 32;
  if (2 * i == n) flags |= 64;
  if (i < 0.5f * n) flags |= 128;
  if (i % 8 < 3) flags |= 256;
  out[i] = flags;
}

__global__ void strided_guard(int n, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (3 * i - 2 <= n) out[3 * i] = i;
}

// The subtraction wraps in the first threads, which must count as out of range.
__global__ void unsigned_range_test(unsigned first, unsigned count, int *out) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i - first < count) out[i] = i - first;
}

// The sum wraps part of the way through a block, so the threads inside are not a prefix.
__global__ void wrapping_sum(unsigned base, unsigned n, int *out) {
  unsigned t = threadIdx.x;
  if (base + t < n) out[blockIdx.x * 256 + t] = base + t;
}

__global__ void sign_change(unsigned base, int *out) {
  unsigned t = threadIdx.x;
  if (int(base + t) < 100) out[blockIdx.x * 256 + t] = 1;
  out[1000 + blockIdx.x * 256 + t] = (long long)int(base + t) >> 31;
}

__global__ void narrow_index(int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned char low = i + 250;
  signed char tiny = i;
  if (low < 20) out[i] = low;
  if (tiny >= 0) out[1000 + i] = tiny;
}

// The guard is the whole kernel, and the threads that pass it are not one range.
template <class T> __global__ void wrapping_guard(unsigned base, int n, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (T(base + i) < n) out[i] = 1;
}

__global__ void equality_beside_another_test(unsigned most, int n, int *out) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if ((i ^ 77) < most && threadIdx.x == n)
    out[(i + n) % (gridDim.x * blockDim.x)] ^= i * 5 + threadIdx.y;
}

// One driver has carried the direction of a kernel's guard over to the next kernel.
__global__ void falling_guard(int n, int *out) {
  if (n - (int)threadIdx.x > 3) out[blockIdx.x * blockDim.x + threadIdx.x] = 1;
}
__global__ void rising_guard(int n, int *out) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += 240) out[i] += 2;
}

__global__ void ranges_and_else(int low, int high, const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, v;
  if (i >= low && i < high)
    v = a[i - low];
  else if (i < low - 3 || i > high + 3)
    v = -1;
  else
    v = i;
  if (!(i < high) != (i & 1)) v += 1000;
  out[i] = v;
}

__global__ void single_threads(int chosen, const int *a, int *out) {
  int t = threadIdx.x, *row = out + blockIdx.x * 8;
  if (t == 0) row[0] = a[blockIdx.x];
  if (t == blockDim.x - 1) row[1] = a[t];
  if (t == chosen) row[2] = a[t];
  if (t + 3 == chosen) row[3] = t;
  if (t % 256 == 5) row[4] = t;
}

__global__ void triangle(int rows, int cols, const int *a, int *out) {
  int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= rows || col >= cols) return;
  if (col <= row) out[row * cols + col] = a[col * rows + row];
  if (col + row == cols - 1) out[4000 + row] = col;
}

}  // namespace kernels

#ifndef TWIN
#define TWIN "guards.cu"
#include "check.h"

int main() {
  const int bounds[] = {-2147483647 - 1, -1, 0, 1, 16, 79, 80, 101, 240, 2147483647};
  for (int n : bounds) {
    CHECK(comparisons<int>, 3, 80, n, m->out);
    CHECK(comparisons<unsigned>, 3, at_run_time(37), n, m->out);
    CHECK(comparisons<long long>, 3, 80, n * 3ll, m->out);
    CHECK(return_unless_below, 3, at_run_time(50), n, m->out);
    CHECK(signed_bound_on_unsigned_index, 3, 80, n, m->out);
  }
  for (int scale = -1; scale < 3; scale++) CHECK_SIZES(scaled_and_reversed, 102, scale, m->out);
  CHECK_SIZES(scaled_and_reversed, -9, -2, m->out);
  for (int n = -2; n < 300; n += 50) CHECK(strided_guard, 3, 80, n, m->out);
  CHECK_SIZES(unsigned_range_test, 2, 150, m->out);
  CHECK_SIZES(unsigned_range_test, 0xfffffff0u, 40, m->out);
  CHECK(wrapping_sum, 2, 80, 0xfffffffbu, 20, m->out);
  CHECK(wrapping_sum, 2, at_run_time(50), 0xffffffe0u, 0xfffffff0u, m->out);
  CHECK_SIZES(sign_change, 0x7ffffffbu, m->out);
  CHECK_SIZES(narrow_index, m->out);
  CHECK(wrapping_guard<signed char>, 3, 250, 0, 37, m->out);
  CHECK(wrapping_guard<int>, 3, 250, 0x7fffff80u, 37, m->out);
  CHECK(equality_beside_another_test, 3, 80, 1000, 5, m->out);
  CHECK(falling_guard, 3, 80, 50, m->out);
  CHECK(rising_guard, 3, 80, 50, m->out);
  CHECK_SIZES(ranges_and_else, 13, 99, m->a, m->out);
  CHECK_SIZES(ranges_and_else, 50, 20, m->a, m->out);
  for (int chosen = -1; chosen < 90; chosen += 27)
    CHECK_SIZES(single_threads, chosen, m->a, m->out);
  CHECK(triangle, dim3(3, 5), dim3(16, 8), 37, 41, m->a, m->out);
  CHECK(triangle, dim3(9, 13), dim3(at_run_time(5), 3), 37, 41, m->a, m->out);
  return finish();
}
#endif
