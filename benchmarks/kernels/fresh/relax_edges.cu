// One round of Bellman and Ford's shortest paths, an edge a thread.
__global__ void relax_edges(int edges, const int *sources, const int *targets, const int *lengths,
                            const int *distances, int *next) {
  int edge = blockIdx.x * blockDim.x + threadIdx.x;
  if (edge >= edges) return;
  int through = distances[sources[edge]] + lengths[edge];
  if (through < distances[targets[edge]]) atomicMin(&next[targets[edge]], through);
}
