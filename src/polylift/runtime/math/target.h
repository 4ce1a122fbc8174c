/* The steps that some CPUs have instructions for, each with a portable form:
 *
 *   scale(x, n)           x 2^n, rounded once. Needs: n is an integer, |n| <= 2 BIAS - 4, and x is
 *                         near enough to 1 that x 2^(n/2) is normal.
 *   scale_any(x, n)       The same for any integer n, infinity or NaN. A result far below the
 *                         smallest number is zeroed first, since underflow costs an x86 CPU some
 *                         200 cycles and exp(-infinity) is common.
 *   harmless(x)           x for 1/2 <= x <= 2. Garbage becomes a value that scale_any() can take
 *                         to zero or infinity.
 *   power_of_two(n)       2^n. Needs: that is a normal number.
 *   split_integer(x, &n)  x - n for the nearest integer n, fit for scale_any() whatever x is.
 *   split_exponent(x, &e) m such that x = m 2^e and sqrt(1/2) <= m <= sqrt(2). For zero, infinity,
 *                         negative numbers and NaN, e + log2(m) is still log2(x).
 *   rough_reciprocal(x)   1 / x to 14 bits or more.
 *   reciprocal_root(x)    1 / sqrt(x) within 1.5 ulp. */

#define ALWAYS_UNDERFLOWS K(-BIAS - FRACTION_BITS - 1)

#if HAS_AVX512

