/* Loads two plugins privately, and checks that they share one runtime. */
#include "harness.h"

#include <dirent.h>
#include <dlfcn.h>

#define CALL(plugin, type, name) ((type)dlsym(plugin, "plugin_" #name))

typedef void *(*maker)(void);
typedef int (*runner)(void *, void *);
typedef int (*freer)(void *);
typedef int (*asker)(void);

static int thread_count(void) {
  int count = 0;
  DIR *tasks = opendir("/proc/self/task");
  for (struct dirent *task; (task = readdir(tasks));) count += task->d_name[0] != '.';
  closedir(tasks);
  return count;
}

int main(int count, char **paths) {
  CHECK(count == 3);
  void *a = dlopen(paths[1], RTLD_NOW | RTLD_LOCAL), *b = dlopen(paths[2], RTLD_NOW | RTLD_LOCAL);
  CHECK(a && b && a != b);

  int *total = CALL(a, maker, allocate)();
  void *kernel_of_a = CALL(a, maker, kernel)(), *kernel_of_b = CALL(b, maker, kernel)();
  CHECK(!CALL(a, runner, run)(kernel_of_b, total) && *total == 6400);
  CHECK(!CALL(b, runner, run)(kernel_of_a, total) && *total == 12800);
  CHECK(thread_count() == atoi(getenv("POLYLIFT_NUM_THREADS")));

  CHECK(CALL(a, freer, free)(total + 1) == cudaErrorInvalidValue);
  CHECK(CALL(b, asker, last_error)() == cudaErrorInvalidValue && !CALL(a, asker, last_error)());

  /* The workers run the first plugin's code. */
  CHECK(!dlclose(a) && !CALL(b, runner, run)(kernel_of_b, total) && *total == 19200);
#ifdef HAS_RUNTIME
  CHECK(!cudaFree(total));
#else
  CHECK(!CALL(b, freer, free)(total));
#endif
  puts("ok");
  return 0;
}
