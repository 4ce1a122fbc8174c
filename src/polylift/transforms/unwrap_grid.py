"""Turn a kernel that holds its whole launch back into the body of one thread.

    func @k(arguments, grid, block):               func @k(arguments):
        parallel i in [0, min(n, grid*block)):  ->     i = blockIdx * blockDim + threadIdx
            body                                       if i < n: body

A parallel loop whose bounds are the launch's sizes becomes those blocks or threads. Any other is
dealt out to the threads in strides, and what is not in a parallel loop is left to the first
thread. So whatever was done to the loops, the meaning stays. Parallel loops that remain, in any
function, become sequential.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, func, llvm, scf, ub
from xdsl.dialects.builtin import BytesAttr, ModuleOp
from xdsl.ir import Block, BlockArgument, Operation, SSAValue
from xdsl.passes import ModulePass

from polylift.analysis import effects
from polylift.analysis.ranges import Ranges
from polylift.diagnostics import CompileError
from polylift.ir import attributes as at
from polylift.ir import folding, ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values, update_signature
from polylift.ir.host_ops import LAUNCH_SIZES
from polylift.ir.structure import (
    blocks,
    body,
    erase,
    functions,
    made_by,
    parallel_bounds,
    parent,
    producer,
    redirect,
    replace,
    statements,
    terminator,
    walk,
)
from polylift.transforms.lower_affine import loop_nest, splice
from polylift.transforms.lower_upstream import PER_THREAD, launch_value

# A slot is one of the launch's six indices: the block's x, y and z, then the thread's.
Slots = tuple[int, ...]
_BLOCKS: list[Slots] = [(0,), (1,), (2,)]
_THREADS: list[Slots] = [(3,), (4,), (5,)]
_FUSED: list[Slots] = [(0, 3), (1, 4), (2, 5)]
_COLLECTIVES = (ops.Barrier, ops.Warp, ops.LaneId)


@dataclass(frozen=True)
class UnwrapGrid(ModulePass):
    name = "unwrap-grid"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions(op):
            if sizes := launch_sizes(function):
                _Unwrapping(function, sizes).run()
            b = Builder(function)
            for inner in reversed(walk(function)):
                if type(inner) is ops.GpuWrapper:
                    splice(b.before(inner), body(inner))
                    replace(inner, [b.index(0)] * len(inner.results))
                elif type(inner) is scf.ParallelOp:
                    _refuse_collectives([inner])
                    _sequential(b.before(inner), inner)
                elif type(inner) in (ops.Barrier, ops.LaneId):
                    inner.operands = ()
                elif type(inner) is llvm.AllocaOp:
                    inner.attributes.pop(symbols.SHARED, None)
            if sizes:
                _hoist_arrays(b, function)


def _hoist_arrays(b: Builder, kernel: Operation) -> None:
    """Only an array at the top of a thread's body lives across its barriers."""
    for op in reversed(walk(kernel)):
        if type(op) is llvm.AllocaOp and at.integer_value(op.operands[0]) and op.parent:
            op.parent.detach_op(op)
            b.at_start(body(kernel)).insert(op)


def launch_sizes(function: Operation) -> list[SSAValue | int] | None:
    """Each size of a kernel's launch: a parameter, a fixed number, or 0 if it is neither."""
    arguments = body(function).args
    if len(stated := at.get_numbers(function, LAUNCH_SIZES)) == 6:
        trailing = arguments[max(0, len(arguments) - stated.count(0)) :]
        if [value.type for value in trailing] == [ty.INDEX] * stated.count(0):
            given = iter(trailing)
            if PER_THREAD not in function.attributes:
                return [size or next(given) for size in stated]
        return list(stated)
    wrappers = [op for op in walk(function) if type(op) is ops.GpuWrapper]
    found = [[at.integer_value(v) or v for v in wrapper.operands] for wrapper in wrappers]
    if not found or any(each != found[0] for each in found) or terminator(body(function)).operands:
        return None
    values = [size for size in found[0] if not isinstance(size, int)]
    distinct = len(set(values)) == len(values)
    return found[0] if distinct and all(value in arguments for value in values) else None


def _sequential(b: Builder, loop: Operation) -> None:
    bounds = [(*ends, b.index(1)) for ends in zip(*parallel_bounds(loop), strict=True)]
    loop_nest(b, bounds, (), lambda indices, _: splice(b, body(loop), indices))
    erase(loop)


def _refuse_collectives(region: Sequence[Operation]) -> None:
    for op in (inner for outer in region for inner in walk(outer)):
        if type(op) in _COLLECTIVES:
            raise CompileError.at(
                at.location_of(op),
                f"{op.name} must be in a parallel loop over a block's threads",
                "that loop must be alone in the loop over blocks, and bounded by the block's size",
            )


