// Aggregates: passed and returned by value, nested, packed into bits, and laid out in arrays.
namespace kernels {

struct Range {
  short low, high;
};
struct Settings {
  char tag;
  double scale;
  Range ranges[3];
  bool negate;
  const int *source;
};
struct Empty {};

__global__ void struct_argument(char before, Settings s, Empty, short after, double *result) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  Range range = s.ranges[i % 3];
  double v = s.scale * (s.source[i] + range.high - range.low) + s.tag + before * after;
  result[i] = s.negate ? -v : v;
}

// Each thread has its own copy of an argument, in every block.
__global__ void modified_argument(Settings s, int bias, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  s.ranges[s.source[i] % 3].low += i;
  s.tag++;
  if (i & 1) bias += 5;
  __syncthreads();
  out[i] = s.ranges[0].low + 2 * s.ranges[1].low + 3 * s.ranges[2].low + s.tag + bias;
}

struct Statistics {
  int count;
  float sums[3];
  Range extremes;
};

__device__ __noinline__ Statistics including(Statistics s, int v) {
  if (v % 5 == 0) return s;
  s.sums[v % 3] += v;
  s.extremes = {short(min(int(s.extremes.low), v)), short(max(int(s.extremes.high), v))};
  s.count++;
  return s;
}

__global__ void in_and_out_by_value(const int *a, Statistics *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  Statistics start = {0, {}, {1000, -1}}, s = start;
  for (int k = 0; k < a[i] % 6; k++) s = including(s, a[i + k]);
  out[i] = s.count == 2 ? including(start, 7) : s;
}

struct Bits {
  unsigned kind : 3;
  int offset : 11;
  unsigned flag : 1;
  int rest : 17;
};

__global__ void bit_fields(Bits *records, Bits mask, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  Bits b = records[i];
  b.kind += mask.kind;
  if (b.flag) b.offset = b.offset / 2 + mask.offset;
  records[i].rest = b.offset;
  records[i].flag ^= 1;
  out[i] = b.offset * 8 + b.kind;
}

union Word {
  float real;
  unsigned bits;
  unsigned char bytes[4];
  Range halves;
};
union Pair {
  double real;
  int words[2];
};

__global__ void unions(const float *x, const double *d, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  Word w;
  w.real = x[i];
  if (i % 3) w.bytes[i % 2] = i;
  Pair p = {d[i]};
  p.words[0] = i << 20;
  out[i] = w.bits ^ w.halves.high ^ p.words[1] ^ (p.real > d[i]);
}

__device__ float4 operator+(float4 p, float4 q) {
  return make_float4(p.x + q.x, p.y + q.y, p.z + q.z, p.w + q.w);
}

__global__ void vector_types(int n, const float4 *x, float4 *y, uchar4 *pixels, double2 *d) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float4 v = x[i] + x[n - 1 - i] + x[blockIdx.x];
  if (v.x > 0)
    y[i] = make_float4(v.w, v.z, v.y, v.x);
  else
    y[i].z = (&v.x)[i % 4];
  uchar4 p = pixels[i];
  pixels[i] = make_uchar4(p.z, p.y + p.x, p.x >> 1, 255);
  double2 z = d[i];
  d[i] = make_double2(z.x * z.x - z.y * z.y, 2 * z.x * z.y);
}

struct Particle {
  float3 position;
  int cell;
  float mass;
};

__global__ void array_of_structs(Particle *particles, const int *a, const Particle *others) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  Particle &p = particles[i];
  Particle other = others[a[i]];
  p.position.x += other.position.z * p.mass;
  if (other.mass > 0) p.position = other.position;
  p.cell = i;
}

__global__ void structs_in_shared_memory(Particle *particles) {
  __shared__ Particle tile[256];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + threadIdx.x;
  Particle own = particles[i];
  tile[t] = own;
  __syncthreads();
  Particle other = tile[blockDim.x - 1 - t];
  __syncthreads();
  tile[t].mass = 0;
  own.cell = t;
  particles[i] = other.mass > own.mass ? other : own;
}

