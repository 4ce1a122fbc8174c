"""Build device code alone into a shared object, for a process that launches its kernels itself."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from polylift.diagnostics import CompileError
from polylift.driver.dependencies import Dependencies, digest
from polylift.driver.device_job import DeviceOutput, DeviceResult, KernelReport, Launches
from polylift.driver.gpu.vendor_tools import GpuTools
from polylift.driver.jobs import device_job, with_builtins
from polylift.driver.linking import link
from polylift.driver.linking.libraries import gpu_runtime_object, runtime_object
from polylift.driver.linking.objects import whole_output
from polylift.driver.nests.host_code import check_schedules_used
from polylift.driver.options import Settings, Source
from polylift.driver.toolchain import Toolchain, compiler_fingerprint, scratch_folder
from polylift.driver.unit import Unit
from polylift.driver.worker import device_compiler, start_device_compiler
from polylift.frontend.clang import ir_text
from polylift.signature import Signature
from polylift.sparsifier.mlir.signatures import TensorSignature

# -Bsymbolic: NVIDIA's runtime may be in the process too, under the same names.
_LINK_FLAGS = ("-shared", "-Wl,-Bsymbolic,-z,defs,-u,__polylift_rt_launch")
_GPU_LINK_FLAGS = ("-Wl,-u,__polylift_rt_gpu_launch",)
_STRING_NAME = "<code>"


class Loadable(NamedTuple):
    path: Path
    kernels: tuple[KernelReport, ...]
    compile_seconds: float
    functions: tuple[Signature, ...] = ()
    warnings: str = ""


class GpuObject(NamedTuple):
    path: Path  # of a host object that holds the code, and leaves the CUDA API alone
    kernels: tuple[KernelReport, ...]
    code: bytes
    functions: tuple[Signature, ...] = ()  # of MLIR with tensors, which launch their own kernels
    warnings: str = ""


@dataclass(frozen=True)
class DeviceCode:
    """The device half of a source, which no later edit of the source or its headers affects."""

    ir_text: str
    settings: Settings
    mlir_name: str = ""  # if the text is MLIR and not LLVM IR, what errors call it
    libraries: tuple[str, ...] = ()  # arguments for the linker
    is_opencl: bool = False

    @staticmethod
    def from_mlir(
        path: str | None, code: str, settings: Settings, libraries: tuple[str, ...]
    ) -> DeviceCode:
        """The file's text, or else the string."""
        try:
            text = Path(path).read_text(errors="replace") if path else code
        except OSError as error:
            raise CompileError.at(None, f"{path}: {error.strerror}") from None
        return DeviceCode(text, settings, path or _STRING_NAME, libraries)

    @staticmethod
    def from_file(path: str, settings: Settings, language: str) -> tuple[DeviceCode, str]:
        """The code, and clang's warnings."""
        unit = Unit(Toolchain.find(settings.march), settings, Source(path, language))
        if unit.source.is_fortran:
            from polylift.driver.fortran.unit import FortranUnit

            unit = FortranUnit(unit.tools, settings, Source(path, "cuda-fortran"))
        product = unit.device_ir()
        text = ir_text(product.path.read_bytes())
        return DeviceCode(text, settings, is_opencl=language == "cl"), product.warnings

    @staticmethod
    def from_string(text: str, settings: Settings, language: str) -> tuple[DeviceCode, str]:
        path = string_as_file(text, settings)
        try:
            code, warnings = DeviceCode.from_file(path, settings, language)
        except CompileError as error:
            raise CompileError(naming_strings(str(error))) from None
        return code, warnings.replace(path, _STRING_NAME)

    @cached_property
    def module_id(self) -> str:
        return "m" + digest(self.ir_text)

    def has_variables(self) -> bool:
        return self.has_mutable_variables() or " externally_initialized " in self.ir_text

    def has_mutable_variables(self) -> bool:
        """Whether kernels can keep state between launches: in global memory, address space 1."""
        if self.mlir_name:
            return ".global" in self.ir_text
        defined = r"(?m)^@\S+ = (?!extern)[\w ]*addrspace\(1\) (externally_initialized )?global "
        return re.search(defined, self.ir_text) is not None

    def emit(self, output: DeviceOutput) -> bytes:
        code = self
        if output == "spirv":
            code = replace(self, settings=replace(self.settings, target="spirv64"))
        return code._compile(Toolchain.find(self.settings.march), output, {})[0]

    def build_for_gpu(self) -> GpuObject:
        tools = Toolchain.find(self.settings.march)
        assert self.settings.gpu is not None
        key = digest(self._key(tools, {}), GpuTools.find(self.settings.gpu).identity)
        if not (entry := tools.cache.lookup(key)):
            whole, result, _ = self._compile(tools, "obj", {})
            functions = tuple(f for f in result.functions if isinstance(f, TensorSignature))
            loaded = result.image.code if result.image else b""
            details = (result.kernels, loaded, functions, result.warnings)
            code = whole if functions else result.output
            entry = tools.cache.store(key, code, Dependencies(), details)
        return GpuObject(entry.path, *entry.details)

    def link_for_gpu(self) -> Path:
        tools, code = Toolchain.find(self.settings.march), str(self.build_for_gpu().path)
        arguments = link.with_runtime(
            runtime_object(tools), [*_LINK_FLAGS, *_GPU_LINK_FLAGS, code], gpu_runtime_object(tools)
        )
        return link.link_cached(tools, arguments, {code: "device code"}).path

    def cached(self, launches: Mapping[str, Launches]) -> Loadable | None:
        tools = Toolchain.find(self.settings.march)
        entry = None if self.libraries else tools.cache.lookup(self._key(tools, launches))
        return Loadable(entry.path, *entry.details) if entry else None

    def build(self, launches: Mapping[str, Launches]) -> Loadable:
        if loadable := self.cached(launches):
            return loadable
        tools = Toolchain.find(self.settings.march)
        start_device_compiler()
        runtime = runtime_object(tools)
        code, result, seconds = self._compile(tools, "obj", launches)
        with scratch_folder() as scratch:
            device_object = scratch / "device.o"
            device_object.write_bytes(code)
            arguments = link.with_runtime(
                runtime, [*_LINK_FLAGS, str(device_object), *self.libraries]
            )
            data, _, _ = link.link(tools, arguments, {str(device_object): "device code"})
        details = (result.kernels, seconds, result.functions, result.warnings)
        lasting = None if self.libraries else Dependencies()  # the key does not know them
        entry = tools.cache.store(self._key(tools, launches), data, lasting, details)
        return Loadable(entry.path, *details)

    def _key(self, tools: Toolchain, launches: Mapping[str, Launches]) -> str:
        what = ("loadable", self.module_id, self.mlir_name, self.settings, launches)
        return digest(*what, tools.identity, tools.processor, compiler_fingerprint())

    def _compile(
        self, tools: Toolchain, output: DeviceOutput, launches: Mapping[str, Launches]
    ) -> tuple[bytes, DeviceResult, float]:
        job = device_job(tools, self.settings, self.module_id, output, launches)
        job = replace(job, registers=False, relocatable=job.relocatable and not self.settings.gpu)
        job = with_builtins(tools, job, self.ir_text) if self.is_opencl else job
        with device_compiler() as compiler:
            compiler.pass_names()  # waits for the imports, which a later compile does not repeat
            started = time.perf_counter()
            try:
                if self.mlir_name:
                    result = compiler.compile_mlir(self.ir_text, self.mlir_name, job)
                elif self.is_opencl:
                    result = compiler.compile_opencl(self.ir_text, job)
                else:
                    result = compiler.compile(self.ir_text, job)
            except CompileError as error:
                raise CompileError(naming_strings(str(error))) from None
        check_schedules_used(self.settings.loops if self.mlir_name else None, result.nests)
        return whole_output(tools, result, output), result, time.perf_counter() - started


def string_as_file(text: str, settings: Settings) -> str:
    data = text.encode(errors="surrogateescape")
    cache = Toolchain.find(settings.march).cache
    return str(cache.build_once("string", digest("string", data), lambda: data))


def naming_strings(messages: str) -> str:
    """Source given as a string is compiled from a file in the cache, whose name means nothing."""
    return re.sub(r"\S*shard-\w/\w+\.data", _STRING_NAME, messages)
