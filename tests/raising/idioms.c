// Bounds, exits and arrays as people write them. The parameters are those of loops.c.
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#define F(name) void name(int n, int m, double *a, double *b)

F(clamped_start) {
  for (int i = 0; i < n; i++)
    for (int j = i > 2 ? i - 2 : 0; j <= (i + 2 >= m ? m - 1 : i + 2); j++) a[i] += b[j];
}
F(clamped_by_if) {
  for (int i = 0; i < n; i++) {
    int low = i - 3, high = i + 3;
    if (low < 0) low = 0;
    if (high >= m) high = m - 1;
    for (int j = low; j <= high; j++) a[i] += b[j];
  }
}
F(clamped_unsigned) {
  if (n < 0 || m < 0) return;
  for (size_t i = 0; i < (size_t)n; i++)
    for (size_t j = i >= 2 ? i - 2 : 0; j < (i + 3 < (size_t)m ? i + 3 : m); j++) a[i] += b[j];
}
F(last_tile) {
  for (int t = 0; t < n; t += 4) {
    int count = n - t < 4 ? n - t : 4;
    for (int i = 0; i < count; i++) a[t + i] = b[i];
  }
}
F(clamped_downward) {
  for (int i = 0; i < n; i++)
    for (int j = i < m ? i : m; j >= (i > 3 ? i - 3 : 0); j--) a[i] = a[i] * 2 + b[j];
}
F(clamped_subscript) {
  for (int i = 0; i < n; i++) a[i] = b[i > 0 ? i - 1 : 0] + b[i + 1 < n ? i + 1 : n - 1];
}
F(periodic) {
  for (int i = 0; i < n; i++) {
    int left = i == 0 ? n - 1 : i - 1;
    for (int j = 0; j < m; j++) a[i * m + j] = b[left * m + j];
  }
}
F(wrapped) {
  for (int i = 0; i < n; i++) a[i] = b[(i + 1) % n] - b[(i + n - 1) % n];
}
F(do_loop) {
  int i = 0;
  do {
    a[i] += b[i];
    i++;
  } while (i < n);
}
F(do_countdown) {
  if (n <= 0) return;
  do *a++ = *b++;
  while (--n);
}
F(do_nested) {
  int i = 0;
  do {
    int j = 0;
    double s = 0;
    do s += b[i + j];
    while (++j <= i);
    a[i] = s;
  } while ((i += 2) < n);
}
F(break_first) {
  for (int i = 0; i < n; i++) {
    if (i >= m) break;
    a[i] = b[i];
  }
}
F(break_last) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) {
      a[i * m + j] = b[j];
      if (j >= i) break;
    }
}
F(break_between) {
  double s = 0;
  int i;
  for (i = 0; i < n; i++) {
    s += b[i];
    if (i == m) break;
    a[i + 1] = s;
  }
  a[0] = s;
}
F(endless) {
  int i = 0;
  while (1) {
    if (i >= n) break;
    a[i] = b[i];
    i++;
  }
}
F(last_index) {
  int i;
  for (i = 1; i <= n; i += 2) a[i] = b[i];
  for (; i < n + 4; i++) a[i] = 1;
}
F(unrolled) {
  int i = 0;
  for (; i + 3 < n; i += 4) {
    a[i] = b[i];
    a[i + 1] = b[i + 1];
    a[i + 2] = b[i + 2];
    a[i + 3] = b[i + 3];
  }
  for (; i < n; i++) a[i] = b[i];
}
F(from_both_ends) {
  for (int i = 0, j = n - 1; i < j; i++, j--) {
    double t = a[i];
    a[i] = a[j];
    a[j] = t;
  }
}
F(scratch_row) {
  for (int i = 0; i < n; i++) {
    double row[4] = {0};
    for (int j = 0; j < 4; j++) row[j] += b[i + j];
    a[i] = row[0] - row[3];
  }
}
F(integer_sums) {
  long sum = 0;
  int most = 0;
  for (int i = 0; i < n; i++) {
    int x = (int)b[i];
    sum += x;
    if (x > most) most = x;
  }
  a[0] = sum + most;
}
F(cleared) {
  if (n < 1) return;
  double *t = calloc(n, sizeof *t);
  for (int i = 0; i < n; i++) t[i] += b[i];
  memset(a, 0, n * sizeof *a);
  memcpy(a + 20, t, n * sizeof *a);
  free(t);
}
F(switched) {
  for (int i = 0; i < n; i++) switch (i % 3) {
      case 0: a[i] = b[i]; break;
      case 1: a[i] = -b[i]; break;
      default: a[i] = 0;
    }
}
F(absolute) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++)
      if (abs(i - j) <= 2) a[i * m + j] = b[j];
}
F(flat_index) {
  for (int k = 0; k < 4 * n; k++) a[k / 4 * 16 + k % 4] = b[k];
}
F(packed_rows) {
  double *row = a;
  for (int i = 0; i < n; i++, row += m)
    for (int j = 0; j < m; j++) row[j] += b[j];
}
