// Kernels for test_builtins.py. Each work-item fills a row, one result after another.

kernel void reals(global float *out, global const float4 *in) {
  float4 x = in[get_global_id(0)], whole;
  int4 exponent;
  local float cosine[8];
  global float *p = out + 24 * get_global_id(0);
  *p++ = sin(x).y, *p++ = pow(fabs(x.x), x.y), *p++ = pown(x, (int4)3).z, *p++ = ldexp(x, 2).w;
  *p++ = fract(x, &whole).x, *p++ = whole.y, *p++ = frexp(x, &exponent).z, *p++ = exponent.w;
  *p++ = sincos(x.x, cosine + get_local_id(0)), *p++ = cosine[get_local_id(0)];
  *p++ = fmax(x, 0.5f).x, *p++ = clamp(x, -1.f, 1.f).y, *p++ = mix(x, x.wzyx, 0.25f).x;
  *p++ = step(0.f, x).z, *p++ = dot(x, x.yxwz), *p++ = length(x.xyz);
  *p++ = cross(x.xyz, x.yzw).x, *p++ = exp((double)x.x), *p++ = fma(x.x, x.y, x.z);
  *p++ = select(x, -x, isless(x, (float4)0)).w, *p++ = isgreater(x, x.wzyx).x;
  *p++ = signbit(x.y) + 2 * isnan(sqrt(x.z)), *p++ = any(x > 3) + 2 * all(x > -3);
  *p++ = shuffle2(x, -x, (uint2)(6, get_global_id(0))).y;
}

kernel void integers(global long *out, global const int2 *in) {
  int2 v = in[get_global_id(0)];
  int x = v.x, y = v.y;
  uint a = x, b = y;
  global long *p = out + 20 * get_global_id(0);
  *p++ = max(x, y), *p++ = max(a, b), *p++ = abs(v).y, *p++ = add_sat(x, y), *p++ = sub_sat(a, b);
  *p++ = mul_hi(x, y), *p++ = mul_hi(a, b), *p++ = hadd(v, v.yx).x, *p++ = clamp(v, -9, 9).x;
  *p++ = clz(a), *p++ = popcount(a), *p++ = rotate(a, b), *p++ = upsample(x, b);
  *p++ = convert_char_sat(x), *p++ = convert_uchar2_sat(v).y, *p++ = convert_int_sat(a);
  *p++ = convert_ulong_sat(x), *p++ = convert_long(a), *p++ = convert_ushort_sat(b);
  *p++ = convert_float_rtz(a);
}

kernel void roundings(global long *out, global const float *in) {
  float x = in[get_global_id(0)];
  global long *p = out + 6 * get_global_id(0);
  *p++ = convert_int_sat_rte(x), *p++ = convert_int_sat_rtp(x), *p++ = convert_uint_sat_rtn(x);
  *p++ = convert_char2_sat((float2)x).y, *p++ = convert_uchar_sat_rte(x);
  *p++ = as_int(convert_float_rtp(x + 1e-9));
}

kernel void moves(global float *out, global half *halves, constant float *in) {
  int i = get_global_id(0);
  prefetch(out, 4);
  vstore3(vload3(i, in + 1), i, out);
  vstore4((float4)(vloada_half3(i, halves), vload_half(i, halves)), i, out + 12);
  vstore_half_rtp(in[i] + 1e-4f, i, halves + 16);
  vstore_half2(vload2(i, in), i, halves + 20);
}

kernel void old_atomics(global int *s, global uint *u, global long *wide, global float *real) {
  local int sum;
  int i = get_global_id(0);
  if (get_local_id(0) == 0) sum = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(&sum, i);
  atomic_inc(s), atomic_dec(s + 1), atomic_sub(s + 2, i), atomic_min(s + 3, i - 9);
  atomic_max(u, (uint)(i - 9)), atomic_or(u + 1, 1u << i), atom_add(wide, 1L << (i + 20));
  for (int seen = 0, old; (old = atomic_cmpxchg(s + 4, seen, seen + 3)) != seen;) seen = old;
  real[32 + i] = atomic_xchg(real + i, 0.5f);
  mem_fence(CLK_GLOBAL_MEM_FENCE);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) == 0) atomic_add(s + 5, sum);
}

kernel void new_atomics(global atomic_int *s, global atomic_ulong *u, global atomic_float *real,
                        global atomic_flag *flag, int order) {
  int i = get_global_id(0);
  atomic_fetch_add(s, i);
  atomic_fetch_min_explicit(s + 1, i - 9, memory_order_relaxed, memory_scope_device);
  atomic_fetch_xor_explicit(s + 2, 1 << i, (memory_order)order);
  atomic_fetch_max_explicit(u, i - 9L, memory_order_acq_rel);
  float seen = atomic_load_explicit(real, memory_order_acquire);
  while (!atomic_compare_exchange_weak(real, &seen, seen + 0.5f)) {}
  if (!atomic_flag_test_and_set(flag)) atomic_fetch_sub(s + 3, 1);
  atomic_init(s + 4 + i, 1);
  int expected = 2;
  if (!atomic_compare_exchange_strong_explicit(s + 4 + i, &expected, 9, memory_order_release,
                                               memory_order_relaxed, memory_scope_work_group))
    atomic_store_explicit(s + 4 + i, atomic_exchange(s + 4 + i, 0) + expected, memory_order_release);
  atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_seq_cst, memory_scope_device);
}

kernel void work_groups(global int *out) {
  int i = get_local_id(0), x = i * i - 20;
  global int *p = out + 7 * get_global_id(0);
  p[0] = work_group_reduce_add(x), p[1] = work_group_scan_inclusive_min(-x);
  p[2] = work_group_reduce_max((uint)x), p[3] = work_group_scan_exclusive_add((float)x);
  p[4] = work_group_broadcast(x, 3), p[5] = !!work_group_any(x > 0), p[6] = !!work_group_all(x > 0);
}

kernel void sub_groups(global int *out) {
  int lane = get_sub_group_local_id(), x = get_local_id(0) * 3;
  global int *p = out + 9 * get_global_id(0);
  p[0] = lane, p[1] = get_sub_group_size(), p[2] = get_sub_group_id(), p[3] = get_num_sub_groups();
  p[4] = sub_group_reduce_add(x), p[5] = sub_group_scan_inclusive_max(x % 7);
  sub_group_barrier(CLK_GLOBAL_MEM_FENCE);
  p[6] = sub_group_broadcast(x, 1), p[7] = sub_group_shuffle_xor(x, 1);
  p[8] = sub_group_ballot(lane % 3 == 0).x;
}

kernel void copies(global float2 *data, local float2 *tile) {
  event_t events[2];
  events[0] = async_work_group_copy(tile, data, 2, 0);
  events[0] = async_work_group_copy(tile + 2, data + 2, 2, events[0]);
  events[1] = async_work_group_strided_copy(tile + 4, data + 4, 4, 3, 0);
  wait_group_events(2, events);
  tile[get_local_id(0)] *= 2;
  work_group_barrier(CLK_LOCAL_MEM_FENCE, memory_scope_work_group);
  event_t last = 0;
  for (int i = 0; i < get_local_size(0); i += 4)
    last = async_work_group_copy(data + 16 + i, tile + i, 4, last);
  wait_group_events(1, &last);
}

kernel void prints(float x, long n) {
  printf("%s %5.2f %ld %c %#v4hlx %v2hlg %e|\n", "text", x, n, 'c', (uint4)(1, 2, 10, 255),
         (float2)(x, -x), x * 1e100);
}
