/* Nests that a plausible but unsound rewrite gets wrong. */
#include <limits.h>
#include <math.h>

#include "../host/check.h"

#define APART __attribute__((noinline))
enum { N = 400, M = 410 };

/* Bounds near the ends of 64 bits overflow when they are added in another order. */
APART void within_limits(long n, long m, long low, long high, double *a, const double *b) {
  for (long j = 0; j < m; j++)
    for (long i = 0; i < n; i++)
      if (j >= low && j <= high && i > low && i < high) a[i * m + j] += b[i * m + j];
}

APART void below_a_constant(long n, long m, long shift, double *a, const double *b) {
  for (long j = 0; j < m; j++)
    for (long i = 0; i < n; i++) a[i * m + j] += i + shift < LONG_MAX ? b[i * m + j] : 1;
}

/* The last of equal values wins, so a thread that finds nothing must not offer the first again. */
APART double last_of_the_largest(int n, int m, double best, const double *a) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++)
      if (a[i * m + j] >= best) best = a[i * m + j];
  return best;
}

/* The divisor may be one of the elements, and zero until the first nest has run. */
APART void divide_after_filling(int n, int m, int total, int *a, int *b, const int *divisor) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) a[i * m + j] = (b[i * m + j] & 7) + 1;
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) b[i * m + j] += total / *divisor;
}

/* Likewise a subscript, which until then may be anything. */
APART void look_up_after_filling(int n, int m, int *a, int *b, const int *table, const int *at) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) a[i * m + j] = b[i * m + j] & 1;
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) b[i * m + j] += table[*at];
}

APART void row_after_filling(int n, int m, int *a, int *b, int *const *rows, const int *at) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) a[i * m + j] = b[i * m + j] & 1;
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) b[i * m + j] += rows[*at][j & 1];
}

/* A NaN makes this forget all that came before, even where sums may be reordered. */
APART double least_since_a_nan(int n, int m, double least, const double *a) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) least = least < a[i * m + j] ? least : a[i * m + j];
  return least;
}

/* What one turn leaves for the next changes again before that reads it. */
APART void one_channel(int n, int m, double a[n][m][1]) {
  for (int i = 0; i < n; i++)
    for (int j = 1; j < m; j++) {
      a[i][j - 1][0] = a[i][j - 1][0] * 0.75 + 1;
      a[i][j][0] = a[i][j][0] + a[i][j - 1][0] * 0.5;
    }
}

/* A macro's two assignments have one place in the source, and read alike. */
#define HALVE(to, from, logical) if (logical) to = (unsigned)from >> 1; else to = from >> 1
APART void two_shifts(int n, int m, int first, int *a, const int *b) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) { HALVE(a[i * m + j], b[i * m + j], i < first); }
}

/* The bounds of a loop with no turns may be too far apart to subtract. */
APART long count_turns(int n, int m, long low, long high, double *a) {
  long count = 0;
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) a[i * m + j] += 1;
  for (long i = low; i < high; i++) count += 3;
  return count;
}

int main(void) {
  int n = unknown(N), m = unknown(M);
  double *a = fresh(N * M), *b = fresh(N * M);
  static volatile long limits[][2] = {{3, 300}, {LONG_MIN, LONG_MAX}, {-2, LONG_MAX}};
  for (int each = 0; each < 3; each++) {
    within_limits(n, m, limits[each][0], limits[each][1], a, b);
    show("within_limits", a, sizeof(double[N][M]));
  }
  below_a_constant(n, m, unknown(-5), a, b);
  show("below_a_constant", a, sizeof(double[N][M]));

  one_channel(n, m, (void *)a);
  show("one_channel", a, sizeof(double[N][M]));

  for (int i = 0; i < N * M; i++) a[i] = i == 1000 ? -0.0 : -1;
  printf("last_of_the_largest %g\n", last_of_the_largest(n, m, unknown(0), a));
  b[1000] = -7, b[N * M / 2] = NAN;
  printf("least_since_a_nan %a\n", least_since_a_nan(n, m, 9, b));

  static int x[N * M], y[N * M];
  divide_after_filling(n, m, unknown(1000), x, y, x + unknown(0));
  show("divide_after_filling", y, sizeof y);
  static int table[] = {5, 9};
  x[0] = INT_MAX;
  look_up_after_filling(n, m, x, y, table, x + unknown(0));
  show("look_up_after_filling", y, sizeof y);
  static int *rows[] = {table, table};
  x[0] = INT_MAX;
  row_after_filling(n, m, x, y, rows, x + unknown(0));
  show("row_after_filling", y, sizeof y);

  for (int i = 0; i < N * M; i++) y[i] = -77 * i;
  two_shifts(n, m, unknown(100), x, y);
  show("two_shifts", x, sizeof x);
  printf("count_turns %ld\n", count_turns(n, m, limits[0][0], limits[0][1], a));
  printf("count_turns %ld\n", count_turns(n, m, limits[0][0], limits[1][0], a));
}
