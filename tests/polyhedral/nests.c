// Loop nests with one signature. Each is one static control part. F has rows of m elements.
#define NEST(name) \
  void name(int n, int m, double A[][16], double B[][16], double *x, double *y, double *F)

NEST(triangle) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i && j < m; j++) A[i][j] = A[j][i] + x[i - j];
}

NEST(stencil) {
  for (int t = 0; t < m; t++) {
    for (int i = 1; i < n - 1; i++) y[i] = x[i - 1] + x[i] + x[i + 1];
    for (int i = 1; i < n - 1; i++) x[i] = y[i] * 0.25;
  }
}

NEST(steps) {
  for (int i = n - 1; i >= 0; i--)
    for (int j = i; j < m + 4; j += 3) x[j] = x[j + 1] - A[i][j / 2] * y[j % 4];
}

NEST(flat) {
  for (int i = 1; i < n; i++)
    for (int j = 0; j < m; j++) F[i * m + j] += F[(i - 1) * m + j];
}

NEST(branches) {
  for (int i = 0; i < n; i++) {
    if (i < m && i != 2) x[i] = y[i];
    else y[i + 1] = x[i];
    A[0][i] = i > 0 ? A[0][i - 1] : B[1][1];
  }
}

NEST(smaller) {
  for (int i = 0; i < n; i++) x[i] = x[i] < y[i + m] ? x[i] : y[i + m];
}

NEST(sum) {
  for (int i = 0; i < n; i++) {
    double total = 0;
    for (int j = 0; j < m; j++)
      for (int k = 0; k < j; k++) total += A[i][k] * x[j];
    y[i] = total;
  }
}

NEST(running_sum) {
  double total = y[0];
  for (int i = 0; i < n; i++) {
    if (i >= m) total += x[i];
    y[i] = total;
  }
}

NEST(swap) {
  for (int i = 0; i < n; i++) {
    double old = x[i];
    x[i] = y[i];
    y[i] = old;
  }
}

NEST(rotate) {
  double a = x[0], b = x[1], c = 1;
  for (int i = 0; i < n; i++) {
    double next = a + b * y[i];
    a = b, b = c, c = next;
    x[i] = a;
  }
  y[0] = a - b + c;
}

NEST(read_before_loop) {
  for (int i = 0; i < n; i++) {
    double pivot = A[i][i];
    for (int j = 0; j < m; j++) A[i][j] /= pivot;
  }
}

NEST(local_array) {
  for (int i = 0; i < n; i++) {
    double row[16];
    for (int j = 0; j < m; j++) row[j] = A[i][j];
    for (int j = 0; j < m; j++) A[i][j] = row[m - 1 - j];
  }
}
