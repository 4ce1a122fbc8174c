/* Runs one block with a stack for each of its threads.
 *
 * A thread runs until it yields or has to wait, and then the next ready thread in index order
 * takes over, so the lanes of a warp step in turn. Sets of lanes are 32-bit masks. A thread gets
 * its stack when it first runs, and one that finishes hands its stack to the next, so a block
 * that never waits uses just one.
 */
#define _GNU_SOURCE
#include <stdlib.h>

#include "cpu.h"

enum {
  LANES = 32,
  MAX_WARPS = 32,
  MAX_THREADS = LANES * MAX_WARPS,
  CALL_BYTES = 256 * KB, /* for calls, recursion and the C library */
  /* A rule that favours some lanes gives way after this many turns, so none can starve. */
  MAX_FAVOURS = 64,
  ACTIVE_MASK_PATIENCE = 64 * LANES, /* yields in a warp, before stragglers are left behind */
  YIELDS_PER_PAUSE = 16384,
};

enum collective { SYNC, SHUFFLE, BALLOT, MATCH };

struct fiber {
  void *context;  /* null before it starts */
  uint64_t value; /* what it brings to a collective, or the place where it asks who is active */
  uint32_t members, result;
  uint8_t collective, source_lane;
};

/* Each live lane is ready, at a collective, asking who is active, or else at the barrier. */
struct warp {
  uint32_t live, ready, at_collective, asking;
  uint32_t yields_while_asking;
};

struct scheduler {
  void (*body)(void *, uint32_t);
  void *environment;
  void *block_context; /* of whoever waits for the block */
  uint32_t current, warp_count, live_count, at_barrier;
  uint32_t ready_warps;
  uint32_t favours, yields;

  struct buffer stacks;
  size_t stack_bytes;
  uint32_t stack_count, stacks_used;

  struct warp warps[MAX_WARPS];
  struct fiber fibers[MAX_THREADS];
};

static unsigned lowest(uint32_t mask) { return __builtin_ctz(mask); }
static uint32_t above(uint32_t mask, unsigned bit) { return mask & (~1u << bit); }

