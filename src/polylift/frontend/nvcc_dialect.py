"""Accept what nvcc accepts and no flag makes clang accept, by editing a copy of the source.

Clang's diagnostics give each place, so nothing is parsed here. Clang then reads the edited copies
under the original names, and every line keeps its number. A source that needs no edit is compiled
once.
"""

from __future__ import annotations

import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from polylift.frontend.clang import INCLUDE_FOLDER, Outcome

_ROUNDS = 4  # one edit can reveal the need for another
_FLAGS = ("-Wnvcc-compat",)
_DIAGNOSTIC = re.compile(r"(?m)^(.+?):(\d+):(\d+): (?:error|warning|note): (.*)")
_SPACES = r"(__host__ __device__|__host__|__device__) function"
_REDECLARED = re.compile(
    rf".*new declaration is {_SPACES}, old declaration is {_SPACES}"
    rf"|{_SPACES} '.*' cannot overload {_SPACES}"
)
_STORAGE = (
    b" __shared__ __attribute__((aligned(__alignof__(NAME__shape)),"
    b" aligned(__alignof__(*NAME__shape))))"
    b" __polylift::unconstructed<decltype(NAME__shape)> NAME__storage;"
    b" static auto &NAME = NAME__storage.value;"
)


@dataclass(frozen=True)
class _Diagnostic:
    file: str
    text: bytes  # of the whole file
    offset: int
    message: str


@dataclass(frozen=True, order=True)
class _Edit:
    file: str
    start: int
    end: int
    replacement: bytes


@dataclass
class _Sources:
    edited: dict[str, bytes] = field(default_factory=dict)

    def repair(self, messages: str) -> bool:
        """Make the edits that the messages call for, if any."""
        diagnostics = list(self._locate(messages))
        edits = {edit for rule in _RULES for found in diagnostics for edit in rule(found)}
        for new, old in pairwise(diagnostics):
            edits.update(_merge_execution_spaces(new, old))
        for edit in sorted(edits, reverse=True):
            text = self._read(edit.file)
            self.edited[edit.file] = text[: edit.start] + edit.replacement + text[edit.end :]
        return bool(edits)

    def remapping_flags(self, folder: Path) -> Iterator[str]:
        for number, (file, text) in enumerate(self.edited.items()):
            copy = folder / str(number)
            copy.write_bytes(text)
            yield from ("-Xclang", "-remap-file", "-Xclang", f"{file};{copy}")

    def _read(self, file: str) -> bytes:
        return self.edited.get(file) or Path(file).read_bytes()

    def _locate(self, messages: str) -> Iterator[_Diagnostic]:
        for file, line, column, message in _DIAGNOSTIC.findall(messages):
            if Path(file).is_file() and not Path(file).is_relative_to(INCLUDE_FOLDER):
                text = self._read(file)
                before = text.splitlines(keepends=True)[: int(line) - 1]
                yield _Diagnostic(file, text, sum(map(len, before)) + int(column) - 1, message)


def run_with_repairs(run: Callable[[Sequence[str]], Outcome], command: Sequence[str]) -> Outcome:
    """Run clang on one half of a CUDA source, again after each round of edits."""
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


def _skip_shared_constructor(found: _Diagnostic) -> Iterator[_Edit]:
    """`__shared__ Vec tile[64];` becomes a reference to storage of that type, never constructed.

    The declaration stays, as a pointer, only to name the type.
    """
    if not found.message.startswith("initialization is not supported for __shared__"):
        return
    if match := re.compile(rb"(\w+)(?=\s*[\[,;])[^;={]*;").match(found.text, found.offset):
        yield _Edit(found.file, *match.span(1), b"(*%s__shape)" % match[1])
        yield _Edit(found.file, match.end(), match.end(), _STORAGE.replace(b"NAME", match[1]))


def _drop_stray_unroll(found: _Diagnostic) -> Iterator[_Edit]:
    """`#pragma unroll` before something other than a loop is ignored."""
    if found.message.startswith("expected a for, while, or do-while loop to follow '#pragma unr"):
        pragmas = re.compile(rb"(?m)^[ \t]*#[ \t]*pragma[ \t]+unroll\b[^\n/]*")
        for match in list(pragmas.finditer(found.text, 0, found.offset))[-1:]:
            yield _Edit(found.file, *match.span(), b"")


def _drop_device_from_shared(found: _Diagnostic) -> Iterator[_Edit]:
    """A local `__device__ __shared__` variable is just `__shared__`."""
    refused = found.message.endswith("are not allowed on non-static local variables")
    if refused and re.compile(rb"__device__\s+__shared__").match(found.text, found.offset):
        yield _Edit(found.file, found.offset, found.offset + len("__device__"), b"")


def _drop_extern_shared_size(found: _Diagnostic) -> Iterator[_Edit]:
    """`extern __shared__ int a[4];` is dynamic shared memory, as `a[]` is."""
    if re.fullmatch(r"__shared__ variable '\w+' cannot be 'extern'", found.message):
        declarator = re.compile(rb"extern\b[^;\[]*\[([^\]\n]+)\]")
        start = found.text.rfind(b"extern", 0, found.offset + len("extern"))
        if start >= 0 and (match := declarator.match(found.text, start)):
            yield _Edit(found.file, *match.span(1), b"")


_RULES = (
    _skip_shared_constructor,
    _drop_stray_unroll,
    _drop_device_from_shared,
    _drop_extern_shared_size,
)


def _merge_execution_spaces(new: _Diagnostic, old: _Diagnostic) -> Iterator[_Edit]:
    """Declarations of a function share their qualifiers, where clang would see two functions.

    One without `__device__` follows the earlier one. Any other mix is for both host and device.
    """
    match = _REDECLARED.match(new.message)
    if not match or old.message != "previous declaration is here":
        return
    new_spaces, old_spaces = filter(None, match.groups())
    merged = old_spaces if new_spaces == "__host__" else "__host__ __device__"
    for place, spaces in ((new, new_spaces), (old, old_spaces)):
        if spaces != merged:
            start = _start_of_qualified_name(place.text, place.offset)
            yield _Edit(place.file, start, start, f" {merged} ".encode())


def _start_of_qualified_name(text: bytes, name: int) -> int:
    """From the `f` of `space::Box<T>::f` back to `space`."""
    start = name
    while (before := text[:start].rstrip()).endswith(b"::"):
        before = before[:-2].rstrip()
        depth = 0
        while before and (depth or before.endswith(b">")):
            depth += before.endswith(b">") - before.endswith(b"<")
            before = before[:-1].rstrip()
        start = len(before)
        while text[start - 1 : start].replace(b"_", b"a").isalnum():
            start -= 1
    return start
