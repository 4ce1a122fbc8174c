/* What every OpenCL C program sees without asking: types, constants and a few macros.
 *
 * clang itself declares the built-in functions, under -fdeclare-opencl-builtins. It finds their
 * parameter types here by name, and declares an extension's functions only if its macro is defined.
 */
#ifndef POLYLIFT_OPENCL_BASE_H
#define POLYLIFT_OPENCL_BASE_H
#pragma clang system_header

#include "opencl_features.h"

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef __INTPTR_TYPE__ intptr_t;
typedef __UINTPTR_TYPE__ uintptr_t;

#define __POLYLIFT_VECTORS(T)                         \
  typedef T T##2 __attribute__((ext_vector_type(2))); \
  typedef T T##3 __attribute__((ext_vector_type(3))); \
  typedef T T##4 __attribute__((ext_vector_type(4))); \
  typedef T T##8 __attribute__((ext_vector_type(8))); \
  typedef T T##16 __attribute__((ext_vector_type(16)));
__POLYLIFT_VECTORS(char)
__POLYLIFT_VECTORS(uchar)
__POLYLIFT_VECTORS(short)
__POLYLIFT_VECTORS(ushort)
__POLYLIFT_VECTORS(int)
__POLYLIFT_VECTORS(uint)
__POLYLIFT_VECTORS(long)
__POLYLIFT_VECTORS(ulong)
__POLYLIFT_VECTORS(float)
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
__POLYLIFT_VECTORS(double)
#endif
#ifdef cl_khr_fp16
/* Left on, as on GPUs: kernels often compute with half and never write the pragma. */
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
__POLYLIFT_VECTORS(half)
#endif
#undef __POLYLIFT_VECTORS

#include "opencl_constants.h"
#include "opencl_reinterpret.h"

#define __kernel_exec(size, type) \
  __kernel __attribute__((work_group_size_hint(size, 1, 1))) __attribute__((vec_type_hint(type)))
#define kernel_exec(size, type) __kernel_exec(size, type)

typedef uint cl_mem_fence_flags;
#define CLK_LOCAL_MEM_FENCE 1
#define CLK_GLOBAL_MEM_FENCE 2
#define CLK_IMAGE_MEM_FENCE 4

/* Programs for OpenCL C 1.x are free to use these names for their own ends. */
#if __OPENCL_C_VERSION__ >= 200
typedef enum memory_scope {
  memory_scope_work_item = __OPENCL_MEMORY_SCOPE_WORK_ITEM,
  memory_scope_sub_group = __OPENCL_MEMORY_SCOPE_SUB_GROUP,
  memory_scope_work_group = __OPENCL_MEMORY_SCOPE_WORK_GROUP,
  memory_scope_device = __OPENCL_MEMORY_SCOPE_DEVICE,
  memory_scope_all_svm_devices = __OPENCL_MEMORY_SCOPE_ALL_SVM_DEVICES,
  memory_scope_all_devices = __OPENCL_MEMORY_SCOPE_ALL_SVM_DEVICES
} memory_scope;

typedef enum memory_order {
  memory_order_relaxed = __ATOMIC_RELAXED,
  memory_order_acquire = __ATOMIC_ACQUIRE,
  memory_order_release = __ATOMIC_RELEASE,
  memory_order_acq_rel = __ATOMIC_ACQ_REL,
  memory_order_seq_cst = __ATOMIC_SEQ_CST
} memory_order;

#define ATOMIC_VAR_INIT(value) (value)
#define ATOMIC_FLAG_INIT 0

// A call, because clang writes invalid IR for a cast to this type.
#if __OPENCL_C_VERSION__ == 200 || defined(__opencl_c_pipes)
reserve_id_t __polylift_null_reserve_id(void);
#define CLK_NULL_RESERVE_ID __polylift_null_reserve_id()
#endif

/* Device-side enqueue parses, so that the error can name it. */
typedef int kernel_enqueue_flags_t;
typedef int clk_profiling_info;
#define MAX_WORK_DIM 3
typedef struct {
  uint dimensions;
  size_t offset[MAX_WORK_DIM], global_size[MAX_WORK_DIM], local_size[MAX_WORK_DIM];
} ndrange_t;

#define CLK_NULL_QUEUE 0
#define CLK_NULL_EVENT (__builtin_astype((void *)__SIZE_MAX__, clk_event_t))
#define CLK_ENQUEUE_FLAGS_NO_WAIT 0
#define CLK_ENQUEUE_FLAGS_WAIT_KERNEL 1
#define CLK_ENQUEUE_FLAGS_WAIT_WORK_GROUP 2
#define CLK_PROFILING_COMMAND_EXEC_TIME 1
#define CL_COMPLETE 0
#define CL_RUNNING 1
#define CL_SUBMITTED 2
#define CL_QUEUED 3
#define CLK_SUCCESS 0
#define CLK_OUT_OF_RESOURCES (-5)
#define CLK_INVALID_ARG_SIZE (-51)
#define CLK_INVALID_EVENT_WAIT_LIST (-57)
#define CLK_EVENT_ALLOCATION_FAILURE (-100)
#define CLK_ENQUEUE_FAILURE (-101)
#define CLK_INVALID_QUEUE (-102)
#define CLK_INVALID_NDRANGE (-160)
#define CLK_DEVICE_QUEUE_FULL (-161)
#endif

#if __OPENCL_C_VERSION__ >= 120
int printf(__constant const char *format, ...) __attribute__((format(printf, 1, 2)));
#endif

#endif
