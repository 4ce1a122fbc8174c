"""A module of LLVM IR as lines that can be edited, whatever instructions they hold."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from functools import cached_property

from polylift.frontend.debug_info import DebugInfo
from polylift.frontend.llvm_lines import metadata_of
from polylift.frontend.llvm_tokens import bare

NAME = r'(?:"[^"]*"|[-\w.$]+)'
_LOCAL = re.compile(rf'(?<![%@])"[^"]*"|@{NAME}|(%{NAME})')
_CALL = re.compile(rf"  (?:%{NAME} = )?(?:\w*tail )?(?:call|invoke) (?:.*?([@%]{NAME})\()?")
_ATTACHMENTS = re.compile(r"(?:, ![\w.]+ !\d+)*$")
_TARGET = re.compile(rf"\blabel (%{NAME})")
_RESULT = re.compile(rf"  (%{NAME}) = ")


def spelled(name: str, sigil: str = "%") -> str:
    """The inverse of `bare`."""
    if re.fullmatch(r"\d+|[-a-zA-Z._][-\w.]*", name, re.ASCII):
        return sigil + name
    plain = (
        chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\{c:02X}" for c in os.fsencode(name)
    )
    return f'{sigil}"{"".join(plain)}"'


def locals_in(line: str) -> list[str]:
    """The values, labels and types that a line names."""
    return [bare(token) for token in _LOCAL.findall(line) if token]


def substitute(line: str, change: Callable[[str], str | None]) -> str:
    """Puts what `change` gives, if anything, in place of each local name."""
    return _LOCAL.sub(lambda found: (found[1] and change(bare(found[1]))) or found[0], line)


def result_of(line: str) -> str:
    found = _RESULT.match(line)
    return bare(found[1]) if found else ""


def callee_of(line: str) -> str | None:
    """None if the line is no call, and empty if what it calls has no name."""
    found = _CALL.match(line)
    return found and (bare(found[1]) if found[1] and found[1][0] == "@" else "")


def split_attachments(line: str) -> tuple[str, str]:
    """The instruction, and the metadata after it."""
    found = _ATTACHMENTS.search(line)
    assert found
    return line[: found.start()], found[0]


def is_debug_record(line: str) -> bool:
    return line.startswith("    #dbg_")


class Body:
    """A function's definition. An instruction that takes several lines is one item of its block."""

    def __init__(self, text: str) -> None:
        self.original = text
        self.header = text[: text.index("\n")]
        found = re.search(rf"(@{NAME})\(", self.header)
        assert found
        self.name = bare(found[1])
        self.words = self.header[: found.start()].split()
        self.debug = "".join(re.findall(r" !dbg (!\d+)", self.header))
        self.group = "".join(re.findall(r"\)[^()]* (#\d+)", self.header)[-1:])

    @cached_property
    def blocks(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        # An entry block without a label takes the number after those of the unnamed parameters.
        label = str(len(re.findall(r" %\d+[,)]", self.header)))
        for line in self.original.split("\n")[1:-1]:
            if not line.startswith(" "):
                label = bare(start[0]) if (start := re.match(NAME, line)) else label
            elif line.startswith(("    ", "  ]")) and not is_debug_record(line):
                found[label][-1] += f" {line.strip()}"
            else:
                found.setdefault(label, []).append(line)
        return found

    def successors(self) -> dict[str, list[str]]:
        return {
            label: [*dict.fromkeys(map(bare, _TARGET.findall(lines[-1])))]
            for label, lines in self.blocks.items()
        }

    def text(self) -> str:
        if "blocks" not in self.__dict__:
            return self.original
        lines = [self.header]
        for label, own in self.blocks.items():
            lines += [f"{spelled(label, '')}:", *own]
        return "\n".join([*lines, "}"])


class Listing:
    def __init__(self, text: str) -> None:
        self.bodies: dict[str, Body] = {}
        self._between: list[str] = []
        end = 0
        while (start := text.find("\ndefine ", end) + 1) > 0:
            self._between.append(text[end:start])
            end = text.index("\n}\n", start) + 2
            body = Body(text[start:end])
            self.bodies[body.name] = body
        self._between.append(text[end:])

    @property
    def preamble(self) -> str:
        """The target, the types and the variables."""
        return self._between[0]

    @cached_property
    def metadata(self) -> dict[str, str]:
        return metadata_of(self._between[-1])

    @cached_property
    def debug(self) -> DebugInfo:
        return DebugInfo(self.metadata)

    @cached_property
    def _groups(self) -> dict[str, str]:
        return dict(re.findall(r"(?m)^attributes (#\d+) = \{(.*)\}", self._between[-1]))

    def attributes(self, group: str) -> dict[str, str]:
        """One without a value has an empty one."""
        pairs = re.findall(r'("[^"]*"|\w+)(?:="([^"]*)")?', self._groups.get(group, ""))
        return {bare(key): value for key, value in pairs}

    def text(self) -> str:
        bodies = [*(body.text() for body in self.bodies.values()), ""]
        return "".join(part for pair in zip(self._between, bodies, strict=True) for part in pair)
