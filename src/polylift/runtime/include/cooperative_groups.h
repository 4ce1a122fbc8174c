/* Cooperative groups: blocks, grids, tiles and sets of a warp's lanes.
 *
 * A group is a few numbers that are worked out when it is made. All of this is inlined, so the
 * numbers that a kernel does not use cost nothing, and a `thread_group` has a constant kind.
 */
#ifndef _COOPERATIVE_GROUPS_H_ /* Programs test for this name. */
#define _COOPERATIVE_GROUPS_H_

#if defined(__CUDA__) && defined(__cplusplus)

#include <type_traits>

/* Programs count on this header to bring these in. */
#include <cassert>
#include <cerrno>
#include <cfloat>
#include <chrono>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <ctime>

#include "cuda_runtime.h"
#include "polylift/groups.h"

#define __POLYLIFT_GROUP __device__ __POLYLIFT_INLINE

namespace cooperative_groups {

class thread_group {
public:
  enum __kind { __block, __lanes, __warps, __grid };

  __POLYLIFT_GROUP thread_group(__kind kind, unsigned rank, unsigned size, unsigned mask)
      : __how(kind), __rank(rank), __size(size), __mask(mask) {}
  __POLYLIFT_GROUP unsigned long long thread_rank() const { return __rank; }
  __POLYLIFT_GROUP unsigned long long num_threads() const { return __size; }
  __POLYLIFT_GROUP unsigned long long size() const { return __size; }
  __POLYLIFT_GROUP void sync() const {
    if (__how == __lanes)
      __syncwarp(__mask);
    else if (__how == __block)
      __syncthreads();
    else if (__how == __warps)
      __polylift::sync_warps(__size);
    else
      __polylift::sync_grid();
  }

  __kind __how;
  unsigned __rank, __size, __mask;
};

struct __arrival {};

/* libcu++ declares this class and the tile itself, in a namespace of this name. */
namespace __v1 {
class thread_block : public thread_group {
public:
  typedef __arrival arrival_token;

  __POLYLIFT_GROUP thread_block() : thread_group(__block, thread_rank(), num_threads(), ~0u) {}
  static __POLYLIFT_GROUP void sync() { __syncthreads(); }
  /* Waiting for the others to wait, and not only to arrive, is the stronger promise. */
  static __POLYLIFT_GROUP arrival_token barrier_arrive() { return arrival_token(); }
  static __POLYLIFT_GROUP void barrier_wait(arrival_token &&) { sync(); }
  static __POLYLIFT_GROUP unsigned thread_rank() { return __polylift::rank_in_block(); }
  static __POLYLIFT_GROUP unsigned num_threads() { return blockDim.x * blockDim.y * blockDim.z; }
  static __POLYLIFT_GROUP unsigned size() { return num_threads(); }
  static __POLYLIFT_GROUP dim3 group_index() { return blockIdx; }
  static __POLYLIFT_GROUP dim3 thread_index() { return threadIdx; }
  static __POLYLIFT_GROUP dim3 dim_threads() { return blockDim; }
  static __POLYLIFT_GROUP dim3 group_dim() { return blockDim; }
};
} // namespace __v1
using namespace __v1;

class grid_group {
public:
  typedef __arrival arrival_token;

