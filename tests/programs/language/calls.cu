// Calls that cannot be inlined: recursion, function pointers and virtual functions, including
// callees that read the thread's index, use shared memory, or wait for other threads.
namespace kernels {

__device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

__device__ int descend_odd(int n, int *visits);
__device__ int descend_even(int n, int *visits) {
  ++*visits;
  return n <= 0 ? threadIdx.x : 2 * descend_odd(n - 1, visits) + blockIdx.x;
}
__device__ int descend_odd(int n, int *visits) {
  return n <= 0 ? blockDim.x : descend_even(n - 2, visits) + descend_even(n / 3, visits);
}

__global__ void recursion(const int *a, int depth, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, visits = 0;
  // The second call has uniform arguments, but not a uniform result.
  int v = a[i] % 3 ? fibonacci(a[i] % 9) : descend_even(depth, &visits);
  out[i] = v * 100 + visits;
}

struct Span {
  int sum;
  double mean;
};

__device__ Span halves(const int *values, int n) {
  if (n == 1) return {values[0], double(values[0])};
  int copy[8];
  for (int k = 0; k < n; k++) copy[k] = values[n - 1 - k] + k;
  Span left = halves(copy, n / 2), right = halves(copy + n / 2, n - n / 2);
  return {left.sum + right.sum, (left.mean + right.mean) / 2};
}

__global__ void recursion_with_frames(const int *a, double *result) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  Span span = halves(a + i, a[i] % 8 + 1);
  result[i] = span.sum + span.mean;
}

__shared__ int tile[256];

__device__ int chase(int at, int depth) {
  return depth == 0 ? tile[threadIdx.x] : 2 * chase(tile[at] % blockDim.x, depth - 1) - tile[at];
}

__global__ void recursion_reads_shared_memory(const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  tile[threadIdx.x] = a[i];
  __syncthreads();
  out[i] = chase(threadIdx.x, a[i] % 4);
}

__device__ int recursive_scan(int v, int gap) {
  __shared__ int sums[256];
  if (gap >= blockDim.x) return v;
  sums[threadIdx.x] = v;
  __syncthreads();
  int earlier = threadIdx.x >= gap ? sums[threadIdx.x - gap] : 0;
  __syncthreads();
  int total = recursive_scan(v + earlier, 2 * gap);
  return total + __syncthreads_count(earlier & 1);
}

__global__ void recursion_with_barriers(const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = recursive_scan(a[i], 1);
}

__device__ int butterfly(int v, int bit) {
  if (bit == 0) return v;
  int inner = butterfly(v + threadIdx.x, bit / 2);
  return inner + __shfl_xor_sync(~0u, inner, bit);
}

__global__ void recursion_with_shuffles(const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = butterfly(a[i], 16);
}

using Operation = int (*)(int, int);
__device__ int add(int p, int q) { return p + q; }
__device__ int subtract(int p, int q) { return p - q; }
__device__ int add_index(int p, int) { return p + threadIdx.x + 1000 * blockIdx.x; }
__device__ Operation operations[] = {add, subtract, add_index, nullptr};

__global__ void function_pointers(const int *a, int chosen, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  Operation own = operations[a[i] % 4],
            local = a[i] & 4 ? subtract : +[](int p, int q) { return p * q; };
  int v = operations[chosen](1, 2);
  if (own) v += own(a[i], i);
  out[i] = local(v, 3) + (own == add);
}

__device__ int rotate(int v) {
  tile[threadIdx.x] = v;
  __syncthreads();
  v = tile[(threadIdx.x + 1) % blockDim.x];
  __syncthreads();
  return v;
}
__device__ int twice(int v) { return 2 * v; }
__device__ int (*stages[])(int) = {rotate, twice};

__global__ void barrier_behind_a_pointer(const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, v = a[i];
  for (int k = 0; k < 3; k++) v = stages[(k + blockIdx.x) % 2](v) + 1;
  out[i] = v;
}

struct Shape {
  __device__ virtual int area() const = 0;
  __device__ virtual void grow(int) {}
  __device__ virtual ~Shape() {}
};
struct Labelled {
  int label = 7;
  __device__ virtual int describe() { return label; }
};
struct Square : Shape {
  int side;
  __device__ Square(int side) : side(side) {}
  __device__ int area() const override { return side * side; }
  __device__ void grow(int by) override { side += by; }
};
struct Strip : Labelled, Shape {
  int *destroyed;
  __device__ Strip(int *destroyed) : destroyed(destroyed) {}
  __device__ int area() const override { return label * threadIdx.x; }
  __device__ int describe() override { return -area(); }
  __device__ ~Strip() override { ++*destroyed; }
};

__global__ void virtual_calls(const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  Square square(a[i] % 20);
  Strip strip(out + 1000 + i);
  Labelled plain;
  Shape *shape = a[i] & 1 ? (Shape *)&square : &strip;
  Labelled &labelled = a[i] & 2 ? plain : strip;
  shape->grow(3);
  int (Shape::*measure)() const = &Shape::area;
  out[i] = (shape->*measure)() + 10000 * labelled.describe();
}

__global__ void objects_on_the_heap(const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  Shape *shape = a[i] % 3 ? (Shape *)new Square(i) : new Strip(out + 1000 + i);
  __syncthreads();
  out[i] = shape->area();
  delete shape;
}

}  // namespace kernels

#ifndef TWIN
#define TWIN "calls.cu"
#include "check.h"

int main() {
  CHECK_SIZES(recursion, m->a, 7, m->out);
  CHECK_SIZES(recursion_with_frames, m->a, m->d);
  CHECK_SIZES(recursion_reads_shared_memory, m->a, m->out);
  CHECK_SIZES(recursion_with_barriers, m->a, m->out);
  CHECK(recursion_with_shuffles, 3, 96, m->a, m->out);
  CHECK_SIZES(function_pointers, m->a, 2, m->out);
  CHECK_SIZES(barrier_behind_a_pointer, m->a, m->out);
  CHECK_SIZES(virtual_calls, m->a, m->out);
  CHECK_SIZES(objects_on_the_heap, m->a, m->out);
  return finish();
}
#endif
