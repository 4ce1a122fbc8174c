/* What a launch tells an entry, and what a failed one tells the program. */
#include "harness.h"

static const uint32_t one[3] = {1, 1, 1};

ENTRY(fail_assertion) {
  if (first <= 5 && 5 < end)
    __polylift_rt_assert_fail("i < n", "a.cu", 12, "void f(int)", 5, 0, 0, 3, 2, 1);
}

ENTRY(mark) { *(int *)args[0] = 1; }

static void errors_are_sticky(void) {
  int ran = 0;
  void *pointer, *args[] = {&ran};
  struct unit *marker = plain(mark);
  CHECK(!cudaLaunchKernel(plain(fail_assertion), line(1000), line(1), NULL, 0, NULL));
  CHECK(!cudaLaunchKernel(marker, line(1), line(1), args, 0, NULL));
  CHECK(cudaGetLastError() == cudaSuccess && !ran);
  CHECK(cudaDeviceSynchronize() == cudaErrorAssert);
  CHECK(cudaGetLastError() == cudaErrorAssert && cudaGetLastError() == cudaErrorAssert);
  CHECK(cudaMalloc(&pointer, 1) == cudaErrorAssert);
  CHECK(cudaLaunchKernel(marker, line(1), line(1), args, 0, NULL) == cudaErrorAssert && !ran);
  CHECK(!cudaDeviceReset() && !run(marker, line(1), 1, &ran) && ran);
}

static void wait_for_ever(void *environment, uint32_t thread) {
  (void)environment, (void)thread;
  for (;;) __polylift_rt_yield();
}

ENTRY(first_block_traps) {
  if (first == 0) __polylift_rt_trap();
  __polylift_rt_run_fibers(wait_for_ever, NULL, 2, 0);
}

static void a_trap_stops_waiting_blocks(void) {
  polylift_kernel kernel = {.entry = first_block_traps, .flags = POLYLIFT_KERNEL_ORDERED};
  CHECK(run(define(kernel), line(100), 2, NULL) == cudaErrorLaunchFailure);
}

static void embedded_failures_leave_no_trace(void) {
  const polylift_module *module = &plain(fail_assertion)->module;
  CHECK(__polylift_rt_launch(module, 0, (uint32_t[]){9, 1, 1}, one, 0, NULL, 0) == cudaErrorAssert);
  CHECK(!strcmp(__polylift_rt_error_text(),
                "a.cu:12: void f(int): block: [5,0,0], thread: [3,2,1] Assertion `i < n` failed."));
  CHECK(__polylift_rt_launch(module, 0, one, (uint32_t[]){1, 1, 65}, 0, NULL, 0) ==
        cudaErrorInvalidConfiguration);
  CHECK(strstr(__polylift_rt_error_text(), "block.z is 65"));
  CHECK(__polylift_rt_launch(module, 0, one, one, 164 << 10, NULL, 0) == cudaErrorInvalidValue);
  CHECK(__polylift_rt_launch(module, 1, one, one, 0, NULL, 0) == cudaErrorInvalidDeviceFunction);
  CHECK(!__polylift_rt_launch(module, 0, one, one, 163 << 10, NULL, 0));
  CHECK(!*__polylift_rt_error_text() && !cudaGetLastError() && !cudaDeviceSynchronize());
}

ENTRY(report_flags) { *(uint32_t *)args[3] = launch->flags; }

static bool is_distinct(void *written, void *read, void *also_read) {
  uint32_t flags = ~0u;
  void *args[] = {&written, &read, &also_read, &flags};
  struct unit *unit =
      define((polylift_kernel){.entry = report_flags, .exclusive = 1, .checked = 7});
  CHECK(!cudaLaunchKernel(unit, line(1), line(1), args, 0, NULL));
  return flags == POLYLIFT_LAUNCH_DISTINCT;
}

