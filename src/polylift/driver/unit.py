"""Compile one source, through the cache.

For a CUDA source three things start together: clang on the device half, clang on the host half,
and the device compiler's imports. The host's IR is scanned for block sizes; then the device
compiler works while clang turns the host's IR into an object, and the two objects are merged.
Each run of clang is cached apart, so a build with another strategy or coarsening repeats none.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import cast

from polylift.diagnostics import CompileError
from polylift.driver import dependencies, jobs, system_compiler
from polylift.driver.clang_runs import ClangRuns, checked, with_module_id
from polylift.driver.dependencies import digest
from polylift.driver.device_job import DeviceJob, DeviceOutput, KernelReport, Launches
from polylift.driver.linking.objects import assemble, merge_objects, whole_output
from polylift.driver.options import Settings, Source
from polylift.driver.standards import with_newer_standard
from polylift.driver.toolchain import Toolchain, compiler_fingerprint, scratch_folder
from polylift.frontend.clang import Outcome, ir_text

_HOST_OUTPUT_FLAGS = {"obj": ["-c"], "llvm": ["-S", "-emit-llvm"], "asm": ["-S"]}
_SHOWN = ("mlir", "report")  # what host code gives only for its rescheduled nests

_Built = tuple[bytes, str, tuple[KernelReport, ...]]  # content, warnings, kernels
_Build = Callable[[Path], _Built]  # given a scratch folder, where it leaves clang's *.d files
_Rescheduled = tuple[bytes | None, str, tuple[KernelReport, ...]]


@dataclass(frozen=True)
class Product:
    path: Path  # in the cache
    warnings: str
    files: tuple[str, ...]  # the source and every header that it read
    kernels: tuple[KernelReport, ...] = ()


@dataclass
class Unit:
    tools: Toolchain
    settings: Settings
    source: Source
    dump_after: frozenset[str] = frozenset()

    def compile(self, output: DeviceOutput) -> Product:
        """Of a CUDA source, "obj" holds both halves, and the other outputs the device's."""
        language = self.source.language
        if language == "cuda" and self.settings.gpu:
            from polylift.driver.gpu.unit import compile_for_gpu

            return compile_for_gpu(self, output)
        ways = {"cuda": self._compile_cuda, "cl": self._compile_opencl, "mlir": self._compile_mlir}
        shows_nests = self.settings.loops and output in _SHOWN
        if language not in ways and output not in _HOST_OUTPUT_FLAGS and not shows_nests:
            raise CompileError.at(None, f"{self.source.path}: only kernels give {output}")
        return self._cached(output, partial(ways.get(language, self._compile_host), output))

    def device_ir(self, compiles: bool = True) -> Product:
        """The device half as clang writes it. A caller that `compiles` it soon needs a compiler."""

        def build(scratch: Path) -> _Built:
            from polylift.driver.worker import start_device_compiler

            if compiles:
                start_device_compiler()
            outcome = self._runs_here.device_half(self.settings, scratch / "device.d")
            return outcome.output, checked(outcome), ()

        return self._cached("device-ir", build)

    def host_object(self) -> Product:
        """The host half of a CUDA source, alone. It has no module id yet."""

        def build(scratch: Path) -> _Built:
            host = self._host_ir(self._runs, self.settings, scratch / "host.d")
            warnings = checked(host)
            faster, remarks, nests = self._rescheduled_half(self._runs, "obj", scratch)
            code = assemble(self.tools, self.settings, faster or host.output, scratch)
            return code, warnings + remarks.replace(warnings, "", 1), nests

        return self._cached("host-object", build)

    def launches(self) -> Mapping[str, Launches]:
        """What the host half of a CUDA source reveals about its kernels' block sizes."""
        from polylift.frontend.launches import scan_launches

        with scratch_folder() as scratch:
            settings = _revealing_constants(self.settings)
            host = self._host_ir(self._runs_here, settings, scratch / "host.d")
        checked(host)
        return scan_launches(ir_text(host.output))

    def linked_kernels(self) -> Sequence[KernelReport]:
        """Those that are compiled for the CPU only by the link, as Fortran's are."""
        return ()

    def modules(self) -> dict[str, bytes]:
        """The .mod files that the source gives, by name. Only Fortran has any."""
        return {}

    def module_id(self, files: Sequence[str]) -> str:
        """What tells its device half from all others in a program, given the files that it read.

        A project may hold one text under one name twice, beside different headers.
        """
        headers = dependencies.users_text(files[1:])
        return "m" + digest(self.source, self._content, headers, self.settings.for_clang())

    def preprocess(self) -> tuple[bytes, str]:
        """The text that the host compiler sees, and the warnings."""
        if self.source.language == "mlir":
            return self._content, ""
        command = [*self._runs.host_command(self.settings), "-E", self.source.operand]
        outcome = with_newer_standard(self.tools.run)(command)
        return outcome.output, checked(outcome)

    def list_files(self) -> tuple[str, ...]:
        """The source and its headers, found without compiling."""
        if self.source.language == "mlir":
            return (self.source.path,)
        runs = self._runs
        halves = {"host.d": runs.host_command(self.settings)}
        if self.source.language == "cuda":
            halves["kernels.d"] = runs.device_command(self.settings)
        with scratch_folder() as scratch:
            flags = ("-E", "-o", os.devnull)
            checked(*(runs.run(half, scratch / rule, *flags) for rule, half in halves.items()))
            return dependencies.files_read(self.source.path, scratch)

    @cached_property
    def _content(self) -> bytes:
        try:
            return Path(self.source.path).read_bytes()
        except OSError as error:
            raise CompileError.at(None, f"{self.source.path}: {error.strerror}") from None

    @property
    def _runs(self) -> ClangRuns:
        return ClangRuns(self.tools, self.tools.clang, self.source)

    @property
    def _runs_here(self) -> ClangRuns:
        return ClangRuns(self.tools, self.tools.machine_clang, self.source)

    def _cached(self, kind: str, build: _Build) -> Product:
        started = time.time_ns()
        tools, settings, source = self.tools, self.settings, self.source
        what: tuple[object, ...] = (kind, source, self._content, settings, Path.cwd())
        if settings.gpu and source.language in ("cl", "mlir"):
            from polylift.driver.gpu.vendor_tools import GpuTools

            what += (GpuTools.find(settings.gpu).identity,)
        key = digest(*what, tools.identity, tools.processor, compiler_fingerprint())
        entry = None if self.dump_after else tools.cache.lookup(key)
        if not entry:
            with scratch_folder() as scratch:
                data, warnings, kernels = build(scratch)
                files = dependencies.files_read(source.path, scratch)
            warnings += jobs.tuning_messages(tools, settings, kernels, kind)
            lasting = dependencies.of_source(files, settings, started)
            entry = tools.cache.store(key, data, lasting, (warnings, files, kernels))
        return Product(entry.path, *entry.details)

    def _shared(self, kind: str, run: Callable[[Path], Outcome], rule: Path) -> Outcome:
        """A run of clang, cached for the builds that differ only in how kernels are compiled."""

        def build(scratch: Path) -> _Built:
            if not (outcome := run(scratch / "half.d")).succeeded:
                raise _RefusedError(outcome)
            return outcome.output, outcome.messages, ()

        try:
            product = Unit(self.tools, self.settings.for_clang(), self.source)._cached(kind, build)
        except _RefusedError as refused:
            return cast("Outcome", refused.args[0])
        dependencies.write_rule(rule, product.files)
        return Outcome(True, product.path.read_bytes(), product.warnings)

    def _host_ir(self, runs: ClangRuns, settings: Settings, rule: Path) -> Outcome:
        kind = f"host-half {runs.clang.triple} {settings.for_clang()}"
        return self._shared(kind, partial(runs.host_half, settings), rule)

    def _job(
        self, output: DeviceOutput, scratch: Path, launches: Mapping[str, Launches]
    ) -> DeviceJob:
        """Once clang has run."""
        module_id = self.module_id(dependencies.files_read(self.source.path, scratch))
        what = (module_id, output, launches, self.dump_after)
        return jobs.device_job(self.tools, self.settings, *what)

    def _check_dumps(self, known: Sequence[str]) -> None:
        from polylift.driver.nests.host_code import STAGES

        of_nests = {*STAGES, "errors"} if self.settings.loops else set()
        jobs.check_pass_names(self.dump_after - of_nests, known)

    def _compile_host(self, output: DeviceOutput, scratch: Path) -> _Built:
        result, flags = scratch / "host", _HOST_OUTPUT_FLAGS.get(output, [])
        run = partial(self._runs.run, self._runs.host_command(self.settings), scratch / "host.d")
        code, remarks, nests = self._rescheduled(run, output, flags)
        if code is not None:
            return code, remarks, nests
        outcome = run(*flags, "-o", str(result))
        if not outcome.succeeded and output == "obj":
            outcome = self._with_system_compiler(scratch / "host.d", result) or outcome
        warnings = checked(outcome)
        return result.read_bytes(), warnings + remarks, nests

    def _with_system_compiler(self, rule: Path, result: Path) -> Outcome | None:
        if not (command := system_compiler.command(self.tools, self.settings, self.source)):
            return None
        outcome = self._runs.run(command, rule, "-c", "-o", str(result))
        messages = outcome.messages + system_compiler.notice(self.source)
        return replace(outcome, messages=messages) if outcome.succeeded else None

    def _rescheduled(
        self, run: Callable[..., Outcome], output: str, flags: Sequence[str]
    ) -> _Rescheduled:
        """The host code with faster loop nests, or None if it has none."""
        if not self.settings.loops:
            return None, "", ()
        from polylift.driver.nests.host_code import reschedule

        source, dump_after = self.source, self.dump_after
        return reschedule(self.tools, self.settings, source, run, output, flags, dump_after)

    def _rescheduled_half(self, runs: ClangRuns, output: str, scratch: Path) -> _Rescheduled:
        """Likewise, of a CUDA source, as IR. The other outputs show only its kernels."""
        if output not in ("obj", "report"):
            return None, "", ()
        run = partial(runs.host_half, self.settings, scratch / "nests")
        return self._rescheduled(run, output, _HOST_OUTPUT_FLAGS["llvm"])

    def _compile_cuda(self, output: DeviceOutput, scratch: Path) -> _Built:
        from concurrent.futures import ThreadPoolExecutor

        from polylift.driver.worker import device_compiler
        from polylift.frontend.launches import scan_launches

        tools, settings = self.tools, self.settings
        runs = self._runs if output == "obj" else self._runs_here
        with device_compiler() as compiler, ThreadPoolExecutor() as pool:
            scanned = host = pool.submit(self._host_ir, runs, settings, scratch / "host.d")
            if (revealing := _revealing_constants(settings)) != settings:
                scanned = pool.submit(self._host_ir, runs, revealing, scratch / "scan")
            half = partial(runs.device_half, settings)
            device = self._shared(f"device-half {runs.clang.triple}", half, scratch / "device.d")
            warnings = checked(device, host.result())
            faster, remarks, nests = self._rescheduled_half(runs, output, scratch)
            warnings += remarks.replace(warnings, "", 1)
            if output == "obj":
                host_ir = faster or host.result().output
                assembled = pool.submit(assemble, tools, settings, host_ir, scratch)
            if self.dump_after:
                self._check_dumps(compiler.pass_names())
            job = self._job(output, scratch, scan_launches(ir_text(scanned.result().output)))
            result = compiler.compile(ir_text(device.output), job)
        code = result.output
        if output == "obj":
            code = merge_objects(tools, code, with_module_id(assembled.result(), job.module_id))
        return code, warnings, result.kernels + nests

    def _compile_opencl(self, output: DeviceOutput, scratch: Path) -> _Built:
        from polylift.driver.worker import device_compiler

        with device_compiler() as compiler:
            outcome = self._runs.device_half(self.settings, scratch / "device.d")
            warnings, text = checked(outcome), ir_text(outcome.output)
            job = self._job(output, scratch, {})
            if job.target != "cpu":
                jobs.check_gpu_pass_names(compiler, job, "lower-opencl")
            elif self.dump_after:
                self._check_dumps(["lower-opencl", *compiler.pass_names()])
            result = compiler.compile_opencl(text, jobs.with_builtins(self.tools, job, text))
        return result.output, warnings, result.kernels

    def _compile_mlir(self, output: DeviceOutput, scratch: Path) -> _Built:
        from polylift.driver.worker import device_compiler

        job = self._job(output, scratch, {})
        with device_compiler() as compiler:
            if self.dump_after:
                names = f"lower-opencl,{compiler.pipeline_text('auto', True)}"
                names += "" if job.target == "cpu" else f",{compiler.gpu_pipeline_text(job)}"
                self._check_dumps(names.split(","))
            text = self._content.decode(errors="replace")
            result = compiler.compile_mlir(text, self.source.path, job)
        warnings = "" if output == "report" else result.warnings
        return whole_output(self.tools, result, output), warnings, result.kernels + result.nests


class _RefusedError(Exception):
    """Carries clang's `Outcome` past the cache, so that both halves' errors are shown together."""


def _revealing_constants(settings: Settings) -> Settings:
    """The nearest settings under which a block size reaches its launch as a constant."""
    level = settings.optimisation if settings.optimisation in (None, "2", "3") else None
    flags = [f for f in settings.host_flags if not f.startswith(("-fno-inline", "-fsanitize"))]
    return replace(settings, optimisation=level, host_flags=flags)
