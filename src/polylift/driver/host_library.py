"""Build a C or C++ source into a shared object, for a process that calls its functions itself."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from polylift.diagnostics import CompileError
from polylift.driver import commands
from polylift.driver.dependencies import Dependencies, digest
from polylift.driver.linking import link
from polylift.driver.linking.libraries import runtime_object
from polylift.driver.loadable import Loadable, naming_strings, string_as_file
from polylift.driver.nests.host_code import check_schedules_used, reschedule
from polylift.driver.options import Settings, Source
from polylift.driver.toolchain import Toolchain, compiler_fingerprint, scratch_folder
from polylift.driver.unit import Unit
from polylift.frontend.clang import Outcome, check, ir_text
from polylift.frontend.host_signatures import exported_signatures

_PREPROCESSED = {"c": "cpp-output", "c++": "c++-cpp-output"}
# Names and types come from the debug records, before any pass can drop them.
_AS_WRITTEN = ("-g", "-fstandalone-debug", "-O1", "-Xclang", "-disable-llvm-passes", "-w")


@dataclass(frozen=True)
class HostCode:
    """A preprocessed source, which no later edit of the source or its headers affects."""

    text: bytes
    language: str
    settings: Settings
    libraries: tuple[str, ...]  # arguments for the linker

    @staticmethod
    def read(
        path: str | None, code: str, language: str, settings: Settings, libraries: tuple[str, ...]
    ) -> tuple[HostCode, str]:
        """The file's code, or else the string's, and clang's warnings."""
        source = Source(path or string_as_file(code, settings), language)
        try:
            text, warnings = Unit(Toolchain.find(settings.march), settings, source).preprocess()
        except CompileError as error:
            raise CompileError(naming_strings(str(error))) from None
        return HostCode(text, language, settings, libraries), naming_strings(warnings)

    def emit(self, output: str) -> bytes:
        if output == "mlir" and not self.settings.loops:
            raise CompileError.at(None, "C and C++ give no mlir here", "use: polylift raise")
        flags = ("-S", "-emit-llvm") if output == "llvm" else ("-S",)
        return self._compile(Toolchain.find(self.settings.march), output, *flags)[0]

    def build(self) -> Loadable:
        tools = Toolchain.find(self.settings.march)
        key = digest("host", self, tools.identity, tools.processor, compiler_fingerprint())
        # The libraries may change, and the key does not know them.
        entry = None if self.libraries else tools.cache.lookup(key)
        if not entry:
            clang = partial(self._clang, tools)
            code, warnings = self._compile(tools, "obj", "-c")
            signatures = exported_signatures(ir_text(clang(*_AS_WRITTEN, "-S", "-emit-llvm")[0]))
            with scratch_folder() as scratch:
                (own := scratch / "host.o").write_bytes(code)
                arguments = ["-shared", "-Wl,-Bsymbolic,-z,defs", str(own), *self.libraries]
                arguments = link.with_runtime(runtime_object(tools), arguments)
                data, _, _ = link.link(tools, arguments, {str(own): "the source"})
            lasting = None if self.libraries else Dependencies()
            entry = tools.cache.store(key, data, lasting, ((), 0.0, signatures, warnings))
        return Loadable(entry.path, *entry.details)

    def _compile(self, tools: Toolchain, output: str, *flags: str) -> tuple[bytes, str]:
        """With its loop nests rescheduled, if that was asked for."""
        with self._as_file() as source:
            run, flags = partial(self._run, tools, source), (*flags, "-fPIC")
            settings = replace(self.settings, march=self.settings.march or "native")
            code, remarks, nests = reschedule(tools, settings, source, run, output, flags)
        if code is None:
            code, warnings = self._clang(tools, *flags)
            remarks = warnings + remarks
        check_schedules_used(settings.loops, nests)
        return code, naming_strings(remarks)

    def _clang(self, tools: Toolchain, *flags: str) -> tuple[bytes, str]:
        with self._as_file() as source:
            outcome = self._run(tools, source, *flags)
        try:
            return outcome.output, naming_strings(check(outcome))
        except CompileError as error:
            raise CompileError(naming_strings(str(error))) from None

    @contextmanager
    def _as_file(self) -> Iterator[Source]:
        with scratch_folder() as scratch:
            (path := scratch / "source").write_bytes(self.text)
            yield Source(str(path), self.language)

    def _run(self, tools: Toolchain, source: Source, *flags: str) -> Outcome:
        command = commands.host_command(tools.clang, tools, self.settings, source)
        command += [tools.processor.flag, "-fPIC", *flags, "-o-"]
        return tools.run([*command, "-x", _PREPROCESSED[self.language], source.path])
