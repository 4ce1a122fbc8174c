"""Run clang for raising, and read from the source what its IR does not hold."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from polylift.diagnostics import CompileError
from polylift.driver import commands
from polylift.driver.build import Build
from polylift.driver.clang_runs import run_clang
from polylift.driver.device_job import BlockSize
from polylift.driver.linking import openmp
from polylift.driver.options import Options, Settings, Source, UsageError
from polylift.driver.precompiled import precompiled_header
from polylift.driver.toolchain import scratch_folder
from polylift.driver.unit import Unit
from polylift.frontend.clang import check, ir_text
from polylift.frontend.launches import fixed_sizes

LANGUAGES = ("c", "c++", "cuda", "cl", "cuda-fortran", "fortran")
# As for device code, the IR is to be as written. Signed overflow is undefined, as C says, and
# an exception leaves a function at once.
_AS_WRITTEN = (
    *("-O2", "-Xclang", "-disable-llvm-passes", "-Xclang", "-disable-lifetime-markers", "-g"),
    *("-fno-discard-value-names", "-fno-math-errno", "-ffp-contract=off", "-fignore-exceptions"),
    *("-fno-stack-protector", "-U_FORTIFY_SOURCE", "-Wno-source-uses-openmp"),
    "-fstandalone-debug",  # so that the fields of every class have names
)
_KEPT_HOST_FLAGS = re.compile(r"-f(wrapv|(no-)?fast-math)|-W.*|-w")


@dataclass(frozen=True)
class Request:
    functions: tuple[str, ...] = ()  # source names; with none, or "*", all of the user's
    block_size: BlockSize | None = None
    guarded: bool = False
    upstream: bool = False
    openmp: bool = True  # whether OpenMP's pragmas make loops parallel
    exceptions: bool = True  # whether to look for handlers that are left out
    full_rank: bool = False  # whether an array parameter keeps its first size
    dump_after: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Input:
    ir_text: str
    relocatable: bool = True
    # By kernel symbol: the grid's and the block's size, where every launch has the same.
    launches: Mapping[str, tuple[BlockSize | None, BlockSize | None]] = field(default_factory=dict)
    preprocessed: str = ""  # only if it has pragmas that raising honours
    builtins: tuple[bytes, ...] | None = None  # of OpenCL: the parts of its library that it calls
    # Each runs clang again, so it is called only when it matters.
    with_exceptions: Callable[[], str] | None = None  # of C++: the IR that has its handlers
    syntax_tree: Callable[[], str] | None = None  # as source text


class Reader:
    def __init__(self, options: Options, source: Source) -> None:
        if source.language not in LANGUAGES:
            raise CompileError.at(
                None, f"{source.path}: only C, C++, CUDA, OpenCL and CUDA Fortran can be raised"
            )
        self.relocatable = options.settings.relocatable
        build = Build(options)
        self._tools, self._settings, self._source = build.tools, options.settings, source
        self._unit = next(unit for unit in build.units if unit.source == source)
        self._started: Future[Input] | None = None
        self._clang = self._tools.machine_clang
        self._path = source.operand

    def start(self) -> None:
        """Lets clang work while the caller imports the passes."""
        self._started = ThreadPoolExecutor().submit(self.read)

    def result(self) -> Input:
        return self._started.result() if self._started else self.read()

    def read(self, warn: bool = True) -> Input:
        if self._source.is_fortran:
            return self._fortran(warn)
        if self._source.language == "cl":
            return self._opencl(warn)
        if self._source.language != "cuda":
            return self._host(self._path, warn=warn)
        return self._device(self._path, warn=warn)

    def alternatives(self, request: Request) -> Iterator[Input]:
        """Where else a function may be. Clang leaves out what nothing uses, so a use is added."""
        if self._source.language == "cl" or self._source.is_fortran:
            return
        is_cuda = self._source.language == "cuda"
        if is_cuda:
            yield self._host(self._path)
        names = [name for name in request.functions if re.fullmatch(r"[\w:<>,* ]{2,}|\w", name)]
        with scratch_folder() as scratch:
            user = scratch / "use"
            for read, space in [(self._device, ""), (self._device, "__device__")] * is_cuda + [
                (self._host, "")
            ]:
                uses = "".join(
                    f"(void)&{name}; p[{k}] = (void *)&{name};" for k, name in enumerate(names)
                )
                function = (
                    f'# 1 "/usr/include/use"\n{space} void __polylift_use(void **p) {{ {uses} }}'
                )
                user.write_text(f"{function}\n")
                try:
                    yield read(str(user), "-include", self._path)
                except CompileError:
                    continue

    def _run(self, command: Sequence[str], warn: bool = False) -> str:
        outcome = run_clang(self._tools, self._source, command)
        warnings = check(outcome)
        if warn:
            sys.stderr.write(warnings)
        return ir_text(outcome.output)

    def _host_command(self, settings: Settings) -> list[str]:
        flags = [flag for flag in settings.host_flags if _KEPT_HOST_FLAGS.fullmatch(flag)]
        flags += commands.instruction_flags(self._clang, self._tools, settings)
        plain = replace(settings, optimisation="2", host_flags=flags, march=None)
        return commands.host_command(self._clang, self._tools, plain, self._source)

    def _host(self, path: str, *flags: str, warn: bool = False) -> Input:
        command = [*self._host_command(self._settings), *_AS_WRITTEN, *flags]
        if openmp.library_of(self._settings.host_flags):
            command.append("-D_OPENMP=201511")
        if self._source.language == "c":
            command += ["-Xclang", "-femit-all-decls"]
        if self._mentions(rb"\bomp\.h\b"):
            command += _openmp_headers()
        with ThreadPoolExecutor() as pool:
            preprocessed = pool.submit(self._preprocess, [*command, path])
            text = self._run([*command, "-S", "-emit-llvm", "-o-", path], warn)
            handling = [flag for flag in command if flag != "-fignore-exceptions"]
            again = [*handling, "-gline-tables-only", "-S", "-emit-llvm", "-o-", path]
            return Input(
                text,
                preprocessed=preprocessed.result(),
                with_exceptions=partial(self._run, again) if self._source.language != "c" else None,
                syntax_tree=partial(self._syntax_tree, [*command, path]),
            )

    def _device(self, path: str, *flags: str, warn: bool = False) -> Input:
        settings = self._settings
        command_for = partial(
            commands.device_command, self._clang, self._tools, source=self._source
        )
        command, marked = [*command_for(settings), *flags], self._mentions(rb"\bscop\b")
        with ThreadPoolExecutor() as pool:
            launches = pool.submit(self._launches)
            header = precompiled_header(self._tools, settings, command_for)
            text = self._run([*command, *header, "-S", "-emit-llvm", "-o-", path], warn)
            preprocessed = self._preprocess([*command, path]) if marked else ""
            tree = partial(self._syntax_tree, [*command, path])
            return Input(
                text, settings.relocatable, launches.result(), preprocessed, syntax_tree=tree
            )

    def _syntax_tree(self, command: list[str]) -> str:
        return os.fsdecode(
            self._tools.run([*command, "-fsyntax-only", "-Xclang", "-ast-print"]).output
        )

    def _fortran(self, warn: bool) -> Input:
        from polylift.driver.fortran.unit import FortranUnit

        assert isinstance(self._unit, FortranUnit)
        product = self._unit.device_ir()
        sys.stderr.write(product.warnings * warn)
        return Input(ir_text(product.path.read_bytes()), True, self._unit.fixed_sizes())

    def _opencl(self, warn: bool) -> Input:
        from polylift.driver.opencl.library import library_parts

        settings = replace(self._settings, target="cpu")
        product = Unit(self._tools, settings, self._source).device_ir(compiles=False)
        sys.stderr.write(product.warnings * warn)
        text, command = ir_text(product.path.read_bytes()), commands.device_command
        marked = self._mentions(rb"\bscop\b")
        pragmas = marked and self._preprocess(
            [*command(self._clang, self._tools, settings, self._source), self._path]
        )
        return Input(text, False, {}, pragmas or "", library_parts(self._tools, text))

    def _mentions(self, pattern: bytes) -> bool:
        """Whether the source or one of the user's headers does. A no saves a run of clang."""
        files = [Path(self._source.path).resolve()]
        for file in files:
            text = file.read_bytes()
            if re.search(pattern + rb"|#\s*include\s+\w", text):
                return True
            folders = [str(file.parent), *(folder for _, folder in self._settings.header_folders)]
            for name in re.findall(rb'#\s*include\s*[<"]([^>"\n\0]+)', text):
                paths = (Path(folder, os.fsdecode(name)).resolve() for folder in folders)
                files += [path for path in paths if path.is_file() and path not in files]
        return False

    def _preprocess(self, command: list[str]) -> str:
        outcome = self._tools.run([*command, "-E"])
        return os.fsdecode(outcome.output) if b"#pragma" in outcome.output else ""

    def _launches(self) -> dict[str, tuple[BlockSize | None, BlockSize | None]]:
        if not self._mentions(rb"<<<|cudaLaunchKernel"):
            return {}
        header = precompiled_header(self._tools, self._settings, self._host_command)
        with scratch_folder() as scratch:
            (scratch / "id").write_bytes(b"\0")
            registered = ("-Xclang", "-fcuda-include-gpubinary", "-Xclang", str(scratch / "id"))
            command = [*self._host_command(self._settings), *header, *registered]
            try:
                return fixed_sizes(self._run([*command, "-S", "-emit-llvm", "-o-", self._path]))
            except CompileError:
                return {}


def sole_reader(options: Options) -> Reader:
    if len(options.sources) != 1:
        raise UsageError("give one source file")
    return Reader(options, options.sources[0])


def _openmp_headers() -> list[str]:
    """The pragmas are read from the text, so the library is wanted only for its header."""
    try:
        return openmp.header_flags("gomp")
    except CompileError:
        return []
