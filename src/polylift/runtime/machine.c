/* Asks Linux what share of the machine this process has. */
#define _GNU_SOURCE
#include "machine.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The positive number that is word `index` of a file, or 0: "max" and -1 both mean no limit. */
static uint64_t number_in(const char *folder, const char *name, int index) {
  char path[PATH_MAX + 64], words[2][32];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "re");
  if (!file) return 0;
  int count = fscanf(file, "%31s %31s", words[0], words[1]);
  fclose(file);
  long long number = count > index ? atoll(words[index]) : 0;
  return number > 0 ? (uint64_t)number : 0;
}

size_t plrt_shared_cache_bytes(void) {
  return 1024 * number_in("/sys/devices/system/cpu/cpu0/cache/index3", "size", 0);
}

static uint64_t core_limit(const char *folder) {
  uint64_t quota = number_in(folder, "cpu.max", 0);
  uint64_t period = quota ? number_in(folder, "cpu.max", 1) : 0;
  if (!quota && (quota = number_in(folder, "cpu.cfs_quota_us", 0)))
    period = number_in(folder, "cpu.cfs_period_us", 0);
  return period ? (quota + period - 1) / period : UINT64_MAX;
}

static uint64_t memory_limit(const char *folder) {
  uint64_t bytes = number_in(folder, "memory.max", 0);
  if (!bytes) bytes = number_in(folder, "memory.limit_in_bytes", 0);
  return bytes ? bytes : UINT64_MAX;
}

static int lists(const char *list, const char *word) {
  char padded_list[256], padded_word[32];
  snprintf(padded_list, sizeof padded_list, ",%.250s,", list);
  snprintf(padded_word, sizeof padded_word, ",%s,", word);
  return strstr(padded_list, padded_word) != NULL;
}

/* The tightest limit among the process's control group and its ancestors, in either version. */
static uint64_t group_limit(const char *controller, uint64_t (*limit_of)(const char *folder)) {
  uint64_t limit = UINT64_MAX;
  FILE *groups = fopen("/proc/self/cgroup", "re");
  if (!groups) return limit;
  char line[PATH_MAX - 64], folder[PATH_MAX];
  while (fgets(line, sizeof line, groups)) { /* number:controllers:path */
    char *rest = line;
    strsep(&rest, ":");
    const char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
    if (!group || (*controllers && !lists(controllers, controller))) continue;
    int root = sprintf(folder, "/sys/fs/cgroup/%s", *controllers ? controller : ".");
    strcpy(folder + root, strcmp(group, "/") ? group : "");
    for (;;) {
      limit = smaller(limit, limit_of(folder));
      char *last = strrchr(folder + root, '/');
      if (!last) break;
      *last = '\0';
    }
  }
  fclose(groups);
  return limit;
}

unsigned plrt_usable_cores(cpu_set_t *cores) {
  /* The calling thread may have been pinned to one core; the main thread speaks for the process. */
  cpu_set_t of_main;
  if (sched_getaffinity(0, sizeof *cores, cores)) CPU_ZERO(cores);
  if (!sched_getaffinity(getpid(), sizeof of_main, &of_main)) CPU_OR(cores, cores, &of_main);
  long count = CPU_COUNT(cores) ? CPU_COUNT(cores) : sysconf(_SC_NPROCESSORS_ONLN);
  return (unsigned)smaller(count > 0 ? count : 1, group_limit("cpu", core_limit));
}

/* Slurm writes "4(x2),3": the first node has the most. */
static unsigned local_ranks(void) {
  static const char *const names[] = {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS",
                                      "MV2_COMM_WORLD_LOCAL_SIZE", "PALS_LOCAL_SIZE",
                                      "SLURM_STEP_TASKS_PER_NODE"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    const char *text = getenv(names[i]);
    if (text && atoi(text) > 0) return atoi(text);
  }
  return 1;
}

unsigned plrt_share_of_cores(void) {
  cpu_set_t cores, of_launcher;
  unsigned own = plrt_usable_cores(&cores), ranks = local_ranks();
  if (ranks == 1) return own;
  /* A rank that was bound to some cores must not divide those again. */
  if (!sched_getaffinity(getppid(), sizeof of_launcher, &of_launcher))
    CPU_OR(&cores, &cores, &of_launcher);
  uint64_t all = smaller(larger(CPU_COUNT(&cores), own), group_limit("cpu", core_limit));
  return (unsigned)smaller(own, larger(all / ranks, 1));
}

size_t plrt_usable_memory(void) {
  uint64_t physical = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
  return smaller(physical, group_limit("memory", memory_limit));
}

void plrt_processor_name(char *name, size_t size) {
  char line[256], model[128] = "CPU";
  FILE *file = fopen("/proc/cpuinfo", "re");
  while (file && fgets(line, sizeof line, file))
    if (sscanf(line, "model name : %127[^\n]", model) == 1) break;
  if (file) fclose(file);
  snprintf(name, size, "polylift on %s", model);
}
