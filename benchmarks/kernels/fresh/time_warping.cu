// Dynamic time warping of a query against many series: a block a series, a diagonal a step.
#define LENGTH 128
#define FAR 1e30f

__global__ void time_warping(const float *query, const float *series, float *distances) {
  __shared__ float diagonals[3][LENGTH];
  __shared__ float other[LENGTH];
  int i = threadIdx.x;
  float own = query[i];
  other[i] = series[blockIdx.x * LENGTH + i];
  __syncthreads();
  for (int step = 0; step < 2 * LENGTH - 1; step++) {
    int j = step - i;
    if (j >= 0 && j < LENGTH) {
      float above = i > 0 ? diagonals[(step + 2) % 3][i - 1] : FAR;
      float left = j > 0 ? diagonals[(step + 2) % 3][i] : FAR;
      float corner = i > 0 && j > 0 ? diagonals[(step + 1) % 3][i - 1] : step ? FAR : 0.0f;
      float gap = own - other[j];
      diagonals[step % 3][i] = gap * gap + fminf(fminf(above, left), corner);
    }
    __syncthreads();
  }
  if (i == LENGTH - 1) distances[blockIdx.x] = diagonals[(2 * LENGTH - 2) % 3][i];
}
