/* libcuda.so.1 over the pretend GPU. NVIDIA's header gives each function its type and symbol. */
#include "double.h"

#include <cuda.h>

static __thread CUcontext current;
static CUcontext primary; /* null unless it is active */
static int contexts;

#define API(name, ...) CUresult name(__VA_ARGS__) { CALLED();
#define IN_CONTEXT(name, ...)                                                \
  API(name, __VA_ARGS__)                                                     \
  if (!current || current != primary) return CUDA_ERROR_INVALID_CONTEXT;     \
  if (sticky) return sticky;
#define GIVES(...) return __VA_ARGS__; }
#define STREAM (stream == CU_STREAM_LEGACY ? NULL : (void *)stream)

static void say(struct work *w) {
  printf("%d text  2.50|ab|1099511627776%%\n", ARG(int, 0));
  if (ARG(int, 0) > 0) return;
  fputs("Assertion `n > 0` failed.\n", stderr);
  sticky = CUDA_ERROR_ASSERT;
}

static bool defines(const struct module *module, const char *symbol) {
  return strstr(module->image, symbol);
}

/* A copy has finished with pageable memory when it returns. */
static int copied(struct work *w) {
  if (!range_of(w->to.start) || !range_of(w->from.start)) complete(w);
  return 0;
}

static int attribute(int *value, CUdevice_attribute name) {
  switch (name) {
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = 9; return 0;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = 0; return 0;
  case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = 132; return 0;
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: *value = 232448; return 0;
  default: return INVALID;
  }
}

static int function_attribute(CUfunction_attribute name, struct function *function) {
  return name == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK           ? 1024
         : name == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ? function->allowed_shared
         : name == CU_FUNC_ATTRIBUTE_NUM_REGS                      ? 24
                                                                   : 0;
}

static struct box side(CUmemorytype type, const void *host, CUdeviceptr device, size_t pitch,
                       size_t height) {
  struct range *r = range_of(type == CU_MEMORYTYPE_HOST ? host : (void *)device);
  DEMAND(type == CU_MEMORYTYPE_HOST ? !r || r->kind != DEVICE : type == CU_MEMORYTYPE_UNIFIED && r);
  return (struct box){type == CU_MEMORYTYPE_HOST ? (char *)host : (char *)device, pitch,
                      pitch * height};
}

static int reset(void) {
  for (struct range *r = ranges; r < ranges + range_count; r++) r->kind = UNUSED;
  primary = NULL;
  return used_bytes = sticky = 0;
}

