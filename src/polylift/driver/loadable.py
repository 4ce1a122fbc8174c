"""Build device code alone into a shared object, for a process that launches its kernels itself."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from polylift.diagnostics import CompileError
from polylift.driver import link
from polylift.driver.dependencies import Dependencies, digest
from polylift.driver.device_job import DeviceOutput, KernelReport, Launches
from polylift.driver.libraries import runtime_object
from polylift.driver.options import Settings, Source
from polylift.driver.toolchain import Toolchain, compiler_fingerprint, scratch_folder
from polylift.driver.unit import Unit, device_job
from polylift.driver.worker import device_compiler, start_device_compiler
from polylift.frontend.clang import ir_text

# -Bsymbolic: NVIDIA's runtime may be in the process too, under the same names.
_LINK_FLAGS = ("-shared", "-Wl,-Bsymbolic,-z,defs,-u,__polylift_rt_launch")
_STRING_NAME = "<code>"


class Loadable(NamedTuple):
    path: Path
    kernels: tuple[KernelReport, ...]
    compile_seconds: float


@dataclass(frozen=True)
class DeviceCode:
    """The device half of a source, which no later edit of the source or its headers affects."""

    ir_text: str
    settings: Settings

    @staticmethod
    def from_file(path: str, settings: Settings) -> tuple[DeviceCode, str]:
        """The code, and clang's warnings."""
        unit = Unit(Toolchain.find(settings.march), settings, Source(path, "cuda"))
        product = unit.device_ir()
        return DeviceCode(ir_text(product.path.read_bytes()), settings), product.warnings

    @staticmethod
    def from_string(text: str, settings: Settings) -> tuple[DeviceCode, str]:
        data = text.encode(errors="surrogateescape")
        cache = Toolchain.find(settings.march).cache
        path = str(cache.build_once("string", digest("string", data), lambda: data))
        try:
            code, warnings = DeviceCode.from_file(path, settings)
        except CompileError as error:
            raise _naming_strings(error) from None
        return code, warnings.replace(path, _STRING_NAME)

    @cached_property
    def module_id(self) -> str:
        return "m" + digest(self.ir_text)

    def has_variables(self) -> bool:
        return self.has_mutable_variables() or " externally_initialized " in self.ir_text

    def has_mutable_variables(self) -> bool:
        """Whether kernels can keep state between launches: in global memory, address space 1."""
        defined = r"(?m)^@\S+ = (?!extern)[\w ]*addrspace\(1\) (externally_initialized )?global "
        return re.search(defined, self.ir_text) is not None

    def emit(self, output: DeviceOutput) -> bytes:
        return self._compile(Toolchain.find(self.settings.march), output, {})[0]

    def cached(self, launches: Mapping[str, Launches]) -> Loadable | None:
        tools = Toolchain.find(self.settings.march)
        entry = tools.cache.lookup(self._key(tools, launches))
        return Loadable(entry.path, *entry.details) if entry else None

    def build(self, launches: Mapping[str, Launches]) -> Loadable:
        if loadable := self.cached(launches):
            return loadable
        tools = Toolchain.find(self.settings.march)
        start_device_compiler()
        runtime = runtime_object(tools)
        code, kernels, seconds = self._compile(tools, "obj", launches)
        with scratch_folder() as scratch:
            device_object = scratch / "device.o"
            device_object.write_bytes(code)
            arguments = link.with_runtime(runtime, [*_LINK_FLAGS, str(device_object)])
            data, _, _ = link.link(tools, arguments, {str(device_object): "device code"})
        details = (kernels, seconds)
        entry = tools.cache.store(self._key(tools, launches), data, Dependencies(), details)
        return Loadable(entry.path, *details)

    def _key(self, tools: Toolchain, launches: Mapping[str, Launches]) -> str:
        what = ("loadable", self.module_id, self.settings, launches)
        return digest(*what, tools.identity, tools.processor, compiler_fingerprint())

    def _compile(
        self, tools: Toolchain, output: DeviceOutput, launches: Mapping[str, Launches]
    ) -> tuple[bytes, tuple[KernelReport, ...], float]:
        job = device_job(tools, self.settings, self.module_id, output, launches)
        with device_compiler() as compiler:
            compiler.pass_names()  # waits for the imports, which a later compile does not repeat
            started = time.perf_counter()
            try:
                result = compiler.compile(self.ir_text, job)
            except CompileError as error:
                raise _naming_strings(error) from None
        return result.output, result.kernels, time.perf_counter() - started


def _naming_strings(error: CompileError) -> CompileError:
    """Source given as a string is compiled from a file in the cache, whose name means nothing."""
    return CompileError(re.sub(r"\S*shard-\w/\w+\.data", _STRING_NAME, str(error)))
