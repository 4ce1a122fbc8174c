// Kernels for test_kernels.py and test_launch.py, which say what each must give.

kernel void positions(global uint *out, uint axis) {
  global uint *own = out + 12 * get_global_linear_id();
  own[0] = get_global_id(axis), own[1] = get_local_id(axis), own[2] = get_group_id(axis);
  own[3] = get_global_size(axis), own[4] = get_local_size(axis), own[5] = get_num_groups(axis);
  own[6] = get_global_id(2), own[7] = get_local_linear_id(), own[8] = get_work_dim();
  own[9] = get_global_offset(0), own[10] = get_enqueued_local_size(1), own[11] = get_local_size(3);
}

// Each of these is done in 32 bits on the CPU, and a negative `int` is a huge `size_t`.
kernel void wide_indices(global ulong *out, int narrow, ulong wide) {
  size_t i = get_global_id(0);
  global ulong *own = out + 8 * i;
  own[0] = i / narrow, own[1] = i % narrow, own[2] = i / wide, own[3] = (long)i % narrow;
  own[4] = (i < narrow) + 2 * (wide >= i) + 4 * (i > wide);
  own[5] = (int)(i * 0x10000001ul - (get_group_id(0) << 31)) + (float)i * 0.0f == 0;
  own[6] = (uint)(i * 0x30000001ul + narrow);
  for (size_t k = 1; k < wide % 64; k += 3) own[7] += k;
}

kernel void guarded(global int *out, int n) {
  size_t i = get_global_id(0);
  if (i < n) out[i] = 1;
}

kernel void swizzles(global float4 *a, global int4 *tests, global short16 *wide, float2 shift) {
  size_t i = get_global_id(0);
  float4 v = a[i];
  float8 both = (float8)(v.wzyx, shift, v.even);
  v.xw = both.s41 + v.hi;
  v.odd.x = both.lo.s0;
  tests[i] = (a[i] < v) + (v.xxzz > 3.0f ? (int4)(10, 20, 30, 40) : (int4)(0)) + !(int4)(0, 1, 0, i);
  a[i] = v;
  wide[i].sfe01 = (wide[i].s3210 << (short4)(17, 1, 2, 3)) + wide[i][i % 16];
}

typedef struct { char tag; float3 place; uchar3 colour; short counts[5]; } Record;

kernel void triples(global float3 *points, global Record *records, Record model, int3 order) {
  size_t i = get_global_id(0);
  float3 table[3] = {points[i], points[i].zxy, model.place};
  points[i] = table[i % 3] + (float3)(order.x, order.y, order.z);
  model.counts[i % 5] += sizeof(float3) + sizeof(Record) + vec_step(order);
  model.colour.y = i;
  records[i].tag = model.tag, records[i].colour = model.colour;
  for (int k = 0; k < 5; k++) records[i].counts[k] = model.counts[k];
}

kernel void lanes_apart(global int4 *out) {
  size_t i = get_global_id(0);
  if (i % 4 == 0) out[i / 4].x = i;
  if (i % 4 == 1) out[i / 4].y = i;
  if (i % 4 == 2) out[i / 4].zw = (int2)(i, -1);
}

// On the CPU, the components of these vectors run as threads of their own.
kernel void alike(global const float *from, global float *to, int width) {
  int i = get_global_id(1) * width + get_global_id(0);
  if (get_global_id(0) >= width) return;
  vstore3(vload3(i, from) * from[0] - vload3(i, from + 1), i, to);
}

kernel void alike_in_place(global uchar16 *bytes, global const short16 *more) {
  size_t i = get_global_id(0);
  bytes[i] = add_sat(bytes[i], convert_uchar16(more[i]));
}

kernel void local_arguments(global int *data, local char *marks, local long4 *staged) {
  local int total;
  size_t own = get_local_id(0), size = get_local_size(0);
  marks[own] = own, staged[own] = data[get_global_id(0)];
  if (own == 0) total = 0;
  for (size_t step = size / 2; step > 0; step /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (own < step) staged[own] += staged[own + step];
  }
  if (own == 0) total = staged[0].w;
  work_group_barrier(CLK_LOCAL_MEM_FENCE);
  data[get_global_id(0)] = total + marks[size - 1 - own];
}

__attribute__((noinline)) int space_and_value(int *p) {
  return 1000 * (to_global(p) != NULL) + 2000 * (to_local(p) != NULL) + 3000 * (to_private(p) != NULL)
         + (p ? *p : -1);
}

kernel void generic_pointers(global int *data) {
  local int shared[8];
  int i = get_local_id(0), own = 70 + i;
  shared[i] = 50 + i;
  int *choices[3] = {data + 8 + i, shared + i, &own};
  int *chosen = choices[i % 3];
  *chosen += 1;
  data[i] = space_and_value(chosen) + (to_local((int *)shared) == shared) * 100;
}

constant short primes[] = {2, 3, 5, 7, 11, 13, 17, 19};
constant float2 turn = (float2)(0.5f, -2.0f);
global int launches = 40;

kernel void variables(global int *out) {
  static global int calls;
  constant char word[] = "polylift";
  int i = get_global_id(0);
  out[i] = primes[i] * turn.y + word[i];
  if (i == 0) out[8] = ++launches, out[9] = ++calls;
}

typedef struct { int first, step; } Series;

kernel void fill(global int *out, Series series) {
  series.first += series.step * get_global_id(0);
  out[get_global_id(0)] = series.first;
}

kernel void fill_twice(global int *out, Series series) {
  fill(out, series);
  fill(out + get_global_size(0), series);
  out[get_global_id(0)] += series.first << 33;
}

typedef float real;

__attribute__((reqd_work_group_size(4, 2, 1), work_group_size_hint(8, 1, 1), vec_type_hint(uint4)))
kernel void described(global const real *restrict in, constant uint2 *table, volatile global int *out,
                      local float *scratch, uchar3 colour) {
  out[get_global_linear_id()] = in[0] + table[0].y + colour.z;
}

kernel void zero_divisor(global int *out, int x) {
  int divisor = x;
  if (x < 0) divisor = 0, out[1] = 5;
  out[0] = 100 / divisor;
}
