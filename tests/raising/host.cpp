// C++ that is far from affine: raising must still take it.
#include <algorithm>
#include <cmath>
#include <cstdarg>
#include <cstdio>
#include <stdexcept>
#include <vector>

namespace linear {
template <typename T> void scale(int n, T factor, T *x) {
  for (int i = 0; i < n; i++) x[i] *= factor;
}
template void scale<float>(int, float, float *);
template void scale<double>(int, double, double *);
}  // namespace linear

struct Shape {
  virtual double area() const = 0;
};
struct Disc : Shape {
  double radius;
  double area() const override { return M_PI * std::pow(radius, 2); }
};
struct Big {
  double values[8];
};

static void unused(int n, int *x) {
  for (int i = 0; i < n; i++) x[i] = i;
}
void fill(double *first, double *last) { std::fill(first, last, 1.0); }
int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
Shape *make() { return new Disc; }
Big doubled(Big x) {
  for (double &value : x.values) value *= 2;
  return x;
}
long double extended(long double x) { return x * 1.5L; }
__float128 quadruple(__float128 x) { return x + 1; }
int total(int count, ...) {
  va_list rest;
  va_start(rest, count);
  int sum = 0;
  while (count--) sum += va_arg(rest, int);
  va_end(rest);
  return sum;
}
int main(int count, char **) {
  std::vector<int> v(count);
  for (size_t i = 0; i < v.size(); i++) v[i] = total(2, count, 3);
  switch (count) {
  case 1: throw std::runtime_error("one");
  case 2: asm volatile("" ::: "memory");
  default: std::printf("%d %g\n", v[0], make()->area());
  }
}
