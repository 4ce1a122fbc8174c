// Arithmetic and conversions with a named rounding match the host processor's rounding modes bit
// for bit, through overflow, underflow and cancellation; _rn operations are never contracted.
#include <cfenv>
#include <limits>

#include "check.h"

const int count = 32768;
const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_UPWARD, FE_DOWNWARD};

#define IN_EACH_MODE(name, ...)                                     \
  *out++ = name##_rn(__VA_ARGS__), *out++ = name##_rz(__VA_ARGS__), \
  *out++ = name##_ru(__VA_ARGS__), *out++ = name##_rd(__VA_ARGS__)

const int operations = 7;
#define ARITHMETIC(T, prefix, fused)                       \
  __global__ void arithmetic(const T *in, T *out) {        \
    int i = blockIdx.x * blockDim.x + threadIdx.x;         \
    T a = in[3 * i], b = in[3 * i + 1], c = in[3 * i + 2]; \
    out += i * 4 * operations;                             \
    IN_EACH_MODE(prefix##add, a, b);                       \
    IN_EACH_MODE(prefix##sub, a, b);                       \
    IN_EACH_MODE(prefix##mul, a, b);                       \
    IN_EACH_MODE(prefix##div, a, b);                       \
    IN_EACH_MODE(prefix##rcp, a);                          \
    IN_EACH_MODE(prefix##sqrt, a);                         \
    IN_EACH_MODE(fused, a, b, c);                          \
  }
ARITHMETIC(float, __f, __fmaf)
ARITHMETIC(double, __d, __fma)

// The volatile accesses keep the operation between the two changes of mode.
template <class T> T on_host(int operation, int mode, const volatile T *in) {
  fesetround(modes[mode]);
  T a = in[0], b = in[1], c = in[2];
  volatile T results[] = {a + b, a - b, a * b, a / b, 1 / a, std::sqrt(a), std::fma(a, b, c)};
  fesetround(FE_TONEAREST);
  return results[operation];
}

template <class T, class Bits> void check_arithmetic() {
  typedef std::numeric_limits<T> limits;
  const T edges[] = {0,
                     1,
                     3,
                     limits::max(),
                     limits::min(),
                     limits::denorm_min(),
                     limits::infinity(),
                     limits::quiet_NaN()};
  T *in = zeroed<T>(3 * count), *out = zeroed<T>(4 * operations * count);
  for (int i = 0; i < count; i++) {
    T *x = in + 3 * i;
    for (int k = 0; k < 3; k++) {
      int digit = i >> 4 * k & 15;
      if (i < 4096)
        x[k] = digit & 8 ? -edges[digit & 7] : edges[digit];
      else if (i % 2)
        x[k] = same_bits<T>((Bits)random_bits());
      else
        x[k] = std::ldexp((T)random_between(-1, 1), random_bits() % 64);
    }
    if (i >= 4096 && i % 8 == 4) // products in the subnormal range
      x[1] = std::ldexp(x[1], limits::min_exponent - 90), x[2] = x[1];
    if (i >= 4096 && i % 3 == 0) // a sum that cancels
      x[2] = -(x[0] * x[1]);
  }
  arithmetic<<<count / 128, 128>>>(in, out);
  wait_for_kernels();
  for (int i = 0; i < count; i++)
    for (int k = 0; k < 4 * operations; k++) {
      T expected = on_host(k / 4, k % 4, in + 3 * i), got = out[i * 4 * operations + k];
      EXPECT(identical(got, expected), "operation %d, mode %d of %a %a %a: %a, not %a", k / 4,
             k % 4, in[3 * i], in[3 * i + 1], in[3 * i + 2], got, expected);
    }
}

__global__ void to_floating(const long long *integers, const double *reals, double *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  long long n = integers[i];
  out += i * 28;
  IN_EACH_MODE(__int2float, (int)n);
  IN_EACH_MODE(__uint2float, (unsigned)n);
  IN_EACH_MODE(__ll2float, n);
  IN_EACH_MODE(__ull2float, n);
  IN_EACH_MODE(__ll2double, n);
  IN_EACH_MODE(__ull2double, n);
  IN_EACH_MODE(__double2float, reals[i]);
}

__global__ void to_integer(const double *reals, unsigned long long *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  double x = reals[i];
  out += i * 32;
  IN_EACH_MODE(__float2int, (float)x);
  IN_EACH_MODE(__float2uint, (float)x);
  IN_EACH_MODE(__float2ll, (float)x);
  IN_EACH_MODE(__float2ull, (float)x);
  IN_EACH_MODE(__double2int, x);
  IN_EACH_MODE(__double2uint, x);
  IN_EACH_MODE(__double2ll, x);
  IN_EACH_MODE(__double2ull, x);
}

// A long double holds every 64-bit integer, so storing it rounds just once.
template <class T> double converted(long double exact, int mode) {
  volatile long double in = exact;
  fesetround(modes[mode]);
  volatile T result = (T)in;
  fesetround(FE_TONEAREST);
  return result;
}

template <class T> unsigned long long saturated(long double x, int mode, T for_nan) {
  typedef std::numeric_limits<T> limits;
  const long double whole[] = {rintl(x), truncl(x), ceill(x), floorl(x)};
  return x != x ? for_nan : (T)fminl(fmaxl(whole[mode], limits::min()), (long double)limits::max());
}

void check_conversions() {
  const int count = 2048;
  long long *integers = zeroed<long long>(count);
  double *reals = zeroed<double>(count), *floating = zeroed<double>(28 * count);
  unsigned long long *whole = zeroed<unsigned long long>(32 * count);
  const double edges[] = {NAN, INFINITY, -INFINITY, -0.0,    0.5,         -0.5,
                          2.5, -3.5,     1e300,     -1e-300, 2147483647.5};
  for (int i = 0; i < count; i++) {
    integers[i] = i < 64 ? (long long)(0 - (1ull << i)) : (long long)random_bits() >> i % 64;
    reals[i] = i < 11 ? edges[i] : std::ldexp(random_between(-1, 1), i % 70);
  }
  to_floating<<<count / 128, 128>>>(integers, reals, floating);
  to_integer<<<count / 128, 128>>>(reals, whole);
  wait_for_kernels();
  for (int i = 0; i < count; i++)
    for (int mode = 0; mode < 4; mode++) {
      long long n = integers[i];
      unsigned long long u = n;
      double x = reals[i];
      float y = (float)x;
      const double numbers[] = {converted<float>((int)n, mode), converted<float>((unsigned)n, mode),
                                converted<float>(n, mode),      converted<float>(u, mode),
                                converted<double>(n, mode),     converted<double>(u, mode),
                                converted<float>(x, mode)};
      for (int k = 0; k < 7; k++)
        EXPECT(identical(floating[i * 28 + 4 * k + mode], numbers[k]),
               "conversion %d, mode %d of %lld or %a", k, mode, n, x);
      const unsigned long long wholes[] = {
          saturated(y, mode, 0),         saturated(y, mode, 0u),
          saturated(y, mode, LLONG_MIN), saturated(y, mode, 1ull << 63),
          saturated(x, mode, INT_MIN),   saturated(x, mode, 1u << 31),
          saturated(x, mode, LLONG_MIN), saturated(x, mode, 1ull << 63)};
      for (int k = 0; k < 8; k++)
        EXPECT(whole[i * 32 + 4 * k + mode] == wholes[k], "to integer %d, mode %d of %a", k, mode,
               x);
    }
}

// With x = 1 + e and e * e below half an ulp, x * x - (1 + 2e) is 0 unless it is contracted.
__global__ void uncontracted(float x, float square, double y, double y_square, double *out) {
  *out++ = __fmul_rn(x, x) - square;
  *out++ = __fadd_rn(x * x, -square);
  *out++ = __fsub_rn(x * x, square);
  *out++ = __dmul_rn(y, y) - y_square;
  *out++ = __dadd_rn(y * y, -y_square);
  *out++ = __fmaf_rn(x, x, -square);
  *out++ = __frsqrt_rn(square / square * 0.25f);
  *out++ = __float_as_int(x) - __float_as_uint(1.0f);
  *out++ = __int_as_float(0x40490000) + __uint_as_float(0xbf800000);
  *out++ = __longlong_as_double(__double_as_longlong(y) - (1 << 22));
  *out++ = __hiloint2double(__double2hiint(y) + (1 << 20), __double2loint(y));
}

// An integer that travels in a float keeps its bits, even those of a signalling NaN.
__device__ float signalling = __builtin_bit_cast(float, 0x7f800001);
__global__ void integers_in_floats(float *out) {
  out[0] = threadIdx.x ? 0 : __int_as_float(-5000000);
  out[1] = signalling;
}

int main() {
  check_arithmetic<float, unsigned>();
  check_arithmetic<double, unsigned long long>();
  check_conversions();

  double *out = zeroed<double>(11), e = std::ldexp(1, -14), d = std::ldexp(1, -30);
  uncontracted<<<1, 1>>>(1 + e, 1 + 2 * e, 1 + d, 1 + 2 * d, out);
  wait_for_kernels();
  const double expected[] = {0, 0, 0, 0, 0, e * e, 2, 512, 2.140625, 1, 2 + 2 * d};
  for (int i = 0; i < 11; i++)
    EXPECT(out[i] == expected[i], "result %d is %a", i, out[i]);

  int *bits = zeroed<int>(2);
  integers_in_floats<<<1, 1>>>(reinterpret_cast<float *>(bits));
  wait_for_kernels();
  EXPECT(bits[0] == -5000000 && bits[1] == 0x7f800001, "the bits are %x and %x", bits[0], bits[1]);
  return finish();
}
