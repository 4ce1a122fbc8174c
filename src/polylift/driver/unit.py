"""Compile one source, through the cache.

For a CUDA source three things start together: clang on the device half, clang on the host half,
and the device compiler's imports. The host's IR is scanned for block sizes; then the device
compiler works while clang turns the host's IR into an object, and the two objects are merged.
Each run of clang is cached apart, so a build with another strategy or coarsening repeats none.
"""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

from polylift.diagnostics import NOT_FUSED, CompileError
from polylift.driver import commands, system_compiler
from polylift.driver.dependencies import Dependencies, digest, escape_for_make, read_make_rule
from polylift.driver.device_job import DeviceJob, DeviceOutput, DeviceResult, KernelReport, Launches
from polylift.driver.linking.libraries import (
    DEVELOPMENT_FILES_NOTE,
    device_services,
    math_library,
    special_math,
)
from polylift.driver.options import Settings, Source, UsageError
from polylift.driver.precompiled import precompiled_header
from polylift.driver.standards import with_newer_standard
from polylift.driver.toolchain import (
    SEARCH_PATH_VARIABLES,
    Toolchain,
    compiler_fingerprint,
    machine_triple,
    scratch_folder,
)
from polylift.driver.tuning import Tuning, device_name
from polylift.frontend import cccl
from polylift.frontend.clang import (
    RUNTIME_FOLDER,
    Clang,
    Outcome,
    check,
    embedded_folder,
    embedded_tool,
    ir_text,
)
from polylift.frontend.opencl.flags import name_missing_features
from polylift.frontend.relocatable import relocatable_host

if TYPE_CHECKING:
    from polylift.driver.worker import DeviceCompiler

_HOST_OUTPUT_FLAGS = {"obj": ["-c"], "llvm": ["-S", "-emit-llvm"], "asm": ["-S"]}
_SHOWN = ("mlir", "report")  # what host code gives only for its rescheduled nests
_SYSTEM_HEADER_FOLDERS = ("/usr/local/include", "/usr/include")

_Built = tuple[bytes, str, tuple[KernelReport, ...]]  # content, warnings, kernels
_Build = Callable[[Path], _Built]  # given a scratch folder, where it leaves clang's *.d files


@dataclass(frozen=True)
class Product:
    path: Path  # in the cache
    warnings: str
    files: tuple[str, ...]  # the source and every header that it read
    kernels: tuple[KernelReport, ...] = ()


def device_job(
    tools: Toolchain,
    settings: Settings,
    module_id: str,
    output: DeviceOutput,
    launches: Mapping[str, Launches],
    dump_after: frozenset[str] = frozenset(),
) -> DeviceJob:
    from polylift.driver.gpu.vendor_tools import GpuTools

    return DeviceJob(
        module_id=module_id,
        triple=tools.processor.triple,
        cpu=tools.processor.name,
        features=tools.processor.features,
        math_library=partial(math_library, tools),
        merge_objects=partial(merge_objects, tools),
        output=output,
        strategy=settings.strategy,
        relocatable=settings.relocatable,
        launches=launches,
        dump_after=dump_after,
        loops=settings.loops,
        target=settings.target,
        debug=settings.debug,
        tuning=tuning_for(tools, settings),
        gpu_tools=GpuTools.find(settings.gpu) if settings.gpu else None,
        fast_math=settings.fast_math,
        ptx=settings.ptx,
        services=partial(device_services, tools),
        special_math=partial(special_math, tools),
    )


def tuning_for(tools: Toolchain, settings: Settings) -> Tuning:
    return settings.tuning.on(device_name(settings.target, tools.processor.name))


def tuning_messages(
    tools: Toolchain, settings: Settings, kernels: Sequence[KernelReport], output: str
) -> str:
    """A report holds the remarks itself."""
    remarks = [remark for kernel in kernels for remark in kernel.remarks if output != "report"]
    return tuning_for(tools, settings).messages(remarks) if kernels else ""


