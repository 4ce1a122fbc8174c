"""cuBLAS, cuRAND and cuFFT: which of them a program calls, and what then serves the calls.

On NVIDIA's GPUs that is NVIDIA's library. Elsewhere it is the C in runtime/libraries/, which is
compiled when a program first needs it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from polylift.diagnostics import CompileError
from polylift.driver.gpu import vendor_tools
from polylift.driver.gpu.device_link import static_inputs
from polylift.driver.linking import elf
from polylift.driver.linking.libraries import merged_object
from polylift.driver.options import Settings
from polylift.driver.toolchain import Toolchain
from polylift.frontend.clang import RUNTIME_FOLDER


@dataclass(frozen=True)
class Library:
    title: str
    folder: str  # under runtime/libraries/
    names: tuple[str, ...]  # as -l has them. The first starts the name of each function.
    entry: str  # one of its functions
    on_any_gpu: bool = False

    def is_own(self, settings: Settings) -> bool:
        """Whether polylift's code serves this target."""
        gpu = settings.gpu
        return not gpu or (self.on_any_gpu and gpu.vendor != "nvidia")

    def own_object(self, tools: Toolchain) -> Path:
        folder = RUNTIME_FOLDER / "libraries" / self.folder
        flags = [f'-DWHEEL_OPENBLAS="{wheel_openblas()}"'] if self.folder == "blas" else []
        return merged_object(tools, folder, flags)

    def vendor_files(self, folders: Sequence[str] = ()) -> list[Path]:
        """NVIDIA's shared libraries, from one of `folders` or else from where it is installed."""
        found = [vendor_tools.find_library(name, folders) for name in self.names]
        return [Path(path).absolute() for path in found] if all(found) else []


LIBRARIES = (
    Library("cuBLAS", "blas", ("cublas", "cublasLt"), "cublasCreate_v2"),
    Library("cuRAND", "random", ("curand",), "curandCreateGenerator", on_any_gpu=True),
    Library("cuFFT", "fft", ("cufft",), "cufftCreate"),
)
_MENTION = re.compile("|".join(f"{library.names[0]}[A-Z]" for library in LIBRARIES).encode())


def wheel_openblas() -> str:
    """SciPy's copy, if it has one. It is newer than most systems', and so knows more processors."""
    spec = find_spec("scipy")
    folder = Path(spec.origin).parents[1] / "scipy.libs" if spec and spec.origin else None
    found = sorted(folder.glob("libscipy_openblas-*.so")) if folder else []
    return str(found[0]).replace("\\", r"\\").replace('"', r"\"") if found else ""


def called(settings: Settings, symbols: Iterable[str]) -> list[Library]:
    """The libraries that `symbols` are from. One that the target lacks is an error."""
    used: dict[Library, str] = {}
    for name in sorted(symbols):
        for library in LIBRARIES:
            if re.match(f"{library.names[0]}[A-Z]", name):
                used.setdefault(library, name)
    for library, name in used.items():
        if not library.is_own(settings) and settings.gpu and settings.gpu.vendor != "nvidia":
            raise CompileError.at(
                None,
                f"'{name}' is part of {library.title}, which polylift lacks for {settings.target}",
                "build with --target=cpu, or for an NVIDIA GPU",
            )
    return list(used)


def link_arguments(
    tools: Toolchain, settings: Settings, inputs: Sequence[str], for_gpu: bool
) -> list[str]:
    """What to link after `inputs`. Those may hold kernels `for_gpu` with no --target given."""
    arguments = []
    for library in called(settings, _unresolved(static_inputs(inputs))):
        if for_gpu and not settings.gpu:
            message = f"{library.title} depends on the target, and these objects are for a GPU"
            raise CompileError.at(None, message, "link with the --target that they were built for")
        if library.is_own(settings):
            arguments.append(str(library.own_object(tools)))
            continue
        files = library.vendor_files([each[2:] for each in inputs if each.startswith("-L")])
        if not files:
            raise CompileError.at(
                None,
                f"{library.title} for {settings.target} is NVIDIA's, which is not installed",
                f"install it: pip install nvidia-{library.names[0]}",
            )
        arguments += [*map(str, files), f"-Wl,-rpath,{files[0].parent}"]
    return arguments


def _unresolved(paths: Iterable[Path]) -> set[str]:
    """Only files that mention a library are read closely."""
    needed, defined = set[str](), set[str]()
    for data in filter(_MENTION.search, map(Path.read_bytes, paths)):
        for member in elf.objects(data):
            needed |= elf.undefined_symbols(member)
            defined |= elf.defined_symbols(member)
    return needed - defined
