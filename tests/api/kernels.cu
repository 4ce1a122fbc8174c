// The kernels that the Python API's tests launch.
#include <cassert>

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

__global__ void saxpy(int n, float a, const float *x, float *y) {
  if (int i = INDEX; i < n) y[i] = a * x[i] + y[i];
}

__global__ void scalars(double *out, bool flag, signed char tiny, unsigned short small,
                        long long large, size_t size, float single, double precise) {
  double values[] = {double(flag),  double(tiny), double(small), double(large),
                     double(size), single,       precise};
  for (int i = 0; i < 7; i++) out[i] = values[i];
}

struct Particle {
  char tag;
  double mass;
  float position[3];
};

__global__ void move(Particle *particles, Particle by) {
  Particle &p = particles[INDEX];
  p.tag += by.tag;
  p.mass *= by.mass;
  for (int axis = 0; axis < 3; axis++) p.position[axis] += by.position[axis];
}

__global__ void reverse(float4 *v) { v[INDEX] = {v[INDEX].w, v[INDEX].z, v[INDEX].y, v[INDEX].x}; }

__global__ void first_byte(void *data, int *optional) {
  *(char *)data = optional ? *optional : 99;
}

__global__ void shape(unsigned *out) {
  unsigned sizes[] = {gridDim.x, gridDim.y, gridDim.z, blockDim.x, blockDim.y, blockDim.z};
  for (int i = 0; i < 6; i++) out[i] = sizes[i];
}

// Right only if `sum` is read again after each store, when the two overlap.
__global__ void accumulate(int *sum, const int *values, int n) {
  for (int i = 0; i < n; i++) sum[INDEX] += values[i];
}

__global__ void mirror(int *x) {
  extern __shared__ int buffer[];
  buffer[threadIdx.x] = x[INDEX];
  __syncthreads();
  x[INDEX] = buffer[blockDim.x - 1 - threadIdx.x];
}

__global__ void wait_for(volatile int *flags) {
  flags[0] = 1;
  while (!flags[1]) {}
}

__global__ void require_positive(int value) { assert(value > 0); }

namespace outer::inner {
template <class T, unsigned N> __global__ void fill(T *x) { x[INDEX] = N; }
template __global__ void fill<float, 3>(float *);
template __global__ void fill<unsigned, 4>(unsigned *);
__global__ void nested(int *x) { *x = 1; }
}

extern "C" __global__ void plain(int *x) { *x = 2; }
static __global__ void local(int *x) { *x = 3; }
__global__ void overloaded(int *x) { *x = 4; }
__global__ void overloaded(float *x) { *x = 5; }
