/* Arithmetic with a named rounding: __fadd_rn, __dmul_rd, __fmaf_rz and their kin.
 *
 * The processor's rounding mode is never changed. Each operation is rounded to nearest, the side on
 * which the exact result lies is found without error, and the result steps to its neighbour if the
 * mode asks for that side. None is ever contracted with another operation.
 */
#ifndef POLYLIFT_ROUNDING_H
#define POLYLIFT_ROUNDING_H

namespace __polylift {

/* One of the two numbers around an exact result. Neither flag is set if it is that result, or NaN.
 */
template <class T> struct rounded {
  T value;
  bool too_high, too_low;

  __device__ __POLYLIFT_INLINE T rd() const { return step(too_high, -1); }
  __device__ __POLYLIFT_INLINE T ru() const { return step(too_low, 1); }
  __device__ __POLYLIFT_INLINE T rz() const {
    return from_bits(to_bits(value) - (unsigned)select(sign_of(value), too_low, too_high));
  }

private:
  /* A result that underflows to zero keeps its sign, so no step crosses zero. */
  __device__ __POLYLIFT_INLINE T step(bool needed, int direction) const {
    return from_bits(to_bits(value) + needed * select(sign_of(value), -direction, direction));
  }
};

/* `missing` has the sign of the exact result less `value`. */
template <class T> __POLYLIFT_DEVICE rounded<T> with_error(T value, double missing) {
  __POLYLIFT_EXACT
  rounded<T> result = {value, missing < 0, missing > 0};
  return result;
}

/* The sum, and in *error what rounding lost. Taking the larger term first avoids false overflow. */
__POLYLIFT_DEVICE double two_sum(double a, double b, double *error) {
  __POLYLIFT_EXACT
  bool ordered = __builtin_fabs(a) >= __builtin_fabs(b);
  double sum = a + b;
  *error = select(ordered, b, a) - (sum - select(ordered, a, b));
  return sum;
}

/* Whether a * b < c exactly. A difference too small to represent still rounds to a signed zero. */
__POLYLIFT_DEVICE bool product_below(double a, double b, double c) {
  __POLYLIFT_EXACT
  double difference = __builtin_fma(a, b, -c);
  return sign_of(difference) & (difference <= 0);
}

__POLYLIFT_DEVICE rounded<float> narrowed(double x) {
  __POLYLIFT_EXACT
  return with_error((float)x, x - (float)x);
}
__POLYLIFT_DEVICE rounded<float> narrowed_sum(double a, double b) {
  __POLYLIFT_EXACT
  double error, sum = two_sum(a, b, &error);
  return with_error((float)sum, (sum - (float)sum) + error);
}

/* A product of floats is exact as a double. A quotient or root is not, but it is a float only if
 * the exact one is. */
__POLYLIFT_DEVICE rounded<float> fused(float a, float b, float c) {
  __POLYLIFT_EXACT
  return narrowed_sum((double)a * b, c);
}
__POLYLIFT_DEVICE rounded<float> sum(float a, float b) { return narrowed_sum(a, b); }
__POLYLIFT_DEVICE rounded<float> product(float a, float b) {
  __POLYLIFT_EXACT
  return narrowed((double)a * b);
}
__POLYLIFT_DEVICE rounded<float> quotient(float a, float b) {
  __POLYLIFT_EXACT
  return narrowed((double)a / b);
}
__POLYLIFT_DEVICE rounded<float> root(float x) {
  __POLYLIFT_EXACT
  return narrowed(__builtin_sqrt(x));
}

__POLYLIFT_DEVICE rounded<double> sum(double a, double b) {
  double error, value = two_sum(a, b, &error);
  return with_error(value, error);
}
__POLYLIFT_DEVICE rounded<double> product(double a, double b) {
  __POLYLIFT_EXACT
  double value = a * b;
  rounded<double> result = {value, product_below(a, b, value), product_below(-a, b, -value)};
  return result;
}
__POLYLIFT_DEVICE rounded<double> quotient(double a, double b) {
  __POLYLIFT_EXACT
  double value = a / b, dividend = select(b < 0, -a, a), divisor = __builtin_fabs(b);
  rounded<double> result = {value, product_below(-value, divisor, -dividend),
                            product_below(value, divisor, dividend)};
  return result;
}
__POLYLIFT_DEVICE rounded<double> root(double x) {
  __POLYLIFT_EXACT
  double value = __builtin_sqrt(x), size = __builtin_fabs(x);
  rounded<double> result = {value, product_below(-value, value, -size),
                            product_below(value, value, size)};
  return result;
}

/* The error is found with the product scaled to near 1, where nothing overflows or underflows. */
__POLYLIFT_DEVICE rounded<double> fused(double a, double b, double c) {
  __POLYLIFT_EXACT
  double value = __builtin_fma(a, b, c);
  int a_power, b_power, c_power;
  double a_scaled = frexp(a, &a_power), b_scaled = frexp(b, &b_power);
  double c_fraction = frexp(c, &c_power);
  int power = a_power + b_power, gap = c_power - power;
  double high = a_scaled * b_scaled, low = __builtin_fma(a_scaled, b_scaled, -high);

  /* high + low + c - value, as four terms that do not overlap, largest last (Shewchuk's expansion).
   * Of a c far below the product's last bit, only the sign matters. */
  double terms[4], carry = two_sum(scale(c_fraction, clamp(gap, -200, 200)), low, &terms[0]);
  terms[2] = two_sum(carry, high, &terms[1]);
  carry = two_sum(-scale(value, -power), terms[0], &terms[0]);
  carry = two_sum(carry, terms[1], &terms[1]);
  terms[3] = two_sum(carry, terms[2], &terms[2]);
  double error = select(terms[1] != 0, terms[1], terms[0]);
  error = select(terms[3] != 0, terms[3], select(terms[2] != 0, terms[2], error));

  /* A product far below c's last bit is itself the error. */
  error = select((high == 0) | ((c != 0) & (gap > 200)), high, error);
  error = select(is_finite(value), error, -value);
  return with_error(value, select(is_finite(high) & is_finite(c), error, 0.0));
}

} // namespace __polylift

