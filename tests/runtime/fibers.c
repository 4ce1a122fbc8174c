/* Barriers, warp operations and the order in which fibers run. */
#include "harness.h"

#define ALL 0xffffffffu

struct block {
  void (*thread)(struct block *, uint32_t);
  uint32_t threads, finished;
  volatile uint32_t shared[1024];
};

static void run_thread(void *environment, uint32_t t) {
  struct block *block = environment;
  block->thread(block, t);
  block->finished++;
}

ENTRY(as_fibers) {
  for (; first < end; first++) {
    struct block block = {.thread = args[0], .threads = launch->block[0]};
    __polylift_rt_run_fibers(run_thread, &block, block.threads, launch->grid[1] << 10);
    CHECK(block.finished == block.threads);
  }
}

#define THREAD(name) static void name(__attribute__((unused)) struct block *b, uint32_t t)

static void run_with_sizes(void (*thread)(struct block *, uint32_t)) {
  const unsigned sizes[] = {32, 1, 2, 31, 33, 100, 1024, 64};
  struct unit *unit = plain(as_fibers);
  for (size_t i = 0; i < COUNT(sizes); i++) CHECK(!run(unit, line(3), sizes[i], thread));
}

static uint32_t lanes_of(struct block *b, uint32_t t) {
  uint32_t count = b->threads - t / 32 * 32;
  return count >= 32 ? ALL : (1u << count) - 1;
}

/* Every third thread leaves after the first round. Values stay in registers across the switches. */
THREAD(rotate) {
  double sum = 0;
  for (uint32_t round = 0; round < 4; round++) {
    b->shared[t] = t + round;
    __polylift_rt_barrier();
    uint32_t next = (t + 1) % b->threads;
    CHECK(b->shared[next] == next + (next % 3 == 1 ? 0 : round));
    if (t % 3 == 1) return;
    sum += 0.5 * t;
    __polylift_rt_barrier();
  }
  CHECK(sum == 2.0 * t);
}

static void barriers_skip_finished_threads(void) { run_with_sizes(rotate); }

static uint32_t load(volatile uint32_t *place) {
  __polylift_rt_yield();
  return *place;
}

static void store(volatile uint32_t *place, uint32_t value) {
  __polylift_rt_yield();
  *place = value;
}

/* A scan with no synchronisation, which is right only if the lanes move in step. */
THREAD(scan_in_step) {
  for (uint32_t i = 0; i < t % 5; i++) __polylift_rt_yield();
  b->shared[t] = 1;
  __polylift_rt_barrier();
  for (uint32_t step = 1; step <= t % 32; step *= 2)
    store(&b->shared[t], load(&b->shared[t]) + load(&b->shared[t - step]));
  CHECK(b->shared[t] == t % 32 + 1);
}

static void lanes_step_in_turn(void) { run_with_sizes(scan_in_step); }

THREAD(wait_for_successor) {
  while (load(&b->shared[0]) != b->threads - 1 - t) {}
  b->shared[0]++;
}

/* Lane 1 polls for the last thread, while its neighbours keep meeting without it. */
THREAD(poll_among_collectives) {
  if (t == b->threads - 1) b->shared[0] = 1;
  if (t > 2 || b->threads < 3) return;
  for (uint32_t done = 0; !done;) {
    if (t == 1)
      done = load(&b->shared[0]);
    else
      __polylift_rt_sync_warp(5);
    done = __polylift_rt_shuffle(7, done, 1);
  }
}

static void spinning_threads_starve_no_one(void) {
  run_with_sizes(wait_for_successor);
  run_with_sizes(poll_among_collectives);
}

