/* libOpenCL.so.1 over the real one, COARSE_LOADER, for a device that has only coarse-grained shared
 * virtual memory. It aborts if the runtime breaks a rule that a CPU's driver would let pass.
 * COARSE_WITHOUT=spirv or svm takes that away too. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *real_function(const char *name) {
  return dlsym(dlopen(getenv("COARSE_LOADER"), RTLD_NOW), name);
}

#define REAL(name) ((__typeof__(name) *)real_function(#name))
#define DEMAND(condition) \
  if (!(condition)) fprintf(stderr, "%s: %s\n", __func__, #condition), abort()
#define AFTER cl_uint count, const cl_event *waits, cl_event *event

static struct block {
  char *start;
  size_t bytes;
  bool is_mapped;
  cl_kernel told[16];
} blocks[1024];
static size_t block_count;

static struct block *block_of(const void *pointer) {
  for (struct block *b = blocks; b < blocks + block_count; b++)
    if ((size_t)((char *)pointer - b->start) < b->bytes) return b;
  return NULL;
}

static bool is_mapped(const void *pointer) {
  return block_of(pointer) && block_of(pointer)->is_mapped;
}

static cl_kernel *slot(struct block *block, cl_kernel kernel) {
  cl_kernel *each = block->told;
  while (*each && *each != kernel) each++;
  return each;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void *value,
                       size_t *used) {
  const char *without = getenv("COARSE_WITHOUT") ?: "";
  cl_int status = REAL(clGetDeviceInfo)(device, name, size, value, used);
  if (name == CL_DEVICE_SVM_CAPABILITIES)
    *(cl_ulong *)value = strcmp(without, "svm") ? CL_DEVICE_SVM_COARSE_GRAIN_BUFFER : 0;
  if (name == CL_DEVICE_IL_VERSION && !strcmp(without, "spirv")) *(char *)value = 0;
  return status;
}

void *clSVMAlloc(cl_context context, cl_svm_mem_flags flags, size_t bytes, cl_uint alignment) {
  DEMAND(flags == CL_MEM_READ_WRITE);
  blocks[block_count] = (struct block){REAL(clSVMAlloc)(context, flags, bytes, alignment), bytes};
  return blocks[block_count++].start;
}

void clSVMFree(cl_context context, void *start) {
  DEMAND(block_of(start)->start == start && !is_mapped(start));
  block_of(start)->bytes = 0;
  REAL(clSVMFree)(context, start);
}

cl_int clEnqueueSVMMap(cl_command_queue queue, cl_bool blocking, cl_map_flags flags, void *start,
                       size_t bytes, AFTER) {
  DEMAND(!is_mapped(start));
  block_of(start)->is_mapped = true;
  return REAL(clEnqueueSVMMap)(queue, blocking, flags, start, bytes, count, waits, event);
}

cl_int clEnqueueSVMUnmap(cl_command_queue queue, void *start, AFTER) {
  DEMAND(is_mapped(start));
  block_of(start)->is_mapped = false;
  return REAL(clEnqueueSVMUnmap)(queue, start, count, waits, event);
}

cl_int clEnqueueSVMMemcpy(cl_command_queue queue, cl_bool blocking, void *to, const void *from,
                          size_t bytes, AFTER) {
  DEMAND(!is_mapped(to) && !is_mapped(from));
  return REAL(clEnqueueSVMMemcpy)(queue, blocking, to, from, bytes, count, waits, event);
}

cl_int clEnqueueSVMMemFill(cl_command_queue queue, void *to, const void *pattern, size_t size,
                           size_t bytes, AFTER) {
  DEMAND(block_of(to) && !is_mapped(to));
  return REAL(clEnqueueSVMMemFill)(queue, to, pattern, size, bytes, count, waits, event);
}

cl_int clSetKernelArgSVMPointer(cl_kernel kernel, cl_uint index, const void *pointer) {
  if (pointer && !block_of(pointer)) return CL_INVALID_ARG_VALUE;
  return REAL(clSetKernelArgSVMPointer)(kernel, index, pointer);
}

cl_int clSetKernelExecInfo(cl_kernel kernel, cl_kernel_exec_info name, size_t size,
                           const void *list) {
  for (size_t i = 0; i < size / sizeof(void *); i++)
    *slot(block_of(((void **)list)[i]), kernel) = kernel;
  return REAL(clSetKernelExecInfo)(kernel, name, size, list);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes,
                              const size_t *offset, const size_t *global, const size_t *local,
                              AFTER) {
  for (struct block *b = blocks; b < blocks + block_count; b++)
    DEMAND(!b->bytes || (!b->is_mapped && *slot(b, kernel)));
  return REAL(clEnqueueNDRangeKernel)(queue, kernel, axes, offset, global, local, count, waits,
                                      event);
}
