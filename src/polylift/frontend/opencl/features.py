"""The optional parts of OpenCL C that polylift offers, and the flags that make clang offer them."""

from __future__ import annotations

from polylift.frontend.clang import RUNTIME_FOLDER

LIBRARY_FOLDER = RUNTIME_FOLDER / "opencl"
BASE_HEADER = LIBRARY_FOLDER / "include" / "opencl_base.h"

EXTENSIONS = (
    "cl_ext_float_atomics",
    "cl_khr_3d_image_writes",
    "cl_khr_byte_addressable_store",
    "cl_khr_depth_images",
    "cl_khr_fp16",
    "cl_khr_fp64",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_int64_base_atomics",
    "cl_khr_int64_extended_atomics",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cl_khr_subgroup_ballot",
    "cl_khr_subgroup_extended_types",
    "cl_khr_subgroup_non_uniform_vote",
    "cl_khr_subgroup_shuffle",
    "cl_khr_subgroup_shuffle_relative",
    "cl_khr_subgroups",
)
FEATURES = (
    "__opencl_c_3d_image_writes",
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_all_devices",
    "__opencl_c_atomic_scope_device",
    *(
        f"__opencl_c_ext_fp{bits}_{space}_atomic_{operation}"
        for bits in (32, 64)
        for space in ("global", "local")
        for operation in ("add", "min_max")
    ),
    "__opencl_c_fp64",
    "__opencl_c_generic_address_space",
    "__opencl_c_images",
    "__opencl_c_int64",
    "__opencl_c_pipes",
    "__opencl_c_program_scope_global_variables",
    "__opencl_c_read_write_images",
    "__opencl_c_subgroups",
    "__opencl_c_work_group_collective_functions",
)


def builtin_flags(*more_features: str) -> tuple[str, ...]:
    """What gives a source OpenCL C's types, constants and built-in functions."""
    offered = ",+".join(("-all", *EXTENSIONS, *FEATURES, *more_features))
    return (
        *("-cl-no-stdinc", "-Xclang", "-fdeclare-opencl-builtins"),
        *("-Xclang", f"-cl-ext={offered}", "-include", str(BASE_HEADER)),
    )
