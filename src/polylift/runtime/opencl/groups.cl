/* The functions of sub-groups and the collectives of work-groups.
 *
 * A sub-group is a warp: 32 consecutive work-items, or fewer at the end of a work-group. A
 * work-group's collective is its sub-groups', joined through local memory. */

#include "library.h"

#define WARP 32u
#define EVERY_LANE 0xffffffffu

__attribute__((const)) uint __polylift_lane_id(void);
uint __polylift_shuffle(uint members, uint value, uint source_lane);
uint __polylift_ballot(uint members, uint predicate);
uint __polylift_active_mask(void);
void __polylift_sync_warp(uint members);
/* Eight bytes for each sub-group. The linker defines it, as OpenCL C could only in a kernel. */
local void *__polylift_group_memory(void);

#define LANE __polylift_lane_id()
#define ACTIVE __polylift_active_mask()

HELPER uint group_size(void) { return get_local_size(0) * get_local_size(1) * get_local_size(2); }

BUILTIN uint get_max_sub_group_size(void) { return smaller(group_size(), WARP); }
BUILTIN uint get_num_sub_groups(void) { return (group_size() + WARP - 1) / WARP; }
BUILTIN uint get_enqueued_num_sub_groups(void) { return get_num_sub_groups(); }
BUILTIN uint get_sub_group_id(void) { return (uint)get_local_linear_id() / WARP; }
BUILTIN uint get_sub_group_local_id(void) { return (uint)get_local_linear_id() % WARP; }
BUILTIN uint get_sub_group_size(void) {
  uint rest = group_size() - get_sub_group_id() * WARP;
  return pick(group_size() % WARP == 0, WARP, smaller(rest, WARP));
}

BUILTIN void sub_group_barrier(cl_mem_fence_flags flags) { __polylift_sync_warp(EVERY_LANE); }
BUILTIN void sub_group_barrier(cl_mem_fence_flags flags, memory_scope scope) {
  if (scope == memory_scope_device || scope == memory_scope_all_devices) mem_fence(flags);
  __polylift_sync_warp(EVERY_LANE);
}

/* Votes and ballots. */

BUILTIN int sub_group_any(int x) { return __polylift_ballot(EVERY_LANE, x != 0) != 0; }
BUILTIN int sub_group_all(int x) { return __polylift_ballot(EVERY_LANE, x == 0) == 0; }
BUILTIN int sub_group_non_uniform_any(int x) { return __polylift_ballot(ACTIVE, x != 0) != 0; }
BUILTIN int sub_group_non_uniform_all(int x) { return __polylift_ballot(ACTIVE, x == 0) == 0; }
BUILTIN int sub_group_elect(void) { return LANE == (uint)__builtin_ctzg(ACTIVE, 0); }

HELPER uint4 as_ballot(uint lanes) { return (uint4)(lanes, 0, 0, 0); }
HELPER uint all_lanes(void) { return EVERY_LANE >> (WARP - get_sub_group_size()); }
HELPER uint lanes_before(void) { return (1u << LANE) - 1; }
HELPER uint lanes_through(void) { return (2u << LANE) - 1; }

BUILTIN uint4 get_sub_group_eq_mask(void) { return as_ballot(1u << LANE); }
BUILTIN uint4 get_sub_group_lt_mask(void) { return as_ballot(lanes_before()); }
BUILTIN uint4 get_sub_group_le_mask(void) { return as_ballot(lanes_through()); }
BUILTIN uint4 get_sub_group_ge_mask(void) { return as_ballot(all_lanes() & ~lanes_before()); }
BUILTIN uint4 get_sub_group_gt_mask(void) { return as_ballot(all_lanes() & ~lanes_through()); }

BUILTIN uint4 sub_group_ballot(int x) { return as_ballot(__polylift_ballot(ACTIVE, x != 0)); }
BUILTIN int sub_group_inverse_ballot(uint4 votes) { return votes.x >> LANE & 1; }
BUILTIN int sub_group_ballot_bit_extract(uint4 votes, uint lane) { return votes.x >> lane & 1; }

