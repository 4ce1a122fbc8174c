/* The Euclidean distance from every query to every point. */
#include <math.h>

void distances(int queries, int points, int dimensions, const float *query, const float *point,
               float *distance) {
  for (int q = 0; q < queries; q++)
    for (int p = 0; p < points; p++) {
      float squares = 0;
      for (int d = 0; d < dimensions; d++) {
        float difference = query[q * dimensions + d] - point[p * dimensions + d];
        squares += difference * difference;
      }
      distance[q * points + p] = sqrtf(squares);
    }
}
