// Compares each kernel of a program with its host twin: the same text, compiled as ordinary C++.
//
// A program defines its kernels in `namespace kernels`. Under `#ifndef TWIN` it then names itself
// in TWIN, includes this file, which reads the program again, and calls CHECK from main.
//
// Arguments point into `m`, all of which is compared, so a stray write shows. Floating-point inputs
// are small multiples of 1/4, so results are exact with or without contraction. The twin runs its
// threads in both orders, so a kernel with a race is unlikely to pass by luck.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "host_threads.h"

#undef __global__
#undef __device__
#undef __host__
#undef __constant__
#undef __managed__
#undef __shared__
#undef __launch_bounds__
#define __global__
#define __device__
#define __host__
#define __constant__
#define __managed__
#define __shared__ thread_local  // like `static`, but it may follow `extern`
#define __launch_bounds__(...)

constexpr int DYNAMIC_SHARED_BYTES = 16384;

namespace twin {
namespace kernels {
alignas(16) thread_local unsigned char dynamic_shared[DYNAMIC_SHARED_BYTES];
}
#include TWIN
}  // namespace twin

constexpr int N = 8192;

struct alignas(256) Memory {
  int a[N];      // 0 to 999
  int b[N];      // -500 to 499
  int order[N];  // a permutation of 0 to N - 1
  int zeros[N];
  int out[N];        // -7
  float x[N], y[N];  // -2 to 2
  double d[N];       // -2 to 2
  unsigned long long wide[N];
  unsigned char bytes[N];
};

// Each array is an allocation of its own, so that a kernel's version for arguments that do not
// overlap is tested too.
static struct Arrays {
  int *a, *b, *order, *zeros, *out;
  float *x, *y;
  double *d;
  unsigned long long *wide;
  unsigned char *bytes;
} *m;
#define EACH_ARRAY(DO) DO(a) DO(b) DO(order) DO(zeros) DO(out) DO(x) DO(y) DO(d) DO(wide) DO(bytes)

static Memory initial, actual, expected;
static int failures;

static void fill_initial() {
  unsigned long long state = 1;
  auto next = [&] {
    return (state = state * 6364136223846793005ull + 1442695040888963407ull) >> 33;
  };
  for (int i = 0; i < N; i++) {
    initial.a[i] = next() % 1000;
    initial.b[i] = int(next() % 1000) - 500;
    int other = next() % (i + 1);
    initial.order[i] = initial.order[other];
    initial.order[other] = i;
    initial.out[i] = -7;
    initial.x[i] = (int(next() % 17) - 8) / 4.0f;
    initial.y[i] = (int(next() % 17) - 8) / 4.0f;
    initial.d[i] = (int(next() % 17) - 8) / 4.0;
    initial.bytes[i] = next();
    initial.wide[i] = state;
  }
}

template <class T> static bool same(const char *name, const T *got, const T *wanted) {
  for (int i = 0; i < N; i++) {
    if (!memcmp(got + i, wanted + i, sizeof(T))) continue;
    printf("%s[%d] is %.20Lg, not %.20Lg: ", name, i, (long double)got[i], (long double)wanted[i]);
    return false;
  }
  return true;
}

static void require(cudaError_t status, const char *kernel) {
  if (status == cudaSuccess) return;
  printf("%s: %s\n", kernel, cudaGetErrorString(status));
  exit(1);
}

static void compare(const char *kernel, dim3 grid, dim3 block, twin::Call launch, twin::Call body) {
#define ALLOCATE(field) \
  require(cudaMalloc(&device.field, sizeof initial.field), kernel), host.field = expected.field;
#define COPY(to, from) require(cudaMemcpy(to, from, N * sizeof *to, cudaMemcpyDefault), kernel);
#define UPLOAD(field) COPY(device.field, initial.field)
#define DOWNLOAD(field) COPY(actual.field, device.field)
  static Arrays device, host;
  if (!device.a) {
    fill_initial();
    EACH_ARRAY(ALLOCATE)
  }
  for (int reversed = 0; reversed < 2; reversed++) {
    m = &device;
    EACH_ARRAY(UPLOAD)
    launch();
    require(cudaGetLastError(), kernel);
    EACH_ARRAY(DOWNLOAD)

    m = &host;
    expected = initial;
    twin::run_grid(grid, block, reversed, body);

#define SAME(field) same(#field, actual.field, expected.field)
    if (!memcmp(&expected, &initial, sizeof(Memory)))
      printf("nothing is written: ");
    else if (SAME(a) && SAME(b) && SAME(order) && SAME(zeros) && SAME(out) && SAME(x) && SAME(y) &&
             SAME(d) && SAME(wide) && SAME(bytes))
      continue;
    printf("%s, block %u x %u x %u\n", kernel, block.x, block.y, block.z);
    fflush(stdout);
    failures++;
  }
}

// Hides a size from the compiler, which otherwise specialises the kernel for it.
static unsigned at_run_time(unsigned size) {
  volatile unsigned hidden = size;
  return hidden;
}

#define CHECK_SHARED(kernel, grid, block, shared_bytes, ...) \
  compare(                                                   \
      #kernel "(" #__VA_ARGS__ ")", grid, block,             \
      [&] {                                                  \
        using namespace ::kernels;                           \
        kernel<<<grid, block, shared_bytes>>>(__VA_ARGS__);  \
      },                                                     \
      [&] {                                                  \
        using namespace twin::kernels;                       \
        kernel(__VA_ARGS__);                                 \
      })

#define CHECK(kernel, grid, block, ...) CHECK_SHARED(kernel, grid, block, 0, __VA_ARGS__)

// Three blocks of a constant 80 threads, then of sizes up to 250 that are known only at run time.
#define CHECK_SIZES(kernel, ...)                                                      \
  do {                                                                                \
    CHECK(kernel, 3, 80, __VA_ARGS__);                                                \
    const unsigned sizes[] = {1, 7, 33, 64, 250};                                     \
    for (unsigned size : sizes) CHECK(kernel, 3, at_run_time(size), __VA_ARGS__);     \
  } while (0)

static int finish() {
  if (!failures) puts("ok");
  return failures != 0;
}
