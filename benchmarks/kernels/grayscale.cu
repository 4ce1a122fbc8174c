// RGBA pixels to luminance bytes.
__global__ void grayscale(int width, int height, const uchar4 *image, unsigned char *gray) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  uchar4 pixel = image[y * width + x];
  gray[y * width + x] = (unsigned char)(0.299f * pixel.x + 0.587f * pixel.y + 0.114f * pixel.z);
}
