// Shifts clamp and divisions do no harm, even where inlining shows the compiler their operands.
#include <cassert>
#include <climits>
#include <cstdio>

template <class T> __device__ T low_bits(int k) { return (T(1) << k) - 1; }
template <class T> __device__ T right(T x, int k) { return x >> k; }
template <class T> __device__ T quotient(T x, T y) { return x / y; }
template <class T> __device__ T rest(T x, T y) { return x % y; }

__global__ void shifts(long long *out, int x) {
  int width = 32;
  out[0] = low_bits<unsigned>(32), out[1] = low_bits<unsigned>(5);
  out[2] = low_bits<unsigned long long>(64), out[3] = low_bits<unsigned>(x | 32);
  out[4] = right(x, 40), out[5] = right<unsigned>(x, 32) + 7, out[6] = right(-8, -1);
  out[7] = (x << width) + 3;
  out[8] = low_bits<unsigned>(32) == ~0u ? 11 : 12;
}

// The quotients are unspecified, but each is some number, and the code around them runs.
__global__ void divisions(int *out, int *unspecified, int x) {
  if (quotient(x, 0) > 3) atomicAdd(out, 1);
  else atomicSub(out, -1);
  if (rest<unsigned>(7, 0) > 3) atomicAdd(out, 1);
  else atomicSub(out, -1);
  if (quotient(INT_MIN, -1) > 3) atomicAdd(out, 1);
  else atomicSub(out, -1);
  int divisor = x;
  if (x < 0) divisor = 0, out[1] = 5;
  *unspecified = 100 / divisor;
  out[2] = quotient(x, -2), out[3] = rest(x, 4);
}

int main() {
  long long *wide;
  int *out;
  cudaMallocManaged(&wide, 9 * sizeof *wide);
  cudaMallocManaged(&out, 5 * sizeof *out);
  cudaMemset(out, 0, 5 * sizeof *out);
  shifts<<<1, 1>>>(wide, -9);
  divisions<<<1, 1>>>(out, out + 4, -9);
  cudaDeviceSynchronize();
  const long long want[] = {UINT_MAX, 31, -1, UINT_MAX, -1, 7, -1, 3, 11};
  for (int i = 0; i < 9; i++)
    if (wide[i] != want[i]) return printf("shift %d gave %lld\n", i, wide[i]), 1;
  assert(out[0] == 3 && out[1] == 5 && out[2] == 4 && out[3] == -1);
  puts("ok");
}
