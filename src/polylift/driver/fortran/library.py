"""Build CUDA Fortran's modules, host runtime and device library, each on its first use."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from polylift.diagnostics import CompileError
from polylift.driver.dependencies import digest, folder_fingerprint
from polylift.driver.linking.libraries import merged_object, run_on_own_source
from polylift.driver.toolchain import Toolchain
from polylift.frontend.clang import DEVICE_FLAGS, INCLUDE_FOLDER, RUNTIME_FOLDER
from polylift.frontend.fortran import constants

_FOLDER = RUNTIME_FOLDER / "fortran"
# Each comes after those that it uses.
_MODULES = (
    *("cudadevice", "cooperative_groups", "wmma", "cudafor", "nvtx", "cufft", "curand"),
    *("curand_device", "cublas_api", "cublas", "cublas_v2"),
)

# The first pattern that starts a function's name gives the part that defines it.
_PARTS = {
    r"_FortranAio": "output",
    r"_FortranA(Stop|ReportFatal)|__plf_(temporary|release)$|malloc$|free$": "faults",
    r"__plf_(sum|m(ax|in)(val|loc))_|_FortranA(Findloc|Norm2)": "reductions",
    r"__plf_(de)?allocate$": "arrays",
    r"__plf_curand": "random",
    r"__plf_": "builtins",
    r"_FortranA(Mod|Exponent|Fraction|Scale|SetExponent|(RR)?Spacing|Nearest|Erfc|FPow)": "numbers",
    r"_FortranA([cz]pow|CharacterCompare|Index|Scan|Verify)|c(sin|cos)hf?$": "numbers",
    r"_FortranA(MapException|feraiseexcept)": "numbers",
    r"_FortranA": "arrays",
}
_DECLARATION = re.compile(r"^declare .*?@(\w+)\(", re.MULTILINE)


def cuda_flang(tools: Toolchain, flang: Path) -> Path:
    """A flang whose intrinsic modules include polylift's.

    Device subprograms use `cudadevice` without asking, and flang looks for that only beside its own
    executable. So the cache holds a prefix with a link to the executable, or else a copy.
    """
    flang = flang.resolve()
    found = flang.stat()  # linking changes the rest of its status
    generator = Path(constants.__file__).read_bytes()
    sources = [path.read_bytes() for path in sorted((_FOLDER / "modules").iterdir())]
    version = (flang, found.st_size, found.st_mtime_ns, folder_fingerprint(INCLUDE_FOLDER))
    prefix = tools.cache.folder / f"flang-{digest(*version, generator, *sources)}"
    program = prefix / "bin" / flang.name
    if _is_whole(prefix, flang.name):
        return program
    try:
        if prefix.exists() and not _is_whole(prefix, flang.name):
            shutil.rmtree(prefix)
        with tempfile.TemporaryDirectory(prefix="flang-new-", dir=tools.cache.folder) as scratch:
            made = Path(scratch, "prefix")
            _compile_modules(tools, _install(flang, made), Path(scratch))
            (made / "checksum").write_bytes(_checksum(made, flang.name))
            with suppress(OSError):  # another process was first
                made.rename(prefix)
    except OSError as error:
        message = f"cannot write to the cache '{tools.cache.folder}': {error.strerror}"
        raise CompileError.at(None, message, "set POLYLIFT_CACHE_DIR to another folder") from error
    return program


def _checksum(prefix: Path, program: str) -> bytes:
    modules = [(prefix / "include/flang" / f"{name}.mod").read_bytes() for name in _MODULES]
    return digest((prefix / "bin" / program).stat().st_size, *modules).encode()


def _is_whole(prefix: Path, program: str) -> bool:
    try:
        return (prefix / "checksum").read_bytes() == _checksum(prefix, program)
    except OSError:
        return False


def _install(flang: Path, prefix: Path) -> Path:
    original, program = flang.parent.parent, prefix / "bin" / flang.name
    program.parent.mkdir(parents=True)
    try:
        os.link(flang, program)
    except OSError:
        shutil.copy(flang, program)
    (prefix / "lib").symlink_to(original / "lib")
    (prefix / "include/flang").mkdir(parents=True)
    for path in (original / "include/flang").iterdir():
        if path.stem not in _MODULES:
            (prefix / "include/flang" / path.name).symlink_to(path)
    return program


def _compile_modules(tools: Toolchain, flang: Path, scratch: Path) -> None:
    for name, declarations in constants.includes().items():
        (scratch / name).write_text(declarations)
    preprocess = tools.clang.command("-E", "-P", "-undef", "-x", "c", "-I", str(scratch))
    installed = flang.parent.parent / "include/flang"
    for name in _MODULES:
        text = run_on_own_source(tools, [*preprocess, str(_FOLDER / "modules" / f"{name}.in")])
        source = scratch / f"{name}.cuf"
        source.write_bytes(text.replace(b";", b"\n"))
        flags = ("-fc1", "-fsyntax-only", "-w", "-x", "cuda", "-module-dir", str(scratch))
        run_on_own_source(tools, [str(flang), *flags, str(source)])
        (scratch / f"{name}.mod").rename(installed / f"{name}.mod")


def host_objects(tools: Toolchain, adapters: Iterable[str]) -> list[Path]:
    """What host code calls. It needs `runtime_object` and flang's own runtime."""
    folders = (_FOLDER, *(_FOLDER / name for name in sorted(adapters)))
    return [merged_object(tools, folder) for folder in folders]


def device_library(tools: Toolchain, ir_text: str, for_cpu: bool) -> tuple[bytes, ...]:
    """LLVM bitcode for `link_library`, given the IR of a device half."""
    wanted = {
        next((part for start, part in _PARTS.items() if re.match(start, name)), "")
        for name in _DECLARATION.findall(ir_text)
    }
    folders = (_FOLDER / "device", _FOLDER / "modules", INCLUDE_FOLDER)
    sources = [*map(folder_fingerprint, folders), (_FOLDER / "descriptor.h").read_bytes()]
    found = []
    for part in sorted(wanted - {""}):
        command = [*tools.clang.source_command("cuda"), *DEVICE_FLAGS, "-g0", "-std=c++20"]
        if for_cpu and part in ("builtins", "random"):
            command.append("-D__POLYLIFT_CPU__")
        command += ["-c", "-emit-llvm", "-o-", str(_FOLDER / "device" / f"{part}.cu")]
        key = digest("fortran-device", tools.identity, command, sources)
        build = partial(run_on_own_source, tools, command)
        found.append(tools.cache.build_once(f"fortran-{part}", key, build).read_bytes())
    return tuple(found)
