/* min and max, on the host too, and the integer intrinsics. */
#ifndef POLYLIFT_INTEGER_H
#define POLYLIFT_INTEGER_H

/* For floating point these are fmin and fmax: a NaN loses to a number. */
#define __POLYLIFT_MIN_MAX(prefix, T, A, B)                                                       \
  __POLYLIFT_COMMON_API T prefix##min(A a, B b) { return __builtin_elementwise_min((T)a, (T)b); } \
  __POLYLIFT_COMMON_API T prefix##max(A a, B b) { return __builtin_elementwise_max((T)a, (T)b); }

/* Mixed arguments convert to `Wide`, as they would in a comparison. */
#define __POLYLIFT_MIN_MAX_PAIR(Narrow, Wide)  \
  __POLYLIFT_MIN_MAX(, Narrow, Narrow, Narrow) \
  __POLYLIFT_MIN_MAX(, Wide, Wide, Wide)       \
  __POLYLIFT_MIN_MAX(, Wide, Narrow, Wide)     \
  __POLYLIFT_MIN_MAX(, Wide, Wide, Narrow)

__POLYLIFT_MIN_MAX_PAIR(int, unsigned)
__POLYLIFT_MIN_MAX_PAIR(long, unsigned long)
__POLYLIFT_MIN_MAX_PAIR(long long, unsigned long long)
__POLYLIFT_MIN_MAX_PAIR(float, double)
__POLYLIFT_MIN_MAX(u, unsigned, unsigned, unsigned)
__POLYLIFT_MIN_MAX(ll, long long, long long, long long)
__POLYLIFT_MIN_MAX(ull, unsigned long long, unsigned long long, unsigned long long)

#undef __POLYLIFT_MIN_MAX_PAIR
#undef __POLYLIFT_MIN_MAX

__POLYLIFT_API int __popc(unsigned x) { return __builtin_popcount(x); }
__POLYLIFT_API int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
__POLYLIFT_API int __clz(int x) { return __builtin_clzg((unsigned)x, 32); }
__POLYLIFT_API int __clzll(long long x) { return __builtin_clzg((unsigned long long)x, 64); }
__POLYLIFT_API int __ffs(int x) { return __builtin_ffs(x); }
__POLYLIFT_API int __ffsll(long long x) { return __builtin_ffsll(x); }
__POLYLIFT_API unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
__POLYLIFT_API unsigned long long __brevll(unsigned long long x) {
  return __builtin_bitreverse64(x);
}
__POLYLIFT_COMMON_API unsigned short __nv_bswap16(unsigned short x) { return __builtin_bswap16(x); }
__POLYLIFT_COMMON_API unsigned __nv_bswap32(unsigned x) { return __builtin_bswap32(x); }
__POLYLIFT_COMMON_API unsigned long long __nv_bswap64(unsigned long long x) {
  return __builtin_bswap64(x);
}

__POLYLIFT_API unsigned __umul24(unsigned x, unsigned y) { return (x & 0xffffff) * (y & 0xffffff); }
__POLYLIFT_API int __mul24(int x, int y) {
  return (unsigned)((int)((unsigned)x << 8) >> 8) * (unsigned)((int)((unsigned)y << 8) >> 8);
}
__POLYLIFT_API int __mulhi(int x, int y) { return (long long)x * y >> 32; }
__POLYLIFT_API unsigned __umulhi(unsigned x, unsigned y) { return (unsigned long long)x * y >> 32; }

/* From 32-bit halves, since vector units have no wider product. */
__POLYLIFT_API unsigned long long __umul64hi(unsigned long long x, unsigned long long y) {
  unsigned long long x_low = (unsigned)x, x_high = x >> 32, y_low = (unsigned)y, y_high = y >> 32;
  unsigned long long first = x_high * y_low + (x_low * y_low >> 32);
  unsigned long long second = x_low * y_high + (unsigned)first;
  return x_high * y_high + (first >> 32) + (second >> 32);
}
__POLYLIFT_API long long __mul64hi(long long x, long long y) {
  return __umul64hi(x, y) - (x >> 63 & y) - (y >> 63 & x);
}

__POLYLIFT_API int __hadd(int x, int y) { return (x & y) + ((x ^ y) >> 1); }
__POLYLIFT_API int __rhadd(int x, int y) { return (x | y) - ((x ^ y) >> 1); }
__POLYLIFT_API unsigned __uhadd(unsigned x, unsigned y) { return (x & y) + ((x ^ y) >> 1); }
__POLYLIFT_API unsigned __urhadd(unsigned x, unsigned y) { return (x | y) - ((x ^ y) >> 1); }
__POLYLIFT_API unsigned __sad(int x, int y, unsigned sum) {
  return sum + (unsigned)max(x, y) - (unsigned)min(x, y);
}
__POLYLIFT_API unsigned __usad(unsigned x, unsigned y, unsigned sum) {
  return sum + max(x, y) - min(x, y);
}

__POLYLIFT_API unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return __builtin_elementwise_fshl(high, low, shift);
}
__POLYLIFT_API unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return __builtin_elementwise_fshr(high, low, shift);
}
__POLYLIFT_API unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
  return __polylift::select(shift < 32, __funnelshift_l(low, high, shift), low);
}
__POLYLIFT_API unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
  return __polylift::select(shift < 32, __funnelshift_r(low, high, shift), high);
}

namespace __polylift {

__POLYLIFT_DEVICE unsigned pick_byte(unsigned low, unsigned high, unsigned index) {
  return select(index & 4, high, low) >> 8 * (index & 3) & 0xff;
}

} // namespace __polylift

__POLYLIFT_API unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  return __polylift::pick_byte(low, high, selector) |
         __polylift::pick_byte(low, high, selector >> 4) << 8 |
         __polylift::pick_byte(low, high, selector >> 8) << 16 |
         __polylift::pick_byte(low, high, selector >> 12) << 24;
}

/* The position of the offset-th set bit, counting from `base` up or, if negative, down. */
__POLYLIFT_API unsigned __fns(unsigned mask, unsigned base, int offset) {
  bool down = offset < 0;
  unsigned start = __polylift::select(down, 31 - base, base) & 31;
  unsigned bits = __polylift::select(down, __brev(mask), mask) & ~0u << start;
  bits &= __polylift::select(offset == 0, 1u << start, ~0u);
  unsigned wanted = max((unsigned)abs(offset), 1u), position = 0;
#pragma unroll
  for (unsigned step = 16; step; step >>= 1)
    position += __polylift::select(__popc(bits << (32 - position - step)) < wanted, step, 0u);
  position = __polylift::select(down, 31 - position, position);
  return __polylift::select(__popc(bits) >= wanted, position, ~0u);
}

#endif
