/* Shuffles, votes, matches and reductions across a warp.
 *
 * A shuffle's source lane is arithmetic on the lane number, with no branch, so that constant
 * arguments fold to a constant permutation.
 */
#ifndef POLYLIFT_WARP_H
#define POLYLIFT_WARP_H

namespace __polylift {

/* A warp is cut into segments of `width` lanes. A source beyond the caller's segment gives the
 * caller its own value, except that a butterfly may read from earlier segments. */
__POLYLIFT_DEVICE unsigned indexed_lane(unsigned source, unsigned width) {
  unsigned in_segment = (__polylift_lane_id() & (32 - width)) | (source & (width - 1) & 31);
  return select(width == 32, source & 31, in_segment); /* a broadcast, if `source` is uniform */
}
__POLYLIFT_DEVICE unsigned lane_below(unsigned delta, unsigned width) {
  unsigned lane = __polylift_lane_id(), step = delta & 31;
  return select((lane & (width - 1)) >= step, lane - step, lane);
}
__POLYLIFT_DEVICE unsigned lane_above(unsigned delta, unsigned width) {
  unsigned lane = __polylift_lane_id(), source = lane + (delta & 31);
  return select(source <= (lane | ((width - 1) & 31)), source, lane);
}
__POLYLIFT_DEVICE unsigned butterfly_lane(unsigned flipped, unsigned width) {
  unsigned lane = __polylift_lane_id(), source = lane ^ (flipped & 31);
  return select(source <= (lane | ((width - 1) & 31)), source, lane);
}

__POLYLIFT_DEVICE unsigned shuffle(unsigned members, unsigned bits, unsigned source) {
  return __polylift_shuffle(members, bits, source);
}
__POLYLIFT_DEVICE unsigned long long shuffle(unsigned members, unsigned long long bits,
                                             unsigned source) {
  unsigned low = __polylift_shuffle(members, (unsigned)bits, source);
  unsigned high = __polylift_shuffle(members, (unsigned)(bits >> 32), source);
  return (unsigned long long)high << 32 | low;
}

} // namespace __polylift

__POLYLIFT_API unsigned __activemask() { return __polylift_active_mask(); }

__POLYLIFT_API unsigned __ballot_sync(unsigned members, int predicate) {
  return __polylift_ballot(members, predicate != 0);
}
__POLYLIFT_API int __any_sync(unsigned members, int predicate) {
  return __polylift_ballot(members, predicate != 0) != 0;
}
__POLYLIFT_API int __all_sync(unsigned members, int predicate) {
  return __polylift_ballot(members, predicate == 0) == 0;
}
__POLYLIFT_API int __uni_sync(unsigned members, int predicate) {
  return __all_sync(members, predicate) | __all_sync(members, !predicate);
}
__POLYLIFT_API unsigned __ballot(int predicate) { return __ballot_sync(__activemask(), predicate); }
__POLYLIFT_API int __any(int predicate) { return __any_sync(__activemask(), predicate); }
__POLYLIFT_API int __all(int predicate) { return __all_sync(__activemask(), predicate); }

#define __POLYLIFT_SHUFFLE(name, T, Bits, Operand, source_lane)                                 \
  __POLYLIFT_API T name##_sync(unsigned members, T value, Operand operand, int width = 32) {    \
    return __builtin_bit_cast(T, __polylift::shuffle(members, __builtin_bit_cast(Bits, value),  \
                                                     __polylift::source_lane(operand, width))); \
  }                                                                                             \
  __POLYLIFT_API T name(T value, Operand operand, int width = 32) {                             \
    return name##_sync(__polylift_active_mask(), value, operand, width);                        \
  }

