"""Prove what raising needs with isl, or turn it into an assumption about the symbols.

A need is `expression >= 0` at every point of a domain. The symbols for which some point breaks
it are excluded from the context. An assumption is refused if it leaves only degenerate calls.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import islpy as isl

from polylift.raising.polynomials import Constraint, Polynomial, Variable, divided

_QUOTA = 300_000  # isl operations for one question
_MOST_PIECES = 8  # of the context, as a union
_MOST_NEGATIONS = 4  # in a domain, each of which multiplies its pieces
_ORDINARY = 4  # an assumption must leave room for every symbol to be this large


@dataclass(frozen=True)
class Domain:
    """The points at which a statement runs, or more than those."""

    facts: tuple[str, ...] = ()
    variables: frozenset[Variable] = frozenset()

    def where(self, constraints: Sequence[Constraint], holds: bool = True) -> Domain:
        if not holds and sum(fact.startswith("(not") for fact in self.facts) >= _MOST_NEGATIONS:
            return self
        text = " and ".join(constraint.isl() for constraint in constraints) or "0 = 0"
        leaves = (constraint.expression.leaves for constraint in constraints)
        fact = text if holds else f"(not ({text}))"
        return Domain((*self.facts, fact), self.variables.union(*leaves))


class Assumptions:
    def __init__(self) -> None:
        self._isl = isl.Context()
        self._isl.set_max_operations(_QUOTA)
        self._symbols: dict[str, Variable] = {}
        self._sets: dict[Domain, isl.Set] = {}
        self.context = self._read("{ : }")

    def _read(self, text: str) -> isl.Set:
        return isl.Set.read_from_str(self._isl, text)

    def _within_limits(self, variables: Iterable[Variable]) -> list[str]:
        return [f"{v.limits[0]} <= v{v.number} <= {v.limits[1]}" for v in variables]

    def _parameters(self, domain: Domain) -> isl.Set:
        """The symbols for which the domain has a point."""
        if domain not in self._sets:
            ordered = sorted(domain.variables, key=lambda variable: variable.number)
            symbols = {f"v{v.number}": v for v in ordered if not v.varies}
            self._symbols |= symbols
            indices = ", ".join(f"v{v.number}" for v in ordered if v.varies)
            facts = " and ".join([*domain.facts, *self._within_limits(symbols.values())])
            points = self._read(f"[{', '.join(symbols)}] -> {{ [{indices}] : {facts} }}")
            self._sets[domain] = points.params()
        return self._sets[domain]

    def _breaking(self, domain: Domain, need: Polynomial) -> isl.Set | None:
        if need.interval()[0] >= 0:
            return None
        broken = self._parameters(domain.where([Constraint(-need - 1)]))
        return None if broken.intersect(self.context).is_empty() else broken

    def proves(self, domain: Domain, *needs: Polynomial) -> bool:
        self._isl.reset_operations()
        try:
            return all(self._breaking(domain, need) is None for need in needs)
        except isl.Error:
            return False

    def require(self, domain: Domain, needs: Iterable[Polynomial]) -> bool:
        """Proves or assumes them all, or changes nothing."""
        before = self.context
        try:
            if all(self._assume(domain, need) for need in dict.fromkeys(needs)):
                return True
        except isl.Error:
            pass
        self.context = before
        return False

    def _assume(self, domain: Domain, need: Polynomial) -> bool:
        self._isl.reset_operations()
        broken = self._breaking(domain, need)
        if broken is None:
            return True
        reached = self._parameters(Domain(domain.facts, domain.variables | need.leaves))
        exact = broken.remove_divs().coalesce()
        simple = exact.gist(reached.remove_divs()).coalesce()
        # Each excludes at least what the next does, and is simpler to read.
        options: list[isl.Set | None] = [self._without_launch(simple), simple, exact]
        if not broken.is_equal(exact):
            options.insert(0, self._by_remainder(broken))
        for excluded in (each for each in options if each is not None):
            context = self.context.subtract(excluded).coalesce()
            if context.n_basic_set() <= _MOST_PIECES and self._plausible(context, reached):
                self.context = context
                return True
        return False

    def _by_remainder(self, broken: isl.Set) -> isl.Set | None:
        """`2 * (k / 2) < k` fails for even k alone, which no inequality can say."""
        for name in broken.drop_unused_params().get_var_dict():
            even = self._read(f"[{name}] -> {{ : {name} mod 2 = 0 }}")
            for half in (even, even.complement()):
                if broken.intersect(self.context).is_subset(half):
                    return half
        return None

    def _mentioned(self, points: isl.Set) -> list[Variable]:
        return [self._symbols[name] for name in points.drop_unused_params().get_var_dict()]

    def _without_launch(self, points: isl.Set) -> isl.Set:
        for name, (kind, position) in points.get_var_dict().items():
            if self._symbols[name].of_launch:
                points = points.eliminate(kind, position, 1)
        return points

    def _plausible(self, context: isl.Set, reached: isl.Set) -> bool:
        names = list(dict.fromkeys([*reached.get_var_dict(), *context.get_var_dict()]))
        facts = [f"{name} >= {_ORDINARY}" for name in reached.get_var_dict()]
        # isl takes a product for a parameter like any other, so it must be told of its size.
        for name in names:
            product = self._symbols[name].inner
            factors = (f"v{v.number}" for v in (product.variables if product else ()))
            facts += [f"{name} >= {_ORDINARY} * {factor}" for factor in factors if factor in names]
        large = self._read(f"[{', '.join(names)}] -> {{ : {' and '.join(facts)} }}")
        ordinary = reached.intersect(large)
        if ordinary.intersect(self.context).is_empty():
            ordinary = reached
        return not ordinary.intersect(context).is_empty()

    def finish(self) -> list[Variable]:
        """Drops what the symbols' types guarantee, and returns those that are still mentioned."""
        self._isl.set_max_operations(0)
        limits = " and ".join(self._within_limits(self._symbols.values()))
        known = self._read(f"[{', '.join(self._symbols)}] -> {{ : {limits} }}")
        self.context = self.context.intersect(known).coalesce().gist(known).drop_unused_params()
        return self._mentioned(self.context)

    def text(self) -> str:
        return re.sub(r"(\d*)(v\d+)", self._spell, str(self.context).replace("{  :", "{ :"))

    def _spell(self, found: re.Match[str]) -> str:
        return (f"{found[1]} * " if found[1] else "") + self._symbols[found[2]].name

    def alternatives(self) -> list[list[Constraint]]:
        """The context holds if all the constraints of one of these do."""
        return [
            [self._constraint(each) for each in piece.get_constraints()]
            for piece in self.context.compute_divs().get_basic_sets()
        ]

    def _constraint(self, constraint: isl.Constraint) -> Constraint:
        return Constraint(self._polynomial(constraint.get_aff()), constraint.is_equality())

    def _polynomial(self, sum_: isl.Aff) -> Polynomial:
        total = Polynomial.of(sum_.get_constant_val().to_python())
        for kind in (isl.dim_type.param, isl.dim_type.div):
            for i in range(sum_.dim(kind)):
                if factor := sum_.get_coefficient_val(kind, i).to_python():
                    total += self._term(sum_, kind, i) * factor
        return total

    def _term(self, sum_: isl.Aff, kind: isl.dim_type, position: int) -> Polynomial:
        if kind == isl.dim_type.param:
            return Polynomial.of(self._symbols[str(sum_.get_dim_name(kind, position))])
        quotient = sum_.get_div(position)
        divisor = quotient.get_denominator_val()
        return divided(
            "floordiv", self._polynomial(quotient.scale_val(divisor)), divisor.to_python()
        )
