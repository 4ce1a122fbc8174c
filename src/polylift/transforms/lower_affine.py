"""Turn the affine dialect into scf, memref and arith.

Afterwards every `scf.parallel` steps by one and reduces nothing: a loop with reductions becomes a
nest of `scf.for`. Affine division rounds down, and `mod` is never negative.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice

from xdsl.dialects import affine, arith, memref, scf
from xdsl.dialects.builtin import AffineMapAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineSymExpr,
)

from polylift.diagnostics import CompileError
from polylift.ir import attributes as at
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values
from polylift.ir.passes import FunctionPass
from polylift.ir.structure import (
    blocks,
    body,
    erase,
    inline_block,
    replace,
    statements,
    terminator,
    walk,
)
from polylift.ir.upstream_names import ENUMS
from polylift.transforms.lower_upstream import ceiling_division, combine, floor_division

_TESTS = {">=": "sge", "<=": "sle", "==": "eq"}
_NEUTRAL = {"mulf": 1, "muli": 1, "andi": -1, "minu": -1, "maxnumf": math.nan, "minnumf": math.nan}
_NEUTRAL |= {"maximumf": -math.inf, "minimumf": math.inf}


@dataclass(frozen=True)
class LowerAffine(FunctionPass):
    name = "lower-affine"

    def run(self, function: Operation) -> None:
        b = Builder(function)
        for op in reversed(walk(function)):
            if (lower := _LOWERINGS.get(op.name)) and (made := lower(b.before(op), op)) is not None:
                replace(op, made)


def splice(b: Builder, block: Block, arguments: Values = ()) -> list[SSAValue]:
    """Moves the block's statements to where the builder is, and returns what it yielded."""
    for old, new in zip(block.args, arguments, strict=True):
        if isinstance(new.owner, Block):
            new.name_hint = new.name_hint or old.name_hint
    marker = b.op(scf.YieldOp)
    yielded = inline_block(block, marker, arguments)
    erase(marker)
    return yielded


def loop_nest(
    b: Builder,
    bounds: Sequence[Values],
    carried: Values,
    inside: Callable[[Values, Values], Values],
) -> Values:
    """A loop for each (start, stop, step), outermost first. `inside` takes indices and carried."""

    def level(indices: Values, state: Values) -> Values:
        if len(indices) == len(bounds):
            return inside(indices, state)
        start, stop, step = bounds[len(indices)]
        return b.counted_loop(start, stop, step, lambda i, *s: level([*indices, i], s), state)

    return level([], carried)


def evaluate(b: Builder, expression: AffineExpr, dims: int, operands: Values) -> SSAValue:
    if isinstance(expression, AffineConstantExpr):
        return b.index(expression.value)
    if isinstance(expression, AffineDimExpr | AffineSymExpr):
        return operands[expression.position + dims * isinstance(expression, AffineSymExpr)]
    assert isinstance(expression, AffineBinaryOpExpr)
    x, y = (evaluate(b, side, dims, operands) for side in (expression.lhs, expression.rhs))
    token = expression.kind.get_token()
    if token in "+*":
        return b.binary(arith.AddiOp if token == "+" else arith.MuliOp, x, y, nsw=True)
    quotient = (ceiling_division if token == "ceildiv" else floor_division)(b, x, y)
    return b.sub(x, b.mul(quotient, y)) if token == "mod" else quotient


def _maps(b: Builder, op: Operation, first: int, *keys: str) -> list[list[SSAValue]]:
    """The results of the op's maps, whose operands follow one another from `first` on."""
    found, rest = [], iter(op.operands[first:])
    for key in keys:
        attribute = op.properties[key]
        assert isinstance(attribute, AffineMapAttr)
        whole = attribute.data
        operands = list(islice(rest, whole.num_dims + whole.num_symbols))
        found.append([evaluate(b, each, whole.num_dims, operands) for each in whole.results])
    return found


def _apply(b: Builder, op: Operation) -> Values:
    return [reduce(b.maximum if op.name == "affine.max" else b.minimum, _maps(b, op, 0, "map")[0])]


def _load(b: Builder, op: Operation) -> Values:
    return b.op(
        memref.LoadOp, [op.operands[0], *_maps(b, op, 1, "map")[0]], op.result_types
    ).results


def _store(b: Builder, op: Operation) -> Values:
    return b.op(memref.StoreOp, [*op.operands[:2], *_maps(b, op, 2, "map")[0]]).results


