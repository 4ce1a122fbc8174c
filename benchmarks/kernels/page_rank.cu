// One round of PageRank on a graph whose degrees follow a power law.
__global__ void page_rank(int nodes, const int *starts, const int *sources, const int *fan_out,
                          const float *ranks, float *next) {
  int node = blockIdx.x * blockDim.x + threadIdx.x;
  if (node >= nodes) return;
  float sum = 0.0f;
  for (int edge = starts[node]; edge < starts[node + 1]; edge++)
    sum += ranks[sources[edge]] / fan_out[sources[edge]];
  next[node] = 0.15f + 0.85f * sum;
}
