"""Read schedules from a file: isl's union maps and schedule trees, and OpenScop.

A file may hold several, each for one nest. The comment that `polylift scop` prints above a model,
`# function, file:line`, says for which.
"""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import islpy as isl

from polylift.diagnostics import CompileError, Location
from polylift.polyhedral.scop import Scop

_Dim = isl.dim_type
_HEADING = re.compile(r"(?m)^# *(\S.*), (\S.*):(\d+) *$")
_ACCESSES = ("READ", "WRITE", "MAY_WRITE")


class ScheduleError(CompileError):
    """An imported schedule is refused."""


class MisfitError(Exception):
    """The schedule is not one for this model, which the message explains."""


class Heading(NamedTuple):
    function: str
    file: str
    line: int


@dataclass(frozen=True)
class Entry:
    place: Location  # in the schedule's file
    heading: Heading | None

    def maps(self, scop: Scop) -> list[isl.Map]:
        """Over the names of the model. Raises MisfitError."""
        raise NotImplementedError


def read_schedules(name: str, text: str) -> list[Entry]:
    is_openscop = "<OpenScop>" in text
    starts = [m.start() for m in re.finditer("<OpenScop>" if is_openscop else _HEADING, text)]
    if not is_openscop and (not starts or _without_comments(text[: starts[0]]).strip()):
        starts.insert(0, 0)
    entries: list[Entry] = []
    for start, end in zip(starts, [*starts[1:], len(text)], strict=True):
        own, line = text[start:end], text.count("\n", 0, start) + 1
        found = _HEADING.search(own.partition("CONTEXT")[0])
        heading = Heading(found[1], found[2], int(found[3])) if found else None
        reader = _read_openscop if is_openscop else _read_isl
        entries.append(reader(own, Location(name, line), heading))
    return entries


def _without_comments(text: str) -> str:
    return re.sub(r"#.*", "", text)


# isl's syntax.


@dataclass(frozen=True)
class _IslEntry(Entry):
    schedule: isl.UnionMap

    def maps(self, scop: Scop) -> list[isl.Map]:
        found: list[isl.Map] = []
        self.schedule.foreach_map(found.append)
        return found


def _read_isl(text: str, place: Location, heading: Heading | None) -> Entry:
    text = _without_comments(text)
    if found := re.search(r"(?m)^ *schedule *:=([^}]*\})", text):  # as `polylift scop` prints it
        text = re.sub(r"[^\n]", " ", text[: found.start(1)]) + found[1]
    start = len(text) - len(text.lstrip())
    first = Location(place.file, place.line + text.count("\n", 0, start))
    if not text.strip():
        raise ScheduleError.at(place, "there is no schedule here")
    is_tree = re.match(r"[\s{]*domain\s*:", text) is not None
    if not is_tree and (rest := re.match(r"[^}]*\}[\s;]*(?=[^\s;])", text)):
        line = place.line + text.count("\n", 0, rest.end())
        raise ScheduleError.at(Location(place.file, line), "there is text after the schedule")
    with suppress(isl.Error, TypeError, ValueError):
        return _IslEntry(
            first, heading, isl.Schedule(text).get_map() if is_tree else isl.UnionMap(text)
        )
    note = "expected a map such as [n] -> { S0[i, j] -> [j, i] }, a schedule tree, or OpenScop"
    what = "this schedule"
    if not is_tree and (piece := _faulty_piece(text)):
        first = Location(place.file, place.line + text.count("\n", 0, piece.start()))
        what = f"'{piece[0].strip()}'"
    raise ScheduleError.at(first, f"isl cannot read {what}", note)


def _faulty_piece(text: str) -> re.Match[str] | None:
    """isl does not say where a syntax error is, so each map of the union is tried alone."""
    start = text.find("{") + 1
    for piece in re.compile(r"[^\s;}][^;}]*").finditer(text, start) if start else ():
        try:
            isl.UnionMap(f"{text[:start]} {piece[0]} }}")
        except (isl.Error, TypeError, ValueError):
            return piece
    return None


# OpenScop.


class _Matrix(NamedTuple):
    outputs: int
    inputs: int
    locals: int
    parameters: int
    rows: list[list[int]]


class _Statement(NamedTuple):
    domain: list[_Matrix]
    scattering: list[_Matrix]
    counters: list[str]


@dataclass(frozen=True)
class _OpenScopEntry(Entry):
    parameters: list[str] | None
    statements: list[_Statement]

    def maps(self, scop: Scop) -> list[isl.Map]:
        if len(self.statements) > len(scop.statements):
            counts = len(self.statements), len(scop.statements)
            raise MisfitError("it has {} statements, and the nest only {}".format(*counts))
        names = list(scop.parameters) if self.parameters is None else self.parameters
        found = []
        for given, statement in zip(self.statements, scop.statements, strict=False):
            if given.domain[0].parameters != len(names):
                raise MisfitError(f"its parameters are not {', '.join(names) or 'absent'}")
            counters = [str(name) for name in statement.domain.get_var_names(_Dim.set)]
            rank = given.domain[0].outputs
            if rank < len(counters):
                raise MisfitError(f"{statement.name} has {len(counters)} counters, not {rank}")
            # Pluto puts the counters of its tiles before the statement's own.
            kept = list(range(rank - len(counters), rank))
            if len(given.counters) == rank and set(counters) <= set(given.counters):
                kept = [given.counters.index(name) for name in counters]
            instance = f"{statement.name}[{', '.join(f'x{k}' for k in kept)}]"
            extended = isl.Map(f"{{ {instance} -> [{', '.join(f'x{k}' for k in range(rank))}] }}")
            domain = _relation(given.domain, names).range()
            found.append(
                extended.intersect_range(domain).apply_range(_relation(given.scattering, names))
            )
        return found


