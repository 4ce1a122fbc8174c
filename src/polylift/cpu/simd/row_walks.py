"""Unroll a loop in which each lane walks along a row of its own.

    for k: sum += A[i * n + k]      ->      for k step 16: sum += A[i * n + k]; ... [k + 15]

One turn's loads then lie side by side, and become whole cache lines and a transposition in place
of gathers. An unsigned `i * n + k` may wrap, so the lanes first test that none does.
"""

from __future__ import annotations

from xdsl.dialects import arith, llvm, scf
from xdsl.ir import Operation, SSAValue

from polylift.analysis.linear import Term
from polylift.analysis.uniformity import Shapes
from polylift.cpu.simd.addresses import Access, Addresses
from polylift.ir import attributes as at
from polylift.ir import ops
from polylift.ir import types as ty
from polylift.ir.builder import Builder
from polylift.ir.structure import (
    ValueMap,
    body,
    defined_inside,
    erase,
    made_by,
    replace,
    statements,
    users,
    walk,
)
from polylift.ir.target import CACHE_LINE
from polylift.transforms.loop_forms import counter_values, unroll, unroll_fully
from polylift.transforms.overlap import separate_written

_RUN = 16  # the fewest bytes that are worth transposing
_MOST_OPS = 500


def _row_start(loop: Operation, value: SSAValue) -> SSAValue | None:
    """If the value is the counter plus something fixed, in 32 bits, that something."""
    counter, op = body(loop).args[0], made_by(value, arith.AddiOp)
    if op is None or ty.bits(value.type) != 32:
        return None
    for fixed, moving in (op.operands[:], op.operands[::-1]):
        cast = made_by(moving, arith.TruncIOp)
        if (cast.operands[0] if cast else moving) is counter and not defined_inside(fixed, loop):
            return fixed
    return None


def _moving_term(loop: Operation, access: Access) -> Term | None:
    """The one term of an address that changes in the loop, if it steps an element a turn."""
    moving = [term for term in access.form.terms if defined_inside(term[0], loop)]
    if len(moving) != 1 or defined_inside(access.start, loop) or access.period in (0, 1):
        return None
    steps = moving[0][0] is body(loop).args[0] or _row_start(loop, moving[0][0])
    fits = access.form.terms[moving[0]] == access.size and access.size in (4, 8)
    return moving[0] if steps and fits else None


def row_walks(loop: Operation, shapes: Shapes) -> dict[Term, int]:
    """The terms by which the loop's lanes walk along rows, each with its element size."""
    if type(loop) is not scf.ForOp or at.integer_value(loop.operands[2]) != 1:
        return {}
    inner, addresses = statements(body(loop)), Addresses(shapes)
    if any(op.regions for op in inner) or shapes.is_divergent(loop):
        return {}
    accesses = (addresses.single(op) for op in inner if type(op) in (llvm.LoadOp, llvm.StoreOp))
    return {term: each.size for each in accesses if (term := _moving_term(loop, each))}


def unroll_row_walks(b: Builder, threads: Operation, shapes: Shapes) -> None:
    for loop in walk(threads):
        if not (walks := row_walks(loop, shapes)):
            continue
        inner, known = statements(body(loop)), counter_values(loop)
        factor, shortest = CACHE_LINE // max(walks.values()), _RUN // min(walks.values())
        while factor * len(inner) > _MOST_OPS and factor > shortest:
            factor //= 2
        if factor * len(inner) > _MOST_OPS:
            continue
        # A later turn's load joins its group only if it can pass this turn's stores.
        separate_written(b.function, inner)
        at.add_remark(b.function, "transposed", loop, "rows are read in blocks and transposed")
        sums = [term for term in walks if term[0] is not body(loop).args[0]]
        if known is not None and len(known) <= factor and not sums:
            unroll_fully(b, loop)
            continue
        fast = _without_wrapping(b, loop, sums)
        unroll(b, fast, factor)
        if shortest < factor and (known is None or len(known) % factor >= shortest):
            unroll(b, fast, shortest)
        loop.operands = [fast.operands[0], *loop.operands[1:3], *fast.operands[3:]]
        erase(fast)


def _without_wrapping(b: Builder, loop: Operation, sums: list[Term]) -> Operation:
    """A copy of the loop that does these sums in 64 bits, and has no turns if that differs."""
    mapping: ValueMap = {}
    fast = b.before(loop).copy(loop, mapping)
    start, stop = (b.before(fast).resize(bound, ty.I64) for bound in loop.operands[:2])
    wraps = b.boolean(False)
    for value, signed in sums:
        fixed = _row_start(loop, value)
        assert fixed is not None
        row, least = b.before(fast).resize(fixed, ty.I64, signed), -(2**31) * signed
        wraps = b.either(wraps, b.compare("slt", start, b.sub(b.constant(least, ty.I64), row)))
        wraps = b.either(
            wraps, b.compare("sgt", stop, b.sub(b.constant(least + 2**32, ty.I64), row))
        )
        for cast in users(mapping[value]):
            if type(cast) is (arith.ExtSIOp if signed else arith.ExtUIOp):
                wide = b.before(cast).add(row, b.resize(body(fast).args[0], ty.I64))
                replace(cast, [b.resize(wide, cast.results[0].type)])
    if sums:
        anywhere = b.before(fast).apply(ops.AnyLane, [wraps], ty.I1)
        fast.operands[1] = b.select(anywhere, loop.operands[0], loop.operands[1])
    return fast