static int load_text(CUmodule *module, const char *image, CUjit_option *options, void **values) {
  if (strstr(image, ".target sm_90") || strstr(image, ".target sm_80")) return load(module, image);
  DEMAND(options[0] == CU_JIT_ERROR_LOG_BUFFER && options[1] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
  snprintf(values[0], (size_t)values[1], "the log");
  return CUDA_ERROR_INVALID_PTX;
}

API(cuInit, unsigned flags) GIVES(flags)
API(cuDriverGetVersion, int *version) GIVES(*version = 13000, 0)
API(cuDeviceGet, CUdevice *device, int ordinal) GIVES(*device = ordinal, 0)
API(cuDeviceGetCount, int *count) GIVES(*count = 2, 0)
API(cuDeviceGetName, char *name, int size, CUdevice d) GIVES(snprintf(name, size, "Double"), 0)
API(cuDeviceGetUuid, CUuuid *uuid, CUdevice d) GIVES(0)
API(cuDeviceGetAttribute, int *value, CUdevice_attribute name, CUdevice d)
GIVES(attribute(value, name))
API(cuDeviceTotalMem, size_t *bytes, CUdevice d) GIVES(*bytes = TOTAL_MEMORY, 0)
API(cuDevicePrimaryCtxRetain, CUcontext *context, CUdevice d)
GIVES(*context = primary = primary ?: (CUcontext)(uintptr_t)++contexts, 0)
API(cuDevicePrimaryCtxRelease, CUdevice d) GIVES(0)
API(cuDevicePrimaryCtxReset, CUdevice d) GIVES(reset())
API(cuCtxGetCurrent, CUcontext *context) GIVES(*context = current, 0)
API(cuCtxSetCurrent, CUcontext context) GIVES(current = context, 0)
IN_CONTEXT(cuCtxSynchronize, void) GIVES(wait_for(NULL, true, true))
IN_CONTEXT(cuCtxSetLimit, CUlimit limit, size_t value) GIVES(0)
IN_CONTEXT(cuCtxGetStreamPriorityRange, int *least, int *most) GIVES(*least = 0, *most = -5, 0)

IN_CONTEXT(cuMemGetInfo, size_t *left, size_t *total)
GIVES(*left = (*total = TOTAL_MEMORY) - used_bytes, 0)
IN_CONTEXT(cuMemAlloc, CUdeviceptr *start, size_t bytes) GIVES(allocate(start, bytes, DEVICE))
IN_CONTEXT(cuMemAllocManaged, CUdeviceptr *start, size_t bytes, unsigned flags)
GIVES(flags == CU_MEM_ATTACH_GLOBAL ? allocate(start, bytes, MANAGED) : INVALID)
IN_CONTEXT(cuMemFree, CUdeviceptr start) GIVES(release((void *)start, DEVICE))
IN_CONTEXT(cuMemHostAlloc, void **start, size_t bytes, unsigned flags)
GIVES(flags & CU_MEMHOSTALLOC_DEVICEMAP ? allocate(start, bytes, PINNED) : INVALID)
IN_CONTEXT(cuMemFreeHost, void *start) GIVES(release(start, PINNED))
IN_CONTEXT(cuMemHostRegister, void *start, size_t bytes, unsigned flags)
GIVES(allocate(&start, bytes, REGISTERED))
IN_CONTEXT(cuMemHostUnregister, void *start) GIVES(release(start, REGISTERED))
IN_CONTEXT(cuMemHostGetDevicePointer, CUdeviceptr *mapped, void *host, unsigned flags)
GIVES(*mapped = (CUdeviceptr)reach(host), 0)
IN_CONTEXT(cuMemAllocAsync, CUdeviceptr *start, size_t bytes, CUstream stream)
GIVES(allocate(start, bytes, DEVICE))
IN_CONTEXT(cuMemFreeAsync, CUdeviceptr start, CUstream stream)
GIVES(wait_for(STREAM, false, true), release((void *)start, DEVICE))
IN_CONTEXT(cuDeviceGetDefaultMemPool, CUmemoryPool *pool, CUdevice d) GIVES(*pool = NULL, 0)
IN_CONTEXT(cuMemPoolSetAttribute, CUmemoryPool pool, CUmemPool_attribute name, void *value)
GIVES(name != CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
IN_CONTEXT(cuMemPrefetchAsync, CUdeviceptr start, size_t bytes, CUmemLocation place, unsigned flags,
           CUstream stream)
GIVES(place.type != CU_MEM_LOCATION_TYPE_DEVICE && place.type != CU_MEM_LOCATION_TYPE_HOST)
IN_CONTEXT(cuMemAdvise, CUdeviceptr start, size_t bytes, CUmem_advise advice, CUmemLocation place)
GIVES(advice < CU_MEM_ADVISE_SET_READ_MOSTLY || advice > CU_MEM_ADVISE_UNSET_ACCESSED_BY ||
      place.id || (place.type != CU_MEM_LOCATION_TYPE_DEVICE && place.type != CU_MEM_LOCATION_TYPE_HOST))
IN_CONTEXT(cuStreamAttachMemAsync, CUstream stream, CUdeviceptr start, size_t bytes, unsigned flags)
GIVES(0)
IN_CONTEXT(cuMemcpyAsync, CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
GIVES(copied(move(STREAM, BOX(to, 0), BOX(from, 0), 0, bytes, 1, 1)))
IN_CONTEXT(cuMemcpy3DAsync, const CUDA_MEMCPY3D *c, CUstream stream)
GIVES(copied(move(STREAM, side(c->dstMemoryType, c->dstHost, c->dstDevice, c->dstPitch,
    c->dstHeight),
                  side(c->srcMemoryType, c->srcHost, c->srcDevice, c->srcPitch, c->srcHeight), 0,
                  c->WidthInBytes, c->Height, c->Depth)))
IN_CONTEXT(cuMemsetD8Async, CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream)
GIVES(!move(STREAM, BOX(to, 0), BOX(0, 0), value, bytes, 1, 1))
IN_CONTEXT(cuMemsetD2D8Async, CUdeviceptr to, size_t pitch, unsigned char value, size_t width,
           size_t height, CUstream stream)
GIVES(!move(STREAM, BOX(to, pitch), BOX(0, 0), value, width, height, 1))

IN_CONTEXT(cuStreamCreateWithPriority, CUstream *stream, unsigned flags, int priority)
GIVES(create(stream, sizeof(struct stream), flags != CU_STREAM_NON_BLOCKING))
IN_CONTEXT(cuStreamDestroy, CUstream stream) GIVES(0)
IN_CONTEXT(cuStreamSynchronize, CUstream stream) GIVES(wait_for(STREAM, false, true))
IN_CONTEXT(cuStreamQuery, CUstream stream) GIVES(wait_for(STREAM, false, false))
IN_CONTEXT(cuStreamWaitEvent, CUstream stream, CUevent event, unsigned flags)
GIVES(!submit(STREAM, (struct work){.awaited = ((struct event *)event)->mark}))
IN_CONTEXT(cuStreamAddCallback, CUstream stream, CUstreamCallback callback, void *data,
           unsigned flags)
GIVES(!submit(STREAM, (struct work){.callback = (void *)callback, .data = data}))
IN_CONTEXT(cuEventCreate, CUevent *event, unsigned flags)
GIVES(create(event, sizeof(struct event), 0))
IN_CONTEXT(cuEventDestroy, CUevent event) GIVES(free(event), 0)
IN_CONTEXT(cuEventRecord, CUevent event, CUstream stream)
GIVES(!(((struct event *)event)->mark = submit(STREAM, (struct work){0})))
IN_CONTEXT(cuEventSynchronize, CUevent event) GIVES(wait_for_event((void *)event, true))
IN_CONTEXT(cuEventQuery, CUevent event) GIVES(wait_for_event((void *)event, false))
IN_CONTEXT(cuEventElapsedTime, float *time, CUevent start, CUevent end)
GIVES(elapsed(time, (void *)start, (void *)end))

IN_CONTEXT(cuModuleLoadDataEx, CUmodule *module, const void *image, unsigned count,
           CUjit_option *options, void **values)
GIVES(load_text(module, image, options, values))
IN_CONTEXT(cuModuleUnload, CUmodule module) GIVES(0)
IN_CONTEXT(cuModuleGetFunction, CUfunction *function, CUmodule module, const char *symbol)
GIVES(find_function(function, (void *)module, symbol))
IN_CONTEXT(cuModuleGetGlobal, CUdeviceptr *start, size_t *bytes, CUmodule module,
           const char *symbol)
GIVES(find_variable(start, (void *)module, symbol))
IN_CONTEXT(cuFuncGetAttribute, int *value, CUfunction_attribute name, CUfunction function)
GIVES(*value = function_attribute(name, (void *)function), 0)
IN_CONTEXT(cuFuncSetAttribute, CUfunction function, CUfunction_attribute name, int value)
if (name == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
  ((struct function *)function)->allowed_shared = value;
GIVES(0)
IN_CONTEXT(cuOccupancyMaxActiveBlocksPerMultiprocessor, int *blocks, CUfunction function,
           int threads,
           size_t shared)
GIVES(*blocks = 1536 / threads, 0)
IN_CONTEXT(cuLaunchKernel, CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
           unsigned by, unsigned bz, unsigned shared, CUstream stream, void **args, void **extra)
GIVES(launch((void *)function, (unsigned[]){gx, gy, gz, bx, by, bz, shared}, STREAM, args))
