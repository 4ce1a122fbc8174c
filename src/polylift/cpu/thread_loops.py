"""Turn each barrier-free parallel loop into ordinary loops, over threads or over vectors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xdsl.dialects import llvm, scf
from xdsl.ir import Operation, SSAValue

from polylift.analysis.synchronisation import needs_warps
from polylift.analysis.uniformity import LANE_STRIDE, ONE_COUNTER
from polylift.cpu import abi, private
from polylift.cpu.guards import extents
from polylift.cpu.simd import overrides
from polylift.cpu.simd import plan as planning
from polylift.cpu.simd.cost import ends_where_data_says
from polylift.cpu.simd.lanes import Lanes
from polylift.cpu.simd.plan import Plan
from polylift.cpu.simd.row_walks import unroll_row_walks
from polylift.cpu.simd.streaming import Streaming
from polylift.cpu.simd.vectoriser import Vectoriser
from polylift.cpu.simd.windows import may_have_windows, share_counters
from polylift.ir import attributes as at
from polylift.ir import symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder
from polylift.ir.structure import LOOPS, body, erase, functions, parallel_bounds, parent, walk
from polylift.ir.symbols import MAY_ASSUME
from polylift.ir.target import CpuTarget
from polylift.transforms.coarsening import coarsened
from polylift.transforms.dead_code import remove_dead_code
from polylift.transforms.loop_forms import rewrite_as_while

Indices = dict[int, SSAValue]


@dataclass(frozen=True)
class LowerThreadLoops(abi.VariantPass):
    name = "lower-thread-loops"

    def run(self, function: Operation) -> None:
        b, target = Builder(function), CpuTarget.of(function)
        simd = at.get_text(function, abi.STRATEGY) == "simd"
        thorough = MAY_ASSUME in function.attributes
        # The last resort is vectorised only if it is likely to run, or needs whole warps.
        simd &= thorough or _arguments_may_overlap(function) or needs_warps(function)
        free, outcomes = abi.FORCED not in function.attributes, set[str]()
        factor = at.get_number(function, symbols.COARSEN_THREADS)
        width = at.get_number(function, symbols.VECTOR_WIDTH)
        streaming = Streaming(b)
        for loop in [op for op in walk(function) if type(op) is scf.ParallelOp]:
            for array in (op for op in walk(loop) if type(op) is llvm.AllocaOp):
                # The plan must see local arrays as they will be laid out.
                array.attributes[LANE_STRIDE] = at.number(private.interleaved_size(array) or 0)
            often = thorough and abi.SELDOM not in loop.attributes
            while simd and often and may_have_windows(loop) and share_counters(loop, target):
                pass
            plan = planning.choose(loop, target, often) if simd else None
            if plan and not (free and planning.scalars_are_faster(loop, plan, target)):
                outcomes.add("simd")
                plan = overrides.overridden(plan, loop, factor, width)
                if factor > 1 and (count := overrides.vectors_together(plan)) > 1:
                    message = f"{count} vectors of threads go through the code together"
                    at.add_remark(function, "coarsened-threads", loop, message)
                is_one_run = plan.wide and (plan.axis, plan.rows) == (0, 1)
                _Tiler(b, loop, plan, streaming.mark(loop) if is_one_run else None).run()
            else:
                if plan:
                    outcomes.add("scalar")
                    message = "these threads run one at a time, which the cost model finds faster"
                    at.add_remark(function, "scalar-is-faster", loop, message)
                    _keep_rows_rolled(loop)
                together = often and extents(loop)[0] > 1 and not overrides.keeps_order(loop)
                _scalar(b.before(loop), loop, min(factor, extents(loop)[0]) if together else 1)
            erase(loop)
        if outcomes == {"scalar"}:
            function.attributes[abi.STRATEGY] = at.text("scalar")
        remove_dead_code(function)


def _keep_rows_rolled(threads: Operation) -> None:
    """A loop over a sparse row mispredicts its exit, and unrolling would give it two."""
    for op in walk(threads):
        if type(op) in LOOPS and ends_where_data_says(op):
            op.attributes[symbols.UNROLL] = at.number(1)


def _arguments_may_overlap(variant: Operation) -> bool:
    kernel = at.get_text(variant, abi.VARIANT_OF)
    twins = (f for f in functions(parent(variant)) if at.get_text(f, abi.VARIANT_OF) == kernel)
    return any(symbols.EXCLUSIVE in twin.attributes for twin in twins)


def _nest(
    b: Builder, loop: Operation, axes: Sequence[int], given: Indices, run: Callable[[Indices], None]
) -> None:
    """Loops over these axes, the last outermost."""
    if not axes:
        run(given)
        return
    lower, upper = parallel_bounds(loop)
    axis = axes[-1]

    def turn(index: SSAValue) -> None:
        _nest(b, loop, axes[:-1], given | {axis: index}, run)

    if extents(loop)[axis] == 1:
        turn(lower[axis])
    else:
        b.counted_loop(lower[axis], upper[axis], 1, turn)


def _scalar(b: Builder, loop: Operation, factor: int) -> None:
    def run(indices: Indices, source: Operation = loop) -> None:
        block = body(source)
        b.copy_block(block, {block.args[axis]: index for axis, index in indices.items()})

    axes = range(len(body(loop).args))
    if factor <= 1:
        _nest(b, loop, axes, {}, run)
        return
    message = f"{factor} threads go through the code together"
    at.add_remark(b.function, "coarsened-threads", loop, message)
    bulk, (low, *_), (high, *_) = coarsened(b, loop, 0, factor), *parallel_bounds(loop)
    done = _whole(b, low, high, factor)

    def row(given: Indices) -> None:
        b.counted_loop(low, done, factor, lambda i: run(given | {0: i}, bulk))
        b.counted_loop(done, high, 1, lambda i: run(given | {0: i}))

    _nest(b, loop, axes[1:], {}, row)
    erase(bulk)


def _whole(b: Builder, low: SSAValue, high: SSAValue, multiple: int) -> SSAValue:
    """Where the last whole tile between two bounds ends."""
    if multiple.bit_count() == 1:
        return b.sub(high, b.both(b.sub(high, low), multiple - 1))
    return b.sub(high, b.rem(b.maximum(b.sub(high, low), 0), multiple))


class _Tiler:
    def __init__(self, b: Builder, loop: Operation, plan: Plan, streams: SSAValue | None) -> None:
        self._b, self._loop, self._plan, self._streams = b, loop, plan, streams
        self._target = CpuTarget.of(b.function)
        self._lower, self._upper = parallel_bounds(loop)
        self._runs_often = MAY_ASSUME in b.function.attributes and abi.SELDOM not in loop.attributes

    def run(self) -> None:
        b, loop, plan = self._b, self._loop, self._plan
        for op in walk(loop):
            if type(op) is llvm.AllocaOp:
                distance = private.replicate(op, max(plan.wide, plan.narrow))
                op.attributes[LANE_STRIDE] = at.number(distance)
        while divergent := self._divergent_loops():
            for inner in reversed(divergent):
                rewrite_as_while(b, inner)
        bulk = None
        if plan.wide:
            if plan.rows > 1:
                bulk = coarsened(b.before(loop), loop, plan.row_axis, plan.rows)
            elif plan.runs > 1:
                bulk = coarsened(b.before(loop), loop, plan.axis, plan.runs, plan.wide)
            else:
                bulk = b.before(loop).copy(loop, {})
            unroll_row_walks(b, bulk, planning.shapes_along(bulk, plan.axis, plan.wide))
        shown = f"{plan.wide or plan.narrow} lanes along {'xyz'[plan.axis % 3]}"
        shown += " of the grid" if plan.axis >= 3 else ""
        shown = f"{plan.runs} times {shown}" if plan.runs > 1 else shown
        shown += f" by {plan.rows} rows" if plan.rows > 1 else ""
        if abi.SELDOM not in loop.attributes:
            at.add_remark(b.function, "vectorised", loop, f"threads run {shown} at a time")
        tiled = (plan.axis, plan.row_axis if plan.rows > 1 else plan.axis)
        others = [axis for axis in range(len(self._lower)) if axis not in tiled]
        _nest(b.before(loop), loop, others, {}, lambda given: self._plane(bulk, given))
        if bulk:
            erase(bulk)

    def _divergent_loops(self) -> list[Operation]:
        plan, found = self._plan, set[Operation]()
        counted = [op for op in walk(self._loop) if type(op) is scf.ForOp]
        counted = [op for op in counted if ONE_COUNTER not in op.attributes]
        for count in {plan.narrow, plan.wide or plan.narrow} if counted else ():
            shapes = planning.shapes_along(self._loop, plan.axis, count)
            found.update(filter(shapes.is_divergent, counted))
        return [op for op in counted if op in found]

    def _whole(self, axis: int, multiple: int) -> SSAValue:
        return _whole(self._b, self._lower[axis], self._upper[axis], multiple)

    def _plane(self, bulk: Operation | None, given: Indices) -> None:
        b, plan = self._b, self._plan
        x, y = plan.axis, plan.row_axis
        done = self._whole(x, plan.wide * plan.runs) if bulk else self._lower[x]
        if plan.rows == 1:
            if bulk:
                b.counted_loop(
                    self._lower[x],
                    done,
                    plan.wide * plan.runs,
                    lambda i: self._group(bulk, plan.wide, given | {x: i}),
                )
            self._edge(done, given)
            return
        assert bulk is not None
        rows_done = self._whole(y, plan.rows)

        # Rows run innermost, so that what they share stays in the cache.
        def column(i: SSAValue) -> None:
            b.counted_loop(
                self._lower[y],
                rows_done,
                plan.rows,
                lambda j: self._group(bulk, plan.wide, given | {x: i, y: j}),
            )

        def edge(j: SSAValue) -> None:
            below = rows_done is not self._upper[y]
            start = (
                b.select(b.compare("slt", j, rows_done), done, self._lower[x]) if below else done
            )
            self._edge(start, given | {y: j})

        b.counted_loop(self._lower[x], done, plan.wide, column)
        b.counted_loop(self._lower[y], self._upper[y], 1, edge)

    def _edge(self, start: SSAValue, given: Indices) -> None:
        plan, stop = self._plan, self._upper[self._plan.axis]
        if start is not stop:
            self._b.counted_loop(
                start,
                stop,
                plan.narrow,
                lambda i: self._group(self._loop, plan.narrow, given | {plan.axis: i}, stop),
            )

    def _group(
        self, loop: Operation, count: int, indices: Indices, stop: SSAValue | None = None
    ) -> None:
        b, plan = self._b, self._plan
        shapes = planning.shapes_along(loop, plan.axis, count)
        is_bulk = (stop is None or not plan.wide) and abi.SELDOM not in loop.attributes
        # In a short row, the edge is much of the work.
        is_hot = (is_bulk or extents(self._loop)[plan.axis] <= 4 * plan.wide) and self._runs_often
        lanes = Lanes(b, shapes, self._target, is_bulk, is_hot)
        lanes.scalars.update({body(loop).args[axis]: index for axis, index in indices.items()})
        lanes.streams, mask = self._streams, None
        if stop is not None:
            left = b.resize(b.sub(stop, indices[plan.axis]), ty.I32)
            mask = b.compare("slt", lanes.steps(ty.I32), b.broadcast(left, count))
        Vectoriser(lanes).block(body(loop), mask)