#define FOR_EACH_BIT(bit, mask) \
  for (uint32_t rest_##bit = (mask), bit; rest_##bit && (bit = lowest(rest_##bit), true); \
       rest_##bit &= rest_##bit - 1)

static void set_ready(struct scheduler *s, unsigned w, uint32_t lanes) {
  s->warps[w].ready = lanes;
  s->ready_warps = (s->ready_warps & ~(1u << w)) | (uint32_t)(lanes != 0) << w;
}

static void complete_collective(struct scheduler *s, unsigned w, uint32_t group) {
  struct fiber *lanes = &s->fibers[w * LANES];
  uint32_t votes = 0;
  FOR_EACH_BIT(lane, group) votes |= (uint32_t)(lanes[lane].value != 0) << lane;
  FOR_EACH_BIT(lane, group) {
    struct fiber *fiber = &lanes[lane];
    if (fiber->collective == SHUFFLE) {
      fiber->result = group >> fiber->source_lane & 1 ? lanes[fiber->source_lane].value : 0;
    } else if (fiber->collective == BALLOT) {
      fiber->result = votes & fiber->members;
    } else if (fiber->collective == MATCH) {
      fiber->result = 0;
      FOR_EACH_BIT(other, group & fiber->members)
        fiber->result |= (uint32_t)(lanes[other].value == fiber->value) << other;
    }
  }
  s->warps[w].at_collective &= ~group;
  set_ready(s, w, s->warps[w].ready | group);
}

/* Completes the collective that `lane` waits at, if all its lanes are there, and returns them. */
static uint32_t try_collective(struct scheduler *s, unsigned w, unsigned lane) {
  const struct warp *warp = &s->warps[w];
  const struct fiber *lanes = &s->fibers[w * LANES];
  uint32_t group = lanes[lane].members & warp->live;
  if (group & ~warp->at_collective) return 0;
  /* A lane that names other members is at another collective. */
  FOR_EACH_BIT(other, group) if ((lanes[other].members & warp->live) != group) return 0;
  complete_collective(s, w, group);
  return group;
}

/* Answers the lanes that ask at the earliest place in the code. The others wait, as these may be
 * in a branch that leads to them. */
static void answer_active_mask(struct scheduler *s, unsigned w, bool everywhere) {
  struct warp *warp = &s->warps[w];
  struct fiber *lanes = &s->fibers[w * LANES];
  do {
    uint64_t place = UINT64_MAX;
    uint32_t group = 0;
    FOR_EACH_BIT(lane, warp->asking) place = smaller(place, lanes[lane].value);
    FOR_EACH_BIT(lane, warp->asking) group |= (uint32_t)(lanes[lane].value == place) << lane;
    FOR_EACH_BIT(lane, group) lanes[lane].result = group;
    warp->asking &= ~group;
    set_ready(s, w, warp->ready | group);
  } while (everywhere && warp->asking);
  if (!warp->asking) warp->yields_while_asking = 0;
}

/* No thread can run. Lanes whose masks disagree may yet all be waiting for each other. */
static void resolve_stall(struct scheduler *s) {
  unsigned stuck = 0;
  for (unsigned w = s->warp_count; w--;) {
    struct warp *warp = &s->warps[w];
    uint32_t group = 0;
    FOR_EACH_BIT(lane, warp->at_collective) {
      stuck = w * LANES + lane;
      if (!(s->fibers[stuck].members & warp->live & ~warp->at_collective)) group |= 1u << lane;
    }
    if (group) complete_collective(s, w, group);
  }
  if (s->ready_warps) return;
  const struct warp *warp = &s->warps[stuck / LANES];
  plrt_abandon(cudaErrorLaunchFailure,
               "polylift: deadlock in a block: thread %u waits at a warp operation with mask "
               "0x%08x, but lanes 0x%08x of its warp wait at __syncthreads()",
               stuck, s->fibers[stuck].members,
               s->fibers[stuck].members & warp->live & ~warp->at_collective);
}

static unsigned first_ready(struct scheduler *s, uint32_t warps) {
  return lowest(warps) * LANES + lowest(s->warps[lowest(warps)].ready);
}

static unsigned next_ready(struct scheduler *s) {
  unsigned w = s->current / LANES;
  uint32_t later = above(s->warps[w].ready, s->current % LANES);
  if (later) return w * LANES + lowest(later);
  if (!s->ready_warps) resolve_stall(s);
  later = above(s->ready_warps, w);
  return first_ready(s, later ? later : s->ready_warps);
}

/* Takes the current thread out of the ready set, releases whoever no longer waits for it, and
 * returns the thread to run next. Released threads start from their first, in step. */
static unsigned step_aside(struct scheduler *s, uint32_t collectives_to_try) {
  unsigned w = s->current / LANES;
  struct warp *warp = &s->warps[w];
  set_ready(s, w, warp->ready & ~(1u << s->current % LANES));

  if (s->at_barrier == s->live_count) {
    s->at_barrier = 0;
    for (unsigned each = 0; each < s->warp_count; each++) set_ready(s, each, s->warps[each].live);
    return first_ready(s, s->ready_warps);
  }
  uint32_t released = 0;
  FOR_EACH_BIT(lane, collectives_to_try)
    if (warp->at_collective >> lane & 1) released |= try_collective(s, w, lane);
  if (warp->asking && !warp->ready) {
    answer_active_mask(s, w, false);
    released = warp->ready;
  }
  if (released && ++s->favours % MAX_FAVOURS) return w * LANES + lowest(released);
  return next_ready(s);
}

static void *run_threads(void *argument);

static void switch_to(struct scheduler *s, void **save, unsigned next) {
  s->current = next;
  if (s->fibers[next].context) {
    plrt_switch(save, s->fibers[next].context);
    return;
  }
  /* Tops at different offsets keep the stacks out of each other's cache sets. */
  size_t index = s->stacks_used++;
  char *top = s->stacks.start + (index + 1) * s->stack_bytes - index * 5 % 48 * 64;
  plrt_call_on_stack(save, top, run_threads, s);
}

static void pass_to(struct scheduler *s, unsigned next) {
  if (next != s->current) switch_to(s, &s->fibers[s->current].context, next);
}

/* The bottom of a stack. Returns the context to resume once the stack has no more to run. */
static void *run_threads(void *argument) {
  struct scheduler *s = argument;
  do {
    s->body(s->environment, s->current);
    if (!--s->live_count) return s->block_context;
    struct warp *warp = &s->warps[s->current / LANES];
    warp->live &= ~(1u << s->current % LANES);
    s->current = step_aside(s, warp->at_collective);
  } while (!s->fibers[s->current].context);
  return s->fibers[s->current].context;
}

static void reserve_stacks(struct scheduler *s, uint32_t count, uint64_t frame_bytes) {
  /* Frames are larger here than on the GPU that the program's own limit was chosen for. */
  size_t limit = this_process()->settings.limits[cudaLimitStackSize];
  size_t bytes = round_up(frame_bytes + CALL_BYTES + 4 * limit, 64 * KB);
  if (count <= s->stack_count && bytes <= s->stack_bytes) return;
  plrt_unmap_stacks(s->stacks, s->stack_count);
  s->stack_count = larger(count, s->stack_count);
  s->stack_bytes = larger(bytes, s->stack_bytes);
  s->stacks = plrt_map_stacks(s->stack_count, s->stack_bytes);
  if (s->stacks.start) return;
  s->stack_count = s->stack_bytes = 0;
  plrt_abandon(cudaErrorLaunchOutOfResources, "polylift: out of memory for %u stacks of %zu bytes",
               count, bytes);
}

void __polylift_rt_run_fibers(void (*body)(void *, uint32_t), void *environment, uint32_t threads,
                              uint64_t frame_bytes) {
  struct runner *runner = &this_thread()->runner;
  plrt_leave_if_failed();
  if (!runner->scheduler) runner->scheduler = plrt_new(sizeof *runner->scheduler);
  struct scheduler *s = runner->scheduler;
  reserve_stacks(s, threads, frame_bytes);

  s->body = body;
  s->environment = environment;
  s->live_count = threads;
  s->warp_count = (threads + LANES - 1) / LANES;
  s->at_barrier = s->stacks_used = s->ready_warps = s->favours = 0;
  for (unsigned w = 0; w < s->warp_count; w++) {
    s->warps[w] = (struct warp){.live = ~0u >> (LANES - smaller(threads - w * LANES, LANES))};
    set_ready(s, w, s->warps[w].live);
  }
  for (unsigned t = 0; t < threads; t++) s->fibers[t].context = NULL;
  switch_to(s, &s->block_context, 0);
}

void plrt_free_scheduler(struct scheduler *s) {
  if (s) plrt_unmap_stacks(s->stacks, s->stack_count);
  free(s);
}

void __polylift_rt_barrier(void) {
  struct scheduler *s = this_thread()->runner.scheduler;
  s->at_barrier++;
  pass_to(s, step_aside(s, 0));
}

void __polylift_rt_yield(void) {
  struct scheduler *s = this_thread()->runner.scheduler;
  struct warp *warp = &s->warps[s->current / LANES];
  if (warp->asking && ++warp->yields_while_asking > ACTIVE_MASK_PATIENCE)
    answer_active_mask(s, s->current / LANES, true);
  /* The block may be waiting for another, which needs a core or has failed. */
  if (++s->yields % YIELDS_PER_PAUSE == 0) {
    plrt_leave_if_failed();
    if (this_process()->pool.crowded) sched_yield();
  }
  pass_to(s, next_ready(s));
}

static uint32_t join(enum collective collective, uint32_t members, uint64_t value,
                     uint32_t source) {
  struct scheduler *s = this_thread()->runner.scheduler;
  struct fiber *fiber = &s->fibers[s->current];
  uint32_t self = 1u << s->current % LANES;
  fiber->collective = collective;
  fiber->members = members | self;
  fiber->value = value;
  fiber->source_lane = source % LANES;
  s->warps[s->current / LANES].at_collective |= self;
  pass_to(s, step_aside(s, self));
  return collective == BALLOT ? fiber->result & members : fiber->result;
}

void __polylift_rt_sync_warp(uint32_t members) { join(SYNC, members, 0, 0); }

uint32_t __polylift_rt_shuffle(uint32_t members, uint32_t value, uint32_t source_lane) {
  return join(SHUFFLE, members, value, source_lane);
}

uint32_t __polylift_rt_ballot(uint32_t members, uint32_t predicate) {
  return join(BALLOT, members, predicate, 0);
}

uint32_t __polylift_rt_match_any(uint32_t members, uint64_t value) {
  return join(MATCH, members, value, 0);
}

uint32_t __polylift_rt_active_mask(void) {
  struct scheduler *s = this_thread()->runner.scheduler;
  struct fiber *fiber = &s->fibers[s->current];
  fiber->value = (uintptr_t)__builtin_return_address(0);
  s->warps[s->current / LANES].asking |= 1u << s->current % LANES;
  pass_to(s, step_aside(s, 0));
  return fiber->result;
}
