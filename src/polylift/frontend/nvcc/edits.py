"""A diagnostic of clang at its place in a source, an edit there, and ways to find its extent."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_PUNCTUATION = re.compile(
    rb"""(?s)//[^\n]*|/\*.*?\*/|"(?:[^"\\]|\\.)*"|(?<!\w)'(?:[^'\\]|\\.)*'|([][(){},;])"""
)


@dataclass(frozen=True, order=True)
class Edit:
    file: str
    start: int
    end: int
    replacement: bytes


@dataclass(frozen=True)
class Diagnostic:
    file: str
    text: bytes  # of the whole file
    offset: int
    message: str
    notes: list[Diagnostic] = field(default_factory=list)

    def noted(self, opening: str) -> list[Diagnostic]:
        return [note for note in self.notes if note.message.startswith(opening)]

    def match(self, pattern: bytes) -> re.Match[bytes] | None:
        return re.compile(pattern).match(self.text, self.offset)

    def spelling(self) -> Diagnostic:
        """Where the token is written: in a macro's body, if it comes from one."""
        place = self
        for note in self.notes:
            if not note.message.startswith("expanded from macro"):
                break
            # For a macro's argument, the notes point at the parameter instead.
            if note.match(rb"\W"):
                place = note
        return place

    def insert(self, offset: int, text: bytes) -> Edit:
        return Edit(self.file, offset, offset, text)

    @property
    def in_system_header(self) -> bool:
        return self.file.startswith(("/usr/include/", "/usr/lib/"))


def outer_punctuation(text: bytes, start: int) -> Iterator[tuple[int, bytes]]:
    """The commas and semicolons outside brackets, then the bracket that closes around `start`."""
    depth = 0
    for match in _PUNCTUATION.finditer(text, start):
        if not (mark := match[1]):
            continue
        if depth == 0 and mark not in b"([{":
            yield match.start(), mark
        depth += (mark in b"([{") - (mark in b")]}")
        if depth < 0:
            return


def end_of_brackets(text: bytes, inside: int) -> int | None:
    """Just after the bracket that closes around this place."""
    return next((at + 1 for at, mark in outer_punctuation(text, inside) if mark in b")]}"), None)


def start_of_qualified_name(text: bytes, name: int) -> int:
    """From the `f` of `space::Box<T>::f` back to `space`."""
    start = name
    while (before := text[:start].rstrip()).endswith(b"::"):
        start = start_of_name(text, len(before) - 2)
    return start


def start_of_name(text: bytes, end: int) -> int:
    """From the end of `Box<T>` back to its start."""
    before, depth = text[:end].rstrip(), 0
    while before and (depth or before.endswith(b">")):
        depth += before.endswith(b">") - before.endswith(b"<")
        before = before[:-1].rstrip()
    start = len(before)
    while text[start - 1 : start].replace(b"_", b"a").isalnum():
        start -= 1
    return start


def start_of_callee(text: bytes, name: int) -> int:
    """From the `f` of `list[i].first()->f` back to `list`."""
    start = start_of_qualified_name(text, name)
    while (before := text[:start].rstrip()).endswith((b".", b"->")):
        before = before.removesuffix(b".").removesuffix(b"->").rstrip()
        depth = 0
        while before and (depth or before.endswith((b")", b"]"))):
            depth += before.endswith((b")", b"]")) - before.endswith((b"(", b"["))
            before = before[:-1]
        start = len(before)
        if not before[-1:].isspace():
            start = start_of_qualified_name(text, start_of_name(text, start))
    return start
