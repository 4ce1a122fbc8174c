/* log, log2, log10 and log1p: x = (1 + f) 2^e with 1 + f within a factor sqrt(2) of 1, so that f
 * is exact and log(1 + f) is f plus a small tail. Special values travel in e. */

/* log(1 + f) - f + extra. */
HELPER real log_tail(real f, real extra) {
#if IS_DOUBLE
    /* log(1 + f) = 2 atanh(s) and 2s = f - s f; a polynomial in f would need 20 terms. */
    real s = f / (f + K(2)), z = s * s;
    return mad(s, mad(z, POLYNOMIAL(LOG, z), -f), extra);
#else
    return mad(f * f, POLYNOMIAL(LOG, f), extra);
#endif
}

/* log((1 + f) 2^e) + extra, for a tiny extra. */
HELPER real log_of_parts(real f, real e, real extra) {
    return mad(e, LN2_HEAD, f + log_tail(f, mad(e, LN2_TAIL, extra)));
}

/* log((1 + x) 2^doublings), but for the sign of zero. */
HELPER real log1p_doubled(real x, real doublings) {
    real e, sum = x + K(1), f = split_exponent(sum, &e) - K(1);
    real correction = (x - (sum - K(1))) / sum;
    return log_of_parts(f, e + doublings, correction == correction ? correction : K(0));
}

/* Adding -0 changes nothing, so the compiler drops it. */
#define NOTHING K(-0.0)

EXPORT(log)(real x) {
#if HAS_TABLES && IS_DOUBLE
    real head, tail, r = split_logarithm(x, &head, &tail);
    return head + (r + mad(r * r, POLYNOMIAL(TABLE_LOG, r), tail));
#else
    real e, f = split_exponent(x, &e) - K(1);
    /* ln 2 happens to be very nearly a float. */
    return HAS_FMA && !IS_DOUBLE ? mad(e, LN2, log_tail(f, f)) : log_of_parts(f, e, NOTHING);
#endif
}

EXPORT(log2)(real x) {
    real e, f = split_exponent(x, &e) - K(1);
    return e + fused(f, LOG2E, mad(log_tail(f, NOTHING), LOG2E, f * LOG2E_LOW));
}

EXPORT(log10)(real x) {
    real log10_e = K(0x1.bcb7b1526e50ep-2);
    real log10_e_low = CONSTANT_LOW(0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57);
    real e, f = split_exponent(x, &e) - K(1);
    /* log10(2) as a short head and a tail. The error of the leading sum is kept, which makes
     * powers of ten exact. */
    real head = e * K2(0x1.344p-2, 0x1.34413509f7p-2);
    real low = mad(e, K2(0x1.3509f8p-18, 0x1.3fde623e2566bp-43), f * log10_e_low);
    real high = fused(f, log10_e, head);
    low = mad(log_tail(f, NOTHING), log10_e, low + fused(f, log10_e, head - high));
    return magnitude(high) < INF ? high + low : high;
}

EXPORT(log1p)(real x) { return with_sign(log1p_doubled(x, NOTHING), x); }
