"""A schedule as a tree, with all the choices made and no loop bound worked out yet."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from polylift.polyhedral.optimiser.groups import Row
from polylift.polyhedral.optimiser.program import Statement


class Ahead(Enum):
    """What an innermost loop prefetches."""

    NOTHING = auto()  # its data is in a tile
    ALONG = auto()  # further on in its rows
    DOWN = auto()  # its rows are short, so those of a later turn of the loop around it


@dataclass(frozen=True)
class Run:
    """One instance of each statement, in this order."""

    statements: tuple[Statement, ...]


@dataclass(frozen=True)
class Series:
    parts: tuple[Plan, ...]


@dataclass(frozen=True)
class Loop:
    row: Row
    body: Plan
    lanes: int = 1  # more only around a `Run`
    prefetches: Ahead = Ahead.NOTHING


@dataclass(frozen=True)
class Strip:
    """A loop over runs of `size` values of the row. Nested, these are tiles."""

    row: Row
    size: int
    body: Plan
    aligned: bool = False  # to multiples of the size, and not to the first value


@dataclass(frozen=True)
class Jam:
    """`count` values of the row go through the inner loop together."""

    row: Row
    count: int
    inner: Loop


@dataclass(frozen=True)
class Share:
    """How a row's values are cut up for threads."""

    row: Row
    granule: int  # a piece is a multiple of this many
    fixed: bool = False  # a piece is just one granule


@dataclass(frozen=True)
class Threads:
    shares: tuple[Share, ...]
    pieces: int  # for each thread
    cycles: float  # of an instance, for the test of whether threads pay
    body: Plan
    reductions: tuple[Statement, ...] = ()


@dataclass(frozen=True)
class Wavefront:
    """Tiles of two rows, by diagonals. The tiles of a diagonal run on threads."""

    rows: tuple[Row, Row]
    sizes: tuple[int, int]
    cycles: float
    body: Plan


@dataclass(frozen=True)
class Separate:
    """`plain` runs the tiles that have only updates whose inputs lie in other tiles."""

    updates: tuple[Statement, ...]
    plain: Plan
    general: Plan


@dataclass(frozen=True)
class Contract:
    """A block of targets stays in registers while the counters that they lack run."""

    statement: Statement
    lane: Row
    across: Row | None
    lanes: int
    vectors: int
    count: int  # of values of `across`
    width: int  # of a panel, in values of `lane`
    depth: int  # of a panel, in updates of one target
    packs_lanes: bool
    packs_across: bool


@dataclass(frozen=True)
class Reduce:
    """Each statement updates one element throughout, and each lane has a partial result."""

    statements: tuple[Statement, ...]
    rows: tuple[Row, ...]
    lanes: int
    prefetches: Ahead


Plan = Run | Series | Loop | Strip | Jam | Threads | Wavefront | Separate | Contract | Reduce


def series(parts: list[Plan]) -> Plan:
    return parts[0] if len(parts) == 1 else Series(tuple(parts))


def children(plan: Plan) -> tuple[Plan, ...]:
    match plan:
        case Series(parts):
            return parts
        case Separate(_, plain, general):
            return plain, general
        case Jam(inner=inner):
            return (inner,)
        case Run() | Contract() | Reduce():
            return ()
    return (plan.body,)


def walk(plan: Plan) -> list[Plan]:
    return [plan, *(inner for child in children(plan) for inner in walk(child))]


def statements_of(plan: Plan) -> tuple[Statement, ...]:
    found: list[Statement] = []
    for each in walk(plan):
        if isinstance(each, Run | Reduce):
            found += each.statements
        elif isinstance(each, Contract):
            found.append(each.statement)
    return tuple(dict.fromkeys(found))
