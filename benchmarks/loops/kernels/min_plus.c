/* The cheapest way between every two nodes that takes one edge of each graph. */
#include <limits.h>

void min_plus(int n, const int *first, const int *second, int *cost) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      int best = INT_MAX;
      for (int k = 0; k < n; k++) {
        int through = first[i * n + k] + second[k * n + j];
        if (through < best) best = through;
      }
      cost[i * n + j] = best;
    }
}
