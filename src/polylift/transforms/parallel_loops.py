"""Make an `affine.for` an `affine.parallel`, with a reduction for each value that it carries."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from xdsl.dialects import affine, arith
from xdsl.dialects.builtin import DenseIntElementsAttr, TensorType, i32
from xdsl.ir import Attribute, Operation, SSAValue

from polylift.ir import attributes as at
from polylift.ir.builder import Builder
from polylift.ir.structure import body, function_of, producer, replace, terminator, users
from polylift.ir.upstream_names import REDUCTIONS

_COMBINERS: dict[type[Operation], str] = {
    arith.AddfOp: "addf",
    arith.MulfOp: "mulf",
    arith.AddiOp: "addi",
    arith.MuliOp: "muli",
    arith.MaxSIOp: "maxs",
    arith.MinSIOp: "mins",
    arith.MaxUIOp: "maxu",
    arith.MinUIOp: "minu",
    arith.AndIOp: "andi",
    arith.OrIOp: "ori",
}


def groups(counts: Sequence[int]) -> Attribute:
    return DenseIntElementsAttr.from_list(TensorType(i32, [len(counts)]), counts)


def is_reduction(carried: SSAValue, following: SSAValue) -> bool:
    op = producer(following)
    return type(op) in _COMBINERS and users(carried) == [op] and len(users(following)) == 1


def make_parallel(loop: Any) -> Operation:
    b = Builder(function_of(loop))
    block, count = body(loop), len(loop.results)
    ending, kinds = terminator(block), []
    for carried in block.args[1:]:
        (combiner,) = users(carried)
        # Partial sums in another order may overflow where the source's did not.
        wrapping = {
            key: at.overflow(False, False) for key in combiner.properties if key == "overflowFlags"
        }
        kinds.append((type(combiner), combiner.properties | wrapping))
        replace(combiner, [value for value in combiner.operands if value is not carried])
        block.erase_arg(carried)
    properties = {
        "reductions": at.numbers(REDUCTIONS.index(_COMBINERS[kind]) for kind, _ in kinds),
        "lowerBoundsMap": loop.lowerBoundMap,
        "lowerBoundsGroups": groups([len(loop.lowerBoundMap.data.results)]),
        "upperBoundsMap": loop.upperBoundMap,
        "upperBoundsGroups": groups([len(loop.upperBoundMap.data.results)]),
        "steps": at.numbers([at.get_number(loop, "step")]),
    }
    bounds, initial = loop.operands[: len(loop.operands) - count], loop.operands[-count:]
    loop.regions[0].detach_block(block)
    made = b.before(loop).op(affine.ParallelOp, bounds, ending.operand_types, properties, [block])
    made.attributes.update(loop.attributes)
    totals = [
        b.apply(kind, [start, part], part.type, flags)
        for (kind, flags), start, part in zip(kinds, initial, made.results, strict=False)
    ]
    replace(loop, totals)
    return made
