"""What a command line asks for, once `flags.py` has read it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path

from polylift.diagnostics import CompileError
from polylift.driver.device_job import Strategy
from polylift.driver.tuning import Tuning
from polylift.gpu_target import GpuTarget, PtxOptions

_STANDING_FOR = {"nvidia": "sm_80", "amd": "gfx942", "spirv": "spirv64"}


class UsageError(CompileError):
    """The command line or the options are wrong, whatever the sources hold."""

    def __init__(self, message: str) -> None:
        super().__init__(f"polylift: error: {message}")
        self.message = message

    def __reduce__(self) -> tuple[type[CompileError], tuple[str]]:
        return UsageError, (self.message,)


@dataclass(frozen=True)
class Source:
    path: str
    language: str  # as clang's -x names it, or "mlir", "fortran" or "cuda-fortran"

    @property
    def is_fortran(self) -> bool:
        return self.language.endswith("fortran")

    @property
    def operand(self) -> str:
        """The path, spelled so that no tool takes it for an option."""
        return f"./{self.path}" if self.path.startswith(("-", "@")) else self.path


@dataclass(frozen=True)
class LoopSettings:
    """How the loop nests of host code are rescheduled."""

    parallel: bool = False
    tile_sizes: tuple[int, ...] = ()
    fusion: str = "auto"
    schedule_name: str = ""  # the file of --import-schedule, and then what it holds
    schedule_text: str = ""
    operations: int | None = None  # isl's quota, unless it is the default
    reassociate: bool = False
    level1_bytes: int = 0
    level2_bytes: int = 0

    @property
    def overrides_cost(self) -> bool:
        return bool(self.tile_sizes) or self.fusion != "auto"


@dataclass
class Settings:
    """Everything that decides what one source compiles to. Its `repr` is part of cache keys."""

    language_flags: list[str] = field(default_factory=list)  # for host and device code
    host_flags: list[str] = field(default_factory=list)
    header_folders: list[tuple[str, str]] = field(default_factory=list)  # (flag, folder)
    c_standard: str | None = None
    cxx_standard: str | None = None
    opencl_standard: str | None = None
    opencl_flags: list[str] = field(default_factory=list)  # the -cl-* options that clang acts on
    fortran_flags: list[str] = field(default_factory=list)  # as flang spells them
    cuda_fortran: bool = False  # whatever a Fortran source's suffix
    managed_allocatables: bool = False
    target: str = "cpu"  # or a GPU's chip
    gpu_features: str = ""
    ptx: PtxOptions = field(default_factory=PtxOptions)
    optimisation: str | None = None  # of host code: what follows -O
    march: str | None = None
    cuda_architectures: list[int] = field(default_factory=list)  # values of __CUDA_ARCH__
    strategy: Strategy = "auto"
    fast_math: bool = False
    fused_multiply_add: bool = True
    relocatable: bool = False  # device code may use that of other sources
    loops: LoopSettings | None = None
    tuning: Tuning = field(default_factory=Tuning)

    @property
    def gpu(self) -> GpuTarget | None:
        return None if self.target == "cpu" else GpuTarget(self.target, self.gpu_features)

    def for_clang(self) -> Settings:
        """Without what only the device compiler reads, so that such builds share clang's work."""
        return replace(self, strategy="auto", tuning=Tuning())

    def for_front_end(self) -> Settings:
        """Likewise for a GPU, where one chip stands for all of its vendor's."""
        assert self.gpu is not None
        chip = _STANDING_FOR[self.gpu.vendor]
        return replace(self.for_clang(), target=chip, gpu_features="", ptx=PtxOptions())

    @property
    def debug(self) -> bool:
        levels = [flag for flag in self.host_flags if flag.startswith("-g") and flag != "-gz"]
        return levels[-1:] not in ([], ["-g0"], ["-ggdb0"])


@dataclass
class MakeRule:
    """The -M family."""

    wanted: bool = False
    system_headers: bool = True
    phony_headers: bool = False
    file: str | None = None
    targets: list[str] = field(default_factory=list)


@dataclass
class Options:
    settings: Settings = field(default_factory=Settings)
    # Sources and linker arguments share one list, because the linker cares about their order.
    inputs: list[Source | str] = field(default_factory=list)
    output: str | None = None
    output_folder: str | None = None
    module_folder: str = ""  # where Fortran's .mod files go
    emit: str | None = None
    make_rule: MakeRule = field(default_factory=MakeRule)
    dump_after: set[str] = field(default_factory=set)
    print_pipeline: bool = False
    verbose: bool = False
    dry_run: bool = False
    run_arguments: list[str] | None = None  # if the program is to be run once it is built
    host_linker: str = field(default="g++", compare=False)  # what -ccbin names; for CMake

    @property
    def sources(self) -> list[Source]:
        return [item for item in self.inputs if isinstance(item, Source)]

    @property
    def run_paths(self) -> list[str]:
        """For code that is run from the cache: the linker's flags to find what -L found again."""
        folders = (i[2:] for i in self.inputs if isinstance(i, str) and i.startswith("-L"))
        return [f"-Wl,-rpath={Path(folder).absolute()}" for folder in folders]
