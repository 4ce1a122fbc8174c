"""Find clang, give it the flags that each language needs, and tidy what it says."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from polylift import processes
from polylift.diagnostics import CompileError, InternalError
from polylift.frontend import cccl
from polylift.frontend.uncovered import in_compiler_messages

LLVM_VERSION = 22
RUNTIME_FOLDER = Path(__file__).parent.parent / "runtime"
INCLUDE_FOLDER = RUNTIME_FOLDER / "include"
DEVELOPMENT_FILES_NOTE = "install the C and C++ development files: apt install g++"

# The headers of the C and C++ libraries that a source is likely to reach first.
_SYSTEM_HEADER = re.compile(
    r"'(c?(assert|ctype|errno|fenv|inttypes|locale|math|signal|std(int|io|lib)|string|time)(\.h)?"
    r"|(bits|sys)/[-\w+]+\.h|(features|pthread|unistd)\.h|[fis]o?stream|algorithm|array|atomic"
    r"|chrono|complex|cstddef|functional|limits|map|memory|new|numeric|random|thread|tuple"
    r"|type_traits|utility|vector)' file not found"
)

# What gcc and nvcc accept, at most with a warning, and clang refuses or turns into a trap.
_LENIENT = (
    "-Wno-unknown-warning-option",
    "-Wno-unused-command-line-argument",
    "-Wno-ignored-optimization-argument",
    "-Wno-pass-failed",
    *("-Xclang", "-no-enable-noundef-analysis"),
)
_LENIENT_C = (
    "-fcommon",
    "-Wno-error=implicit-function-declaration",
    "-Wno-error=implicit-int",
    "-Wno-error=int-conversion",
    "-Wno-error=incompatible-pointer-types",
    "-Wno-error=incompatible-function-pointer-types",
    "-Wno-error=return-mismatch",
    "-Wno-deprecated-non-prototype",
)
_LENIENT_CXX = (
    "-fno-strict-return",
    "-fbracket-depth=2048",
    "-Wno-c++11-narrowing",
    "-Wno-register",
    "-Wno-deprecated-register",
    "-Wno-writable-strings",
    "-Wno-reserved-user-defined-literal",
    "-Wno-dynamic-exception-spec",
    "-Wno-vla-cxx-extension",
    "-Wno-invalid-constexpr",
    "-Wno-missing-template-arg-list-after-template-kw",
    "-Wno-error=non-pod-varargs",
    "-Wno-error=address-of-temporary",
)
_CUDA = (
    *("-nocudainc", "-nocudalib", "--cuda-path=/nonexistent", "-Wno-unknown-cuda-version"),
    *("--cuda-gpu-arch=sm_80", "--cuda-feature=+ptx80", "-Xclang", "-target-sdk-version=12.0"),
    "-fuse-cuid=none",
    *("-D__CUDACC__", "-D__NVCC__", "-D__CUDACC_VER_MAJOR__=12", "-D__CUDACC_VER_MINOR__=0"),
    *("-D__CUDACC_VER_BUILD__=0", "-D__CUDACC_EXTENDED_LAMBDA__"),
    *("-isystem", str(INCLUDE_FOLDER / "wrappers")),
)
_LANGUAGE_FLAGS = {"c": _LENIENT_C, "c++": _LENIENT_CXX, "cuda": (*_LENIENT_CXX, *_CUDA)}

# -O2 with no passes gives IR that is as written, yet carries no `optnone`. Lifetime markers would
# turn `break` and `return` into a switch. Names and source types come from the debug records.
DEVICE_FLAGS = (
    *("--cuda-device-only", "-O2", "-Xclang", "-disable-llvm-passes"),
    *("-Xclang", "-disable-lifetime-markers", "-fno-math-errno", "-fno-strict-aliasing"),
    *("-g", "--cuda-noopt-device-debug", "-fno-discard-value-names"),
    "-fno-strict-float-cast-overflow",  # or LLVM folds a conversion that saturates to poison
)

_UNSUPPORTED_HEADERS = {
    r"cublasXt\.h|nvblas\.h": "cuBLAS for several GPUs",
    r"cufftw\.h": "cuFFT's FFTW interface",
    r"curand_mtgp32\w*\.h": "cuRAND's MTGP32 generator",
    r"cusparse\w*\.h": "cuSPARSE",
    r"cusolver\w*\.h": "cuSOLVER",
    r"cudnn\w*\.h": "cuDNN",
    r"cutensor\w*\.h": "cuTENSOR",
    r"cupti\w*\.h": "CUPTI",
    r"nccl\.h": "NCCL",
    r"npp\w*\.h": "NPP",
    r"nvjpeg\.h": "nvJPEG",
    r"nvJitLink\.h": "nvJitLink",
    r"nvshmem\w*\.h": "NVSHMEM",
    r"cufile\.h": "GPUDirect Storage",
    r"optix\w*\.h": "OptiX",
    r"nvml\.h": "NVML",
    r"nvrtc\.h": "NVRTC",
    r"cuda_fp[46]\.h(pp)?": "floating point of 6 bits or fewer",
    r"cuda_\w+_interop\.h|cuda(GL|EGL|VDPAU)\.h": "graphics interoperability",
}
_CCCL_HEADERS = {r"thrust/.*": "Thrust", r"cub/.*": "CUB", r"cuda/.*|nv/target": "libcu++"}


def embedded_folder() -> Path:
    """Where the ziglang wheel keeps its clang, lld and clang's own headers."""
    spec = find_spec("ziglang")
    if spec is None or spec.origin is None:
        raise CompileError.at(None, "the ziglang package is missing", "run: pip install ziglang")
    return Path(spec.origin).parent