def with_builtins(tools: Toolchain, job: DeviceJob, opencl_ir: str) -> DeviceJob:
    from polylift.driver.opencl.library import library_parts

    native = job.target == "spirv64"
    return job if native else replace(job, builtins=library_parts(tools, opencl_ir))


def whole_output(tools: Toolchain, result: DeviceResult, output: DeviceOutput) -> bytes:
    """The kernels' code and the host functions', in one file."""
    if output != "obj" or not (result.output and result.host_output):
        return result.output + result.host_output
    return merge_objects(tools, result.output, result.host_output)


def merge_objects(tools: Toolchain, *objects: bytes) -> bytes:
    with scratch_folder() as scratch:
        paths = [scratch / f"{number}.o" for number in range(len(objects))]
        for path, data in zip(paths, objects, strict=True):
            path.write_bytes(data)
        merged = scratch / "merged.o"
        check(tools.run([*embedded_tool("ld.lld"), "-r", *map(str, paths), "-o", str(merged)]))
        return merged.read_bytes()


def is_system_header(path: str) -> bool:
    return path.startswith(_system_folders())


@cache
def _system_folders() -> tuple[str, ...]:
    own = (f"{RUNTIME_FOLDER}/", f"{embedded_folder()}/")
    return (*own, "/usr/include/", "/usr/lib/", "/usr/local/include/")


