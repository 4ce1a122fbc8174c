"""Find an array's shape, and the subscripts of each access.

    a[(i * m + j) * n + k]   ->   a[i, j, k]   given 0 <= j < m and 0 <= k < n

Strides come from the products in the subscripts and from the array's type. An array has one
shape, so that equal elements have equal subscripts.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import gcd

import islpy as isl
from xdsl.ir import Operation, SSAValue

from polylift.analysis import effects
from polylift.ir import types as ty
from polylift.ir.structure import precedes, producer
from polylift.raising.arrays import Array, Strides, nested_strides, ratio
from polylift.raising.assumptions import Domain
from polylift.raising.control import Control
from polylift.raising.expressions import Fit, NotAffineError
from polylift.raising.polynomials import ONE, ZERO, Polynomial, Variable, monomial

_LEAST_ROW = 16  # a smaller constant factor in a flat subscript is more likely a step than a row
_Failures = list[tuple[str, Operation, NotAffineError]]
_Attempt = tuple[Strides, dict[Operation, list[Polynomial]], _Failures, isl.Set]


@dataclass
class _Access:
    op: Operation
    domain: Domain
    position: Polynomial  # in elements
    needs: list[Fit]


class Shapes:
    def __init__(self, control: Control) -> None:
        self._control, self._assumptions = control, control.assumptions
        self._expressions = control.expressions

    def find(self, array: Array) -> None:
        accesses, size = [], ty.size_of(array.element)
        own = set(array.accesses)
        for op in (op for op in self._control.accesses if op in own):
            try:
                with self._expressions.collecting() as needs:
                    position = self._expressions.offset(op.operands[-1]).scaled_down(size)
                accesses.append(_Access(op, self._control.accesses[op], position, needs))
            except NotAffineError as error:
                self._control.failures.append(("subscript", op, error))
        context = self._assumptions.context
        best: _Attempt | None = None
        for strides in self._candidates(array, accesses):
            # `a[i * m + j]` with i stepping by 2 fits rows of 2m and of m; see which assumes less.
            rival = best is not None and not best[2]
            if best and rival and _bare(strides) != _bare(best[0]):
                break
            self._assumptions.context = context
            found, failures = self._attempt(accesses, strides)
            attempt = strides, found, failures, self._assumptions.context
            weaker = best and rival and not failures and best[3].is_strict_subset(attempt[3])
            if best is None or len(failures) < len(best[2]) or weaker:
                best = attempt
        assert best is not None
        array.strides, array.subscripts, failures, self._assumptions.context = best
        self._control.failures += failures
        if not array.subscripts:
            array.strides = array.declared
        elif array.strides != array.declared:
            array.declared = [ONE]

    def _candidates(self, array: Array, accesses: list[_Access]) -> Iterator[Strides]:
        factors: dict[tuple[object, ...], Polynomial] = {}
        products: list[Polynomial] = []
        for access in accesses:
            for term, factor in access.position.terms.items():
                fixed = monomial(variable for variable in term if not variable.varies)
                if len(term) < 2 or not all(_known_at(v, accesses[0].op) for v in fixed):
                    continue
                if len(fixed) == len(term):
                    products += [Polynomial.of(variable) for variable in fixed]
                elif fixed:
                    common = gcd(factor, factors[fixed].content if fixed in factors else 0)
                    factors[fixed] = Polynomial({fixed: common})
        bare = {Polynomial({term: 1}) for stride in factors.values() for term in stride.terms}
        sets = [{*factors.values(), *array.declared}, bare] if factors else []
        # In `a[k * n + j]` with k fixed too, the row length is the factor that bounds j.
        bounding = [p for p in products if all(p.leaves <= a.domain.variables for a in accesses)]
        sets += [{size} for size in dict.fromkeys(bounding) if not factors]
        sets += [set(array.declared) if len(array.declared) > 1 else self._rows(accesses), set()]
        seen: list[Strides] = []
        for strides in map(nested_strides, sets):
            if strides and strides not in seen:
                seen.append(strides)
                yield strides

    def _rows(self, accesses: list[_Access]) -> set[Polynomial]:
        """The constant row lengths of `a[i * 1024 + j]`."""
        launch = self._control.launch
        axes = [axis for axis in launch.axes if len(axis.indices) == 2] if launch else []
        blocks = {axis.indices[0] for axis in axes}
        rows, has_columns = [], False
        for access in accesses:
            terms = access.position.terms.items()
            factors = {abs(k) for term, k in terms if term and term[0] not in blocks}
            has_columns |= 1 in factors or access.position.constant % max(factors, default=1) != 0
            if large := {factor for factor in factors if factor >= _LEAST_ROW}:
                rows.append(large)
        common = (n for n in set().union(*rows) if all(row & {n, n + 1} for row in rows))
        return {Polynomial.of(length) for length in common if has_columns}

    def _attempt(
        self, accesses: list[_Access], strides: Strides
    ) -> tuple[dict[Operation, list[Polynomial]], _Failures]:
        found, failures = {}, []
        for access in accesses:
            context = self._assumptions.context
            try:
                for need in access.needs:
                    self._fit(need, access.domain, strides)
                found[access.op] = self._split(access.position, access.domain, strides)
            except NotAffineError as error:
                self._assumptions.context = context
                failures.append(("subscript", access.op, error))
        return found, failures

    def _fit(self, need: Fit, domain: Domain, strides: Strides) -> None:
        products = [term for term in need.expression.terms if len(term) > 1]
        if not any(variable.varies for term in products for variable in term):
            self._control.require(domain, [need])
            return
        if not need.ends(ZERO):
            return
        # The flat subscript lies between the start of the array and the end of its last row.
        first = self._split(need.expression, domain, strides)[0]
        total = self._expressions.linear((first.extreme(greatest=True) + 1) * strides[0])
        limit = [] if need.width == 64 else need.ends(total - 1)[1:]
        if total.interval()[1] >= 2**120 or not self._assumptions.require(domain, [first, *limit]):
            raise NotAffineError("may wrap around", need.value)

    def _split(self, position: Polynomial, domain: Domain, strides: Strides) -> list[Polynomial]:
        subscripts = []
        for outer, inner in reversed(list(pairwise(strides))):
            size = ratio(outer, inner)
            assert size is not None
            e, length = self._expressions, self._expressions.linear(size)
            options = [
                (whole + carry, e.linear(rest - size * carry))
                for carry in (0, -1, 1)
                for whole, rest in dict.fromkeys(_divide(position, size, d) for d in (False, True))
            ]
            for settle in (self._assumptions.proves, self._require):
                fitting = (o for o in options if settle(domain, o[1], length - o[1] - 1))
                if chosen := next(fitting, None):
                    break
            else:
                raise NotAffineError("it runs from one row into the next")
            position = chosen[0]
            subscripts.append(chosen[1])
        return [self._expressions.linear(position), *reversed(subscripts)]

    def _require(self, domain: Domain, *needs: Polynomial) -> bool:
        return self._assumptions.require(domain, needs)


def _bare(strides: Strides) -> set[object]:
    """The strides without their constant factors, if any has a symbol."""
    terms: set[object] = {term for stride in strides for term in stride.terms if term}
    return terms or set(strides)


def _known_at(variable: Variable, user: Operation) -> bool:
    """Whether the symbol has its value by the time that the op runs."""
    if not variable.late:
        return True
    if variable.inner is not None:
        return all(_known_at(part, user) for part in variable.inner.variables)
    return variable.value is not None and _computable_at(variable.value, user)


def _computable_at(value: SSAValue, user: Operation) -> bool:
    op = producer(value)
    if op is None or type(op) in effects.PURE:
        return op is None or all(_computable_at(operand, user) for operand in op.operands)
    return precedes(op, user)


def _divide(
    position: Polynomial, size: Polynomial, diagonal: bool
) -> tuple[Polynomial, Polynomial]:
    """With `diagonal`, 17 * i in rows of 16 is row i and column i."""
    whole = rest = ZERO
    for term, factor in position.terms.items():
        part = Polynomial({term: factor})
        if size.is_constant and (diagonal or not term):
            rows = Polynomial({term: (factor + size.constant // 2) // size.constant})
            whole, rest = whole + rows, rest + part - rows * size
        elif found := ratio(part, size):
            whole += found
        else:
            rest += part
    return whole, rest
