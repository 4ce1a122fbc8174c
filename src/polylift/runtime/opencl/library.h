/* The notation of OpenCL's built-in library for the CPU. Each .cl file here is one part of it.
 *
 * A part defines only what the linker (frontend/opencl/linking.py) cannot derive:
 *   - A function that works lane by lane is written for scalars. Where a vector's lanes behave
 *     unlike a scalar, `lane_NAME` serves them.
 *   - A pointer parameter is generic, and stands for every address space.
 * A part calls nothing in another part.
 *
 * Work-items become vector lanes, so a choice is a pick() unless it is rare or the same for all. */

#pragma clang diagnostic ignored "-Wbitwise-instead-of-logical"

#define BUILTIN __attribute__((overloadable))
#define HELPER static inline __attribute__((overloadable, unused))

#define PASTE_TOKENS(a, b) a##b
#define PASTE(a, b) PASTE_TOKENS(a, b)
#define AS(type, x) __builtin_astype(x, type)
#define BITS_IN(type) (8 * (int)sizeof(type))

/* Opens a body in which a product and a sum may be rounded together. Elsewhere they never are. */
#define CONTRACTED _Pragma("clang fp contract(fast)")

/* apply(type, the signed and the unsigned integer of its size, least value, greatest value) */
#define EACH_SIGNED(apply)                        \
  apply(char, char, uchar, CHAR_MIN, CHAR_MAX)    \
  apply(short, short, ushort, SHRT_MIN, SHRT_MAX) \
  apply(int, int, uint, INT_MIN, INT_MAX)         \
  apply(long, long, ulong, LONG_MIN, LONG_MAX)
#define EACH_UNSIGNED(apply)                 \
  apply(uchar, char, uchar, 0, UCHAR_MAX)    \
  apply(ushort, short, ushort, 0, USHRT_MAX) \
  apply(uint, int, uint, 0, UINT_MAX)        \
  apply(ulong, long, ulong, 0, ULONG_MAX)
#define EACH_REAL(apply)                          \
  apply(half, short, ushort, -INFINITY, INFINITY) \
  apply(float, int, uint, -INFINITY, INFINITY)    \
  apply(double, long, ulong, -INFINITY, INFINITY)
#define EACH_INTEGER(apply) EACH_SIGNED(apply) EACH_UNSIGNED(apply)
#define EACH_TYPE(apply) EACH_INTEGER(apply) EACH_REAL(apply)

/* Both sides are evaluated, so unlike ?: around arithmetic this leaves no branch behind. */
#define PICK(T, ...) \
  HELPER T pick(bool condition, T chosen, T otherwise) { return condition ? chosen : otherwise; }
EACH_TYPE(PICK)

#define magnitude __builtin_elementwise_abs
#define with_sign __builtin_elementwise_copysign
#define smaller __builtin_elementwise_min
#define larger __builtin_elementwise_max

#define REAL_HELPERS(T, S, U, ...)                                  \
  HELPER bool is_negative(T x) { return AS(S, x) < 0; }             \
  HELPER bool is_finite(T x) { return magnitude(x) < (T)INFINITY; } \
  HELPER bool is_infinite(T x) { return magnitude(x) == (T)INFINITY; }
EACH_REAL(REAL_HELPERS)

/* These two turn a NaN into `low`. */
#define BOUNDS(T, ...)                                            \
  HELPER T at_least(T x, T low) { return pick(x > low, x, low); } \
  HELPER T between(T x, T low, T high) {                          \
    x = at_least(x, low);                                         \
    return pick(x < high, x, high);                               \
  }
EACH_REAL(BOUNDS)
HELPER int between(int x, int low, int high) { return smaller(larger(x, low), high); }