#define COUNT(name, lanes) \
  BUILTIN uint sub_group_ballot_##name(uint4 votes) { return __builtin_popcountg(votes.x & lanes); }
COUNT(bit_count, all_lanes())
COUNT(inclusive_scan, lanes_through())
COUNT(exclusive_scan, lanes_before())

BUILTIN uint sub_group_ballot_find_lsb(uint4 votes) {
  return __builtin_ctzg(votes.x & all_lanes(), 32);
}
BUILTIN uint sub_group_ballot_find_msb(uint4 votes) {
  return 31 - __builtin_clzg(votes.x & all_lanes(), 32);
}

/* Exchanges of values. */

#define EXCHANGES(T, S, U, ...)                                                                    \
  HELPER T from_lane(uint members, T x, uint lane) {                                               \
    ulong bits = AS(U, x), moved = __polylift_shuffle(members, (uint)bits, lane % WARP);           \
    if (sizeof(T) == 8)                                                                            \
      moved |= (ulong)__polylift_shuffle(members, bits >> 32, lane % WARP) << 32;                  \
    return AS(T, (U)moved);                                                                        \
  }                                                                                                \
  BUILTIN T sub_group_broadcast(T x, uint lane) { return from_lane(EVERY_LANE, x, lane); }         \
  BUILTIN T sub_group_non_uniform_broadcast(T x, uint lane) { return from_lane(ACTIVE, x, lane); } \
  BUILTIN T sub_group_shuffle(T x, uint lane) { return from_lane(ACTIVE, x, lane); }               \
  BUILTIN T sub_group_shuffle_xor(T x, uint bits) { return from_lane(ACTIVE, x, LANE ^ bits); }    \
  BUILTIN T sub_group_shuffle_up(T x, uint by) { return from_lane(ACTIVE, x, LANE - by); }         \
  BUILTIN T sub_group_shuffle_down(T x, uint by) { return from_lane(ACTIVE, x, LANE + by); }       \
  BUILTIN T sub_group_broadcast_first(T x) {                                                       \
    uint active = ACTIVE;                                                                          \
    return from_lane(active, x, __builtin_ctzg(active, 0));                                        \
  }                                                                                                \
  BUILTIN int sub_group_non_uniform_all_equal(T x) {                                               \
    return sub_group_non_uniform_all(x == sub_group_broadcast_first(x));                           \
  }                                                                                                \
  BUILTIN T work_group_broadcast(T x, size_t i, size_t j, size_t k) {                              \
    local T *slot = __polylift_group_memory();                                                     \
    if ((get_local_id(0) == i) & (get_local_id(1) == j) & (get_local_id(2) == k)) *slot = x;       \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                  \
    x = *slot;                                                                                     \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                  \
    return x;                                                                                      \
  }                                                                                                \
  BUILTIN T work_group_broadcast(T x, size_t i, size_t j) {                                        \
    return work_group_broadcast(x, i, j, 0);                                                       \
  }                                                                                                \
  BUILTIN T work_group_broadcast(T x, size_t i) { return work_group_broadcast(x, i, 0, 0); }
EACH_TYPE(EXCHANGES)

/* Reductions and scans. */

#define INTEGER_STEPS(T, S, U, ...)                        \
  HELPER T combine_add(T x, T y) { return (U)x + (U)y; }   \
  HELPER T combine_min(T x, T y) { return smaller(x, y); } \
  HELPER T combine_max(T x, T y) { return larger(x, y); }
#define REAL_STEPS(T, ...)                                                      \
  HELPER T combine_add(T x, T y) { return x + y; }                              \
  HELPER T combine_min(T x, T y) { return __builtin_elementwise_minnum(x, y); } \
  HELPER T combine_max(T x, T y) { return __builtin_elementwise_maxnum(x, y); }
