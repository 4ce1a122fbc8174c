// One function for each shape of loop, condition and subscript. All have the same parameters, so
// that the tests can run each on the same inputs: n and m are at most 12, a and b have 512 elements.
#include <stddef.h>
#define F(name) void name(int n, int m, double *a, double *b)
#define MIN(x, y) ((x) < (y) ? (x) : (y))
#define MAX(x, y) ((x) > (y) ? (x) : (y))

F(every_other_row) {
  for (int i = n - 1; i >= 0; i -= 2)
    for (int j = 0; j < m; j++) a[i * m + j] += b[j];
}

F(triangle) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) a[i * m + j] += b[j];
}
F(band) {
  for (int i = 0; i < n; i++)
    for (int j = MAX(0, i - 2); j < MIN(m, i + 3); j++) a[i] += b[i * m + j];
}
F(tiles) {
  for (int t = 0; t < n; t += 4)
    for (int i = t; i < t + 4 && i < n; i++) a[i] = b[i] + t;
}
F(downward) {
  for (int i = n - 1; i >= 1; i -= 2) a[i - 1] = a[i] + b[i];
}
F(unsigned_downward) {
  for (size_t i = n > 0 ? n : 0; i-- > 0;) a[i] = a[i + 1] + b[i];
}
F(unsigned_flat) {
  if (n < 0 || m < 0) return;
  for (unsigned i = 0; i < n; i++)
    for (unsigned j = 0; j < m; j++) a[i * m + j] = b[j * n + i];
}
F(while_loop) {
  int i = 0, k = 1;
  while (i < n) {
    a[k] = b[i];
    i++;
    k += 3;
  }
  a[0] = i + k;
}
F(countdown) {
  if (n >= 0)
    while (n--) *a++ = *b++;
}
F(pointer_walk) {
  for (double *p = a, *end = a + n; p < end; p++) *p *= 2;
}
F(nested_pointer_walk) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) *a++ = b[j] + i;
}
F(not_equal) {
  if (m > n) return;
  for (int i = m; i != n; i++) a[i + 4] = b[i + 4];
}
F(reduction) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += b[i];
  a[0] = sum;
}
F(three_dimensions) {
  for (int i = 0; i < 3; i++)
    for (int j = 0; j < m; j++)
      for (int k = 0; k < n; k++) a[(i * m + j) * n + k] = b[k] + j;
}
F(padded_rows) {
  for (int i = 1; i <= n; i++)
    for (int j = 1; j <= m; j++) a[i * (m + 2) + j] = b[(i - 1) * (m + 2) + j + 1];
}
F(last_column) {
  for (int i = 0; i < n; i++) a[(i + 1) * m + 3] = b[4 + i];
}
F(diagonal) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) a[i * n + j] += a[i * n + i];
}
F(variable_length) {
  if (n < 1 || m < 1) return;
  double (*rows)[m] = (double (*)[m])a, kept[m];
  for (int j = 0; j < m; j++) kept[j] = b[j];
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) rows[i][j] = kept[m - 1 - j];
}
F(fixed_length) {
  double (*rows)[16] = (double (*)[16])a;
  for (int i = 0; i < n; i++) rows[i][i] = rows[0][i] + rows[i][15 - i];
}
F(edges) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++)
      if (i == 0 || j == 0 || i == n - 1) a[i * m + j] = 0;
      else a[i * m + j] = b[(i + 1) * m + j - 1];
}
F(parity) {
  for (int i = 0; i < n; i++)
    if (i % 2 == 0) a[i / 2] = b[i];
}
F(skipping) {
  for (int i = 0; i < n; i++) {
    if (i == m) continue;
    a[i] = b[i] < a[i] ? b[i] : a[i];
  }
}
F(local_rows) {
  for (int i = 0; i < n; i++) {
    double row[4];
    for (int j = 0; j < 4; j++) row[j] = b[i + j];
    for (int j = 0; j < 4; j++) a[4 * i + j] = row[3 - j];
  }
}
static int length = 7;
static double weights[2][3] = {{1, 2, 3}, {4, 5, 6}};
F(variables) {
  for (int i = 0; i < length; i++)
    for (int j = 0; j < 3; j++) a[i] += weights[1][j] * b[i + j];
}
void set_length(int value) { length = value; }

// These are not wholly affine.
F(not_gather) {
  for (int i = 0; i < n; i++) a[i] = b[(int)b[i]];
}
F(not_square) {
  for (int i = 0; i < n; i++) a[i * i] = b[i];
}
F(not_doubling) {
  for (int i = 1; i < n; i *= 2) a[i] = b[i];
}
F(not_search) {
  for (int i = 0; i < n; i++) {
    if (b[i] > 5) break;
    a[i] = b[i];
  }
}
F(not_stepped) {
  if (m > 0)
    for (int i = 0; i < n; i += m) a[i] = b[i];
}
F(not_wrapping) {
  for (unsigned char i = 250; i != 4; i++) a[i] = n;
}
F(not_across_rows) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < 2 * m; j++) a[i * m + j] += 1;
}
F(not_positive) {
  for (int i = 0; i < n; i++)
    if (i > 2 && b[i] > 3) a[i] = 1;
}
