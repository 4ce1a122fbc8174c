/* The float forms behind CUDA's __expf family, which trade accuracy for speed as the GPU's do. */

HELPER real fast_exp2(real x) {
    real n, r = split_integer(x, &n);
    return scale_any(mad(POLYNOMIAL(FAST_EXP2, r), r, K(1)), n);
}

/* x = n pi + r. Returns r, and the sign bit of (-1)^n. Huge arguments lose all accuracy, but the
 * clamp keeps their sines and cosines near [-1, 1]. */
HELPER real reduce_by_pi(real x, word *sign) {
    real rounded = mad(x, K(0x1.45f306dc9c883p-2), ROUNDER), n = rounded - ROUNDER;
    *sign = BITS(rounded) << SIGN_SHIFT;
    return clamp(mad(n, -PI_LOW, fused(n, -PI, x)), K(-1.6), K(1.6));
}

HELPER real half_turn_sin(real r) { return r * mad(r * r, POLYNOMIAL(FAST_SIN, r * r), K(1)); }
HELPER real half_turn_cos(real r) { return mad(r * r, POLYNOMIAL(FAST_COS, r * r), K(1)); }

EXPORT(fast_exp)(real x) { return fast_exp2(x * LOG2E); }
EXPORT(fast_exp10)(real x) { return fast_exp2(x * K(0x1.a934f0979a371p+1)); }
EXPORT(fast_log)(real x) { return EXPORTED(log)(x); }

EXPORT(fast_log2)(real x) {
    real e, f = split_exponent(x, &e) - K(1);
    return mad(f, POLYNOMIAL(FAST_LOG2, f), e);
}

EXPORT(fast_log10)(real x) { return EXPORTED(log)(x) * K(0x1.bcb7b1526e50ep-2); }
EXPORT(fast_pow)(real x, real y) { return fast_exp2(y * EXPORTED(fast_log2)(x)); }

EXPORT(fast_sin)(real x) {
    word sign;
    real r = reduce_by_pi(x, &sign);
    return flip_sign(half_turn_sin(r), sign);
}

EXPORT(fast_cos)(real x) {
    word sign;
    real r = reduce_by_pi(x, &sign);
    return flip_sign(half_turn_cos(r), sign);
}

EXPORT(fast_tan)(real x) {
    word sign;
    real r = reduce_by_pi(x, &sign);
    return half_turn_sin(r) / half_turn_cos(r);
}
