"""Launch a CUDA kernel on NumPy arrays, in place:  python examples/blur.py"""

import numpy as np

import polylift

SOURCE = """
__global__ void blur(const float *image, float *result, int height, int width) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x >= width - 1 || y >= height - 1) return;
  float sum = 0;
  for (int dy = -1; dy <= 1; dy++)
    for (int dx = -1; dx <= 1; dx++) sum += image[(y + dy) * width + x + dx];
  result[y * width + x] = sum / 9;
}
"""

height, width = 1080, 1920
image = np.random.default_rng(0).random((height, width), np.float32)
result = np.zeros_like(image)

blur = polylift.compile(code=SOURCE)["blur"]
blur(((width + 31) // 32, (height + 7) // 8), (32, 8), (image, result, height, width))

expected = np.lib.stride_tricks.sliding_window_view(image, (3, 3)).mean(axis=(2, 3))
np.testing.assert_allclose(result[1:-1, 1:-1], expected, rtol=1e-5)
print(f"blurred {height} x {width} pixels with the {blur.strategy} strategy; NumPy agrees")
