// A Lax-Friedrichs step of the shallow water equations, in doubles.
__global__ void shallow_water(int n, float ratio, const double *in, double *out) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x >= n - 1 || y >= n - 1) return;
  double sums[3] = {0.0, 0.0, 0.0};
  for (int side = 0; side < 4; side++) {
    int sign = side % 2 ? 1 : -1;
    int at = y * n + x + (side < 2 ? sign : sign * n);
    double h = in[at], p = in[n * n + at], q = in[2 * n * n + at];
    double speed = (side < 2 ? p : q) / h, pressure = 4.9 * h * h, weight = sign * ratio;
    sums[0] += 0.25 * h - weight * h * speed;
    sums[1] += 0.25 * p - weight * (p * speed + (side < 2 ? pressure : 0.0));
    sums[2] += 0.25 * q - weight * (q * speed + (side < 2 ? 0.0 : pressure));
  }
  for (int k = 0; k < 3; k++) out[k * n * n + y * n + x] = sums[k];
}
