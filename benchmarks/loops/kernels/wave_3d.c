/* The wave equation by leapfrog steps, on global arrays. */
#define NZ 130
#define NY 160
#define NX 200

float pressure[NZ][NY][NX], velocity[NZ][NY][NX];

void wave_3d(int steps) {
  for (int t = 0; t < steps; t++) {
    for (int z = 1; z < NZ - 1; z++)
      for (int y = 1; y < NY - 1; y++)
        for (int x = 1; x < NX - 1; x++)
          velocity[z][y][x] += 0.1f * (pressure[z - 1][y][x] + pressure[z + 1][y][x] +
                                       pressure[z][y - 1][x] + pressure[z][y + 1][x] +
                                       pressure[z][y][x - 1] + pressure[z][y][x + 1] -
                                       6 * pressure[z][y][x]);
    for (int z = 1; z < NZ - 1; z++)
      for (int y = 1; y < NY - 1; y++)
        for (int x = 1; x < NX - 1; x++) pressure[z][y][x] += 0.5f * velocity[z][y][x];
  }
}
