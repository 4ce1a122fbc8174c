/* What cooperative launches and launches from device code share. */
#ifndef POLYLIFT_RUNTIME_GRIDS_H
#define POLYLIFT_RUNTIME_GRIDS_H

#include "../cpu.h"

/* What polylift/groups.h and polylift/device_runtime.h call. */
void __polylift_rt_sync_grid(void);
int __polylift_rt_is_cooperative(void);
int __polylift_rt_child_launch(polylift_entry entry, const uint32_t *sizes, const char *arguments,
                               cudaStream_t stream);
void __polylift_rt_child_copy(void *to, const void *from, int value, size_t bytes,
                              cudaStream_t stream);
int __polylift_rt_child_wait(void);
int __polylift_rt_child_error(int clears);
const char *__polylift_rt_child_error_text(int error, int gives_name);

#pragma GCC visibility push(hidden)

/* runners.c */
struct runner *plrt_take_runner(void);
void plrt_return_runner(struct runner *runner);
/* Exchanges what it holds with the calling thread's. */
void plrt_swap_runner(struct runner *runner);

#pragma GCC visibility pop

#endif
