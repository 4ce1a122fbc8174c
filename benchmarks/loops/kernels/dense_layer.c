/* A fully connected layer: a product with transposed weights, a bias and a rectifier. */
void dense_layer(int batch, int inputs, int outputs, float x[batch][inputs],
                 float weights[outputs][inputs], float bias[outputs], float y[batch][outputs]) {
  for (int b = 0; b < batch; b++)
    for (int o = 0; o < outputs; o++) {
      float sum = bias[o];
      for (int i = 0; i < inputs; i++) sum += x[b][i] * weights[o][i];
      y[b][o] = sum > 0 ? sum : 0;
    }
}
