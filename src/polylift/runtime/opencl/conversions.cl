/* convert_T, with and without saturation, in each rounding mode.
 *
 * The linker turns the suffixes of a name into the two constant arguments. Without a rounding
 * suffix, the mode is TO_ZERO for an integer result and TO_NEAREST for any other. */

#include "library.h"
#include "rounding.h"

#define WHOLE(T, ...)                                                                          \
  HELPER T whole(T x, int mode) {                                                              \
    if (mode == TO_NEAREST) return __builtin_elementwise_rint(x);                              \
    if (mode == UPWARD) return __builtin_elementwise_ceil(x);                                  \
    return mode == DOWNWARD ? __builtin_elementwise_floor(x) : x; /* the cast will truncate */ \
  }
WHOLE(float)
WHOLE(double)

#define CONVERSION(To, From) BUILTIN To convert_##To(From x, int saturate, int mode)

/* A limit applies only where it lies inside the source's range, and there the cast keeps it. */
#define FROM_INTEGER(To, least, greatest, From, from_least, from_greatest)                  \
  CONVERSION(To, From) {                                                                    \
    if (saturate && (long)from_least < (long)least) x = larger(x, (From)least);             \
    if (saturate && (ulong)from_greatest > (ulong)greatest) x = smaller(x, (From)greatest); \
    return (To)x;                                                                           \
  }

/* The greatest value of a wide integer is no floating-point number, but the next one is. */
#define FROM_REAL(To, least, greatest, From)                                \
  CONVERSION(To, From) {                                                    \
    x = whole(x, mode);                                                     \
    if (!saturate) return (To)x;                                            \
    if (least < 0) x = pick(x == x, x, (From)0);                            \
    if (sizeof(To) < 4) return (To)between(x, (From)least, (From)greatest); \
    From beyond = (From)(greatest / 2 + 1) * 2;                             \
    return pick(x >= beyond, (To)greatest, (To)at_least(x, (From)least));   \
  }

#define TO_INTEGER(To, S, U, least, greatest)                  \
  FROM_INTEGER(To, least, greatest, char, CHAR_MIN, CHAR_MAX)  \
  FROM_INTEGER(To, least, greatest, short, SHRT_MIN, SHRT_MAX) \
  FROM_INTEGER(To, least, greatest, int, INT_MIN, INT_MAX)     \
  FROM_INTEGER(To, least, greatest, long, LONG_MIN, LONG_MAX)  \
  FROM_INTEGER(To, least, greatest, uchar, 0, UCHAR_MAX)       \
  FROM_INTEGER(To, least, greatest, ushort, 0, USHRT_MAX)      \
  FROM_INTEGER(To, least, greatest, uint, 0, UINT_MAX)         \
  FROM_INTEGER(To, least, greatest, ulong, 0, ULONG_MAX)       \
  FROM_REAL(To, least, greatest, float)                        \
  FROM_REAL(To, least, greatest, double)                       \
  CONVERSION(To, half) { return convert_##To((float)x, saturate, mode); }
EACH_INTEGER(TO_INTEGER)

/* Rounding may carry a number just beyond the range of its own unsigned type. */
#define INTEGER_TO_REAL(To, digits, From, U)                                                 \
  CONVERSION(To, From) {                                                                     \
    To nearest = (To)x, size = magnitude(nearest);                                           \
    if (BITS_IN(From) <= digits) return nearest;                                             \
    U exact = pick(x < 0, (U)-(U)x, (U)x);                                                   \
    bool beyond = size >= (To)((U)-1 / 2 + 1) * 2;                                           \
    U rounded = (U)pick(beyond, (To)0, size);                                                \
    return directed(nearest, beyond | (rounded > exact), !beyond & (rounded < exact), mode); \
  }

/* An integer that a float cannot hold is far beyond the largest half. */
#define FROM_EACH_INTEGER(From, S, U, ...)       \
  INTEGER_TO_REAL(float, FLT_MANT_DIG, From, U)  \
  INTEGER_TO_REAL(double, DBL_MANT_DIG, From, U) \
  CONVERSION(half, From) { return to_half((float)x, mode); }
EACH_INTEGER(FROM_EACH_INTEGER)

CONVERSION(half, half) { return x; }
CONVERSION(half, float) { return to_half(x, mode); }
CONVERSION(half, double) { return to_half(x, mode); }
CONVERSION(float, half) { return x; }
CONVERSION(float, float) { return x; }
CONVERSION(float, double) { return to_float(x, mode); }
CONVERSION(double, half) { return (float)x; }
CONVERSION(double, float) { return x; }
CONVERSION(double, double) { return x; }
