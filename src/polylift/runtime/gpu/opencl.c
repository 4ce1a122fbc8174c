/* Builds and launches SPIR-V kernels on an OpenCL device. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>

#include "opencl.h"

static size_t capacity(void) { return plrt_opencl.properties.totalGlobalMem; }

static cudaError_t explain_build(cl_program program, cl_int status) {
  size_t size = 0;
  cl_device_id device = plrt_cl.device;
  if (program) plrt_cl.clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
  char *log = plrt_new(size + 1);
  if (size) plrt_cl.clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
  plrt_explain(cudaErrorInvalidKernelImage,
               "the OpenCL driver cannot build the kernels for %s (error %d)%s%s",
               plrt_opencl.properties.name, status, *log ? ":\n" : "", log);
  free(log);
  if (program) plrt_cl.clReleaseProgram(program);
  return cudaErrorInvalidKernelImage;
}

static cudaError_t load(const polylift_image *image, void **native) {
  char version[256] = "", options[128];
  cl_int status;
  plrt_cl.clGetDeviceInfo(plrt_cl.device, CL_DEVICE_VERSION, sizeof version, version, NULL);
  bool rounds = plrt_cl_number(plrt_cl.device, CL_DEVICE_SINGLE_FP_CONFIG) &
                CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
  snprintf(options, sizeof options, "-cl-std=CL%c.0%s", version[sizeof "OpenCL"] == '2' ? '2' : '3',
           rounds ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
  cl_program program =
      plrt_cl.clCreateProgramWithIL(plrt_cl.context, image->code, image->code_size, &status);
  if (!status) status = plrt_cl.clBuildProgram(program, 1, &plrt_cl.device, options, NULL, NULL);
  *native = program;
  return status ? explain_build(program, status) : cudaSuccess;
}

static void unload(void *native) { plrt_cl.clReleaseProgram(native); }

static cudaError_t find_entry(void *native, const char *symbol, struct entry_point *entry) {
  cl_int status;
  size_t threads;
  cl_ulong shared;
  cl_kernel kernel = entry->native = plrt_cl.clCreateKernel(native, symbol, &status);
  TRY(plrt_cl_check(status, "clCreateKernel"));
  TRY(CL(clGetKernelWorkGroupInfo, kernel, plrt_cl.device, CL_KERNEL_WORK_GROUP_SIZE,
         sizeof threads, &threads, NULL));
  TRY(CL(clGetKernelWorkGroupInfo, kernel, plrt_cl.device, CL_KERNEL_LOCAL_MEM_SIZE, sizeof shared,
         &shared, NULL));
  entry->max_threads = smaller(threads, MAX_BLOCK_THREADS);
  entry->static_shared_bytes = smaller(shared, INT32_MAX);
  return cudaSuccess;
}

static void drop_entry(void *native) { plrt_cl.clReleaseKernel(native); }

static cudaError_t set_argument(const struct submission *made, unsigned i) {
  cl_kernel kernel = made->entry->native;
  const void *value = made->args[i];
  switch (made->kinds[i]) {
  case 'p':
    if (!plrt_cl.clSetKernelArgSVMPointer(kernel, i, *(void *const *)value)) return cudaSuccess;
    return plrt_explain(cudaErrorInvalidValue,
                        "a kernel's argument %u, %p, does not point into the device's memory",
                        i + 1, *(void *const *)value);
  case 'l': return CL(clSetKernelArg, kernel, i, *(const uint32_t *)value, NULL);
  case 'v': return CL(clSetKernelArg, kernel, i, made->sizes[i], value);
  default: return CL(clSetKernelArg, kernel, i, sizeof(void *), value);
  }
}

static cudaError_t enqueue(const struct submission *made) {
  size_t global[3], local[3];
  cl_command_queue queue;
  cl_event event = NULL;
  for (int axis = 0; axis < 3; axis++) {
    local[axis] = made->shape.block[axis];
    global[axis] = local[axis] * made->shape.grid[axis];
  }
  TRY(plrt_cl_begin(made->stream, &queue));
  cudaError_t error = CL(clEnqueueNDRangeKernel, queue, made->entry->native, made->dimensions, NULL,
                         global, local, 0, NULL, &event);
  return plrt_cl_end(made->stream, event, error);
}

static cudaError_t submit(const struct submission *made) {
  for (unsigned i = 0; i < made->count; i++) TRY(set_argument(made, i));
  TRY(plrt_cl_declare_memory(made->entry));
  TRY(plrt_cl_move_managed(true));
  cudaError_t error = enqueue(made), later = plrt_cl_move_managed(false);
  return error ? error : later;
}

/* The bits are OpenCL C's: 1 for normalised coordinates, then the addressing, then the filter. */
static cudaError_t make_sampler(uint32_t bits, void **object) {
  static const cl_ulong modes[8] = {CL_ADDRESS_NONE, CL_ADDRESS_CLAMP_TO_EDGE, CL_ADDRESS_CLAMP,
                                    CL_ADDRESS_REPEAT, CL_ADDRESS_MIRRORED_REPEAT};
  cl_ulong filter = bits & 0x20 ? CL_FILTER_LINEAR : CL_FILTER_NEAREST;
  cl_ulong properties[] = {CL_SAMPLER_NORMALIZED_COORDS, bits & 1,
                           CL_SAMPLER_ADDRESSING_MODE,   modes[bits >> 1 & 7],
                           CL_SAMPLER_FILTER_MODE,       filter,
                           0};
  cl_int status;
  *object = plrt_cl.clCreateSamplerWithProperties(plrt_cl.context, properties, &status);
  return plrt_cl_check(status, "clCreateSamplerWithProperties");
}