def _monomial(value: SSAValue) -> tuple[int, Counter[SSAValue]]:
    op = producer(value)
    if (known := at.integer_value(value)) is not None:
        return known, Counter()
    if type(op) is arith.MuliOp and value.type is ty.INDEX:
        (a, x), (c, y) = map(_monomial, op.operands)
        return a * c, x + y
    # A launch's size survives a trip through 32 bits.
    if op and type(op) in folding.INTEGER_CASTS and ty.bits(value.type) >= 32:
        inner = _monomial(op.operands[0])
        if inner[0] == inner[1].total() == 1:
            return inner
    return 1, Counter([value])


def _caps(bound: SSAValue) -> list[SSAValue]:
    """Values that the bound does not exceed."""
    if least := made_by(bound, arith.MinSIOp):
        return [cap for value in least.operands for cap in _caps(value)]
    less = made_by(bound, arith.AddiOp)
    if less and at.never_wraps(less, True) and (at.integer_value(less.operands[1]) or 0) < 0:
        return _caps(less.operands[0])
    return [bound]


class _Unwrapping:
    def __init__(self, function: Operation, sizes: Sequence[SSAValue | int]) -> None:
        self._function, self._sizes, self._b = function, sizes, Builder(function)
        self._from_source = symbols.KERNEL in function.attributes
        self._arrays = 0

    def run(self) -> None:
        function, attributes, b = self._function, self._function.attributes, self._b
        if attributes.pop(PER_THREAD, None):
            for op in walk(function):
                if symbols.SHARED in op.attributes:
                    self._share(op)
        else:
            self._descend(body(function), {s for s, size in enumerate(self._sizes) if size != 1})
        for slot, size in enumerate(self._sizes):
            if isinstance(size, BlockArgument):
                b.at_start(body(function))
                redirect(size, self._extent((slot,), given=False))
                body(function).erase_arg(size)
        update_signature(function)
        function.properties.pop("arg_attrs", None)
        attributes[LAUNCH_SIZES] = at.numbers(n if isinstance(n, int) else 0 for n in self._sizes)
        attributes[PER_THREAD] = at.UNIT
        attributes.setdefault(symbols.KERNEL, at.text(symbols.name_of(function)))

    def _extent(self, slots: Slots, given: bool = True) -> SSAValue:
        b, total = self._b, self._b.index(1)
        for slot in slots:
            size = self._sizes[slot]
            if not given:
                size = launch_value(b, "grid_size" if slot < 3 else "block_size", slot % 3)
            total = b.mul(total, size)
        return total

    def _index(self, slots: Slots) -> SSAValue:
        b, total = self._b, self._b.index(0)
        for slot in slots:
            if self._sizes[slot] != 1:
                own = launch_value(b, "block" if slot < 3 else "thread", slot % 3)
                total = b.add(b.mul(total, self._extent((slot,))), own)
        return total

    def _repeatable(self, op: Operation) -> bool:
        """Whether every thread may run it. In a kernel's source, every thread made each load."""
        allowed = effects.PURE | effects.STRUCTURE | (effects.READS if self._from_source else set())
        return all(type(inner) in allowed for inner in walk(op))

    def _descend(self, block: Block, free: set[int], within_block: bool = False) -> None:
        """Deals out the work of a region among the threads that differ only in `free`."""
        arrays = [op for op in statements(block) if type(op) is llvm.AllocaOp]
        work = [op for op in statements(block) if op not in arrays and not self._repeatable(op)]
        if not work:
            return
        only = work[0]
        within_block = within_block or bool(arrays)
        usable = len(work) == 1 and (type(only) is ops.GpuWrapper or not only.results)
        usable &= all(at.integer_value(op.operands[0]) for op in arrays)
        if usable and type(only) in (scf.IfOp, ops.GpuWrapper):
            for inner in blocks(only):
                self._descend(inner, free, within_block)
        elif not (usable and type(only) is scf.ParallelOp and self._deal(only, free, within_block)):
            if free & {3, 4, 5}:
                _refuse_collectives(work)
            self._restrict(block, free)
            arrays = [op for op in arrays if symbols.SHARED in op.attributes]
        for array in arrays:
            self._share(array)

    def _restrict(self, block: Block, free: set[int]) -> None:
        """Leaves the block's work to the threads whose free indices are zero."""
        if not free:
            return
        b = self._b.before(terminator(block))
        moved = [op for op in statements(block) if type(op) not in (arith.ConstantOp, ub.PoisonOp)]
        alone = b.all_of([b.compare("eq", self._index((slot,)), 0) for slot in sorted(free)])

        def run() -> None:
            for op in moved:
                block.detach_op(op)
                b.insert(op)

        b.branch(alone, run)

    def _fits(self, stop: SSAValue, slots: Slots) -> bool:
        factor, values = 1, Counter[SSAValue]()
        for size in (self._sizes[slot] for slot in slots):
            if isinstance(size, int):
                factor *= size
            else:
                values[size] += 1
        return any(a <= factor and x == values for a, x in map(_monomial, _caps(stop)))

    def _match(self, loop: Operation, choices: Sequence[Slots], free: set[int]) -> list[Slots]:
        """For each axis of the loop, the first slots that cover it; none if there are none."""
        ranges, found = Ranges(), []
        left = [c for c in choices if all(s in free or self._sizes[s] == 1 for s in c)]
        for start, stop in zip(*parallel_bounds(loop), strict=True):
            fitting = [c for c in left if ranges.is_natural(start) and self._fits(stop, c)]
            single = [c for c in fitting if not free & set(c)]
            found.append((single or fitting or [()])[0])
            left = [c for c in left if c != found[-1]]
        return found

    def _deal(self, loop: Operation, free: set[int], within_block: bool) -> bool:
        inner = walk(loop)[1:]
        collectives = [op for op in inner if type(op) in _COLLECTIVES]
        own = any(_nearest_parallel(op) is loop for op in collectives)
        nested = any(type(op) is scf.ParallelOp for op in inner)
        shares = any(
            type(op) is ops.DynamicShared or symbols.SHARED in op.attributes for op in inner
        )
        if within_block or (own and free & {3, 4, 5}):
            kinds = [_THREADS]
        elif collectives or shares:
            kinds = [_BLOCKS, _THREADS] if nested or own else [_THREADS, _BLOCKS]
        else:
            kinds = [_BLOCKS, _FUSED, _THREADS] if nested else [_FUSED, _THREADS, _BLOCKS]
        plans = [self._match(loop, choices, free) for choices in kinds]
        exact = next((plan for plan in plans if all(plan)), None)
        if exact is None and (collectives or shares):
            return False
        strided = _THREADS if within_block or not free & {0, 1, 2} else _FUSED
        plan = exact or self._match(loop, strided, free)
        spare = [
            c for c in strided if c not in plan and free >= {s for s in c if self._sizes[s] != 1}
        ]
        self._replace(loop, plan, [c for c in spare if free & set(c)], free, within_block)
        return True

    def _replace(
        self, loop: Operation, plan: list[Slots], spare: list[Slots], free: set[int], within: bool
    ) -> None:
        b, used = self._b.before(loop), set[int]()
        tests, bounds, indices = [], [], []
        for slots, start, stop in zip(plan, *parallel_bounds(loop), strict=True):
            index = self._index(slots) if slots else None
            if index is None:
                slots = spare.pop(0) if spare else ()
                bounds.append((b.add(start, self._index(slots)), stop, self._extent(slots)))
            else:
                whole = _monomial(stop) == _monomial(self._extent(slots))
                tests += [] if whole else [b.compare("slt", index, stop)]
                tests += [] if at.integer_value(start) == 0 else [b.compare("sge", index, start)]
            indices.append(index)
            used.update(slots)
        if used & free & {3, 4, 5} or bounds:
            self._restrict(body(loop), free - used)
        else:
            self._descend(body(loop), free - used, within or bool(used & free))

        def turn(counters: Values, _: Values) -> Values:
            rest = iter(counters)
            return splice(b, body(loop), [index or next(rest) for index in indices])

        b.before(loop).branch(b.all_of(tests), lambda: loop_nest(b, bounds, (), turn))
        erase(loop)

    def _share(self, array: Operation) -> None:
        if at.integer_value(array.operands[0]) is None:
            raise CompileError.at(at.location_of(array), "a shared array must have a fixed size")
        self._arrays += 1
        name = f"{symbols.name_of(self._function)}.shared.{self._arrays}"
        properties = {
            "sym_name": at.text(name),
            "source_name": at.text(array.results[0].name_hint or "shared"),
            "space": at.text("shared"),
            "linkage": at.text("internal"),
            "size": at.number(ty.size_of(array.properties["elem_type"])),
            "alignment": array.properties["alignment"],
            "data": BytesAttr(b""),
        }
        variable = ops.Global.create(properties=properties, location=array.location)
        body(parent(self._function)).insert_op_before(variable, self._function)
        replace(array, [self._b.before(array).address_of(name)])


def _nearest_parallel(op: Operation) -> Operation:
    while type(op) not in (scf.ParallelOp, func.FuncOp):
        op = parent(op)
    return op
