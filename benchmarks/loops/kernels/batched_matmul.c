/* Many small products, in the loop order that suits a compiler's vectoriser. */
#include <stddef.h>

void batched_matmul(size_t count, size_t n, const double *a, const double *b, double *c) {
  for (size_t item = 0; item < count; item++) {
    const double *left = a + item * n * n, *right = b + item * n * n;
    double *product = c + item * n * n;
    for (size_t i = 0; i < n; i++) {
      for (size_t j = 0; j < n; j++) product[i * n + j] = 0;
      for (size_t k = 0; k < n; k++)
        for (size_t j = 0; j < n; j++) product[i * n + j] += left[i * n + k] * right[k * n + j];
    }
  }
}
