"""Integer polynomials over loop indices and symbols, and their spelling for isl."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count
from math import gcd
from typing import Literal

from xdsl.ir import SSAValue

_numbers = count()


@dataclass(eq=False)
class Variable:
    """A loop's `index`, a `symbol` that is fixed for a call, or `inner` divided by a constant.

    A symbol stands for a source `value`, read as signed, or else for the polynomial `inner`.
    A `late` one is not known when the function starts, so no guard can test it.
    """

    kind: Literal["index", "symbol", "floordiv", "mod"]
    name: str = ""
    value: SSAValue | None = None
    inner: Polynomial | None = None
    divisor: int = 1
    limits: tuple[int, int] = (-(2**63), 2**63 - 1)
    late: bool = False
    of_launch: bool = False
    lower: list[Polynomial] = field(default_factory=list)  # of an index; the greatest counts
    upper: list[Polynomial] = field(default_factory=list)  # exclusive; the least counts
    number: int = field(default_factory=lambda: next(_numbers))

    @property
    def varies(self) -> bool:
        return self.kind == "index" or (self.inner is not None and self.inner.varies)

    @property
    def definition(self) -> Polynomial | None:
        """What isl sees in this variable's place, or divides."""
        return self.inner if self.inner is not None and self.inner.is_linear else None


Monomial = tuple[Variable, ...]  # in order of creation


def monomial(factors: Iterable[Variable]) -> Monomial:
    return tuple(sorted(factors, key=lambda variable: variable.number))


def quotient(whole: Monomial, part: Monomial) -> Monomial | None:
    rest = list(whole)
    for factor in part:
        if factor not in rest:
            return None
        rest.remove(factor)
    return tuple(rest)


class Polynomial:
    def __init__(self, terms: Mapping[Monomial, int]) -> None:
        self.terms = {term: factor for term, factor in terms.items() if factor}

    @staticmethod
    def of(item: Polynomial | Variable | int) -> Polynomial:
        if isinstance(item, Polynomial):
            return item
        return Polynomial({(): item} if isinstance(item, int) else {(item,): 1})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(frozenset(self.terms.items()))

    def __add__(self, other: Polynomial | Variable | int) -> Polynomial:
        terms = dict(self.terms)
        for term, factor in Polynomial.of(other).terms.items():
            terms[term] = terms.get(term, 0) + factor
        return Polynomial(terms)

    def __neg__(self) -> Polynomial:
        return self * -1

    def __sub__(self, other: Polynomial | Variable | int) -> Polynomial:
        return self + -Polynomial.of(other)

    def __mul__(self, other: Polynomial | Variable | int) -> Polynomial:
        terms: dict[Monomial, int] = {}
        for right, y in Polynomial.of(other).terms.items():
            for left, x in self.terms.items():
                term = monomial(left + right)
                terms[term] = terms.get(term, 0) + x * y
        return Polynomial(terms)

    @property
    def constant(self) -> int:
        return self.terms.get((), 0)

    @property
    def is_constant(self) -> bool:
        return not any(self.terms)

    @property
    def is_linear(self) -> bool:
        return all(len(term) <= 1 for term in self.terms)

    @property
    def variables(self) -> Monomial:
        return monomial({variable for term in self.terms for variable in term})

    @property
    def varies(self) -> bool:
        return any(variable.varies for term in self.terms for variable in term)

    @property
    def sole_variable(self) -> Variable | None:
        found = self.variables
        return found[0] if found and self.terms == {found[:1]: 1} else None

    @property
    def leaves(self) -> set[Variable]:
        """The variables that isl sees."""
        found: set[Variable] = set()
        for variable in self.variables:
            found |= variable.definition.leaves if variable.definition else {variable}
        return found

    @property
    def content(self) -> int:
        """The greatest common divisor of the coefficients, leaving out the constant."""
        return gcd(*(factor for term, factor in self.terms.items() if term))

    def coefficient(self, variable: Variable) -> int:
        return self.terms.get((variable,), 0)

    def scaled_down(self, divisor: int) -> Polynomial:
        return Polynomial({term: factor // divisor for term, factor in self.terms.items()})

    def substitute(self, variable: Variable, value: Polynomial) -> Polynomial:
        total = ZERO
        for term, factor in self.terms.items():
            product = Polynomial({tuple(v for v in term if v is not variable): factor})
            for _ in range(term.count(variable)):
                product *= value
            total += product
        return total

    def interval(self) -> tuple[int, int]:
        low = high = 0
        for term, factor in self.terms.items():
            ends = [factor]
            for variable in term:
                ends = [end * limit for end in (min(ends), max(ends)) for limit in variable.limits]
            low, high = low + min(ends), high + max(ends)
        return low, high

    def extreme(self, greatest: bool) -> Polynomial:
        """A bound on a linear polynomial, in symbols alone."""
        result = self
        while varying := [variable for variable in result.variables if variable.varies]:
            last = varying[-1]
            upward = (result.coefficient(last) > 0) == greatest
            if last.kind == "index":
                bound = last.upper[0] - 1 if upward else last.lower[0]
            elif last.kind == "floordiv" and last.inner:
                bound = divided("floordiv", last.inner.extreme(upward), last.divisor)
            else:
                bound = Polynomial.of(last.limits[upward])
            result = result.substitute(last, bound)
        return result

    def isl(self) -> str:
        """Of a linear polynomial."""
        parts = [f"{k}*{_spell(term[0])}" if term else str(k) for term, k in self.terms.items()]
        return " + ".join(parts) or "0"


ZERO, ONE = Polynomial({}), Polynomial({(): 1})


def divided(kind: Literal["floordiv", "mod"], inner: Polynomial, divisor: int) -> Polynomial:
    """Of a linear polynomial, by a positive constant."""
    if inner.content % divisor == 0:
        exact = inner.scaled_down(divisor)
        return exact if kind == "floordiv" else Polynomial.of(inner.constant % divisor)
    low, high = inner.interval()
    limits = (low // divisor, high // divisor) if kind == "floordiv" else (0, divisor - 1)
    late = any(variable.late for variable in inner.variables)
    return Polynomial.of(Variable(kind, inner=inner, divisor=divisor, limits=limits, late=late))


def _spell(variable: Variable) -> str:
    if variable.definition is None:
        return f"v{variable.number}"
    inner = f"({variable.definition.isl()})"
    if variable.kind == "floordiv":
        return f"floor({inner}/{variable.divisor})"
    return f"({inner} mod {variable.divisor})" if variable.kind == "mod" else inner


@dataclass(frozen=True)
class Constraint:
    """`expression >= 0`, or `== 0`."""

    expression: Polynomial
    equality: bool = False

    def isl(self) -> str:
        return f"{self.expression.isl()} {'=' if self.equality else '>='} 0"
