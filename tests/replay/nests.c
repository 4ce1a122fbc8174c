// Loop nests whose raised forms rest on assumptions that a caller can break.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

// Assumes that the arrays are apart, and that m <= n.
void product(int m, int n, double *c, const double *a, const double *b) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < m; j++)
      for (int k = 0; k <= i; k++) c[i * n + j] += a[i * n + k] * b[k * n + j];
}

void stencil(int m, int n, double *c, const double *a, const double *b) {
  for (int i = m - 2; i > 0; i -= 2)
    for (int j = 1; j < m - 1; j++)
      c[i * n + j] = sqrt(fabs(a[(i - 1) * n + j] + a[(i + 1) * n + j])) - b[i * n + j - 1];
}

void scratch(int m, int n, double *c, const double *a, const double *b) {
  double own[m], *heap = malloc(m * sizeof *heap);
  char text[32];
  for (int i = 0; i < m; i++) own[i] = a[i * n + i], heap[m - 1 - i] = b[i];
  for (int i = 0; i < m; i++) c[i] = own[i] * heap[i] + snprintf(text, 32, "%d %.2f", n, own[i]);
  free(heap);
}

int checksum(void) {
  int table[9][9], sum = 0;
  for (int i = 0; i < 9; i++)
    for (int j = 0; j < 9; j++) table[i][j] = i && j ? table[i - 1][j] + table[i][j - 1] : 1;
  for (int i = 8; i >= 0; i -= 3)
    for (int j = i / 2; j <= i; j++) sum += table[i][j];
  return sum;
}
