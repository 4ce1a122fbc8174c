// Moves charged particles, held as structs, through an electric field on a grid and a magnetic one.
typedef struct {
  float x, u, v, charge;
} Particle;

__global__ void push_charges(int n, float step, const float *field, Particle *particles) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  Particle p = particles[i];
  int cell = min(max((int)p.x, 0), 4095);
  float along = p.x - cell, turn = p.charge * step;
  float u = p.u + turn * ((1.0f - along) * field[cell] + along * field[cell + 1]);
  float scale = 1.0f / (1.0f + turn * turn);
  p.u = (u + turn * p.v) * scale;
  p.v = (p.v - turn * u) * scale;
  p.x += step * p.u;
  particles[i] = p;
}
