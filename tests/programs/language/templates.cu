// Templates, lambdas, operators, references and destructors in device code.
namespace kernels {

struct Sum {
  template <class T> __device__ T operator()(T p, T q) const { return p + q; }
};
struct Largest {
  template <class T> __device__ T operator()(T p, T q) const { return p < q ? q : p; }
};

// Each instantiation has its own shared array.
template <int SIZE, class T, class Combine> __device__ T block_reduce(T v, Combine combine) {
  __shared__ T partial[SIZE];
  partial[threadIdx.x] = v;
#pragma unroll
  for (int gap = SIZE / 2; gap > 0; gap /= 2) {
    __syncthreads();
    if (threadIdx.x < gap)
      partial[threadIdx.x] = combine(partial[threadIdx.x], partial[threadIdx.x + gap]);
  }
  __syncthreads();
  return partial[0];
}

template <int SIZE, class T> __global__ void centre(T *values) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  T v = values[i];
  T sum = block_reduce<SIZE>(v, Sum{});
  values[i] = v * block_reduce<SIZE>(v, Largest{}) - sum;
}

struct Affine {
  float scale, shift;
  __device__ float operator()(float v) const { return scale * v + shift; }
};

template <class F, class... Sources> __global__ void map_sum(F f, float *y, Sources... sources) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = (f(sources[i]) + ...);
}

template <class F> __device__ void repeat(int n, F &&body) {
  for (int k = 0; k < n; k++)
    if (!body(k)) return;
}

__global__ void lambdas(const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, sum = 0;
  auto next = [at = i, a]() mutable { return a[at++]; };
  auto scaled = [&](auto factor) { return [=](int v) { return v * factor + i; }; };
  repeat(a[i] % 7, [&](int k) {
    int v = next();
    sum += k & 1 ? scaled(2)(v) : int(scaled(0.5)(v));
    return v > 100;
  });
  auto fork = next;
  fork();
  out[i] = sum + next() - fork();
}

__global__ void barrier_in_a_lambda(const int *a, int *out) {
  __shared__ int ring[256];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + threadIdx.x, v = a[i];
  repeat(3, [&](int k) {
    ring[t] = v;
    __syncthreads();
    v += ring[(t + k + 1) % blockDim.x];
    __syncthreads();
    return true;
  });
  out[i] = v;
}

template <class T, int SIZE> struct Vector {
  T items[SIZE];
  __device__ T &operator[](int k) { return items[k]; }
  __device__ T *begin() { return items; }
  __device__ T *end() { return items + SIZE; }
  __device__ friend Vector operator*(Vector v, T factor) {
    for (T &item : v) item *= factor;
    return v;
  }
};

template <int POWER, class T> __device__ constexpr T raised(T v) {
  if constexpr (POWER == 0)
    return 1;
  else
    return v * raised<POWER - 1>(v);
}

struct Division {
  int quotient, remainder;
};
__device__ Division divide(int p, int q = 7) { return {p / q, p % q}; }
enum class Axis : unsigned char { x, y, z };

__global__ void value_classes(const float *x, const int *a, Axis axis, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  auto [quotient, remainder] = divide(a[i]);
  auto v = Vector<float, 3>{{x[i], x[i + 1], raised<3>(x[i])}} * float(remainder);
  v[quotient % 3] += raised<4>(2);
  y[i] = v[int(axis)] - v[0];
}

struct Scope {
  unsigned &trace;
  unsigned digit;
  __device__ ~Scope() { trace = trace * 5 + digit; }
};

__device__ void leave_scopes(const int *a, unsigned &trace) {
  Scope outer{trace, 1};
  for (int k = 0; k < 5; k++) {
    Scope loop{trace, 2};
    if (a[k] % 4 == 0) continue;
    Scope inner{trace, 3};
    if (a[k] % 7 == 1) break;
    if (a[k] % 7 == 2) return;
  }
  Scope last{trace, 4};
}

__global__ void destructors(const int *a, unsigned *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned trace = 0;
  leave_scopes(a + i, trace);
  out[i] = trace;
}

__global__ void overloaded(int *values) { values[blockIdx.x * blockDim.x + threadIdx.x] += 1; }
__global__ void overloaded(float *values) { values[blockIdx.x * blockDim.x + threadIdx.x] *= 3; }

namespace {
template <bool NEGATE> __global__ void internal(int *values) {
  int &v = values[blockIdx.x * blockDim.x + threadIdx.x];
  v = NEGATE ? -v - 1 : v + 1;
}
}  // namespace

}  // namespace kernels

#ifndef TWIN
#define TWIN "templates.cu"
#include "check.h"

int main() {
  CHECK((centre<64, int>), 3, 64, m->b);
  CHECK((centre<8, double>), 3, 8, m->d);
  CHECK_SIZES(map_sum, Affine{2, 0.5f}, m->y, m->x, m->a, m->bytes);
  CHECK_SIZES(lambdas, m->a, m->out);
  CHECK_SIZES(barrier_in_a_lambda, m->a, m->out);
  CHECK_SIZES(value_classes, m->x, m->a, Axis::z, m->y);
  CHECK_SIZES(destructors, m->a, (unsigned *)m->out);
  CHECK(overloaded, 3, 80, m->a);
  CHECK(overloaded, 3, 50, m->x);
  CHECK(internal<true>, 3, 80, m->a);
  CHECK(internal<false>, 3, 80, m->a);
  return finish();
}
#endif
