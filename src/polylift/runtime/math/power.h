/* pow as exp(y log |x|), with the logarithm and the product carried as pairs: the exponential
 * magnifies their relative error by up to 2^7 (float) or 2^10 (double). */

#if HAS_TABLES
HELPER pair log_pair(real x) {
    real head, tail, r = split_logarithm(x, &head, &tail);
    pair sum = ordered_sum(head, r);
#if IS_DOUBLE
    real half = r * K(-0.5), high = mad(half, r, sum.high);
    real low = mad(half, r, sum.high - high) + (sum.low + tail);
    return ordered_sum(high, mad(r * r * r, POLYNOMIAL(TABLE_POW_LOG, r), low));
#else
    return ordered_sum(sum.high, mad(r * r, POLYNOMIAL(TABLE_LOG, r), sum.low + tail));
#endif
}
#else
/* log(m 2^e) = e ln 2 + s + s^3 / 12 + s^5 P(s^2), where s = 2 (m - 1) / (m + 1). */
HELPER pair log_pair(real x) {
    real e, m = split_exponent(x, &e);
    real f = m - K(1), inverse = K(1) / mad(m, K(0.5), K(0.5));
    real s = f * inverse;
    real s_low = fused(s * K(-0.5), f, f - s) * inverse;
    pair square = exact_product(s, s), cube = exact_product(square.high, s);
    real z = square.high;
    cube.low = mad(square.low, s, cube.low);

    real twelfth = K(1. / 12), twelfth_low = CONSTANT_LOW(1. / 12, 0x1.5555555555555p-58);
    pair head = ordered_sum(e * LN2_HEAD, s);
    real high = fused(cube.high, twelfth, head.high);
    real low = fused(cube.high, twelfth, head.high - high) + mad(e, LN2_TAIL, head.low);
    /* s_low enters through the derivative, 1 / (1 - s^2 / 4). */
    low += mad(cube.low, twelfth, mad(s_low * K(0.25), z, s_low));
    low = mad(cube.high, mad(z, POLYNOMIAL(POW_LOG, z), twelfth_low), low);
    return ordered_sum(high, low);
}
#endif

/* C's rules for a base that is not positive and finite, or an exponent that is not finite.
 * `power` is |x|^y wherever both are finite and x is not zero. */
HELPER real pow_special_cases(real x, real y, real power) {
    real a = magnitude(x), b = magnitude(y);
    real limit = ((a > K(1)) ^ (y < K(0))) ? INF : K(0);
    power = ((a == K(0)) | (a == INF) | (b == INF)) ? limit : power;
    truth whole = round_magnitude(b) == b;
    truth odd = whole & (round_magnitude(b * K(0.5)) * K(2) != b);
    power = odd ? with_sign(power, x) : power;
    truth invalid = ((x < K(0)) & (a < INF) & !whole) | (x != x) | (y != y);
    power = invalid ? NOT_A_NUMBER : power;
    return ((x == K(1)) | (y == K(0)) | ((a == K(1)) & (b == INF))) ? K(1) : power;
}

EXPORT(pow)(real x, real y) {
    pair logarithm = log_pair(magnitude(x)), t = exact_product(logarithm.high, y);
    t.low = mad(logarithm.low, y, t.low);
    real power = exp_of_pair(t);
    /* Zero, infinity or NaN in x, and infinity or NaN in y, all leave a NaN in t.low. */
    if (ANY((x < K(0)) | (t.low != t.low))) power = pow_special_cases(x, y, power);
    return power;
}
