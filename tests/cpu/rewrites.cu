// Kernels in the shapes that the speed passes look for. As in decisions.cu, a comment gives the
// remarks that each must get; the program compares each with its host twin.
#include <initializer_list>

namespace kernels {

// simd: array-transposed sums-split
__global__ void squares(const float *a, const float *b, float *out, int depth) {
  __shared__ float left[64 * 4], right[4 * 64];
  int t = threadIdx.x, tx = t % 16, ty = t / 16;
  float sums[4][4] = {};
  for (int base = 0; base < depth; base++) {
    left[t] = a[base * 256 + t];
    right[t] = b[base * 256 + t + blockIdx.x];
    __syncthreads();
    for (int k = 0; k < 4; k++)
      for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++)
          sums[i][j] += left[(ty * 4 + i) * 4 + k] * right[k * 64 + tx * 4 + j];
    __syncthreads();
  }
  for (int i = 0; i < 4; i++)
    for (int j = 0; j < 4; j++) out[blockIdx.x * 4096 + (ty * 4 + i) * 64 + tx * 4 + j] = sums[i][j];
}

// simd: array-transposed
__global__ void columns(const int *a, int *out) {
  __shared__ int tile[16][17];
  int x = threadIdx.x, y = threadIdx.y, sum = 0;
  tile[y][x] = a[blockIdx.x * 256 + y * 16 + x];
  __syncthreads();
  for (int k = 0; k < 16; k++) sum += tile[x][k] * tile[y][k] + tile[3][a[k] % 16];
  out[blockIdx.x * 256 + y * 16 + x] = sum;
}

// simd: guard-folded -masked-loop
__global__ void halo(const int *a, int *out, int n) {
  __shared__ int tile[19][21];
  int total = 0;
  for (int y = threadIdx.y; y < 19; y += 8)
    for (int x = threadIdx.x; x < 21; x += 16) {
      int place = blockIdx.x * 400 + y * 21 + x;
      total += tile[y][x] = place < n ? a[place] : -1;
    }
  __syncthreads();
  int t = threadIdx.y * 16 + threadIdx.x;
  out[blockIdx.x * 256 + t] = tile[threadIdx.y + 11][threadIdx.x + 5] + total;
  if (threadIdx.x > 12) out[blockIdx.x * 256 + 128 + t] = tile[threadIdx.y][threadIdx.x];
  if (t == 0) out[1000 + blockIdx.x] = tile[18][20];
}

// A thread reads its element before it changes it, so the read cannot be made again later.
// simd: vectorised
__global__ void stale(int *a, int *out) {
  __shared__ int last;
  int t = threadIdx.x, old = a[t];
  a[t] = old + 1;
  if (t == 40) last = old;
  if (t < 5) out[t] = old;
  __syncthreads();
  out[100 + t] = last;
}

// simd: -gather -scatter
__global__ void butterflies(const int *a, int *out, int distances) {
  __shared__ int keys[128];
  unsigned t = threadIdx.x;
  keys[t] = a[blockIdx.x * 128 + t];
  __syncthreads();
  for (int d = 1; d < distances; d += 1 + d / 3) {
    unsigned other = t ^ d;
    if (other > t) {
      int mine = keys[t], theirs = keys[other];
      if (mine > theirs) keys[t] = theirs, keys[other] = mine + 1;
    }
    __syncthreads();
  }
  out[blockIdx.x * 128 + (t ^ distances)] = keys[t] + a[t ^ (distances + 1)];
}

// Idle lanes lie before and after the arrays, over their neighbours.
// simd: vectorised
__global__ void edges(const int *a, int *out) {
  __shared__ int first[9], second[9], third[9];
  int t = threadIdx.x;
  if (t < 9) first[t] = second[t] = third[t] = t;
  __syncthreads();
  if (unsigned(t - 5) % 64 < 9 && a[t] % 3) second[t - 5] += a[t];
  __syncthreads();
  out[t] = first[t % 9] + 10 * second[t % 9] + 100000 * third[t % 9];
}