THREAD(exchange) {
  uint32_t lane = t % 32, live = lanes_of(b, t), half = lane < 16 ? 0xffff : 0xffff0000;
  CHECK(__polylift_rt_shuffle(ALL, t + 1, lane ^ 1) == ((t ^ 1) < b->threads ? (t ^ 1) + 1 : 0));
  CHECK(__polylift_rt_ballot(ALL, lane % 2) == (0xaaaaaaaa & live));
  CHECK(__polylift_rt_match_any(ALL, (uint64_t)(lane % 4) << 40) ==
        (0x11111111u << lane % 4 & live));
  /* The halves meet by themselves, different numbers of times, and then all together. */
  for (uint32_t i = 0; i <= lane / 16 * 3; i++)
    CHECK(__polylift_rt_ballot(half, 1) == (half & live));
  if (lane % 2)
    CHECK(__polylift_rt_shuffle(ALL, t, 0) == t - lane + 1000);
  else
    CHECK(__polylift_rt_shuffle(ALL, t + 1000, lane) == t + 1000);
  /* The last lanes leave while the first already wait for them. */
  if (lane >= 20) return;
  CHECK(__polylift_rt_ballot(ALL, 1) == (0xfffff & live));
}

/* Lane 1 first meets lane 2, while lane 0 already waits for it. */
THREAD(overlapping_masks) {
  if (t == 1 || t == 2) CHECK(__polylift_rt_shuffle(6, t, 3 - t) == 3 - t);
  if (t == 0 || t == 1) CHECK(__polylift_rt_shuffle(3, t + 10, 1 - t) == 11 - t);
}

static void collectives(void) {
  run_with_sizes(exchange);
  CHECK(!run(plain(as_fibers), line(1), 32, overlapping_masks));
}

THREAD(ask_who_is_active) {
  uint32_t lane = t % 32, live = lanes_of(b, t);
  for (uint32_t i = 0; i < lane % 3; i++) __polylift_rt_yield();
  CHECK(__polylift_rt_active_mask() == live);
  if (lane % 2)
    CHECK(__polylift_rt_active_mask() == (0xaaaaaaaa & live));
  else if (lane < 8)
    CHECK(__polylift_rt_active_mask() == (0x55 & live));
  __polylift_rt_barrier();
  /* The others spin until lane 0 has its answer, so it cannot wait for them for ever. */
  if (lane == 0) store(&b->shared[t], __polylift_rt_active_mask());
  while (!load(&b->shared[t - lane])) {}
  CHECK(b->shared[t - lane] == 1);
}

static void active_mask_groups_by_place(void) { run_with_sizes(ask_who_is_active); }

THREAD(fill_large_frame) {
  volatile char local[500 << 10];
  for (size_t i = 0; i < sizeof local; i += 1024) local[i] = (char)t;
  __polylift_rt_barrier();
  for (size_t i = 0; i < sizeof local; i += 1024) CHECK(local[i] == (char)t);
}

static void stacks_grow_with_the_frame(void) {
  struct unit *unit = plain(as_fibers);
  CHECK(!run(unit, line(4), 64, rotate));
  CHECK(!run(unit, (dim3){1, 500, 1}, 4, fill_large_frame)); /* grid.y is the frame, in KB */
}

THREAD(wait_in_two_places) {
  if (t == 35)
    __polylift_rt_sync_warp(0x18);
  else
    __polylift_rt_barrier();
}

THREAD(trap_between_barriers) {
  __polylift_rt_barrier();
  if (t == 40) __polylift_rt_trap();
  __polylift_rt_barrier();
  CHECK(!"a thread passed the barrier");
}

static void failed_blocks_leave_the_workers_usable(void) {
  struct unit *unit = plain(as_fibers);
  const uint32_t grid[3] = {50, 1, 1}, block[3] = {64, 1, 1};
  void *args[] = {wait_in_two_places};
  CHECK(__polylift_rt_launch(&unit->module, 0, grid, block, 0, args, 0) == cudaErrorLaunchFailure);
  CHECK(strstr(__polylift_rt_error_text(), "deadlock in a block: thread 35"));
  CHECK(strstr(__polylift_rt_error_text(), "lanes 0x00000010"));
  args[0] = trap_between_barriers;
  CHECK(__polylift_rt_launch(&unit->module, 0, grid, block, 0, args, 0) == cudaErrorLaunchFailure);
  run_with_sizes(exchange);
}

MAIN(CASE(barriers_skip_finished_threads), CASE(lanes_step_in_turn),
     CASE(spinning_threads_starve_no_one), CASE(collectives), CASE(active_mask_groups_by_place),
     CASE(stacks_grow_with_the_frame), CASE(failed_blocks_leave_the_workers_usable))
