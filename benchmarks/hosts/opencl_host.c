/* Runs an OpenCL kernel once on the first CPU device, saves its results, and times it.
   Usage: opencl_host SOURCE KERNEL GRID BLOCK SECONDS BATCH ARGUMENT...
   GRID and BLOCK are X[,Y[,Z]]. An argument is int:N, float:X, in:FILE or out:FILE. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <string.h>

#include "harness.h"

enum { FIRST_ARGUMENT = 7, MOST_ARGUMENTS = 32 };

typedef struct {
  const char *path;
  size_t size;
  char *host;
  cl_mem device;
} Buffer;

static cl_context context;
static cl_command_queue queue;
static cl_kernel kernel;
static cl_uint dimensions;
static size_t global[3], local[3];
static Buffer outputs[MOST_ARGUMENTS];
static int output_count;

static void check(cl_int status, const char *what) {
  if (status == CL_SUCCESS) return;
  fprintf(stderr, "%s: OpenCL error %d\n", what, status);
  exit(1);
}

static void build(const char *path, const char *name) {
  cl_platform_id platform;
  cl_device_id device;
  cl_int status;
  check(clGetPlatformIDs(1, &platform, NULL), "finding the platform");
  check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL), "finding the device");
  context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  check(status, "creating the context");
  queue = clCreateCommandQueue(context, device, 0, &status);
  check(status, "creating the queue");

  size_t size;
  const char *source = read_file(path, &size);
  cl_program program = clCreateProgramWithSource(context, 1, &source, &size, &status);
  check(status, path);
  if (clBuildProgram(program, 1, &device, "-cl-std=CL1.2", NULL, NULL) != CL_SUCCESS) {
    static char log[1 << 16];
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
    fail(path, log);
  }
  kernel = clCreateKernel(program, name, &status);
  check(status, name);
}

static void bind(cl_uint index, char *argument) {
  const char *kind = strtok(argument, ":"), *text = strtok(NULL, "");
  if (!kind || !text) fail(argument, "expected KIND:VALUE");
  if (!strcmp(kind, "int")) {
    cl_int value = atoi(text);
    check(clSetKernelArg(kernel, index, sizeof value, &value), text);
  } else if (!strcmp(kind, "float")) {
    cl_float value = strtof(text, NULL);
    check(clSetKernelArg(kernel, index, sizeof value, &value), text);
  } else {
    Buffer b = {.path = text};
    cl_int status;
    b.host = read_file(text, &b.size);
    b.device = clCreateBuffer(context, CL_MEM_READ_WRITE, b.size, NULL, &status);
    check(status, text);
    check(clEnqueueWriteBuffer(queue, b.device, CL_TRUE, 0, b.size, b.host, 0, NULL, NULL), text);
    check(clSetKernelArg(kernel, index, sizeof b.device, &b.device), text);
    if (!strcmp(kind, "out")) outputs[output_count++] = b;
  }
}

static void launch_and_wait(void) {
  check(clEnqueueNDRangeKernel(queue, kernel, dimensions, NULL, global, local, 0, NULL, NULL),
        "launching");
  check(clFinish(queue), "waiting");
}

int main(int argc, char **argv) {
  if (argc < FIRST_ARGUMENT || argc > FIRST_ARGUMENT + MOST_ARGUMENTS)
    fail("usage", "opencl_host SOURCE KERNEL GRID BLOCK SECONDS BATCH ARGUMENT...");
  build(argv[1], argv[2]);
  sscanf(argv[3], "%zu,%zu,%zu", &global[0], &global[1], &global[2]);
  dimensions = (cl_uint)sscanf(argv[4], "%zu,%zu,%zu", &local[0], &local[1], &local[2]);
  for (int axis = 0; axis < 3; axis++) global[axis] *= local[axis];
  for (int i = FIRST_ARGUMENT; i < argc; i++) bind((cl_uint)(i - FIRST_ARGUMENT), argv[i]);

  launch_and_wait();
  for (Buffer *b = outputs; b < outputs + output_count; b++) {
    check(clEnqueueReadBuffer(queue, b->device, CL_TRUE, 0, b->size, b->host, 0, NULL, NULL),
          b->path);
    write_result(b->path, b->host, b->size);
  }
  time_launches(launch_and_wait, atof(argv[5]), atoi(argv[6]));
}
