/* Loads an image when it is first used, and places its variables. */
#define _GNU_SOURCE
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "gpu.h"
#include "polylift/device_state.h"

enum { VARIABLE_ALIGNMENT = 256 };

/* A module, with the entries of each kernel that has been used. */
struct unit {
  const polylift_gpu_module *record;
  struct image *image;
  struct entry_point *entries[];
};

static struct unit *unit_of(struct gpu *gpu, const polylift_gpu_module *module) {
  struct unit **node = tfind(&module, &gpu->units, plrt_by_address);
  if (node) return *node;
  struct image *image = gpu->images;
  while (image && image->record != module->image) image = image->next;
  if (!image) {
    size_t table = (module->image->variable_count + 1) * sizeof(char *);
    image = plrt_new(sizeof *image);
    *image = (struct image){.next = gpu->images,
                            .record = module->image,
                            .shadows = plrt_new(table),
                            .addresses = plrt_new(table)};
    gpu->images = image;
  }
  struct unit *unit = plrt_new(sizeof *unit + module->module.kernel_count * sizeof *unit->entries);
  unit->record = module;
  unit->image = image;
  if (!tsearch(unit, &gpu->units, plrt_by_address)) plrt_fatal("out of memory");
  return unit;
}

struct image *plrt_image(struct gpu *gpu, const polylift_gpu_module *module) {
  return unit_of(gpu, module)->image;
}

void plrt_gpu_share(const polylift_module *record, uint32_t index, void *shadow) {
  const polylift_gpu_module *module = (const polylift_gpu_module *)record;
  uint32_t slot = module->variable_slots[index];
  const polylift_gpu_variable *variable = &module->image->variables[slot];
  if (!variable->is_managed) return;
  struct gpu *gpu = plrt_gpu(record->target);
  pthread_mutex_lock(&gpu->lock);
  plrt_image(gpu, module)->shadows[slot] = shadow;
  pthread_mutex_unlock(&gpu->lock);
  /* Only the first module that shares the variable gives it its value. */
  if (variable->size &&
      plrt_add_allocation((struct allocation){shadow, variable->size, MANAGED_VARIABLE, 0})) {
    memset(shadow, 0, variable->size);
    memcpy(shadow, variable->initial, variable->initial_size);
  }
}

static bool is_stored(const struct gpu *gpu, const polylift_gpu_variable *variable) {
  return variable->is_managed ? !gpu->reaches_host : gpu->device.target == POLYLIFT_SPIRV;
}

/* The variables that the image does not hold share one allocation. */
static cudaError_t place_variables(struct gpu *gpu, struct image *image) {
  const polylift_image *record = image->record;
  size_t total = 0;
  for (uint32_t slot = 0; slot < record->variable_count; slot++)
    if (is_stored(gpu, &record->variables[slot]))
      total += round_up(record->variables[slot].size + 1, VARIABLE_ALIGNMENT);
  if (total) TRY(plrt_reserve(gpu, total, true, &image->storage));
  char *next = image->storage;
  for (uint32_t slot = 0; slot < record->variable_count; slot++) {
    const polylift_gpu_variable *variable = &record->variables[slot];
    char **address = &image->addresses[slot], **shadow = &image->shadows[slot];
    if (variable->is_managed && !*shadow) {
      if (posix_memalign((void **)shadow, VARIABLE_ALIGNMENT, variable->size + 1))
        return cudaErrorMemoryAllocation;
      memcpy(memset(*shadow, 0, variable->size), variable->initial, variable->initial_size);
    }
    if (is_stored(gpu, variable)) {
      *address = next;
      next += round_up(variable->size + 1, VARIABLE_ALIGNMENT);
    } else if (variable->is_managed) {
      *address = *shadow;
    } else if (gpu->find_variable(image->native, variable->symbol, address)) {
      *address = NULL; /* a linker has dropped it; that matters only if the host asks for it */
    }
  }
  return cudaSuccess;
}

