"""A function's loops, and the runs of them that have one way in and one way out."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from polylift.diagnostics import Location, Remark
from polylift.frontend import llvm_syntax as ll
from polylift.frontend.llvm_parser import parse_module
from polylift.frontend.nests.flow import Flow, Loop
from polylift.frontend.nests.helpers import Helpers
from polylift.frontend.nests.plain import LIFETIME, obstacle_in
from polylift.frontend.nests.text import (
    Body,
    Listing,
    is_debug_record,
    locals_in,
    result_of,
    spelled,
)

_ALLOCA = re.compile(r"  \S+ = alloca ")


class NotANestError(Exception):
    """The region stays as it is written, for the reasons in the remarks."""

    def __init__(self, *remarks: Remark) -> None:
        super().__init__(*remarks)
        self.remarks = remarks


def read_variables(listing: Listing) -> ll.Module:
    """The module's variables, without their initial values, which may be long."""
    kept = []
    for line in listing.preamble.split("\n"):
        if line.startswith("%"):
            kept.append(line)
        elif found := re.match(r"@.*? (?:global|constant) ([^ ]+)", line):
            kind = _balanced(line, found.start(1))
            debug = "".join(re.findall(r", !dbg !\d+", line)[:1])
            kept.append(f"{line[: found.start(1)]}{kind}{debug}")
    return parse_module("\n".join(kept))


def _balanced(line: str, start: int) -> str:
    """The type that starts there."""
    depth = 0
    for found in re.compile(r'"[^"]*"|[][{}<> ,]').finditer(line, start):
        depth += (found[0] in "[{<") - (found[0] in "]}>")
        if not depth and found[0] in " ,":
            return line[start : found.start()]
    return line[start:]


