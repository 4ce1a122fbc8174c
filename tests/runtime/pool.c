/* How blocks are spread over threads, and what surrounds an entry while it runs. */
#include "harness.h"

#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

static unsigned pool_size(void) {
  int size;
  CHECK(!cudaDeviceGetAttribute(&size, cudaDevAttrMultiProcessorCount, 0));
  return size;
}

/* Not atomic: a block that ran twice, or after the launch returned, is then a race as well. */
ENTRY(count_blocks) {
  CHECK(first < end);
  for (uint64_t block = first; block < end; block++) ((unsigned char *)args[0])[block]++;
}

static void check_coverage(struct unit *unit, dim3 grid) {
  size_t blocks = (size_t)grid.x * grid.y * grid.z;
  unsigned char *counts = calloc(blocks + 64, 1);
  CHECK(!run(unit, grid, 4, counts));
  for (size_t i = 0; i < blocks + 64; i++) CHECK(counts[i] == (i < blocks));
  free(counts);
}

static void every_block_runs_once(void) {
  struct unit *units[] = {
      plain(count_blocks),
      define((polylift_kernel){.entry = count_blocks, .thread_cycles = 1}),
      define((polylift_kernel){.entry = count_blocks, .thread_cycles = 1000}),
      define((polylift_kernel){.entry = count_blocks, .thread_cycles = UINT64_MAX}),
      define((polylift_kernel){.entry = count_blocks, .flags = POLYLIFT_KERNEL_ORDERED}),
  };
  const unsigned widths[] = {1, 2, 3, 7, 8, 9, 64, 100, 1023, 4096}, heights[] = {1, 2, 5, 130};
  for (size_t u = 0; u < COUNT(units); u++)
    for (size_t x = 0; x < COUNT(widths); x++)
      for (size_t y = 0; y < COUNT(heights); y++)
        check_coverage(units[u], (dim3){widths[x], heights[y], 1 + (x + y) % 2});
  /* Back to back, workers are often late for one job and arrive during the next. */
  for (unsigned i = 0; i < 20000; i++) check_coverage(units[i % 5], line(2 + i % 13));
}

ENTRY(sum_lengths) { atomic_fetch_add((_Atomic uint64_t *)args[0], end - first); }

static void grids_beyond_32_bits(void) {
  _Atomic uint64_t total = 0;
  CHECK(!run(plain(sum_lengths), (dim3){2147483647, 3, 7}, 1, &total));
  CHECK(total == 2147483647ull * 21);
}

ENTRY(expect_multiples) {
  unsigned multiple = *(unsigned *)args[0];
  CHECK(first % multiple == 0 && end % multiple == 0);
}

static void chunks_are_whole_rows_or_eights(void) {
  CHECK(!run(plain(expect_multiples), (dim3){37, 1000, 1}, 1, &(unsigned){37}));
  CHECK(!run(plain(expect_multiples), line(80000), 1, &(unsigned){8}));
}

ENTRY(expect_caller) { CHECK(pthread_equal(pthread_self(), *(pthread_t *)args[0]) && !first); }

static void tiny_launches_stay_on_the_caller(void) {
  pthread_t self = pthread_self();
  CHECK(!run(define((polylift_kernel){.entry = expect_caller, .thread_cycles = 1}), line(16), 32,
             &self));
}

ENTRY(wait_for_predecessor) {
  _Atomic uint64_t *finished = args[0];
  CHECK(end == first + 1);
  while (*finished != first) sched_yield();
  ++*finished;
}

ENTRY(meet_all_blocks) {
  _Atomic unsigned *arrived = args[0];
  ++*arrived;
  while (*arrived != launch->grid[0]) sched_yield();
}

static void ordered_blocks_may_wait(void) {
  _Atomic uint64_t finished = 0;
  polylift_kernel kernel = {.entry = wait_for_predecessor, .flags = POLYLIFT_KERNEL_ORDERED};
  CHECK(!run(define(kernel), line(200), 1, &finished) && finished == 200);

  /* One block a multiprocessor is resident at once, even when the workers have gone to sleep. */
  kernel.entry = meet_all_blocks;
  for (int round = 0; round < 3; round++) {
    _Atomic unsigned arrived = 0;
    usleep(20000);
    CHECK(!run(define(kernel), line(pool_size()), 1, &arrived));
  }
}

