// Odd-even transposition sort of many short lists: a block a list, a thread a pair.
#define LENGTH 64

__global__ void odd_even_sort(const int *in, int *out) {
  __shared__ int keys[LENGTH];
  int t = threadIdx.x;
  int start = blockIdx.x * LENGTH;
  keys[t] = in[start + t];
  keys[t + LENGTH / 2] = in[start + t + LENGTH / 2];
  __syncthreads();
  for (int phase = 0; phase < LENGTH; phase++) {
    int at = 2 * t + phase % 2;
    if (at + 1 < LENGTH) {
      int first = keys[at], second = keys[at + 1];
      if (first > second) keys[at] = second, keys[at + 1] = first;
    }
    __syncthreads();
  }
  out[start + t] = keys[t];
  out[start + t + LENGTH / 2] = keys[t + LENGTH / 2];
}
