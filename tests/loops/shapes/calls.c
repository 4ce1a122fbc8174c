/* Calls the nests of shapes.c on arrays that start or end at an inaccessible page. */
#include "loop_harness.h"

void product(int n, int m, int p, double *c, const double *a, const double *b);
void band_of_minima(int n, int m, unsigned *d, const unsigned *a);
void padded_filters(int channels, int n, int w, float out[channels][n][n],
                    float in[channels][n][n], float weights[channels][channels][w][w]);
void factorise(int n, double a[n][n]);
void relax(int steps, int n, float u[n][n]);
void shortest_paths(int n, unsigned d[n][n]);
void through_a_work_array(int n, int m, double *rows, double *work, const double *by);
void summarise(int n, const int *x, const float *y, long *sums, float *extremes);
void weighted_sum(int n, double *sum, const double *x, const double *y);
void transpose(int n, int m, float *to, const float *from);
void backwards_under_conditions(int n, int m, int *out, const int *x, const int *y);

/* Which zero wins, and what a NaN does, depend on the order of the comparisons. */
static void odd_extremes(int n, int kind) {
  float *y = buffer(FLOAT, n, END);
  for (int i = 0; i < n; i++) {
    if (kind < 2) y[i] = (i % 7 == 3) == kind ? -0.0f : 0.0f;
    if (kind == 2 && i == n / 3) y[i] = NAN;
    if (kind == 2 && i == n / 5) y[i] = -1000;
  }
  summarise(n, buffer(SMALL, n, END), y, buffer(UNSIGNED, 4, END), buffer(FLOAT, 2, END));
  report("summarise");
}

int main(void) {
  static const int sizes[][3] = {{0, 5, 3}, {1, 1, 1}, {13, 47, 29}, {150, 333, 270}, {301, 70, 9}};
  for (int each = 0; each < 5; each++) {
    int n = sizes[each][0], m = sizes[each][1], p = sizes[each][2];
    enum edge at = each % 2 ? END : START;
    product(n, m, p, buffer(DOUBLE, n * m, at), buffer(DOUBLE, n * p, END), buffer(DOUBLE, p * m, END));
    report("product");
    band_of_minima(n, m, buffer(UNSIGNED, n * n, at), buffer(UNSIGNED, m * n, END));
    report("band_of_minima");
    int channels = 1 + n % 16, side = 1 + m % 50, image = channels * side * side;
    padded_filters(channels, side, 3, buffer(FLOAT, image, at), buffer(FLOAT, image, at),
                   buffer(FLOAT, channels * channels * 9, at));
    report("padded_filters");
    factorise(m, buffer(DOUBLE, m * m, at));
    report("factorise");
    relax(p, m, buffer(FLOAT, m * m, at));
    report("relax");
    shortest_paths(n, buffer(UNSIGNED, n * n, at));
    report("shortest_paths");
    through_a_work_array(n, p, buffer(DOUBLE, n * p, at), buffer(DOUBLE, p, END), buffer(DOUBLE, p * p, END));
    report("through_a_work_array");
    for (int kind = 0; kind < 4; kind++) odd_extremes(1 + n * m * 5, kind);
    weighted_sum(n * m, buffer(DOUBLE, 1, at), buffer(DOUBLE, n * m, at), buffer(DOUBLE, n * m, END));
    report("weighted_sum");
    transpose(n, m, buffer(FLOAT, n * m, at), buffer(FLOAT, n * m, at));
    report("transpose");
    backwards_under_conditions(n, m, buffer(SMALL, n * m, at), buffer(SMALL, n * m, END), buffer(SMALL, n * m, at));
    report("backwards_under_conditions");
  }
}
