/* sin, cos, tan, sinpi and cospi: x = n pi / 2 + r with |r| <= pi / 4, and polynomials in r.
 *
 * sin and cos evaluate both polynomials and select. Results then never exceed 1, and a sine and a
 * cosine of one argument share nearly all their work once inlined. */

/* Three parts of pi / 2 suffice up to here; beyond, a float goes to the double function, and a
 * double to the C library. */
#define REDUCTION_LIMIT K2(0x1p17, 0x1p40)

/* The leading parts are rounded down, so that all are positive and -0 stays -0. */
#define HALF_PI_1 K2(0x1.921fb4p+0, 0x1.921fb54442d18p+0)
#define HALF_PI_2 K2(0x1.4442d0p-24, 0x1.1a62633145c06p-54)
#define HALF_PI_3 K2(0x1.84698ap-48, 0x1.c1cd129024e09p-107)

/* Returns n, which is also left in the low bits of `quadrant`. */
HELPER real count_quadrants(real x, word *quadrant) {
    real rounded = mad(x, K(0x1.45f306dc9c883p-1), ROUNDER);
    *quadrant = BITS(rounded);
    return rounded - ROUNDER;
}

HELPER real reduce_by_half_pi(real x, real n) {
    return fused(n, -HALF_PI_3, fused(n, -HALF_PI_2, fused(n, -HALF_PI_1, x)));
}

HELPER pair reduce_by_half_pi_to_pair(real x, real n) {
    pair second = exact_product(n, -HALF_PI_2);
    pair r = ordered_sum(fused(n, -HALF_PI_1, x), second.high);
    return ordered_sum(r.high, mad(n, -HALF_PI_3, r.low + second.low));
}

/* sin(quadrant pi / 2 + r) from the sine and cosine of r. */
HELPER real rotate(real sine, real cosine, word quadrant) {
    real y = (quadrant & WORD(1)) != WORD(0) ? cosine : sine;
    return flip_sign(y, quadrant >> 1 << SIGN_SHIFT);
}

/* sin(x + quarter_turns pi / 2). */
HELPER real shifted_sin(real x, word quarter_turns) {
    word quadrant;
    real r = reduce_by_half_pi(x, count_quadrants(x, &quadrant)), z = r * r;
    real cube = mad(z, r, K(0)); /* +0 for either zero, so the sine keeps the sign of r */
    real sine = mad(cube, POLYNOMIAL(SIN, z), r), cosine = mad(z, POLYNOMIAL(COS, z), K(1));
    return rotate(sine, cosine, quadrant + quarter_turns);
}

/* sin(pi a + quarter_turns pi / 2) for a >= 0. The reduction is exact, and zeros are +0. */
HELPER real shifted_sinpi(real a, word quarter_turns) {
    a = mad(round_magnitude(a * K(0.5)), K(-2), a);
    real rounded = mad(a, K(2), ROUNDER);
    real r = mad(rounded - ROUNDER, K(-0.5), a), z = r * r;
    real sine = fused(r, PI, r * mad(z, POLYNOMIAL(SINPI, z), PI_LOW));
    real cosine = fused(z, POLYNOMIAL(COSPI, z), K(1));
    return rotate(sine, cosine, BITS(rounded) + quarter_turns) + K(0);
}

#if IS_DOUBLE
#define WIDER(name) name
COLD real evaluate_wider(real x, double (*function)(double)) {
#pragma clang loop unroll(disable)
    for (int i = 0; i < LANES; i++)
        if (LANE(magnitude(x) > REDUCTION_LIMIT, i)) LANE(x, i) = function(LANE(x, i));
    return x;
}
#elif LANES == 1
#define WIDER(name) __polylift_##name##_v1
COLD real evaluate_wider(real x, double (*function)(double)) { return (float)function((double)x); }
#else
#define WIDER(name) PASTE(__polylift_##name##_v, DOUBLE_LANES)
#define DOUBLES PASTE(real__v, DOUBLE_LANES)
COLD real evaluate_wider(real x, DOUBLES (*function)(DOUBLES)) {
    x.lo = CONVERT(function(CONVERT(x.lo, DOUBLES)), __typeof__(x.lo));
    x.hi = CONVERT(function(CONVERT(x.hi, DOUBLES)), __typeof__(x.hi));
    return x;
}
#endif

#define RETURN_UNLESS_HUGE(name, x, y) \
    truth huge = magnitude(x) > REDUCTION_LIMIT; \
    return RARELY(huge) ? (huge ? evaluate_wider(x, WIDER(name)) : y) : y

EXPORT(sin)(real x) {
    real y = shifted_sin(x, WORD(0));
    RETURN_UNLESS_HUGE(sin, x, y);
}

EXPORT(cos)(real x) {
    real y = shifted_sin(x, WORD(1));
    RETURN_UNLESS_HUGE(cos, x, y);
}

EXPORT(sinpi)(real x) { return flip_sign(shifted_sinpi(magnitude(x), WORD(0)), sign_bit(x)); }
EXPORT(cospi)(real x) { return shifted_sinpi(magnitude(x), WORD(1)); }

EXPORT(tan)(real x) {
    word quadrant;
    real n = count_quadrants(x, &quadrant);
    truth odd = (quadrant & WORD(1)) != WORD(0);
#if IS_DOUBLE /* whose bound is tighter */
    pair reduced = reduce_by_half_pi_to_pair(x, n);
    real r = reduced.high, z = r * r;
    pair t = ordered_sum(r, mad(z * r, POLYNOMIAL(TAN, z), mad(reduced.low, z, reduced.low)));
    real q = K(-1) / t.high;
    real y = odd ? mad(q, mad(q, t.low, fused(q, t.high, K(1))), q) : t.high;
    y = x == K(0) ? x : y;
#else
    real r = reduce_by_half_pi(x, n), z = r * r;
    real t = mad(r, z * POLYNOMIAL(TAN, z), r);
    real y = odd ? K(-1) / t : t;
#endif
    RETURN_UNLESS_HUGE(tan, x, y);
}

#undef WIDER
