"""OpenMP in host code: which library runs it, and what clang and the linker then need.

The default is gcc's libgomp, as under nvcc, so that a program has one team of threads whichever
compiler built each object. Clang's code calls LLVM's interface; runtime/openmp/ puts it on gcc's.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path

from polylift.diagnostics import CompileError
from polylift.driver.linking import elf
from polylift.driver.linking.libraries import merged_object
from polylift.driver.toolchain import Toolchain
from polylift.frontend.clang import DEVELOPMENT_FILES_NOTE, LLVM_VERSION, RUNTIME_FOLDER

_PREFIX = "__kmpc_"
# By a part of the name of what clang calls for each.
_UNCOVERED = {
    "doacross": "ordered with depend",
    "taskred": "task reductions",
    "task_reduction": "task reductions",
    "alloc": "allocators",
    "completion_event": "detach",
}


def _is_openmp(flag: str) -> bool:
    return flag.partition("=")[0] in ("-fopenmp", "-fno-openmp")


def library_of(flags: Iterable[str]) -> str | None:
    """As -l names it: "gomp" or "omp". None if the flags do not ask for OpenMP."""
    latest_first = reversed(list(filter(_is_openmp, flags)))
    if not (given := set(takewhile(lambda flag: flag != "-fno-openmp", latest_first))):
        return None
    return "gomp" if given == {"-fopenmp"} else "omp"


def header_flags(library: str) -> list[str]:
    """gcc's folder cannot go on the search path: clang's own headers would chain to the rest."""
    if library == "omp":
        return ["-idirafter", str(_llvm_folders()[0])]
    return [f'-D__POLYLIFT_OMP_HEADER__="{gcc_header()}"']


def gcc_header() -> Path:
    found = [p for p in Path("/usr/lib").glob("gcc*/*/*/include/omp.h") if p.parts[-3][0].isdigit()]
    if not found:
        raise CompileError.at(None, "-fopenmp needs gcc's OpenMP library", DEVELOPMENT_FILES_NOTE)
    return max(found, key=lambda path: int(path.parts[-3].partition(".")[0]))


def entry_points(tools: Toolchain) -> Path:
    return merged_object(tools, RUNTIME_FOLDER / "openmp")


def is_called(symbols: Iterable[str]) -> bool:
    return any(name.startswith(_PREFIX) for name in symbols)


def check_covered(tools: Toolchain, symbols: Iterable[str]) -> None:
    covered = elf.defined_symbols(entry_points(tools).read_bytes())
    for name in sorted(symbols):
        if name.startswith(_PREFIX) and name not in covered:
            raise not_covered(name)


def not_covered(symbol: str) -> CompileError:
    what = next((what for part, what in _UNCOVERED.items() if part in symbol), symbol)
    return CompileError.at(
        None,
        f"OpenMP's {what} cannot run on gcc's library",
        "compile and link every file with -fopenmp=libomp, which uses LLVM's",
    )


def link_arguments(tools: Toolchain, arguments: Sequence[str]) -> list[str]:
    """`arguments`, with -fopenmp turned into its libraries."""
    library = library_of(arguments)
    rest = [each for each in arguments if not _is_openmp(each)]
    if library == "omp":
        # It has gcc's interface too. Both libraries at once would make two teams of threads.
        folder = _llvm_folders()[1]
        rest = [each for each in rest if not Path(each).name.startswith(("-lgomp", "libgomp."))]
        return [*rest, f"-L{folder}", f"-Wl,-rpath,{folder}", "-lomp", "-lpthread"]
    if library == "gomp":
        lazy = ["-Wl,--no-whole-archive,--start-lib", str(entry_points(tools)), "-Wl,--end-lib"]
        atomics = "-Wl,--push-state,--as-needed,-latomic,--pop-state"  # for complex reductions
        return [*rest, *lazy, "-lgomp", atomics, "-lpthread"]
    return rest


def _llvm_folders() -> tuple[Path, Path]:
    """Those of omp.h and of libomp.so."""
    for prefix in sorted(Path("/usr/lib").glob("llvm-*/lib"), reverse=True):
        for header in prefix.glob("clang/*/include/omp.h"):
            if (prefix / "libomp.so").exists():
                return header.parent, prefix
    raise CompileError.at(
        None,
        "-fopenmp=libomp needs LLVM's OpenMP library",
        f"install it: apt install libomp-{LLVM_VERSION}-dev",
    )
