/* Solve u x = b for an upper triangular u, one right-hand side after another. */
void back_substitution(int n, int sides, const double *u, const double *b, double *x) {
  for (int s = 0; s < sides; s++)
    for (int i = n - 1; i >= 0; i--) {
      double rest = b[i * sides + s];
      for (int k = i + 1; k < n; k++) rest -= u[i * n + k] * x[k * sides + s];
      x[i * sides + s] = rest / u[i * n + i];
    }
}
