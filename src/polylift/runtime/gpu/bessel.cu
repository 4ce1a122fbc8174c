/* Bessel functions of any whole order, for the GPUs whose math library has only orders 0 and 1.
 * As in CUDA, a negative order gives NaN. */
#define BESSEL extern "C" __attribute__((device, noinline, nodebug)) double
#define KNOWN(name) extern "C" __attribute__((device, const)) double __polylift_math_##name(double)

KNOWN(j0);
KNOWN(j1);
KNOWN(y0);
KNOWN(y1);

/* Both kinds have f(k - 1) + f(k + 1) = 2k/x f(k). Upwards, that is stable for Y, and for J while
 * k < x. */
static __attribute__((device, always_inline, nodebug)) inline double
upwards(int order, double x, double below, double value) {
#pragma nounroll
  for (int k = 1; k < order && __builtin_fabs(value) < __builtin_inf(); k++) {
    double above = 2.0 * k / x * value - below;
    below = value, value = above;
  }
  return order < 0 ? __builtin_nan("") : order ? value : below;
}

BESSEL __polylift_bessel_yn(int order, double x) {
  return upwards(order, x, __polylift_math_y0(x), __polylift_math_y1(x));
}

BESSEL __polylift_bessel_jn(int order, double x) {
  double size = __builtin_fabs(x);
  int last = order <= size ? order : size >= 1 ? (int)size : 0;
  double value = upwards(last, x, __polylift_math_j0(x), __polylift_math_j1(x));
  if (last == order) return value;
  /* Beyond that, J(k) / J(k - 1) is a continued fraction, which is summed from far above. */
  double ratio = 0;
#pragma nounroll
  for (long k = order + 20L + (long)__builtin_sqrt(160.0 * order); k > last; k--) {
    ratio = x / (2.0 * k - x * ratio);
    if (k <= order) value *= ratio;
  }
  return value;
}
