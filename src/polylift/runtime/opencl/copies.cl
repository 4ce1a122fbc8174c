/* Asynchronous copies, and prefetch.
 *
 * The work-items share out the scalars and copy them at once. Waiting is then a barrier, and an
 * event holds nothing. A vector of three is copied as one of four. */

#include "library.h"

#define EACH_SHARE(i, count)                          \
  for (size_t i = get_local_linear_id(); i < (count); \
       i += get_local_size(0) * get_local_size(1) * get_local_size(2))

/* The stride applies to the side in global memory, so these overloads name their address spaces. */
#define COPIES(T, V, lanes)                                                                      \
  BUILTIN event_t async_work_group_copy(V *to, const V *from, size_t count, event_t event) {     \
    EACH_SHARE(i, count * lanes) ((T *)to)[i] = ((const T *)from)[i];                            \
    return event;                                                                                \
  }                                                                                              \
  BUILTIN event_t async_work_group_strided_copy(local V *to, const global V *from, size_t count, \
                                                size_t stride, event_t event) {                  \
    EACH_SHARE(i, count * lanes)                                                                 \
      ((local T *)to)[i] = ((const global T *)(from + i / lanes * stride))[i % lanes];           \
    return event;                                                                                \
  }                                                                                              \
  BUILTIN event_t async_work_group_strided_copy(global V *to, const local V *from, size_t count, \
                                                size_t stride, event_t event) {                  \
    EACH_SHARE(i, count * lanes)                                                                 \
      ((global T *)(to + i / lanes * stride))[i % lanes] = ((const local T *)from)[i];           \
    return event;                                                                                \
  }                                                                                              \
  /* The vectoriser places its own prefetches. */                                                \
  BUILTIN void prefetch(const V *p, size_t count) {}

#define EACH_WIDTH(T, ...)                              \
  COPIES(T, T, 1) COPIES(T, T##2, 2) COPIES(T, T##3, 4) \
  COPIES(T, T##4, 4) COPIES(T, T##8, 8) COPIES(T, T##16, 16)
EACH_TYPE(EACH_WIDTH)

BUILTIN void wait_group_events(int count, event_t *events) {
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}
