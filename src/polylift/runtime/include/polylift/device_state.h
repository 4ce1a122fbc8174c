/* The memory that kernels share with the runtime on AMD and SPIR-V devices. Each image has one. */
#ifndef POLYLIFT_DEVICE_STATE_H
#define POLYLIFT_DEVICE_STATE_H

enum {
  __POLYLIFT_FAULT_TRAP = 1,
  __POLYLIFT_FAULT_ASSERT = 2,
  __POLYLIFT_HEAP_CLASSES = 40,
  __POLYLIFT_FAULT_TEXT = 1536,
  __POLYLIFT_STATE_BYTES = 2048
};

/* Addresses are integers, which have one size and no address space. Those of the image's variables
 * follow, by slot, from offset __POLYLIFT_STATE_BYTES. */
struct __polylift_device_state {
  unsigned fault;       /* the first thread that fails sets it */
  unsigned output_used; /* bytes; it passes the capacity when a record is dropped */
  unsigned output_capacity;
  unsigned line, block[3], thread[3]; /* of a failed assertion */
  /* Records of printf, each a multiple of 8 bytes: its size in 8 bytes, the format, and then each
   * argument in 8 bytes, or for %s the text. Text ends with a zero and is padded to 8 bytes. */
  unsigned long long output;
  unsigned long long heap, heap_capacity, heap_used;
  unsigned long long free_lists[__POLYLIFT_HEAP_CLASSES];
  char text[__POLYLIFT_FAULT_TEXT]; /* the file, function and expression, a third each */
};

#endif