  __POLYLIFT_GROUP __POLYLIFT_NEEDS_RESIDENT_BLOCKS operator thread_group() const {
    return thread_group(thread_group::__grid, thread_rank(), num_threads(), ~0u);
  }
  static __POLYLIFT_GROUP bool is_valid() { return __polylift::is_cooperative(); }
  static __POLYLIFT_GROUP __POLYLIFT_NEEDS_RESIDENT_BLOCKS void sync() { __polylift::sync_grid(); }
  static __POLYLIFT_GROUP arrival_token barrier_arrive() { return arrival_token(); }
  static __POLYLIFT_GROUP __POLYLIFT_NEEDS_RESIDENT_BLOCKS void barrier_wait(arrival_token &&) {
    __polylift::sync_grid();
  }
  static __POLYLIFT_GROUP unsigned long long block_rank() {
    return blockIdx.x + gridDim.x * (blockIdx.y + (unsigned long long)gridDim.y * blockIdx.z);
  }
  static __POLYLIFT_GROUP unsigned long long num_blocks() {
    return (unsigned long long)gridDim.x * (gridDim.y * gridDim.z);
  }
  static __POLYLIFT_GROUP unsigned long long thread_rank() {
    return block_rank() * thread_block::num_threads() + thread_block::thread_rank();
  }
  static __POLYLIFT_GROUP unsigned long long num_threads() {
    return num_blocks() * thread_block::num_threads();
  }
  static __POLYLIFT_GROUP unsigned long long size() { return num_threads(); }
  static __POLYLIFT_GROUP dim3 block_index() { return blockIdx; }
  static __POLYLIFT_GROUP dim3 dim_blocks() { return gridDim; }
  static __POLYLIFT_GROUP dim3 group_dim() { return gridDim; }
  static __POLYLIFT_GROUP dim3 dim_threads() {
    return dim3(gridDim.x * blockDim.x, gridDim.y * blockDim.y, gridDim.z * blockDim.z);
  }
  static __POLYLIFT_GROUP dim3 thread_index() {
    return dim3(blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y,
                blockIdx.z * blockDim.z + threadIdx.z);
  }
};

/* What all groups within a warp do alike. `Group::__ranks` turns a mask of lanes into one of
 * ranks. */
template <class Group> class __lane_group : public thread_group {
public:
  __POLYLIFT_GROUP __lane_group(unsigned rank, unsigned size, unsigned mask)
      : thread_group(__lanes, rank, size, mask) {}
  __POLYLIFT_GROUP void sync() const { __syncwarp(__mask); }
  __POLYLIFT_GROUP unsigned thread_rank() const { return __rank; }
  __POLYLIFT_GROUP int any(int predicate) const { return __any_sync(__mask, predicate); }
  __POLYLIFT_GROUP int all(int predicate) const { return __all_sync(__mask, predicate); }
  __POLYLIFT_GROUP unsigned ballot(int predicate) const {
    return __in_ranks(__ballot_sync(__mask, predicate));
  }
  template <class T> __POLYLIFT_GROUP unsigned match_any(T value) const {
    return __in_ranks(__match_any_sync(__mask, value));
  }
  template <class T> __POLYLIFT_GROUP unsigned match_all(T value, int &all_equal) const {
    return __in_ranks(__match_all_sync(__mask, value, &all_equal));
  }

private:
  __POLYLIFT_GROUP unsigned __in_ranks(unsigned lanes) const {
    return static_cast<const Group *>(this)->__ranks(lanes);
  }
};

class coalesced_group : public __lane_group<coalesced_group> {
public:
  __POLYLIFT_GROUP coalesced_group(unsigned mask, unsigned meta_rank, unsigned meta_size)
      : __lane_group(__popc(mask & __polylift::lanes_below()), __popc(mask), mask),
        __meta_rank(meta_rank), __meta_size(meta_size) {}
  __POLYLIFT_GROUP unsigned num_threads() const { return __size; }
  __POLYLIFT_GROUP unsigned size() const { return __size; }
  __POLYLIFT_GROUP unsigned meta_group_rank() const { return __meta_rank; }
  __POLYLIFT_GROUP unsigned meta_group_size() const { return __meta_size; }