/* Rounding down is rounding up mirrored: that gives an exact zero sum the minus sign it is due. */
#define __POLYLIFT_ROUNDINGS(T, name, parameters, nearest, exact, mirrored) \
  __POLYLIFT_API T name##_rn parameters {                                   \
    __POLYLIFT_EXACT                                                        \
    return nearest;                                                         \
  }                                                                         \
  __POLYLIFT_API T name##_rz parameters { return __polylift::exact.rz(); }  \
  __POLYLIFT_API T name##_ru parameters { return __polylift::exact.ru(); }  \
  __POLYLIFT_API T name##_rd parameters {                                   \
    __POLYLIFT_EXACT                                                        \
    return mirrored;                                                        \
  }

#define __POLYLIFT_ARITHMETIC(T, prefix, f)                                                       \
  __POLYLIFT_ROUNDINGS(T, prefix##add, (T a, T b), a + b, sum(a, b), -prefix##add_ru(-a, -b))     \
  __POLYLIFT_ROUNDINGS(T, prefix##sub, (T a, T b), a - b, sum(a, -b), -prefix##add_ru(-a, b))     \
  __POLYLIFT_ROUNDINGS(T, prefix##mul, (T a, T b), a * b, product(a, b), -prefix##mul_ru(-a, b))   \
  __POLYLIFT_ROUNDINGS(T, prefix##div, (T a, T b), a / b, quotient(a, b), -prefix##div_ru(-a, b)) \
  __POLYLIFT_ROUNDINGS(T, prefix##rcp, (T x), 1 / x, quotient((T)1, x), -prefix##rcp_ru(-x))      \
  __POLYLIFT_ROUNDINGS(T, prefix##sqrt, (T x), __builtin_sqrt##f(x), root(x),                     \
                       __polylift::root(x).rd())                                                  \
  __POLYLIFT_ROUNDINGS(T, __fma##f, (T a, T b, T c), __builtin_fma##f(a, b, c), fused(a, b, c),   \
                       -__fma##f##_ru(-a, b, -c))

__POLYLIFT_ARITHMETIC(float, __f, f)
__POLYLIFT_ARITHMETIC(double, __d, )

/* These differ from the plain names only where subnormals are flushed, which they never are. */
__POLYLIFT_ROUNDINGS(float, __fmaf_ieee, (float a, float b, float c), __fmaf_rn(a, b, c),
                     fused(a, b, c), __fmaf_rd(a, b, c))

__POLYLIFT_API float __frsqrt_rn(float x) {
  __POLYLIFT_EXACT
  return (float)(1 / __builtin_sqrt(x));
}

#undef __POLYLIFT_ARITHMETIC
#undef __POLYLIFT_ROUNDINGS

#endif
