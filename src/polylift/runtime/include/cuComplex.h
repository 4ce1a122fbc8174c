/* Complex numbers as float2 and double2, for C and C++, on the host and the device. */
#ifndef CU_COMPLEX_H_
#define CU_COMPLEX_H_

#include <math.h>

#include "vector_functions.h"

typedef float2 cuFloatComplex;
typedef double2 cuDoubleComplex;
typedef cuFloatComplex cuComplex;

#define __POLYLIFT_COMPLEX_API static __inline__ __host__ __device__

/* `f` is the suffix of the names for type T. Division scales the divisor first, so that its squared
 * magnitude neither overflows nor vanishes. */
#define __POLYLIFT_COMPLEX(Complex, T, f)                                                   \
  __POLYLIFT_COMPLEX_API Complex make_##Complex(T x, T y) {                                 \
    return make_##T##2(x, y);                                                               \
  }                                                                                         \
  __POLYLIFT_COMPLEX_API T cuCreal##f(Complex z) { return z.x; }                            \
  __POLYLIFT_COMPLEX_API T cuCimag##f(Complex z) { return z.y; }                            \
  __POLYLIFT_COMPLEX_API T cuCabs##f(Complex z) { return hypot##f(z.x, z.y); }              \
  __POLYLIFT_COMPLEX_API Complex cuConj##f(Complex z) { return make_##Complex(z.x, -z.y); } \
  __POLYLIFT_COMPLEX_API Complex cuCadd##f(Complex a, Complex b) {                          \
    return make_##Complex(a.x + b.x, a.y + b.y);                                            \
  }                                                                                         \
  __POLYLIFT_COMPLEX_API Complex cuCsub##f(Complex a, Complex b) {                          \
    return make_##Complex(a.x - b.x, a.y - b.y);                                            \
  }                                                                                         \
  __POLYLIFT_COMPLEX_API Complex cuCmul##f(Complex a, Complex b) {                          \
    return make_##Complex(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);                    \
  }                                                                                         \
  __POLYLIFT_COMPLEX_API Complex cuCfma##f(Complex a, Complex b, Complex c) {               \
    return make_##Complex(a.x * b.x + c.x - a.y * b.y, a.x * b.y + c.y + a.y * b.x);        \
  }                                                                                         \
  __POLYLIFT_COMPLEX_API Complex cuCdiv##f(Complex a, Complex b) {                          \
    T scale = 1 / (fabs##f(b.x) + fabs##f(b.y));                                            \
    Complex unit = make_##Complex(b.x * scale, -b.y * scale);                               \
    Complex product = cuCmul##f(make_##Complex(a.x * scale, a.y * scale), unit);            \
    T norm = unit.x * unit.x + unit.y * unit.y;                                             \
    return make_##Complex(product.x / norm, product.y / norm);                              \
  }

__POLYLIFT_COMPLEX(cuFloatComplex, float, f)
__POLYLIFT_COMPLEX(cuDoubleComplex, double, )

__POLYLIFT_COMPLEX_API cuComplex make_cuComplex(float x, float y) { return make_float2(x, y); }
__POLYLIFT_COMPLEX_API cuDoubleComplex cuComplexFloatToDouble(cuFloatComplex z) {
  return make_double2(z.x, z.y);
}
__POLYLIFT_COMPLEX_API cuFloatComplex cuComplexDoubleToFloat(cuDoubleComplex z) {
  return make_float2((float)z.x, (float)z.y);
}

#undef __POLYLIFT_COMPLEX
#undef __POLYLIFT_COMPLEX_API

#endif
