/* exp, exp2, exp10 and expm1: x = n ln 2 + r with |r| <= ln 2 / 2, a polynomial in r, and a
 * scaling by 2^n that produces overflow and gradual underflow by itself. */

/* x - n ln 2 for the nearest such integer n. The high part is exact. */
HELPER pair reduce_by_ln2(real x, real *n) {
    *n = nearest_integer(x, LOG2E);
    return (pair){mad(*n, -LN2_HEAD, x), *n * -LN2_TAIL};
}

/* exp(x + low) / 2^n, within a small fraction of an ulp before its one rounding, so that results
 * which are representable come out exact. Needs: low is tiny. */
#if HAS_TABLES
/* Here n is rounded to a multiple of 1 / TABLE_SIZE. The table supplies 2^(n - floor(n)), and the
 * scaling instruction takes the floor. */
HELPER real exp_unscaled(real x, real low, real *n) {
    real rounder = ROUNDER / K(TABLE_SIZE), index = mad(x, LOG2E, rounder);
    *n = index - rounder;
    real r = mad(*n, -LN2, x) + mad(*n, -LN2_LOW, low);
    real power = look_up(TABLE(POWERS), index), growth = mad(r * r, POLYNOMIAL(TABLE_EXP, r), r);
    return power + mad(power, growth, look_up(TABLE(POWERS_LOW), index));
}
#else
HELPER real exp_unscaled(real x, real low, real *n) {
    pair reduced = reduce_by_ln2(x, n);
    low += reduced.low;
    real r = reduced.high + low;
    pair head = ordered_sum(K(1), reduced.high);
    return head.high + mad(r * r, POLYNOMIAL(EXP, r), head.low + low);
}
#endif

/* exp(x.high + x.low). x.low may be anything when x.high is out of range. */
HELPER real exp_of_pair(pair x) {
    real n, y = exp_unscaled(x.high, x.low, &n);
    return scale_any(harmless(y), n);
}

/* (exp(x) - 1) factor, not normalised. Needs: factor and 2^n factor are normal powers of two. */
HELPER pair expm1_pair(real x, real factor, real log2_factor) {
    real n;
    pair reduced = reduce_by_ln2(x, &n);
    real r = reduced.high + reduced.low;
    real tail = mad(r * r, POLYNOMIAL(EXPM1, r), reduced.low);
    real power = power_of_two(n + log2_factor);
    pair head = ordered_sum(power - factor, power * reduced.high);
    return (pair){head.high, mad(power, tail, head.low)};
}

EXPORT(exp)(real x) {
    real n, r = reduce_by_ln2(x, &n).high;
    r = mad(n, -LN2_TAIL, r);
    real p = POLYNOMIAL(EXP, r);
    p = HAS_FMA ? mad(mad(p, r, K(1)), r, K(1)) : mad(p, r * r, r) + K(1);
    return scale_any(harmless(p), n);
}

EXPORT(exp2)(real x) {
    real n, r = split_integer(x, &n);
    return scale_any(fused(POLYNOMIAL(EXP2, r), r, K(1)), n);
}

EXPORT(exp10)(real x) {
    pair t = exact_product(x, K(0x1.26bb1bbb55516p+1));
    t.low = mad(x, CONSTANT_LOW(0x1.26bb1bbb55516p+1, -0x1.f48ad494ea3e9p-53), t.low);
    return exp_of_pair(t);
}

EXPORT(expm1)(real x) {
    /* Halved, since 2^n overflows a little before the result does. */
    pair half = expm1_pair(clamp(x, K(-40), K2(89, 710)), K(0.5), K(-1));
    real y = (half.high + half.low) * K(2);
    return magnitude(x) < K(0x1p-60) ? x : y;
}
