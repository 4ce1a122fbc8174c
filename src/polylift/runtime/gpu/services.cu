/* printf, assert, traps and the heap, as device code for AMD and SPIR-V. NVIDIA's driver has its
 * own. It includes no other header, so that it compiles quickly. */
#include "polylift/device_state.h"

typedef unsigned long long word;

#define EXPORTED extern "C" __attribute__((device, noinline, nodebug))
#define HELPER static __attribute__((device, always_inline, nodebug)) inline

/* The compiler supplies this. */
extern "C" __attribute__((device, const)) __polylift_device_state *__polylift_state();

template <class T> HELPER T add(T *address, T value) {
  return __atomic_fetch_add(address, value, __ATOMIC_RELAXED);
}

template <class T> HELPER bool exchange(T *address, T expected, T value) {
  return __atomic_compare_exchange_n(address, &expected, value, false, __ATOMIC_ACQ_REL,
                                     __ATOMIC_RELAXED);
}

/* Copies at most `room` bytes, the zero included, unless `to` is null. Returns their number. */
HELPER unsigned copy_text(char *to, const char *text, unsigned room) {
  unsigned length = 0;
#pragma nounroll
  for (char c = 1; c; length++) {
    c = length + 1 < room ? text[length] : 0;
    if (to) to[length] = c;
  }
  return length;
}

HELPER bool is_letter(char c) { return (unsigned)((c | 32) - 'a') < 26; }

/* The first pass measures the record, and the second writes it. */
EXPORTED int __polylift_rt_vprintf(const char *format, const char *arguments) {
  if (!format) return -1;
  __polylift_device_state *state = __polylift_state();
  char *record = 0;
  unsigned limit = 1u << 20;
#pragma nounroll
  for (;;) {
    unsigned size = 8, offset = 0, precision = ~0u;
    int count = 0;
    bool inside = false, wide = false;
    const char *at = format, *text = format;
#pragma nounroll
    for (;;) {
      /* Another thread may lengthen a text between the passes. */
      if (size >= limit) break;
      if (text) {
        unsigned room = precision < limit - size ? precision + 1 : limit - size;
        size += (copy_text(record ? record + size : 0, text, room) + 7) & ~7u;
        text = 0;
        continue;
      }
      char c = *at++, lower = c | 32;
      if (!c) break;
      bool takes = false;
      if (!inside || c == '%') {
        inside = !inside && c == '%';
        wide = false;
        precision = ~0u;
      } else if (c == '.') {
        precision = 0;
      } else if ((unsigned)(c - '0') < 10) {
        if (precision < limit) precision = 10 * precision + (c - '0');
      } else if (lower == 'l' || c == 'q' || c == 'j' || c == 'z' || c == 't') {
        wide = true;
      } else if (c != 'h' && is_letter(c)) {
        bool real = lower == 'a' || (lower >= 'e' && lower <= 'g');
        wide = real || c == 's' || c == 'p' || (wide && c != 'c');
        takes = real || c == 's' || c == 'p' || c == 'c' || c == 'd' || c == 'i' || c == 'o' ||
                c == 'u' || lower == 'x';
        inside = false;
      }
      if (!takes && !(inside && c == '*')) continue;
      word value = 0;
      if (wide) offset = (offset + 7) & ~7u;
      if (arguments)
        value =
            wide ? *(const word *)(arguments + offset) : *(const unsigned *)(arguments + offset);
      if (c == 's' && arguments) text = *(const char *const *)(arguments + offset);
      if (c == '*' && precision == 0) precision = value;
      offset += wide ? 8 : 4;
      count++;
      if (text) continue;
      if (record) *(word *)(record + size) = c == 's' ? 0x296c6c756e28 /* "(null)" */ : value;
      size += 8;
    }
    if (record) return count;
    limit = size;
    /* The test first keeps the counter from wrapping round. */
    unsigned capacity = state->output_capacity;
    if (__atomic_load_n(&state->output_used, __ATOMIC_RELAXED) > capacity) return count;
    unsigned start = add(&state->output_used, size);
    if (start >= capacity) return count;
    record = (char *)(state->output + start);
    *(word *)record = size;
    if (size > capacity - start) return count;
  }
}

EXPORTED void __polylift_report_assert(const char *expression, const char *file, unsigned line,
                                       const char *function, unsigned block_x, unsigned block_y,
                                       unsigned block_z, unsigned thread_x, unsigned thread_y,
                                       unsigned thread_z) {
  __polylift_device_state *state = __polylift_state();
  if (!exchange(&state->fault, 0u, (unsigned)__POLYLIFT_FAULT_ASSERT)) return;
  state->line = line;
  state->block[0] = block_x, state->block[1] = block_y, state->block[2] = block_z;
  state->thread[0] = thread_x, state->thread[1] = thread_y, state->thread[2] = thread_z;
  const unsigned third = __POLYLIFT_FAULT_TEXT / 3;
  copy_text(state->text, file, third);
  copy_text(state->text + third, function, function ? third : 1);
  copy_text(state->text + 2 * third, expression, third);
}

EXPORTED void __polylift_report_trap() {
  exchange(&__polylift_state()->fault, 0u, (unsigned)__POLYLIFT_FAULT_TRAP);
}

/* A block is a power of two times 16 bytes, after 16 bytes that hold its class, its heap's state
 * (another image may free it) and, once it is free, the next of its list.
 *
 * A list's head is the block's offset in units of 16, under a count of changes that keeps a stale
 * compare-and-swap from succeeding. No thread ever waits for another. */
HELPER word changed(word head, word block) { return ((head >> 32) + 1) << 32 | block; }

EXPORTED void *__polylift_rt_malloc(unsigned long bytes) {
  __polylift_device_state *state = __polylift_state();
  if (bytes > state->heap_capacity) return 0;
  word size_class = bytes <= 16 ? 0 : 60 - __builtin_clzll(bytes - 1);
  word *list = &state->free_lists[size_class], size = (16ull << size_class) + 16;
#pragma nounroll
  for (;;) {
    word head = __atomic_load_n(list, __ATOMIC_ACQUIRE);
    word used = __atomic_load_n(&state->heap_used, __ATOMIC_RELAXED);
    word *block = (word *)(state->heap + ((unsigned)head ? 16ull * (unsigned)head : used + 16));
    if ((unsigned)head) {
      word next = (unsigned)__atomic_load_n(&block[-1], __ATOMIC_RELAXED);
      if (exchange(list, head, changed(head, next))) return block;
    } else if (size > state->heap_capacity - used) {
      return 0;
    } else if (exchange(&state->heap_used, used, used + size)) {
      block[-2] = (word)state + size_class;
      return block;
    }
  }
}

EXPORTED void __polylift_rt_free(void *pointer) {
  if (!pointer) return;
  word *block = (word *)pointer, size_class = block[-2] % 256, head;
  __polylift_device_state *state = (__polylift_device_state *)(block[-2] - size_class);
  word *list = &state->free_lists[size_class];
#pragma nounroll
  do {
    head = __atomic_load_n(list, __ATOMIC_RELAXED);
    __atomic_store_n(&block[-1], (word)(unsigned)head, __ATOMIC_RELAXED);
  } while (!exchange(list, head, changed(head, ((word)pointer - state->heap) / 16)));
}
