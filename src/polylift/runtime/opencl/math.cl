/* The math and common functions, over the vector math library and the processor's instructions. */

#include "library.h"
#include "rounding.h"

/* library_NAME is the vector math library's function, in either precision. */
#define PRIMITIVE(T, name, symbol, parameters, arguments)       \
  __attribute__((const)) T __polylift_math_##symbol parameters; \
  HELPER T library_##name parameters { return __polylift_math_##symbol arguments; }
#define DECLARE_UNARY(name) \
  PRIMITIVE(float, name, name##f, (float x), (x)) PRIMITIVE(double, name, name, (double x), (x))
#define DECLARE_BINARY(name)                                  \
  PRIMITIVE(float, name, name##f, (float x, float y), (x, y)) \
  PRIMITIVE(double, name, name, (double x, double y), (x, y))

#define EACH_UNARY(apply)                                                                 \
  apply(acos) apply(acosh) apply(asin) apply(asinh) apply(atan) apply(atanh) apply(cbrt)  \
  apply(cos) apply(cosh) apply(cospi) apply(erf) apply(erfc) apply(exp) apply(exp2)       \
  apply(exp10) apply(expm1) apply(log) apply(log2) apply(log10) apply(log1p) apply(rsqrt) \
  apply(sin) apply(sinh) apply(sinpi) apply(tan) apply(tanh)
#define EACH_BINARY(apply) apply(atan2) apply(fmod) apply(hypot) apply(pow)

EACH_UNARY(DECLARE_UNARY)
EACH_BINARY(DECLARE_BINARY)
PRIMITIVE(float, ldexp, ldexpf, (float x, int n), (x, n))
PRIMITIVE(double, ldexp, ldexp, (double x, int n), (x, n))

#include "gamma.h"

/* By squaring. A double has the digits to spare for any n, and the range. */
HELPER float integer_power(float x, int n) {
  double power = 1, square = x;
  for (uint rest = pick(n < 0, -(uint)n, (uint)n); rest; rest >>= 1, square *= square)
    power *= pick(rest & 1, square, 1.0);
  return (float)pick(n < 0, 1 / power, power);
}
HELPER double integer_power(double x, int n) { return library_pow(x, (double)n); }

HELPER float positive_root(float x, int n) { return (float)library_pow((double)x, 1.0 / n); }

/* The logarithm magnifies what 1 / n lost in rounding, so that is put back. */
HELPER double positive_root(double x, int n) {
  double exponent = 1.0 / n, lost = __builtin_fma(-exponent, n, 1) * exponent;
  double root = library_pow(x, exponent), corrected = root + root * (lost * library_log(x));
  return pick(is_finite(corrected), corrected, root);
}

/* A product of halves is exact in a double, and so is the sum wherever a tie is near. */
BUILTIN half fma(half x, half y, half z) {
  return to_half((double)(float)x * (float)y + (float)z, TO_NEAREST);
}
BUILTIN float fma(float x, float y, float z) { return __builtin_elementwise_fma(x, y, z); }
BUILTIN double fma(double x, double y, double z) { return __builtin_elementwise_fma(x, y, z); }

#define T float
#define WORK float
#define WORD uint
#define LIMIT(name) FLT_##name
#include "math_instance.h"

#define T double
#define WORK double
#define WORD ulong
#define LIMIT(name) DBL_##name
#include "math_instance.h"

#define T half
#define WORK float
#define WORD ushort
#define LIMIT(name) HALF_##name
#include "math_instance.h"

/* The native_ forms are CUDA's fast intrinsics. The half_ forms must hold their bound over a wider
 * domain than those do, and are the full functions. */
#define FAST(name)                                                        \
  PRIMITIVE(float, fast_##name, fast_##name##f, (float x), (x))           \
  BUILTIN float native_##name(float x) { return library_fast_##name(x); } \
  BUILTIN float half_##name(float x) { return name(x); }
FAST(cos) FAST(sin) FAST(tan) FAST(exp) FAST(exp10) FAST(log) FAST(log2) FAST(log10)

PRIMITIVE(float, fast_pow, fast_powf, (float x, float y), (x, y))
BUILTIN float native_powr(float x, float y) { return library_fast_pow(x, y); }
BUILTIN float half_powr(float x, float y) { return powr(x, y); }

#define ALREADY_FAST(name, parameters, value)              \
  BUILTIN float native_##name parameters { return value; } \
  BUILTIN float half_##name parameters { return value; }
ALREADY_FAST(divide, (float x, float y), x / y)
ALREADY_FAST(recip, (float x), 1 / x)
ALREADY_FAST(exp2, (float x), exp2(x))
ALREADY_FAST(rsqrt, (float x), rsqrt(x))
ALREADY_FAST(sqrt, (float x), sqrt(x))
