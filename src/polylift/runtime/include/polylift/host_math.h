/* Host versions of CUDA's own math functions. Programs use them to compute reference results, so
 * they favour accuracy over speed, and work in long double. */
#ifndef POLYLIFT_HOST_MATH_H
#define POLYLIFT_HOST_MATH_H

namespace __polylift {
namespace host {

typedef long double real;

inline real pi() { return 3.14159265358979323846264338327950288L; }

inline double rsqrt(double x) { return 1 / ::sqrtl(x); }
inline double rcbrt(double x) { return 1 / ::cbrtl(x); }

/* The argument is reduced exactly, to where the sine is accurate relative to its value. */
inline double sinpi(double x) {
  real turn = ::remainder(x, 2.0), size = ::fabsl(turn);
  real sine = ::sinl(pi() * ::fminl(size, 1 - size));
  return ::copysignl(sine, sine == 0 ? x : turn);
}
inline double cospi(double x) { return ::sinl(pi() * (0.5L - ::fabs(::remainder(x, 2.0)))); }

/* Solves erf(y) = x for |x| <= 1/2 by Newton's method. */
inline real central_erfinv(real x) {
  real y = x;
  for (int step = 0; step < 7 && x != 0; step++)
    y -= (::erfl(y) - x) * ::expl(y * y) * ::sqrtl(pi()) / 2;
  return y;
}

/* Solves log(erfc(y)) = log(x) for x <= 1/2. The logarithm is concave and the first guess is too
 * large, so Newton's method descends to the root. */
inline real tail_erfcinv(real x) {
  real y = ::sqrtl(-::logl(x));
  for (int step = 0; step < 8 && x != 0; step++)
    y += ::logl(::erfcl(y) / x) * ::erfcl(y) * ::expl(y * y) * ::sqrtl(pi()) / 2;
  return y;
}

inline real erfcinv(real x) {
  return x < 0.5 ? tail_erfcinv(x) : x > 1.5 ? -tail_erfcinv(2 - x) : central_erfinv(1 - x);
}
inline double erfinv(double x) {
  return ::fabs(x) <= 0.5 ? central_erfinv(x) : ::copysignl(tail_erfcinv(1 - ::fabsl(x)), x);
}
inline double normcdf(double x) { return ::erfcl(-x / ::sqrtl(2)) / 2; }
inline double normcdfinv(double x) { return 0 - ::sqrtl(2) * erfcinv(2.0L * x); }

inline double erfcx(double x) {
  real square = (real)x * x;
  if (!(x > 20))
    return ::expl(square) * ::erfcl(x);
  real series = 1; /* the asymptotic one, summed from its smallest term */
  for (int term = 12; term > 0; term--)
    series = 1 - series * (term - 0.5L) / square;
  return series / (x * ::sqrtl(pi()));
}

} // namespace host
} // namespace __polylift

#endif
