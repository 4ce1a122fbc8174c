/* The sample covariance of a table with a row for each observation, which is left as it is. */
void covariance(int samples, int features, const double *table, double *mean, double *result) {
  for (int f = 0; f < features; f++) {
    double total = 0;
    for (int s = 0; s < samples; s++) total += table[s * features + f];
    mean[f] = total / samples;
  }
  for (int f = 0; f < features; f++)
    for (int g = 0; g <= f; g++) {
      double total = 0;
      for (int s = 0; s < samples; s++)
        total += (table[s * features + f] - mean[f]) * (table[s * features + g] - mean[g]);
      result[f * features + g] = result[g * features + f] = total / (samples - 1);
    }
}
