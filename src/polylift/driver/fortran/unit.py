"""Compile one Fortran source, through the cache, after the sources whose modules it uses.

A key holds the text of the source and of what it includes, and that of each .mod file that it uses.
"""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from polylift.diagnostics import CompileError
from polylift.driver.cache import Entry
from polylift.driver.dependencies import Dependencies, digest, status
from polylift.driver.device_job import DeviceOutput, KernelReport, Launches
from polylift.driver.fortran import linking
from polylift.driver.fortran.linking import Half
from polylift.driver.gpu import device_link
from polylift.driver.jobs import tuning_messages
from polylift.driver.linking.objects import merge_objects
from polylift.driver.options import Settings
from polylift.driver.toolchain import compiler_fingerprint, scratch_folder
from polylift.driver.unit import Product, Unit
from polylift.frontend.fortran import source
from polylift.frontend.fortran.flang import find_flang

if TYPE_CHECKING:
    from polylift.driver.fortran.pipeline import Compilation, Compiled

_HOST_ACTIONS = {"obj": "-emit-obj", "llvm": "-emit-llvm", "asm": "-S"}
_CUDA_IN_MODULE = re.compile(rb"attributes\(|,(device|managed|constant|pinned)\b|cudafor|cublas")
_NOTHING = 'target triple = "nvptx64-nvidia-cuda"\n'


@dataclass(frozen=True)
class _Front:
    host_object: Path
    modules: dict[str, bytes]
    warnings: str
    half: Half | None


