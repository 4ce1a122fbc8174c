"""Unroll a loop in which each lane walks along a row of its own.

    for k: sum += A[i * n + k]      ->      for k step 16: sum += A[i * n + k]; ... [k + 15]

One turn's loads then lie side by side, and become whole cache lines and a transposition in place
of gathers.
"""

from __future__ import annotations

from xdsl.dialects import llvm, scf
from xdsl.ir import Operation

from polylift.analysis.uniformity import Shapes
from polylift.cpu.simd.addresses import Addresses
from polylift.ir import attributes as at
from polylift.ir.builder import Builder
from polylift.ir.structure import body, defined_inside, statements, walk
from polylift.transforms.loop_forms import counter_values, unroll, unroll_fully

_LINE = 64
_MOST_OPS = 500


def row_walks(loop: Operation, shapes: Shapes) -> list[int]:
    """The element size of each access by which the loop's lanes walk along rows."""
    if type(loop) is not scf.ForOp or at.integer_value(loop.operands[2]) != 1:
        return []
    inner, counter, addresses = statements(body(loop)), body(loop).args[0], Addresses(shapes)
    if any(op.regions for op in inner) or shapes.is_divergent(loop):
        return []
    sizes = []
    for access in (addresses.single(op) for op in inner if type(op) in (llvm.LoadOp, llvm.StoreOp)):
        others = [access.start, *(value for value, _ in access.form.terms if value is not counter)]
        walks = access.form.coefficient(counter) == access.size and access.period not in (0, 1)
        if walks and access.size in (4, 8) and not any(defined_inside(v, loop) for v in others):
            sizes.append(access.size)
    return sizes


def unroll_row_walks(b: Builder, threads: Operation, shapes: Shapes) -> None:
    for loop in walk(threads):
        if not (sizes := row_walks(loop, shapes)):
            continue
        inner = statements(body(loop))
        factor, known = _LINE // max(sizes), counter_values(loop)
        while factor * len(inner) > _MOST_OPS and factor * min(sizes) > 16:
            factor //= 2
        if factor * len(inner) > _MOST_OPS:
            continue
        at.add_remark(b.function, "transposed", loop, "rows are read in blocks and transposed")
        if known is not None and len(known) <= factor:
            unroll_fully(b, loop)
        else:
            unroll(b, loop, factor)