/* A scalar goes through lane 0 of the 128-bit instruction. */
#if LANES == 1
#define REGISTER_BITS 128
#define TO_REGISTER(x) ((scalar __attribute__((vector_size(16)))){x})
#define FROM_REGISTER(x) (x)[0]
#else
#define REGISTER_BITS VECTOR_BITS
#define TO_REGISTER(x) (x)
#define FROM_REGISTER(x) (x)
#endif
#if REGISTER_BITS == 512
#define CURRENT_ROUNDING , 4
#else
#define CURRENT_ROUNDING
#endif
#define BUILTIN(name) PASTE(PASTE(PASTE(__builtin_ia32_##name, PICK(ps, pd)), REGISTER_BITS), _mask)
#define ESTIMATE(name, x) FROM_REGISTER(BUILTIN(name)(TO_REGISTER(x), TO_REGISTER(x), -1))
#define INSTRUCTION(name, x, ...) \
    FROM_REGISTER(BUILTIN(name)(TO_REGISTER(x), ##__VA_ARGS__, TO_REGISTER(x), -1 CURRENT_ROUNDING))

HELPER real scale(real x, real n) { return INSTRUCTION(scalef, x, TO_REGISTER(n)); }
HELPER real scale_any(real x, real n) { return scale(n < ALWAYS_UNDERFLOWS ? K(0) : x, n); }
HELPER real harmless(real x) { return x > K(0.5) ? x : K(0.5); }
HELPER real power_of_two(real n) { return scale(K(1), n); }
HELPER real rough_reciprocal(real x) { return ESTIMATE(rcp14, x); }

HELPER real split_integer(real x, real *n) {
    real fraction = INSTRUCTION(reduce, x, 8 /* to nearest; 0 for infinity */);
    *n = x - fraction;
    return fraction;
}

HELPER real split_exponent(real x, real *exponent) {
    real m = INSTRUCTION(getmant, x, 8 /* in [1, 2); NaN if x < 0 */);
    real e = INSTRUCTION(getexp, x);
    truth halve = m > SQRT2;
    *exponent = halve ? e + K(1) : e;
    return halve ? m * K(0.5) : m;
}

HELPER real reciprocal_root(real x) {
    real y = ESTIMATE(rsqrt14, x);
    real e = mad(-(x * y), y, K(1));
    /* The binomial series of (1 - e)^(-1/2). */
    real series = PICK(K(0.5), mad(mad(mad(K(35. / 128), e, K(5. / 16)), e, K(3. / 8)), e, K(0.5)));
    real refined = mad(y * series, e, y);
    return e == e ? refined : y; /* the estimate is right for zero and infinity */
}

#if HAS_TABLES
/* table[i mod TABLE_SIZE], where i is in the low bits of `index`. */
HELPER real look_up(const scalar *table, real index) {
#if LANES == 1
    return table[BITS(index) % TABLE_SIZE];
#else
    typedef PICK(int, long long) indices __attribute__((vector_size(64)));
    real halves[2];
    __builtin_memcpy(halves, table, sizeof halves);
    return PICK(__builtin_ia32_vpermi2varps512, __builtin_ia32_vpermi2varpd512)(
        halves[0], __builtin_bit_cast(indices, index), halves[1]);
#endif
}

/* Returns the small and exact r such that log(x) = head + tail + log(1 + r). */
HELPER real split_logarithm(real x, real *head, real *tail) {
    real m = INSTRUCTION(getmant, x, 11 /* in [3/4, 3/2); NaN if x < 0 */);
    real e = INSTRUCTION(getexp, x) - INSTRUCTION(getexp, m);
    real index = mad(m, K(TABLE_SIZE * 5 / 4), ROUNDER);
    *head = mad(e, LN2_HEAD, look_up(TABLE(LOGS_HEAD), index));
    *tail = mad(e, LN2_TAIL, look_up(TABLE(LOGS_TAIL), index));
    return mad(m, look_up(TABLE(INVERSES), index), K(-1));
}
#endif

#undef REGISTER_BITS
#undef TO_REGISTER
#undef FROM_REGISTER
#undef CURRENT_ROUNDING

#else

HELPER truth is_abnormal_or_negative(real x) {
    return BITS(x) - BITS(SMALLEST_NORMAL) >= BITS(INF) - BITS(SMALLEST_NORMAL);
}

HELPER real scale(real x, real n) {
    word both = BITS(n + (ROUNDER + K(2 * BIAS))), first = both >> 1;
    return x * FROM_BITS(first << FRACTION_BITS) * FROM_BITS((both - first) << FRACTION_BITS);
}

HELPER real power_of_two(real n) {
    return FROM_BITS(BITS(n + (ROUNDER + K(BIAS))) << FRACTION_BITS);
}

HELPER real scale_any(real x, real n) {
    if (!RARELY(magnitude(n) >= K(BIAS))) return x * power_of_two(n);
    x = n < ALWAYS_UNDERFLOWS ? K(0) : (n > K(BIAS + 8) ? K(1) : x);
    return scale(x, clamp(n, K(4 - 2 * BIAS), K(2 * BIAS - 4)));
}

HELPER real harmless(real x) { return x; }
HELPER real rough_reciprocal(real x) { return K(1) / x; }

HELPER real split_integer(real x, real *n) {
    *n = (x + ROUNDER) - ROUNDER;
    return x - *n;
}

HELPER real split_normal(real x, real *exponent) {
    word root_half = BITS(SQRT2 * K(0.5));
    word shifted = BITS(x) + (BITS(K(1)) - root_half);
    *exponent = FROM_BITS(shifted >> FRACTION_BITS | BITS(ROUNDER)) - (ROUNDER + K(BIAS));
    return FROM_BITS((shifted & (BITS(SMALLEST_NORMAL) - WORD(1))) + root_half);
}

HELPER real split_exponent(real x, real *exponent) {
    if (!RARELY(is_abnormal_or_negative(x))) return split_normal(x, exponent);
    truth tiny = x < SMALLEST_NORMAL;
    real e, m = split_normal(tiny ? x * K(0x1p54) : x, &e);
    e = tiny ? e - K(54) : e;
    *exponent = x > K(0) ? (x < INF ? e : x) : (x == K(0) ? -INF : NOT_A_NUMBER);
    return m;
}

#if defined(__FMA__) && !IS_DOUBLE && VECTOR_BITS <= 256
HELPER real reciprocal_root(real x) {
#if LANES == 1
    real y = __builtin_ia32_rsqrtps((float __attribute__((vector_size(16)))){x})[0];
#elif LANES == 4
    real y = __builtin_ia32_rsqrtps(x);
#else
    real y = __builtin_ia32_rsqrtps256(x);
#endif
    real e = mad(-(x * y), y, K(1));
    y = mad(y * e, mad(K(3. / 8), e, K(0.5)), y);
    /* The estimate treats subnormal numbers as zero. */
    truth failed = !(magnitude(e) < K(1));
    if (RARELY(failed)) y = failed ? K(1) / square_root(x) : y;
    return y;
}
#else
HELPER real reciprocal_root(real x) { return K(1) / square_root(x); }
#endif

#endif
