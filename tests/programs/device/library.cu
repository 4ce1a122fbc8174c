// Qualifiers, vector types, builtin variables, cache hints, the heap, complex numbers and the
// constants; and that CUDA's functions live beside a program's own and the standard library's.
#include <algorithm>
#include <cassert>
#include <complex>
#include <memory>

#include <cuComplex.h>
#include <device_launch_parameters.h>
#include <math_constants.h>

#include "check.h"

using namespace std;

#if !defined(__CUDACC__) || !defined(__NVCC__) || __CUDACC_VER_MAJOR__ < 12
#error "the compiler's macros are missing"
#endif

#define LAYOUT(T, size, alignment) static_assert(sizeof(T) == size && alignof(T) == alignment, #T)
LAYOUT(char1, 1, 1);
LAYOUT(uchar2, 2, 2);
LAYOUT(char3, 3, 1);
LAYOUT(uchar4, 4, 4);
LAYOUT(short2, 4, 4);
LAYOUT(ushort3, 6, 2);
LAYOUT(short4, 8, 8);
LAYOUT(int2, 8, 8);
LAYOUT(uint3, 12, 4);
LAYOUT(int4, 16, 16);
LAYOUT(float2, 8, 8);
LAYOUT(float3, 12, 4);
LAYOUT(float4, 16, 16);
LAYOUT(long2, 16, 16);
LAYOUT(ulonglong3, 24, 8);
LAYOUT(double2, 16, 16);
LAYOUT(double4, 32, 16);
LAYOUT(dim3, 12, 4);
static_assert(dim3(4, 5).y == 5 && dim3(4).z == 1, "dim3 is a literal type");

struct __align__(32) Settings {
  int scale;
};
LAYOUT(Settings, 32, 32);

__managed__ int managed = 5;
__constant__ float4 weights = {1, 2, 3, CUDART_PI_F};

__device__ __noinline__ int linear(dim3 index, const uint3 &size) {
  return (index.z * size.y + index.y) * size.x + index.x;
}
__device__ __forceinline__ int volume(dim3 size) { return size.x * size.y * size.z; }

__global__ void __launch_bounds__(24, 1)
    place(const __grid_constant__ Settings settings, uint3 *out) {
  int i = linear(blockIdx, gridDim) * volume(blockDim) + linear(threadIdx, blockDim);
  uint3 thread = threadIdx;
  out[i] =
      make_uint3(thread.x + 10 * thread.y + 100 * thread.z, i * settings.scale, warpSize + managed);
}

void check_builtin_variables() {
  uint3 *out = zeroed<uint3>(24 * 12);
  managed += 2;
  place<<<dim3(3, 2, 2), dim3(4, 3, 2)>>>(Settings{3}, out);
  wait_for_kernels();
  for (unsigned i = 0; i < 24 * 12; i++)
    CHECK(out[i].x == i % 4 + i / 4 % 3 * 10 + i / 12 % 2 * 100 && out[i].y == 3 * i &&
          out[i].z == 39);
}

template <class T> __global__ void hinted(const T *__restrict__ in, T *out) {
  in += 6 * threadIdx.x, out += 6 * threadIdx.x;
  __stwb(out, __ldg(in));
  __stcg(out + 1, __ldca(in + 1));
  __stcs(out + 2, __ldcg(in + 2));
  __stwt(out + 3, __ldcs(in + 3));
  out[4] = __ldlu(in + 4);
  out[5] = __ldcv(in + 5);
}

template <class T> void check_hints() {
  T *in = zeroed<T>(6 * 20), *out = zeroed<T>(6 * 20);
  generate((char *)in, (char *)(in + 6 * 20), [] { return random_bits() % 64; });
  hinted<<<1, 20>>>(in, out);
  wait_for_kernels();
  CHECK(memcmp(in, out, 6 * 20 * sizeof(T)) == 0);
}

struct Shape {
  __device__ virtual int area() const = 0;
  __device__ virtual ~Shape() {}
};
struct Square : Shape {
  int side, *destroyed;
  __device__ Square(int side, int *destroyed) : side(side), destroyed(destroyed) {}
  __device__ int area() const override { return side * side; }
  __device__ ~Square() { ++*destroyed; }
};

__global__ void heap(int4 *out) {
  int t = threadIdx.x;
  int4 &result = out[t];
  Shape *shape = new Square(t, &result.w);
  alignas(Square) char buffer[sizeof(Square)];
  Shape *placed = new (buffer) Square(2, &result.w);
  result.x = shape->area() + placed->area();
  delete shape;
  placed->~Shape();

  int *ones = (int *)malloc((t + 1) * sizeof(int)), *copy = new int[t + 1];
  assert(ones && copy);
  memset(ones, 1, (t + 1) * sizeof(int));
  std::memcpy(copy, ones, (t + 1) * sizeof(int));
  result.y = copy[t];
  free(ones);
  delete[] copy;

  long long start = clock64();
  __nanosleep(100);
  result.z = clock64() > start && printf("%.0s", "") >= 0;
}

