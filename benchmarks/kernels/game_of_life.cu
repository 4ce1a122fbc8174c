// A generation of Conway's game on a torus.
__global__ void game_of_life(int side, const unsigned char *in, unsigned char *out) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= side || y >= side) return;
  int around = 0;
  for (int dy = -1; dy <= 1; dy++)
    for (int dx = -1; dx <= 1; dx++)
      if (dx || dy) around += in[(y + dy + side) % side * side + (x + dx + side) % side];
  out[y * side + x] = around == 3 || (around == 2 && in[y * side + x]);
}
