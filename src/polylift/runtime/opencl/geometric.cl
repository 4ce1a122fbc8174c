/* Products, lengths and directions of vectors. Halves are computed as floats. */

#include "library.h"

__attribute__((const)) float __polylift_math_rsqrtf(float);
__attribute__((const)) double __polylift_math_rsqrt(double);
HELPER float inverse_root(float x) { return __polylift_math_rsqrtf(x); }
HELPER double inverse_root(double x) { return __polylift_math_rsqrt(x); }

/* A cross product is not contracted, so that of a vector with itself is zero. */
#define PRODUCTS(T)                                                                  \
  BUILTIN T dot(T p, T q) { return p * q; }                                          \
  BUILTIN T dot(T##2 p, T##2 q) { CONTRACTED return p.x * q.x + p.y * q.y; }         \
  BUILTIN T dot(T##3 p, T##3 q) { CONTRACTED return dot(p.xy, q.xy) + p.z * q.z; }   \
  BUILTIN T dot(T##4 p, T##4 q) { CONTRACTED return dot(p.xyz, q.xyz) + p.w * q.w; } \
  BUILTIN T##3 cross(T##3 p, T##3 q) { return p.yzx * q.zxy - p.zxy * q.yzx; }       \
  BUILTIN T##4 cross(T##4 p, T##4 q) { return (T##4)(cross(p.xyz, q.xyz), 0); }
PRODUCTS(float)
PRODUCTS(double)

/* A sum of squares that overflows, or whose terms may have underflowed, is taken again of the
 * vector times a power of two. */
#define RESCALING(T, least, up, down)                                                       \
  HELPER bool out_of_range(T squares) { return (squares < least) | (squares == INFINITY); } \
  HELPER T rescaling(T squares) { return pick(squares < 1, up, down); }
RESCALING(float, 0x1p-100f, 0x1p90f, 0x1p-66f)
RESCALING(double, 0x1p-960, 0x1p600, 0x1p-514)

/* Infinite lanes outweigh all others: they count as 1, and the rest as 0. */
#define LENGTHS(T, V)                                                                         \
  BUILTIN T length(V p) {                                                                     \
    T squares = dot(p, p), back = 1;                                                          \
    if (out_of_range(squares)) {                                                              \
      p *= rescaling(squares);                                                                \
      back = 1 / rescaling(squares);                                                          \
      squares = dot(p, p);                                                                    \
    }                                                                                         \
    return __builtin_elementwise_sqrt(squares) * back;                                        \
  }                                                                                           \
  BUILTIN T distance(V p, V q) { return length(p - q); }                                      \
  BUILTIN V normalize(V p) {                                                                  \
    T squares = dot(p, p);                                                                    \
    if (out_of_range(squares)) {                                                              \
      p *= rescaling(squares);                                                                \
      if (dot(p, p) == INFINITY) p = with_sign(magnitude(p) == (V)INFINITY ? (V)1 : (V)0, p); \
      squares = pick(dot(p, p) == 0, (T)1, dot(p, p));                                        \
    }                                                                                         \
    return p * inverse_root(squares);                                                         \
  }

#define SCALAR_LENGTHS(T)                                        \
  BUILTIN T length(T p) { return magnitude(p); }                 \
  BUILTIN T distance(T p, T q) { return magnitude((T)(p - q)); } \
  BUILTIN T normalize(T p) { return pick(magnitude(p) > 0, with_sign((T)1, p), p); }
SCALAR_LENGTHS(half)
SCALAR_LENGTHS(float)
SCALAR_LENGTHS(double)

#define FAST_LENGTHS(V)                                                            \
  BUILTIN float fast_length(V p) { return __builtin_elementwise_sqrt(dot(p, p)); } \
  BUILTIN float fast_distance(V p, V q) { return fast_length(p - q); }             \
  BUILTIN V fast_normalize(V p) {                                                  \
    float squares = dot(p, p);                                                     \
    return p * pick(squares == 0, 1.0f, inverse_root(squares));                    \
  }
FAST_LENGTHS(float)

#define WIDE(n, p) __builtin_convertvector(p, float##n)
#define NARROW(n, p) __builtin_convertvector(p, half##n)
#define VECTORS(n)                                                                              \
  LENGTHS(float, float##n)                                                                      \
  LENGTHS(double, double##n)                                                                    \
  FAST_LENGTHS(float##n)                                                                        \
  BUILTIN half dot(half##n p, half##n q) { return dot(WIDE(n, p), WIDE(n, q)); }                \
  BUILTIN half length(half##n p) { return fast_length(WIDE(n, p)); }                            \
  BUILTIN half distance(half##n p, half##n q) { return fast_distance(WIDE(n, p), WIDE(n, q)); } \
  BUILTIN half##n normalize(half##n p) { return NARROW(n, normalize(WIDE(n, p))); }
VECTORS(2)
VECTORS(3)
VECTORS(4)

BUILTIN half dot(half p, half q) { return p * q; }
BUILTIN half3 cross(half3 p, half3 q) { return NARROW(3, cross(WIDE(3, p), WIDE(3, q))); }
BUILTIN half4 cross(half4 p, half4 q) { return NARROW(4, cross(WIDE(4, p), WIDE(4, q))); }
