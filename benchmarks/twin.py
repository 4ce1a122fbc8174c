"""Respell a benchmark's CUDA kernel in OpenCL C, so that every runtime gets the same code.

The twin uses OpenCL's own idioms, which the peers' optimisers recognise: `get_global_id` for
the global index, and `reqd_work_group_size` for the block size that polylift sees at the launch.
A second twin has 64-bit indices: Intel's runtime can be ten times faster without the `int`.
"""

import re

AXES = "xyz"

# Applied in order. This covers what kernels/ uses, and is no general translator.
SPELLINGS = [
    *(
        (rf"blockIdx\.{axis} \* blockDim\.{axis} \+ threadIdx\.{axis}", f"get_global_id({number})")
        for number, axis in enumerate(AXES)
    ),
    (r"blockDim\.x \* gridDim\.x", "get_global_size(0)"),
    *(
        (rf"\b{variable}\.{axis}", f"{function}({number})")
        for variable, function in [
            ("threadIdx", "get_local_id"),
            ("blockIdx", "get_group_id"),
            ("blockDim", "get_local_size"),
            ("gridDim", "get_num_groups"),
        ]
        for number, axis in enumerate(AXES)
    ),
    (r"__syncthreads\(\)", "barrier(CLK_LOCAL_MEM_FENCE)"),
    (r"__shared__", "__local"),
    (r"__device__", "static inline"),
    (r"\batomicAdd\b", "atomic_add"),
    (r"\batomicMin\b", "atomic_min"),
    (r"__shfl_xor_sync\(0xffffffff, ", "sub_group_shuffle_xor("),
    (r"\bmake_((?:float|double)[24])\b", r"(\1)"),
    (r"\b(r?sqrt|exp|log|erf|tanh|sin|cos|floor|fabs|fmax|fmin)f\(", r"\1("),
]

# polylift's sub-groups are warps already.
WARPS = """
#ifdef cl_intel_required_subgroup_size
__attribute__((intel_reqd_sub_group_size(32)))
#endif"""

# OpenCL's own min and max refuse a mixture of `int` and `long`.
MIXED_MIN_MAX = """\
#define smaller(a, b) min((long)(a), (long)(b))
#define larger(a, b) max((long)(a), (long)(b))
"""


def widen_indices(opencl: str) -> str:
    """Make `long` each integer that is computed from a work-item's position, but no loaded one."""
    wide = {"get_global_id", "get_local_id", "get_group_id"}

    def declaration(match: re.Match[str]) -> str:
        outside_subscripts = re.sub(r"\[.*?\]", "", match[1])
        if wide.isdisjoint(re.findall(r"\w+", outside_subscripts)):
            return match[0]
        wide.update(re.findall(r"(\w+) = ", match[1]))
        return f"long {match[1]};"

    text = re.sub(r"\b(?:int|unsigned) (\w+ = [^;]*);", declaration, opencl)
    return MIXED_MIN_MAX + re.sub(r"\bmin\(", "smaller(", re.sub(r"\bmax\(", "larger(", text))


def opencl_twin(cuda: str, block: tuple[int, ...]) -> str:
    def signature(match: re.Match[str]) -> str:
        size = ", ".join(map(str, (*block, 1, 1)[:3]))
        parameters = ", ".join(
            ("__global " if "*" in parameter else "") + parameter.strip()
            for parameter in match[2].split(",")
        )
        attribute = f"__attribute__((reqd_work_group_size({size})))"
        if "__shfl" in cuda:
            attribute += WARPS
        return f"__kernel {attribute}\nvoid {match[1]}({parameters})"

    text = re.sub(r"__global__ void (\w+)\(([^)]*)\)", signature, cuda)
    for pattern, spelling in SPELLINGS:
        text = re.sub(pattern, spelling, text)
    return "#pragma OPENCL FP_CONTRACT ON\n" + text
