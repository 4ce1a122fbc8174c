// Transposition through a padded tile in shared memory, four elements a thread.
#define TILE 32
#define STEP 8

__global__ void transpose_tiled(int rows, int cols, const float *in, float *out) {
  __shared__ float tile[TILE][TILE + 1];
  int tx = threadIdx.x, ty = threadIdx.y;
  int left = blockIdx.x * TILE, top = blockIdx.y * TILE;
  for (int k = 0; k < TILE; k += STEP) {
    if (top + ty + k < rows && left + tx < cols)
      tile[ty + k][tx] = in[(top + ty + k) * cols + left + tx];
  }
  __syncthreads();
  for (int k = 0; k < TILE; k += STEP) {
    if (left + ty + k < cols && top + tx < rows)
      out[(left + ty + k) * rows + top + tx] = tile[tx][ty + k];
  }
}
