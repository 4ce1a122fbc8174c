/* One step of gradient descent, as a chain of element-wise loops. */
void momentum_step(int n, float rate, const float *gradient, float *clipped, float *momentum,
                   float *weight, float *average) {
  for (int i = 0; i < n; i++) clipped[i] = gradient[i] > 0.9f ? 0.9f : gradient[i];
  for (int i = 0; i < n; i++) momentum[i] = 0.9f * momentum[i] + clipped[i] + 0.01f * weight[i];
  for (int i = 0; i < n; i++) weight[i] -= rate * momentum[i];
  for (int i = 0; i < n; i++) average[i] += 0.05f * (weight[i] - average[i]);
}
