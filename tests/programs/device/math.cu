// Every math function, under its float and its double name, agrees with the host's long double
// library or with its definition; those that take numbers apart are exact on the edge cases too.
#include <limits>

#include "check.h"

typedef long double real;
const int count = 256;
const real pi = acosl(-1);

// Solves f(x) = y by bisection, for a monotonic f.
real solve(real (*f)(real), real y) {
  real low = -30, high = 30;
  bool rising = f(1) > f(0);
  for (int step = 0; step < 100; step++)
    ((f((low + high) / 2) < y) == rising ? low : high) = (low + high) / 2;
  return low;
}
real normal(real x) { return erfcl(-x / sqrtl(2)) / 2; }
real modified_bessel(int order, real x) {
  real term = order ? x / 2 : 1, sum = 0;
  for (int k = 1; k < 60; k++)
    sum += term, term *= x * x / 4 / (k * (k + order));
  return sum;
}

// Name, arguments, reference, error bound in ulps. u is in (0, 1), x in (-9, 9), p in (0, 30). The
// ranges of the Bessel functions and lgamma avoid their zeros, where CUDA bounds only the absolute
// error.
// clang-format off
#define FUNCTIONS(F) \
  F(acos, (u), acosl(u), 2) F(acosh, (q), acoshl(q), 4) F(asin, (u), asinl(u), 2) \
  F(asinh, (x), asinhl(x), 3) F(atan, (x), atanl(x), 2) F(atanh, (u), atanhl(u), 3) \
  F(atan2, (x, p), atan2l(x, p), 3) F(cbrt, (x), cbrtl(x), 1) F(ceil, (x), ceill(x), 0) \
  F(copysign, (p, x), copysignl(p, x), 0) F(cos, (x), cosl(x), 2) F(cosh, (x), coshl(x), 2) \
  F(erf, (x), erfl(x), 2) F(erfc, (x), erfcl(x), 5) F(exp, (x), expl(x), 2) \
  F(exp2, (x), exp2l(x), 2) F(exp10, (x), powl(10, x), 2) F(expm1, (x), expm1l(x), 1) \
  F(fabs, (x), fabsl(x), 0) F(floor, (x), floorl(x), 0) F(fma, (x, p, u), fmal(x, p, u), 0) \
  F(fmax, (x, u), fmaxl(x, u), 0) F(fmin, (x, u), fminl(x, u), 0) F(fmod, (x, u), fmodl(x, u), 0) \
  F(hypot, (x, p), hypotl(x, p), 3) F(lgamma, (q), lgammal(q), 6) F(log, (p), logl(p), 1) \
  F(log10, (p), log10l(p), 2) F(log1p, (u), log1pl(u), 1) F(log2, (p), log2l(p), 1) \
  F(nearbyint, (x), rintl(x), 0) F(pow, (p, x), powl(p, x), 4) F(rint, (x), rintl(x), 0) \
  F(remainder, (x, u), remainderl(x, u), 0) F(round, (x), roundl(x), 0) F(sin, (x), sinl(x), 2) \
  F(sinh, (x), sinhl(x), 3) F(sqrt, (p), sqrtl(p), 0) F(tan, (x), tanl(x), 4) \
  F(tanh, (x), tanhl(x), 2) F(tgamma, (p), tgammal(p), 10) F(trunc, (x), truncl(x), 0) \
  F(lrint, (x), rintl(x), 0) F(llrint, (x), rintl(x), 0) F(lround, (x), roundl(x), 0) \
  F(llround, (x), roundl(x), 0) F(j0, (u), j0l(u), 9) F(j1, (u), j1l(u), 9) \
  F(jn, (2, u), jnl(2, u), 9) F(y0, (u / 2), y0l(u / 2), 9) F(y1, (u), y1l(u), 9) \
  F(yn, (2, u), ynl(2, u), 9) F(cyl_bessel_i0, (x), modified_bessel(0, x), 6) \
  F(cyl_bessel_i1, (x), modified_bessel(1, x), 6) F(rhypot, (x, p), 1 / hypotl(x, p), 2) \
  F(norm3d, (x, p, u), hypotl(hypotl(x, p), u), 3) \
  F(rnorm3d, (x, p, u), 1 / hypotl(hypotl(x, p), u), 2) \
  F(norm4d, (x, p, u, q), hypotl(hypotl(x, p), hypotl(u, q)), 3) \
  F(rnorm4d, (x, p, u, q), 1 / hypotl(hypotl(x, p), hypotl(u, q)), 2) \
  F(norm, (2, in), hypotl(u, x), 3) F(rnorm, (2, in), 1 / hypotl(u, x), 3) ALSO_ON_HOST(F)
// clang-format on

