// A seven-point heat step with insulated walls. Each thread marches along z.
__global__ void heat_3d(int nx, int ny, int nz, float rate, const float *in, float *out) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= nx || y >= ny) return;
  int plane = nx * ny;
  int at = y * nx + x;
  float below = in[at], here = in[at];
  for (int z = 0; z < nz; z++, at += plane) {
    float above = z < nz - 1 ? in[at + plane] : here;
    float west = x > 0 ? in[at - 1] : here;
    float east = x < nx - 1 ? in[at + 1] : here;
    float south = y > 0 ? in[at - nx] : here;
    float north = y < ny - 1 ? in[at + nx] : here;
    out[at] = here + rate * (west + east + south + north + below + above - 6.0f * here);
    below = here;
    here = above;
  }
}