def _relation(union: list[_Matrix], parameters: list[str]) -> isl.Map:
    pieces = []
    for matrix in union:
        outputs, inputs, hidden, given = (
            [f"{letter}{k}" for k in range(count)]
            for letter, count in zip("oilp", matrix[:4], strict=True)
        )
        columns = [*outputs, *inputs, *hidden, *given]
        tests = [
            " + ".join(
                [
                    *(f"({k}) * {x}" for k, x in zip(row[1:], columns, strict=False) if k),
                    f"({row[-1]})",
                ]
            )
            + (" >= 0" if row[0] else " = 0")
            for row in matrix.rows
        ]
        condition = re.sub(r"\((-?\d+)\)", r"\1", " and ".join(tests)) or "true"
        condition = f"exists ({', '.join(hidden)} : {condition})" if hidden else condition
        relation = f"[{', '.join(inputs)}] -> [{', '.join(outputs)}]"
        piece = isl.Map(f"[{', '.join(given)}] -> {{ {relation} : {condition} }}")
        for position, name in enumerate(parameters):
            piece = piece.set_dim_name(_Dim.param, position, name)
        pieces.append(piece)
    return reduce(isl.Map.union, pieces)


class _Lines:
    def __init__(self, text: str, place: Location) -> None:
        numbered = enumerate(_without_comments(text).split("\n"), place.line)
        self._lines = [(number, line.strip()) for number, line in numbered if line.strip()][::-1]
        self._file, self._number = place.file, place.line

    def error(self, wanted: str) -> CompileError:
        return ScheduleError.at(
            Location(self._file, self._number), f"malformed OpenScop: expected {wanted}"
        )

    def peek(self) -> str:
        return self._lines[-1][1] if self._lines else ""

    def take(self, wanted: str) -> str:
        if not self._lines:
            raise self.error(f"{wanted} after this line")
        self._number, line = self._lines.pop()
        return line

    def numbers(self, wanted: str, *counts: int) -> list[int]:
        words = self.take(wanted).split()
        if len(words) not in counts or not all(re.fullmatch(r"[-+]?[0-9]+", w) for w in words):
            raise self.error(wanted)
        return [int(word) for word in words]

    def tagged(self) -> tuple[str, list[str]]:
        """The name of an extension, and the lines inside it."""
        if not (found := re.fullmatch(r"<(\w+)>(.*)", self.take("an extension"))):
            raise self.error("an extension such as <body>")
        inside, closing = [found[2]], f"</{found[1]}>"
        while closing not in inside[-1]:
            inside.append(self.take(closing))
        inside[-1] = inside[-1].partition(closing)[0]
        return found[1], [line for line in inside if line.strip()]

    def relation(self, *kinds: str) -> tuple[str, list[_Matrix]]:
        if (kind := self.take(kinds[0])) not in kinds:
            raise self.error(" or ".join(kinds))
        count = self.numbers("a count", 1)[0] if len(self.peek().split()) == 1 else 1
        union = [self._matrix() for _ in range(count)]
        if len({(each.outputs, each.inputs, each.parameters) for each in union}) != 1:
            raise self.error(f"the parts of this {kind} to have the same dimensions")
        return kind, union

    def _matrix(self) -> _Matrix:
        wanted = "the numbers of rows, columns, outputs, inputs, locals and parameters"
        rows, columns, *sizes = self.numbers(wanted, 6)
        if min(rows, *sizes) < 0 or columns != sum(sizes) + 2 or columns > 1000:
            raise self.error(f"{wanted} to agree")
        found = [self.numbers(f"a row of {columns} integers", columns) for _ in range(rows)]
        return _Matrix(sizes[0], sizes[1], sizes[2], sizes[3], found)


def _read_openscop(text: str, place: Location, heading: Heading | None) -> Entry:
    lines = _Lines(text.removeprefix("<OpenScop>"), place)
    lines.take("the language")
    count = lines.relation("CONTEXT")[1][0].parameters
    parameters = None
    if lines.numbers("0 or 1, for whether the parameters are named", 1)[0]:
        parameters = " ".join(lines.tagged()[1]).split()
        if len(set(parameters)) != count or len(parameters) != count:
            raise lines.error(f"the names of {count} parameters")
    total = lines.numbers("the number of statements", 1)[0]
    return _OpenScopEntry(
        place, heading, parameters, [_read_statement(lines, count) for _ in range(total)]
    )


def _read_statement(lines: _Lines, parameters: int) -> _Statement:
    count = lines.numbers("the number of a statement's relations", 1)[0]
    relations = dict(lines.relation("DOMAIN", "SCATTERING", *_ACCESSES) for _ in range(count))
    domain, scattering = relations.get("DOMAIN"), relations.get("SCATTERING")
    if not domain or not scattering:
        raise lines.error("this statement to have a DOMAIN and a SCATTERING")
    shapes = (domain[0].inputs, domain[0].outputs, domain[0].parameters, scattering[0].parameters)
    if shapes != (0, scattering[0].inputs, parameters, parameters):
        raise lines.error(
            "this statement's DOMAIN and SCATTERING to have the same counters and parameters"
        )
    lines.numbers("the number of a statement's extensions", 1)
    counters: list[str] = []
    while re.match(r"<(ext)?body>", lines.peek()):
        inside = lines.tagged()[1]
        counters = inside[-2].split() if len(inside) > 2 else []
    return _Statement(domain, scattering, counters)
