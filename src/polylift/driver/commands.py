"""Turn the settings into the clang command for a source, or for one half of a CUDA source."""

from __future__ import annotations

import re
from itertools import chain

from polylift.driver.linking import openmp
from polylift.driver.options import Settings, Source
from polylift.driver.toolchain import Toolchain
from polylift.frontend.clang import DEVICE_FLAGS, Clang
from polylift.frontend.opencl.flags import opencl_command

DEFAULT_CUDA_ARCHITECTURE = 800

# With no -O, nvcc and gcc do not optimise host code, and programs come to rely on that.
_FORGIVING = ("-fno-strict-aliasing", "-fwrapv", "-fno-delete-null-pointer-checks")

_INSTRUCTIONS = re.compile(
    r"-m(no-)?(s?sse|avx|fma|f16c|bmi|popcnt|lzcnt|v?aes|v?pclmul|sha|amx|gfni)"
)


def host_level(settings: Settings) -> str:
    level = settings.optimisation or "2"
    return "-O3" if level.isdigit() and int(level) > 3 else f"-O{level}"


def host_command(clang: Clang, tools: Toolchain, settings: Settings, source: Source) -> list[str]:
    command = [*_common(clang, settings, source), host_level(settings), "-ffp-contract=off"]
    if source.language == "cuda":
        command.append("--cuda-host-only")
    if settings.optimisation is None:
        command += _FORGIVING
    # Otherwise host code is for the baseline, so that it lives to report a missing instruction.
    command += _processor_flags(clang, tools, settings)
    if library := openmp.library_of(settings.host_flags):
        command += openmp.header_flags(library)
    return [*command, *settings.host_flags]


def device_command(clang: Clang, tools: Toolchain, settings: Settings, source: Source) -> list[str]:
    if source.language == "cl":
        return _opencl(clang, settings)
    architecture = max(settings.cuda_architectures, default=DEFAULT_CUDA_ARCHITECTURE)
    command = [
        *_common(clang, settings, source),
        *DEVICE_FLAGS,
        *("-U__CUDA_ARCH__", f"-D__CUDA_ARCH__={architecture}"),
        f"-ffp-contract={'fast' if settings.fused_multiply_add else 'off'}",
    ]
    # Both halves must see the same macros, such as __AVX2__, since a type may depend on one.
    for flag in instruction_flags(clang, tools, settings):
        command += ["-Xarch_host", flag]
    if library := openmp.library_of(settings.host_flags):
        # The device half parses the host code too, and must see the same declarations. From
        # version 5.0 on, omp.h would use pragmas that need -fopenmp.
        command += ["-D_OPENMP=201511", *openmp.header_flags(library)]
    return command


def instruction_flags(clang: Clang, tools: Toolchain, settings: Settings) -> list[str]:
    """Those of -march and -m..., unless they are for another architecture than clang's."""
    if clang.triple != tools.processor.triple:
        return []
    named = filter(_INSTRUCTIONS.match, settings.host_flags)
    return [*_processor_flags(clang, tools, settings), *named]


def _processor_flags(clang: Clang, tools: Toolchain, settings: Settings) -> list[str]:
    return [tools.processor.flag] * (
        bool(settings.march) and clang.triple == tools.processor.triple
    )


def _opencl(clang: Clang, settings: Settings) -> list[str]:
    command = opencl_command(clang, settings.opencl_standard, settings.target)
    command += settings.opencl_flags
    if settings.fast_math:
        command.append("-cl-fast-relaxed-math")
    if not settings.fused_multiply_add:
        command.append("-ffp-contract=off")
    return [*command, *chain(*settings.header_folders), *settings.language_flags]


def _common(clang: Clang, settings: Settings, source: Source) -> list[str]:
    command = clang.source_command(source.language)
    if settings.target == "cpu" and source.language in ("c", "c++", "cuda"):
        command.append("-D__POLYLIFT_CPU__")
    if settings.target == "spirv64" and source.language == "cuda":
        command.append("-D__POLYLIFT_SPIRV__")
    standard = {"c": settings.c_standard, "c++": settings.cxx_standard}.get(source.language)
    if source.language == "cuda":
        # The CUDA headers need C++11, which accepts nearly all older code.
        standard = re.sub(r"98|03", "11", settings.cxx_standard or "")
        architectures = sorted(set(settings.cuda_architectures)) or [DEFAULT_CUDA_ARCHITECTURE]
        listed = ",".join(map(str, architectures))
        command += ["-U__CUDA_ARCH_LIST__", f"-D__CUDA_ARCH_LIST__={listed}"]
        is_nvidia = settings.gpu and settings.gpu.vendor == "nvidia"
        if architectures != [DEFAULT_CUDA_ARCHITECTURE] and not is_nvidia:
            command.append(f"-D__POLYLIFT_DEVICE_ARCH__={DEFAULT_CUDA_ARCHITECTURE}")
        command += ["-include", "cuda_runtime.h"]
        if settings.relocatable:
            command.append("-D__CUDACC_RDC__")
        if settings.fast_math:
            command.append("-D__POLYLIFT_FAST_MATH__")
    if standard:
        command.append(f"-std={standard}")
    for pair in settings.header_folders:
        command += pair
    return [*command, *settings.language_flags]