// The old value of a sum is read in a later phase than the one that makes the new.
// simd: spill
__global__ void lagging(const int *a, int *out, int turns) {
  __shared__ int seen[64];
  int t = threadIdx.x, sum = a[t], other = 1, third = 2;
  for (int k = 0; k < turns; k++) {
    int next = sum + a[k * 64 + t], swapped = third + a[t + k];
    seen[t] = next;
    __syncthreads();
    out[k * 64 + t] = seen[63 - t] + sum;
    __syncthreads();
    sum = next, third = other, other = swapped;
  }
  out[4096 + t] = sum + 3 * other + 5 * third;
}

struct Seven {
  float v[7];
};
struct alignas(4) Pixel {
  unsigned char r, g, b, a;
};

// simd: -gather -scatter
__global__ void records(const Seven *in, Seven *out, Pixel *pixels, int *sums, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  Seven s = in[i];
  out[i] = {{s.v[6], s.v[0] + s.v[1], s.v[2], s.v[5], s.v[4], s.v[3], 1}};
  Pixel p = pixels[i];
  sums[i] = p.r + 2 * p.g + 3 * p.b;
  if (p.r > 99) pixels[i] = {p.g, p.r, 7, p.b};
}

// simd: gather scatter masked-loop
__global__ void chase(const int *order, const int *a, int *out, double *d) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, at = i, steps = 0;
  while (a[at] % 5 && steps < 20) at = order[at], steps++;
  if (steps % 3) out[order[i]] = at, d[order[i]] += steps;
}

// simd: guard-folded
__global__ void pairs(const int *a, int *out, int odd) {
  __shared__ int sums[96];
  int t = threadIdx.x;
  sums[t] = a[blockIdx.x * 96 + t];
  __syncthreads();
  for (int size = 2; size <= 32; size *= 2) {
    if ((t + 1) % size == 0) sums[t] += sums[t - size / 2];
    __syncthreads();
  }
  if (t % odd == 0 && t > 6) out[blockIdx.x * 96 + t] = sums[t];
  if ((t & 7) == 0 && t < 80) out[1000 + blockIdx.x * 96 + t] = sums[t + 7];
}

// The window is empty for some threads, and far from its neighbour's where a row ends.
// simd: -gather
__global__ void windows(const int *a, const int *b, int *out, int width, int reach) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, x = (i + 3) % width, sum = 0, count = 0;
  for (int k = max(x - reach, 2); k < min(x + reach, width - 9); k++)
    sum += a[k] * b[x - k + 50], count += 3;
  out[i] = sum + 1000000 * count;
}

// simd: gather
__global__ void mostly_in_order(const int *a, const int *b, int *out, int *found) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = a[100 + (6 * i - 50) / 3] + a[100 + (8 * i - 21 >> 3)] + b[i + (a[i] < 40)] + b[unsigned(i * 0.6f) + (a[i] == 7)];
  if (a[i] > 990) *found = 5;
}

// simd: -gather -scatter
__global__ void median(const unsigned char *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, count = 0;
  unsigned char seen[6];
  for (int row = 0; row < 2; row++)
    for (int k = 0; k < 3; k++) seen[count++] = in[row * 999 + i + k];
  for (int a = 0; a < 4; a++)
    for (int b = a + 1; b < 6; b++)
      if (seen[a] > seen[b]) {
        unsigned char larger = seen[a];
        seen[a] = seen[b], seen[b] = larger;
      }
  out[i] = seen[3] + 256 * seen[5];
}

// simd: jammed transposed
__global__ void distances(const int *points, const int *centres, int *out, int count, int size) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, least = 1 << 30;
  for (int c = 1; c < count; c++) {
    int sum = c;
    for (int k = 0; k < size; k++) sum += points[i * size + k] * centres[c * size + k];
    least = min(least, sum);
    out[i * count + c] = least;
  }
}

// Several rows run together, and so does the window that they have in common.
// simd: masked-loop -gather
__global__ void blur(const float *in, float *out, int width, int reach) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = threadIdx.y;
  float sum = 0;
  for (int k = max(x - reach, 0); k < min(x + reach, width); k++)
    sum += in[y * width + k] * in[4096 + k - x];
  out[y * width + x] = sum;
}

// For most vectors no lane reads, and the subscripts of some are not in order.
// simd: vectorised
__global__ void letters(const unsigned char *in, int *out, unsigned n) {
  __shared__ unsigned char text[128];
  unsigned t = threadIdx.x, place = (t + 5) % n, found = 0;
  text[t] = in[t];
  __syncthreads();
  if (in[t + 200] < 4) found = text[place];
  out[t] = found;
}

