// Moves each vertex of a mesh by a blend of two joints' matrices.
__device__ float dot4(float4 a, float4 b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }

__global__ void skin_vertices(int n, const float4 *matrices, const int2 *joints,
                              const float *shares, const float4 *points, float4 *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float4 p = points[i];
  int2 pair = joints[i];
  float share = shares[i], moved[3];
  for (int r = 0; r < 3; r++)
    moved[r] = share * dot4(matrices[3 * pair.x + r], p) +
               (1.0f - share) * dot4(matrices[3 * pair.y + r], p);
  out[i] = make_float4(moved[0], moved[1], moved[2], 1.0f);
}
