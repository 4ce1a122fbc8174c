// CUDA's execution model in plain host C++, for the twins of check.h.
// Each thread of a block is a coroutine that runs until it must wait for others.
#include <ucontext.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace twin {

// A reference to a lambda. <functional> would double the time that these programs take to build.
struct Call {
  template <class F> Call(const F &f) : closure(&f), invoke([](const void *p) { (*(F *)p)(); }) {}
  void operator()() const { invoke(closure); }
  const void *closure;
  void (*invoke)(const void *);
};

enum State { READY, AT_BARRIER, AT_WARP_OPERATION, RETURNED };

struct Thread {
  ucontext_t context;
  State state;
  unsigned members;
  unsigned long long offered, received[32];
  alignas(16) char stack[1 << 16];
};

static uint3 threadIdx, blockIdx;
static dim3 blockDim, gridDim;
constexpr int warpSize = 32;

static Thread threads[1024];
static int thread_count, current, barrier_votes;
static ucontext_t scheduler;
static const Call *thread_body;

inline void wait_at(State state) {
  threads[current].state = state;
  swapcontext(&threads[current].context, &scheduler);
}

inline bool release_warp_operation(int thread) {
  Thread *warp = threads + thread / 32 * 32;
  unsigned members = threads[thread].members, present = 0;
  unsigned long long values[32] = {};
  for (int lane = 0; lane < 32 && warp + lane < threads + thread_count; lane++) {
    if (!(members >> lane & 1) || warp[lane].state == RETURNED) continue;
    if (warp[lane].state != AT_WARP_OPERATION || warp[lane].members != members) return false;
    present |= 1u << lane;
    values[lane] = warp[lane].offered;
  }
  for (int lane = 0; lane < 32; lane++) {
    if (!(present >> lane & 1)) continue;
    memcpy(warp[lane].received, values, sizeof values);
    warp[lane].state = READY;
  }
  return present != 0;
}

// Wakes the threads whose wait is over, and says whether there were any.
inline bool release() {
  bool waiting = false, released = false;
  for (int t = 0; t < thread_count; t++) {
    if (threads[t].state != AT_WARP_OPERATION) continue;
    waiting = true;
    released |= release_warp_operation(t);
  }
  if (waiting && !released) {
    puts("the twin is deadlocked: a warp operation names a lane that never reaches it");
    exit(1);
  }
  if (waiting) return true;
  barrier_votes = 0;
  for (int t = 0; t < thread_count; t++) {
    if (threads[t].state != AT_BARRIER) continue;
    barrier_votes += threads[t].offered;
    threads[t].state = READY;
    released = true;
  }
  return released;
}

inline uint3 position(unsigned index, dim3 size) {
  return make_uint3(index % size.x, index / size.x % size.y, index / size.x / size.y);
}

inline void start_thread(Thread &thread) {
  getcontext(&thread.context);
  thread.context.uc_stack.ss_sp = thread.stack;
  thread.context.uc_stack.ss_size = sizeof thread.stack;
  thread.state = READY;
  void (*entry)() = [] {
    (*thread_body)();
    wait_at(RETURNED);
  };
  makecontext(&thread.context, entry, 0);
}

inline void run_grid(dim3 grid, dim3 block, bool reversed, Call body) {
  gridDim = grid;
  blockDim = block;
  thread_body = &body;
  thread_count = block.x * block.y * block.z;
  int blocks = grid.x * grid.y * grid.z;
  for (int b = 0; b < blocks; b++) {
    blockIdx = position(reversed ? blocks - 1 - b : b, grid);
    for (int t = 0; t < thread_count; t++) start_thread(threads[t]);
    do {
      for (int t = 0; t < thread_count; t++) {
        current = reversed ? thread_count - 1 - t : t;
        threadIdx = position(current, block);
        if (threads[current].state == READY) swapcontext(&scheduler, &threads[current].context);
      }
    } while (release());
  }
}

inline int __syncthreads_count(int predicate) {
  threads[current].offered = predicate != 0;
  wait_at(AT_BARRIER);
  return barrier_votes;
}
inline void __syncthreads() { __syncthreads_count(0); }
inline int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }
inline int __syncthreads_and(int predicate) { return __syncthreads_count(!predicate) == 0; }
inline void __threadfence() {}

// Returns what each lane offered; zero for lanes that took no part.
template <class T> const unsigned long long *exchange(unsigned members, T value) {
  Thread &self = threads[current];
  self.members = members;
  self.offered = 0;
  memcpy(&self.offered, &value, sizeof value);
  wait_at(AT_WARP_OPERATION);
  return self.received;
}

template <class T> T from_lane(unsigned members, T value, int lane) {
  memcpy(&value, exchange(members, value) + lane, sizeof value);
  return value;
}

template <class T> T __shfl_sync(unsigned members, T value, int source, int width = 32) {
  return from_lane(members, value, current % 32 / width * width + (source & (width - 1)));
}
template <class T> T __shfl_up_sync(unsigned members, T value, int by, int width = 32) {
  return from_lane(members, value, current % 32 - (current % width >= by ? by : 0));
}
template <class T> T __shfl_down_sync(unsigned members, T value, int by, int width = 32) {
  return from_lane(members, value, current % 32 + (current % width + by < width ? by : 0));
}
template <class T> T __shfl_xor_sync(unsigned members, T value, int bits) {
  return from_lane(members, value, current % 32 ^ bits);
}

inline unsigned __match_any_sync(unsigned members, unsigned value) {
  unsigned long long tagged = value | 1ull << 32;
  const unsigned long long *values = exchange(members, tagged);
  unsigned lanes = 0;
  for (int lane = 0; lane < 32; lane++) lanes |= unsigned(values[lane] == tagged) << lane;
  return lanes;
}
inline unsigned __ballot_sync(unsigned members, int predicate) {
  const unsigned long long *values = exchange(members, predicate != 0);
  unsigned lanes = 0;
  for (int lane = 0; lane < 32; lane++) lanes |= unsigned(values[lane]) << lane;
  return lanes;
}
inline int __any_sync(unsigned members, int holds) { return __ballot_sync(members, holds) != 0; }
inline int __all_sync(unsigned members, int holds) { return __ballot_sync(members, !holds) == 0; }
inline void __syncwarp(unsigned members = ~0u) { exchange(members, 0); }

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
template <class T> T min(T a, T b) { return b < a ? b : a; }
template <class T> T max(T a, T b) { return a < b ? b : a; }

template <class T, class V> T atomicExch(T *place, V value) {
  T old = *place;
  *place = value;
  return old;
}
template <class T, class V> T atomicAdd(T *p, V v) { return twin::atomicExch(p, *p + v); }
template <class T, class V> T atomicSub(T *p, V v) { return twin::atomicExch(p, *p - v); }
template <class T, class V> T atomicOr(T *p, V v) { return twin::atomicExch(p, *p | v); }
template <class T, class V> T atomicXor(T *p, V v) { return twin::atomicExch(p, *p ^ v); }
template <class T, class V> T atomicMin(T *p, V v) { return twin::atomicExch(p, min<T>(*p, v)); }
template <class T, class V> T atomicMax(T *p, V v) { return twin::atomicExch(p, max<T>(*p, v)); }
template <class T>
T atomicInc(T *p, T last) {
  return twin::atomicExch(p, *p >= last ? 0 : *p + 1);
}
template <class T> T atomicCAS(T *p, T old, T v) { return twin::atomicExch(p, *p == old ? v : *p); }

}  // namespace twin
