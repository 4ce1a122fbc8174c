"""The whole order of the steps from one Fortran source to its host object and its device's IR.

source ─ flang ─► HLFIR ─ halves.split ─┬► fir-opt ─► flang ─► clang ─► host object
                                        └► fir-opt ─► flang ─► inline, add the library ─► LLVM IR
"""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from polylift.driver import commands
from polylift.driver.device_job import Launches
from polylift.driver.fortran.library import cuda_flang, device_library
from polylift.driver.fortran.linking import Half
from polylift.driver.linking import openmp
from polylift.driver.linking.objects import assemble
from polylift.driver.options import Settings
from polylift.driver.toolchain import Toolchain
from polylift.driver.worker import device_compiler, start_device_compiler
from polylift.frontend.clang import Outcome
from polylift.frontend.fortran import (
    allocators,
    device_calls,
    device_ir,
    fir,
    flang,
    generics,
    halves,
    host,
    repairs,
)
from polylift.frontend.fortran.editor import Editor, in_line_directive
from polylift.frontend.fortran.site import RESERVED
from polylift.frontend.fortran.source import Outline
from polylift.frontend.launches import fixed_sizes, scan_launches

STAGES = ("fortran", "fortran-host", "fortran-device")  # that --dump-after can show
_FIXED_FORM = (".f", ".for", ".ftn", ".f77", ".fpp")
# The flags that say how to read a source. The others also bear on its code.
_OF_SOURCES = re.compile(r"-(no)?cpp|-f(fixed|free)-.*|-fd-lines.*|-fbackslash|-fimplicit-none")
_MOST_STACK_ELEMENTS = 1 << 16
_MOST_REPAIR_ROUNDS = 50
_PRINTING = [word for flag in flang.GENERIC_SYNTAX for word in ("-mmlir", flag)]
_OPENACC = ("-fopenacc", "-U_OPENACC")


@dataclass(frozen=True)
class Compiled:
    host_object: bytes
    modules: dict[str, bytes]  # by file name
    warnings: str
    half: Half | None = None


