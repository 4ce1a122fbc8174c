/* A square filter of any size, over the part of an image that it fits in. */
void image_filter(int height, int width, int size, const float *image, const float *filter,
                  float *result) {
  for (int y = 0; y <= height - size; y++)
    for (int x = 0; x <= width - size; x++) {
      float sum = 0;
      for (int u = 0; u < size; u++)
        for (int v = 0; v < size; v++) sum += image[(y + u) * width + x + v] * filter[u * size + v];
      result[y * width + x] = sum;
    }
}
