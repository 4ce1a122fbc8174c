/* The gamma function and its logarithm. For a float they are Stirling's series in double, which
 * vectorises; a double goes to the C library, one lane at a time. */

PRIMITIVE(double, lgamma, lgamma, (double x), (x))
PRIMITIVE(double, tgamma, tgamma, (double x), (x))

/* Gamma(a) = exp(result) / divisor, for a > 0. The series is taken at a + 8. */
HELPER double stirling(double a, private double *divisor) {
  CONTRACTED
  bool small = a < 8;
  double u = a * (a + 7); /* the eight factors, in pairs from both ends */
  *divisor = pick(small, u * (u + 6) * (u + 10) * (u + 12), 1.0);
  double z = pick(small, a + 8, a), r = 1 / z, s = r * r;
  double tail = 1. / 1188 + s * (-691. / 360360 + s * (1. / 156));
  double series = 1. / 12 + s * (-1. / 360 + s * (1. / 1260 + s * (-1. / 1680 + s * tail)));
  return (z - 0.5) * library_log(z) - z + (0x1.d67f1c864beb5p-1 /* log sqrt(2 pi) */ + r * series);
}

/* Gamma(-a) Gamma(a) = -pi / (a sin(pi a)) */
HELPER double reflection(double a) { return -M_PI / (a * library_sinpi(a)); }

HELPER float library_lgamma(float x) {
  double a = magnitude(x), divisor, main = stirling(a, &divisor);
  double y = main - library_log(divisor);
  if (x < 0) y = library_log(magnitude(reflection(a))) - y;
  return pick((x == 1) | (x == 2), 0.0f, pick(is_infinite(x), INFINITY, (float)y));
}

HELPER float library_tgamma(float x) {
  double a = magnitude(x), divisor, main = stirling(a, &divisor);
  double y = library_exp(main) / divisor;
  if (x < 0) y = pick(x == __builtin_elementwise_floor(x), (double)NAN, reflection(a) / y);
  return pick(x == 0, 1 / x, pick(x == INFINITY, x, (float)y));
}