static void *launch_many(void *unit) {
  for (unsigned i = 0; i < 300; i++) {
    unsigned char *counts, seen[500];
    cudaStream_t stream;
    CHECK(!cudaMalloc((void **)&counts, sizeof seen) && !cudaStreamCreate(&stream));
    CHECK(!run(unit, line(i + 1), 1, counts));
    CHECK(!cudaMemcpyAsync(seen, counts, sizeof seen, cudaMemcpyDeviceToHost, stream));
    for (unsigned j = 0; j < sizeof seen; j++) CHECK(seen[j] == (j <= i));
    CHECK(!cudaFree(counts) && !cudaStreamDestroy(stream));
  }
  return NULL;
}

static void several_host_threads(void) {
  struct unit *unit = plain(count_blocks);
  pthread_t threads[4];
  CHECK(cudaSetDevice(1) == cudaErrorInvalidDevice); /* the other threads must not see this */
  for (int i = 0; i < 4; i++) CHECK(!pthread_create(&threads[i], NULL, launch_many, unit));
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
  CHECK(cudaGetLastError() == cudaErrorInvalidDevice);
}

static void fork_during_launches(void) {
  struct unit *unit = plain(count_blocks);
  struct unit *meet =
      define((polylift_kernel){.entry = meet_all_blocks, .flags = POLYLIFT_KERNEL_ORDERED});
  pthread_t busy;
  check_coverage(unit, line(1000));
  CHECK(!pthread_create(&busy, NULL, launch_many, unit));
  for (int i = 0; i < 10; i++) {
    pid_t child = fork();
    if (!child) {
      _Atomic unsigned arrived = 0;
      CHECK(!run(meet, line(pool_size()), 1, &arrived));
      launch_many(unit);
      _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
  }
  pthread_join(busy, NULL);
}

ENTRY(use_much_stack) {
  volatile char local[4 << 20];
  for (size_t i = 0; i < sizeof local; i += 4096) local[i] = 1;
  atomic_fetch_add((_Atomic uint64_t *)args[0], (end - first) * local[0]);
}

static void *launch_deep(void *total) {
  CHECK(!run(plain(use_much_stack), line(9), 1, total));
  return NULL;
}

static void caller_with_a_small_stack(void) {
  _Atomic uint64_t total = 0;
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  CHECK(!pthread_attr_setstacksize(&attributes, 128 << 10));
  CHECK(!pthread_create(&thread, &attributes, launch_deep, &total));
  pthread_join(thread, NULL);
  CHECK(total == 9);
}

static bool rounds_up(void) {
  volatile float one = 1, tiny = 1e-20f;
  return one + tiny > 1;
}

ENTRY(expect_nearest) { CHECK(!rounds_up()); }

static void default_float_environment(void) {
  fesetround(FE_UPWARD);
  CHECK(!run(plain(expect_nearest), line(1000), 1, NULL));
  CHECK(rounds_up());
}

ENTRY(use_buffers) {
  size_t bytes = *(size_t *)args[0];
  char *scratch = __polylift_rt_scratch(bytes), *shared = __polylift_rt_dynamic_shared();
  CHECK((uintptr_t)scratch % 1024 == 0 && (uintptr_t)shared % 1024 == 0);
  memset(scratch, 1, bytes + 4096);
  memset(shared, 2, launch->dynamic_shared_bytes + 4096);
  CHECK(scratch[0] == 1 && scratch[bytes + 4095] == 1 && __polylift_rt_dynamic_shared() == shared);
}

static void scratch_and_shared_buffers(void) {
  struct unit *unit = plain(use_buffers);
  const uint32_t grid[3] = {8, 1, 1}, block[3] = {1, 1, 1};
  size_t bytes;
  void *args[] = {&bytes};
  for (bytes = 0; bytes < 5 << 20; bytes = 7 * bytes + 1)
    CHECK(!__polylift_rt_launch(&unit->module, 0, grid, block, bytes % 160000, args, 0));
  bytes = SIZE_MAX / 2;
  CHECK(run(unit, line(8), 1, &bytes) == cudaErrorLaunchOutOfResources);
}

MAIN(CASE(every_block_runs_once), CASE(grids_beyond_32_bits), CASE(chunks_are_whole_rows_or_eights),
     CASE(tiny_launches_stay_on_the_caller), CASE(ordered_blocks_may_wait),
     CASE(several_host_threads), CASE(fork_during_launches), CASE(caller_with_a_small_stack),
     CASE(default_float_environment), CASE(scratch_and_shared_buffers))
