/* The macros of the features that clang does not define from -cl-ext alone. */
#ifndef POLYLIFT_OPENCL_FEATURES_H
#define POLYLIFT_OPENCL_FEATURES_H
#pragma clang system_header

/* The version of the device, whatever version of the language is compiled. */
#ifndef __OPENCL_VERSION__
#define __OPENCL_VERSION__ 300
#endif

/* OpenCL C 2.0 has all that 3.0 made optional, and clang's declarations test the 3.0 macros. */
#if __OPENCL_C_VERSION__ == 200
#define __opencl_c_3d_image_writes 1
#define __opencl_c_atomic_order_acq_rel 1
#define __opencl_c_atomic_order_seq_cst 1
#define __opencl_c_atomic_scope_all_devices 1
#define __opencl_c_atomic_scope_device 1
#define __opencl_c_device_enqueue 1
#define __opencl_c_generic_address_space 1
#define __opencl_c_images 1
#define __opencl_c_pipes 1
#define __opencl_c_program_scope_global_variables 1
#define __opencl_c_read_write_images 1
#define __opencl_c_work_group_collective_functions 1
#endif

/* Without the generic address space, clang declares an overload for each named one. */
#ifndef __opencl_c_generic_address_space
#define __opencl_c_named_address_space_builtins 1
#endif

#if defined(cl_khr_subgroups) || defined(__opencl_c_subgroups)
#define __opencl_subgroup_builtins 1
#endif

#endif
