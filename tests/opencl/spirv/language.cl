// Kernels for test_language.py.

typedef struct { char tag; double weight; int counts[3]; float4 colour; } Record;
typedef struct { constant char *name; constant int *entry; short extra; } Link;

constant int primes[] = {2, 3, 5, 7, 11, 13, 17, 19};
constant float3 corners[2] = {(float3)(1, 2, 3), (float3)(4, 5, 6)};
constant Link links[] = {{"ab", &primes[2], -4}, {"cd", primes + 7, 9}};
global int counter = 40;
global long zeroed[4];
global int *global alias = &counter;
int *global generic_alias = &counter;

kernel void variables(global int *out, constant int *given) {
  static global int calls = 7;
  int i = get_global_id(0);
  out[0] = primes[i + 3] + given[i + 1];
  out[1] = corners[i + 1].z + corners[i].y;
  out[2] = links[i].name[1] + *links[i + 1].entry * links[i].extra;
  *alias += 1;
  *generic_alias += 2;
  out[3] = counter + calls++ + zeroed[i + 3];
}

__attribute__((noinline)) int which(int *p) {
  return (to_global(p) != NULL) + 2 * (to_local(p) != NULL) + 4 * (to_private(p) != NULL);
}

__attribute__((noinline)) void bump(int *p, int by) { *p += by; }

kernel void spaces(global int *out, local int *given) {
  local int tile[4];
  int i = get_local_id(0), own[3] = {1, 2, 3};
  tile[i] = 10 * i;
  given[i] = 100 * i;
  barrier(CLK_LOCAL_MEM_FENCE);
  int *places[] = {out + i, tile + i, own + i % 3, given + i};
  bump(places[i], 5);
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  out[4 + i] = tile[3 - i] + given[3 - i] + own[2];
  out[8 + i] = *(global int *)(int *)(out + i) + (places[i] == NULL);
}

kernel void which_space(global int *out) {
  local int tile[2];
  int own[2];
  int *known = out;
  out[0] = which(out), out[1] = which(tile), out[2] = which(own);
  out[3] = (to_global(known) == out) + 2 * (to_local(known) != NULL);
}

kernel void parameters(global double *out, char c, ushort s, long l, float3 v3, Record r,
                       uchar16 v16, double2 v2) {
  int i = get_global_id(0);
  r.counts[i] += 1;  // each work-item has its own copy
  out[i] = c + s + l + v3.z + v16.sb + v2.y + r.tag + r.weight + r.colour.w +
           r.counts[0] + 10 * r.counts[1] + 100 * r.counts[2];
}

kernel void vectors(global float4 *a, global int3 *b, global uchar16 *c, global long8 *d) {
  int i = get_global_id(0);
  float4 x = a[i];
  x.wy = x.xz * 2;
  a[i] = x < 9 ? x.wzyx : -x;
  b[i].yz = b[i].zx - b[i].xx;
  c[i] = (uchar16)(c[i].odd, c[i].even) + (uchar)250;
  long8 wide = d[i];
  wide[i % 8] = as_long((int2)(i, 1));
  d[i] = wide >> 65;
}

typedef union { int4 v; char bytes[16]; ulong halves[2]; struct { char a[3], b[13]; } parts; } Bits;

kernel void unions(global int4 *data, global char3 *small) {
  int i = get_global_id(0);
  Bits u;
  u.v = data[i] + 1;
  u.bytes[5] = u.bytes[14];
  u.halves[1] ^= u.halves[0];
  ((global Bits *)data)[i] = u;
  small[i] = as_char3(as_int(small[i]) >> 4).zyx;
}

typedef struct { int sum; float2 pair; } Result;

__attribute__((noinline)) Result combine(Record r, int3 v, bool negate) {
  r.counts[0] += v.x + v.z;
  return (Result){negate ? -r.counts[0] : r.counts[0], r.colour.zw};
}

__attribute__((noinline)) float4 twice(float4 x) { return x + x; }

kernel void fill(global int *out, int value) { out[get_global_id(0)] += value; }

kernel void calls(global int *out) {
  int i = get_global_id(0);
  Record r = {.counts = {i}, .colour = twice((float4)(1, 2, 3, i))};
  Result made = combine(r, (int3)(1, 2, 3), i & 1);
  fill(out, made.sum + made.pair.y + 1000 * r.counts[0]);
}

kernel void control(global int *data, int zero) {
  int i = get_global_id(0), x = data[i], steps = 0;
  for (int j = 0; j < zero; j++) steps += 1000 / zero;
  if (x % 2) goto odd;
  while (x != 1) {
    x /= 2, steps++;
    if (x % 2 == 0 || x == 1) continue;
  odd:
    if (x == 1) break;
    x = 3 * x + 1, steps++;
  }
  switch (i % 4) {
    case 0: steps += 1000;
    case 1: steps += 1000; break;
    case 3: data[i] = -steps; return;
  }
  data[i] = steps;
}

kernel void work_items(global ulong *out) {
  global ulong *p = out + 34 * get_global_linear_id();
  for (uint d = 0; d < 4; d++, p += 8) {
    p[0] = get_global_id(d), p[1] = get_local_id(d), p[2] = get_group_id(d);
    p[3] = get_global_size(d), p[4] = get_local_size(d), p[5] = get_num_groups(d);
    p[6] = get_global_offset(d), p[7] = get_enqueued_local_size(d);
  }
  p[0] = get_work_dim(), p[1] = get_local_linear_id();
}