class HostFunction:
    """Its plain instructions are parsed. Any other is known by its name and its line alone."""

    def __init__(self, listing: Listing, body: Body, helpers: Helpers) -> None:
        self.listing, self.body, self._helpers = listing, body, helpers
        self.name = listing.debug.qualified_name(body.debug) or body.name
        self.flow = Flow(body.successors())
        self.lines = {
            label: [line for line in lines if not is_debug_record(line)]
            for label, lines in body.blocks.items()
        }
        self.home = {
            name: label
            for label, lines in self.lines.items()
            for name in filter(None, map(result_of, lines))
        }
        self.sealed: set[str] = set()  # blocks that a faster version may skip

    @cached_property
    def parsed(self) -> ll.Function:
        types = re.findall(r"(?m)^%.*", self.listing.preamble)
        text = [*types, "define void @f() {"]
        for label, lines in self.lines.items():
            text.append(f"{spelled(label, '')}:")
            for line in lines:
                readable = _ALLOCA.match(line) or not obstacle_in(self.listing, line)
                # The parser looks for the end of a switch on a line of its own.
                whole = "\n  ]".join(line.rsplit(" ]", 1)) if line.startswith("  switch") else line
                text.append(whole if readable else "  unreachable")
        return parse_module("\n".join([*text, "}"])).functions["f"]

    @cached_property
    def variables(self) -> dict[str, str]:
        """The debug record of each value that is a source variable's."""
        records = (
            line for own in self.body.blocks.values() for line in own if is_debug_record(line)
        )
        return (
            parse_module("\n".join(["define void @f() {", *records, "}"])).functions["f"].variables
        )

    @cached_property
    def definitions(self) -> dict[str, ll.Instruction]:
        return {made.name: made for own in self.parsed.blocks.values() for made in own if made.name}

    @cached_property
    def line_of(self) -> dict[ll.Instruction, str]:
        return {
            made: line
            for label, lines in self.lines.items()
            for made, line in zip(self.parsed.blocks[label], lines, strict=True)
        }

    @cached_property
    def users(self) -> dict[str, list[tuple[str, str]]]:
        """The block and the line of each use of a value."""
        found: dict[str, list[tuple[str, str]]] = {}
        for label, lines in self.lines.items():
            for line in lines:
                for name in locals_in(line)[bool(result_of(line)) :]:
                    found.setdefault(name, []).append((label, line))
        return found

    def place_of_line(self, line: str) -> Location | None:
        return self.listing.debug.location("".join(re.findall(r", !dbg (!\d+)", line)))

    def place(self, loop: Loop) -> Location:
        """Of the loop's keyword."""
        endings = [self.lines[label][-1] for label in (*loop.latches, loop.header)]
        nodes = (n for line in endings for n in re.findall(r"!llvm.loop (!\d+)", line))
        starts = (re.findall(r"!\d+", self.listing.metadata[node])[1:2] for node in nodes)
        places = [self.listing.debug.location(start[0]) for start in starts if start]
        places += [*map(self.place_of_line, endings), self.listing.debug.location(self.body.debug)]
        return next(filter(None, places), Location(""))

    def refusal(self, loop: Loop, message: str, line: str = "") -> NotANestError:
        place = self.place_of_line(line) or self.place(loop)
        return NotANestError(Remark("not-static-control", place, message))

    def check_shape(self, loop: Loop) -> None:
        """Raises unless the loop holds only plain instructions, and each of its loops one exit."""
        lines = (line for label in self.flow.in_order(loop.blocks) for line in self.lines[label])
        if odd := [line for line in lines if obstacle_in(self.listing, line)]:
            # Helpers are left as calls in a loop that has a worse one.
            line = next(
                (each for each in odd if not self._helpers.is_called(self.body, each)), odd[0]
            )
            raise self.refusal(loop, obstacle_in(self.listing, line), line)
        for inner in loop.walk():
            if len({target for _, target in self.flow.exits(inner)}) != 1:
                raise self.refusal(inner, "this loop has several exits, or none")
        entries = [p for p in self.flow.predecessors[loop.header] if p not in loop.blocks]
        leaving = self.flow.predecessors[self.flow.exits(loop)[0][1]]
        plain_entry = len(entries) == 1 and self.lines[entries[0]][-1].startswith("  br label")
        if not plain_entry or not loop.blocks.issuperset(leaving):
            raise self.refusal(loop, "this loop is entered or left by a jump")

    def between(self, first: Loop, second: Loop) -> list[str] | None:
        """The straight-line code that leads from one loop to the next, if it is plain."""
        flow, found = self.flow, [self.flow.exits(first)[0][1]]
        while True:
            lines, following = self.lines[found[-1]], flow.successors[found[-1]]
            # An array that comes to life here would not, if the region were skipped.
            if any(obstacle_in(self.listing, line) or f"@{LIFETIME}" in line for line in lines):
                return None
            if following == [second.header]:
                return found
            if len(following) != 1 or len(flow.predecessors[following[0]]) != 1:
                return None
            found.append(following[0])


@dataclass
class Region:
    """Loops that follow one another, each of which has passed `check_shape`."""

    function: HostFunction
    loops: Sequence[Loop]

    def __post_init__(self) -> None:
        function, flow = self.function, self.function.flow
        self.blocks = {label for loop in self.loops for label in loop.blocks}
        for pair in zip(self.loops, self.loops[1:], strict=False):
            self.blocks.update(function.between(*pair) or ())
        self.order = flow.in_order(self.blocks)
        self.header = self.loops[0].header
        self.preheader = flow.dominator[self.header]
        self.exit = flow.exits(self.loops[-1])[0][1]
        self.exit_phis = [i for i in function.parsed.blocks[self.exit] if i.opcode == "phi"]
        self.instructions = [i for label in self.order for i in function.parsed.blocks[label]]
        self.defined = {made.name: made for made in self.instructions if made.name}

    @property
    def place(self) -> Location:
        return self.function.place(self.loops[0])

    def refusal(self, message: str, made: ll.Instruction | None = None) -> NotANestError:
        line = self.function.line_of[made] if made else ""
        return self.function.refusal(self.loops[0], message, line)

    def is_used_outside(self, name: str) -> bool:
        """The phis of the exit count as inside."""
        return any(
            label not in self.blocks and not (label == self.exit and " = phi " in line)
            for label, line in self.function.users.get(name, ())
        )

    @cached_property
    def results(self) -> list[ll.Instruction]:
        """What the code after the region uses."""
        return [i for i in self.defined.values() if self.is_used_outside(i.name)] + self.exit_phis