void check_heap() {
  int4 *out = zeroed<int4>(40);
  heap<<<1, 40>>>(out);
  wait_for_kernels();
  for (int t = 0; t < 40; t++)
    CHECK(out[t].x == t * t + 4 && out[t].y == 0x01010101 && out[t].z == 1 && out[t].w == 2);
}

__global__ void complex_numbers(cuDoubleComplex a, cuDoubleComplex b, cuDoubleComplex *out) {
  *out++ = cuCfma(a, cuConj(b), cuCsub(cuCadd(a, a), b));
  *out++ =
      cuCdiv(cuCmul(a, make_cuDoubleComplex(1e200, 0)), make_double2(b.x * 1e200, b.y * 1e200));
  *out++ = cuComplexFloatToDouble(make_cuComplex(cuCabsf(cuComplexDoubleToFloat(a)), cuCimag(a)));
#ifdef __POLYLIFT__
  complex<double> x(a.x, a.y), y(b.x, b.y), *more = (complex<double> *)out;
  *more++ = x * y + 1.0;
  *more++ = (x * 1e200) / (y * 1e200);
  *more++ = complex<float>(x) / complex<float>(y);
  *more++ = exp(y) + sqrt(x) + abs(x);
  *more++ =
      isinf((complex<double>(CUDART_INF, CUDART_NAN) * y).real()) + isinf((x / (y - y)).imag());
#endif
}

void check_complex_numbers() {
  cuDoubleComplex *out = zeroed<cuDoubleComplex>(8);
  complex_numbers<<<1, 1>>>(make_double2(3, 4), make_double2(1, -2), out);
  wait_for_kernels();
  const complex<double> expected[] = {
      {0, 20},  {-1, 2}, {5, 4},
#ifdef __POLYLIFT__
      {12, -2}, {-1, 2}, {-1, 2}, {M_E * cos(2) + 7, 1 - M_E * sin(2)},
      2
#endif
  };
  for (complex<double> z : expected) {
    EXPECT(hypot(out->x - z.real(), out->y - z.imag()) < 1e-6, "(%g, %g) is not (%g, %g)", out->x,
           out->y, z.real(), z.imag());
    out++;
  }
}

// What programs define for themselves: other overloads, generic fallbacks, and functions that an
// older GPU or toolkit lacked.
template <class T> __host__ __device__ T max(T a, T b, T c) { return max(a, max(b, c)); }
template <class T> __device__ T atomicAdd(T *address, T value) { return *address += 100 * value; }
template <class T> __device__ T __ldg(const T *address) { return *address; }
__device__ float atomicMax(float *address, float value) {
  return __int_as_float(atomicMax((int *)address, __float_as_int(value)));
}
__device__ float2 __shfl_down_sync(unsigned members, float2 v, int delta) {
  return make_float2(__shfl_down_sync(members, v.x, delta), __shfl_down_sync(members, v.y, delta));
}
#ifdef __POLYLIFT__
__device__ double atomicAdd(double *address, double value) { return *address += 2 * value; }
const double replaced_sum = 2;
#else
const double replaced_sum = 1;
#endif
extern "C" double erf(double);

struct Overloads {
  int builtin;
  short generic;
  double replaced;
  float largest;
};
__global__ void overloads(Overloads *out) {
  atomicAdd(&out->builtin, max(1, 3, 2));
  atomicAdd(&out->generic, (short)1);
  atomicAdd(&out->replaced, 1.0);
  atomicMax(&out->largest,
            __shfl_down_sync(1, make_float2(weights.z, 0), 0).x + __ldg(out).builtin);
}

void check_overloads() {
  Overloads *out = zeroed<Overloads>(1);
  overloads<<<1, 1>>>(out);
  wait_for_kernels();
  CHECK(out->builtin == 3 && out->generic == 100 && out->replaced == replaced_sum &&
        out->largest == 6);

  float squares[] = {4, 9};
  transform(squares, squares + 2, squares, sqrtf);
  unique_ptr<void, decltype(&free)> owner(malloc(1), &free);
  CHECK(squares[1] == 3 && owner && erf(0.0) == 0);
  CHECK(min(3, 2) == 2 && max<double>(1, 2) / 4 == 0.5);
}

int main() {
  check_builtin_variables();
  check_hints<char>();
  check_hints<short2>();
  check_hints<double>();
  check_hints<float4>();
  check_heap();
  check_complex_numbers();
  check_overloads();
  CHECK(CUDART_PI == M_PI && CUDART_PI_F == (float)M_PI && CUDART_L2E == M_LOG2E &&
        CUDART_LNT == M_LN10);
  // Two doubles hold 106 bits, and a long double 113 on AArch64.
  CHECK(fabsl(CUDART_LN2_HI + (long double)CUDART_LN2_LO - M_LN2l) < 0x1p-104L);
  return finish();
}
