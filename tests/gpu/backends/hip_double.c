/* libamdhip64.so over the pretend GPU. AMD's header gives each function its type. */
#include "double.h"

#include <elf.h>
#include <hip/hip_runtime_api.h>

#include "polylift/device_state.h"

#define API(name, ...) hipError_t name(__VA_ARGS__) { CALLED();
#define GIVES(...) return __VA_ARGS__; }

/* Older releases take no handle for the legacy stream. */
static void *checked(hipStream_t stream) {
  DEMAND((uintptr_t)stream != 1);
  return stream;
}

#define STREAM checked(stream)

/* Writes what runtime/gpu/services.cu would. */
static void say(struct work *w) {
  struct __polylift_device_state *state = reach(w->function->module->variables->state);
  struct {
    uint64_t size;
    char format[32];
    uint64_t number;
    char text[8];
    double real;
    uint64_t precision;
    char cut[8];
    uint64_t wide;
  } record = {sizeof record, "%d %s %5.2f|%.*s|%lld%%\n", ARG(int, 0), "text", 2.5, 2, "ab",
                      1ll << 40};
  memcpy((char *)reach((void *)state->output) + state->output_used, &record, sizeof record);
  state->output_used += sizeof record;
  if (ARG(int, 0) > 0) return;
  state->fault = __POLYLIFT_FAULT_ASSERT;
  strcpy(state->text + 2 * __POLYLIFT_FAULT_TEXT / 3, "n > 0");
}

/* The section headers come last in a code object. */
static bool defines(const struct module *module, const char *symbol) {
  const Elf64_Ehdr *header = (const void *)module->image;
  return memmem(header, header->e_shoff, symbol, strlen(symbol) + 1);
}

static int attribute(int *value, hipDeviceAttribute_t name) {
  switch (name) {
  case hipDeviceAttributeMultiprocessorCount: *value = 304; return 0;
  case hipDeviceAttributeMaxSharedMemoryPerBlock: *value = 65536; return 0;
  default: return INVALID;
  }
}

API(hipInit, unsigned flags) GIVES(flags)
API(hipGetDeviceCount, int *count) GIVES(*count = 1, 0)
API(hipGetDevice, int *device) GIVES(*device = 0, 0)
API(hipSetDevice, int device) GIVES(device)
API(hipGetLastError, void) GIVES(0)
API(hipDeviceGetName, char *name, int size, hipDevice_t d) GIVES(snprintf(name, size, "Double"), 0)
API(hipDeviceGetAttribute, int *value, hipDeviceAttribute_t name, int d)
GIVES(attribute(value, name))
API(hipDeviceTotalMem, size_t *bytes, hipDevice_t d) GIVES(*bytes = TOTAL_MEMORY, 0)
API(hipDeviceSynchronize, void) GIVES(wait_for(NULL, true, true))
API(hipDeviceGetStreamPriorityRange, int *least, int *most) GIVES(*least = 1, *most = -1, 0)

API(hipMemGetInfo, size_t *left, size_t *total)
GIVES(*left = (*total = TOTAL_MEMORY) - used_bytes, 0)
API(hipMalloc, void **start, size_t bytes) GIVES(allocate(start, bytes, DEVICE))
API(hipMallocManaged, void **start, size_t bytes, unsigned flags)
GIVES(flags == hipMemAttachGlobal ? allocate(start, bytes, MANAGED) : INVALID)
API(hipFree, void *start) GIVES(release(start, DEVICE))
API(hipHostMalloc, void **start, size_t bytes, unsigned flags) GIVES(allocate(start, bytes, PINNED))
API(hipHostFree, void *start) GIVES(release(start, PINNED))
API(hipHostRegister, void *start, size_t bytes, unsigned flags)
GIVES(allocate(&start, bytes, REGISTERED))
API(hipHostUnregister, void *start) GIVES(release(start, REGISTERED))
API(hipHostGetDevicePointer, void **mapped, void *host, unsigned flags)
GIVES(*mapped = reach(host), 0)
API(hipMemPrefetchAsync, const void *start, size_t bytes, int device, hipStream_t stream)
GIVES(INVALID)
API(hipMemAdvise, const void *start, size_t bytes, hipMemoryAdvise advice, int device) GIVES(0)
API(hipMemcpyAsync, void *to, const void *from, size_t bytes, hipMemcpyKind kind,
    hipStream_t stream)
