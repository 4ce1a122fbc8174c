// Launches a generated kernel and its host twin, and compares what they wrote.
#include "../programs/language/check.h"

// An array of `m` in an allocation of its own, so that the compiler's versions for arguments that
// do not overlap get to run.
template <class T> struct Apart {
  explicit Apart(T *home) : home(home) {
    require(cudaMalloc(&copy, N * sizeof(T)), "cudaMalloc");
    cudaMemcpy(copy, home, N * sizeof(T), cudaMemcpyDeviceToDevice);
  }
  ~Apart() {
    cudaMemcpy(home, copy, N * sizeof(T), cudaMemcpyDeviceToDevice);
    cudaFree(copy);
  }
  operator T *() const { return copy; }
  T *home, *copy;
};

// The last of `zeros` is set because every thread may return at once, and `compare` rejects a
// launch that writes nothing.
#define RUN(kernel, grid, block, alias, ...)                                                     \
  compare(                                                                                       \
      #kernel "(" #alias ", " #__VA_ARGS__ ")", grid, block,                                     \
      [&] {                                                                                      \
        cudaMemset(m->zeros + N - 1, 1, 1);                                                      \
        Apart a(m->a), b(m->b), order(m->order), out(m->out), zeros(m->zeros);                   \
        Apart x(m->x), y(m->y);                                                                  \
        Apart d(m->d);                                                                           \
        Apart wide(m->wide);                                                                     \
        Apart bytes(m->bytes);                                                                   \
        ::kernels::kernel<<<grid, block>>>(a, b, order, x, out, alias, y, d, wide, bytes, zeros, \
                                           __VA_ARGS__);                                         \
      },                                                                                         \
      [&] {                                                                                      \
        m->zeros[N - 1] = 1;                                                                     \
        twin::kernels::kernel(m->a, m->b, m->order, m->x, m->out, m->alias, m->y, m->d, m->wide, \
                              m->bytes, m->zeros, __VA_ARGS__);                                  \
      })
