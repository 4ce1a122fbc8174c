// The depth at which each pixel's ray first meets a sphere.
__global__ void ray_spheres(int side, int count, const float4 *spheres, float *depths) {
  int col = blockIdx.x * blockDim.x + threadIdx.x;
  int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (col >= side || row >= side) return;
  float x = (float)col / side - 0.5f, y = (float)row / side - 0.5f;
  float z = rsqrtf(x * x + y * y + 1.0f), nearest = 100.0f;
  x *= z;
  y *= z;
  for (int k = 0; k < count; k++) {
    float4 s = spheres[k];
    float along = x * s.x + y * s.y + z * s.z;
    float inside = along * along - (s.x * s.x + s.y * s.y + s.z * s.z) + s.w * s.w;
    if (inside > 0.0f) {
      float depth = along - sqrtf(inside);
      if (depth < nearest) nearest = depth;
    }
  }
  depths[row * side + col] = nearest;
}
