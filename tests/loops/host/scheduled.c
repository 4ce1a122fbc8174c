#include "check.h"

void sweep(int n, int m, double a[n][m], double *totals) {
  for (int i = 1; i < n; i++) {
    totals[i] = 0;
    for (int j = 0; j < m - 1; j++) {
      a[i][j] = 0.5 * a[i - 1][j + 1] + a[i][j];
      totals[i] += a[i][j];
    }
  }
}

void scale(int n, double *x) {
  for (int i = 0; i < n; i++) x[i] *= 3;
}

void shift(int n, double *x) {
  for (int i = 0; i < n; i++) x[i] = x[i + 1];
}

int main(void) {
  double *a = fresh(30 * 41), *totals = fresh(30);
  sweep(unknown(30), unknown(41), (void *)a, totals);
  scale(unknown(100), a), shift(unknown(100), a);
  show("a", a, 30 * 41 * sizeof *a), show("totals", totals, 30 * sizeof *totals);
  return 0;
}