@dataclass
class Compilation:
    tools: Toolchain
    settings: Settings
    path: str
    outline: Outline
    is_cuda: bool
    scratch: Path  # holds the .mod files of the command's other sources
    dump_after: frozenset[str] = frozenset()
    _warnings: list[flang.Message] = field(default_factory=list)
    _lent_lines: set[tuple[str, int]] = field(default_factory=set)

    def preprocess(self) -> bytes:
        return self._read_source("-E", "-cpp")

    def plain(self, *action: str) -> Compiled:
        """Of a source with nothing of CUDA's."""
        given = self._modules()
        code = self._read_source(*action, *self._host_flags())
        return Compiled(code, self._new_modules(given), self._warning_text())

    def read(self) -> fir.Op:
        module = fir.parse(os.fsdecode(self._read_source("-emit-hlfir", "-O2", *_PRINTING)))
        device_calls.restore_recursion(module)
        generics.restore_attributes(module, self._lent_lines)
        return module

    def compile(self, module_id: str) -> Compiled:
        start_device_compiler()
        given = self._modules()
        module = self.read()
        self._dump("fortran", lambda: fir.to_text(module, locations=False))
        written = self._new_modules(given)
        parts = halves.split(
            module,
            module_id,
            self.settings.target == "cpu",
            cache(self._constants),
        )
        self._warnings += [flang.Message(w.location, "warning", w.message) for w in parts.warnings]
        with ThreadPoolExecutor(1) as pool:
            device = pool.submit(self._device_half, parts)
            host_ir = self._host_half(parts)
            code = assemble(self.tools, self.settings, host_ir.encode(), self.scratch)
            text, defines, needs = device.result()
        launches, sizes = _launches(host_ir, parts.stubs)
        half = Half(module_id, text, defines, needs, launches, sizes) if text or launches else None
        return Compiled(code, written, self._warning_text(), half)

    def _modules(self) -> dict[str, bytes]:
        paths = (path for path in self.scratch.glob("*.mod") if not path.stem.startswith(RESERVED))
        return {path.name: path.read_bytes() for path in paths}

    def _new_modules(self, given: Mapping[str, bytes]) -> dict[str, bytes]:
        return {name: data for name, data in self._modules().items() if name not in given}

    def _warning_text(self) -> str:
        silent = "-w" in self.settings.language_flags
        return "" if silent else "".join(dict.fromkeys(map(str, self._warnings)))

    def _shown(self, path: str) -> str:
        whole = os.path.normpath(self.scratch / path)
        known = {in_line_directive(each): each for each in self.outline.texts}
        return known.get(in_line_directive(whole), whole)

    def _dump(self, stage: str, text: Callable[[], str]) -> None:
        if self.dump_after & {stage, "all"}:
            print(f"// after {stage}\n{text()}", file=sys.stderr)

    def _run(self, command: Sequence[str]) -> Outcome:
        if self.tools.verbose:
            print(shlex.join(command), file=sys.stderr)
        return flang.run_in(self.scratch, command)

    def _checked(self, command: Sequence[str]) -> str:
        outcome = self._run(command)
        if not outcome.succeeded:
            messages = flang.read_messages(outcome.messages, self._shown)
            raise flang.failure(outcome, messages, self.path)
        return os.fsdecode(outcome.output)

    def _flang(self, triple: str = "") -> list[str]:
        program = cuda_flang(self.tools, flang.find_flang().flang)
        return [str(program), "-fc1", "-triple", triple or self.tools.processor.triple, "-o", "-"]

    def _language_flags(self) -> list[str]:
        settings = self.settings
        folders = [os.path.dirname(self.path), "", *(f for _, f in settings.header_folders)]
        flags = [f"-I{os.path.abspath(folder)}" for folder in folders]
        flags += ["-x", "cuda"] * self.is_cuda + ["-module-dir", "."]
        flags += ["-ffast-math"] * settings.fast_math
        flags += ["-ffp-contract=off"] * (not settings.fused_multiply_add)
        return flags + [flag for flag in settings.fortran_flags if not _OF_SOURCES.fullmatch(flag)]

    def _read_source(self, *action: str) -> bytes:
        """Flang reads a copy, in which what nvfortran accepts and flang does not is repaired."""
        settings, suffix = self.settings, Path(self.path).suffix
        reading = ["-cpp" if suffix.isupper() or suffix == ".fpp" else "-nocpp"]
        reading += ["-ffixed-form" if suffix.lower() in _FIXED_FORM else "-ffree-form"]
        reading += filter(_OF_SOURCES.fullmatch, settings.fortran_flags)
        fixed_form = [flag for flag in reading if flag.endswith("-form")][-1] == "-ffixed-form"
        reading += ["-D__POLYLIFT__", *["-D__POLYLIFT_CPU__"] * (settings.target == "cpu")]
        reading += [flag for flag in settings.language_flags if flag.startswith(("-D", "-U"))]
        command = [*self._flang(), *self._language_flags(), *reading, *self._openmp(), *action]
        lengths = re.findall(r"line-length=(\w+)", " ".join(reading)) or ["72"]
        columns = int(lengths[-1]) if lengths[-1].isdigit() else 0
        editor = Editor(
            self.outline.texts, (columns or sys.maxsize) * (fixed_form and self.is_cuda)
        )
        command += ["-ffixed-line-length=none"] * (fixed_form and self.is_cuda)
        if self.is_cuda and "-E" not in action:
            repairs.prepare(editor, settings.managed_allocatables)
        before = set(self._modules())
        for _ in range(_MOST_REPAIR_ROUNDS):
            self._write_copies(editor)
            outcome = self._run([*command, *_OPENACC * editor.uses_openacc, "source.f90"])
            messages = flang.read_messages(outcome.messages, self._shown)
            if outcome.succeeded:
                self._warnings += repairs.worth_showing(messages)
                self._lent_lines = generics.lent_lines(editor) if self.is_cuda else set()
                return outcome.output
            if not repairs.repair(editor, messages, self.is_cuda):
                break
            for name in set(self._modules()) - before:
                (self.scratch / name).unlink()
        raise flang.failure(outcome, repairs.worth_showing(messages), self.path)

    def _write_copies(self, editor: Editor) -> None:
        """Of the source, and if a file that it includes has been edited, of all those too."""
        copies = {self.path: "source.f90"}
        if editor.changed.keys() - copies.keys():
            copies = {path: f"_{number}.h" for number, path in enumerate(editor.lines)} | copies
        for path, name in copies.items():
            text = self.outline.including(copies, path, editor.text(path))
            (self.scratch / name).write_bytes(os.fsencode(text))

    def _openmp(self) -> list[str]:
        return ["-fopenmp"] * bool(openmp.library_of(self.settings.host_flags))

    def _constants(self, module: str) -> fir.Op | None:
        """A .mod file is Fortran, so flang can make the module's definitions from it."""
        folders = [flag[2:] for flag in self._language_flags() if flag.startswith("-I")]
        folders.append(str(Path(self._flang()[0]).parent.parent / "include/flang"))
        places = (Path(folder, f"{module}.mod") for folder in (str(self.scratch), *folders))
        if not (found := next(filter(Path.is_file, places), None)):
            return None
        (self.scratch / "constants").mkdir(exist_ok=True)
        (self.scratch / "constants/source.cuf").write_bytes(found.read_bytes())
        flags = (*(f"-I{folder}" for folder in folders), "-module-dir", "constants", "-w")
        action = ("-x", "cuda", "-emit-hlfir", *_PRINTING, "constants/source.cuf")
        return fir.parse(self._checked([*self._flang(), *flags, *action]))

    def _host_flags(self) -> list[str]:
        settings, processor = self.settings, self.tools.processor
        level = {"-Os": "-O2", "-Oz": "-O2", "-Og": "-O1"}.get(*[commands.host_level(settings)] * 2)
        flags = [level, "-mrelocation-model", "pic", "-pic-level", "2"]
        if level in ("-O2", "-O3"):
            flags += ["-vectorize-loops", "-vectorize-slp", "-fversion-loops-for-stride"]
        flags += ["-target-cpu", processor.name] if settings.march else []
        flags += ["-debug-info-kind=standalone"] * settings.debug
        policy = [flag for flag in settings.fortran_flags if flag.endswith("stack-arrays")]
        if policy[-1:] != ["-fstack-arrays"]:  # as nvfortran, keep large arrays off the stack
            large = f"-fstack-array-size={_MOST_STACK_ELEMENTS}"
            flags += ["-mmlir", "-fdynamic-heap-array", "-mmlir", large]
        return flags

    def _optimised(self, name: str, module: fir.Op, passes: Sequence[str]) -> fir.Op:
        (self.scratch / f"{name}.mlir").write_bytes(os.fsencode(fir.to_text(module)))
        command = [str(flang.find_flang().fir_opt), *passes, *flang.GENERIC_SYNTAX, f"{name}.mlir"]
        return fir.parse(self._checked(command))

    def _to_llvm(self, name: str, module: fir.Op, command: Sequence[str]) -> str:
        self._dump(f"fortran-{name}", lambda: fir.to_text(module, locations=False))
        (self.scratch / f"{name}.fir").write_bytes(os.fsencode(fir.to_text(module)))
        return self._checked([*command, "-emit-llvm", f"{name}.fir"])

    def _host_half(self, parts: halves.Halves) -> str:
        module = self._optimised("host", parts.host, halves.HOST_PASSES)
        allocators.free_in_place(module)
        host.forget_cuda(module)
        own = [flag for flag in self.settings.fortran_flags if re.search("stack|under", flag)]
        command = [*self._flang(), *self._host_flags(), *own, *self._openmp()]
        text = self._to_llvm("host", module, command)
        start = f'@start = internal constant ptr @{parts.constructor}, section ".init_array"\n'
        return text + start * bool(parts.constructor)

    def _device_half(self, parts: halves.Halves) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
        """Its IR, what that defines for other files, and what it needs from them."""
        if parts.device is None:
            return "", (), ()
        module = self._optimised("device", parts.device, halves.DEVICE_PASSES)
        halves.finish_device(module, self._shown)
        command = [*self._flang(halves.DEVICE_TRIPLE), "-debug-info-kind=standalone"]
        text = self._to_llvm("device", module, command)
        text = device_ir.as_cuda(text, parts.kernels, parts.spaces, self._shown)
        library = device_library(self.tools, text, self.settings.target == "cpu")
        with device_compiler() as compiler:
            return compiler.finish_fortran(text, library, parts.checked)


def _launches(
    host_ir: str, stubs: Mapping[str, str]
) -> tuple[dict[str, Launches], dict[str, tuple[object, object]]]:
    """The host's IR is read as if clang had written it, and had all these kernels in one file."""
    text = host_ir.replace("@__plf_configure(", "@__cudaPushCallConfiguration(")
    text = re.sub(r"@__plf_launch\(ptr (?:nonnull )?(@[\w.$]+), ", r"\1(", text)
    lines = [line for line in text.split("\n") if "@__cudaRegisterFunction(" not in line]
    lines += [f'@name.{stub} = c"{symbol}\\00"' for stub, symbol in stubs.items()]
    calls = (
        f"  call void @__cudaRegisterFunction(ptr null, ptr @{s}, ptr @name.{s})" for s in stubs
    )
    text = "\n".join([*lines, "define void @all() {", *calls, "}"])
    return (scan_launches(text), dict(fixed_sizes(text))) if stubs else ({}, {})