GIVES(move(STREAM, BOX(to, 0), BOX(from, 0), 0, bytes, 1, 1), kind != hipMemcpyDefault)
API(hipMemcpy2DAsync, void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
    size_t height, hipMemcpyKind kind, hipStream_t stream)
GIVES(!move(STREAM, BOX(to, to_pitch), BOX(from, from_pitch), 0, width, height, 1))
API(hipMemsetAsync, void *to, int value, size_t bytes, hipStream_t stream)
GIVES(!move(STREAM, BOX(to, 0), BOX(0, 0), value, bytes, 1, 1))
API(hipMemset2DAsync, void *to, size_t pitch, int value, size_t width, size_t height,
    hipStream_t stream)
GIVES(!move(STREAM, BOX(to, pitch), BOX(0, 0), value, width, height, 1))

API(hipStreamCreateWithPriority, hipStream_t *stream, unsigned flags, int priority)
GIVES(create(stream, sizeof(struct stream), flags != hipStreamNonBlocking))
API(hipStreamDestroy, hipStream_t stream) GIVES(0)
API(hipStreamSynchronize, hipStream_t stream) GIVES(wait_for(STREAM, false, true))
API(hipStreamQuery, hipStream_t stream) GIVES(wait_for(STREAM, false, false))
API(hipStreamWaitEvent, hipStream_t stream, hipEvent_t event, unsigned flags)
GIVES(!submit(STREAM, (struct work){.awaited = ((struct event *)event)->mark}))
API(hipStreamAddCallback, hipStream_t stream, hipStreamCallback_t callback, void *data,
    unsigned flags)
GIVES(!submit(STREAM, (struct work){.callback = (void *)callback, .data = data}))
API(hipEventCreateWithFlags, hipEvent_t *event, unsigned flags)
GIVES(create(event, sizeof(struct event), 0))
API(hipEventDestroy, hipEvent_t event) GIVES(free(event), 0)
API(hipEventRecord, hipEvent_t event, hipStream_t stream)
GIVES(!(((struct event *)event)->mark = submit(STREAM, (struct work){0})))
API(hipEventSynchronize, hipEvent_t event) GIVES(wait_for_event((void *)event, true))
API(hipEventQuery, hipEvent_t event) GIVES(wait_for_event((void *)event, false))
API(hipEventElapsedTime, float *time, hipEvent_t start, hipEvent_t end)
GIVES(elapsed(time, (void *)start, (void *)end))

API(hipModuleLoadData, hipModule_t *module, const void *image)
GIVES(((const Elf64_Ehdr *)image)->e_machine == EM_AMDGPU ? load(module,
    image) : hipErrorInvalidImage)
API(hipModuleUnload, hipModule_t module) GIVES(0)
API(hipModuleGetFunction, hipFunction_t *function, hipModule_t module, const char *symbol)
GIVES(find_function(function, (void *)module, symbol))
API(hipModuleGetGlobal, hipDeviceptr_t *start, size_t *bytes, hipModule_t module,
    const char *symbol)
GIVES(find_variable(start, (void *)module, symbol))
API(hipFuncGetAttribute, int *value, hipFunction_attribute name, hipFunction_t function)
*value = name == HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024
    : name == HIP_FUNC_ATTRIBUTE_NUM_REGS ? 40 : 0;
GIVES(0)
API(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, int *blocks, hipFunction_t function,
    int threads,
    size_t shared)
GIVES(*blocks = 1280 / threads, 0)
API(hipModuleLaunchKernel, hipFunction_t function, unsigned gx, unsigned gy, unsigned gz,
    unsigned bx,
    unsigned by, unsigned bz, unsigned shared, hipStream_t stream, void **args, void **extra)
((struct function *)function)->allowed_shared = 65536;
GIVES(launch((void *)function, (unsigned[]){gx, gy, gz, bx, by, bz, shared}, STREAM, args))
