"""Write polynomials as affine maps, and as index values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

from xdsl.dialects import affine, arith
from xdsl.dialects.builtin import (
    AffineMapAttr,
    AffineSetAttr,
    IntegerAttr,
)
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstraintExpr,
    AffineConstraintKind,
    AffineExpr,
    AffineMap,
    AffineSet,
)

from polylift.ir import attributes as at
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values, dense
from polylift.ir.names import ISL_KEYWORDS, rename
from polylift.raising.polynomials import Constraint, Polynomial, Variable
from polylift.transforms.parallel_loops import groups

_DIVISIONS = {"floordiv": AffineBinaryOpKind.FloorDiv, "mod": AffineBinaryOpKind.Mod}


class Maps:
    """`source_symbol` makes a symbol of the source as an index; `home` is where it belongs."""

    def __init__(
        self,
        b: Builder,
        source_symbol: Callable[[SSAValue], tuple[SSAValue, str]],
        home: Callable[[bool], Block],
    ) -> None:
        self._b, self._source_symbol, self._home = b, source_symbol, home
        self.values: dict[Variable, SSAValue] = {}
        self.taken: set[str] = set()

    def variable(self, variable: Variable) -> SSAValue:
        if variable not in self.values:
            with self._b.inside(self._home(variable.late)):
                if variable.value is not None:
                    value, name = self._source_symbol(variable.value)
                else:
                    value, name = self._derive(variable), variable.name or "size"
            name += "_" * (name.lower() in ISL_KEYWORDS)
            while name in self.taken:
                name += "_"
            variable.name = rename(value, name).name_hint or ""
            self.taken.add(name)
            self.values[variable] = value
        return self.values[variable]

    def _derive(self, variable: Variable) -> SSAValue:
        assert variable.inner is not None
        if variable.definition is None:
            return self.value(variable.inner)
        shape, operands = self.map([Polynomial.of(variable)])
        return self._b.op(affine.ApplyOp, operands, [ty.INDEX], {"map": shape}).results[0]

    def value(self, expression: Polynomial) -> SSAValue:
        b, sole = self._b, expression.sole_variable
        if expression.is_constant:
            return b.index(expression.constant)
        if sole and (sole.kind == "index" or not sole.varies):
            return self.variable(sole)
        if expression.is_linear:
            shape, operands = self.map([expression])
            return b.op(affine.ApplyOp, operands, [ty.INDEX], {"map": shape}).results[0]
        terms = (
            reduce(b.mul, (self.value(Polynomial.of(v)) for v in term), b.index(factor))
            for term, factor in expression.terms.items()
        )
        return reduce(b.add, terms)

    def extreme(self, expressions: Sequence[Polynomial], greatest: bool) -> SSAValue:
        kind = arith.MaxSIOp if greatest else arith.MinSIOp
        return reduce(lambda x, y: self._b.binary(kind, x, y), map(self.value, expressions))

    def _translate(self, expressions: Sequence[Polynomial]) -> tuple[AffineMap, Values]:
        leaves = sorted({v for e in expressions for v in e.leaves}, key=lambda v: v.number)
        dims, symbols = [v for v in leaves if v.varies], [v for v in leaves if not v.varies]

        def atom(v: Variable) -> AffineExpr:
            if v.definition is None:
                kind, among = (
                    (AffineExpr.dimension, dims) if v.varies else (AffineExpr.symbol, symbols)
                )
                return kind(among.index(v))
            inner = whole(v.definition)
            if v.kind in _DIVISIONS:
                return AffineBinaryOpExpr(_DIVISIONS[v.kind], inner, AffineExpr.constant(v.divisor))
            return inner

        def whole(e: Polynomial) -> AffineExpr:
            ordered = sorted(e.variables, key=lambda v: (e.coefficient(v) < 0, not v.varies))
            parts = [
                atom(v)
                if e.coefficient(v) == 1
                else AffineBinaryOpExpr(
                    AffineBinaryOpKind.Mul, atom(v), AffineExpr.constant(e.coefficient(v))
                )
                for v in ordered
            ]
            if e.constant or not parts:
                parts.append(AffineExpr.constant(e.constant))
            return reduce(lambda x, y: AffineBinaryOpExpr(AffineBinaryOpKind.Add, x, y), parts)

        shape = AffineMap(len(dims), len(symbols), tuple(map(whole, expressions)))
        return shape, [self.variable(v) for v in (*dims, *symbols)]

    def map(self, expressions: Sequence[Polynomial]) -> tuple[Attribute, Values]:
        shape, operands = self._translate(expressions)
        return AffineMapAttr(shape), operands

    def condition(self, constraints: Sequence[Constraint]) -> tuple[Attribute, Values]:
        shape, operands = self._translate([each.expression for each in constraints])
        kinds = (AffineConstraintKind.ge, AffineConstraintKind.eq)
        zero = AffineExpr.constant(0)
        parts = tuple(
            AffineConstraintExpr(kinds[each.equality], result, zero, canonicalize=False)
            for each, result in zip(constraints, shape.results, strict=True)
        )
        return AffineSetAttr(AffineSet(shape.num_dims, shape.num_symbols, parts)), operands

    def loop(self, index: Variable, step: int, carried: Values, block: Block) -> Operation:
        lower, starts = self.map(_binding(index.lower, greatest=True))
        upper, stops = self.map(_binding(index.upper, greatest=False))
        properties = {
            "lowerBoundMap": lower,
            "upperBoundMap": upper,
            "step": IntegerAttr.from_index_int_value(step),
            "operandSegmentSizes": dense(len(starts), len(stops), len(carried)),
        }
        types = [value.type for value in carried]
        return self._b.op(affine.ForOp, [*starts, *stops, *carried], types, properties, [block])

    def parallel(self, indices: Sequence[Variable], block: Block) -> Operation:
        lowers = [_binding(index.lower, greatest=True) for index in indices]
        uppers = [_binding(index.upper, greatest=False) for index in indices]
        lower, starts = self.map([bound for group in lowers for bound in group])
        upper, stops = self.map([bound for group in uppers for bound in group])
        properties = {
            "reductions": at.numbers(()),
            "lowerBoundsMap": lower,
            "lowerBoundsGroups": groups([len(group) for group in lowers]),
            "upperBoundsMap": upper,
            "upperBoundsGroups": groups([len(group) for group in uppers]),
            "steps": at.numbers([1] * len(indices)),
        }
        return self._b.op(affine.ParallelOp, [*starts, *stops], (), properties, [block])


def _binding(bounds: Sequence[Polynomial], greatest: bool) -> list[Polynomial]:
    """Without those that another is always as tight as."""
    kept, sign = list(dict.fromkeys(bounds)), 1 if greatest else -1
    for bound in tuple(kept):
        gaps = ((other - bound) * sign for other in kept if other is not bound)
        if any(gap.is_constant and gap.constant >= 0 for gap in gaps):
            kept.remove(bound)
    return kept
