// Streams and collides the nine populations of each cell of a periodic lattice.
__global__ void lattice_boltzmann(int width, int height, float rate, const float *in, float *out) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  float f[9], density = 0.0f, u = 0.0f, v = 0.0f;
  for (int q = 0; q < 9; q++) {
    int dx = q % 3 - 1, dy = q / 3 - 1;
    int col = x - dx < 0 ? width - 1 : x - dx == width ? 0 : x - dx;
    int row = y - dy < 0 ? height - 1 : y - dy == height ? 0 : y - dy;
    f[q] = in[(q * height + row) * width + col];
    density += f[q];
    u += dx * f[q];
    v += dy * f[q];
  }
  u /= density;
  v /= density;
  for (int q = 0; q < 9; q++) {
    int dx = q % 3 - 1, dy = q / 3 - 1;
    float weight = dx && dy ? 1.0f / 36 : dx || dy ? 1.0f / 9 : 4.0f / 9;
    float along = 3.0f * (dx * u + dy * v);
    float rest = weight * density * (1.0f + along + 0.5f * along * along - 1.5f * (u * u + v * v));
    out[(q * height + y) * width + x] = f[q] + rate * (rest - f[q]);
  }
}
