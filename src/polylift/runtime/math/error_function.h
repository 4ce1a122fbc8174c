/* erf, its complements and inverses, and the normal distribution. */

EXPORT(erf)(real x) {
    real a = at_most(magnitude(x), K2(4, 6));
    real near = mad(a, POLYNOMIAL(ERF, a * a), a);
    real exponent = POLYNOMIAL(ERF_TAIL, a - K(1)), n = nearest_integer(exponent, K(1));
    real r = exponent - n;
    real far = mad(mad(POLYNOMIAL(PICK(FAST_EXP2, EXP2), r), r, K(1)), -power_of_two(n), K(1));
    return with_sign(a < K(1) ? near : far, x);
}

/* erfcx(a) for finite a >= 0. (1 + 2a) erfcx(a) stays between 1 and 1.3, and is a polynomial in
 * t = (a - pole) / (a + pole). Each quotient takes one Newton step on its exact residual. */
HELPER real erfcx_of_magnitude(real a) {
    real pole = K2(2, 4), inverse = K(1) / (a + pole), t = (a - pole) * inverse;
    t = mad(fused(-t, a, mad(t + K(1), -pole, a)), inverse, t);
    real p = POLYNOMIAL(ERFCX, t);
    real half_inverse = K(0.5) / (a + K(0.5)), q = mad(p, half_inverse, half_inverse);
    real y = mad(fused(q * K(-2), a, K(1)) + (p - q), half_inverse, q);
    return a == K(0) ? K(1) : y;
}

/* erfcx(a) exp(-square) 2^doublings, scaled last so that it underflows gradually. */
HELPER real gaussian_tail(real a, pair square, real doublings) {
    real n, gaussian = exp_unscaled(-square.high, -square.low, &n);
    return scale_any(gaussian * erfcx_of_magnitude(a), n + doublings);
}

EXPORT(erfc)(real x) {
    real a = at_most(magnitude(x), K2(11, 28));
    real y = gaussian_tail(a, exact_product(a, a), NOTHING);
    return x < K(0) ? K(2) - y : y;
}

EXPORT(normcdf)(real x) {
    real a = at_most(magnitude(x), K2(15, 40));
    real y = gaussian_tail(a * (SQRT2 * K(0.5)), exact_product(a, a * K(0.5)), K(-1));
    return x > K(0) ? K(1) - y : y;
}

EXPORT(erfcx)(real x) {
    real a = magnitude(x);
    real y = a > K(0x1p30) ? K(0x1.20dd750429b6dp-1) / a : erfcx_of_magnitude(a);
    if (ANY(x < K(0))) y = x < K(0) ? exp_of_pair(exact_product(x, x)) * K(2) - y : y;
    return y;
}

#if IS_DOUBLE && LANES == 1
/* erfcinv(q) for small q > 0: Newton's method on y^2 - log erfcx(y) + log q, from the asymptotic
 * expansion. */
OUTLINED double erfcinv_tail(double q, int steps) {
    double log_q = EXPORTED(log)(q);
    double y = square_root(-log_q - 0.5 * EXPORTED(log)(-PI * log_q));
#pragma clang loop unroll(disable)
    while (steps--) {
        double scaled = erfcx_of_magnitude(y);
        y -= (fused(y, y, log_q) - EXPORTED(log)(scaled)) * scaled * 0x1.c5bf891b4ef6bp-1;
    }
    return y;
}
#endif

COLD real redo_tail_lanes(real q, real y, truth tail) {
#pragma clang loop unroll(disable)
    for (int i = 0; i < LANES; i++)
        if (LANE(tail, i)) LANE(y, i) = (scalar)erfcinv_tail((double)LANE(q, i), PICK(2, 4));
    return y;
}

/* erfinv(x), given also q = 1 - |x|, which is the accurate one of the two in the tails. The
 * polynomial covers all but 0.34% of the interval. */
OUTLINED real inverse_erf(real x, real q) {
    real a = magnitude(x), w = -EXPORTED(log)(fused(-q, q, q + q));
    real slope_low = CONSTANT_LOW(0x1.c5bf891b4ef6bp-1, -0x1.618f13eb7ca89p-55);
    real y = fused(a, K(0x1.c5bf891b4ef6bp-1), a * mad(w, POLYNOMIAL(ERFINV, w), slope_low));
    truth tail = (w > K(5)) & (q > K(0));
    if (RARELY(tail)) y = redo_tail_lanes(q, y, tail);
    return with_sign(q == K(0) ? INF : y, x);
}

EXPORT(erfinv)(real x) { return inverse_erf(x, K(1) - magnitude(x)); }
EXPORT(erfcinv)(real x) { return inverse_erf(K(1) - x, at_most(x, K(2) - x)); }

EXPORT(normcdfinv)(real x) {
    real twice = x + x;
    return SQRT2 * inverse_erf(twice - K(1), at_most(twice, K(2) - twice));
}
