"""Decide which loops stand for a kernel's grid.

Threads that do not cooperate need no blocks. Along an axis where the kernel depends on its block
only through `blockIdx * blockDim + threadIdx`, that sum is one index. An axis that the kernel never
looks at is left out: more threads along it could only race with the first.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from xdsl.dialects import arith, func, llvm, scf
from xdsl.ir import Operation, SSAValue

from polylift.analysis.effects import REMOVABLE, has_effects
from polylift.ir import attributes as at
from polylift.ir import folding, ops, symbols
from polylift.ir.structure import body, contains, producer, users, walk
from polylift.raising.expressions import Expressions
from polylift.raising.polynomials import ZERO, Polynomial, Variable
from polylift.raising.preparation import is_aligned

Sizes = tuple[int, int, int]
_ARITHMETIC = (arith.AddiOp, arith.SubiOp, arith.MuliOp)
_MOST_FUSED = 2**31


@dataclass
class Axis:
    block: SSAValue
    thread: SSAValue
    grid_size: Polynomial
    block_size: Polynomial
    used: bool
    fused: bool = False
    threads: Polynomial = ZERO  # in the whole grid
    stride_loop: Operation | None = None  # takes the axis's place
    indices: list[Variable] = field(default_factory=list)  # the fused one, or block and thread


class Launch:
    def __init__(
        self,
        wrapper: Operation,
        expressions: Expressions,
        fixed: tuple[Sizes | None, Sizes | None],
        merge_strides: bool,
    ) -> None:
        self.wrapper, self._expressions = wrapper, expressions
        inside = walk(wrapper)
        self.blocks, self.threads = (op for op in inside if type(op) is scf.ParallelOp)
        kinds = {type(op) for op in walk(self.threads)}
        calls = any(symbols.is_device_call(op) for op in inside)
        own_arrays = body(self.blocks).first_op is not self.threads
        self.cooperates = calls or own_arrays or bool(kinds & {ops.Barrier, ops.Warp, ops.LaneId})
        counts_threads = bool(kinds & {ops.Atomic, func.CallOp, ops.CallIndirect, ops.Warp})
        self.axes = [self._axis(k, fixed, counts_threads or ops.LaneId in kinds) for k in range(3)]
        ordered = kinds & {llvm.AllocaOp, ops.VolatileLoad, ops.Fence}
        for axis in self.axes:
            small = (axis.grid_size * axis.block_size).interval()[0] <= _MOST_FUSED
            axis.fused = axis.used and small and not self.cooperates and self._fuses(axis)
            if axis.fused and merge_strides and not ordered:
                axis.stride_loop = self._stride_loop(axis)
            self._bind(axis, "xyz"[self.axes.index(axis)])
        self.nested = not any(axis.fused for axis in self.axes)

    def _axis(self, k: int, fixed: tuple[Sizes | None, Sizes | None], needed: bool) -> Axis:
        block, thread = body(self.blocks).args[k], body(self.threads).args[k]
        values = self.wrapper.operands[k::3]
        reads = [op for value in (block, thread, *values) for op in users(value)]
        used = needed or k == 0 or any(type(op) is arith.IndexCastOp for op in reads)
        sizes = []
        limits = (symbols.MOST_BLOCKS[k], symbols.MOST_THREADS[k])
        for value, known, most in zip(values, fixed, limits, strict=True):
            size = Polynomial.of(known[k] if known else 1)
            if used and not known:
                name = value.name_hint or ""
                variable = Variable("symbol", name, value, limits=(1, most), of_launch=True)
                self._expressions.symbols[value], size = variable, Polynomial.of(variable)
            self._exactly(value, size)
            sizes.append(size)
        used = used or any(size != Polynomial.of(1) for size in sizes)
        return Axis(block, thread, sizes[0], sizes[1], used)

    def _exactly(self, value: SSAValue, expression: Polynomial) -> None:
        self._expressions.rebind({value: expression})
        self._expressions.exactly_bound.add(value)

    def _fuses(self, axis: Axis) -> bool:
        """Writes the thread index as `whole - block * size`, and sees whether the block cancels."""
        whole, block = Variable("index"), Variable("index")
        start = axis.block_size * block
        thread = -start + whole
        forms = {axis.block: Polynomial.of(block), axis.thread: thread}
        others: dict[SSAValue, Polynomial] = {}

        def form(value: SSAValue) -> Polynomial:
            op, known = producer(value), at.integer_value(value)
            if known is not None:
                return Polynomial.of(known)
            if op and value not in forms and type(op) in folding.INTEGER_CASTS:
                return form(op.operands[0])
            found = forms.get(value) or self._expressions.bound.get(value)
            return found or others.setdefault(value, Polynomial.of(Variable("symbol")))

        cancelled = False
        for op in walk(self.threads):
            if not any(value in forms for value in op.operands):
                continue
            x = [form(value) for value in op.operands]
            if type(op) in folding.INTEGER_CASTS and x[0] in (thread, forms[axis.block], start):
                result = x[0]
                if type(op) is arith.TruncIOp:
                    return False
            elif type(op) in _ARITHMETIC:
                result = (x[0] + x[1], x[0] - x[1], x[0] * x[1])[_ARITHMETIC.index(type(op))]
            else:
                return False
            if block in result.variables:
                forms[op.results[0]] = result
            else:
                cancelled = True
        return cancelled

    def _stride_loop(self, axis: Axis) -> Operation | None:
        """A loop that holds every effect, and starts at the thread's only use of its index."""
        starts, seen, pending = [], set(), [axis.thread, axis.block]
        for value in pending:
            for use in value.uses:
                op = use.operation
                if type(op) is scf.WhileOp:
                    starts.append((op, use.index))
                elif type(op) not in (*_ARITHMETIC, *folding.INTEGER_CASTS):
                    return None
                elif op not in seen:
                    seen.add(op)
                    pending.append(op.results[0])
        if len(starts) != 1 or not is_aligned(loop := starts[0][0]):
            return None
        effects = [op for op in walk(self.threads) if type(op) not in REMOVABLE]
        alone = len(loop.operands) == 1 and not loop.results[0].first_use
        held = has_effects(loop) and all(contains(loop, op) for op in effects)
        return loop if alone and held else None

    def _bind(self, axis: Axis, letter: str) -> None:
        def index(name: str, size: Polynomial) -> Polynomial:
            limits = (0, size.interval()[1] - 1)
            axis.indices.append(Variable("index", name, limits=limits, lower=[ZERO], upper=[size]))
            return Polynomial.of(axis.indices[-1])

        block = thread = ZERO
        axis.threads = axis.grid_size * axis.block_size
        if not axis.threads.is_linear:
            axis.threads = self._expressions.named(axis.threads, f"threads_{letter}")
        if axis.fused:
            thread = index(letter, axis.threads)
        elif axis.used:
            block = index(f"b{letter}", axis.grid_size)
            thread = index(f"t{letter}", axis.block_size)
        self._exactly(axis.block, block)
        self._exactly(axis.thread, thread)

    @property
    def needs(self) -> list[Polynomial]:
        """A fused index stands in for a 32-bit one."""
        return [-axis.threads + _MOST_FUSED for axis in self.axes if axis.fused]
