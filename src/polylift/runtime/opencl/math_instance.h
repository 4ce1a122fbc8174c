/* The math and common functions of the type T, which has the bits of a WORD and is computed with as
 * a WORK. LIMIT(name) gives its constants. All four are undefined at the end. */

#define FRACTION_BITS (LIMIT(MANT_DIG) - 1)
#define PI ((WORK)M_PI)

#define UNARY(name) BUILTIN T name(T x) { return library_##name((WORK)x); }
#define BINARY(name) BUILTIN T name(T x, T y) { return library_##name((WORK)x, (WORK)y); }
#define INSTRUCTION(name) BUILTIN T name(T x) { return __builtin_elementwise_##name((WORK)x); }
EACH_UNARY(UNARY)
EACH_BINARY(BINARY)
UNARY(lgamma)
UNARY(tgamma)
INSTRUCTION(ceil)
INSTRUCTION(floor)
INSTRUCTION(rint)
INSTRUCTION(round)
INSTRUCTION(sqrt)
INSTRUCTION(trunc)

BUILTIN T fabs(T x) { return magnitude(x); }
BUILTIN T copysign(T x, T y) { return with_sign(x, y); }
BUILTIN T fmax(T x, T y) { return __builtin_elementwise_maxnum((WORK)x, (WORK)y); }
BUILTIN T fmin(T x, T y) { return __builtin_elementwise_minnum((WORK)x, (WORK)y); }
BUILTIN T fdim(T x, T y) { return pick(x <= y, (T)0, (T)(x - y)); }
BUILTIN T ldexp(T x, int n) { return library_ldexp((WORK)x, n); }

BUILTIN T mad(T x, T y, T z) {
  CONTRACTED
  return (WORK)x * y + z;
}

BUILTIN T maxmag(T x, T y) {
  return pick(fabs(x) > fabs(y), x, pick(fabs(y) > fabs(x), y, fmax(x, y)));
}

BUILTIN T minmag(T x, T y) {
  return pick(fabs(x) < fabs(y), x, pick(fabs(y) < fabs(x), y, fmin(x, y)));
}

/* Dividing by the rounded pi keeps the quarters of a turn exact. */
BUILTIN T acospi(T x) { return library_acos((WORK)x) / PI; }
BUILTIN T asinpi(T x) { return library_asin((WORK)x) / PI; }
BUILTIN T atanpi(T x) { return library_atan((WORK)x) / PI; }
BUILTIN T atan2pi(T y, T x) { return library_atan2((WORK)y, (WORK)x) / PI; }
BUILTIN T tanpi(T x) { return library_sinpi((WORK)x) / library_cospi((WORK)x); }

BUILTIN T sincos(T x, T *cosine) {
  *cosine = cos(x);
  return sin(x);
}

BUILTIN T pown(T x, int n) { return integer_power((WORK)x, n); }

/* exp(y log x), so whatever makes that product a NaN is one, where pow gives 1. */
BUILTIN T powr(T x, T y) {
  bool invalid = !(x >= 0) | (y != y) | ((y == 0) & ((x == 0) | is_infinite(x))) |
                 ((x == 1) & is_infinite(y));
  return pick(invalid, (T)NAN, pow(fabs(x), y));
}

BUILTIN T rootn(T x, int n) {
  T root = positive_root((WORK)fabs(x), n);
  return pick(n & 1, with_sign(root, x), pick((n == 0) | (x < 0), (T)NAN, root));
}

BUILTIN T lgamma_r(T x, int *sign) {
  WORK below = floor(x), pairs = below / 2;
  bool negative = (x < 0) & (pairs != __builtin_elementwise_floor(pairs));
  *sign = pick((x <= 0) & (x == below), 0, pick(negative, -1, 1));
  return lgamma(x);
}

/* Turns the truncated quotient of |x| / b, and its remainder, into the nearest. */
HELPER T nearest_remainder(T x, WORK rest, WORK b, private int *quotient) {
  WORK to_next = b - rest;
  bool up = (rest > to_next) | ((rest == to_next) & *quotient);
  *quotient += up;
  return pick(up, -to_next, rest) * with_sign((WORK)1, (WORK)x);
}