def _for(b: Builder, op: Operation) -> Values:
    lower, upper = _maps(b, op, 0, "lowerBoundMap", "upperBoundMap")
    return b.counted_loop(
        reduce(b.maximum, lower),
        reduce(b.minimum, upper),
        at.get_number(op, "step"),
        lambda *arguments: splice(b, body(op), arguments),
        op.operands[len(op.operands) - len(op.results) :],
    )


def _if(b: Builder, op: Operation) -> Values:
    assert isinstance(op, affine.IfOp)
    whole, tests = op.condition.data, []
    for each in whole.constraints:
        x, y = (evaluate(b, side, whole.num_dims, op.operands) for side in (each.lhs, each.rhs))
        tests.append(b.compare(_TESTS[each.kind.value], x, y))
    then, *otherwise = blocks(op)
    return b.branch(
        b.all_of(tests),
        lambda: splice(b, then),
        lambda: splice(b, otherwise[0]) if otherwise else (),
    )


def _affine_parallel(b: Builder, op: Operation) -> Values:
    assert isinstance(op, affine.ParallelOp)
    lows, highs = map(iter, _maps(b, op, 0, "lowerBoundsMap", "upperBoundsMap"))
    lower = [reduce(b.maximum, islice(lows, n)) for n in op.lowerBoundsGroups.get_values()]
    upper = [reduce(b.minimum, islice(highs, n)) for n in op.upperBoundsGroups.get_values()]
    bounds = list(zip(lower, upper, map(b.index, at.get_numbers(op, "steps")), strict=True))
    if not op.results:
        return _unit_parallel(b, bounds, body(op))
    kinds = [ENUMS["kind"][number] for number in at.get_numbers(op, "reductions")]
    neutral = []
    for kind, t in zip(kinds, op.result_types, strict=True):
        half = 1 << ty.bits(t) - 1
        neutral.append(b.constant((_NEUTRAL | {"maxs": -half, "mins": half - 1}).get(kind, 0), t))

    def turn(indices: Values, state: Values) -> Values:
        yielded = splice(b, body(op), indices)
        return [combine(b, *each) for each in zip(kinds, state, yielded, strict=True)]

    return loop_nest(b, bounds, neutral, turn)


def _scf_parallel(b: Builder, op: Operation) -> Values | None:
    rank = len(body(op).args)
    bounds = [op.operands[axis : 3 * rank : rank] for axis in range(rank)]
    if not op.results:
        unit = all(at.integer_value(step) == 1 for _, _, step in bounds)
        return None if unit else _unit_parallel(b, bounds, body(op))
    reducers = blocks(terminator(body(op)))

    def turn(indices: Values, state: Values) -> Values:
        triples = zip(reducers, state, splice(b, body(op), indices), strict=True)
        return [splice(b, reducer, pair)[0] for reducer, *pair in triples]

    return loop_nest(b, bounds, op.operands[3 * rank :], turn)


def _unit_parallel(b: Builder, bounds: Sequence[Values], block: Block) -> Values:
    if not bounds:
        return splice(b, block)
    unit = [at.integer_value(step) == 1 for _, _, step in bounds]
    ends = [
        (start, stop) if plain else (b.index(0), ceiling_division(b, b.sub(stop, start), step))
        for plain, (start, stop, step) in zip(unit, bounds, strict=True)
    ]
    inner = body(b.parallel_loop([low for low, _ in ends], [high for _, high in ends]))
    b.at_start(inner)
    indices = [
        index if plain else b.add(start, b.mul(index, step))
        for plain, index, (start, _, step) in zip(unit, inner.args, bounds, strict=True)
    ]
    return splice(b, block, indices)


def _scf_for(b: Builder, op: Operation) -> None:
    if "unsignedCmp" in op.properties and statements(body(op)):
        raise CompileError.at(at.location_of(op), "an unsigned scf.for is not supported")


_LOWERINGS: dict[str, Callable[[Builder, Operation], Values | None]] = {
    **dict.fromkeys(("affine.apply", "affine.min", "affine.max"), _apply),
    "affine.load": _load,
    "affine.store": _store,
    "affine.for": _for,
    "affine.if": _if,
    "affine.parallel": _affine_parallel,
    "scf.parallel": _scf_parallel,
    "scf.for": _scf_for,
    "scf.execute_region": lambda b, op: splice(b, body(op)),
}
