"""The flags with which clang reads OpenCL C, and its errors about what no target has."""

from __future__ import annotations

import re

from polylift.frontend.clang import Clang
from polylift.frontend.opencl.features import builtin_flags

STANDARDS = ("CL1.0", "CL1.1", "CL1.2", "CL2.0", "CL3.0")

# As for CUDA, the IR is to be as written; names and source types come from the debug records.
_FLAGS = (
    *("-x", "cl", "-cl-kernel-arg-info", "-O2", "-Xclang", "-disable-llvm-passes"),
    *("-Xclang", "-disable-lifetime-markers", "-Xclang", "-no-enable-noundef-analysis"),
    *("-fno-strict-aliasing", "-g", "-fno-discard-value-names", "-D__POLYLIFT__"),
    *("-Wno-unknown-warning-option", "-Wno-unused-command-line-argument"),
)
_ENQUEUE = re.compile(
    r"(?m)error: (?:[\w ]*'(?:enqueue_kernel|enqueue_marker|get_default_queue|ndrange_[123]D"
    r"|ndrange_t|queue_t|clk_event_t)'|blocks support disabled).*"
)


def opencl_command(clang: Clang, standard: str | None, target: str) -> list[str]:
    """The source is read for SPIR-V whatever the target, since that keeps its address spaces."""
    command = Clang(clang.program, "spirv64").command(*_FLAGS, *builtin_flags())
    command.append(f"-cl-std={standard or STANDARDS[-1]}")
    if target == "cpu":
        command.append("-D__POLYLIFT_CPU__")
    return command if target == "spirv64" else [*command, "-U__opencl_c_pipes"]


def name_missing_features(messages: str) -> str:
    return _ENQUEUE.sub("error: device-side enqueue is not supported", messages)
