"""Write the affine expressions of a static control part in isl's syntax, and name their terms.

A term is a counter of a loop inside the part, or a parameter: a value that no execution of the
part changes.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from xdsl.dialects import affine, arith
from xdsl.dialects.builtin import AffineMapAttr, AffineSetAttr, IndexType
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineConstraintKind,
    AffineDimExpr,
    AffineExpr,
    AffineSymExpr,
)

from polylift.analysis.effects import PURE
from polylift.ir import attributes as at
from polylift.ir.structure import producer
from polylift.polyhedral.names import fresh

VIEWS = frozenset(
    {"memref.reinterpret_cast", "memref.cast", "memref.view", "memref.subview"}
    | {"memref.memory_space_cast", "builtin.unrealized_conversion_cast"}
)
_PURE_NAMES = VIEWS | {"affine.apply", "affine.min", "affine.max", "memref.get_global"}
_PURE_NAMES |= {"memref.extract_aligned_pointer_as_index", "memref.dim", "polygeist.pointer2memref"}
_FORMS = {
    AffineBinaryOpKind.Add: "({} + {})",
    AffineBinaryOpKind.Mul: "({1} * {0})",
    AffineBinaryOpKind.Mod: "(({}) mod {})",
    AffineBinaryOpKind.FloorDiv: "floor(({}) / {})",
    AffineBinaryOpKind.CeilDiv: "ceil(({}) / {})",
}
_RELATIONS = {
    AffineConstraintKind.ge: ">=",
    AffineConstraintKind.le: "<=",
    AffineConstraintKind.eq: "=",
}

Term = str | int


class NotStaticError(Exception):
    """The op cannot be in the part, for a reason that the user can read."""

    def __init__(self, op: Operation, reason: str) -> None:
        super().__init__(reason)
        self.op = op


def is_pure(op: Operation) -> bool:
    return type(op) in PURE or op.name in _PURE_NAMES or op.name.startswith("math.")


class Terms:
    def __init__(self, assumed: Sequence[str], reserved: Iterable[str]) -> None:
        self.parameters: dict[SSAValue, str] = {}
        self.counters: dict[SSAValue, str] = {}
        self.varying: set[SSAValue] = set()  # what the part computes from counters or memory
        self._assumed = assumed
        self._reserved = {*assumed, *reserved}

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.parameters.values(), *self._assumed]))

    def add_counter(self, value: SSAValue, outer: Sequence[str]) -> str:
        taken = {*outer, *self._reserved, *self.parameters.values()}
        self.counters[value] = fresh(value.name_hint or f"i{len(outer)}", taken)
        self.varying.add(value)
        return self.counters[value]

    def results(self, op: Operation, key: str, operands: Sequence[SSAValue]) -> list[Term]:
        """The results of the affine map that is the op's property `key`."""
        attribute = op.properties[key]
        assert isinstance(attribute, AffineMapAttr)
        dims = attribute.data.num_dims
        return [self._expression(op, e, operands, dims) for e in attribute.data.results]

    def condition(self, op: Operation) -> str:
        attribute = op.properties["condition"]
        assert isinstance(attribute, AffineSetAttr)
        dims, constraints = attribute.data.num_dims, []
        for each in attribute.data.constraints:
            left, right = (self._expression(op, e, op.operands, dims) for e in (each.lhs, each.rhs))
            constraints.append(f"{left} {_RELATIONS[each.kind]} {right}")
        return " and ".join(constraints) or "0 = 0"

    def _expression(
        self, op: Operation, e: AffineExpr, operands: Sequence[SSAValue], dims: int
    ) -> Term:
        if isinstance(e, AffineConstantExpr):
            return e.value
        if isinstance(e, AffineDimExpr | AffineSymExpr):
            return self._term(op, operands[e.position + dims * isinstance(e, AffineSymExpr)])
        assert isinstance(e, AffineBinaryOpExpr)
        left, right = (self._expression(op, side, operands, dims) for side in (e.lhs, e.rhs))
        if e.kind is AffineBinaryOpKind.Mul and isinstance(left, int):
            left, right = right, left
        if e.kind is not AffineBinaryOpKind.Add and (
            isinstance(right, str) or (right <= 0 and e.kind is not AffineBinaryOpKind.Mul)
        ):
            raise NotStaticError(op, f"'{left} {e.kind.get_token()} {right}' is not affine")
        return _FORMS[e.kind].format(left, right)

    def _term(self, user: Operation, value: SSAValue) -> Term:
        hints = []
        while (op := producer(value)) and _keeps_value(op):
            hints.append(value.name_hint)
            value = op.operands[0]
        hints.append(value.name_hint)
        if known := self.counters.get(value) or self.parameters.get(value):
            return known
        if (constant := at.integer_value(value)) is not None:
            return constant
        assumed = next((h for h in hints if h and fresh(h) in self._assumed), None)
        if op and not assumed and (expanded := self._expand(op)) is not None:
            return expanded
        name = assumed or next(filter(None, hints), None)
        if value in self.varying:
            what = f"'{name}'" if name else "a value"
            raise NotStaticError(user, f"a bound or subscript depends on {what}, which varies")
        taken = {*self.parameters.values(), *self.counters.values()}
        self.parameters[value] = fresh(name or f"p{len(self.parameters)}", taken)
        return self.parameters[value]

    def _expand(self, op: Operation) -> Term | None:
        """The op's result in terms of its operands, so that their relation is not lost."""
        if type(op) is affine.ApplyOp:
            return self.results(op, "map", op.operands)[0]
        if type(op) not in (arith.AddiOp, arith.SubiOp, arith.MuliOp):
            return None
        if not isinstance(op.results[0].type, IndexType) and not at.never_wraps(op, signed=True):
            return None
        left, right = op.operands
        if type(op) is not arith.MuliOp:
            sign = "+" if type(op) is arith.AddiOp else "-"
            return f"({self._term(op, left)} {sign} ({self._term(op, right)}))"
        for factor, other in ((left, right), (right, left)):
            if (constant := at.integer_value(factor)) is not None:
                return f"({constant} * {self._term(op, other)})"
        return None


def _keeps_value(op: Operation) -> bool:
    if type(op) is arith.IndexCastOp:
        return isinstance(op.results[0].type, IndexType)
    return type(op) is arith.ExtSIOp
