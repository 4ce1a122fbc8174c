/* The math functions that CUDA adds to C's, and their C++ overloads for float. */
#ifndef POLYLIFT_EXTENDED_MATH_H
#define POLYLIFT_EXTENDED_MATH_H

#include "host_math.h"

#define __POLYLIFT_DEVICE_UNARY(name)                                            \
  __POLYLIFT_MATH_OP(float, name##f, float)                                      \
  __POLYLIFT_MATH_OP(double, name, double)                                       \
  __POLYLIFT_API float name##f(float x) { return __polylift_math_##name##f(x); } \
  __POLYLIFT_API double name(double x) { return __polylift_math_##name(x); }
#define __POLYLIFT_FLOAT_OVERLOAD(name) \
  __POLYLIFT_COMMON_API float name(float x) { return name##f(x); }
#define __POLYLIFT_COMMON_UNARY(name)                                              \
  __POLYLIFT_DEVICE_UNARY(name)                                                    \
  __POLYLIFT_HOST_API float name##f(float x) { return __polylift::host::name(x); } \
  __POLYLIFT_HOST_API double name(double x) { return __polylift::host::name(x); }  \
  __POLYLIFT_FLOAT_OVERLOAD(name)

__POLYLIFT_COMMON_UNARY(rsqrt)
__POLYLIFT_COMMON_UNARY(rcbrt)
__POLYLIFT_COMMON_UNARY(sinpi)
__POLYLIFT_COMMON_UNARY(cospi)
__POLYLIFT_COMMON_UNARY(erfinv)
__POLYLIFT_COMMON_UNARY(erfcinv)
__POLYLIFT_COMMON_UNARY(erfcx)
__POLYLIFT_COMMON_UNARY(normcdf)
__POLYLIFT_COMMON_UNARY(normcdfinv)

__POLYLIFT_DEVICE_UNARY(cyl_bessel_i0)
__POLYLIFT_DEVICE_UNARY(cyl_bessel_i1)
__POLYLIFT_API float cyl_bessel_i0(float x) { return cyl_bessel_i0f(x); }
__POLYLIFT_API float cyl_bessel_i1(float x) { return cyl_bessel_i1f(x); }

__POLYLIFT_FLOAT_OVERLOAD(exp10)
__POLYLIFT_FLOAT_OVERLOAD(j0)
__POLYLIFT_FLOAT_OVERLOAD(j1)
__POLYLIFT_FLOAT_OVERLOAD(y0)
__POLYLIFT_FLOAT_OVERLOAD(y1)
__POLYLIFT_COMMON_API float jn(int order, float x) { return jnf(order, x); }
__POLYLIFT_COMMON_API float yn(int order, float x) { return ynf(order, x); }
__POLYLIFT_COMMON_API void sincos(float x, float *sine, float *cosine) { sincosf(x, sine, cosine); }

#define __POLYLIFT_SINCOSPI(name, T)                         \
  __POLYLIFT_COMMON_API void name(T x, T *sine, T *cosine) { \
    *sine = sinpi(x);                                        \
    *cosine = cospi(x);                                      \
  }
__POLYLIFT_SINCOSPI(sincospif, float)
__POLYLIFT_SINCOSPI(sincospi, float)
__POLYLIFT_SINCOSPI(sincospi, double)

__POLYLIFT_API float fdividef(float x, float y) { return x / y; }
__POLYLIFT_API double fdivide(double x, double y) { return x / y; }
__POLYLIFT_API float __saturatef(float x) {
  __POLYLIFT_EXACT
  return __polylift::select(x > 0, __polylift::select(x < 1, x, 1.0f), 0.0f);
}

namespace __polylift {

/* A Euclidean length is sqrt(squares) / factor, where the factor, a power of two, keeps the squares
 * from overflowing or vanishing. An infinite coordinate outweighs a NaN. */
struct length {
  double squares, factor;

  template <class T> __device__ __POLYLIFT_INLINE length(int count, const T *coordinates) {
    __POLYLIFT_EXACT
    double largest = 0;
    for (int i = 0; i < count; i++)
      largest = __builtin_fmax(largest, __builtin_fabs(coordinates[i]));
    factor = select(largest > 1e120, power_of_two(-600),
                    select(largest < 1e-120, power_of_two(600), 1.0));
    squares = 0;
    for (int i = 0; i < count; i++)
      squares = __builtin_fma(coordinates[i] * factor, coordinates[i] * factor, squares);
    squares = select(is_finite(largest), squares, largest);
  }
  __device__ __POLYLIFT_INLINE double value() const {
    __POLYLIFT_EXACT
    return __builtin_sqrt(squares) / factor;
  }
  __device__ __POLYLIFT_INLINE double reciprocal() const {
    __POLYLIFT_EXACT
    return factor / __builtin_sqrt(squares);
  }
};

} // namespace __polylift

#define __POLYLIFT_NORM(T, name, result, parameters, ...)                            \
  __POLYLIFT_API T name parameters {                                                 \
    const T coordinates[] = {__VA_ARGS__};                                           \
    return __polylift::length(sizeof coordinates / sizeof(T), coordinates).result(); \
  }
#define __POLYLIFT_NORMS(T, f)                                                                     \
  __POLYLIFT_NORM(T, rhypot##f, reciprocal, (T x, T y), x, y)                                      \
  __POLYLIFT_NORM(T, norm3d##f, value, (T x, T y, T z), x, y, z)                                   \
  __POLYLIFT_NORM(T, rnorm3d##f, reciprocal, (T x, T y, T z), x, y, z)                             \
  __POLYLIFT_NORM(T, norm4d##f, value, (T x, T y, T z, T w), x, y, z, w)                           \
  __POLYLIFT_NORM(T, rnorm4d##f, reciprocal, (T x, T y, T z, T w), x, y, z, w)                     \
  __POLYLIFT_API T norm##f(int count, const T *x) { return __polylift::length(count, x).value(); } \
  __POLYLIFT_API T rnorm##f(int count, const T *x) {                                               \
    return __polylift::length(count, x).reciprocal();                                              \
  }

__POLYLIFT_NORMS(float, f)
__POLYLIFT_NORMS(double, )

#undef __POLYLIFT_NORMS
#undef __POLYLIFT_NORM
#undef __POLYLIFT_SINCOSPI
#undef __POLYLIFT_COMMON_UNARY
#undef __POLYLIFT_FLOAT_OVERLOAD
#undef __POLYLIFT_DEVICE_UNARY

#endif
