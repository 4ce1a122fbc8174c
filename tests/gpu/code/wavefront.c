/* Runs LLVM IR for AMD on the CPU, with a thread for each lane. The intrinsics follow AMD's
 * instruction set manuals, and the hidden arguments LLVM's AMDGPU guide. */
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define THREADS 128
#define ROWS 12
#define INTRINSIC(result, name, symbol, ...)             \
  result name(__VA_ARGS__) __asm__("emulated." symbol); \
  result name(__VA_ARGS__)

void exchange(const unsigned *in, unsigned *out);

static _Thread_local unsigned self;
static pthread_barrier_t waves[THREADS / WAVE];
static unsigned slots[THREADS], in[THREADS], out[ROWS * THREADS];
static const struct {
  uint32_t blocks[3];
  uint16_t threads[3];
} hidden = {{5, 6, 7}, {16, 8, 1}};

static void meet(void) { pthread_barrier_wait(&waves[self / WAVE]); }
static unsigned *publish(unsigned value) {
  meet();
  slots[self] = value;
  meet();
  return slots + self / WAVE * WAVE;
}
static uint64_t lanes_below(void) { return (1ull << self % WAVE) - 1; }

INTRINSIC(unsigned, x, "workitem.id.x", void) { return self % 16; }
INTRINSIC(unsigned, y, "workitem.id.y", void) { return self / 16; }
INTRINSIC(const void *, arguments, "implicitarg.ptr", void) { return &hidden; }
INTRINSIC(unsigned, count_low, "mbcnt.lo", unsigned mask, unsigned start) {
  return start + __builtin_popcount(mask & lanes_below());
}
INTRINSIC(unsigned, count_high, "mbcnt.hi", unsigned mask, unsigned start) {
  return start + __builtin_popcount(mask & lanes_below() >> 32);
}
INTRINSIC(unsigned, permute, "ds.bpermute", unsigned address, unsigned value) {
  return publish(value)[address / 4 % WAVE];
}
INTRINSIC(unsigned, read_lane, "readlane.i32", unsigned value, unsigned lane) {
  return publish(value)[lane % WAVE];
}
INTRINSIC(uint64_t, ballot, "ballot", unsigned holds) {
  unsigned *votes = publish(holds & 1);
  uint64_t mask = 0;
  for (int lane = 0; lane < WAVE; lane++) mask |= (uint64_t)votes[lane] << lane;
  return mask;
}

static void *run(void *number) {
  self = (uintptr_t)number;
  exchange(in, out);
  return NULL;
}

int main(void) {
  pthread_t threads[THREADS];
  if (fread(in, sizeof in, 1, stdin) != 1) return 1;
  for (int i = 0; i < THREADS / WAVE; i++) pthread_barrier_init(&waves[i], NULL, WAVE);
  for (uintptr_t i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, run, (void *)i);
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  return fwrite(out, sizeof out, 1, stdout) != 1;
}
