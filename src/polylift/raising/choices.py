"""Make a branch of a choice inside a subscript, so that the access on each side is affine.

x = b[i > 0 ? i - 1 : 0]     ->     x = if i > 0: b[i - 1] else: b[0]
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import arith, llvm
from xdsl.ir import Operation, SSAValue

from polylift.ir import attributes as at
from polylift.ir import folding
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values
from polylift.ir.structure import ValueMap, made_by, producer, replace
from polylift.raising.assumptions import Assumptions, Domain
from polylift.raising.expressions import Expressions, NotAffineError
from polylift.raising.movable import is_speculable

_MOST_CHOICES = 4  # in one subscript, each of which may double its copies
_PICKS_FIRST: dict[type[Operation], str] = {
    arith.MinSIOp: "sle",
    arith.MaxSIOp: "sge",
    arith.MinUIOp: "ule",
    arith.MaxUIOp: "uge",
}
_LINEAR = {arith.AddiOp, arith.SubiOp, arith.MuliOp, arith.CmpiOp, *folding.INTEGER_CASTS}


@dataclass
class Choices:
    function: Operation
    expressions: Expressions
    assumptions: Assumptions

    def split(self, access: Operation, domain: Domain) -> Operation:
        """Gives what now stands in the access's place."""
        steps: list[Operation] = []
        chain, pointer = list[Operation](), access.operands[-1]
        while step := made_by(pointer, llvm.GEPOp):
            chain.insert(0, step)
            pointer = step.operands[0]
        if not all(self._gather(step.operands[1], steps) for step in chain):
            return access
        choices = [op for op in steps if _is_choice(op)]
        if not 0 < len(choices) <= _MOST_CHOICES:
            return access
        b = Builder(self.function).before(access)
        for choice in reversed(choices):
            if (arms := self._arms(b, choice, domain)) is None:
                continue
            condition, x, y = arms
            known = [self._always(condition, holds, domain) for holds in (True, False)]
            if known != [None, None]:
                break
        else:
            return access

        def copy(arm: SSAValue) -> Values:
            mapping: ValueMap = {choice.results[0]: arm}
            for op in (*steps, *chain):
                if any(value in mapping for value in op.operands):
                    b.copy(op, mapping)
            return b.copy(access, mapping).results

        if any(known):
            results = copy(x if known[0] else y)
        else:
            results = b.branch(condition, lambda: copy(x), lambda: copy(y))
        made = access.prev_op
        assert made is not None
        replace(access, results)
        return made

    def _arms(self, b: Builder, choice: Operation, domain: Domain) -> Values | None:
        """The condition, and the value on each side. `(i + 1) % n` wraps around at most twice."""
        if type(choice) is arith.SelectOp:
            return choice.operands
        x, y = choice.operands
        if type(choice) in _PICKS_FIRST:
            return b.compare(_PICKS_FIRST[type(choice)], x, y), x, y
        e, signed = self.expressions, type(choice) is arith.RemSIOp
        try:
            with e.collecting() as needs:
                number, size = (e.linear(e.exact(each, signed)) for each in (x, y))
            facts = [*e.linear_needs(needs), number, size * 3 - number - 1]
        except NotAffineError:
            return None
        if not self.assumptions.proves(domain, *facts):
            return None
        rest = b.binary(arith.SubiOp, x, y, nsw=signed)
        return b.compare("slt" if signed else "ult", x, y), x, b.binary(type(choice), rest, y)

    def _gather(self, value: SSAValue, steps: list[Operation]) -> bool:
        """Lists what computes the value from indices and symbols, if nothing else does."""
        e, op = self.expressions, producer(value)
        if value in e.bound or e.is_late(value) is not None or op in steps:
            return True
        if op is None or not (is_speculable(op) or _is_choice(op)) or not ty.is_integer(value.type):
            return False
        by_constant = at.integer_value(op.operands[-1]) is not None if op.operands else False
        if not (type(op) in _LINEAR or _is_choice(op) or by_constant or value.type == ty.I1):
            return False
        found = all(self._gather(operand, steps) for operand in op.operands)
        steps.append(op)
        return found

    def _always(self, condition: SSAValue, holds: bool, domain: Domain) -> bool | None:
        """None if that outcome is not affine."""
        e = self.expressions
        try:
            with e.collecting() as needs:
                literals = e.conjunction(condition, holds)
            slacks = [each.expression for each, _ in literals] + e.linear_needs(needs)
        except NotAffineError:
            return None
        plain = not any(each.equality for each, _ in literals)
        return plain and self.assumptions.proves(domain, *slacks)


def _is_choice(op: Operation) -> bool:
    wraps = type(op) in folding.REMAINDERS and at.integer_value(op.operands[1]) is None
    return wraps or type(op) is arith.SelectOp or type(op) in _PICKS_FIRST
