// Finds keys in a half-full table with linear probing. Zero marks an empty place.
__global__ void hash_lookup(int n, int size, const unsigned *table, const unsigned *keys,
                            int *found) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  unsigned key = keys[i];
  unsigned place = (key ^ key >> 15) * 0x85ebca6bu >> 16;
  while (table[place] != key && table[place] != 0) place = (place + 1) & (size - 1);
  found[i] = table[place] ? (int)place : -1;
}
