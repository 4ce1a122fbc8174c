"""Run clang on one source, or on one half of a CUDA source. Nothing here is cached.

Each run lists the files that it read in a `rule`, as for make.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from polylift.diagnostics import CompileError
from polylift.driver import commands
from polylift.driver.options import Settings, Source, UsageError
from polylift.driver.precompiled import precompiled_header
from polylift.driver.standards import with_newer_standard
from polylift.driver.toolchain import Toolchain
from polylift.frontend.clang import Clang, Outcome, check
from polylift.frontend.opencl.flags import name_missing_features

AS_IR = ("-S", "-emit-llvm", "-o-")
# A module's id depends on the headers, which are not known until clang has run. It is as long.
_NO_ID_YET = b"polylift:module-id-to-be-replaced\0"


def run_clang(tools: Toolchain, source: Source, command: Sequence[str]) -> Outcome:
    """Clang runs again for as long as what it refuses is something that nvcc takes."""
    run = with_newer_standard(tools.run)
    if source.language != "cuda":
        return run(command)
    from polylift.frontend.nvcc.dialect import run_with_repairs

    return run_with_repairs(run, command)


@dataclass(frozen=True)
class ClangRuns:
    tools: Toolchain
    clang: Clang
    source: Source

    def run(self, command: Sequence[str], rule: Path, *flags: str) -> Outcome:
        listing = ("-MD", "-MF", str(rule), "-MT", "unit")
        return run_clang(self.tools, self.source, [*command, *listing, *flags, self.source.operand])

    def host_command(self, settings: Settings) -> list[str]:
        if self.source.language == "cl":  # it has one half
            return self.device_command(settings)
        return commands.host_command(self.clang, self.tools, settings, self.source)

    def device_command(self, settings: Settings) -> list[str]:
        return commands.device_command(self.clang, self.tools, settings, self.source)

    def device_half(self, settings: Settings, rule: Path) -> Outcome:
        """As LLVM IR text, and so is the next."""
        if self.source.language == "cl":
            outcome = self.run(self.device_command(settings), rule, *AS_IR)
            return replace(outcome, messages=name_missing_features(outcome.messages))
        return self._half(self.device_command, settings, rule)

    def host_half(self, settings: Settings, rule: Path, *flags: str) -> Outcome:
        """Its object finds no kernels until it has been through `with_module_id`."""
        (identity := rule.with_suffix(".id")).write_bytes(_NO_ID_YET)
        fat_binary = ("-Xclang", "-fcuda-include-gpubinary", "-Xclang", str(identity))
        return self._half(self.host_command, settings, rule, *fat_binary, *flags)

    def _half(
        self,
        command_for: Callable[[Settings], list[str]],
        settings: Settings,
        rule: Path,
        *flags: str,
    ) -> Outcome:
        header = precompiled_header(self.tools, settings, command_for)
        return self.run(command_for(settings), rule, *header, *flags, *AS_IR)


def with_module_id(host_object: bytes, module_id: str) -> bytes:
    """The object of a host half, with the id by which it asks the runtime for its device half."""
    given = module_id.encode() + b"\0"
    assert len(given) == len(_NO_ID_YET)
    return host_object.replace(_NO_ID_YET, given)


def checked(*outcomes: Outcome) -> str:
    """Clang's warnings. Among its errors, those that are not the source's fault say so."""
    try:
        return check(*outcomes)
    except CompileError as error:
        text = str(error)
        if flag := re.search(r"^(?:polylift: )?error: ((unknown|invalid|unsupported) .*)", text):
            raise UsageError(flag[1]) from None
        raise