struct HalfPair {
  _Float16 first, second;
};

// simd: -gather
__global__ void halves(const HalfPair *in, HalfPair *out, unsigned n) {
  const HalfPair &pair = in[(threadIdx.x + 3) % n];
  _Float16 first = pair.first, second = pair.second;
  out[threadIdx.x].first = second, out[threadIdx.x].second = first;
}

// In a narrow block a warp spans rows, and its lanes meet across the branch.
// simd: strategy
__global__ void crossing(const int *a, int *out) {
  int t = threadIdx.y * blockDim.x + threadIdx.x;
  if (threadIdx.y % 2)
    out[t] = __shfl_xor_sync(~0u, a[t], 16);
  else
    out[t + 1000] = __shfl_xor_sync(~0u, t, 16) * 3;
}

// The others read what a thread wrote after it left the loop, and before they passed the barrier.
// fibers: strategy
__global__ void last_words(const int *a, int *out) {
  int t = threadIdx.x, sum = 0;
  for (int k = 0; k < t % 4; k++) {
    __syncthreads();
    sum += out[t - t % 4 + k];
    __syncthreads();
  }
  out[t] = sum + a[t];
}

// No lane of the first vectors is left, and LLVM looks for the last of them before it tests that.
// simd: scatter
__global__ void nobody(const int *a, const int *b, int *out, size_t *wide, int n, int few) {
  size_t x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  y += (blockIdx.z * blockDim.z + threadIdx.z) * gridDim.y * blockDim.y;
  size_t width = gridDim.x * blockDim.x, height = gridDim.y * blockDim.y * gridDim.z * blockDim.z;
  size_t g = y * width + x;
  unsigned t = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x, v = g;
  __shared__ unsigned s[128];
  s[t] = a[t];
  __syncthreads();
  if (min(~threadIdx.x, t) <= 31) return;
  if (n <= size_t(n * 4 + 64) - blockIdx.x) {
    wide[x * height + y + width * height] = v ^ 1, wide[x * height + y] = v;
    for (int k = 0; k < few; k++) v += a[t * 7 + k] * b[g * 4 + 1];
  }
  __syncthreads();
  out[g * 4] ^= v + s[127 - t];
}

// simd: unrolled -gather -scatter
__global__ void channels(const unsigned char *in, unsigned char *out, const float *x, float *y,
                         int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  for (int c = 0; c < 3; c++) out[3 * i + c] = in[3 * i + 2 - c] + c;
  for (int r = 0; r < 2; r++)
    for (int c = 0; c < 2; c++) y[4 * i + 2 * r + c] = x[4 * i + 2 * c + r] * x[4 * i + c];
}

// simd: unrolled narrowed
__global__ void ring(const unsigned char *in, int *out, int n, int offset) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, around = 0;
  for (int d = -1; d <= 1; d++)
    if (d) around += in[abs((i + d + offset) % n)] + 2 * in[(i + d + 5u * n) % n];
  out[i] = around == 300 || (around > 900 && in[i] > 7);
}

// Each result is at, or just past, what 16 bits hold.
// simd: narrowed
__global__ void levels(const unsigned char *in, const short *signal, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int a = in[i] | 224, b = in[i + 1], c = (signed char)in[i + 2], s = signal[i];
  out[i] = (a * 129 + b * 128) >> 3;
  out[i + 512] = (a * 129 + b * 129) >> 3;
  out[i + 1024] = abs(c * 255 - b) + max(c * 200 - a, b - 90);
  out[i + 1536] = (a * 200 + b > c * 100 - 5) + ((c * 100 - b - a) >> 2);
  out[i + 2048] = (unsigned)(c * 3 + b - a) > 200u ? s + a - b : (short)(s * a + 70000 * b + c);
  out[i + 2560] = min((unsigned)(c + c + b), 300u) + (s - 3 * a + b < -30000);
}

// simd: vectorised
__global__ void rounded(const unsigned char *in, const float *x, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = (unsigned char)(0.25f * in[i] + 0.5f * in[i + 1]);
  out[i + 512] = (int)fminf(fmaxf(x[i] * 100, -127), 127) + (int)(in[i] / -4.0);
}