#define __POLYLIFT_EXCHANGES(T, Bits)                                                   \
  __POLYLIFT_SHUFFLE(__shfl, T, Bits, int, indexed_lane)                                \
  __POLYLIFT_SHUFFLE(__shfl_up, T, Bits, unsigned, lane_below)                          \
  __POLYLIFT_SHUFFLE(__shfl_down, T, Bits, unsigned, lane_above)                        \
  __POLYLIFT_SHUFFLE(__shfl_xor, T, Bits, int, butterfly_lane)                          \
  __POLYLIFT_API unsigned __match_any_sync(unsigned members, T value) {                 \
    return __polylift_match_any(members, __builtin_bit_cast(Bits, value));              \
  }                                                                                     \
  __POLYLIFT_API unsigned __match_all_sync(unsigned members, T value, int *all_equal) { \
    unsigned live = __polylift_ballot(members, 1);                                      \
    bool equal = __match_any_sync(members, value) == live;                              \
    *all_equal = equal;                                                                 \
    return __polylift::select(equal, live, 0u);                                         \
  }

__POLYLIFT_EXCHANGES(int, unsigned)
__POLYLIFT_EXCHANGES(unsigned, unsigned)
__POLYLIFT_EXCHANGES(float, unsigned)
__POLYLIFT_EXCHANGES(long, unsigned long long)
__POLYLIFT_EXCHANGES(unsigned long, unsigned long long)
__POLYLIFT_EXCHANGES(long long, unsigned long long)
__POLYLIFT_EXCHANGES(unsigned long long, unsigned long long)
__POLYLIFT_EXCHANGES(double, unsigned long long)

#undef __POLYLIFT_EXCHANGES
#undef __POLYLIFT_SHUFFLE

namespace __polylift {

/* One step of a butterfly over any set of lanes. Before it, the live lanes of each aligned group
 * of `size` all hold that group's total, so any live lane of the neighbouring group will do as the
 * partner. A neighbour with no live lane gives `identity`. */
__POLYLIFT_DEVICE unsigned neighbour_total(unsigned live, unsigned total, unsigned size,
                                           unsigned identity) {
  unsigned lane = __polylift_lane_id(), first = (lane ^ size) & -size;
  unsigned partners = live & (((1u << size) - 1) << first);
  unsigned source = select<unsigned>(partners, __builtin_ctzg(partners, 32), lane);
  return select(partners, __polylift_shuffle(live, total, source), identity);
}

} // namespace __polylift

#define __POLYLIFT_REDUCE_STEP(T, size, identity, combined) \
  b = (T)__polylift::neighbour_total(live, a, size, identity), a = (combined);

#define __POLYLIFT_REDUCE(name, T, identity, combined)             \
  __POLYLIFT_API T __reduce_##name##_sync(unsigned members, T a) { \
    unsigned live = __polylift_ballot(members, 1);                 \
    T b;                                                           \
    __POLYLIFT_REDUCE_STEP(T, 1, identity, combined)               \
    __POLYLIFT_REDUCE_STEP(T, 2, identity, combined)               \
    __POLYLIFT_REDUCE_STEP(T, 4, identity, combined)               \
    __POLYLIFT_REDUCE_STEP(T, 8, identity, combined)               \
    __POLYLIFT_REDUCE_STEP(T, 16, identity, combined)              \
    return a;                                                      \
  }

__POLYLIFT_REDUCE(add, unsigned, 0, a + b)
__POLYLIFT_REDUCE(add, int, 0, (unsigned)a + b)
__POLYLIFT_REDUCE(min, unsigned, a, __builtin_elementwise_min(a, b))
__POLYLIFT_REDUCE(min, int, a, __builtin_elementwise_min(a, b))
__POLYLIFT_REDUCE(max, unsigned, a, __builtin_elementwise_max(a, b))
__POLYLIFT_REDUCE(max, int, a, __builtin_elementwise_max(a, b))
__POLYLIFT_REDUCE(and, unsigned, a, a &b)
__POLYLIFT_REDUCE(or, unsigned, a, a | b)
__POLYLIFT_REDUCE(xor, unsigned, 0, a ^ b)

#undef __POLYLIFT_REDUCE
#undef __POLYLIFT_REDUCE_STEP

#endif
