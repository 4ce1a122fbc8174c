/* Explicit diffusion through a material that varies, copying the new values back at each step. */
void diffusion_2d(int steps, int rows, int columns, const double *rate, double *u, double *next) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < rows - 1; i++)
      for (int j = 1; j < columns - 1; j++) {
        int at = i * columns + j;
        double around = u[at - columns] + u[at + columns] + u[at - 1] + u[at + 1];
        next[at] = u[at] + 0.2 * rate[at] * (around - 4 * u[at]);
      }
    for (int i = 1; i < rows - 1; i++)
      for (int j = 1; j < columns - 1; j++) u[i * columns + j] = next[i * columns + j];
  }
}
