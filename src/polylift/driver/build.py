"""Carry out a command line: compile its sources, link them, and write what was asked for."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar, cast

from polylift.diagnostics import CompileError
from polylift.driver.cache import Entry
from polylift.driver.dependencies import escape_for_make, is_system_header
from polylift.driver.device_job import DeviceOutput, KernelReport
from polylift.driver.fortran import linking as fortran_linking
from polylift.driver.gpu import device_link
from polylift.driver.linking import carried_runtime, libraries, link, nvidia_libraries
from polylift.driver.linking.objects import merge_objects
from polylift.driver.options import Options, Source, UsageError
from polylift.driver.outputs import STANDARD_OUTPUT, write_output
from polylift.driver.spellings import tables
from polylift.driver.spellings.targets import check_output
from polylift.driver.toolchain import Toolchain
from polylift.driver.unit import Product, Unit
from polylift.frontend.clang import check

T = TypeVar("T")

# Of the files that are written when there is no -o. Other text goes to standard output.
_SUFFIXES = {"obj": ".o", "asm-file": ".s", "spirv": ".spv"}
_SUFFIXES |= {"ptx-file": ".ptx", "cubin": ".cubin", "hsaco": ".hsaco"}


class Build:
    def __init__(self, options: Options) -> None:
        files = [item for item in options.inputs if _is_file(item)]
        if not files:
            raise UsageError("no input files")
        self.paths = [item.path if isinstance(item, Source) else item for item in files]
        for path in self.paths:
            if not Path(path).exists() or Path(path).is_dir():
                problem = "is a folder" if Path(path).is_dir() else "no such file"
                raise CompileError.at(None, f"{path}: {problem}")
        self.options = options
        self.tools = Toolchain.find(options.settings.march, options.verbose)
        dump_after = frozenset(options.dump_after)
        self.units = [Unit(self.tools, options.settings, s, dump_after) for s in options.sources]
        if any(source.is_fortran for source in options.sources):
            from polylift.driver.fortran.unit import with_fortran

            self.units = with_fortran(self.units)

    def executable(self) -> Path:
        """The linked program, in the cache."""
        self._check_has_program()
        entry = link.link_cached(self.tools, *self._link_arguments())
        _warn(entry.details)
        return entry.path

    def kernels(self) -> list[KernelReport]:
        languages = ("cuda", "cl", "mlir", *(("c", "c++") if self.options.settings.loops else ()))
        units = [unit for unit in self.units if unit.source.language in languages]
        fortran = self._compile("report", [u for u in self.units if u.source.is_fortran])
        gpu = self.options.settings.gpu
        alone = len(units) == 1 and gpu and gpu.vendor == "nvidia"  # PTX may use what it lacks
        products = self._compile("report", [u for u in units if alone or not self._is_deferred(u)])
        own = [kernel for product in (*products, *fortran) for kernel in product.kernels]
        return own if alone else own + self.linked_kernels()

    def linked_kernels(self, output: DeviceOutput = "report") -> list[KernelReport]:
        """Fortran's kernels are compiled when they are linked, and with -rdc a GPU's too."""
        units = list(filter(self._is_deferred, self.units))
        fortran = [unit for unit in self.units if unit.source.is_fortran and output == "obj"]
        if not self.options.settings.gpu:
            return [kernel for unit in fortran for kernel in unit.linked_kernels()]
        return list(self._link_halves(units + fortran, output).details) if units + fortran else []

    def _is_deferred(self, unit: Unit) -> bool:
        settings = self.options.settings
        return bool(settings.gpu) and settings.relocatable and unit.source.language == "cuda"

    def write_outputs(self) -> None:
        """Nothing is written until everything has been built."""
        suffix = Path(self.options.output or "").suffix
        kind = self.options.emit or tables.OUTPUT_SUFFIXES.get(suffix, "exe")
        kind = self._for_target(kind)
        if kind == "exe":
            self._check_has_program()
        whole: dict[str, tuple[str, Callable[[], bytes]]] = {
            "exe": ("a.out", self._linked),
            "shared": ("a.out", lambda: self._linked("-shared")),
            "archive": ("a.a", self._archive),
            "relocatable": ("a.o", self._relocatable),
            "device-link": ("a_dlink.o", self._device_link),
        }
        if kind in whole:
            default, build = whole[kind]
            name = self._output_name(default)
            write_output(name, build(), executable=kind in ("exe", "shared"))
            self._write_modules()
            return
        if not self.units:
            raise UsageError("no source files to compile")
        if self._links_device_code(kind):
            name = self._output_name(self._beside(self.units[0], _SUFFIXES.get(kind, "")))
            linked = self._link_halves(self.units, cast("DeviceOutput", kind))
            write_output(name, linked.path.read_bytes())
            return
        if self.options.output and len(self.units) > 1:
            raise UsageError("-o names one file, but several sources each give one")
        for name, data in self._separate_outputs(kind):
            write_output(name, data)
        if kind == "obj":
            self._write_modules()

    def _write_modules(self) -> None:
        """One that has not changed keeps its time, so that make leaves its users alone."""
        for name, data in (item for unit in self.units for item in unit.modules().items()):
            path = Path(self.options.module_folder, name)
            if not path.is_file() or path.read_bytes() != data:
                write_output(str(path), data)

    def _for_target(self, kind: str) -> str:
        check_output(self.options.settings, kind.removesuffix("-file"))
        gpu, sources = self.options.settings.gpu, self.options.sources
        languages = {source.language for source in sources}
        only_kernels = len(sources) == len(self.paths) and languages <= {"cl", "mlir"}
        if gpu and only_kernels and kind in ("exe", "obj") and not self._has_tensors():
            return gpu.outputs[0].replace("ptx", "ptx-file")
        return kind

    def _has_tensors(self) -> bool:
        """Such MLIR, before `sparsify` or after, has host code that launches its kernels."""
        texts = (unit.preprocess()[0] for unit in self.units if unit.source.language == "mlir")
        found = rb'(?m)^(?:(?!//).)*(\btensor\s*<|"polylift\.launch")'
        return any(re.search(found, text) for text in texts)

    def _check_has_program(self) -> None:
        sources = self.options.sources
        if len(sources) == len(self.paths) and all(each.language == "cl" for each in sources):
            raise CompileError.at(
                None,
                f"{sources[0].path}: OpenCL kernels alone are not a program",
                "launch them with Python's polylift.compile, or build with -c or --target=spirv64",
            )

    def _separate_outputs(self, kind: str) -> list[tuple[str, bytes]]:
        """The outputs of the stages that give one file a source."""
        rule = self.options.make_rule
        if kind.startswith("preprocessed"):
            texts = [unit.preprocess() for unit in self.units]
            _warn("".join(warnings for _, warnings in texts))
            files = [self._beside(unit, ".cu.cpp.ii") for unit in self.units]
            names = files if kind == "preprocessed-file" else [STANDARD_OUTPUT] * len(files)
            return [(self._output_name(n), t) for n, (t, _) in zip(names, texts, strict=True)]
        if kind == "make-rule":
            rules = [self._rule(self._beside(unit, ".o"), unit.list_files()) for unit in self.units]
            return [(rule.file or self._output_name(STANDARD_OUTPUT), b"".join(rules))]
        suffix = _SUFFIXES.get(kind)
        names = [
            self._output_name(self._beside(unit, suffix) if suffix else STANDARD_OUTPUT)
            for unit in self.units
        ]
        products = self._compile(cast("DeviceOutput", kind.removesuffix("-file")), self.units)
        outputs = []
        for name, product in zip(names, products, strict=True):
            if rule.wanted:
                beside = f"{os.path.splitext(name)[0]}.d"
                outputs.append((rule.file or beside, self._rule(name, product.files)))
            path = self._for_any_linker(product.path) if kind == "obj" else product.path
            outputs.append((name, path.read_bytes()))
        return outputs

    def _for_any_linker(self, made: Path) -> Path:
        return carried_runtime.with_runtime(self.tools, self.options.settings, made)

    def _beside(self, unit: Unit, suffix: str) -> str:
        return os.path.join(self.options.output_folder or "", Path(unit.source.path).stem + suffix)

    def _output_name(self, default: str) -> str:
        name = self.options.output or default
        if Path(name).is_file() and any(Path(name).samefile(path) for path in self.paths):
            raise UsageError(f"the output '{name}' would overwrite an input")
        return name

    def _rule(self, target: str, files: Sequence[str]) -> bytes:
        rule = self.options.make_rule
        folders = self.options.settings.header_folders
        system = tuple(os.path.join(folder, "") for flag, folder in folders if flag == "-isystem")
        source, *headers = files
        if not rule.system_headers:
            headers = [h for h in headers if not is_system_header(h) and not h.startswith(system)]
        source, *headers = map(escape_for_make, [source, *headers])
        targets = " ".join(rule.targets) or escape_for_make(target)
        lines = [f"{targets}: " + " \\\n  ".join([source, *headers])]
        if rule.phony_headers:
            lines += [f"{header}:" for header in headers]
        return os.fsencode("\n".join(lines) + "\n")

    def _compile(self, output: DeviceOutput, units: Sequence[Unit]) -> list[Product]:
        # Dumps of several sources would interleave.
        workers = 1 if self.options.dump_after else len(os.sched_getaffinity(0))
        products = _map(lambda unit: unit.compile(output), units, workers)
        _warn("".join(product.warnings for product in products))
        if units and self.options.settings.loops:
            from polylift.driver.nests.host_code import check_schedules_used

            nests = [nest for product in products for nest in product.kernels]
            check_schedules_used(self.options.settings.loops, nests)
        return products

    def _link_arguments(self, *flags: str) -> tuple[list[str], dict[str, str]]:
        """The linker's arguments, and the source that each object among them came from."""
        products = self._compile("obj", self.units)
        if self.options.make_rule.wanted and products:
            target = self.options.output or "a.out"
            rules = b"".join(self._rule(target, product.files) for product in products)
            write_output(self.options.make_rule.file or f"{os.path.splitext(target)[0]}.d", rules)
        objects = [str(product.path) for product in products]
        names = dict(zip(objects, (unit.source.path for unit in self.units), strict=True))
        runtime = libraries.runtime_object(self.tools)
        names[str(runtime)] = "polylift's runtime"
        remaining = iter(objects)
        inputs = [next(remaining) if isinstance(i, Source) else i for i in self.options.inputs]
        added, for_gpu = device_link.device_objects(self.tools, self.options.settings, inputs)
        gpu_runtime = [libraries.gpu_runtime_object(self.tools)] if for_gpu else []
        names |= dict.fromkeys(map(str, (*added, *gpu_runtime)), "polylift's GPU code")
        dumps = frozenset(self.options.dump_after)
        fortran = fortran_linking.additions(self.tools, self.options.settings, inputs, dumps)
        called = nvidia_libraries.link_arguments(self.tools, self.options.settings, inputs, for_gpu)
        arguments = [*flags, *inputs, *map(str, added), *fortran, *called]
        return link.with_runtime(runtime, arguments, *gpu_runtime), names

    def _linked(self, *flags: str) -> bytes:
        data, warnings, _ = link.link(self.tools, *self._link_arguments(*flags))
        _warn(warnings)
        return data

    def _archive(self) -> bytes:
        compiled = zip(self.units, self._compile("obj", self.units), strict=True)
        members = [
            (Path(self._beside(unit, ".o")).name, self._for_any_linker(made.path))
            for unit, made in compiled
        ]
        given = [Path(i) for i in self.options.inputs if isinstance(i, str) and _is_file(i)]
        return link.archive(self.tools, members + [(path.name, path) for path in given])

    def _relocatable(self) -> bytes:
        paths = [self._for_any_linker(made.path) for made in self._compile("obj", self.units)]
        paths += [Path(i) for i in self.options.inputs if isinstance(i, str) and _is_file(i)]
        return merge_objects(self.tools, *map(Path.read_bytes, paths))

    def _links_device_code(self, kind: str) -> bool:
        """Whether the output is the GPU code of all the sources together."""
        settings = self.options.settings
        relocatable = settings.relocatable or any(unit.source.is_fortran for unit in self.units)
        if not (settings.gpu and relocatable and kind in settings.gpu.outputs):
            return False
        only_cuda = all(u.source.language == "cuda" or u.source.is_fortran for u in self.units)
        several = len(self.units) > 1 and self.options.output is not None
        return only_cuda and (several or kind in ("hsaco", "spirv"))

    def _link_halves(self, units: Sequence[Unit], kind: DeviceOutput) -> Entry:
        settings, halves = self.options.settings, []
        for unit in units:
            front = replace(unit, settings=settings.for_front_end())
            product = front.device_ir()
            _warn(product.warnings)
            module_id = front.module_id(product.files)
            halves.append(device_link.DeviceHalf.of(settings, module_id, product.path))
        return device_link.link_halves(self.tools, settings, halves, kind)

    def _device_link(self) -> bytes:
        """nvcc's step. Only GPU code built with -rdc is unfinished; without any, it is empty."""
        inputs = [str(product.path) for product in self._compile("obj", self.units)]
        inputs += [item for item in self.options.inputs if isinstance(item, str)]
        for path in device_link.device_objects(self.tools, self.options.settings, inputs)[0]:
            return self._for_any_linker(path).read_bytes()
        outcome = self.tools.run(self.tools.clang.command("-x", "c", "-c", os.devnull, "-o-"))
        check(outcome)
        return outcome.output


def _is_file(item: Source | str) -> bool:
    return isinstance(item, Source) or not item.startswith("-")


def _map(function: Callable[[Unit], T], units: Sequence[Unit], workers: int) -> list[T]:
    if len(units) < 2:
        return [function(unit) for unit in units]
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(workers)
    try:
        return list(pool.map(function, units))
    finally:
        pool.shutdown(cancel_futures=True)


def _warn(text: str) -> None:
    sys.stderr.write(text)
    sys.stderr.flush()
