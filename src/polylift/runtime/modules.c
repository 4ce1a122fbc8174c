/* Joins the two halves of each translation unit.
 *
 * The device half registers its module first. Then the host half, in calls that clang writes,
 * names the stub of each kernel and the shadow of each variable; the API takes those addresses.
 */
#define _GNU_SOURCE
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cpu.h"

struct module {
  struct module *older;
  const polylift_module *record;
  bool claimed;
};

struct variable {
  const void *shadow;
  struct buffer storage; /* with no start if it is a GPU's */
  const polylift_module *module;
  uint32_t index;
};

/* Several translation units may instantiate one template; the first to register it wins. */
static void insert(void **tree, void *record) {
  struct process *process = this_process();
  pthread_mutex_lock(&process->lock);
  void **node = tsearch(record, tree, plrt_by_address);
  if (!node) plrt_fatal("out of memory");
  if (*node != record) free(record);
  pthread_mutex_unlock(&process->lock);
}

static void *look_up(void **tree, const void *key) {
  struct process *process = this_process();
  pthread_mutex_lock(&process->lock);
  void **node = tfind(&key, tree, plrt_by_address);
  void *record = node ? *node : NULL;
  pthread_mutex_unlock(&process->lock);
  return record;
}

void plrt_add_module(const polylift_module *record) {
  struct process *process = this_process();
  if (record->abi_version != POLYLIFT_ABI_VERSION)
    plrt_fatal("an object file was built by another version of polylift (interface %u, not %u); "
               "build it again",
               record->abi_version, POLYLIFT_ABI_VERSION);
  plrt_pin(record);
  struct module *module = plrt_new(sizeof *module);
  pthread_mutex_lock(&process->lock);
  *module = (struct module){process->modules, record, false};
  process->modules = module;
  pthread_mutex_unlock(&process->lock);
}

void __polylift_rt_register_module(const polylift_module *record) {
  plrt_add_module(record);
  plrt_cpu_check_features(record);
  for (uint32_t i = 0; i < record->variable_count; i++) {
    const polylift_variable *variable = &record->variables[i];
    if (variable->size && !variable->redirect)
      plrt_add_allocation((struct allocation){variable->address, variable->size, VARIABLE, 0});
  }
}

struct fat_binary {
  int magic, version;
  const char *module_id;
};

/* The handle is the module's record, or null if the program has none with this id. */
const polylift_module *__cudaRegisterFatBinary(const struct fat_binary *binary) {
  struct process *process = this_process();
  pthread_mutex_lock(&process->lock);
  struct module *module = process->modules;
  while (module && (module->claimed || strcmp(module->record->id, binary->module_id)))
    module = module->older;
  if (module) module->claimed = true;
  pthread_mutex_unlock(&process->lock);
  return module ? module->record : NULL;
}

/* Each registration is complete as it is made. */
void __cudaRegisterFatBinaryEnd(const polylift_module *module) { (void)module; }

/* Modules are pinned, so this comes only at exit, when static destructors may still launch. */
void __cudaUnregisterFatBinary(const polylift_module *module) { (void)module; }

/* Clang passes six more arguments, which are always null. */
int __cudaRegisterFunction(const polylift_module *module, const void *stub, const char *unused,
                           const char *symbol) {
  (void)unused;
  struct function *function = plrt_new(sizeof *function);
  function->stub = stub;
  function->module = module;
  function->carveout = cudaSharedmemCarveoutDefault;
  for (uint32_t i = 0; module && i < module->kernel_count && !function->kernel; i++)
    if (!strcmp(module->kernels[i].symbol, symbol)) function->kernel = &module->kernels[i];
  if (function->kernel && function->kernel->static_shared_bytes < DEFAULT_SHARED_BYTES)
    function->max_dynamic_shared_bytes =
        DEFAULT_SHARED_BYTES - function->kernel->static_shared_bytes;
  insert(&this_process()->functions, function);
  return 0;
}

