"""Accept what nvcc accepts and no flag makes clang accept, by editing a copy of the source.

Clang's diagnostics give each place, and repairs.py the edit. Clang then reads the edited
copies under the original names, and every line keeps its number. A source that needs no edit is
compiled once.
"""

from __future__ import annotations

import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from polylift.frontend.clang import INCLUDE_FOLDER, Outcome
from polylift.frontend.nvcc.edits import Diagnostic
from polylift.frontend.nvcc.repairs import edits_for

_ROUNDS = 8  # one edit can reveal the need for another
_FLAGS = (
    "-Wnvcc-compat",
    "-Wno-error=parentheses",  # for `a < b < c`
    *("-Wno-error=increment-bool", "-Wno-error=return-mismatch", "-Wno-error=static-float-init"),
)
# A call that cannot be resolved is then an error only in a function that this half runs. That is a
# last resort: it also hides such failures from SFINAE, which may pick another overload for it.
_DEFERRING = ("-fgpu-defer-diag", "-Xclang", "-fno-validate-pch")
_OVERLOAD_ERROR = re.compile(r"error: .*(no matching|no viable|ambiguous|deleted|invalid operands)")
_DIAGNOSTIC = re.compile(r"(?m)^(.+?):(\d+):(\d+): (error|warning|note): (.*)")
# Headers that would clash with other sources' names, and the messages that call for each.
_ON_DEMAND = {
    "polylift/texture_references.h": r"error: no template named '(texture|surface)'",
    "polylift/device_runtime.h": (
        r"error: kernel launch from __device__"
        r"|error: reference to __host__ function 'cuda\w+' in __(global|device)__"
        r"|error: no matching function for call to 'cuda\w+'\n(?:(?!.*: error: ).*\n)*?"
        r".*call to __host__ function from __(global|device)__"
    ),
}


@dataclass
class _Sources:
    edited: dict[str, bytes] = field(default_factory=dict)
    headers: set[str] = field(default_factory=set)

    def repair(self, messages: str) -> bool:
        """Make the edits that the messages call for, if any."""
        edits = edits_for(self._locate(messages))
        for edit in sorted(edits, reverse=True):
            text = self._read(edit.file)
            self.edited[edit.file] = text[: edit.start] + edit.replacement + text[edit.end :]
        wanted = {name for name, pattern in _ON_DEMAND.items() if re.search(pattern, messages)}
        is_new = wanted - self.headers
        self.headers |= wanted
        return bool(edits or is_new)

    def remapping_flags(self, folder: Path) -> Iterator[str]:
        for header in sorted(self.headers):
            yield from ("-include", header)
        for number, (file, text) in enumerate(self.edited.items()):
            copy = folder / str(number)
            copy.write_bytes(text)
            yield from ("-Xclang", "-remap-file", "-Xclang", f"{file};{copy}")

    def _read(self, file: str) -> bytes:
        return self.edited.get(file) or Path(file).read_bytes()

    def _locate(self, messages: str) -> list[Diagnostic]:
        """The errors and warnings in the user's files, each with its notes there."""
        found: list[Diagnostic] = []
        notes: list[Diagnostic] = []
        for file, line, column, kind, message in _DIAGNOSTIC.findall(messages):
            if kind != "note":
                notes = []
            if Path(file).is_file() and not Path(file).is_relative_to(INCLUDE_FOLDER):
                text = self._read(file)
                before = text.splitlines(keepends=True)[: int(line) - 1]
                offset = sum(map(len, before)) + int(column) - 1
                if kind == "note":
                    notes.append(Diagnostic(file, text, offset, message))
                else:
                    found.append(Diagnostic(file, text, offset, message, notes))
        return found


def run_with_repairs(run: Callable[[Sequence[str]], Outcome], command: Sequence[str]) -> Outcome:
    """Run clang on one half of a CUDA source."""
    outcome = _run_until_repaired(run, command)
    if outcome.succeeded or not _OVERLOAD_ERROR.search(outcome.messages):
        return outcome
    return _run_until_repaired(run, [*command, *_DEFERRING])


def _run_until_repaired(run: Callable[[Sequence[str]], Outcome], command: Sequence[str]) -> Outcome:
    command = [*command, *_FLAGS]
    outcome = first = run(command)
    # Some of the places are known only from warnings.
    probe = [*(flag for flag in command if flag != "-w"), "-ferror-limit=0"]
    if not outcome.succeeded and "-w" in command:
        outcome = run(probe)
    sources = _Sources()
    if not sources.repair(outcome.messages):
        return first
    with tempfile.TemporaryDirectory(prefix="polylift-") as folder:
        for _ in range(_ROUNDS):
            remapping = list(sources.remapping_flags(Path(folder)))
            outcome = run([*probe, *remapping])
            if not sources.repair(outcome.messages):
                break
        if first.succeeded and not outcome.succeeded:
            # Written for clang, which tells a host function from a device one of the same name.
            return run([*command, "-Wno-nvcc-compat"])
        return run([*command, *remapping]) if "-w" in command else outcome
