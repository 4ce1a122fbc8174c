// What programs take for granted of NVIDIA's headers: those that they bring in, the guards that
// error checkers test for, the names that they leave free, and a few spellings.
#define M 16
#define N 16
#define K 16
#define real float
#define Real double
#define Complex float2

#include <cooperative_groups.h>
#include <cuComplex.h>
#include <cuda.h>
#include <cudaProfiler.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cufftXt.h>
#include <curand_kernel.h>
#include <mma.h>
#include <nvtx3/nvToolsExt.h>

#ifndef _CUFFT_H_
#error "a checker would have no names for cuFFT's errors"
#endif

static_assert(CUDA_ERROR_INVALID_PTX == 218 && CUDA_ERROR_MISALIGNED_ADDRESS == 716, "");
static_assert(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH == 22, "");

struct __align__(16) Results {
  uint64_t words[2];
  half2 halves, from_raw;
  nv_bfloat162 brains;
  int odd;
  float largest;
};

__global__ void fill(Results *out, half h, nv_bfloat16 b) {
  int odd = syncthreads_count(threadIdx.x % 2);
  if (threadIdx.x) return;
  uint64_t low, high;
  asm volatile("ld.relaxed.gpu.v2.u64 {%0, %1}, [%2];" : "=l"(low), "=l"(high) : "l"(out->words));
  asm volatile("st.volatile.v2.u64 [%0], {%1, %2};" ::"l"(out->words), "l"(high), "l"(low));
  out->halves = {h, -h};
  out->from_raw = __half2_raw(out->halves);
  out->brains = {b, b + b};
  out->odd = odd;
  out->largest = FLT_MAX;
}

struct alignas(128) Line {
  int first;
};

// The compiler's own bfloat16. A copy keeps even the bits of a signalling NaN.
__global__ void builtin_types(unsigned short *bits, double wide, int choice) {
  __bf16 *brains = (__bf16 *)bits, copied = brains[choice];
  brains[2] = choice ? brains[3] : copied;
  brains[3] = (__bf16)(float)wide;
  brains[4] = (__bf16)wide;
  Line *lines = new Line[2], *line = new Line{7};
  bits[5] = (size_t)lines % 128 + (size_t)line % 128 + line->first;
  delete[] lines;
  delete line;
}

int main() {
  auto start = std::chrono::steady_clock::now();
  Results *out;
  cudaMallocManaged(&out, sizeof *out);
  out->words[0] = 1, out->words[1] = UINT64_MAX;
  fill<<<1, 7>>>(out, 1.5f, 3.0f);
  cudaDeviceSynchronize();
  assert(out->words[0] == UINT64_MAX && out->words[1] == 1);
  assert((float)out->from_raw.x == 1.5f && (float)out->from_raw.y == -1.5f);
  assert((float)out->brains.x == 3 && (float)out->brains.y == 6);
  assert(out->odd == 3 && out->largest == FLT_MAX);
  assert(access("/", F_OK) == 0 && start <= std::chrono::steady_clock::now());
  // The first word of Philox4x32-10's published answer for zeros.
  assert(curand_Philox4x32_10(uint4{}, uint2{}).x == 0x6627e8d5);
  assert(_curand_uniform(1u << 31) == 0.5f && CURAND_2POW32_INV == 0x1p-32f);
  unsigned short *bits;
  cudaMallocManaged(&bits, 6 * sizeof *bits);
  bits[0] = 0x7f81;
  builtin_types<<<1, 1>>>(bits, 1 + 0x1p-8 + 0x1p-40, 0); // as a float, it is a tie
  cudaDeviceSynchronize();
  assert(bits[2] == 0x7f81 && bits[3] == 0x3f80 && bits[4] == 0x3f81 && bits[5] == 7);
  assert(cuProfilerStop() == CUDA_SUCCESS);
  std::puts("ok");
}
