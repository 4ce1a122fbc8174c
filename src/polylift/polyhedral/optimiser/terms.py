"""Integer expressions over named variables: loop bounds, subscripts and sizes.

A term is a sum of atoms with constant factors. Those whose atoms are only variables and floors by
constants are quasi-affine, and isl can reason about them. A constraint is a term that must not be
negative.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod


@dataclass(frozen=True)
class Call:
    """`floor` divides, and `pick` is its second operand unless the first is negative."""

    name: str
    operands: tuple[Term, ...]


Atom = str | Call

_VALUE_OF: dict[str, Callable[..., int]] = {
    "floor": lambda x, y: x // y,
    "pick": lambda test, x, y: x if test >= 0 else y,
    "product": lambda *factors: prod(factors),
    "min": min,
    "max": max,
}


class Term:
    def __init__(self, factors: Mapping[Atom, int] | None = None, constant: int = 0) -> None:
        self.factors = {atom: k for atom, k in (factors or {}).items() if k}
        self.constant = constant
        self._hash = hash((frozenset(self.factors.items()), constant))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return type(other) is Term and (self.constant, self.factors) == (
            other.constant,
            other.factors,
        )

    def __add__(self, other: Term | int) -> Term:
        if isinstance(other, int):
            return Term(self.factors, self.constant + other)
        factors = dict(self.factors)
        for atom, k in other.factors.items():
            factors[atom] = factors.get(atom, 0) + k
        return Term(factors, self.constant + other.constant)

    def __mul__(self, other: Term | int) -> Term:
        if isinstance(other, int):
            return Term({a: k * other for a, k in self.factors.items()}, self.constant * other)
        if not (self.factors and other.factors):
            return self * other.constant if self.factors else other * self.constant
        return _call("product", (self, other))

    def __neg__(self) -> Term:
        return self * -1

    def __sub__(self, other: Term | int) -> Term:
        return self + -other

    def __floordiv__(self, divisor: Term | int) -> Term:
        """The divisor is positive."""
        divisor = term(divisor)
        if not divisor.factors and not any(k % divisor.constant for k in self.factors.values()):
            by = divisor.constant
            return Term({a: k // by for a, k in self.factors.items()}, self.constant // by)
        return _call("floor", (self, divisor))

    def divided_up(self, divisor: Term | int) -> Term:
        return (self + divisor - 1) // divisor

    @cached_property
    def variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*(a for a in self.factors if type(a) is str), *self.nested]))

    @cached_property
    def nested(self) -> tuple[str, ...]:
        """The variables that it is not linear in."""
        calls = (atom for atom in self.factors if isinstance(atom, Call))
        return variables_of(operand for call in calls for operand in call.operands)

    def step(self, variable: str) -> int | None:
        """What it grows by when the variable grows by one, if that is constant."""
        return None if variable in self.nested else self.factors.get(variable, 0)

    def substitute(self, values: Mapping[str, Term]) -> Term:
        if not any(name in values for name in self.variables):
            return self
        total = term(self.constant)
        for atom, k in self.factors.items():
            if isinstance(atom, str):
                total += values.get(atom, term(atom)) * k
            else:
                operands = [each.substitute(values) for each in atom.operands]
                total += _REBUILD[atom.name](*operands) * k
        return total

    def text(self, spell: Callable[[Call], str]) -> str:
        words = []
        for atom, k in sorted(self.factors.items(), key=lambda item: item[1] < 0):
            shown = atom if isinstance(atom, str) else spell(atom)
            words += ["-" if k < 0 else "+", shown if abs(k) == 1 else f"{abs(k)} * {shown}"]
        if self.constant or not words:
            words += ["-" if self.constant < 0 else "+", str(abs(self.constant))]
        return words[0].strip("+") + " ".join(words[1:])

    def __repr__(self) -> str:
        """In isl's syntax, if it is quasi-affine."""
        return self.text(
            lambda call: (
                "floor(({}) / {})".format(*call.operands)
                if call.name == "floor"
                else f"{call.name}{call.operands}"
            )
        )


Conjunction = tuple[Term, ...]
Condition = tuple[Conjunction, ...]  # holds if any of them does
ALWAYS: Condition = ((),)
# Bounds are computed in 64 bits, and in other sums than the source's. So that those cannot
# overflow, a nest with a larger parameter or constant runs as written.
LARGEST = 1 << 48


def term(value: Term | str | int) -> Term:
    if isinstance(value, str):
        return Term({value: 1})
    return Term(None, value) if isinstance(value, int) else value


def _call(name: str, operands: tuple[Term, ...]) -> Term:
    if not any(each.factors for each in operands):
        return term(_VALUE_OF[name](*(each.constant for each in operands)))
    return Term({Call(name, operands): 1})


def _extreme(name: str, operands: Iterable[Term | int]) -> Term:
    best: dict[Term, int] = {}  # of terms that differ by a constant, only one can win
    for each in map(term, operands):
        key = each - each.constant
        best[key] = _VALUE_OF[name](best.get(key, each.constant), each.constant)
    left = tuple(key + constant for key, constant in best.items())
    return left[0] if len(left) == 1 else _call(name, left)


def least(*operands: Term | int) -> Term:
    return _extreme("min", operands)


def greatest(*operands: Term | int) -> Term:
    return _extreme("max", operands)


def pick(test: Term, holds: Term | int, fails: Term | int) -> Term:
    if not test.factors:
        return term(holds if test.constant >= 0 else fails)
    return _call("pick", (test, term(holds), term(fails)))


def product(factors: Iterable[Term]) -> Term:
    total = term(1)
    for each in factors:
        total *= each
    return total


_REBUILD: dict[str, Callable[..., Term]] = {
    "floor": Term.__floordiv__,
    "product": Term.__mul__,
    "pick": pick,
    "min": least,
    "max": greatest,
}


def variables_of(terms: Iterable[Term]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for each in terms for name in each.variables))


def equal(x: Term, y: Term) -> Conjunction:
    return x - y, y - x


def restrict(condition: Condition, constraints: Iterable[Term]) -> Condition:
    further = tuple(constraints)
    return simplified((*each, *further) for each in condition)


def substitute(condition: Condition, values: Mapping[str, Term]) -> Condition:
    return simplified(tuple(each.substitute(values) for each in piece) for piece in condition)


def simplified(pieces: Iterable[Conjunction]) -> Condition:
    """Without constraints that are plainly true, and pieces that are plainly false."""
    kept = (
        tuple(dict.fromkeys(each for each in piece if each.factors))
        for piece in pieces
        if all(each.factors or each.constant >= 0 for each in piece)
    )
    found = tuple(dict.fromkeys(kept))
    return ALWAYS if () in found else found