def embedded_tool(name: str) -> tuple[str, ...]:
    return (str(embedded_folder() / "zig"), name)


def find_clang() -> tuple[str, ...]:
    """The command that starts clang: POLYLIFT_CLANG, else clang-22 on PATH, else the wheel's."""
    chosen = os.environ.get("POLYLIFT_CLANG")
    if chosen == "embedded":
        return embedded_tool("clang")
    if found := shutil.which(chosen or f"clang-{LLVM_VERSION}"):
        return (os.path.abspath(found),)
    if chosen:
        raise CompileError.at(
            None,
            f"POLYLIFT_CLANG names '{chosen}', which is not a program",
            f"give the path of clang {LLVM_VERSION}, or 'embedded'",
        )
    return embedded_tool("clang")


@dataclass(frozen=True)
class Clang:
    program: tuple[str, ...]
    triple: str

    def command(self, *arguments: str) -> list[str]:
        # A system clang gets the wheel's headers too: its own wrap NVIDIA's CUDA headers.
        resources = str(embedded_folder() / "lib")
        return [*self.program, f"--target={self.triple}", "-resource-dir", resources, *arguments]

    def source_command(self, language: str) -> list[str]:
        """The start of a command for a user's source. Later flags override these."""
        if language not in _LANGUAGE_FLAGS:
            return self.command("-x", language, "-Wno-unused-command-line-argument")
        return self.command(
            *("-x", language, *_LENIENT, *_LANGUAGE_FLAGS[language]),
            *("-isystem", str(INCLUDE_FOLDER), "-D__POLYLIFT__"),
            *cccl.header_flags(),
        )


@dataclass(frozen=True)
class Outcome:
    """What a tool printed, and whether it accepted its input."""

    succeeded: bool
    output: bytes
    messages: str


def run_tool(command: Sequence[str]) -> Outcome:
    """Run clang, lld or ar. A crash is an InternalError; a refusal is the caller's to report."""
    # The options hold CPATH's folders, less those that would displace polylift's headers.
    environment = {name: value for name, value in os.environ.items() if name != "CPATH"}
    done = processes.run(command, environment=environment)
    messages = re.sub(r"(?m)^(zig|clang[-+\d]*): ", "polylift: ", os.fsdecode(done.stderr))
    if done.returncode not in (0, 1) or "PLEASE submit a bug report" in messages:
        raise InternalError(f"{command[0]} crashed (status {done.returncode})\n{messages}")
    return Outcome(done.returncode == 0, done.stdout, messages)


def ir_text(output: bytes) -> str:
    """Clang escapes every byte outside ASCII, except in the comment that names the source."""
    return output.decode("ascii", errors="ignore")


def check(*outcomes: Outcome) -> str:
    """The warnings of several runs on one source, each once. Raises their errors, if any."""
    messages = _merge(outcome.messages for outcome in outcomes)
    if all(outcome.succeeded for outcome in outcomes):
        return messages
    raise CompileError(in_compiler_messages(_name_missing_library(messages)).rstrip("\n"))


def _merge(outputs: Iterable[str]) -> str:
    distinct: dict[str, None] = {}
    for output in outputs:
        distinct.update(dict.fromkeys(_split(output)))
    return "".join(distinct)


def _split(output: str) -> list[str]:
    """Each warning or error, with the includes that lead to it and the notes that follow."""
    diagnostics = [""]
    includes = ""
    for line in output.splitlines(keepends=True):
        if re.match(r"\d+ (warning|error)s? .*generated", line):
            continue
        if line.startswith("In file included from "):
            includes += line
            continue
        if re.match(r"\S.*?: (warning|error|fatal error): ", line):
            diagnostics.append("")
        diagnostics[-1] += includes + line
        includes = ""
    return diagnostics


def _name_missing_library(messages: str) -> str:
    for pattern, library in _UNSUPPORTED_HEADERS.items():
        messages = re.sub(
            rf"fatal error: '({pattern})' file not found",
            rf"error: '\1' is part of {library}, which polylift does not support",
            messages,
        )
    for pattern, library in _CCCL_HEADERS.items() if not cccl.cccl_folder() else ():
        messages, count = re.subn(
            rf"fatal error: '({pattern})' file not found",
            rf"error: '\1' is part of {library}, which is not installed",
            messages,
        )
        messages += f"note: {cccl.INSTALL}\n" * bool(count)
    if _SYSTEM_HEADER.search(messages):
        messages += f"note: {DEVELOPMENT_FILES_NOTE}\n"
    return messages
