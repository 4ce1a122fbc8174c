"""Write a folder shaped like a CUDA toolkit, and answer what build systems ask of nvcc.

Its libraries are linker scripts over static archives, so a program needs nothing from the folder
when it runs. Its bin/nvcc writes the folder again if polylift has changed.
"""

from __future__ import annotations

import json
import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from polylift import __version__
from polylift.diagnostics import CompileError
from polylift.driver import flags
from polylift.driver.cache import Cache
from polylift.driver.commands import DEFAULT_CUDA_ARCHITECTURE
from polylift.driver.dependencies import digest
from polylift.driver.gpu import device_link
from polylift.driver.linking import carried_runtime, link, nvidia_libraries, runtime_parts
from polylift.driver.options import Options, Settings, UsageError
from polylift.driver.outputs import write_atomically
from polylift.driver.spellings.tables import TOOLKIT_MARKER
from polylift.driver.toolchain import Toolchain, compiler_fingerprint
from polylift.frontend.cccl import cccl_folder
from polylift.frontend.clang import INCLUDE_FOLDER

FOLDER_VARIABLE = "POLYLIFT_TOOLKIT"  # by which bin/nvcc says where it is

_RELEASE = "12.0"
# CMake and other tools look for the second line's name, and for the third line's form.
VERSION_TEXT = f"""\
polylift {__version__}
Stands in for nvcc: NVIDIA (R) Cuda compiler driver
Cuda compilation tools, release {_RELEASE}, V{_RELEASE}.0"""

# gcc has its own omp.h, and the wrappers are for device code.
_PRIVATE_HEADERS = ("omp.h", "wrappers")
# The runtime has all that polylift gives of these. Some it gives nothing of, but build files name
# them by habit, and a program that does use one is told so at its #include.
_IN_THE_RUNTIME = (
    *("cudart", "cudart_static", "cudadevrt", "cuda", "culibos", "nvToolsExt", "nvidia-ml"),
    *("cusparse", "cusolver", "nvrtc"),
)
_CCCL_FOLDERS = ("cub", "cuda", "nv", "thrust")
_STATIC_ONLY = ("cudadevrt", "culibos")


