/* Gaussian elimination without pivoting, which leaves the multipliers below the diagonal. */
void elimination(int n, double a[n][n]) {
  for (int pivot = 0; pivot < n - 1; pivot++)
    for (int row = pivot + 1; row < n; row++) {
      double factor = a[row][pivot] / a[pivot][pivot];
      a[row][pivot] = factor;
      for (int column = pivot + 1; column < n; column++)
        a[row][column] -= factor * a[pivot][column];
    }
}
