__device__ int total = 10;
__constant__ int table[2] = {3, 4};
__managed__ int both;
__device__ int twice(int x) { return 2 * x; }
template <class T> __device__ T next(T x) { return x + 1; }
template __device__ int next<int>(int);

static __device__ int own = 100;
template <int N> __global__ void add(int *out) { *out += N; }
static __global__ void same(int *out) {
  *out = own;
  atomicAdd(&total, 1);
}

void launch_other(int *out) {
  int value = 200;
  cudaMemcpyToSymbol(own, &value, sizeof value);
  same<<<1, 1>>>(out);
  add<1><<<1, 1>>>(out);
}