// The masks follow the data, and the bytes span pages.
// simd: masked-loop
__global__ void picky(const unsigned char *in, const int *a, short *out, unsigned char *marks) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, k = 0;
  while (k < 4 && in[i + k] > 99) k++;
  if (a[i] % 3 == 0) out[i] += in[i + 3] + k;
  if (a[i] % 17 == 0) marks[i] = k + out[i];
}

// simd: -scatter
__global__ void either(const int *a, int *out, int *other) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (a[i] > 700) {
    other[i] = out[i];
    out[i] = a[i + 1] / 3 + other[i];
  } else if (a[i] > 300) {
    other[i] = a[i + 1];
    out[i] = other[i] + out[i];
  } else {
    out[i] = 5;
    other[i] = out[i] + a[i + 1];
  }
}

// simd: atomics-combined
__global__ void deposits(const int *a, const float *x, int *counts, float *y, double *d,
                         unsigned long long *wide, int width) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&counts[a[i] * 7], i);
  if (a[i] > 300) atomicAdd(&y[i % width + 3], x[i]);
  atomicAdd(&d[threadIdx.x + 1], x[i]);
  atomicAdd(&wide[a[i] % 9], 0xffffffffull);
}

// simd: interchanged rows -gather
__global__ void pooled(const int *a, int *out, int n, int height, int width, int reach) {
  int own = blockIdx.x * blockDim.x + threadIdx.x;
  for (long i = own + 2; i < n; i += blockDim.x * gridDim.x) {
    int x = i % width, y = i / width % height, sum = own;
    for (int k = max(x - reach, 0); k < min(x + reach + 1, width); k++) sum += a[y * width + k] * k;
    out[i] = sum;
  }
  out[7000 + own] = 1;
}

// simd: vectorised
__global__ void halved(const int *a, int *out, int width, int size) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, most = -1;
  for (int k = max(2 * x - 3, 0); k < min(2 * x - 3 + size, width); k++) most = max(most, a[k] + k);
  out[x] = most;
}

// simd: vectorised
__global__ void stepped(const int *a, int *out, int step, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, sum = 0;
  for (int k = 0; k < n; k++)
    if (unsigned(x * step + k - 2) < 700) sum += a[x * step + k - 2] * (sum % 7 + k) / (k + 3);
  out[4000 + x * step] = sum;
}

// simd: vectorised
__global__ void quotients(const unsigned long long *wide, const int *a, long *out, int shift,
                          long by) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned long long x = wide[i] >> shift, y = a[i] + 1;
  out[i] = x / y + (x - x % y) / y + (x - x % y - 1) / y;
  out[i + 512] = (long)x / by + 3 * ((long)x % by) + x % (x / 3 + 1);
}

// simd: accumulator
__global__ void neighbours(const float *x, float2 *sums, int n, float near) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int j = 0; j < n; j++) {
    if (j == i || fabsf(x[j] - x[i]) > near) continue;
    sums[i].x += x[j];
    sums[i].y -= sums[i].x;
  }
}

// simd: -gather -scatter
__global__ void shifted(const int *a, int *out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned state[4] = {1, 2, 3, 4}, history[150];
  for (int k = 0; k != n; k++) history[k] = a[i + k];
  for (int k = n; k; k--) {
    for (unsigned j = 3; j > 0; j--) state[j] = state[j - 1];
    state[0] += state[3] * history[k - 1];
  }
  out[i] = state[0] ^ state[2];
}

// simd: -serial
__global__ void column_sums(const int *a, int *out, int width) {
  __shared__ int sums[128];
  sums[threadIdx.x] = 0;
  __syncthreads();
  for (int x = threadIdx.x % 32; x < width; x += 32)
    if (a[x + threadIdx.x] > 200) atomicAdd(&sums[x], a[threadIdx.x]);
  __syncthreads();
  out[threadIdx.x] = sums[threadIdx.x];
}

// simd: pieces -gather -scatter
__global__ void narrow_tile(const int *a, const unsigned char *bytes, int *out, int n, int rows) {
  __shared__ int tile[4][65];
  int t = threadIdx.x, row = blockIdx.x * 64 + t / 4;
  tile[t % 4][t / 4] = row < rows ? a[row * n + t % 4] + bytes[a[row] + t % 4] : -1;
  __syncthreads();
  out[blockIdx.x * 256 + t] = tile[t / 64][t % 64] + a[(t + 1) / 4];
}

}  // namespace kernels