@dataclass
class Unit:
    tools: Toolchain
    settings: Settings
    source: Source
    dump_after: frozenset[str] = frozenset()

    def compile(self, output: DeviceOutput) -> Product:
        """Of a CUDA source, "obj" holds both halves, and the other outputs the device's."""
        if self.source.language == "cl":
            return self._cached(output, partial(self._compile_opencl, output))
        if self.source.language == "cuda" and self.settings.gpu:
            from polylift.driver.gpu.unit import compile_for_gpu

            return compile_for_gpu(self, output)
        if self.source.language == "cuda":
            return self._cached(output, partial(self._compile_cuda, output))
        if self.source.language == "mlir":
            return self._cached(output, partial(self._compile_mlir, output))
        if output not in _HOST_OUTPUT_FLAGS and not (self.settings.loops and output in _SHOWN):
            raise CompileError.at(None, f"{self.source.path}: only kernels give {output}")
        return self._cached(output, partial(self._compile_host, output))

    def device_ir(self, compiles: bool = True) -> Product:
        """The device half as clang writes it. A caller that `compiles` it soon needs a compiler."""

        def build(scratch: Path) -> _Built:
            from polylift.driver.worker import start_device_compiler

            if compiles:
                start_device_compiler()
            outcome = self._device_half(self._machine_clang, scratch)
            return outcome.output, _check(outcome), ()

        return self._cached("device-ir", build)

    def host_object(self) -> Product:
        """The host half of a CUDA source, alone."""

        def build(scratch: Path) -> _Built:
            host = self._host_ir(self.tools.clang, self.settings, scratch / "host.d")
            run = partial(self._host_half, self.tools.clang, self.settings, scratch / "nests")
            warnings = _check(host)
            faster, remarks, nests = self._rescheduled(run, "obj", _HOST_OUTPUT_FLAGS["llvm"])
            code = self._assemble(faster or host.output, scratch).read_bytes()
            return code, warnings + remarks.replace(warnings, "", 1), nests

        return self._cached("host-object", build)

    def launches(self) -> Mapping[str, Launches]:
        """What the host half of a CUDA source reveals about its kernels' block sizes."""
        from polylift.frontend.launches import scan_launches

        with scratch_folder() as scratch:
            settings = _revealing_constants(self.settings)
            host = self._host_ir(self._machine_clang, settings, scratch / "host.d")
        _check(host)
        return scan_launches(ir_text(host.output))

    def linked_kernels(self) -> Sequence[KernelReport]:
        """Those that are compiled for the CPU only by the link, as Fortran's are."""
        return ()

    def modules(self) -> dict[str, bytes]:
        """The .mod files that the source gives, by name. Only Fortran has any."""
        return {}

    @property
    def module_id(self) -> str:
        return "m" + digest(self.source, self._content, _for_clang(self.settings))

    def preprocess(self) -> tuple[bytes, str]:
        """The text that the host compiler sees, and the warnings."""
        if self.source.language == "mlir":
            return self._content, ""
        outcome = self.tools.run([*self._host_command(self.tools.clang), "-E", self._operand])
        return outcome.output, _check(outcome)

    def list_files(self) -> tuple[str, ...]:
        """The source and its headers, found without compiling."""
        if self.source.language == "mlir":
            return (self.source.path,)
        halves = [self._host_command(self.tools.clang)]
        if self.source.language == "cuda":
            halves.append(self._device_command(self.tools.clang))
        with scratch_folder() as scratch:
            rules = [scratch / f"{number}.d" for number in range(len(halves))]
            runs = zip(halves, rules, strict=True)
            _check(*(self._clang(half, rule, "-E", "-o", os.devnull) for half, rule in runs))
            return self._files_read(scratch)

    @cached_property
    def _content(self) -> bytes:
        try:
            return Path(self.source.path).read_bytes()
        except OSError as error:
            raise CompileError.at(None, f"{self.source.path}: {error.strerror}") from None

    @property
    def _kernel_dumps(self) -> frozenset[str]:
        from polylift.driver.nests.host_code import STAGES

        return self.dump_after - {*STAGES, "errors"} if self.settings.loops else self.dump_after

    @property
    def _operand(self) -> str:
        path = self.source.path
        return f"./{path}" if path.startswith(("-", "@")) else path

    @property
    def _machine_clang(self) -> Clang:
        """Device code is the same on every architecture, and this one's headers are installed."""
        return Clang(self.tools.clang.program, machine_triple())

    def _host_command(self, clang: Clang) -> list[str]:
        if self.source.language == "cl":  # it has one half
            return self._device_command(clang)
        return commands.host_command(clang, self.tools, self.settings, self.source)

    def _device_command(self, clang: Clang) -> list[str]:
        return commands.device_command(clang, self.settings, self.source)

    def _clang(self, command: Sequence[str], rule: Path, *flags: str) -> Outcome:
        listing = ("-MD", "-MF", str(rule), "-MT", "unit")
        whole = [*command, *listing, *flags, self._operand]
        run = with_newer_standard(self.tools.run)
        if self.source.language != "cuda":
            return run(whole)
        from polylift.frontend.nvcc.dialect import run_with_repairs

        return run_with_repairs(run, whole)

    def _device_half(self, clang: Clang, scratch: Path) -> Outcome:
        if self.source.language == "cl":
            command = self._device_command(clang)
            outcome = self._clang(command, scratch / "device.d", "-S", "-emit-llvm", "-o-")
            return replace(outcome, messages=name_missing_features(outcome.messages))
        command_for = partial(commands.device_command, clang, source=self.source)
        return self._half(command_for, self.settings, scratch / "device.d")

    def _host_half(self, clang: Clang, settings: Settings, rule: Path, *flags: str) -> Outcome:
        command_for = partial(commands.host_command, clang, self.tools, source=self.source)
        (identity := rule.with_suffix(".id")).write_bytes(self.module_id.encode() + b"\0")
        fat_binary = ("-Xclang", "-fcuda-include-gpubinary", "-Xclang", str(identity))
        return self._half(command_for, settings, rule, *fat_binary, *flags)

    def _host_ir(self, clang: Clang, settings: Settings, rule: Path) -> Outcome:
        def run(scratch: Path) -> Outcome:
            return self._host_half(clang, settings, scratch / "host.d")

        return self._shared(f"host-half {clang.triple} {_for_clang(settings)}", run, rule)

    def _shared(self, kind: str, run: Callable[[Path], Outcome], rule: Path) -> Outcome:
        """A run of clang, cached for the builds that differ only in how kernels are compiled."""

        def build(scratch: Path) -> _Built:
            if not (outcome := run(scratch)).succeeded:
                raise _RefusedError(outcome)
            return outcome.output, outcome.messages, ()

        try:
            product = Unit(self.tools, _for_clang(self.settings), self.source)._cached(kind, build)
        except _RefusedError as refused:
            return cast("Outcome", refused.args[0])
        rule.write_bytes(os.fsencode("unit: " + " ".join(map(escape_for_make, product.files))))
        return Outcome(True, product.path.read_bytes(), product.warnings)

    def _half(
        self,
        command_for: Callable[[Settings], list[str]],
        settings: Settings,
        rule: Path,
        *flags: str,
    ) -> Outcome:
        """One half of a CUDA source, as LLVM IR text."""
        header = precompiled_header(self.tools, settings, command_for)
        done = self._clang(command_for(settings), rule, *header, *flags, "-S", "-emit-llvm", "-o-")
        if newer := cccl.standard_for(done.messages, settings.cxx_standard):
            return self._half(command_for, replace(settings, cxx_standard=newer), rule, *flags)
        return done

    def _cached(self, kind: str, build: _Build) -> Product:
        started = time.time_ns()
        tools, source = self.tools, self.source
        if self.settings.gpu and source.language in ("cl", "mlir"):
            from polylift.driver.gpu.vendor_tools import GpuTools

            kind += repr(GpuTools.find(self.settings.gpu).identity)
        what = (kind, source, self._content, self.settings, Path.cwd())
        key = digest(*what, tools.identity, tools.processor, compiler_fingerprint())
        entry = None if self.dump_after else tools.cache.lookup(key)
        if not entry:
            with scratch_folder() as scratch:
                data, warnings, kernels = build(scratch)
                files = self._files_read(scratch)
            warnings += tuning_messages(tools, self.settings, kernels, kind)
            dependencies = self._dependencies(files, started)
            entry = tools.cache.store(key, data, dependencies, (warnings, files, kernels))
        return Product(entry.path, *entry.details)

    def _files_read(self, scratch: Path) -> tuple[str, ...]:
        rules = [os.fsdecode(rule.read_bytes()) for rule in sorted(scratch.glob("*.d"))]
        headers = [path for rule in rules for path in read_make_rule(rule)]
        # Clang lists the source as it respells it, and the empty source of a precompiled header.
        others = (os.path.normpath(self.source.path), os.devnull)
        headers = [path for path in headers if os.path.normpath(path) not in others]
        return (self.source.path, *dict.fromkeys(headers))

    def _dependencies(self, files: Sequence[str], started: int) -> Dependencies | None:
        own = [path for path in files if not is_system_header(path)]
        try:
            text = b"\n".join(Path(path).read_bytes() for path in own)
        except OSError:
            return None
        if re.search(rb"\b__(DATE|TIME|TIMESTAMP)__\b|\.incbin\b", text):
            return None
        folders = [
            ".",  # where -include looks first
            *(os.path.dirname(path) or "." for path in own),
            *(folder for _, folder in self.settings.header_folders),
            *(f for name in SEARCH_PATH_VARIABLES for f in os.environ.get(name, "").split(":")),
            *_SYSTEM_HEADER_FOLDERS,
        ]
        probed = re.findall(rb'(?:#\s*include|__has_include\s*\()\s*[<"]([^>"\n]+)', text)
        return Dependencies.record(files, folders, started, map(os.fsdecode, probed))

    def _compile_host(self, output: str, scratch: Path) -> _Built:
        result, flags = scratch / "host", _HOST_OUTPUT_FLAGS.get(output, [])
        run = partial(self._clang, self._host_command(self.tools.clang), scratch / "host.d")
        code, remarks, nests = self._rescheduled(run, output, flags)
        if code is not None:
            return code, remarks, nests
        outcome = run(*flags, "-o", str(result))
        if not outcome.succeeded and output == "obj":
            outcome = self._with_system_compiler(scratch / "host.d", result) or outcome
        warnings = _check(outcome)
        return result.read_bytes(), warnings + remarks, nests

    def _with_system_compiler(self, rule: Path, result: Path) -> Outcome | None:
        if not (command := system_compiler.command(self.tools, self.settings, self.source)):
            return None
        outcome = self._clang(command, rule, "-c", "-o", str(result))
        messages = outcome.messages + system_compiler.notice(self.source)
        return replace(outcome, messages=messages) if outcome.succeeded else None

    def _rescheduled(
        self, run: Callable[..., Outcome], output: str, flags: Sequence[str]
    ) -> tuple[bytes | None, str, tuple[KernelReport, ...]]:
        """The host code with faster loop nests, or None if it has none."""
        shows_kernels = self.source.language == "cuda" and output not in ("obj", "report")
        if not self.settings.loops or shows_kernels:
            return None, "", ()
        from polylift.driver.nests.host_code import reschedule

        source, dump_after = self.source, self.dump_after
        return reschedule(self.tools, self.settings, source, run, output, flags, dump_after)

    def _compile_cuda(self, output: DeviceOutput, scratch: Path) -> _Built:
        from concurrent.futures import ThreadPoolExecutor

        from polylift.driver.worker import device_compiler
        from polylift.frontend.launches import scan_launches

        tools = self.tools
        clang = tools.clang if output == "obj" else self._machine_clang
        module_id = self.module_id
        revealing = _revealing_constants(self.settings)

        with device_compiler() as compiler, ThreadPoolExecutor() as pool:
            scanned = host = pool.submit(self._host_ir, clang, self.settings, scratch / "host.d")
            if revealing != self.settings:
                scanned = pool.submit(self._host_ir, clang, revealing, scratch / "scan")
            half = partial(self._device_half, clang)
            device = self._shared(f"device-half {clang.triple}", half, scratch / "device.d")
            warnings = _check(device, host.result())
            run = partial(self._host_half, clang, self.settings, scratch / "nests")
            faster, remarks, nests = self._rescheduled(run, output, _HOST_OUTPUT_FLAGS["llvm"])
            warnings += remarks.replace(warnings, "", 1)
            if output == "obj":
                assembled = pool.submit(self._assemble, faster or host.result().output, scratch)
            if self.dump_after:
                _check_pass_names(self._kernel_dumps, compiler.pass_names())
            launches = scan_launches(ir_text(scanned.result().output))
            job = device_job(tools, self.settings, module_id, output, launches, self.dump_after)
            result = compiler.compile(ir_text(device.output), job)
            if output != "obj":
                return result.output, warnings, result.kernels + nests
            device_object, merged = scratch / "device.o", scratch / "merged.o"
            device_object.write_bytes(result.output)
            halves = (str(device_object), str(assembled.result()))
        check(tools.run([*embedded_tool("ld.lld"), "-r", *halves, "-o", str(merged)]))
        return merged.read_bytes(), warnings, result.kernels + nests

    def _compile_opencl(self, output: DeviceOutput, scratch: Path) -> _Built:
        from polylift.driver.worker import device_compiler

        job = device_job(self.tools, self.settings, self.module_id, output, {}, self.dump_after)
        with device_compiler() as compiler:
            outcome = self._device_half(self.tools.clang, scratch)
            warnings, text = _check(outcome), ir_text(outcome.output)
            if job.target != "cpu":
                check_gpu_pass_names(compiler, job, "lower-opencl")
            elif self.dump_after:
                _check_pass_names(self._kernel_dumps, ["lower-opencl", *compiler.pass_names()])
            result = compiler.compile_opencl(text, with_builtins(self.tools, job, text))
        return result.output, warnings, result.kernels

    def _compile_mlir(self, output: DeviceOutput, scratch: Path) -> _Built:
        from polylift.driver.nests.host_code import shown_remarks
        from polylift.driver.worker import device_compiler

        job = device_job(self.tools, self.settings, self.module_id, output, {}, self.dump_after)
        with device_compiler() as compiler:
            if self.dump_after:
                names = f"lower-opencl,{compiler.pipeline_text('auto', True)}"
                names += "" if job.target == "cpu" else f",{compiler.gpu_pipeline_text(job)}"
                _check_pass_names(self._kernel_dumps, names.split(","))
            text = self._content.decode(errors="replace")
            result = compiler.compile_mlir(text, self.source.path, job)
        remarks = "" if output == "report" else shown_remarks(result.nests)
        if output != "report" and job.target != "cpu":
            remarks += _host_work_warnings(result.nests)
        return whole_output(self.tools, result, output), remarks, result.kernels + result.nests

    def _assemble(self, host_ir: bytes, scratch: Path) -> Path:
        """Generate code for IR that is already optimised."""
        text = relocatable_host(host_ir) if self.settings.relocatable else host_ir
        level = commands.host_level(self.settings)
        flags = (level, "-ffp-contract=off", "-w", *self.settings.host_flags)
        # Instrumentation has been added once already.
        kept = [flag for flag in flags if not re.match(r"-f(sanitize|profile)|--coverage", flag)]
        command = self.tools.clang.command(*kept, "-Xclang", "-disable-llvm-passes", "-c")
        key = digest("assembled", text, command, self.tools.identity)
        # Inline assembly can read files that the key knows nothing of.
        lasting = None if re.search(rb"\.(incbin|include)\b", text) else Dependencies()
        if not (entry := self.tools.cache.lookup(key)):
            given, result = scratch / "host.ll", scratch / "host.o"
            given.write_bytes(text)
            check(self.tools.run([*command, str(given), "-o", str(result)]))
            entry = self.tools.cache.store(key, result.read_bytes(), lasting)
        return entry.path


