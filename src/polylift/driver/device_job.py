"""What the device compiler is asked and what it answers.

Plain data, so that a build served from the cache imports neither xDSL nor LLVM.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from polylift.diagnostics import Location, Remark
from polylift.driver.tuning import Tuning
from polylift.gpu_target import PtxOptions
from polylift.signature import KernelInfo, Parameter, Signature

if TYPE_CHECKING:
    from polylift.backend.gpu_records import GpuImage
    from polylift.driver.gpu.resources import Resources
    from polylift.driver.gpu.vendor_tools import GpuTools

BlockSize = tuple[int, int, int]
Strategy = Literal["auto", "simd", "scalar", "fibers", "checked"]  # the last is fibers, with checks
DeviceOutput = Literal["obj", "mlir", "llvm", "asm", "ptx", "cubin", "hsaco", "spirv", "report"]


@dataclass(frozen=True)
class Launches:
    """What the host code reveals about one kernel's block sizes. Only ever a hint."""

    block_sizes: tuple[BlockSize, ...] = ()
    complete: bool = False  # no launch with another size, and no use of its address, was seen


@dataclass(frozen=True)
class DeviceJob:
    module_id: str
    triple: str
    cpu: str  # an LLVM processor name
    features: str  # every feature of that processor, as "+avx2,+fma"
    # LLVM bitcode of the vector math library, given the bits in a vector register.
    math_library: Callable[[int], bytes]
    merge_objects: Callable[..., bytes]
    output: DeviceOutput = "obj"  # "report" stops once the strategies and remarks are known
    strategy: Strategy = "auto"
    relocatable: bool = False  # -rdc: device functions and variables link across files
    launches: Mapping[str, Launches] = field(default_factory=dict)  # by kernel symbol
    dump_after: frozenset[str] = frozenset()  # pass names, or "all"; written to standard error
    target: str = "cpu"  # or a GPU's chip
    debug: bool = False  # -g
    loops: Any = None  # the LoopSettings for the host functions of MLIR text, if there are any
    builtins: tuple[bytes, ...] = ()  # bitcode of the parts of OpenCL's library that are called
    tuning: Tuning = field(default_factory=Tuning)  # with the entries for this device alone
    gpu_tools: GpuTools | None = None  # unless the target is the CPU
    fast_math: bool = False
    ptx: PtxOptions = field(default_factory=PtxOptions)
    registers: bool = True  # whether a GPU's object gives its device to the CUDA API
    services: Callable[[], str] | None = None  # clang's LLVM IR of runtime/gpu/services.cu
    special_math: Callable[[], str] | None = None  # and of runtime/math/special.c

    @property
    def gpu(self) -> GpuTools:
        assert self.gpu_tools is not None
        return self.gpu_tools


@dataclass(frozen=True)
class KernelReport:
    symbol: str
    name: str  # as in the source, with namespaces and template arguments
    location: Location
    parameters: tuple[Parameter, ...]
    strategy: str
    remarks: tuple[Remark, ...]
    fixed_sizes: tuple[int, ...] = ()  # of the grid, then the block; 0 where any size will do
    opencl: KernelInfo | None = None
    digest: str = ""  # of its code, if tuning asked for it
    resources: tuple[Resources, ...] = ()  # on a GPU: as written, then coarsened


@dataclass(frozen=True)
class DeviceResult:
    output: bytes
    kernels: tuple[KernelReport, ...]
    # MLIR text may hold host functions too. Either output is empty if there is no such code.
    host_output: bytes = b""
    functions: tuple[Signature, ...] = ()
    nests: tuple[KernelReport, ...] = ()  # of those functions, if they were rescheduled
    image: GpuImage | None = None  # of a GPU target; an object for "obj" holds and registers it
    warnings: str = ""  # about the host functions
