/* Signs, multiply-add, exact sums and products, and polynomial evaluation. */

HELPER real magnitude(real x) { return __builtin_elementwise_abs(x); }
HELPER real square_root(real x) { return __builtin_elementwise_sqrt(x); }
HELPER real with_sign(real x, real sign) { return __builtin_elementwise_copysign(x, sign); }
HELPER word sign_bit(real x) { return BITS(x) & BITS(K(-0.0)); }
HELPER real flip_sign(real x, word sign) { return FROM_BITS(BITS(x) ^ sign); }

/* These three keep a NaN in x. */
HELPER real at_most(real x, real limit) { return limit < x ? limit : x; }
HELPER real at_least(real x, real limit) { return limit > x ? limit : x; }
HELPER real clamp(real x, real low, real high) { return at_most(at_least(x, low), high); }

/* a b + c, rounded once or twice, whichever is faster. */
HELPER real mad(real a, real b, real c) {
#if HAS_FMA
    return __builtin_elementwise_fma(a, b, c);
#else
    return a * b + c;
#endif
}

/* a + b exactly. Needs: a is a multiple of the last place of b, as it is when |a| >= |b|. */
HELPER pair ordered_sum(real a, real b) {
    real sum = a + b;
    return (pair){sum, (a - sum) + b};
}

/* a b + c, for where the product must not be rounded. */
#if HAS_FMA
HELPER real fused(real a, real b, real c) { return mad(a, b, c); }
#elif !IS_DOUBLE
HELPER real fused(real a, real b, real c) {
#if LANES == 1
    typedef double wide;
#else
    typedef double wide __attribute__((ext_vector_type(LANES)));
#endif
    return CONVERT(CONVERT(a, wide) * CONVERT(b, wide) + CONVERT(c, wide), real);
}
#else
HELPER real upper_half(real x) { return FROM_BITS((BITS(x) + WORD(1 << 26)) >> 27 << 27); }

/* Dekker's product and Knuth's sum. Out of line, or it would be most of the library. */
OUTLINED real fused(real a, real b, real c) {
    real a1 = upper_half(a), a2 = a - a1, b1 = upper_half(b), b2 = b - b1;
    real product = a * b, sum = product + c, c_part = sum - product;
    real error = ((product - (sum - c_part)) + (c - c_part)) +
                 ((a1 * b1 - product) + a1 * b2 + a2 * b1 + a2 * b2);
    /* The plain sum has the right infinities and signed zeros. */
    return magnitude(error) > K(0) ? sum + error : sum;
}
#endif

/* a b exactly, barring overflow and underflow. */
HELPER pair exact_product(real a, real b) {
    real product = a * b;
    return (pair){product, fused(a, b, -product)};
}

/* The integer nearest to x factor. Needs: that is below a quarter of 2^precision. */
HELPER real nearest_integer(real x, real factor) { return mad(x, factor, ROUNDER) - ROUNDER; }

/* The integer nearest to any x that is not negative. */
HELPER real round_magnitude(real x) {
    real all_integers = K2(0x1p23, 0x1p52);
    return x < all_integers ? (x + all_integers) - all_integers : x;
}

/* Horner's rule. A long polynomial runs its upper terms as two chains in x^2, which halves their
 * latency; the lowest quarter decides the rounding error, and stays in one chain. */
HELPER real polynomial(real x, const scalar *coefficients, int terms) {
    int next = terms - 1;
    real sum = (real)coefficients[next--];
    if (terms > 7) {
        real square = x * x, other = (real)coefficients[next--];
#pragma clang loop unroll(full)
        for (; next > terms / 4; next -= 2) {
            sum = mad(sum, square, (real)coefficients[next]);
            other = mad(other, square, (real)coefficients[next - 1]);
        }
        sum = mad(sum, x, other);
    }
#pragma clang loop unroll(full)
    for (; next >= 0; next--) sum = mad(sum, x, (real)coefficients[next]);
    return sum;
}
