// The min-plus product of shortest paths, with shared tiles and 2 x 2 results a thread.
#define TILE 32

__global__ void min_plus(int n, const int *a, const int *b, int *out) {
  __shared__ int left[TILE][TILE];
  __shared__ int right[TILE][TILE];
  int tx = threadIdx.x, ty = threadIdx.y;
  int row = blockIdx.y * TILE + ty, col = blockIdx.x * TILE + tx;
  int best[2][2] = {{1 << 30, 1 << 30}, {1 << 30, 1 << 30}};
  for (int base = 0; base < n; base += TILE) {
    for (int y = 0; y < TILE; y += 16)
      for (int x = 0; x < TILE; x += 16) {
        left[ty + y][tx + x] = a[(row + y) * n + base + tx + x];
        right[ty + y][tx + x] = b[(base + ty + y) * n + col + x];
      }
    __syncthreads();
    for (int k = 0; k < TILE; k++)
      for (int y = 0; y < 2; y++)
        for (int x = 0; x < 2; x++) {
          int through = left[ty + 16 * y][k] + right[k][tx + 16 * x];
          if (through < best[y][x]) best[y][x] = through;
        }
    __syncthreads();
  }
  for (int y = 0; y < 2; y++)
    for (int x = 0; x < 2; x++) out[(row + 16 * y) * n + col + 16 * x] = best[y][x];
}