/* Both steps are exact. The first drops all but the seven low bits of the quotient. */
BUILTIN T remquo(T x, T y, int *low_bits) {
  WORK b = fabs(y), reduced = library_fmod((WORK)fabs(x), 128 * b), rest = library_fmod(reduced, b);
  int quotient = (int)(at_least((reduced - rest) / b, (WORK)0) + (WORK)0.5);
  T result = nearest_remainder(x, rest, b, &quotient);
  quotient &= 127;
  *low_bits = pick(is_negative(x) != is_negative(y), -quotient, quotient);
  return result;
}

BUILTIN T remainder(T x, T y) {
  int unused;
  return remquo(x, y, &unused);
}

BUILTIN T fract(T x, T *whole) {
  *whole = floor(x);
  T rest = x - floor(x), most = 1 - LIMIT(EPSILON) / 2;
  return pick((x == 0) | is_infinite(x), with_sign((T)0, x), pick(rest > most, most, rest));
}

BUILTIN T modf(T x, T *whole) {
  *whole = trunc(x);
  return with_sign(pick(is_infinite(x), (T)0, (T)(x - trunc(x))), x);
}

BUILTIN T frexp(T x, int *exponent) {
  bool tiny = fabs(x) < LIMIT(MIN), ordinary = is_finite(x) & (x != 0);
  WORD bits = AS(WORD, pick(tiny, (T)(x / LIMIT(EPSILON)), x)), field = AS(WORD, (T)INFINITY);
  int biased = (int)((bits & field) >> FRACTION_BITS) - pick(tiny, FRACTION_BITS, 0);
  *exponent = pick(ordinary, biased + LIMIT(MIN_EXP) - 1, 0);
  return pick(ordinary, AS(T, (WORD)((bits & ~field) | AS(WORD, (T)0.5))), x);
}

BUILTIN int ilogb(T x) {
  int exponent;
  frexp(x, &exponent);
  return pick(x == 0, FP_ILOGB0, pick(is_finite(x), exponent - 1, INT_MAX));
}

BUILTIN T logb(T x) {
  return pick(x == 0, (T)-INFINITY, pick(is_finite(x), (T)(WORK)ilogb(x), fabs(x)));
}

BUILTIN T nan(WORD code) { return AS(T, (WORD)((AS(WORD, (T)NAN) | code) & (WORD)-1 >> 1)); }

BUILTIN T nextafter(T x, T y) {
  WORD stepped = AS(WORD, x) + pick((x < y) == (x > 0), 1, -1);
  T next = pick(x == 0, with_sign(AS(T, (WORD)1), y), AS(T, stepped));
  return pick(x == y, y, pick(__builtin_isunordered(x, y), (T)(x + y), next));
}

/* The common functions. */

BUILTIN T max(T x, T y) { return pick(x < y, y, x); }
BUILTIN T min(T x, T y) { return pick(y < x, y, x); }
BUILTIN T clamp(T x, T low, T high) { return fmin(fmax(x, low), high); }
BUILTIN T degrees(T x) { return x * (WORK)(180 / M_PI); }
BUILTIN T radians(T x) { return x * (WORK)(M_PI / 180); }
BUILTIN T step(T edge, T x) { return pick(x < edge, (T)0, (T)1); }
BUILTIN T sign(T x) { return pick(x != x, (T)0, pick(x == 0, x, with_sign((T)1, x))); }

BUILTIN T mix(T x, T y, T share) {
  CONTRACTED
  return x + ((WORK)y - x) * share;
}

BUILTIN T smoothstep(T low, T high, T x) {
  CONTRACTED
  WORK t = between(((WORK)x - low) / ((WORK)high - low), (WORK)0, (WORK)1);
  return t * t * (3 - 2 * t);
}

#undef T
#undef WORK
#undef WORD
#undef LIMIT
