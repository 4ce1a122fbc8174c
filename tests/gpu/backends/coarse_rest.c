/* The functions that coarse_opencl.c leaves alone. Each takes at most eleven words. */
void *real_function(const char *name);

#define WORDS long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k
#define CALL(result, name, parameters)                                              \
  __attribute__((weak)) long name(WORDS) {                                          \
    return ((long (*)(WORDS))real_function(#name))(a, b, c, d, e, f, g, h, i, j, k); \
  }
#include "gpu/opencl_calls.h"
