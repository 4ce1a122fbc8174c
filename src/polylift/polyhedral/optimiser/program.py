"""The statements of a nest, in the form that the optimiser changes and writes out."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from xdsl.ir import SSAValue

from polylift.diagnostics import Location
from polylift.polyhedral.optimiser import expressions as ex
from polylift.polyhedral.optimiser import terms
from polylift.polyhedral.optimiser.expressions import Element, Expression
from polylift.polyhedral.optimiser.terms import Condition, Conjunction, Term


class UnsupportedError(Exception):
    """The nest stays as written, for a reason that the user can read."""


def counter(depth: int) -> str:
    """C reserves such names, so no parameter has one."""
    return f"__i{depth}"


def other(name: str) -> str:
    """A counter's name in the second of two instances."""
    return f"{name}_"


def other_instance(counters: Iterable[str]) -> dict[str, Term]:
    return {name: terms.term(other(name)) for name in counters}


@dataclass(frozen=True, eq=False)
class Statement:
    """`if (tests) target = value`, for each value of the counters that meets the domain."""

    name: str  # in the model; the pieces of a split statement share it
    location: Location
    counters: tuple[str, ...]
    domain: Condition
    target: Element
    value: Expression
    tests: tuple[Expression, ...] = ()  # each is computed only if those before it hold
    places: tuple[int, ...] = ()  # among its siblings, outside each loop and inside the last
    loop_names: tuple[str, ...] = ()
    loop_values: tuple[Term, ...] = ()  # the source's counters

    @cached_property
    def reads(self) -> list[Element]:
        return ex.elements(*self.tests, self.value)

    @cached_property
    def references(self) -> list[Element]:
        return list(dict.fromkeys([self.target, *self.reads]))

    def substitute(self, values: Mapping[str, Term]) -> Statement:
        """A counter that no value mentions is gone afterwards."""
        kept = terms.variables_of(values.values())
        return replace(
            self,
            counters=tuple(each for each in self.counters if each not in values or each in kept),
            domain=terms.substitute(self.domain, values),
            target=ex.moved(self.target, values),
            value=ex.substitute(self.value, values),
            tests=tuple(ex.substitute(each, values) for each in self.tests),
            loop_values=tuple(each.substitute(values) for each in self.loop_values),
        )

    def restrict(self, *constraints: Term) -> Statement:
        return replace(self, domain=terms.restrict(self.domain, constraints))

    def rewrite(self, change: Callable[[Expression], Expression | None]) -> Statement:
        """The target changes too, if it is given another element."""
        target = change(self.target)
        return replace(
            self,
            target=target if isinstance(target, Element) else self.target,
            value=ex.rewrite(self.value, change),
            tests=tuple(ex.rewrite(each, change) for each in self.tests),
        )

    def shares_loops(self, neighbour: Statement, depth: int) -> bool:
        both_that_deep = min(len(self.counters), len(neighbour.counters)) >= depth
        return both_that_deep and self.places[:depth] == neighbour.places[:depth]


@dataclass(frozen=True)
class Program:
    statements: tuple[Statement, ...]  # in the order of the text
    variables: Mapping[str, SSAValue]  # parameters and strides
    context: Conjunction


def solve(row: Term, counters: tuple[str, ...], value: Term) -> dict[str, Term]:
    """Says what one of the counters is when the row has that value, if that takes no division."""
    if any(each in row.nested for each in counters):
        return {}
    for pivot in reversed(counters):
        if (step := row.step(pivot)) in (1, -1):
            return {pivot: (value - (row - terms.term(pivot) * step)) * step}
    return {}
