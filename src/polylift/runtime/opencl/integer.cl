/* The integer functions. Arithmetic that may wrap is unsigned. */

#include "library.h"

#define HIGH_PRODUCT(T, Wide)                                              \
  BUILTIN T mul_hi(T x, T y) { return (T)((Wide)x * y >> BITS_IN(T)); }    \
  BUILTIN T mad_sat(T x, T y, T z) {                                       \
    Wide greatest = (T)-1 < 0 ? ((Wide)1 << (BITS_IN(T) - 1)) - 1 : (T)-1; \
    Wide least = (T)-1 < 0 ? -greatest - 1 : 0;                            \
    return (T)smaller(larger((Wide)x * y + z, least), greatest);           \
  }
HIGH_PRODUCT(char, int)
HIGH_PRODUCT(uchar, uint)
HIGH_PRODUCT(short, int)
HIGH_PRODUCT(ushort, uint)
HIGH_PRODUCT(int, long)
HIGH_PRODUCT(uint, ulong)

/* From 32-bit halves, which vector units can multiply. */
BUILTIN ulong mul_hi(ulong x, ulong y) {
  ulong x0 = (uint)x, x1 = x >> 32, y0 = (uint)y, y1 = y >> 32;
  ulong middle = x1 * y0 + (x0 * y0 >> 32);
  return x1 * y1 + (middle >> 32) + ((x0 * y1 + (uint)middle) >> 32);
}

BUILTIN long mul_hi(long x, long y) {
  return mul_hi((ulong)x, (ulong)y) - (ulong)(x >> 63 & y) - (ulong)(y >> 63 & x);
}

BUILTIN ulong mad_sat(ulong x, ulong y, ulong z) {
  return pick(mul_hi(x, y) == 0, __builtin_elementwise_add_sat(x * y, z), ULONG_MAX);
}

/* The sum has 128 bits, and fits if the high half only repeats the sign of the low one. */
BUILTIN long mad_sat(long x, long y, long z) {
  ulong low = (ulong)x * y + z;
  long high = mul_hi(x, y) + (z >> 63) + (low < (ulong)z);
  return pick(high == (long)low >> 63, (long)low, high >> 63 ^ LONG_MAX);
}

#define FUNCTIONS(T, S, U, ...)                                               \
  BUILTIN T max(T x, T y) { return larger(x, y); }                            \
  BUILTIN T min(T x, T y) { return smaller(x, y); }                           \
  BUILTIN T clamp(T x, T low, T high) { return min(max(x, low), high); }      \
  BUILTIN U abs(T x) { return pick(x < 0, (U)-(U)x, (U)x); }                  \
  BUILTIN U abs_diff(T x, T y) { return (U)max(x, y) - (U)min(x, y); }        \
  BUILTIN T add_sat(T x, T y) { return __builtin_elementwise_add_sat(x, y); } \
  BUILTIN T sub_sat(T x, T y) { return __builtin_elementwise_sub_sat(x, y); } \
  BUILTIN T hadd(T x, T y) { return (x & y) + ((x ^ y) >> 1); }               \
  BUILTIN T rhadd(T x, T y) { return (x | y) - ((x ^ y) >> 1); }              \
  BUILTIN T mad_hi(T x, T y, T z) { return (U)mul_hi(x, y) + (U)z; }          \
  BUILTIN T clz(T x) { return __builtin_clzg((U)x, BITS_IN(T)); }             \
  BUILTIN T ctz(T x) { return __builtin_ctzg((U)x, BITS_IN(T)); }             \
  BUILTIN T popcount(T x) { return __builtin_popcountg((U)x); }               \
  BUILTIN T rotate(T x, T count) { return __builtin_elementwise_fshl(x, x, count); }
EACH_INTEGER(FUNCTIONS)

#define UPSAMPLE(Wide, T, U) \
  BUILTIN Wide upsample(T high, U low) { return (Wide)high * ((Wide)1 << BITS_IN(T)) | low; }
UPSAMPLE(short, char, uchar)
UPSAMPLE(ushort, uchar, uchar)
UPSAMPLE(int, short, ushort)
UPSAMPLE(uint, ushort, ushort)
UPSAMPLE(long, int, uint)
UPSAMPLE(ulong, uint, uint)

/* The result for factors beyond 24 bits is the implementation's choice: all their bits count. */
BUILTIN uint mul24(uint x, uint y) { return x * y; }
BUILTIN uint mad24(uint x, uint y, uint z) { return x * y + z; }
BUILTIN int mul24(int x, int y) { return (uint)x * y; }
BUILTIN int mad24(int x, int y, int z) { return (uint)x * y + z; }
