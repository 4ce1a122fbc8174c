/* atan, atan2, asin and acos: a polynomial near zero, reflected into the other octants. */

#define HALF_PI (PI * K(0.5))
#define HALF_PI_LOW (PI_LOW * K(0.5))

/* atan(t) for 0 <= t <= 1. */
HELPER real atan_of_fraction(real t) {
    real z = t * t;
    return mad(z * POLYNOMIAL(ATAN, z), t, t);
}

/* asin(a) for a <= 1/2, and otherwise asin(sqrt((1 - a) / 2)), which is acos(a) / 2. */
HELPER pair asin_reduced(real a) {
    truth small = a <= K(0.5);
    real z = small ? a * a : mad(a, K(-0.5), K(0.5));
    real s = small ? a : square_root(z);
    return (pair){s, s * z * POLYNOMIAL(ASIN, z)};
}

EXPORT(atan)(real x) {
    real a = magnitude(x);
    truth steep = a > K(1);
    real angle = atan_of_fraction(steep ? K(1) / a : a);
    return with_sign(steep ? HALF_PI - (angle - HALF_PI_LOW) : angle, x);
}

EXPORT(atan2)(real y, real x) {
    real a = magnitude(y), b = magnitude(x);
    truth steep = a > b, leftward = sign_bit(x) != WORD(0);
    real t = (steep ? b : a) / (steep ? a : b);
    t = a == b ? (a == K(0) ? a : K(1)) : t; /* two zeros, or two infinities */
    real angle = atan_of_fraction(t);
    angle = (steep ^ leftward) ? -angle : angle;
    real half_turns = steep ? K(0.5) : (leftward ? K(1) : K(0));
    return with_sign(mad(half_turns, PI, mad(half_turns, PI_LOW, angle)), y);
}

EXPORT(asin)(real x) {
    real a = magnitude(x);
    pair p = asin_reduced(a);
    real reflected = mad(p.high, K(-2), HALF_PI) + mad(p.low, K(-2), HALF_PI_LOW);
    return with_sign(a <= K(0.5) ? p.high + p.low : reflected, x);
}

EXPORT(acos)(real x) {
    real a = magnitude(x);
    pair p = asin_reduced(a);
    truth small = a <= K(0.5);
    real half_turns = small ? K(0.5) : (x < K(0) ? K(1) : K(0));
    real factor = flip_sign(small ? K(-1) : K(2), sign_bit(x));
    return mad(half_turns, PI, mad(factor, p.high, mad(factor, p.low, half_turns * PI_LOW)));
}