// clang-format off
#define ALSO_ON_HOST(F) \
  F(rsqrt, (p), 1 / sqrtl(p), 2) F(rcbrt, (x), 1 / cbrtl(x), 1) \
  F(sinpi, (x), sinl(pi * (x - rintl(x))) * cosl(pi * rintl(x)), 2) \
  F(cospi, (x), -sinl(pi * (x - floorl(x) - 0.5L)) * cosl(pi * floorl(x)), 2) \
  F(erfinv, (u), solve(erfl, u), 5) F(erfcinv, (u), solve(erfcl, u), 6) \
  F(erfcx, (x), expl((real)x * x) * erfcl(x), 4) F(erfcx, (p), expl((real)p * p) * erfcl(p), 4) \
  F(normcdf, (x), normal(x), 5) F(normcdfinv, (u), solve(normal, u), 8)
// clang-format on

#define ONE(...) +1
const int functions = 0 FUNCTIONS(ONE);
#define OPERANDS(T) const T u = in[0], x = in[1], p = in[2], q = in[3]
#define AS_FLOAT(name, arguments, ...) *out++ = name##f arguments;
#define AS_DOUBLE(name, arguments, ...) *out++ = name arguments;

#define EVALUATE(T, AS_T)                                  \
  __global__ void evaluate(const T *in, T *out) {          \
    in += 4 * threadIdx.x, out += functions * threadIdx.x; \
    OPERANDS(T);                                           \
    FUNCTIONS(AS_T)                                        \
  }
EVALUATE(float, AS_FLOAT)
EVALUATE(double, AS_DOUBLE)