EACH_INTEGER(INTEGER_STEPS)
EACH_REAL(REAL_STEPS)

/* Written out, so that each step is a constant permutation. */
#define FIVE_STEPS(step, name) \
  step(name, 1) step(name, 2) step(name, 4) step(name, 8) step(name, 16)
#define FROM_ABOVE(name, by) \
  x = pick(LANE + by < size, combine_##name(x, from_lane(EVERY_LANE, x, LANE + by)), x);
#define FROM_BELOW(name, by) \
  x = pick(LANE >= by, combine_##name(from_lane(EVERY_LANE, x, LANE - by), x), x);

#define COLLECTIVES(T, name, identity)                                                          \
  BUILTIN T sub_group_reduce_##name(T x) {                                                      \
    uint size = get_sub_group_size();                                                           \
    FIVE_STEPS(FROM_ABOVE, name)                                                                \
    return from_lane(EVERY_LANE, x, 0);                                                         \
  }                                                                                             \
  BUILTIN T sub_group_scan_inclusive_##name(T x) {                                              \
    FIVE_STEPS(FROM_BELOW, name)                                                                \
    return x;                                                                                   \
  }                                                                                             \
  HELPER T shifted_##name(T inclusive) {                                                        \
    return pick(LANE == 0, (T)identity, from_lane(EVERY_LANE, inclusive, LANE - 1));            \
  }                                                                                             \
  BUILTIN T sub_group_scan_exclusive_##name(T x) {                                              \
    return shifted_##name(sub_group_scan_inclusive_##name(x));                                  \
  }                                                                                             \
  BUILTIN T work_group_reduce_##name(T x) {                                                     \
    local T *totals = __polylift_group_memory();                                                \
    x = sub_group_reduce_##name(x);                                                             \
    if (LANE == 0) totals[get_sub_group_id()] = x;                                              \
    barrier(CLK_LOCAL_MEM_FENCE);                                                               \
    x = totals[0];                                                                              \
    for (int i = 1; i < (int)get_num_sub_groups(); i++) x = combine_##name(x, totals[i]);       \
    barrier(CLK_LOCAL_MEM_FENCE);                                                               \
    return x;                                                                                   \
  }                                                                                             \
  /* Joins to `x` the totals of the earlier sub-groups, which are all full. */                  \
  HELPER T carried_##name(T inclusive, T x) {                                                   \
    local T *totals = __polylift_group_memory();                                                \
    if (LANE == WARP - 1) totals[get_sub_group_id()] = inclusive;                               \
    barrier(CLK_LOCAL_MEM_FENCE);                                                               \
    T earlier = (T)identity;                                                                    \
    for (int i = 0; i < (int)get_num_sub_groups() - 1; i++)                                     \
      earlier = pick(i < (int)get_sub_group_id(), combine_##name(earlier, totals[i]), earlier); \
    barrier(CLK_LOCAL_MEM_FENCE);                                                               \
    return combine_##name(earlier, x);                                                          \
  }                                                                                             \
  BUILTIN T work_group_scan_inclusive_##name(T x) {                                             \
    x = sub_group_scan_inclusive_##name(x);                                                     \
    return carried_##name(x, x);                                                                \
  }                                                                                             \
  BUILTIN T work_group_scan_exclusive_##name(T x) {                                             \
    x = sub_group_scan_inclusive_##name(x);                                                     \
    return carried_##name(x, shifted_##name(x));                                                \
  }

#define EACH_COLLECTIVE(T, S, U, least, greatest) \
  COLLECTIVES(T, add, 0) COLLECTIVES(T, min, greatest) COLLECTIVES(T, max, least)
EACH_TYPE(EACH_COLLECTIVE)

BUILTIN int work_group_any(int x) { return work_group_reduce_max((int)(x != 0)); }
BUILTIN int work_group_all(int x) { return work_group_reduce_min((int)(x != 0)); }