static void distinct_only_when_shown(void) {
  char *a, *b, unknown[8];
  CHECK(!cudaMalloc((void **)&a, 256) && !cudaMalloc((void **)&b, 256));
  CHECK(is_distinct(a, b, b + 255) && is_distinct(a + 255, NULL, b) && is_distinct(NULL, b, b));
  CHECK(!is_distinct(a, b, a + 255) && !is_distinct(a, a, b));
  CHECK(!is_distinct(a, unknown, b) && !is_distinct(unknown, a, b) && !is_distinct(a, a + 256, b));
  CHECK(!cudaHostRegister(unknown, 4, 0) && !cudaHostRegister(unknown + 4, 4, 0));
  CHECK(!is_distinct(unknown, unknown + 4, NULL));
  CHECK(!cudaFree(b) && !is_distinct(a, b, NULL));
}

ENTRY(print) {
  struct {
    int i;
    double d;
    int c;
    const char *s;
    long long big;
    int width, precision;
    double real;
    int narrow;
  } all = {-7, 2.5, 'x', "text", 1ll << 40, -8, 2, 3.14159, 257};
  CHECK(__polylift_rt_vprintf("%+04d %g %c %.3s %#llx|%*.*f|%hhu 100%%\n", &all) == 9);
  CHECK(__polylift_rt_vprintf("%n %y %", NULL) == 0);
  CHECK(__polylift_rt_vprintf("\n", NULL) == 0);
}

static void printing(void) {
  CHECK(!cudaLaunchKernel(plain(print), line(1), line(1), NULL, 0, NULL));
  puts("host");
  CHECK(!cudaDeviceSynchronize());
}

static void missing_features(void) {
  static polylift_module module = {.abi_version = POLYLIFT_ABI_VERSION, .id = "other"};
  module.cpu_features = getenv("FEATURES");
  __polylift_rt_register_module(&module);
}

/* Live blocks keep their own byte throughout; a new one is zero, and its surroundings readable. */
static void allocations_do_not_overlap(void) {
  struct {
    unsigned char *start;
    size_t bytes;
  } slots[24] = {0};
  for (unsigned step = 0, seed = 1; step < 1200; step++) {
    seed = seed * 1664525 + 1013904223;
    unsigned slot = (seed >> 8) % COUNT(slots);
    unsigned char *start = slots[slot].start;
    size_t bytes = slots[slot].bytes;
    for (size_t i = 0; i < bytes; i += 251) CHECK(start[i] == slot + 1);
    CHECK(!cudaFree(start));
    bytes = 1 + (seed >> 8) % (2u << step % 24);
    CHECK(!cudaMalloc((void **)&start, bytes) && (uintptr_t)start % 256 == 0);
    for (size_t i = 0; i < bytes; i += 251) CHECK(start[i] == 0);
    (void)*(volatile unsigned char *)(start - 65536);
    (void)*(volatile unsigned char *)(start + bytes + 65536);
    CHECK(!cudaMemset(start, slot + 1, bytes));
    memset(start + bytes, 0, 256);
    slots[slot].start = start;
    slots[slot].bytes = bytes;
  }
}

static void equal_arrays_are_staggered(void) {
  for (size_t bytes = 1 << 16; bytes <= 1 << 24; bytes <<= 4) {
    uintptr_t starts[4];
    for (int i = 0; i < 4; i++) {
      CHECK(!cudaMalloc((void **)&starts[i], bytes));
      for (int j = 0; j < i; j++) CHECK((starts[i] - starts[j]) % 4096 != 0);
    }
  }
}

static void report_pool_size(void) {
  int size;
  CHECK(!cudaDeviceGetAttribute(&size, cudaDevAttrMultiProcessorCount, 0));
  printf("%d\n", size);
}

MAIN(CASE(errors_are_sticky), CASE(a_trap_stops_waiting_blocks),
     CASE(embedded_failures_leave_no_trace), CASE(distinct_only_when_shown), CASE(printing),
     CASE(missing_features), CASE(allocations_do_not_overlap), CASE(equal_arrays_are_staggered),
     CASE(report_pool_size))