class _RefusedError(Exception):
    """Carries clang's `Outcome` past the cache, so that both halves' errors are shown together."""


def _host_work_warnings(nests: Sequence[KernelReport]) -> str:
    left = (remark for nest in nests for remark in nest.remarks if remark.id == NOT_FUSED)
    return "".join(f"{r.location}: warning: this op {r.message} [{r.id}]\n" for r in left)


def _for_clang(settings: Settings) -> Settings:
    return replace(settings, strategy="auto", tuning=Tuning())


def _revealing_constants(settings: Settings) -> Settings:
    """The nearest settings under which a block size reaches its launch as a constant."""
    level = settings.optimisation if settings.optimisation in (None, "2", "3") else None
    flags = [f for f in settings.host_flags if not f.startswith(("-fno-inline", "-fsanitize"))]
    return replace(settings, optimisation=level, host_flags=flags)


def check_gpu_pass_names(compiler: DeviceCompiler, job: DeviceJob, *earlier: str) -> None:
    if job.dump_after:
        names = re.sub(r"\{.*?\}", "", compiler.gpu_pipeline_text(job)).split(",")
        _check_pass_names(job.dump_after, [*earlier, *names])


def _check_pass_names(wanted: frozenset[str], known: Sequence[str]) -> None:
    if unknown := sorted(wanted - {"all", "import", *known}):
        names = ", ".join(dict.fromkeys(known))
        raise UsageError(f"unknown pass '{unknown[0]}'; choose from all, import, {names}")


def _check(*outcomes: Outcome) -> str:
    """Clang's warnings. Among its errors, those that are not the source's fault say so."""
    try:
        return check(*outcomes)
    except CompileError as error:
        text = str(error)
        if flag := re.search(r"^(?:polylift: )?error: ((unknown|invalid|unsupported) .*)", text):
            raise UsageError(flag[1]) from None
        if re.search(r"'(bits/[-\w+]+\.h|c?std(io|lib)(\.h)?|cmath|new)' file not found", text):
            raise CompileError(f"{text}\nnote: {DEVELOPMENT_FILES_NOTE}") from None
        raise