@dataclass(frozen=True)
class Toolkit:
    folder: Path
    options: tuple[str, ...] = ()  # that its nvcc adds to every command

    @staticmethod
    def in_cache(options: Sequence[str] = ()) -> Toolkit:
        name = digest(sys.executable, __file__, tuple(options))[:12]
        return Toolkit(Cache.open().folder / f"toolkit-{name}", tuple(options))

    @staticmethod
    def calling() -> Toolkit | None:
        """The one whose nvcc started this process."""
        if not (folder := os.environ.pop(FOLDER_VARIABLE, None)):
            return None
        return Toolkit(Path(folder), tuple(_marker(Path(folder)).get("options", ())))

    def update(self) -> None:
        """Write the folder unless it is current. Builds may be reading it meanwhile."""
        marker = {"compiler": compiler_fingerprint(), "options": [*self.options]}
        found = _marker(self.folder)
        if found == marker:
            return
        if not found and self.folder.is_dir() and any(self.folder.iterdir()):
            raise UsageError(f"'{self.folder}' is not empty, and polylift did not write it")
        parsed = flags.parse(self.options)
        if any(not str(item).startswith("-") for item in parsed.inputs) or parsed.output:
            raise UsageError("a toolkit takes one folder, and options that name no files")
        try:
            if not found:  # so that an interrupted or concurrent run may go on
                self._write(TOOLKIT_MARKER, json.dumps({"options": marker["options"]}).encode())
            for name, content in self._files(parsed.settings):
                self._write(name, content)
            self._write(TOOLKIT_MARKER, json.dumps(marker).encode())
        except OSError as error:
            message = f"cannot write the toolkit '{self.folder}': {error.strerror}"
            raise CompileError.at(None, message) from None

    def settings_text(self, options: Options) -> str:
        """What `nvcc -v` prints first: its folders, its default chip and how it would link."""
        top = self.folder
        libraries = f'"-L{top}/lib64"'
        architecture = max(options.settings.cuda_architectures, default=DEFAULT_CUDA_ARCHITECTURE)
        lines = [
            f"_HERE_={top}/bin",
            f"TOP={top}",
            f"NVVMIR_LIBRARY_DIR={top}/nvvm/libdevice",
            f"PATH={top}/bin:{os.environ.get('PATH', '')}",
            f'INCLUDES="-I{top}/include"',
            f"LIBRARIES={libraries}",
            f"polylift cc -arch compute_{architecture // 10}",
            f"{shlex.quote(options.host_linker)} {libraries} -lcudadevrt -lcudart_static",
        ]
        return "".join(f"#$ {line}\n" for line in lines)

    def _write(self, name: str, content: bytes | Path) -> None:
        """A file that is right already keeps its time, so that make rebuilds nothing."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            if path.is_symlink() and path.readlink() != content:
                path.unlink(missing_ok=True)
            with suppress(FileExistsError):
                path.symlink_to(content)
        elif not path.is_file() or path.read_bytes() != content:
            write_atomically(path, content, 0o777 if name.startswith("bin/") else 0o666)

    def _files(self, settings: Settings) -> Iterator[tuple[str, bytes | Path]]:
        """Each file's content, or where it links to."""
        yield "bin/nvcc", self._script()
        yield "version.txt", f"CUDA Version {_RELEASE}.0\n".encode()
        described = {"name": f"polylift {__version__}", "version": f"{_RELEASE}.0"}
        yield "version.json", json.dumps({"cuda": described}, indent=2).encode()
        yield "nvvm/libdevice/README", b"CMake finds a toolkit by this folder.\n"
        yield "lib", Path("lib64")
        yield "lib64/stubs", Path()
        for header in sorted(INCLUDE_FOLDER.rglob("*")):
            name = header.relative_to(INCLUDE_FOLDER)
            if header.is_file() and name.parts[0] not in _PRIVATE_HEADERS:
                yield f"include/{name}", header.read_bytes()
        if cccl := cccl_folder():
            yield from ((f"include/{name}", cccl / name) for name in _CCCL_FOLDERS)
        yield from _libraries(Toolchain.find(settings.march), settings)

    def _script(self) -> bytes:
        # -P keeps a project's own Python files from shadowing modules.
        text = (
            "#!/bin/sh\n"
            f'{FOLDER_VARIABLE}=$(dirname "$(dirname "$(readlink -f "$0")")") '
            f'exec {shlex.quote(sys.executable)} -P -m polylift cc "$@"\n'
        )
        return os.fsencode(text)


def _libraries(tools: Toolchain, settings: Settings) -> Iterator[tuple[str, bytes]]:
    members = [("runtime.o", carried_runtime.core(tools))]
    members += [(f"{p.folder}.o", carried_runtime.optional(tools, p)) for p in runtime_parts.PARTS]
    own = [library for library in nvidia_libraries.LIBRARIES if library.is_own(settings)]
    members += [(f"{each.folder}.o", carried_runtime.library(tools, each)) for each in own]
    wanted = ["__polylift_rt_register_module"]
    if settings.gpu:
        # With no kernels too, the target decides where cudaMalloc allocates.
        members.append(("gpu.o", carried_runtime.gpu_back_ends(tools)))
        members.append(("target.o", device_link.link_halves(tools, settings, [], "obj").path))
        wanted.append("__polylift_module_none")
    yield "lib64/libpolylift.a", link.archive(tools, members)
    # A shared library serves the objects after it too, and EXTERN gives an archive that effect.
    script = f"EXTERN({' '.join(wanted)})\nGROUP(libpolylift.a AS_NEEDED(-lm -lpthread -ldl))\n"
    for name in _IN_THE_RUNTIME:
        is_static = name in _STATIC_ONLY or name.endswith("_static")
        yield f"lib64/lib{name}.{'a' if is_static else 'so'}", script.encode()
    for_nvidia = settings.gpu and settings.gpu.vendor == "nvidia"
    for library in nvidia_libraries.LIBRARIES:
        files = library.vendor_files() if for_nvidia else []
        text = script + "".join(f'GROUP(AS_NEEDED("{path}"))\n' for path in files)
        for name in library.names:
            yield f"lib64/lib{name}.so", os.fsencode(text)
            yield f"lib64/lib{name}_static.a", os.fsencode(text)


def _marker(folder: Path) -> dict[str, Sequence[str]]:
    try:
        found = json.loads((folder / TOOLKIT_MARKER).read_bytes())
    except (OSError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}
