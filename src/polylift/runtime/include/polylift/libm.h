/* The device's overloads of the C library's math functions, and the fast intrinsics (__expf).
 *
 * Most become one math operation. Those that only take numbers apart are written out, without
 * branches, so that they vectorise.
 */
#ifndef POLYLIFT_LIBM_H
#define POLYLIFT_LIBM_H

#define __POLYLIFT_FAST_UNARY(name)             \
  __POLYLIFT_MATH_OP(float, fast_##name, float) \
  __POLYLIFT_API float __##name(float x) { return __polylift_math_fast_##name(x); }

__POLYLIFT_FAST_UNARY(expf)
__POLYLIFT_FAST_UNARY(exp10f)
__POLYLIFT_FAST_UNARY(logf)
__POLYLIFT_FAST_UNARY(log2f)
__POLYLIFT_FAST_UNARY(log10f)
__POLYLIFT_FAST_UNARY(sinf)
__POLYLIFT_FAST_UNARY(cosf)
__POLYLIFT_FAST_UNARY(tanf)
__POLYLIFT_MATH_OP(float, fast_powf, float, float)
__POLYLIFT_API float __powf(float x, float y) { return __polylift_math_fast_powf(x, y); }
__POLYLIFT_API float __tanhf(float x) { return __builtin_tanhf(x); }
__POLYLIFT_API float __fdividef(float x, float y) { return x / y; }
__POLYLIFT_API void __sincosf(float x, float *sine, float *cosine) {
  *sine = __sinf(x);
  *cosine = __cosf(x);
}

/* The single-precision function `name`, or the intrinsic that --use_fast_math puts in its place. */
#ifdef __POLYLIFT_FAST_MATH__
#define __POLYLIFT_MAYBE_FAST(prefix, name) __polylift_math_fast_##name
#else
#define __POLYLIFT_MAYBE_FAST(prefix, name) prefix##name
#endif

#define __POLYLIFT_UNARY(name)                                              \
  __POLYLIFT_LIBC float name##f(float x) { return __builtin_##name##f(x); } \
  __POLYLIFT_LIBC double name(double x) { return __builtin_##name(x); }
#define __POLYLIFT_UNARY_OR_FAST(prefix, name)                                                 \
  __POLYLIFT_LIBC float name##f(float x) { return __POLYLIFT_MAYBE_FAST(prefix, name##f)(x); } \
  __POLYLIFT_LIBC double name(double x) { return prefix##name(x); }
#define __POLYLIFT_BINARY(name)                                                         \
  __POLYLIFT_LIBC float name##f(float x, float y) { return __builtin_##name##f(x, y); } \
  __POLYLIFT_LIBC double name(double x, double y) { return __builtin_##name(x, y); }

__POLYLIFT_UNARY(acos)
__POLYLIFT_UNARY(acosh)
__POLYLIFT_UNARY(asin)
__POLYLIFT_UNARY(asinh)
__POLYLIFT_UNARY(atan)
__POLYLIFT_UNARY(atanh)
__POLYLIFT_UNARY(cbrt)
__POLYLIFT_UNARY(ceil)
__POLYLIFT_UNARY(cosh)
__POLYLIFT_UNARY(erf)
__POLYLIFT_UNARY(erfc)
__POLYLIFT_UNARY(exp2)
__POLYLIFT_UNARY(expm1)
__POLYLIFT_UNARY(fabs)
__POLYLIFT_UNARY(floor)
__POLYLIFT_UNARY(lgamma)
__POLYLIFT_UNARY(log1p)
__POLYLIFT_UNARY(nearbyint)
__POLYLIFT_UNARY(rint)
__POLYLIFT_UNARY(round)
__POLYLIFT_UNARY(sinh)
__POLYLIFT_UNARY(sqrt)
__POLYLIFT_UNARY(tanh)
__POLYLIFT_UNARY(tgamma)
__POLYLIFT_UNARY(trunc)

__POLYLIFT_MATH_OP(float, exp10f, float)
__POLYLIFT_MATH_OP(double, exp10, double)
__POLYLIFT_UNARY_OR_FAST(__polylift_math_, exp10)
__POLYLIFT_UNARY_OR_FAST(__builtin_, cos)
__POLYLIFT_UNARY_OR_FAST(__builtin_, exp)
__POLYLIFT_UNARY_OR_FAST(__builtin_, log)
__POLYLIFT_UNARY_OR_FAST(__builtin_, log10)
__POLYLIFT_UNARY_OR_FAST(__builtin_, log2)
__POLYLIFT_UNARY_OR_FAST(__builtin_, sin)
__POLYLIFT_UNARY_OR_FAST(__builtin_, tan)

__POLYLIFT_BINARY(atan2)
__POLYLIFT_BINARY(copysign)
__POLYLIFT_BINARY(fmax)
__POLYLIFT_BINARY(fmin)
__POLYLIFT_BINARY(fmod)
__POLYLIFT_BINARY(hypot)
__POLYLIFT_BINARY(nextafter)
__POLYLIFT_BINARY(remainder)

__POLYLIFT_LIBC float powf(float x, float y) {
  return __POLYLIFT_MAYBE_FAST(__builtin_, powf)(x, y);
}
__POLYLIFT_LIBC double pow(double x, double y) { return __builtin_pow(x, y); }
__POLYLIFT_LIBC float fmaf(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
__POLYLIFT_LIBC double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
__POLYLIFT_LIBC float nanf(const char *) { return __builtin_nanf(""); }
__POLYLIFT_LIBC double nan(const char *) { return __builtin_nan(""); }

namespace __polylift {

/* For exponents of normal numbers only. */
__POLYLIFT_DEVICE double power_of_two(int exponent) {
  return from_bits((unsigned long long)(exponent + 1023) << 52);
}

__POLYLIFT_DEVICE float scale(float x, int exponent) {
  __POLYLIFT_EXACT
  return (float)(x * power_of_two(clamp(exponent, -300, 300)));
}

/* Three factors reach any result. The odd part is applied first, so that a product that is rounded
 * to a subnormal is either the last or vanishes in the next. */
__POLYLIFT_DEVICE double scale(double x, int exponent) {
  __POLYLIFT_EXACT
  int last = clamp(exponent, -1022, 1023);
  int rest = clamp(exponent - last, -2044, 2046);
  int middle = clamp(rest, -1022, 1023);
  return x * power_of_two(rest - middle) * power_of_two(middle) * power_of_two(last);
}

template <class T> __POLYLIFT_DEVICE bool is_finite(T x) {
  __POLYLIFT_EXACT
  return __builtin_elementwise_abs(x) < (T)__builtin_inf();
}

/* floor(log2(|x|)), for finite x other than zero. */
__POLYLIFT_DEVICE int exponent_of(double x) {
  bool subnormal = __builtin_fabs(x) < __DBL_MIN__;
  double normal = x * select(subnormal, power_of_two(64), 1.0);
  return (int)(to_bits(normal) >> 52 & 0x7ff) - select(subnormal, 1023 + 64, 1023);
}
__POLYLIFT_DEVICE int exponent_of(float x) {
  return (int)(to_bits((double)x) >> 52 & 0x7ff) - 1023;
}

/* A quotient's low three bits and its sign, as remquo gives them. */
__POLYLIFT_DEVICE int low_quotient(double x, double y) {
  __POLYLIFT_EXACT
  double divisor = __builtin_fabs(y), rest = __builtin_fmod(__builtin_fabs(x), 8 * divisor);
  double quotient = rest / divisor - __builtin_remainder(rest, divisor) / divisor;
  int low = (int)__builtin_rint(quotient) & 7;
  return select((x < 0) != (y < 0), -low, low);
}

} // namespace __polylift

#define __POLYLIFT_BESSEL(T, f, kind)                                           \
  __POLYLIFT_MATH_OP(T, kind##0##f, T)                                          \
  __POLYLIFT_MATH_OP(T, kind##1##f, T)                                          \
  __POLYLIFT_MATH_OP(T, kind##n##f, int, T)                                     \
  __POLYLIFT_LIBC T kind##0##f(T x) { return __polylift_math_##kind##0##f(x); } \
  __POLYLIFT_LIBC T kind##1##f(T x) { return __polylift_math_##kind##1##f(x); } \
  __POLYLIFT_LIBC T kind##n##f(int order, T x) { return __polylift_math_##kind##n##f(order, x); }

/* `f` is the suffix of the C names for type T. */
#define __POLYLIFT_COMPOSED(T, f)                                                              \
  __POLYLIFT_BESSEL(T, f, j)                                                                   \
  __POLYLIFT_BESSEL(T, f, y)                                                                   \
  __POLYLIFT_LIBC long lrint##f(T x) { return (long)__builtin_rint##f(x); }                    \
  __POLYLIFT_LIBC long long llrint##f(T x) { return (long long)__builtin_rint##f(x); }         \
  __POLYLIFT_LIBC long lround##f(T x) { return (long)__builtin_round##f(x); }                  \
  __POLYLIFT_LIBC long long llround##f(T x) { return (long long)__builtin_round##f(x); }       \
  __POLYLIFT_LIBC T fdim##f(T x, T y) { return __polylift::select<T>(x <= y, 0, x - y); }      \
  __POLYLIFT_LIBC T ldexp##f(T x, int exponent) { return __polylift::scale(x, exponent); }     \
  __POLYLIFT_LIBC T scalbn##f(T x, int exponent) { return __polylift::scale(x, exponent); }    \
  __POLYLIFT_LIBC T scalbln##f(T x, long exponent) {                                           \
    return __polylift::scale(x, (int)__polylift::clamp(exponent, -4096L, 4096L));              \
  }                                                                                            \
  __POLYLIFT_LIBC int ilogb##f(T x) {                                                          \
    int exponent =                                                                             \
        __polylift::select(__polylift::is_finite(x), __polylift::exponent_of(x), __INT_MAX__); \
    return __polylift::select(__builtin_fabs##f(x) > 0, exponent, -__INT_MAX__ - 1);           \
  }                                                                                            \
  __POLYLIFT_LIBC T logb##f(T x) {                                                             \
    T exponent =                                                                               \
        __polylift::select<T>(__polylift::is_finite(x), __polylift::exponent_of(x), x * x);    \
    return __polylift::select<T>(x == 0, -__builtin_inf##f(), exponent);                       \
  }                                                                                            \
  __POLYLIFT_LIBC T frexp##f(T x, int *exponent) {                                             \
    int power = __polylift::select(__polylift::is_finite(x) & (x != 0),                        \
                                   __polylift::exponent_of(x) + 1, 0);                         \
    *exponent = power;                                                                         \
    return __polylift::scale(x, -power);                                                       \
  }                                                                                            \
  __POLYLIFT_LIBC T modf##f(T x, T *integer) {                                                 \
    T whole = __builtin_trunc##f(x);                                                           \
    *integer = whole;                                                                          \
    return __builtin_copysign##f(__polylift::select<T>(x == whole, 0, x - whole), x);          \
  }                                                                                            \
  __POLYLIFT_LIBC T remquo##f(T x, T y, int *quotient) {                                       \
    *quotient = __polylift::low_quotient(x, y);                                                \
    return __builtin_remainder##f(x, y);                                                       \
  }                                                                                            \
  __POLYLIFT_LIBC void sincos##f(T x, T *sine, T *cosine) {                                    \
    *sine = sin##f(x);                                                                         \
    *cosine = cos##f(x);                                                                       \
  }                                                                                            \
  __POLYLIFT_API int __isnan##f(T x) { return x != x; }                                        \
  __POLYLIFT_API int __isinf##f(T x) { return __builtin_fabs##f(x) == __builtin_inf##f(); }    \
  __POLYLIFT_API int __finite##f(T x) { return __polylift::is_finite(x); }                     \
  __POLYLIFT_API int __signbit##f(T x) { return __polylift::sign_of(x); }

__POLYLIFT_COMPOSED(float, f)
__POLYLIFT_COMPOSED(double, )

/* <cmath>'s overloads for float are constexpr, which makes them device functions too. These three
 * are the exceptions. */
__POLYLIFT_LIBC float frexp(float x, int *exponent) { return frexpf(x, exponent); }
__POLYLIFT_LIBC float modf(float x, float *integer) { return modff(x, integer); }
__POLYLIFT_LIBC float remquo(float x, float y, int *quotient) { return remquof(x, y, quotient); }

#undef __POLYLIFT_COMPOSED
#undef __POLYLIFT_BESSEL
#undef __POLYLIFT_BINARY
#undef __POLYLIFT_UNARY_OR_FAST
#undef __POLYLIFT_UNARY
#undef __POLYLIFT_MAYBE_FAST
#undef __POLYLIFT_FAST_UNARY

#endif
