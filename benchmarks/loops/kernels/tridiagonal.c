/* Thomas's algorithm on many independent systems. `ratio` is scratch space. */
void tridiagonal(int systems, int n, double below[systems][n], double diagonal[systems][n],
                 double above[systems][n], double ratio[systems][n], double x[systems][n]) {
  for (int s = 0; s < systems; s++) {
    ratio[s][0] = above[s][0] / diagonal[s][0];
    x[s][0] /= diagonal[s][0];
    for (int i = 1; i < n; i++) {
      double pivot = diagonal[s][i] - below[s][i] * ratio[s][i - 1];
      ratio[s][i] = above[s][i] / pivot;
      x[s][i] = (x[s][i] - below[s][i] * x[s][i - 1]) / pivot;
    }
    for (int i = n - 2; i >= 0; i--) x[s][i] -= ratio[s][i] * x[s][i + 1];
  }
}
