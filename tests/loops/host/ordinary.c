/* Loop nests as C programs have them. A comment names what each must become. */
#include <math.h>
#include <string.h>

#include "check.h"

enum { N = 48 };
double A[N][N], B[N][N];
int size;
double *data;
_Thread_local double own[N][N];

struct matrix {
  int rows, columns;
  double *values;
};

struct state {
  int steps;
  double scale, now[N][N], next[N][N];
};

void flat(size_t n, size_t m, double *out, const double *in) {
  for (size_t j = 0; j < m; j++) /* polyhedral */
    for (size_t i = 1; i < n; i++) out[i * m + j] = 0.5 * in[(i - 1) * m + j] + out[i * m + j];
}

void variable_rows(int n, int m, double x[n][m], double y[m][n]) {
  for (int i = 0; i < n; i++) /* polyhedral */
    for (int j = 0; j < m; j++) y[j][i] = sqrt(fabs(x[i][j])) + exp(x[i][j]);
}

void through_globals(void) {
  for (int j = 0; j < size; j++) /* polyhedral */
    for (int i = 0; i < size; i++) own[i][j] = data[i * size + j] * A[0][j];
}

void lower_triangle(struct matrix *c, const struct matrix *a) {
  for (int i = 0; i < a->rows; i++) /* polyhedral */
    for (int j = 0; j < i; j++) c->values[i * c->columns + j] += a->values[j * a->columns + i];
}

void members(struct state *s) {
  for (int t = 0; t < s->steps; t++) { /* polyhedral */
    for (int i = 1; i < N; i++)
      for (int j = 0; j < N; j++) s->next[i][j] = s->scale * (s->now[i - 1][j] + s->now[i][j]);
    for (int i = 1; i < N; i++)
      for (int j = 0; j < N; j++) s->now[i][j] = s->next[i][j];
  }
}

/* The bound may be one of the elements that are written. */
void clears(const int *n, int *cells) {
  for (int i = 0; i < *n; i++) /* polyhedral */
    for (int j = 0; j < *n; j++) cells[i * 64 + j] = 40 - j;
}

double results(int n, int m, const double *x, int *counters) {
  int i, j = -7, positive = 0;
  double sum = 0.25;
  for (i = 2; i < n; i++) /* polyhedral */
    for (j = 0; j < m; j++) {
      sum += x[i * m + j];
      positive += x[i * m + j] > 0;
    }
  counters[0] = i, counters[1] = positive;
  return sum;
}

double normalised(int n, double *x) {
  double top = 0;
  for (int i = 0; i < n; i++) /* polyhedral */
    for (int j = 0; j < n; j++) top = x[i * n + j] > top ? x[i * n + j] : top;
  printf("%a\n", top);
  for (int j = 0; j < n; j++) /* polyhedral */
    for (int i = 0; i < n; i++) x[i * n + j] /= top;
  return top;
}

static double dot(int n, const double *x, const double *y) {
  double sum = 0;
  for (int k = 0; k < n; k++) sum += x[k] * y[k];
  return sum;
}

void with_helper(int n, double *y, const double *a, const double *x) {
  for (int i = 0; i < n; i++) y[i] = dot(n, a + i * n, x); /* polyhedral */
}

void local_rows(int n, double (*x)[N]) {
  for (int i = 0; i < n; i++) { /* polyhedral */
    double row[N];
    for (int j = 0; j < N; j++) row[j] = x[i][j] * 3;
    for (int j = 0; j < N; j++) x[i][j] = row[N - 1 - j];
  }
}

void swapping(int steps, int n, double *x, double *y) {
  for (int t = 0; t < steps; t++) { /* polyhedral */
    for (int j = 1; j < n; j++)
      for (int i = 1; i < n; i++) y[i * n + j] = x[(i - 1) * n + j] - x[i * n + j - 1];
    double *old = x;
    x = y, y = old;
  }
}