/* Clang passes four more arguments, which the module's record makes redundant. */
void __cudaRegisterVar(const polylift_module *module, void *shadow, const char *unused,
                       const char *symbol) {
  (void)unused;
  for (uint32_t i = 0; module && i < module->variable_count; i++) {
    const polylift_variable *record = &module->variables[i];
    if (strcmp(record->symbol, symbol)) continue;
    struct variable *variable = plrt_new(sizeof *variable);
    *variable = (struct variable){shadow, {record->address, record->size}, module, i};
    const struct device *device = this_process()->device;
    if (device->share && device->target == module->target) device->share(module, i, shadow);
    if (record->redirect) {
      /* Only the first module that shares the variable gives it its value. */
      if (record->size &&
          plrt_add_allocation((struct allocation){shadow, record->size, MANAGED_VARIABLE, 0}))
        memcpy(shadow, record->address, record->size);
      *record->redirect = variable->storage.start = shadow;
    }
    insert(&this_process()->variables, variable);
    return;
  }
}

static cudaError_t check_target(const polylift_module *module) {
  static const char *const names[] = {"the CPU", "an NVIDIA GPU", "an AMD GPU", "SPIR-V"};
  uint32_t target = this_process()->device->target;
  if (module->target == target) return cudaSuccess;
  fprintf(stderr,
          "polylift: error: this process runs kernels that were built for %s, but one of its files "
          "was built for %s; build them all with the same --target\n",
          names[target], names[module->target]);
  return plrt_fail(cudaErrorNoKernelImageForDevice);
}

cudaError_t plrt_find_function(const void *stub, struct function **function) {
  *function = look_up(&this_process()->functions, stub);
  REQUIRE(*function, cudaErrorInvalidDeviceFunction);
  REQUIRE((*function)->kernel, cudaErrorNoKernelImageForDevice);
  return check_target((*function)->module);
}

const polylift_kernel *plrt_find_kernel(polylift_entry entry) {
  struct process *process = this_process();
  const polylift_kernel *found = NULL;
  pthread_mutex_lock(&process->lock);
  for (const struct module *module = process->modules; module && !found; module = module->older)
    for (uint32_t i = 0; i < module->record->kernel_count; i++)
      if (module->record->kernels[i].entry == entry) found = &module->record->kernels[i];
  pthread_mutex_unlock(&process->lock);
  return found;
}

cudaError_t plrt_find_variable(const void *shadow, struct buffer *storage) {
  const struct device *device = this_process()->device;
  TRY(plrt_ready());
  const struct variable *variable = look_up(&this_process()->variables, shadow);
  REQUIRE(variable, cudaErrorInvalidSymbol);
  TRY(check_target(variable->module));
  *storage = variable->storage;
  if (!device->locate) return cudaSuccess;
  return plrt_outcome(device->locate(variable->module, variable->index, &storage->start));
}

static __thread struct {
  const char *name, *static_name;
  const void *shadow;
} sought;

static void compare_name(const void *node, VISIT visit, int depth) {
  (void)visit, (void)depth;
  const struct variable *variable = *(const struct variable *const *)node;
  const char *symbol = variable->module->variables[variable->index].symbol;
  if (!strcmp(symbol, sought.name) || !strcmp(symbol, sought.static_name))
    sought.shadow = variable->shadow;
}

/* The shadow of the variable that an array of characters names, unless the array is a variable. */
const void *__polylift_rt_symbol_named(const char *name, size_t size) {
  struct process *process = this_process();
  if (look_up(&process->variables, name) || !memchr(name, 0, size)) return name;
  char static_name[256];
  snprintf(static_name, sizeof static_name, "_ZL%zu%s", strlen(name), name);
  sought.shadow = sought.name = name;
  sought.static_name = static_name;
  pthread_mutex_lock(&process->lock);
  twalk(process->variables, compare_name);
  pthread_mutex_unlock(&process->lock);
  return sought.shadow;
}