#ifndef TWIN
#define TWIN "../../cpu/rewrites.cu"
#include "../programs/language/check.h"

int main() {
  CHECK(squares, 2, 256, m->x, m->x + 2048, m->y, 3);
  CHECK(columns, 3, dim3(16, 16), m->a, m->out);
  CHECK(halo, 3, dim3(16, 8), m->a, m->out, 1111);
  CHECK(stale, 1, 64, m->a, m->out);
  for (int distances : {2, 77, 126}) CHECK(butterflies, 2, 128, m->a, m->out, distances);
  CHECK(edges, 1, 32, m->a, m->out);
  CHECK(lagging, 1, 64, m->a, m->out, 5);
  CHECK(records, 4, 128, (Seven *)m->x, (Seven *)m->y, (Pixel *)m->bytes, m->out, 501);
  CHECK(chase, 3, 100, m->order, m->a, m->out, m->d);
  for (int odd : {1, 5, -7, 200}) CHECK(pairs, 2, 96, m->a, m->out, odd);
  for (int width : {13, 150}) CHECK(windows, 3, 100, m->a, m->b, m->out, width, 4);
  CHECK(mostly_in_order, 4, 128, m->a, m->b, m->out, m->zeros);
  CHECK(median, 2, 100, m->bytes, m->out);
  for (int count : {3, 11}) CHECK(distances, 2, 50, m->a, m->b, m->out, count, 21);
  CHECK(distances, 1, 1, m->a, m->a, m->a, 10, 5);
  CHECK(blur, 2, dim3(16, 16), m->x, m->y, 32, 3);
  CHECK(letters, 1, 128, m->bytes, m->out, 37);
  CHECK(halves, 1, 64, (HalfPair *)m->a, (HalfPair *)m->out, 37);
  for (unsigned width : {16, 32}) CHECK(crossing, 1, dim3(width, 4), m->a, m->out);
  CHECK(last_words, 1, 32, m->a, m->out);
  CHECK(nobody, 1, dim3(8, 8, 2), m->a, m->b, m->out, (size_t *)m->wide, 37, 4);
  CHECK(channels, 4, 128, m->bytes, (unsigned char *)m->out, m->x, m->y, 501);
  CHECK(channels, 4, 128, m->bytes, m->bytes, m->x, m->x, 501);
  for (int offset : {0, -300, 100, 1 << 30}) CHECK(ring, 4, 128, m->bytes, m->out, 200, offset);
  CHECK(levels, 4, 128, m->bytes, (short *)m->wide, m->out);
  CHECK(rounded, 4, 128, m->bytes, m->x, m->out);
  CHECK(picky, 60, 128, m->bytes, m->a, (short *)m->out, (unsigned char *)m->zeros);
  CHECK(either, 4, 128, m->a, m->out, m->zeros);
  for (int width : {5, 77}) CHECK(deposits, 60, 128, m->a, m->x, m->out, m->y, m->d, m->wide, width);
  for (int n : {-5, 3, 700, 5001})
    for (int width : {3, 50}) CHECK(pooled, 5, 96, m->a, m->out, n, 7, width, 2);
  for (int size : {0, 3, 40}) CHECK(halved, 2, 100, m->a, m->out, 333, size);
  for (int step : {1, 2, 3, -1}) CHECK(stepped, 3, 128, m->a, m->out, step, 5);
  for (int shift : {1, 15, 16, 17, 50})
    for (long by : {1l, 49l, -3l, 1l << 48})
      CHECK(quotients, 2, 128, m->wide, m->a, (long *)m->out, shift, by);
  for (float near : {0.0f, 1.0f}) CHECK(neighbours, 2, 100, m->x, (float2 *)m->y, 50, near);
  for (int n : {0, 150}) CHECK(shifted, 2, 100, m->a, m->out, n);
  CHECK(column_sums, 1, 128, m->a, m->out, 77);
  for (int rows : {128, 77}) CHECK(narrow_tile, 2, 256, m->a, m->bytes, m->out, 37, rows);
  return finish();
}
#endif
