// The position of each key in a sorted table, or -1: divergent exits and indirect loads.
__global__ void binary_search(int n, int size, const int *table, const int *keys, int *found) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int key = keys[i], low = 0, high = size - 1, position = -1;
  while (low <= high) {
    int middle = (low + high) / 2;
    int value = table[middle];
    if (value == key) {
      position = middle;
      break;
    }
    if (value < key)
      low = middle + 1;
    else
      high = middle - 1;
  }
  found[i] = position;
}