void in_parts(int n, int total, int parts, unsigned char *y, const double *x) {
  for (int i = 0; i < n; i++) /* polyhedral */
    for (int j = 0; j < total / parts; j++) y[i * 64 + j] = (int)(x[j * 64 + i] * 999);
}

void row_tables(int n, double **y, double **x) {
  for (int j = 0; j < n; j++) /* polyhedral */
    for (int i = 1; i < j; i++) y[i][j] += x[i - 1][j] * x[j][i] + y[0][j] * x[i][0];
}

void gathers(int n, double *y, const int *at) {
  for (int i = 0; i < n; i++) /* unchanged: not an affine subscript */
    for (int j = 0; j < n; j++) y[at[j]] += i;
}

void is_volatile(int n, volatile double *y) {
  for (int i = 0; i < n; i++) /* unchanged: volatile */
    for (int j = 0; j < n; j++) y[j * n + i] = j;
}

void prints(int n) {
  for (int i = 0; i < n; i++) /* unchanged: the call of 'printf' */
    for (int j = 0; j < n; j++) printf("%d\n", i - j);
}

int main(void) {
  int n = unknown(40), m = unknown(37), counters[2];
  double *x = fresh(4096), *y = fresh(4096);
  const size_t all = 4096 * sizeof *x;
  filled(&A[0][0], N * N);
  for (int j = 0; j < N; j++) /* polyhedral */
    for (int i = 0; i < N; i++) B[i][j] = A[i][j] * A[j][i] + n;
  show("in main", B, sizeof B);

  flat(n, m, y, x), show("flat", y, all);
  flat(n, m, y, y + 1), show("flat, overlapping", y, all);
  flat(n, m, y + m, y), show("flat, shifted", y, all);
  flat(0, 300, NULL, NULL), flat(300, 0, NULL, NULL);
  variable_rows(n, m, (void *)x, (void *)y), show("variable rows", y, all);
  size = n, data = x, through_globals(), show("globals", own, sizeof own);
  data = &own[1][0], through_globals(), show("globals, overlapping", own, sizeof own);

  struct matrix c = {n, n + 3, y}, a = {n, n, x};
  lower_triangle(&c, &a), show("triangle", y, all);
  c.columns = 5, lower_triangle(&c, &a), show("triangle, rows too short", y, all);
  a.rows = 1, lower_triangle(NULL, &a);

  static struct state s = {.steps = 5, .scale = 0.4};
  filled(&s.now[0][0], N * N), members(&s), show("members", s.now, sizeof s.now);

  static int cells[64 * 64];
  clears(&n, cells), show("clears", cells, sizeof cells);
  cells[30] = 50, clears(&cells[30], cells), show("clears its bound", cells, sizeof cells);

  printf("%a\n", results(n, m, x, counters)), show("results", counters, sizeof counters);
  printf("%a\n", results(-300, m, x, counters)), show("none", counters, sizeof counters);
  printf("%a\n", normalised(n, x)), show("normalised", x, all);
  with_helper(n, y, x, x + 7), show("helper", y, all);
  with_helper(n, y, x, y), show("helper, overlapping", y, all);
  local_rows(n, A), show("local rows", A, sizeof A);
  swapping(3, n, x, y), show("swapping", y, all);
  in_parts(n, m, 3, (void *)cells, x), in_parts(0, m, 0, NULL, NULL), show("parts", cells, 4096);
  double *xs[40], *ys[40];
  for (int i = 0; i < 40; i++) xs[i] = x + 50 * i, ys[i] = y + 41 * i;
  row_tables(n, ys, xs), show("rows", y, all);
  row_tables(n, ys, ys), show("rows, overlapping", y, all);
  xs[20] = xs[3], row_tables(n, ys, xs), show("rows, uneven", y, all);
  row_tables(2, NULL, NULL);
  clears(&n, cells), gathers(n, y, cells), show("gathers", y, all);
  is_volatile(n, y), show("volatile", y, all);
  prints(2);
  return 0;
}