#pragma pack(push, 1)
struct Packed {
  char tag;
  int value;
  short extra;
};
#pragma pack(pop)

__global__ void unaligned_fields(Packed *records, uchar3 *colours) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  records[i].value = records[i].value / 3 + records[i].tag;
  if (records[i].extra & 1) colours[i] = make_uchar3(i, colours[i].z, colours[i].y);
}

struct Table {
  int entries[300];
};

__host__ __device__ Table squares() {
  Table table;
  for (int k = 0; k < 300; k++) table.entries[k] = k * k;
  return table;
}

__global__ void large_argument(Table table, float4 v, const int *a, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = table.entries[a[i] % 300] + table.entries[threadIdx.x] + table.entries[299] + v.w;
}

// It counts its releases, and points into itself.
struct Owner {
  int *releases, value, *own;
  __device__ Owner(int *count, int start) : releases(count), value(start), own(&value) {}
  __device__ Owner(Owner &&other) : Owner(other.releases, other.value) { other.releases = nullptr; }
  __device__ ~Owner() {
    if (releases) ++*releases;
  }
};

__device__ int consume(Owner given) {
  *given.own += 5;
  return Owner(static_cast<Owner &&>(given)).value;
}

__device__ __attribute__((noinline)) int consume_apart(Owner given, Packed plain) {
  return consume(static_cast<Owner &&>(given)) + ++plain.value;
}

#ifdef TWIN
#define consume_in_c twin_consume_in_c  // a C name is the same in every namespace
#endif
extern "C" __device__ int consume_in_c(Owner given, Packed plain) {
  *given.own += 3;
  return Owner(static_cast<Owner &&>(given)).value + ++plain.value;
}

__global__ void classes_by_value(int *releases, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  Packed plain = {0, i, 0};
  out[i] = consume(Owner(releases + i, i)) + 100 * consume_apart(Owner(releases + i, 2), plain);
  out[i] += 1000 * consume_in_c(Owner(releases + i, 4), plain);
  out[i] += plain.value;
}

// The first store joins the later ones in a group, and a load from its place must still see it.
__global__ void field_set_before_all_change(const int *a, unsigned long long *records) {
  size_t i = blockIdx.x * blockDim.x + threadIdx.x;
  records[i * 7 + 4] = 0;
  for (size_t k = 0; k < 21; k++) records[i * 7 + 4] += a[i * 2 + k];
  for (int k = 0; k < 7; k++) records[i * 7 + k] += a[i * 4 + k];
}

}  // namespace kernels

#ifndef TWIN
#define TWIN "structs.cu"
#include "check.h"

int main() {
#define SETTINGS Settings{'x', 0.5, {{1, 9}, {-4, 4}, {7, 300}}, true, m->a}
  CHECK_SIZES(struct_argument, 3, SETTINGS, Empty{}, -2, m->d);
  CHECK_SIZES(modified_argument, SETTINGS, 11, m->out);
  CHECK_SIZES(in_and_out_by_value, m->a, (Statistics *)m->out);
  CHECK_SIZES(bit_fields, (Bits *)m->wide, Bits{5, -100, 0, 0}, m->out);
  CHECK_SIZES(unions, m->x, m->d, m->out);
  CHECK_SIZES(vector_types, 203, (float4 *)m->x, (float4 *)m->y, (uchar4 *)m->bytes,
              (double2 *)m->d);
  CHECK_SIZES(array_of_structs, (Particle *)m->y, m->a, (Particle *)m->x);
  CHECK_SIZES(structs_in_shared_memory, (Particle *)m->x);
  CHECK_SIZES(unaligned_fields, (Packed *)m->wide, (uchar3 *)m->bytes);
  CHECK_SIZES(classes_by_value, m->zeros, m->out);
  CHECK(large_argument, 3, 80, squares(), make_float4(1, 2, 3, 4), m->a, m->out);
  CHECK(field_set_before_all_change, 2, 64, m->a, m->wide);
  return finish();
}
#endif