  template <class T> __POLYLIFT_GROUP T shfl(T value, unsigned rank) const {
    return __polylift::shuffle_any(__mask, value, __polylift::nth_lane(__mask, rank));
  }
  template <class T> __POLYLIFT_GROUP T shfl_up(T value, unsigned delta) const {
    return shfl(value, __polylift::select(delta <= __rank, __rank - delta, __rank));
  }
  template <class T> __POLYLIFT_GROUP T shfl_down(T value, unsigned delta) const {
    return shfl(value, __polylift::select(delta < __size - __rank, __rank + delta, __rank));
  }
  __POLYLIFT_GROUP unsigned __ranks(unsigned lanes) const {
    return __reduce_or_sync(__mask, (lanes >> __polylift_lane_id() & 1) << __rank);
  }

private:
  unsigned __meta_rank, __meta_size;
};

template <unsigned Size, bool within_warp = (Size <= 32)> class __tile;

template <unsigned Size> class __tile<Size, true> : public __lane_group<__tile<Size> > {
public:
  __POLYLIFT_GROUP __tile() : __lane_group<__tile>(thread_rank(), Size, __members()) {}
  static __POLYLIFT_GROUP unsigned thread_rank() {
    return Size == 32 ? __polylift_lane_id() : __polylift_lane_id() % Size;
  }
  static __POLYLIFT_GROUP void sync() { __syncwarp(__members()); }

#define __POLYLIFT_TILE_SHUFFLE(name, Operand, source_lane)                                      \
  template <class T> __POLYLIFT_GROUP T name(T value, Operand operand) const {                   \
    return __polylift::shuffle_any(this->__mask, value, __polylift::source_lane(operand, Size)); \
  }
  __POLYLIFT_TILE_SHUFFLE(shfl, int, indexed_lane)
  __POLYLIFT_TILE_SHUFFLE(shfl_up, unsigned, lane_below)
  __POLYLIFT_TILE_SHUFFLE(shfl_down, unsigned, lane_above)
  __POLYLIFT_TILE_SHUFFLE(shfl_xor, unsigned, butterfly_lane)
#undef __POLYLIFT_TILE_SHUFFLE
  __POLYLIFT_GROUP unsigned __ranks(unsigned lanes) const { return lanes >> __first(); }

private:
  static __POLYLIFT_GROUP unsigned __members() { return ~0u >> (32 - Size) << __first(); }
  static __POLYLIFT_GROUP unsigned __first() {
    return Size == 32 ? 0 : __polylift_lane_id() & (32 - Size);
  }
};

/* A tile of several warps exchanges values through shared memory. */
template <unsigned Size> class __tile<Size, false> : public thread_group {
public:
  __POLYLIFT_GROUP __tile() : thread_group(__warps, thread_rank(), Size, ~0u) {}
  static __POLYLIFT_GROUP unsigned thread_rank() { return __polylift::rank_in_block() % Size; }
  static __POLYLIFT_GROUP void sync() { __polylift::sync_warps(Size); }

  /* Lane `giver` of each warp leaves its value; the result points at the tile's first warp's. */
  template <class T> static __POLYLIFT_GROUP const T *__of_each_warp(T value, unsigned giver) {
    T *own = __polylift::warp_slots<T>() + __polylift::rank_in_block() / 32;
    sync();
    if (__polylift_lane_id() == giver) *own = value;
    sync();
    return own - thread_rank() / 32;
  }
  template <class T> static __POLYLIFT_GROUP T shfl(T value, unsigned rank) {
    return __of_each_warp(value, rank % 32)[rank % Size / 32];
  }
  static __POLYLIFT_GROUP int any(int predicate) {
    const int *votes = __of_each_warp(__any_sync(~0u, predicate), 0);
    return __any_sync(~0u, votes[__polylift_lane_id() % (Size / 32)]);
  }
  static __POLYLIFT_GROUP int all(int predicate) { return !any(!predicate); }
};

namespace __v1 {
template <unsigned Size, class Parent = void> class thread_block_tile;

template <unsigned Size> class thread_block_tile<Size, void> : public __tile<Size> {
  static_assert(Size && Size <= 1024 && !(Size & (Size - 1)),
                "a tile's size must be a power of two, up to 1024");

public:
  /* The subtraction changes no quotient, but shows the compiler that all lanes get the same. */
  __POLYLIFT_GROUP thread_block_tile(unsigned parent_rank, unsigned parent_size)
      : __meta_rank((parent_rank - this->thread_rank()) / Size),
        __meta_size((parent_size + Size - 1) / Size) {}
  static __host__ __POLYLIFT_GROUP constexpr unsigned num_threads() { return Size; }
  static __host__ __POLYLIFT_GROUP constexpr unsigned size() { return Size; }
  __POLYLIFT_GROUP unsigned meta_group_rank() const { return __meta_rank; }
  __POLYLIFT_GROUP unsigned meta_group_size() const { return __meta_size; }

private:
  unsigned __meta_rank, __meta_size;
};

template <unsigned Size, class Parent> class thread_block_tile : public thread_block_tile<Size> {
public:
  __POLYLIFT_GROUP thread_block_tile(const Parent &parent)
      : thread_block_tile<Size>(parent.__rank, parent.__size) {
    if (Size > 32 && std::is_same<Parent, thread_block>::value) __polylift::prepare_warp_barriers();
  }
};
} // namespace __v1

/* CUDA needs this of older GPUs for large tiles, which here have shared memory of their own. */
template <unsigned MostThreads = 1024> struct block_tile_memory {};

__POLYLIFT_GROUP thread_block this_thread_block() { return thread_block(); }
template <unsigned MostThreads>
__POLYLIFT_GROUP thread_block this_thread_block(block_tile_memory<MostThreads> &) {
  return thread_block();
}
__POLYLIFT_GROUP grid_group this_grid() { return grid_group(); }
__POLYLIFT_GROUP coalesced_group coalesced_threads() {
  return coalesced_group(__activemask(), 0, 1);
}
__POLYLIFT_GROUP thread_block_tile<1> this_thread() {
  return thread_block_tile<1>(thread_block::thread_rank(), thread_block::num_threads());
}

template <unsigned Size, class Parent>
__POLYLIFT_GROUP thread_block_tile<Size, Parent> tiled_partition(const Parent &parent) {
  return thread_block_tile<Size, Parent>(parent);
}

/* `size` is a power of two, up to 32. */
__POLYLIFT_GROUP coalesced_group tiled_partition(const coalesced_group &parent, unsigned size) {
  unsigned tile = parent.__rank / size;
  return coalesced_group(__match_any_sync(parent.__mask, tile), tile,
                         (parent.__size + size - 1) / size);
}
__POLYLIFT_GROUP thread_group tiled_partition(const thread_group &parent, unsigned size) {
  unsigned rank = parent.__rank & (size - 1), first = parent.__rank - rank;
  unsigned count = __builtin_elementwise_min(size, parent.__size - first);
  unsigned mask = ~0u >> (32 - count) << (__polylift_lane_id() - rank);
  if (parent.__how == thread_group::__lanes) mask = __match_any_sync(parent.__mask, first);
  return thread_group(thread_group::__lanes, rank, count, mask);
}

/* The parts are numbered in the order of their first lanes. */
template <class Group, class Label>
__POLYLIFT_GROUP coalesced_group labeled_partition(const __lane_group<Group> &parent, Label label) {
  unsigned mask = __match_any_sync(parent.__mask, (unsigned long long)label), first = mask & -mask;
  unsigned firsts = __ballot_sync(parent.__mask, first == 1u << __polylift_lane_id());
  return coalesced_group(mask, __popc(firsts & (first - 1)), __popc(firsts));
}
template <class Group>
__POLYLIFT_GROUP coalesced_group binary_partition(const __lane_group<Group> &parent, bool side) {
  unsigned chosen = __ballot_sync(parent.__mask, side);
  unsigned others = __ballot_sync(parent.__mask, !side);
  bool split = chosen && others;
  return coalesced_group(__polylift::select(side, chosen, others), split & side, 1 + split);
}

template <class Group> __POLYLIFT_GROUP void sync(const Group &group) { group.sync(); }
__POLYLIFT_GROUP __POLYLIFT_NEEDS_RESIDENT_BLOCKS void sync(const grid_group &) {
  __polylift::sync_grid();
}
template <class Group> __POLYLIFT_GROUP void synchronize(const Group &group) { group.sync(); }
template <class Group>
__POLYLIFT_GROUP auto thread_rank(const Group &group) -> decltype(group.thread_rank()) {
  return group.thread_rank();
}
template <class Group>
__POLYLIFT_GROUP auto group_size(const Group &group) -> decltype(group.num_threads()) {
  return group.num_threads();
}

template <class Group, class Function, class... Arguments>
__POLYLIFT_GROUP void invoke_one(const Group &group, Function &&function, Arguments &&...given) {
  if (group.thread_rank() == 0) function(static_cast<Arguments &&>(given)...);
}
template <class Group, class Function, class... Arguments>
__POLYLIFT_GROUP auto invoke_one_broadcast(const Group &group, Function &&function,
                                           Arguments &&...given) ->
    typename std::decay<decltype(function(static_cast<Arguments &&>(given)...))>::type {
  typename std::decay<decltype(function(static_cast<Arguments &&>(given)...))>::type result{};
  if (group.thread_rank() == 0) result = function(static_cast<Arguments &&>(given)...);
  return group.shfl(result, 0);
}

/* The operations of reductions and scans. `less` and `greater` give the number, not a truth. */
#define __POLYLIFT_OPERATION(name, result)                               \
  template <class T> struct name {                                       \
    __POLYLIFT_GROUP T operator()(T a, T b) const { return T(result); }  \
  };
__POLYLIFT_OPERATION(plus, a + b)
__POLYLIFT_OPERATION(less, b < a ? b : a)
__POLYLIFT_OPERATION(greater, a < b ? b : a)
__POLYLIFT_OPERATION(bit_and, a &b)
__POLYLIFT_OPERATION(bit_or, a | b)
__POLYLIFT_OPERATION(bit_xor, a ^ b)
#undef __POLYLIFT_OPERATION

/* Applies an operation to a cuda::atomic or a cuda::atomic_ref, and gives the old value. */
template <class Atomic, class T, class Operation>
__POLYLIFT_GROUP T __update(Atomic &target, T value, Operation &&operation) {
  T seen = target.load();
  while (!target.compare_exchange_weak(seen, operation(seen, value))) {}
  return seen;
}

/* The names that these had in CUDA 11. */
namespace experimental {
template <unsigned Bytes = 8, unsigned MostThreads = 1024>
struct block_tile_memory : cooperative_groups::block_tile_memory<MostThreads> {};
using cooperative_groups::this_thread_block;
using cooperative_groups::tiled_partition;
} // namespace experimental

#define __POLYLIFT_LACKS(feature) __attribute__((unavailable("polylift does not support " feature)))
class __POLYLIFT_LACKS("clusters") cluster_group {};
class __POLYLIFT_LACKS("grids on several devices") multi_grid_group {};
__device__ thread_block this_cluster() __POLYLIFT_LACKS("clusters");
__device__ grid_group this_multi_grid() __POLYLIFT_LACKS("grids on several devices");
#undef __POLYLIFT_LACKS

} // namespace cooperative_groups

#endif
#endif
