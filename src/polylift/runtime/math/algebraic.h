/* Roots, hypot, and the exact functions fmod and ldexp. */

EXPORT(rsqrt)(real x) { return reciprocal_root(x); }

/* Writes |x| as a 8^n with a near 1, and returns a^(-1/3) to well over half the precision. */
HELPER real estimate_rcbrt(real x, real *a, real *n) {
    real e, m = split_exponent(magnitude(x), &e);
    *n = nearest_integer(e, K(1. / 3));
    real k = mad(*n, K(-3), e);
    *a = m * power_of_two(k);
    /* The parabola through 2^(-k/3) at k = -1, 0 and 1. */
    real factor = mad(mad(k, K(0.026810787939486), K(-0.233110261955387)), k, K(1));
    real y = POLYNOMIAL(RCBRT, m - K(1)) * factor;
    return IS_DOUBLE ? mad(y * K(1. / 3), mad(-*a * y, y * y, K(1)), y) : y;
}

EXPORT(cbrt)(real x) {
    real a, n, y = estimate_rcbrt(x, &a, &n), root = a * (y * y);
    pair square = exact_product(root, root);
    real residual = mad(-square.low, root, fused(-square.high, root, a));
    root = scale(mad(residual, y * y * K(1. / 3), root), n);
    return magnitude(n) < INF ? with_sign(root, x) : x;
}

EXPORT(rcbrt)(real x) {
    real a, n, y = estimate_rcbrt(x, &a, &n);
    pair square = exact_product(y, y), rest = exact_product(a, y);
    real residual = fused(-square.high, rest.high, K(1));
    residual = mad(-square.low, rest.high, mad(-square.high, rest.low, residual));
    real root = scale(mad(residual, y * K(1. / 3), y), -n);
    real special = x == K(0) ? INF : (x == x ? K(0) : x);
    return with_sign(magnitude(n) < INF ? root : special, x);
}

EXPORT(hypot)(real x, real y) {
    real sum = mad(x, x, y * y), length = square_root(sum);
    truth small = sum < K2(0x1p-100, 0x1p-960), unsafe = small | !(sum < INF);
    if (RARELY(unsafe)) {
        real up = K2(0x1p90, 0x1p600), down = K2(0x1p-90, 0x1p-600);
        real a = x * (small ? up : down), b = y * (small ? up : down);
        length = unsafe ? square_root(mad(a, a, b * b)) * (small ? down : up) : length;
        length = (magnitude(x) == INF || magnitude(y) == INF) ? INF : length;
    }
    return length;
}

COLD real redo_fmod_lanes(real x, real y, real remainder, truth hard) {
#pragma clang loop unroll(disable)
    for (int i = 0; i < LANES; i++)
        if (LANE(hard, i)) LANE(remainder, i) = LIBM(fmod)(LANE(x, i), LANE(y, i));
    return remainder;
}

/* While the rounded quotient is the true one or one more, the fused remainder is exact. */
EXPORT(fmod)(real x, real y) {
    real a = magnitude(x), b = magnitude(y), quotient = a / b;
    real r = fused(ROUNDER - (quotient + ROUNDER), b, a);
    r = with_sign(a < b ? a : (r < K(0) ? r + b : r), x);
    truth hard = (quotient > K2(0x1p21, 0x1p50)) & (b > K(0));
    if (!HAS_FMA && IS_DOUBLE) hard |= at_least(a, b) > K2(0, 0x1p1022); /* fused() overflows */
    return RARELY(hard) ? redo_fmod_lanes(x, y, r, hard) : r;
}

/* x86-64 passes a vector of two ints as a double, so that signature would not be the plain one. */
#if !(defined(__x86_64__) && LANES == 2)
EXPORT(ldexp)(real x, integer n) {
#if HAS_AVX512
    return scale(x, CONVERT(n, real));
#else
    real e, m = split_exponent(magnitude(x), &e);
    real y = scale(m, clamp(e + CONVERT(n, real), K(4 - 2 * BIAS), K(2 * BIAS - 4)));
    return magnitude(e) < INF ? with_sign(y, x) : x;
#endif
}
#endif
