/* Constructors for the structs that describe pitched memory. */
#ifndef POLYLIFT_DRIVER_FUNCTIONS_H
#define POLYLIFT_DRIVER_FUNCTIONS_H

#include "driver_types.h"

static __inline__ struct cudaPitchedPtr make_cudaPitchedPtr(void *pointer, size_t pitch,
                                                            size_t width, size_t height) {
  struct cudaPitchedPtr result = {pointer, pitch, width, height};
  return result;
}

static __inline__ struct cudaPos make_cudaPos(size_t x, size_t y, size_t z) {
  struct cudaPos result = {x, y, z};
  return result;
}

static __inline__ struct cudaExtent make_cudaExtent(size_t width, size_t height, size_t depth) {
  struct cudaExtent result = {width, height, depth};
  return result;
}

#endif
