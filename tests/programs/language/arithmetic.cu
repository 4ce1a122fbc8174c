// Arithmetic and conversions at every width, from bool to __int128, and IEEE special values.
namespace kernels {

using u64 = unsigned long long;

__global__ void booleans(const int *a, bool invert, bool *flags, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  bool p = a[i] & 1, q = a[i] > 500, any = false, all = true;
  for (int k = 0; k < a[i] % 4; k++) any |= a[i + k] > 700, all &= a[i + k] > 100;
  flags[i] = (p ^ q) != invert;
  out[i] = p + 2 * (p < q) + 4 * any + 8 * all - 16 * (p ? q : !any) + int(32.0f * flags[i]);
}

template <class T> __global__ void integers(const T *values, T uniform, u64 *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  T p = values[i], q = values[i + 1], small = q % 50;
  u64 hash = T(u64(p) * u64(q) + u64(uniform));
  auto mix = [&](T v) { hash = hash * 1000003 + u64(v); };
  if (small > 0) mix(p / small), mix(p % small);
  mix(p / 7), mix(p % 10), mix(p / 16), mix(p % 8), mix(p / uniform), mix(q % uniform);
  mix(p >> (q & 7)), mix(T(u64(p) << (q & 7))), mix(~p ^ (p & q));
  mix(p < q ? p : q), mix(p >= uniform), mix(T(p / 2 + q / 2));
  out[i] = hash;
}

__global__ void narrow_counters(const unsigned char *bytes, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, trips = 0;
  unsigned short sum = 65000;
  for (unsigned char k = bytes[i]; k % 16 != 3; k += 37, trips++) sum += k * (signed char)k;
  int saturated = min(bytes[i] + bytes[i + 1], 255), mean = (bytes[i] + bytes[i + 2] + 1) >> 1;
  out[i] = short(sum) * 16 + trips + saturated * mean;
}

__global__ void wide_integers(const u64 *wide, u64 modulus, u64 *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned __int128 product = (unsigned __int128)wide[i] * wide[i + 1], sum = 0;
  for (int k = 0; k < wide[i] >> 62; k++) sum += product >> (wide[i + k] >> 57);
  __syncthreads();
  __int128 negative = (__int128)(long long)wide[i] * -12345;
  out[4 * i] = u64(sum >> 64) ^ u64(sum);
  out[4 * i + 1] = product % modulus;
  out[4 * i + 2] = negative / (i + 3) >> 20;
  out[4 * i + 3] = (negative < 0) + 2 * (sum > product);
}

__global__ void conversions(const u64 *wide, const float *x, float *y, double *d, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  u64 v = wide[i];
  y[4 * i] = v, y[4 * i + 1] = (long long)v, y[4 * i + 2] = unsigned(v), y[4 * i + 3] = short(v);
  d[4 * i] = v, d[4 * i + 1] = (long long)v, d[4 * i + 2] = unsigned(v),
        d[4 * i + 3] = float(v / 3.0);
  out[4 * i] = x[i] * 3;
  out[4 * i + 1] = unsigned((x[i] + 2) * 1000000000.0);
  out[4 * i + 2] = u64((x[i] + 2) * 4e18) >> 32;
  out[4 * i + 3] = (signed char)(x[i] * 50) + (long long)(x[i] * 1e12) % 1001;
}

// Division and square roots are correctly rounded, so they too must match to the last bit.
__global__ void rounding(const int *b, float *y, double *d) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float v = b[i] / 4.0f;
  y[4 * i] = b[i] / 3.0f;
  y[4 * i + 1] = sqrtf(fabsf(v)) / (i + 1);
  y[4 * i + 2] = floorf(v) + 2 * ceilf(v) + 4 * truncf(v) + 8 * rintf(v) + 16 * roundf(v);
  y[4 * i + 3] = fmodf(v, 2.5f);
  d[i] = sqrt(b[i] + 500.0) / 7;
}

template <class T> __global__ void special_values(const T *values, T zero, T tiny, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  const T choices[] = {zero / zero, 1 / zero, -1 / zero, -zero, zero, tiny, values[i]};
  T p = choices[i % 7], q = choices[i / 7 % 7];
  const bool facts[] = {p < q,      !(p >= q),  p == q,          p != q,
                        !(p <= q),  p != p,     p - p == 0,      p * 0 == 0,
                        p / 2 > 0,  bool(p),    1 / (p + 0) > 0, (p < q ? p : q) == q,
                        1 / -p > 0, p > q || p < q};
  int bits = 0;
  for (bool fact : facts) bits = 2 * bits + fact;
  out[i] = bits;
}

__global__ void random_numbers(u64 *states, double *d) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  u64 state = states[i];
  unsigned drawn;
  do {
    state ^= state << 13, state ^= state >> 7, state ^= state << 17;
    unsigned word = state >> 27, turn = state >> 59;
    drawn = word >> turn | word << (-turn & 31);
  } while (u64(drawn) * 10 >> 32 > 2);
  states[i] = state;
  d[i] = drawn / 4294967296.0 + __popc(drawn) + __ffs(drawn);
}

}  // namespace kernels

#ifndef TWIN
#define TWIN "arithmetic.cu"
#include "check.h"

int main() {
  CHECK_SIZES(booleans, m->a, true, (bool *)m->bytes, m->out);
  CHECK_SIZES(integers<signed char>, (signed char *)m->bytes, -3, m->wide);
  CHECK_SIZES(integers<unsigned short>, (unsigned short *)m->bytes, 40000, m->wide);
  CHECK_SIZES(integers<int>, (int *)m->bytes, -1001, m->wide);
  CHECK_SIZES(integers<unsigned>, (unsigned *)m->bytes, 0x80000001u, m->wide);
  CHECK_SIZES(integers<long long>, (long long *)m->bytes, 5000000011ll, m->wide);
  CHECK_SIZES(narrow_counters, m->bytes, m->out);
  CHECK_SIZES(wide_integers, m->wide, 0xfffffffb00000001ull, m->wide + 1000);
  CHECK_SIZES(conversions, m->wide, m->x, m->y, m->d, m->out);
  CHECK_SIZES(rounding, m->b, m->y, m->d);
  CHECK_SIZES(special_values<float>, m->x, 0.0f, 1e-40f, m->out);
  CHECK_SIZES(special_values<double>, m->d, 0.0, 1e-310, m->out);
  return finish();
}
#endif
