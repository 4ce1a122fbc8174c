/* The modified Bessel functions I0 and I1, lane by lane in double precision. */

#if IS_DOUBLE && LANES == 1
/* The sum over k of (a/2)^(2k) / (k! (k + order)!), nested, in pairs: each term's rounding error
 * would otherwise grow with k. */
HELPER double bessel_power_series(double a, int order) {
    pair z = exact_product(a * 0.5, a * 0.5), sum = {1, 0};
#pragma clang loop unroll(disable)
    for (int k = 10 + (int)(1.4 * a); k > 0; k--) {
        double divisor = k * (k + order);
        pair product = exact_product(sum.high, z.high);
        product.low += sum.high * z.low + sum.low * z.high;
        double high = product.high / divisor;
        double low = (fused(-high, divisor, product.high) + product.low) / divisor;
        sum = high > 1 ? ordered_sum(high, 1.0) : ordered_sum(1.0, high);
        sum.low += low;
    }
    return sum.high + sum.low;
}

/* Hankel's expansion, which reaches double precision for a >= 22. */
HELPER double bessel_asymptotic(double a, int order) {
    double sum = 1, n;
#pragma clang loop unroll(disable)
    for (int k = 24; k > 0; k--)
        sum = 1 + sum * (((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * a));
    double growth = exp_unscaled(a, 0.0, &n);
    return scale(growth * sum / square_root(2 * PI * a), n);
}

OUTLINED double bessel_i(double x, int order) {
    double a = at_most(magnitude(x), 720.0);
    double y = a < 22 ? bessel_power_series(a, order) * (order ? a * 0.5 : 1)
                      : bessel_asymptotic(a, order);
    return order ? with_sign(y, x) : y;
}
#endif

OUTLINED real bessel_lanes(real x, int order) {
#pragma clang loop unroll(disable)
    for (int i = 0; i < LANES; i++) LANE(x, i) = (scalar)bessel_i((double)LANE(x, i), order);
    return x;
}

EXPORT(cyl_bessel_i0)(real x) { return bessel_lanes(x, 0); }
EXPORT(cyl_bessel_i1)(real x) { return bessel_lanes(x, 1); }
