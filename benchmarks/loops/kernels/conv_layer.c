/* A convolutional layer with 3 x 3 filters, on an input that is already padded. */
void conv_layer(int filters, int channels, int height, int width,
                float in[channels][height + 2][width + 2], float weights[filters][channels][3][3],
                float bias[filters], float out[filters][height][width]) {
  for (int f = 0; f < filters; f++)
    for (int y = 0; y < height; y++)
      for (int x = 0; x < width; x++) {
        float sum = bias[f];
        for (int c = 0; c < channels; c++)
          for (int dy = 0; dy < 3; dy++)
            for (int dx = 0; dx < 3; dx++) sum += in[c][y + dy][x + dx] * weights[f][c][dy][dx];
        out[f][y][x] = sum;
      }
}
