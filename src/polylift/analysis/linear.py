"""Integers and addresses as sums of multiples of other values.

A form is exact: it passes only through ops that are known not to wrap, so it can be evaluated
in 64 bits whatever the width of the original. Its terms are `(value, signed)`, to be extended
accordingly.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from xdsl.dialects import arith, llvm
from xdsl.ir import Operation, SSAValue

from polylift.analysis.ranges import Ranges, whole, within
from polylift.ir import attributes as at
from polylift.ir import types as ty
from polylift.ir.structure import made_by, producer

Term = tuple[SSAValue, bool]


@dataclass(frozen=True)
class Form:
    terms: dict[Term, int] = field(default_factory=dict)
    constant: int = 0

    def plus(self, other: Form, factor: int = 1) -> Form:
        terms = dict(self.terms)
        for term, coefficient in other.terms.items():
            terms[term] = terms.get(term, 0) + factor * coefficient
        kept = {term: coefficient for term, coefficient in terms.items() if coefficient}
        return Form(kept, self.constant + factor * other.constant)

    def coefficient(self, value: SSAValue) -> int:
        return self.terms.get((value, True), 0)


def stride_of(step: Operation) -> int:
    """The bytes that one unit of a getelementptr's index stands for."""
    return ty.size_of(step.properties["elem_type"])


class Forms:
    """`opaque` picks values that are to stay whole.

    With `modular`, 64-bit arithmetic is followed even if it may wrap, as addresses do too.
    """

    def __init__(
        self, ranges: Ranges, opaque: Callable[[SSAValue], bool] | None = None, modular: bool = True
    ) -> None:
        self._ranges, self._opaque, self._modular = ranges, opaque, modular
        self._known: dict[Term, Form] = {}

    def of(self, value: SSAValue, signed: bool = True) -> Form:
        width = ty.bits(value.type)
        known = at.integer_value(value)
        if known is not None:
            return Form({}, known if signed else ty.wrap_unsigned(known, width))
        signed = signed or (width == 64 and self._modular) or self._ranges.is_natural(value)
        if (value, signed) not in self._known:
            op = producer(value)
            whole_value = op is None or width > 64 or (self._opaque and self._opaque(value))
            found = None if op is None or whole_value else self._through(op, signed, width)
            self._known[value, signed] = found or Form({(value, signed): 1})
        return self._known[value, signed]

    def _through(self, op: Operation, signed: bool, width: int) -> Form | None:
        kind, x = type(op), op.operands
        free = width == 64 and self._modular
        if kind is arith.ExtUIOp:
            return self.of(x[0], signed=False)
        if kind in (arith.ExtSIOp, arith.IndexCastOp, arith.TruncIOp) and signed:
            fits = ty.bits(x[0].type) <= 64 and within(self._ranges.of(x[0]), whole(width))
            return self.of(x[0]) if fits else None
        if not (free or at.never_wraps(op, signed)):
            return None
        if kind in (arith.AddiOp, arith.SubiOp):
            sign = 1 if kind is arith.AddiOp else -1
            return self.of(x[0], signed).plus(self.of(x[1], signed), sign)
        if kind is arith.MuliOp and at.integer_value(x[1]) is not None:
            return Form().plus(self.of(x[0], signed), self.of(x[1], signed).constant)
        return None

    def of_address(self, pointer: SSAValue) -> tuple[SSAValue, Form]:
        """The pointer that an address is derived from, and its distance from there in bytes."""
        total = Form()
        while (step := made_by(pointer, llvm.GEPOp)) and not (
            self._opaque and self._opaque(pointer)
        ):
            total = total.plus(self.of(step.operands[1]), stride_of(step))
            pointer = step.operands[0]
        return pointer, total
