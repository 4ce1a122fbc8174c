/* OpenCL's functions, as CALL(result, name, parameters). AFTER stands for the events that a command
 * waits for and the one that it gives. There is no include guard. */
#define AFTER cl_uint, const cl_event *, cl_event *
CALL(cl_int, clGetPlatformIDs, (cl_uint, cl_platform_id *, cl_uint *))
CALL(cl_int, clGetPlatformInfo, (cl_platform_id, cl_uint, size_t, void *, size_t *))
CALL(cl_int, clGetDeviceIDs, (cl_platform_id, cl_ulong, cl_uint, cl_device_id *, cl_uint *))
CALL(cl_int, clGetDeviceInfo, (cl_device_id, cl_uint, size_t, void *, size_t *))
CALL(cl_context, clCreateContext,
     (const cl_context_properties *, cl_uint, const cl_device_id *,
      void (*)(const char *, const void *, size_t, void *), void *, cl_int *))

CALL(cl_command_queue, clCreateCommandQueueWithProperties,
     (cl_context, cl_device_id, const cl_ulong *, cl_int *))
CALL(cl_int, clFlush, (cl_command_queue))
CALL(cl_int, clEnqueueMarkerWithWaitList, (cl_command_queue, AFTER))
CALL(cl_int, clEnqueueBarrierWithWaitList, (cl_command_queue, AFTER))
CALL(cl_event, clCreateUserEvent, (cl_context, cl_int *))
CALL(cl_int, clSetUserEventStatus, (cl_event, cl_int))
CALL(cl_int, clWaitForEvents, (cl_uint, const cl_event *))
CALL(cl_int, clGetEventInfo, (cl_event, cl_uint, size_t, void *, size_t *))
CALL(cl_int, clGetEventProfilingInfo, (cl_event, cl_uint, size_t, void *, size_t *))
CALL(cl_int, clRetainEvent, (cl_event))
CALL(cl_int, clReleaseEvent, (cl_event))

CALL(void *, clSVMAlloc, (cl_context, cl_ulong, size_t, cl_uint))
CALL(void, clSVMFree, (cl_context, void *))
CALL(cl_int, clEnqueueSVMMemcpy, (cl_command_queue, cl_uint, void *, const void *, size_t, AFTER))
CALL(cl_int, clEnqueueSVMMemFill, (cl_command_queue, void *, const void *, size_t, size_t, AFTER))
CALL(cl_int, clEnqueueSVMMap, (cl_command_queue, cl_uint, cl_ulong, void *, size_t, AFTER))
CALL(cl_int, clEnqueueSVMUnmap, (cl_command_queue, void *, AFTER))

CALL(cl_mem, clCreateBuffer, (cl_context, cl_ulong, size_t, void *, cl_int *))
CALL(cl_mem, clCreateImage,
     (cl_context, cl_ulong, const cl_image_format *, const cl_image_desc *, void *, cl_int *))
CALL(cl_int, clEnqueueReadImage,
     (cl_command_queue, cl_mem, cl_uint, const size_t *, const size_t *, size_t, size_t, void *,
      AFTER))
CALL(cl_int, clReleaseMemObject, (cl_mem))
CALL(cl_sampler, clCreateSamplerWithProperties, (cl_context, const cl_ulong *, cl_int *))
CALL(cl_int, clReleaseSampler, (cl_sampler))

CALL(cl_program, clCreateProgramWithIL, (cl_context, const void *, size_t, cl_int *))
CALL(cl_int, clBuildProgram,
     (cl_program, cl_uint, const cl_device_id *, const char *, void (*)(cl_program, void *),
      void *))
CALL(cl_int, clGetProgramBuildInfo, (cl_program, cl_device_id, cl_uint, size_t, void *, size_t *))
CALL(cl_int, clReleaseProgram, (cl_program))
CALL(cl_kernel, clCreateKernel, (cl_program, const char *, cl_int *))
CALL(cl_int, clGetKernelWorkGroupInfo, (cl_kernel, cl_device_id, cl_uint, size_t, void *, size_t *))
CALL(cl_int, clSetKernelArg, (cl_kernel, cl_uint, size_t, const void *))
CALL(cl_int, clSetKernelArgSVMPointer, (cl_kernel, cl_uint, const void *))
CALL(cl_int, clSetKernelExecInfo, (cl_kernel, cl_uint, size_t, const void *))
CALL(cl_int, clEnqueueNDRangeKernel,
     (cl_command_queue, cl_kernel, cl_uint, const size_t *, const size_t *, const size_t *, AFTER))
CALL(cl_int, clReleaseKernel, (cl_kernel))
#undef AFTER