@dataclass
class FortranUnit(Unit):
    siblings: Sequence[FortranUnit] = field(default=(), repr=False)  # with this one, in order

    def __post_init__(self) -> None:
        self._lock = threading.Lock()
        self._compiled: _Front | None = None

    def compile(self, output: DeviceOutput) -> Product:
        tools, settings, front = self.tools, self.settings, self._front()
        half, files, warnings = front.half, self.list_files(), front.warnings
        if output == "obj":
            return Product(self._with_device_half(front), warnings, files)
        if not (half and half.ir_text) and output in _HOST_ACTIONS and not self._is_cuda:
            with self.compilation() as compilation:
                code = compilation.plain(_HOST_ACTIONS[output]).host_object
            return Product(tools.cache.store(digest(code), code, None).path, warnings, files)
        if not (half and half.ir_text):
            if output == "report":
                return Product(front.host_object, warnings, files)
            raise CompileError.at(None, f"{self.source.path}: only kernels give {output}")
        entry = self._device_code(half, output)
        warnings += tuning_messages(tools, settings, entry.details, output)
        return Product(entry.path, warnings, files, entry.details)

    def linked_kernels(self) -> Sequence[KernelReport]:
        half = self._front().half
        return self._device_code(half, "obj").details if half and half.ir_text else ()

    def device_ir(self, compiles: bool = True) -> Product:
        front = self._front()
        half = front.half
        whole = half and half.ir_text and linking.joined(half, self._halves(), False)
        return Product(self._stored(whole or _NOTHING).path, front.warnings, self.list_files())

    def launches(self) -> Mapping[str, Launches]:
        half = self._front().half
        return linking.merged_launches(half, self._halves()) if half else {}

    def fixed_sizes(self) -> Mapping[str, Any]:
        half = self._front().half
        return half.sizes if half else {}

    def modules(self) -> dict[str, bytes]:
        """The .mod files that it gives, by name."""
        return self._front().modules

    def module_id(self, files: Sequence[str] = ()) -> str:
        """One source may be linked twice, built with other macros or other modules."""
        path, used = os.path.abspath(self.source.path), self._used(self._given_modules())
        return "m" + digest(self.source, path, self._outline.texts, *used, self._flangs_settings)

    def preprocess(self) -> tuple[bytes, str]:
        with self.compilation({}) as compilation:
            return compilation.preprocess(), ""

    def list_files(self) -> tuple[str, ...]:
        return (*self._outline.texts, *map(str, self._module_files))

    @cached_property
    def _folders(self) -> list[str]:
        given = (folder for _, folder in self.settings.header_folders)
        return [os.path.dirname(self.source.path), "", *given]

    @cached_property
    def _outline(self) -> source.Outline:
        try:
            return source.outline(self.source.path, self._folders)
        except OSError as error:
            raise CompileError.at(None, f"{error.filename}: {error.strerror}") from None

    @cached_property
    def _direct_providers(self) -> dict[str, FortranUnit]:
        """The source that defines each module that it uses: the last before it, or else any."""
        here = next((n for n, unit in enumerate(self.siblings) if unit.source == self.source), 0)
        others = [*reversed(self.siblings[here + 1 :]), *self.siblings[:here]]
        definer = {name: unit for unit in others for name in unit._outline.defines}
        return {name: definer[name] for name in self._outline.uses if name in definer}

    def _providers(self) -> list[FortranUnit]:
        found = [*self._direct_providers.values()]
        for unit in found:  # grows
            if unit.source == self.source:
                message = f"{self.source.path}: its modules and another file's use each other"
                raise CompileError.at(None, message)
            known = [each.source for each in found]
            found += [each for each in unit._direct_providers.values() if each.source not in known]
        return found

    @cached_property
    def _module_files(self) -> list[Path]:
        """Each names the checksums of those that it uses, so these tell all."""
        names = [name for name in self._outline.uses if name not in self._direct_providers]
        places = ([Path(folder, f"{name}.mod") for folder in self._folders] for name in names)
        return list(filter(None, (next(filter(Path.is_file, each), None) for each in places)))

    def _given_modules(self) -> dict[str, bytes]:
        return {name: data for unit in self._providers() for name, data in unit.modules().items()}

    def _used(self, given: Mapping[str, bytes]) -> list[bytes]:
        """The content of each .mod file that it may read."""
        return [*given.values(), *(path.read_bytes() for path in self._module_files)]

    @property
    def _flangs_settings(self) -> Settings:
        if not self.settings.gpu:
            return self.settings.for_clang()
        # All GPUs share flang's work.
        return replace(self.settings.for_front_end(), target="sm_80", cuda_architectures=[])

    @property
    def _is_cuda(self) -> bool:
        return self.settings.cuda_fortran or self.source.language == "cuda-fortran"

    @contextmanager
    def compilation(self, modules: Mapping[str, bytes] | None = None) -> Iterator[Compilation]:
        from polylift.driver.fortran.pipeline import Compilation

        with scratch_folder() as scratch:
            for name, data in (self._given_modules() if modules is None else modules).items():
                (scratch / name).write_bytes(data)
            what = (self.source.path, self._outline, self._is_cuda)
            yield Compilation(self.tools, self.settings, *what, scratch, self.dump_after)

    def _front(self) -> _Front:
        given = self._given_modules()
        with self._lock:
            self._compiled = self._compiled or self._through_cache(given)
            return self._compiled

    def _through_cache(self, given: Mapping[str, bytes]) -> _Front:
        tools, outline = self.tools, self._outline
        used = self._used(given)
        what = (self.source, outline.texts, *used, self._flangs_settings, Path.cwd())
        versions = (status(str(find_flang().fir_opt)), tools.identity, compiler_fingerprint())
        key = digest("fortran-front", *what, *versions, tools.processor)
        if self.dump_after or not (entry := tools.cache.lookup(key)):
            made = self._compile(given, any(map(_CUDA_IN_MODULE.search, used)))
            dated = any(re.search(r"\b__(DATE|TIME)__\b", text) for text in outline.texts.values())
            lasting = Dependencies() if outline.complete and not dated else None
            details = (made.modules, made.warnings, made.half)
            entry = tools.cache.store(key, made.host_object, lasting, details)
        return _Front(entry.path, *entry.details)

    def _compile(self, given: Mapping[str, bytes], uses_cuda: bool) -> Compiled:
        with self.compilation(given) as compilation:
            if not (self._is_cuda or uses_cuda):
                return compilation.plain("-emit-obj")
            return compilation.compile(self.module_id())

    def _halves(self) -> list[Half]:
        return list(filter(None, (unit._front().half for unit in self.siblings or [self])))

    def _device_code(self, half: Half, output: DeviceOutput) -> Entry:
        where = (self.tools, self.settings)
        return linking.compile_half(*where, half, self._halves(), output, self.dump_after)

    def _stored(self, text: str) -> Entry:
        return self.tools.cache.store(digest(text), text.encode(), None)

    def _with_device_half(self, front: _Front) -> Path:
        tools, settings, half = self.tools, self.settings, front.half
        if half is None or (settings.gpu and not half.ir_text):
            return front.host_object
        key = digest(
            "fortran-object",
            front.host_object.name,
            half,
            settings,
            tools.identity,
            compiler_fingerprint(),
        )
        if entry := tools.cache.lookup(key):
            return entry.path
        if settings.gpu:
            ir = self._stored(half.ir_text).path
            device = device_link.deferred(tools, settings, half.module_id, ir).path.read_bytes()
        else:
            device = linking.deferred(tools, settings, half)
        whole = merge_objects(tools, front.host_object.read_bytes(), device)
        return tools.cache.store(key, whole, Dependencies()).path


def with_fortran(units: Sequence[Unit]) -> list[Unit]:
    """The same units, with those in Fortran aware of each other."""
    siblings: list[FortranUnit] = []
    found: list[Unit] = []
    for unit in units:
        if unit.source.is_fortran:
            parts = (unit.tools, unit.settings, unit.source, unit.dump_after)
            siblings.append(FortranUnit(*parts, siblings))
        found.append(siblings[-1] if unit.source.is_fortran else unit)
    return found