/* An image over a buffer keeps the buffer alive. */
static cudaError_t make_image(const polylift_argument *image, void **object) {
  const uint64_t *size = image->size;
  cl_image_format format = {image->channel_order, image->channel_type};
  size_t layers = image->image_type == CL_MEM_OBJECT_IMAGE1D_ARRAY ? size[1] : size[2];
  cl_image_desc shape = {image->image_type, size[0], size[1], size[2], layers, 0, 0, 0, 0, NULL};
  cl_ulong access = image->flags & POLYLIFT_ARGUMENT_WRITTEN ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY;
  cl_ulong copied = access | CL_MEM_COPY_HOST_PTR;
  cl_int status = 0;
  if (image->image_type == CL_MEM_OBJECT_IMAGE1D_BUFFER)
    shape.buffer =
        plrt_cl.clCreateBuffer(plrt_cl.context, copied, image->bytes, image->start, &status);
  TRY(plrt_cl_check(status, "clCreateBuffer"));
  *object = plrt_cl.clCreateImage(plrt_cl.context, shape.buffer ? access : copied, &format, &shape,
                                  shape.buffer ? NULL : image->start, &status);
  if (shape.buffer) plrt_cl.clReleaseMemObject(shape.buffer);
  if (status == CL_IMAGE_FORMAT_NOT_SUPPORTED)
    return plrt_explain(cudaErrorNotSupported, "%s does not support the image's format",
                        plrt_opencl.properties.name);
  return plrt_cl_check(status, "clCreateImage");
}

static cudaError_t wrap(char kind, const polylift_argument *argument, void *value, void **object) {
  return kind == 's' ? make_sampler(*(uint32_t *)value, object) : make_image(argument, object);
}

static cudaError_t unwrap(char kind, const polylift_argument *argument, void *object) {
  if (kind == 's') return CL(clReleaseSampler, object);
  size_t origin[3] = {0}, region[] = {argument->size[0], argument->size[1], argument->size[2]};
  cl_command_queue queue;
  cudaError_t error = plrt_cl_side_queue(&queue);
  if (!error && argument->flags & POLYLIFT_ARGUMENT_WRITTEN)
    error = CL(clEnqueueReadImage, queue, object, true, origin, region, 0, 0, argument->start, 0,
               NULL, NULL);
  plrt_cl.clReleaseMemObject(object);
  return error;
}

struct gpu plrt_opencl = {
    .device = {.target = POLYLIFT_SPIRV,
               GPU_OPERATIONS,
               .describe = plrt_cl_describe,
               .capacity = capacity,
               .allocate = plrt_cl_allocate,
               .release = plrt_cl_release,
               .copy = plrt_cl_copy,
               .fill = plrt_cl_fill,
               .wait = plrt_cl_wait,
               .create = plrt_cl_create,
               .destroy = plrt_cl_destroy,
               .record = plrt_cl_record,
               .elapsed = plrt_cl_elapsed,
               .call = plrt_cl_call,
               .follow = plrt_cl_follow,
               .map = plrt_cl_map},
    .open = plrt_cl_open,
    .load = load,
    .unload = unload,
    .find_entry = find_entry,
    .drop_entry = drop_entry,
    .submit = submit,
    .wrap = wrap,
    .unwrap = unwrap,
    .lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
};
