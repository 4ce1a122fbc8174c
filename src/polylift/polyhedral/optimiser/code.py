"""Loops and assignments with their bounds worked out: the last form before IR."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from polylift.polyhedral.optimiser import expressions as ex
from polylift.polyhedral.optimiser.expressions import Array, Element, Expression
from polylift.polyhedral.optimiser.program import Statement
from polylift.polyhedral.optimiser.terms import ALWAYS, Condition, Term, term

LANE = "__lane"  # counts the lanes of an assignment
WORKERS = "__workers"


@dataclass(frozen=True)
class Assign:
    target: Element
    value: Expression
    tests: tuple[Expression, ...] = ()
    lanes: int = 1  # all lanes read before any writes
    source: Statement | None = None


@dataclass(frozen=True)
class For:
    variable: str
    first: Term
    last: Term
    step: Term
    body: Sequence[Code]
    note: str = ""


@dataclass(frozen=True)
class If:
    test: Expression
    then: Sequence[Code]
    otherwise: Sequence[Code] = ()


@dataclass(frozen=True)
class Let:
    variable: str
    value: Term


@dataclass(frozen=True)
class Declare:
    """A temporary on the stack, until the end of the code that follows."""

    array: Array


@dataclass(frozen=True)
class Prefetch:
    element: Element


@dataclass(frozen=True)
class Spawn:
    """Runs the body for each item, on threads unless `surplus` is negative."""

    item: str
    count: Term
    surplus: Term
    body: Sequence[Code]


@dataclass(frozen=True)
class Note:
    text: str


@dataclass(frozen=True)
class Explained:
    """Code that a reader is spared, with simpler code that does the same."""

    actual: Sequence[Code]
    shown: Sequence[Code]


Code = Assign | For | If | Let | Declare | Prefetch | Spawn | Note | Explained


@dataclass(frozen=True)
class Buffer:
    """A temporary on the heap."""

    array: Array
    per_thread: bool


@dataclass(frozen=True)
class Routine:
    """Gives up before its body if a requirement is negative, or a buffer cannot be had."""

    sizes: Sequence[Let]
    requirements: Sequence[Term]
    buffers: Sequence[Buffer]
    body: Sequence[Code]


def guarded(condition: Condition, body: Sequence[Code]) -> list[Code]:
    if not (condition and body):
        return []
    return list(body) if condition == ALWAYS else [If(ex.holds(condition), body)]


def either(condition: Condition, then: Sequence[Code], otherwise: Sequence[Code]) -> list[Code]:
    if not condition or condition == ALWAYS:
        return list(then if condition else otherwise)
    return [If(ex.holds(condition), then, otherwise)]


def loop(
    variable: str, first: Term | int, last: Term | int, body: Sequence[Code], step: Term | int = 1
) -> For:
    return For(variable, term(first), term(last), term(step), body)


def assignment(s: Statement, condition: Condition = ALWAYS, lanes: int = 1) -> list[Code]:
    tests = (ex.holds(condition),) * (condition != ALWAYS) + s.tests
    return [Assign(s.target, s.value, tests, lanes, s)] if condition else []
