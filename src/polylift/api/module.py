"""`polylift.compile`, and the module that it returns."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, cast, overload

import numpy as np

from polylift.api.function import Function
from polylift.api.gpu import GpuEntry, GpuLibrary
from polylift.api.kernel import Kernel
from polylift.api.library import Library
from polylift.api.variants import Variants
from polylift.diagnostics import CompileError, LaunchError
from polylift.driver import flags, stored
from polylift.driver.device_job import DeviceOutput, KernelReport
from polylift.driver.host_library import HostCode
from polylift.driver.jobs import tuning_messages
from polylift.driver.loadable import DeviceCode, Loadable
from polylift.driver.options import UsageError
from polylift.driver.spellings import tables
from polylift.driver.spellings.targets import GPU_OUTPUTS
from polylift.driver.toolchain import Toolchain
from polylift.signature import Signature
from polylift.sparsifier.mlir.signatures import TensorSignature

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

_TEXT_OUTPUTS: tuple[str, ...] = ("mlir", "llvm", "asm")
_BINARY_OUTPUTS = ("spirv", "cubin", "hsaco")


class UnknownNameError(LaunchError, KeyError):
    __str__ = LaunchError.__str__  # KeyError's would quote the message


def compile(
    path: str | os.PathLike[str] | None = None,
    *,
    code: str | None = None,
    language: str | None = None,
    options: Sequence[str] = (),
    target: str | None = None,
) -> Module:
    """Compile a file, or the string `code`. The result is cached on disk.

    CUDA, CUDA Fortran and OpenCL give kernels, C and C++ give functions, and MLIR either.
    `options` are those of `polylift cc`, such as "-DN=4" or "--use_fast_math".
    """
    if (path is None) == (code is None):
        raise UsageError("give either a path or code=")
    arguments = flags.words_of(options)
    parsed = flags.parse([*([] if target is None else [f"--target={target}"]), *arguments])
    if parsed.sources or parsed.output or parsed.emit or parsed.dump_after:
        raise UsageError("options cannot name sources or outputs; Module.emit returns the code")
    if parsed.settings.strategy == "checked":
        raise UsageError("the checks need a whole program, whose allocations they know")
    settings = parsed.settings
    name = None if path is None else os.fspath(path)
    if name is not None and (
        not name or "\n" in name or re.search(r"__global__|kernel\s+void", name)
    ):
        raise UsageError("the first argument is a path; pass source text as code=")
    language = _language(language, name)
    libraries = (*(item for item in parsed.inputs if isinstance(item, str)), *parsed.run_paths)
    if name is None:
        settings.header_folders.insert(0, ("-iquote", "."))
    made: DeviceCode | HostCode
    if settings.target != "cpu" and language in ("c", "c++"):
        message = f"{language} has no kernels for the GPU target '{settings.target}'"
        raise CompileError.at(None, message)
    if language == "mlir":
        made, messages = DeviceCode.from_mlir(name, code or "", settings, libraries), ""
    elif language in ("c", "c++"):
        made, messages = HostCode.read(name, code or "", language, settings, libraries)
    elif name is None:
        made, messages = DeviceCode.from_string(code or "", settings, language)
    else:
        made, messages = DeviceCode.from_file(name, settings, language)
    module = Module(made)
    if messages := messages + module._warnings:
        warnings.warn(messages, stacklevel=2)
    kernels = [report for report in module._reports if isinstance(report, KernelReport)]
    if messages := tuning_messages(Toolchain.find(settings.march), settings, kernels, "obj"):
        warnings.warn(messages, stacklevel=2)
    return module


def _language(given: str | None, path: str | None) -> str:
    suffix = os.path.splitext(path or "code.cu")[1]
    word = given or ("cuda" if suffix == ".cuh" else tables.SUFFIXES.get(suffix, suffix[1:]))
    language = tables.LANGUAGES.get(word)
    if language not in ("cuda", "cl", "c", "c++", "mlir", "fortran", "cuda-fortran"):
        raise CompileError.at(
            None,
            f"the language '{word}' is not supported by polylift.compile",
            'pass language="cuda", "opencl", "c", "c++", "fortran" or "mlir" for another suffix',
        )
    return language


class Module:
    """Compiled kernels and functions, by their names in the source. Made by `polylift.compile`."""

    def __init__(self, code: DeviceCode | HostCode) -> None:
        Toolchain.find(code.settings.march).check_runs_here(code.settings.march)
        self._code = code
        self._is_fortran = isinstance(code, DeviceCode) and "DW_LANG_Fortran" in code.ir_text
        self._variants: list[Variants] = []
        # By symbol, and by each name that was asked for.
        self._entries: dict[str, Kernel | Function] = {}
        self._library: Library | None = None
        self._gpu: GpuLibrary | None = None
        self._reports: list[KernelReport | Signature] = []
        if isinstance(code, DeviceCode) and code.settings.gpu:
            gpu = self._gpu = GpuLibrary(code)
            self._warnings = gpu.built.warnings
            self._reports += gpu.built.functions
            self._add_functions(gpu.built.functions, gpu.library)
            for report in self._gpu.built.kernels:
                self._reports.append(report)
                entry = GpuEntry(self._gpu, report.symbol, report.parameters)
                self._entries[report.symbol] = Kernel(self, report, gpu=entry)
            return
        if isinstance(code, HostCode):
            loadable = code.build()
            self._library = Library(loadable.path, "", private=True)
        else:
            loadable = code.build({})
            self._library = Library(loadable.path, code.module_id, private=code.has_variables())
            self._add_kernels(code, loadable, self._library)
        self._warnings = loadable.warnings
        self._reports = [*loadable.kernels, *loadable.functions]
        library = self._library
        self._add_functions(loadable.functions, lambda: library)

    def _add_functions(self, listed: Sequence[Signature], library: Callable[[], Library]) -> None:
        for signature in listed:
            made: Function
            if isinstance(signature, TensorSignature):
                from polylift.sparse._function import TensorFunction

                made = TensorFunction(self, signature, lambda: library().handle)
            else:
                made = Function(self, signature, library().handle)
            self._entries[signature.symbol] = made

    def _add_kernels(self, code: DeviceCode, loadable: Loadable, library: Library) -> None:
        for report in loadable.kernels:
            generic = library.entry(report.symbol)
            variants = Variants(code, report.symbol, generic, loadable.compile_seconds)
            if report.opencl and report.opencl.required_size:
                variants.keep_generic()  # it is specialised already
            self._variants.append(variants)
            self._entries[report.symbol] = Kernel(self, report, variants)
        if code.has_mutable_variables():
            self._keep_generic()

    def __getitem__(self, name: str) -> Any:
        """A `Kernel`, or a host `Function`."""
        if name not in self._entries:
            self._entries[name] = self._entries[self._find(name).symbol]
        return self._entries[name]

    def __contains__(self, name: object) -> bool:
        return name in self._entries or bool(self._matches(str(name)))

    def __iter__(self) -> Iterator[str]:
        """A name for each kernel and function."""
        names = [report.name for report in self._reports]
        return (r.name if names.count(r.name) == 1 else r.symbol for r in self._reports)

    def __repr__(self) -> str:
        return f"<polylift.Module of {', '.join(self) or 'no kernels'}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """The copy is compiled for the machine that loads it, and its variables start afresh."""
        return stored.reduced(Module, self._code)

    @overload
    def emit(self, kind: Literal["spirv", "cubin", "hsaco"]) -> bytes: ...  # type: ignore[overload-overlap]
    @overload
    def emit(self, kind: str) -> str: ...
    def emit(self, kind: str) -> str | bytes:
        """The code as "mlir", "llvm", "asm" or "ptx" text, or "cubin", "hsaco" or "spirv" bytes."""
        gpu = self._code.settings.gpu
        kinds = ("mlir", *gpu.outputs) if gpu else _TEXT_OUTPUTS
        kinds += ("spirv",) * (
            not gpu and isinstance(self._code, DeviceCode) and self._code.is_opencl
        )
        if kind not in kinds:
            owner = GPU_OUTPUTS.get(kind)
            advice = f'; compile with target="{owner[1]}" for it' if owner else ""
            raise UsageError(f"cannot emit '{kind}'; choose from {', '.join(kinds)}{advice}")
        loaded = self._gpu.built.code if self._gpu and gpu and kind == gpu.outputs[0] else b""
        data = loaded or self._code.emit(cast("DeviceOutput", kind))
        return data if kind in _BINARY_OUTPUTS else data.decode(errors="replace")

    def variable(self, name: str, dtype: DTypeLike) -> NDArray[Any]:
        """A flat, writable view of a `__device__`, `__constant__` or `__managed__` variable.

        Of OpenCL, those in the global address space that a kernel may write. On a GPU it is a
        copy, which every later launch reads and updates.
        """
        holder = self._gpu or self._library
        assert holder is not None
        sizes = (holder.library() if isinstance(holder, GpuLibrary) else holder).variable_sizes()
        variables = {_variable_name(symbol): symbol for symbol in sizes}
        if name not in variables:
            known = ", ".join(variables) or "none"
            raise UnknownNameError(f"no device variable is named '{name}'; the module has {known}")
        size = sizes[variables[name]]
        if size % np.dtype(dtype).itemsize:
            raise LaunchError(f"'{name}' has {size} bytes, not a whole number of {np.dtype(dtype)}")
        self._keep_generic()
        return np.frombuffer(holder.view(variables[name]), dtype)

    def _keep_generic(self) -> None:
        for variants in self._variants:
            variants.keep_generic()

    def _find(self, name: str) -> KernelReport | Signature:
        matches = self._matches(str(name))
        if len(matches) == 1:
            return matches[0]
        if matches:
            choices = "".join(f"\n  {m.symbol}: {self._entries[m.symbol]!r}" for m in matches)
            raise UnknownNameError(f"'{name}' is ambiguous; use a full name or a symbol:{choices}")
        has_functions = isinstance(self._code, HostCode) or bool(self._code.mlir_name)
        what = "function" if has_functions else "kernel"
        message = f"no {what} is named '{name}'; the module has {', '.join(self) or 'none'}"
        if isinstance(self._code, HostCode):
            message += "\nnote: static functions, and templates with no instance, are not exported"
        elif "<" in str(name):
            message += (
                f"\nnote: instantiate it in the source: template __global__ void {name}(...);"
            )
        raise UnknownNameError(message)

    def _matches(self, name: str) -> list[KernelReport | Signature]:
        """Kernels of that full name; failing that, without namespaces or template arguments."""
        wanted = _canonical(name)
        full = [(_canonical(report.name), report) for report in self._reports]
        exact = [report for spelled, report in full if spelled == wanted]
        pattern = re.compile(rf"([^<]*::)?{re.escape(wanted)}(<.*>)?")
        return exact or [report for spelled, report in full if pattern.fullmatch(spelled)]


def _canonical(name: str) -> str:
    """Drop what C++ lets vary: blanks, a literal's suffix, and `int` after `unsigned`."""
    name = re.sub(r"\b(\d+)[uUlL]+\b", r"\1", name.removeprefix("::"))
    return re.sub(r"\s+", "", re.sub(r"\b(unsigned|long|short) int\b", r"\1", name))


def _variable_name(symbol: str) -> str:
    """Undo the mangling of a variable that is static or in a namespace."""
    if not symbol.startswith("_Z"):
        return symbol
    parts, rest = [], symbol[2:]
    while found := re.match(r"[NL]*(\d+)", rest):
        end = found.end() + int(found[1])
        parts.append(rest[found.end() : end])
        rest = rest[end:]
    named = [part for part in parts if not part.startswith("_GLOBAL__N")]
    return "::".join(named) if rest in ("", "E") else symbol
