/* sinh, cosh and tanh from the exponential's reduction, and their inverses from log1p. */

/* With a = n ln 2 + r, u = 4^-n and sign = 1 for cosh or -1 for sinh, the result is
 * 2^(n-1) ((1 + sign u) cosh r + (1 - sign u) sinh r), which needs no division. */
HELPER real sinh_or_cosh(real a, real sign) {
    real n;
    pair reduced = reduce_by_ln2(at_most(a, K2(90, 711)), &n);
    real r = reduced.high + reduced.low, z = r * r;
    real u = sign * power_of_two(at_most(n, K(40)) * K(-2));
    pair even = ordered_sum(K(1), u);
    real odd = K(1) - u;
    real tail = mad(odd, mad(z * r, POLYNOMIAL(SINH, z), reduced.low), even.low);
    tail = mad(even.high * z, POLYNOMIAL(COSH, z), tail);
    return scale(even.high + fused(odd, reduced.high, tail), n - K(1));
}

EXPORT(sinh)(real x) { return with_sign(sinh_or_cosh(magnitude(x), K(-1)), x); }
EXPORT(cosh)(real x) { return sinh_or_cosh(magnitude(x), K(1)); }

/* tanh(a) = E / (E + 2) with E = expm1(2a). A Newton step on the quotient removes the rounding of
 * the denominator. */
EXPORT(tanh)(real x) {
    real a = at_most(magnitude(x), K2(10, 20));
#if IS_DOUBLE || !HAS_FMA
    pair parts = expm1_pair(a + a, K(1), NOTHING), e = ordered_sum(parts.high, parts.low);
    real inverse = K(1) / (e.high + K(2)), t = e.high * inverse;
    pair rest = ordered_sum(e.high, t * K(-2));
    real residual = fused(-t, e.high, rest.high) + mad(e.low, K(1) - t, rest.low);
#else
    real n = nearest_integer(a + a, LOG2E), r = mad(n, -LN2, a + a), power = power_of_two(n);
    real e = mad(power, mad(r * r, POLYNOMIAL(EXP, r), r), power - K(1));
    real inverse = rough_reciprocal(e + K(2)), t = e * inverse;
    real residual = mad(-t, e, mad(t, K(-2), e));
#endif
    return with_sign(mad(residual, inverse, t), x);
}

/* From here on asinh(a) and acosh(a) are log(2a) to working precision. */
#define ASYMPTOTIC K2(0x1p13, 0x1p28)

EXPORT(asinh)(real x) {
    real a = magnitude(x), z = a * a;
    truth large = a > ASYMPTOTIC;
    real t = large ? a - K(1) : a + z / (K(1) + square_root(z + K(1)));
    return with_sign(log1p_doubled(t, large ? K(1) : K(0)), x);
}

EXPORT(acosh)(real x) {
    real t = x < K(1) ? NOT_A_NUMBER : x - K(1);
    truth large = x > ASYMPTOTIC;
    return log1p_doubled(large ? t : t + square_root(mad(t, t, t + t)), large ? K(1) : K(0));
}

EXPORT(atanh)(real x) {
    real a = magnitude(x), twice = a + a;
    real t = a > K(1) ? NOT_A_NUMBER : mad(twice, a / (K(1) - a), twice);
    return with_sign(log1p_doubled(t, NOTHING) * K(0.5), x);
}
