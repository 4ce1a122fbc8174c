/* Stands in for the compiler: registers hand-written entries as kernels, and runs named cases. */
#define _GNU_SOURCE
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "abi.h"
#include "cuda_runtime.h"
#include "embed.h"

#define CHECK(condition)                                                  \
  do {                                                                    \
    if (!(condition)) {                                                   \
      fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition);     \
      exit(2);                                                            \
    }                                                                     \
  } while (0)

#define COUNT(array) (sizeof(array) / sizeof *(array))

#define ENTRY(name)                                                                             \
  static void name(__attribute__((unused)) void **args,                                         \
                   __attribute__((unused)) const polylift_launch *launch,                       \
                   __attribute__((unused)) uint64_t first, __attribute__((unused)) uint64_t end)

void *__cudaRegisterFatBinary(void *binary);
int __cudaRegisterFunction(void *handle, const void *stub, const char *unused, const char *symbol);
void __polylift_rt_assert_fail(const char *expression, const char *file, unsigned line,
                               const char *function, unsigned block_x, unsigned block_y,
                               unsigned block_z, unsigned thread_x, unsigned thread_y,
                               unsigned thread_z);

struct unit {
  polylift_module module;
  polylift_kernel kernel;
};

/* A module of one kernel. The result also serves as the kernel's host stub. */
static inline struct unit *define(polylift_kernel kernel) {
  struct unit *unit = malloc(sizeof *unit);
  unit->kernel = kernel;
  unit->kernel.symbol = "kernel";
  unit->kernel.max_threads = 1024;
  unit->module = (polylift_module){POLYLIFT_ABI_VERSION, 1, 0, 0, "unit", "", &unit->kernel, NULL};
  __polylift_rt_register_module(&unit->module);
  struct {
    int magic, version;
    const char *id;
  } binary = {0, 1, "unit"};
  __cudaRegisterFunction(__cudaRegisterFatBinary(&binary), unit, "kernel", "kernel");
  return unit;
}

static inline struct unit *plain(polylift_entry entry) {
  return define((polylift_kernel){.entry = entry});
}

/* The entry finds `argument` in args[0]. Returns what the next synchronisation says. */
static inline cudaError_t run(struct unit *unit, dim3 grid, unsigned threads, void *argument) {
  CHECK(cudaLaunchKernel(unit, grid, (dim3){threads, 1, 1}, &argument, 0, NULL) == cudaSuccess);
  CHECK(cudaGetLastError() == cudaSuccess);
  return cudaDeviceSynchronize();
}

static inline dim3 line(unsigned blocks) { return (dim3){blocks, 1, 1}; }

struct named_case {
  const char *name;
  void (*run)(void);
};

#define CASE(name) {#name, name}

#define MAIN(...)                                                      \
  int main(int count, char **arguments) {                              \
    const struct named_case cases[] = {__VA_ARGS__};                   \
    for (size_t i = 0; i < COUNT(cases); i++)                          \
      if (count == 2 && !strcmp(arguments[1], cases[i].name)) {        \
        cases[i].run();                                                \
        puts("ok");                                                    \
        return 0;                                                      \
      }                                                                \
    return 3;                                                          \
  }
