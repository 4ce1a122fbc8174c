/* One nest for each way that the optimiser can write loops. Each `expect` lists what its schedule
 * must show, with threads. */

// expect: packed | on threads
void product(int n, int m, int p, double *c, const double *a, const double *b) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) {
      double sum = 0;
      for (int k = 0; k < p; k++) sum += 0.5 * a[i * p + k] * b[k * m + j];
      c[i * m + j] = sum;
    }
}

// expect: packed
void band_of_minima(int n, int m, unsigned *d, const unsigned *a) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++)
      for (int k = j; k < m; k++)
        if (a[k * n + i] + a[k * n + j] < d[i * n + j]) d[i * n + j] = a[k * n + i] + a[k * n + j];
}

// expect: in registers
void padded_filters(int channels, int n, int w, float out[channels][n][n],
                    float in[channels][n][n], float weights[channels][channels][w][w]) {
  for (int o = 0; o < channels; o++)
    for (int y = 0; y < n; y++)
      for (int x = 0; x < n; x++)
        for (int c = 0; c < channels; c++)
          for (int r = 0; r < w; r++)
            for (int s = 0; s < w; s++)
              if (y + r >= 1 && y + r <= n && x + s >= 1 && x + s <= n)
                out[o][y][x] += weights[o][c][r][s] * in[c][y + r - 1][x + s - 1];
}

// expect: else | packed | diagonal
void factorise(int n, double a[n][n]) {
  for (int k = 0; k < n; k++)
    for (int i = k + 1; i < n; i++) {
      a[i][k] = a[i][k] / (1000 + a[k][k] * a[k][k]);
      for (int j = k + 1; j < n; j++) a[i][j] -= a[i][k] * a[k][j];
    }
}

// expect: diagonal | at a time
void relax(int steps, int n, float u[n][n]) {
  for (int t = 0; t < steps; t++)
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        u[i][j] = (u[i - 1][j] + u[i][j - 1] + u[i][j + 1] + u[i + 1][j]) / 4.25f;
}

// expect: lanes | on threads
void shortest_paths(int n, unsigned d[n][n]) {
  for (int k = 0; k < n; k++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++)
        d[i][j] = d[i][k] + d[k][j] < d[i][j] ? d[i][k] + d[k][j] : d[i][j];
}

// expect: keep_work | on threads
void through_a_work_array(int n, int m, double *rows, double *work, const double *by) {
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < m; j++) {
      work[j] = 0;
      for (int k = 0; k < m; k++) work[j] += rows[i * m + k] * by[k * m + j];
    }
    for (int j = 0; j < m; j++) rows[i * m + j] = work[j];
  }
}

// expect: lanes | on threads
void summarise(int n, const int *x, const float *y, long *sums, float *extremes) {
  long total = 0;
  int bits = 0;
  float most = y[0], least = y[0];
  for (int i = 0; i < n; i++) {
    if (x[i] % 3 == 1) total += x[i];
    bits ^= x[i];
    if (y[i] > most) most = y[i];
    least = least < y[i] ? least : y[i];
  }
  sums[0] = total, sums[1] = bits, extremes[0] = most, extremes[1] = least;
}

// expect: part_of_S
void weighted_sum(int n, double *sum, const double *x, const double *y) {
  for (int i = 0; i < n; i++) *sum += x[i] / (2 + y[i]) / (3 + x[i]);
}

// expect: at a time | lanes
void transpose(int n, int m, float *to, const float *from) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) to[j * n + i] = from[i * m + j] + from[j];
}

// expect: lanes
void backwards_under_conditions(int n, int m, int *out, const int *x, const int *y) {
  for (int j = m - 1; j >= 0; j--)
    for (int i = 0; i < n; i += 2) {
      int divisor = y[i * m + j] % 4, before = out[i * m + j];
      if (divisor) out[i * m + j] = j + 1 < m ? x[i * m + j + 1] / divisor : before + j;
    }
}
