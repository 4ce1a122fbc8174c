// Products on tensor cores, as their users write them: tiles are loaded from shared memory, and
// each element of a fragment is where PTX's manual puts it.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdio>

#define SHARED(pointer) "r"((unsigned)__cvta_generic_to_shared(pointer))

// Small integers, so that every format holds them and every sum is exact.
__host__ __device__ int a_at(int row, int k) { return (row * 7 + k * 3 + row * k) % 11 - 5; }
__host__ __device__ int b_at(int k, int column) { return (k * 5 + column * (k + 2)) % 13; }
__host__ __device__ int c_at(int row, int column) { return row * 8 + column; }

using Tile = float (*)[8];

template <class T> __device__ void start(T (&c)[4]) {
  for (int i = 0; i < 4; i++) c[i] = c_at(threadIdx.x / 4 + i / 2 * 8, threadIdx.x % 4 * 2 + i % 2);
}
template <class T> __device__ void finish(Tile out, const T (&d)[4]) {
  for (int i = 0; i < 4; i++) out[threadIdx.x / 4 + i / 2 * 8][threadIdx.x % 4 * 2 + i % 2] = d[i];
}

__global__ void halves(Tile out, Tile narrow, int *moved) {
  __shared__ __align__(16) half a_tile[16][24], b_tile[16][8];
  int t = threadIdx.x;
  for (int i = 0; i < 8; i++) a_tile[t / 2][t % 2 * 8 + i] = a_at(t / 2, t % 2 * 8 + i);
  for (int i = 0; i < 4; i++) b_tile[t / 2][t % 2 * 4 + i] = b_at(t / 2, t % 2 * 4 + i);
  __syncthreads();
  unsigned a[4], b[2];
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3])
               : SHARED(&a_tile[t % 16][t / 16 * 8]));
  asm volatile("ldmatrix.sync.aligned.x2.trans.m8n8.b16 {%0, %1}, [%2];"
               : "=r"(b[0]), "=r"(b[1])
               : "l"(t < 16 ? b_tile[t] : nullptr));
  float c[4];
  start(c);
  half2 pairs[2] = {__floats2half2_rn(c[0], c[1]), __floats2half2_rn(c[2], c[3])};
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
  finish(out, c);

  unsigned *d = (unsigned *)pairs;
  asm("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3}, {%4}, {%0, %1};"
      : "+r"(d[0]), "+r"(d[1])
      : "r"(a[0]), "r"(a[1]), "r"(b[0]));
  asm volatile("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1, %2};" ::SHARED(b_tile[t % 16]),
               "r"(d[0]), "r"(d[1]) : "memory");
  __syncwarp();
  for (int i = 0; i < 4; i++) narrow[t / 2][t % 2 * 4 + i] = b_tile[t / 2][t % 2 * 4 + i];

  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;"
               : "=r"(moved[t]) : "r"(2 * t | (2 * t + 1) << 16));
}

template <class T, class At> __device__ unsigned word(At at) {
  T elements[4 / sizeof(T)];
  for (int i = 0; i < 4 / sizeof(T); i++) elements[i] = at(threadIdx.x % 4 * (4 / sizeof(T)) + i);
  unsigned bits;
  memcpy(&bits, elements, 4);
  return bits;
}
#define FRAGMENTS(A, B)                                                                          \
  unsigned a[4], b[2];                                                                           \
  const int g = threadIdx.x / 4, width = 16 / sizeof(A);                                         \
  for (int i = 0; i < 4; i++)                                                                    \
    a[i] = word<A>([=](int k) { return a_at(g + i % 2 * 8, k + i / 2 * width); });               \
  for (int i = 0; i < 2; i++) b[i] = word<B>([=](int k) { return b_at(k + i * width, g); });
#define KERNEL(name, form, A, B, Sum, sum)                                                       \
  __global__ void name(Tile out) {                                                               \
    FRAGMENTS(A, B)                                                                              \
    Sum c[4];                                                                                    \
    start(c);                                                                                    \
    asm("mma.sync.aligned." form " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
        : sum(c[0]), sum(c[1]), sum(c[2]), sum(c[3])                                             \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));                     \
    finish(out, c);                                                                              \
  }

KERNEL(brains, "m16n8k16.row.col.f32.bf16.bf16.f32", nv_bfloat16, nv_bfloat16, float, "+f")
KERNEL(tensors, "m16n8k8.row.col.f32.tf32.tf32.f32", float, float, float, "+f")
KERNEL(bytes, "m16n8k32.row.col.satfinite.s32.s8.u8.s32", signed char, unsigned char, int, "+r")

__global__ void doubles(Tile out) {
  int g = threadIdx.x / 4, k = threadIdx.x % 4;
  double c[4], a = a_at(g, k), b = b_at(k, g);
  start(c);
  asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
      : "+d"(c[0]), "+d"(c[1]) : "d"(a), "d"(b));
  finish(out, c);
}

static int failures;

void check(const char *name, Tile out, int rows, int depth) {
  cudaDeviceSynchronize();
  for (int row = 0; row < rows; row++)
    for (int column = 0; column < 8; column++) {
      int sum = c_at(row, column);
      for (int k = 0; k < depth; k++) sum += a_at(row, k) * b_at(k, column);
      if (out[row][column] != sum && !failures++)
        printf("%s [%d][%d]: %g, not %d\n", name, row, column, out[row][column], sum);
    }
}

int main() {
  Tile out;
  int *moved;
  cudaMallocManaged(&out, 32 * sizeof *out);
  cudaMallocManaged(&moved, 32 * sizeof *moved);
  halves<<<1, 32>>>(out, out + 16, moved);
  check("halves", out, 16, 16);
  check("sums of halves", out + 16, 16, 8);
  for (int i = 0; i < 64; i++) failures += ((short *)moved)[i] != i % 8 * 8 + i / 8;
  brains<<<1, 32>>>(out);
  check("brains", out, 16, 16);
  tensors<<<1, 32>>>(out);
  check("tensors", out, 16, 8);
  bytes<<<1, 32>>>(out);
  check("bytes", out, 16, 32);
  doubles<<<1, 32>>>(out);
  check("doubles", out, 8, 4);
  puts(failures ? "failed" : "ok");
  return failures != 0;
}
