/* The notation in which the functions are written. Each macro is expanded where it is used, so it
 * follows the current IS_DOUBLE and LANES.
 *
 * A comparison yields 1 on a scalar and -1 in a vector lane. Its result may therefore be combined
 * with & | ^ ! and tested with ?: or ANY, but never used as a number. */

#if defined(__FMA__) || defined(__aarch64__)
#define HAS_FMA 1
#else
#define HAS_FMA 0
#endif

#if defined(__AVX512VL__) && defined(__AVX512DQ__)
#define HAS_AVX512 1
#else
#define HAS_AVX512 0
#endif

/* A table of 32 floats or 16 doubles fits in two registers, which one permutation indexes. */
#define HAS_TABLES (HAS_AVX512 && VECTOR_BITS == 512)
#define TABLE_SIZE PICK(32, 16)

#define PASTE_TOKENS(a, b) a##b
#define PASTE(a, b) PASTE_TOKENS(a, b)

/* The first argument for float, the second for double. */
#define PICK(for_float, for_double) PASTE(PICK_, IS_DOUBLE)(for_float, for_double)
#define PICK_0(for_float, for_double) for_float
#define PICK_1(for_float, for_double) for_double

#define scalar PICK(float, double)
#define INSTANCE(name) PASTE(PASTE(name, PICK(f_v, _v)), LANES)
#define real INSTANCE(real_)
#define word INSTANCE(word_)       /* the bits of a real, unsigned */
#define truth INSTANCE(truth_)     /* the result of a comparison */
#define integer INSTANCE(integer_) /* a C int in each lane */
#define pair INSTANCE(pair_)       /* an unevaluated sum, for twice the precision */

/* Constants. A bare literal would make the scalar float instance compute in double. */
#define K(value) ((real)(scalar)(value))
#define K2(for_float, for_double) K(PICK(for_float, for_double))
#define WORD(value) ((word)(PICK(unsigned, unsigned long))(value))
#define BITS(x) __builtin_bit_cast(word, x)
#define FROM_BITS(x) __builtin_bit_cast(real, x)

#define FRACTION_BITS PICK(23, 52)
#define BIAS PICK(127, 1023)
#define SIGN_SHIFT PICK(31, 63)
#define INF K(__builtin_inf())
#define NOT_A_NUMBER K(__builtin_nan(""))
#define SMALLEST_NORMAL K2(0x1p-126, 0x1p-1022)
/* Adding this to a small number rounds it to an integer, which lands in the sum's low bits. */
#define ROUNDER K2(0x1.8p23, 0x1.8p52)

/* A constant c is c rounded to the working precision; c_LOW is what the rounding dropped. */
#define CONSTANT_LOW(value, double_low) \
    K2((value) - (double)(float)(value) + (double_low), double_low)
#define PI K(0x1.921fb54442d18p+1)
#define PI_LOW CONSTANT_LOW(0x1.921fb54442d18p+1, 0x1.1a62633145c07p-53)
#define LN2 K(0x1.62e42fefa39efp-1)
#define LN2_LOW CONSTANT_LOW(0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56)
#define LOG2E K(0x1.71547652b82fep+0)
#define LOG2E_LOW CONSTANT_LOW(0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56)
#define SQRT2 K(0x1.6a09e667f3bcdp+0)
/* ln 2 again, with a head so short that its product with any exponent is exact. */
#define LN2_HEAD K2(0x1.62e4p-1, 0x1.62e42fefa38p-1)
#define LN2_TAIL K2(0x1.7f7d1cp-20, 0x1.ef35793c7673p-45)

#define HELPER static inline __attribute__((overloadable, always_inline, unused))
#define OUTLINED static __attribute__((overloadable, noinline, const, unused))
#define COLD OUTLINED __attribute__((cold))

/* -ffreestanding marks functions "no-builtins", which LLVM will inline into an ordinary function
 * only when forced. */
#define EXPORTED(name) INSTANCE(__polylift_##name)
#define EXPORT(name) __attribute__((always_inline)) real EXPORTED(name)

#define RARELY(condition) __builtin_expect(ANY(condition), 0)

#define TABLE(name) PASTE(PASTE(name, _), scalar)
#define POLYNOMIAL(name, x) POLYNOMIAL_OF(TABLE(name), x)
#define POLYNOMIAL_OF(table, x) polynomial(x, table, sizeof table / sizeof *table)

/* The C library, for slow paths. Nothing reads the errno that these may set. */
#define LIBM(name) PICK(name##f, name)
__attribute__((const)) float fmodf(float, float);
__attribute__((const)) double sin(double), cos(double), tan(double), fmod(double, double);