static cudaError_t initialise(struct gpu *gpu, struct image *image, uint32_t slot) {
  const polylift_gpu_variable *variable = &image->record->variables[slot];
  char *address = image->addresses[slot], *shadow = image->shadows[slot], *pointer;
  if (!address) return cudaSuccess;
  if (!variable->is_managed && is_stored(gpu, variable))
    TRY(plrt_transfer(gpu, address, variable->initial, variable->initial_size));
  for (uint32_t i = 0; i < variable->relocation_count; i++) {
    const polylift_relocation *relocation = &variable->relocations[i];
    char *value = image->addresses[relocation->variable] + relocation->addend;
    if (!variable->is_managed)
      TRY(plrt_transfer(gpu, address + relocation->offset, &value, sizeof value));
    else if (!memcmp(shadow + relocation->offset, &(char *){NULL}, sizeof value))
      memcpy(shadow + relocation->offset, &value, sizeof value);
  }
  if (variable->is_managed && gpu->device.target != POLYLIFT_SPIRV &&
      !gpu->find_variable(image->native, variable->symbol, &pointer))
    TRY(plrt_transfer(gpu, pointer, &address, sizeof address));
  if (shadow && shadow != address)
    plrt_add_mirror(gpu, (struct mirror){NULL, shadow, address, variable->size, image});
  if (!variable->is_managed && variable->size)
    plrt_add_allocation((struct allocation){address, variable->size, VARIABLE, 0});
  return cudaSuccess;
}

static void unload(struct gpu *gpu, struct image *image) {
  struct allocation removed;
  for (uint32_t slot = 0; slot < image->record->variable_count; slot++) {
    if (image->addresses[slot])
      plrt_remove_allocation(image->addresses[slot], 1 << VARIABLE, &removed);
    image->addresses[slot] = NULL;
  }
  plrt_drop_mirrors(gpu, NULL, image);
  char *const owned[] = {image->storage, image->state, image->output, image->heap};
  for (size_t i = 0; i < COUNT(owned); i++) plrt_unreserve(gpu, owned[i]);
  if (image->native) gpu->unload(image->native);
  *image = (struct image){.next = image->next,
                          .record = image->record,
                          .shadows = image->shadows,
                          .addresses = image->addresses};
}

cudaError_t plrt_load(struct gpu *gpu, struct image *image) {
  if (image->is_loaded) return cudaSuccess;
  cudaError_t error = cudaSuccess;
  if (image->record->code_size) error = gpu->load(image->record, &image->native);
  if (error) image->native = NULL;
  if (!error) error = place_variables(gpu, image);
  for (uint32_t slot = 0; slot < image->record->variable_count && !error; slot++)
    error = initialise(gpu, image, slot);
  if (error) unload(gpu, image);
  image->is_loaded = !error;
  return error;
}

cudaError_t plrt_entry(struct gpu *gpu, const polylift_gpu_module *module, uint32_t kernel,
                       uint32_t version, struct image **image, struct entry_point **entry) {
  struct unit *unit = unit_of(gpu, module);
  const polylift_gpu_kernel *record = &module->kernels[kernel];
  TRY(plrt_load(gpu, *image = unit->image));
  if (!unit->entries[kernel])
    unit->entries[kernel] = plrt_new(record->version_count * sizeof **entry);
  *entry = &unit->entries[kernel][version];
  if ((*entry)->native) return cudaSuccess;
  struct entry_point found = {.carveout = cudaSharedmemCarveoutDefault};
  const char *symbol = record->versions[version].symbol;
  cudaError_t error = gpu->find_entry(unit->image->native, symbol, &found);
  if (plrt_is_sticky(error)) return error;
  if (error)
    return plrt_explain(cudaErrorInvalidDeviceFunction, "the driver cannot load the kernel %s: %s",
                        symbol, cudaGetErrorString(error));
  **entry = found;
  return cudaSuccess;
}

static void drop_unit(void *record) {
  struct unit *unit = record;
  struct gpu *gpu = plrt_gpu(unit->record->module.target);
  for (uint32_t kernel = 0; kernel < unit->record->module.kernel_count; kernel++) {
    struct entry_point *entries = unit->entries[kernel];
    for (uint32_t i = 0; entries && i < unit->record->kernels[kernel].version_count; i++)
      if (entries[i].native && gpu->drop_entry) gpu->drop_entry(entries[i].native);
    free(entries);
  }
  free(unit);
}

void plrt_unload_images(struct gpu *gpu) {
  tdestroy(gpu->units, drop_unit);
  gpu->units = NULL;
  for (struct image *image = gpu->images; image; image = image->next) unload(gpu, image);
}

cudaError_t plrt_gpu_locate(const polylift_module *record, uint32_t index, char **start) {
  const polylift_gpu_module *module = (const polylift_gpu_module *)record;
  struct gpu *gpu = plrt_gpu(record->target);
  uint32_t slot = module->variable_slots[index];
  pthread_mutex_lock(&gpu->lock);
  struct image *image = plrt_image(gpu, module);
  cudaError_t error = plrt_load(gpu, image);
  *start = (module->image->variables[slot].is_managed ? image->shadows : image->addresses)[slot];
  pthread_mutex_unlock(&gpu->lock);
  return error || *start ? error : cudaErrorInvalidSymbol;
}
