/* Comparisons, tests of a number's class, and selections. Truth is 1 in a scalar and -1 in a
 * vector's lane. */

#include "library.h"

#define TEST(S, name, parameters, condition)        \
  BUILTIN int name parameters { return condition; } \
  BUILTIN S lane_##name parameters { return -(condition); }

#define TESTS(T, S, smallest_normal)                                         \
  TEST(S, isequal, (T x, T y), x == y)                                       \
  TEST(S, isnotequal, (T x, T y), x != y)                                    \
  TEST(S, isgreater, (T x, T y), x > y)                                      \
  TEST(S, isgreaterequal, (T x, T y), x >= y)                                \
  TEST(S, isless, (T x, T y), x < y)                                         \
  TEST(S, islessequal, (T x, T y), x <= y)                                   \
  TEST(S, islessgreater, (T x, T y), __builtin_islessgreater(x, y))          \
  TEST(S, isordered, (T x, T y), !__builtin_isunordered(x, y))               \
  TEST(S, isunordered, (T x, T y), __builtin_isunordered(x, y))              \
  TEST(S, isfinite, (T x), is_finite(x))                                     \
  TEST(S, isinf, (T x), is_infinite(x))                                      \
  TEST(S, isnan, (T x), x != x)                                              \
  TEST(S, isnormal, (T x), is_finite(x) & (magnitude(x) >= smallest_normal)) \
  TEST(S, signbit, (T x), is_negative(x))
TESTS(half, short, HALF_MIN)
TESTS(float, int, FLT_MIN)
TESTS(double, long, DBL_MIN)

#define SIGNS(name, T, op)                                          \
  BUILTIN int name(T x) { return x < 0; }                           \
  BUILTIN int name(T##2 x) { return name((T)(x.x op x.y)); }        \
  BUILTIN int name(T##3 x) { return name((T)(x.x op x.y op x.z)); } \
  BUILTIN int name(T##4 x) { return name(x.lo op x.hi); }           \
  BUILTIN int name(T##8 x) { return name(x.lo op x.hi); }           \
  BUILTIN int name(T##16 x) { return name(x.lo op x.hi); }
#define ANY_AND_ALL(T, ...) SIGNS(any, T, |) SIGNS(all, T, &)
EACH_SIGNED(ANY_AND_ALL)

#define SELECTIONS(T, S, U, ...)                                                \
  BUILTIN T select(T x, T y, S which) { return pick(which != 0, y, x); }        \
  BUILTIN T select(T x, T y, U which) { return pick(which != 0, y, x); }        \
  BUILTIN T lane_select(T x, T y, S which) { return pick(which < 0, y, x); }    \
  BUILTIN T lane_select(T x, T y, U which) { return pick((S)which < 0, y, x); } \
  BUILTIN T bitselect(T x, T y, T which) {                                      \
    return AS(T, (U)((AS(U, x) & ~AS(U, which)) | (AS(U, y) & AS(U, which))));  \
  }
EACH_TYPE(SELECTIONS)