// CUDA counts ulps from the correctly rounded result.
template <class T> void compare(const char *name, T got, real exact, int ulps, const T *in) {
  T nearest = (T)exact, ulp = std::nextafter(std::fabs(nearest), (T)INFINITY) - std::fabs(nearest);
  EXPECT(std::fabs(got - nearest) <= ulps * ulp, "%s, %zu bytes, u=%a x=%a p=%a: %a, not %a", name,
         sizeof(T), in[0], in[1], in[2], got, nearest);
}
#define COMPARE(name, arguments, exact, ulps) compare<T>(#name, *out++, exact, ulps, in);
#define COMPARE_HOST(name, arguments, exact, ulps) \
  compare<T>("host " #name, name arguments, exact, ulps, in);

template <class T> void check_accuracy() {
  T *in = zeroed<T>(4 * count), *out = zeroed<T>(functions * count);
  for (T *row = in; row < in + 4 * count; row += 4) {
    row[0] = random_between(0, 1), row[1] = random_between(-9, 9);
    row[2] = random_between(0, 30), row[3] = random_between(3, 50);
  }
  evaluate<<<1, count>>>(in, out);
  wait_for_kernels();
  for (int i = 0; i < count; i++, in += 4) {
    OPERANDS(T);
    FUNCTIONS(COMPARE)
    ALSO_ON_HOST(COMPARE_HOST)
  }
}

// On the host these are the C library's functions, and on the device polylift's own.
const int parts = 16;
template <class T> __host__ __device__ void take_apart(T x, T y, int n, T *out) {
  int exponent, quotient;
  T whole;
  *out++ = std::frexp(x, &exponent);
  *out++ = std::isfinite(x) ? exponent : 0;
  *out++ = std::modf(x, &whole);
  *out++ = whole;
  T rest = std::remquo(x, y, &quotient);
  *out++ = rest;
  *out++ = rest == rest ? quotient % 8 : 0;
  *out++ = std::ldexp(x, n);
  *out++ = std::scalbn(x, n);
  *out++ = std::scalbln(x, n * 10000000000L);
  *out++ = x == x && x != 0 ? std::ilogb(x) : 0;
  *out++ = std::logb(x);
  *out++ = std::fdim(x, y);
  *out++ = std::nextafter(x, y);
  *out++ = std::isnan(x) + 2 * isinf(x) + 4 * isfinite(x) + 8 * (x == x && signbit(x));
  *out++ = std::abs(x);
  *out++ = max(x, y) + 0;
}
template <class T> __global__ void take_all_apart(const T *x, const T *y, const int *n, T *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  take_apart(x[i], y[i], n[i], out + i * parts);
}

template <class T, class Bits> void check_parts() {
  typedef std::numeric_limits<T> limits;
  const int count = 8192;
  const T edges[] = {0,
                     1,
                     2.5,
                     limits::max(),
                     limits::min(),
                     3 * limits::denorm_min(),
                     limits::infinity(),
                     limits::quiet_NaN()};
  T *x = zeroed<T>(count), *y = zeroed<T>(count), *out = zeroed<T>(parts * count), expected[parts];
  int *n = zeroed<int>(count);
  for (int i = 0; i < count; i++) {
    x[i] = i < 256 ? edges[i & 7] * (i & 8 ? -1 : 1) : same_bits<T>((Bits)random_bits()) * 1;
    y[i] = i < 256 ? edges[i >> 4 & 7] * (i & 128 ? -1 : 1) : x[i] * (T)random_between(-1, 1);
    if (i >= 256 && (x[i] != x[i] || y[i] != y[i])) // no signalling NaNs
      x[i] = y[i] = 1;
    n[i] = (int)random_between(-2.2 * limits::max_exponent, 2.2 * limits::max_exponent);
  }
  take_all_apart<<<count / 128, 128>>>(x, y, n, out);
  wait_for_kernels();
  for (int i = 0; i < count; i++) {
    take_apart(x[i], y[i], n[i], expected);
    for (int k = 0; k < parts; k++)
      EXPECT(identical(out[i * parts + k], expected[k]), "part %d of %a %a %d: %a, not %a", k, x[i],
             y[i], n[i], out[i * parts + k], expected[k]);
  }
}

// Expression of x = 0.75f and n = 3, its type, its value, and the relative error allowed.
// clang-format off
#define EXPRESSIONS(E) \
  E(__expf(x), float, expl(0.75), 1e-6) E(__exp10f(x), float, powl(10, 0.75), 1e-6) \
  E(__logf(x), float, logl(0.75), 2e-6) E(__log2f(x), float, log2l(0.75), 2e-6) \
  E(__log10f(x), float, log10l(0.75), 2e-6) E(__sinf(x), float, sinl(0.75), 1e-6) \
  E(__cosf(x), float, cosl(0.75), 1e-6) E(__tanf(x), float, tanl(0.75), 2e-6) \
  E(__powf(x, n), float, 0.421875, 4e-6) E(__fdividef(n, x), float, 4, 3e-7) \
  E(fdividef(n, x), float, 4, 3e-7) E(__saturatef(x), float, 0.75, 0) \
  E(__saturatef(n), float, 1, 0) E(__saturatef(-x), float, 0, 0) \
  E(__saturatef(nanf("")), float, 0, 0) E((__sincosf(x, &s, &c), s / c), float, tanl(0.75), 2e-6) \
  E((sincos(x, &s, &c), s / c), float, tanl(0.75), 1e-6) \
  E((sincospif(x, &s, &c), s - c), float, sqrtl(2), 1e-6) \
  E(std::pow(x, n), double, 0.421875, 1e-15) E(pow(n, 2), double, 9, 1e-15) \
  E(pow(x, 2.0), double, 0.5625, 1e-15) E(std::pow(x, 2.0f), float, 0.5625, 1e-6) \
  E(sqrt(n), double, sqrtl(3), 2e-16) E(std::exp(x), float, expl(0.75), 1e-6) \
  E(rsqrt(x), float, 1 / sqrtl(0.75), 1e-6) E(exp10(x), float, powl(10, 0.75), 1e-6) \
  E(fmax(x, n), double, 3, 0) E(atan2(n, x), double, atanl(4), 1e-15) \
  E(std::lround(x), long, 1, 0) E(abs(-x), float, 0.75, 0) E(std::abs(-n), int, 3, 0) \
  E(std::abs(-5000000000L * n), long, 15e9, 0) E(llabs(-n), long long, 3, 0) \
  E(min(x, 2.0), double, 0.75, 0) E(max(-n, 1u), unsigned, 4294967293u, 0) \
  E(min(-n, 1), int, -3, 0) E(+std::max(n, 7), int, 7, 0) E(ilogbf(x - x), int, INT_MIN, 0) \
  E(std::numeric_limits<float>::epsilon(), float, 1.0 / (1 << 23), 0) \
  E(norm3d(n * 1e300, 4e300, 12e300), double, 13e300, 1e-15) \
  E(rhypot(n * 1e-300, 4e-300), double, 2e299, 1e-15) E(rnorm3df(x, NAN, INFINITY), float, 0, 0)
// clang-format on

#define STORE(expression, T, ...)                                           \
  static_assert(std::is_same<decltype(expression), T>::value, #expression); \
  *out++ = expression;
__global__ void expressions(float x, int n, double *out) {
  float s, c;
  EXPRESSIONS(STORE)
}

int main() {
  check_accuracy<float>();
  check_accuracy<double>();
  check_parts<float, unsigned>();
  check_parts<double, unsigned long long>();

  double *out = zeroed<double>(0 EXPRESSIONS(ONE));
  expressions<<<1, 1>>>(0.75f, 3, out);
  wait_for_kernels();
#define NEAR(expression, T, exact, error)                                                          \
  EXPECT(fabsl(*out - (exact)) <= error * fabsl((real)(exact)), "%s is %.17g", #expression, *out); \
  out++;
  EXPRESSIONS(NEAR)

  CHECK(erfinv(1.0) == INFINITY && erfcinv(2.0) == -INFINITY && std::isnan(erfinv(1.5)));
  CHECK(identical(normcdfinv(0.5), 0) && identical(sinpi(-3.0), -0.0) && identical(cospi(1.5), 0));
  CHECK(fabsl(erfcinv(1e-300) - solve(erfcl, 1e-300)) < 1e-14);
  return finish();
}
