/* Successive over-relaxation of Poisson's equation, in place. */
void relaxation(int sweeps, int n, double omega, double source[n][n], double u[n][n]) {
  for (int sweep = 0; sweep < sweeps; sweep++)
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) {
        double mean = 0.25 * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1] - source[i][j]);
        u[i][j] += omega * (mean - u[i][j]);
      }
}
