// What the speed passes must get right at the edges of memory, of tables and of number ranges.
#include <sys/mman.h>

#include <cassert>
#include <cmath>
#include <cstdio>
#include <vector>

__global__ void copy_marked(const char *in, const uchar4 *pixels, const int *marks, char *out,
                            int shift) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (marks[i]) out[i + shift] = in[i + shift] + pixels[i + shift].y;
}

// Idle lanes point into pages that cannot be read or written.
static void idle_lanes_touch_nothing() {
  const int page = 1 << 16, threads = 256;
  char *pages = (char *)mmap(nullptr, 7 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char *in = pages + page, *pixels = pages + 3 * page, *out = pages + 5 * page;
  for (char *start : {in, pixels, out}) mprotect(start, page, PROT_READ | PROT_WRITE);
  memset(in, 3, page), memset(pixels, 4, page);
  std::vector<int> marks(threads);
  for (int count : {1, 13, 70}) {
    for (int i = 0; i < threads; i++) marks[i] = i < count;
    copy_marked<<<1, threads>>>(in + page - count, (uchar4 *)(pixels + page) - count, marks.data(),
                                out + page - count, 0);
    assert(out[page - 1] == 7 && out[page - count] == 7 && out[page - count - 1] == 0);
    for (int i = 0; i < threads; i++) marks[i] = i >= threads - count;
    copy_marked<<<1, threads>>>(in, (uchar4 *)pixels, marks.data(), out, count - threads);
    assert(out[0] == 7 && out[count - 1] == 7 && out[count] == 0);
  }
}

struct Bin {
  int count;
  float sum;
};

__global__ void deposit(Bin *bins, float *rows, unsigned size) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x, at = i / 3 * 2654435761u % size;
  atomicAdd(&bins[at].count, 1);
  atomicAdd(&bins[at].sum, 0.5f);
  if (i % 5) atomicAdd(&rows[i % size], 1.0f);
}

// The larger arrays do not fit a worker's table of sums.
static void sums_survive_their_table() {
  const unsigned threads = 1 << 21;
  for (unsigned size : {1005u, 700005u}) {
    Bin *bins;
    float *rows;
    cudaMallocManaged(&bins, size * sizeof *bins);
    cudaMallocManaged(&rows, size * sizeof *rows);
    std::vector<int> counts(size), turns(size);
    for (unsigned i = 0; i < size; i++) bins[i] = {}, rows[i] = -0.0f;
    for (unsigned i = 0; i < threads; i++)
      counts[i / 3 * 2654435761u % size] += 2, turns[i % size] += i % 5 ? 2 : 0;
    for (int launch = 0; launch < 2; launch++) deposit<<<threads / 256, 256>>>(bins, rows, size);
    cudaDeviceSynchronize();
    for (unsigned i = 0; i < size; i++) {
      assert(bins[i].count == counts[i] && bins[i].sum == counts[i] / 2.0f);
      assert(rows[i] == turns[i] && std::signbit(rows[i]) == !turns[i]);
    }
  }
}

__global__ void convert(const float *x, const unsigned char *bytes, int4 *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float below = x[i] > 9 ? 9 : x[i];  // which lets a NaN through
  out[i] = {(int)(below < -9 ? -9 : below), (int)fminf(x[i], 9), (int)(bytes[i] * 1e7f),
            (int)(unsigned)(bytes[i] - 255.0f + bytes[0])};
}

// A bound on one side, or one that a NaN passes, does not keep a conversion from saturating.
static void conversions_saturate() {
  float x[64] = {NAN, -1e30f, 1e30f};
  unsigned char bytes[64] = {0, 255, 2};
  int4 out[64];
  convert<<<1, 64>>>(x, bytes, out);
  cudaDeviceSynchronize();
  assert(out[0].x == 0 && out[1].x == -9 && out[2].x == 9);
  assert(out[0].y == 9 && out[1].y == INT_MIN && out[2].y == 9);
  assert(out[1].z == INT_MAX && out[2].z == 20000000 && out[2].w == 0);
}

__global__ void fill(const int *in, int4 *quads, int *out, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
    quads[i] = {i, in[i], -i, 7}, out[i] = in[i] + 1;
}

// They are larger than most caches, so their stores may go past it: aligned, not, and in place.
static void large_results_arrive() {
  const int n = 3000017;
  int *in, *out;
  int4 *quads;
  cudaMallocManaged(&in, n * sizeof *in);
  cudaMallocManaged(&out, (n + 1) * sizeof *out);
  cudaMallocManaged(&quads, n * sizeof *quads);
  for (int *to : {out, out + 1, in}) {
    for (int i = 0; i < n; i++) in[i] = 3 * i, quads[i] = {};
    fill<<<300, 256>>>(in, quads, to, n);
    cudaDeviceSynchronize();
    for (int i = 0; i < n; i++) {
      int4 q = quads[i];
      assert(to[i] == 3 * i + 1 && q.x == i && q.y == 3 * i && q.z == -i && q.w == 7);
    }
  }
}

__global__ void copy_rows(const char *in, char *out, unsigned first, unsigned pitch) {
  unsigned t = threadIdx.x;
  out[t] = in[first + t / 4 * pitch + t % 4];
}

// An unsigned index goes from the last byte of 4 GiB to the first, in the middle of a row.
static void indices_wrap_within_a_row() {
  const size_t size = (1ul << 32) + 4096;
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  char *in = (char *)mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, -1, 0), out[64];
  assert(in != MAP_FAILED);
  for (unsigned i = -256; i != 256; i++) in[i] = 1 + i % 101;
  for (unsigned first : {-2u, -21u, -100u}) {
    copy_rows<<<1, 64>>>(in, out, first, 10);
    for (unsigned t = 0; t < 64; t++) assert(out[t] == in[first + t / 4 * 10 + t % 4]);
  }
}

int main() {
  indices_wrap_within_a_row();
  large_results_arrive();
  idle_lanes_touch_nothing();
  sums_survive_their_table();
  conversions_saturate();
  puts("ok");
}
