"""Errors and remarks, each tied to a place in the user's source."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Location:
    """A place in a source file. Line and column count from 1; 0 means unknown."""

    file: str
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        return ":".join([self.file, *(str(n) for n in (self.line, self.column) if n)])

    def excerpt(self) -> list[str]:
        """The source line with a caret under the column, or nothing if it cannot be read."""
        try:
            lines = Path(self.file).read_bytes().splitlines()
        except OSError:
            return []
        if not 0 < self.line <= len(lines):
            return []
        source = lines[self.line - 1]
        shown = [f"{self.line:5} | {source.decode(errors='replace')}"]
        if self.column:
            before = source[: self.column - 1].decode(errors="replace")
            indent = "".join(c if c == "\t" else " " for c in before)
            shown.append(f"      | {indent}^")
        return shown


@dataclass(frozen=True)
class Frame:
    """A place, and the source function that it is in, if that is known."""

    function: str
    place: Location


@dataclass(frozen=True)
class Remark:
    """Something that the compiler did or could not do. The `id` is stable across releases."""

    id: str
    location: Location | None
    message: str


def remark_lines(remarks: Iterable[Remark], severities: Mapping[str, str]) -> str:
    """What a command prints of the remarks whose `id` has a severity, such as "warning"."""
    lines = (
        f"{remark.location or 'polylift'}: {severity}: {remark.message} [{remark.id}]\n"
        for remark in remarks
        if (severity := severities.get(remark.id))
    )
    return "".join(dict.fromkeys(lines))


class Error(Exception):
    """The base of every error that polylift raises."""


class CompileError(Error):
    """A fault in the input, or a feature that is not supported. Its text is ready to show."""

    @classmethod
    def at(cls, location: Location | None, message: str, note: str = "") -> CompileError:
        lines = [f"{location or 'polylift'}: error: {message}"]
        if location:
            lines += location.excerpt()
        if note:
            lines.append(f"note: {note}")
        return cls("\n".join(lines))


class LaunchError(Error):
    """A launch was refused or failed."""


class InternalError(Error):
    """A bug in polylift, never in the input."""

    @staticmethod
    def describing(error: BaseException) -> str:
        """Another kind of exception says little without its class."""
        return (
            str(error) if isinstance(error, InternalError) else f"{type(error).__name__}: {error}"
        )
