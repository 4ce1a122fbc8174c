"""Let each thread of a kernel do the work of several, after Ivanov et al. (CGO 2024).

    threads, by 2:   threadIdx  ->  t, and t + blockDim      in blocks of half the size
    blocks, by 2:    blockIdx   ->  2 b, and 2 b + 1         each with its own shared memory

The copies are interleaved op by op, so what they have in common is done once and their loads are
independent. Neighbouring threads stay neighbours in each copy, which keeps accesses coalesced, and
each copy of a warp is one of the program's warps.

The kernel stays as it is and gains a coarsened twin, which the runtime launches in its place when
the launch fits. Only where there is no such runtime are blocks coarsened `in-place`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import prod

from xdsl.context import Context
from xdsl.dialects import arith, llvm, ub
from xdsl.dialects.builtin import ArrayAttr, ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from polylift.analysis import coarsening as facts
from polylift.analysis.coarsening import Obstacle, launch_key
from polylift.analysis.synchronisation import WARP_SIZE
from polylift.diagnostics import CompileError
from polylift.ir import attributes as at
from polylift.ir import opencl, ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder, update_signature
from polylift.ir.names import rename
from polylift.ir.structure import (
    body,
    clone,
    erase,
    move_before,
    parent,
    replace,
    statements,
    terminator,
    walk,
)
from polylift.ir.work_items import work_item_value
from polylift.signature import Argument
from polylift.transforms.barrier_guards import divergent_holders, guard_barriers
from polylift.transforms.interleaving import interleave
from polylift.transforms.simplify import simplify

# Attributes of a twin.
COARSENED_FROM = "polylift.coarsened_from"
THREAD_FACTORS = "polylift.thread_factors"  # along x, y and z
BLOCK_FACTORS = "polylift.block_factors"  # with these it takes _SHAPE after its own parameters
WHOLE_WARPS = "polylift.whole_warps"
WHOLE_ROWS = "polylift.whole_rows"  # it is right only if each row of the block is whole warps

MOST_COPIES = 32
_SHAPE = (*(f"{kind}_{axis}" for kind in ("grid", "block") for axis in "xyz"), "shared_stride")
_MOST_OPS = 40_000  # of all the copies together
_MOST_SHARED_BYTES = 48 * 1024
_MOST_PRIVATE_BYTES = 64 * 1024  # a driver sets this aside for every thread that the GPU can hold
_MOST_PARAMETER_BYTES = 4000


@dataclass(frozen=True)
class CoarsenThreads(ModulePass):
    """Let each thread do the work of `factor` threads of its block; 0 leaves it to each kernel."""

    name = "coarsen-threads"

    factor: int = 0

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        _each_kernel(op, self.factor, symbols.COARSEN_THREADS, _Threads, in_place=False)


@dataclass(frozen=True)
class CoarsenBlocks(ModulePass):
    """Let each block do the work of `factor` blocks; 0 leaves it to each kernel."""

    name = "coarsen-blocks"

    factor: int = 0
    in_place: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        _each_kernel(op, self.factor, symbols.COARSEN_BLOCKS, _Blocks, self.in_place)


def twins(module: Operation) -> dict[str, Operation]:
    """By the symbol of the kernel that each stands for."""
    found = (kernel for kernel in symbols.kernels(module) if COARSENED_FROM in kernel.attributes)
    return {at.get_text(twin, COARSENED_FROM): twin for twin in found}


def _each_kernel(
    module: ModuleOp, given: int, key: str, kind: type[_Coarsening], in_place: bool
) -> None:
    if not 0 <= given <= MOST_COPIES:
        raise CompileError.at(None, f"a coarsening factor is from 1 to {MOST_COPIES}, not {given}")
    factors = {
        kernel: factor
        for kernel in symbols.kernels(module)
        if COARSENED_FROM not in kernel.attributes
        if (factor := given or at.get_number(kernel, key)) > 1
    }
    if any(type(op) is ops.GpuWrapper for kernel in factors for op in walk(kernel)):
        from polylift.transforms.unwrap_grid import UnwrapGrid  # is slow to import

        UnwrapGrid().apply(Context(), module)
    earlier = twins(module)
    for kernel, factor in factors.items():
        symbol = symbols.name_of(kernel)
        old = kernel if in_place else earlier.get(symbol)
        draft = clone(old or kernel, {})
        coarsening = kind(module, draft, factor, in_place)
        if found := coarsening.run():
            message = f"{kind.what} are not coarsened: {found[1]}"
            at.add_remark(kernel, "not-coarsened", found[0], message)
            continue
        body(module).insert_op_after(draft, kernel)
        if old:
            erase(old)
        if not in_place:
            draft.properties["sym_name"] = at.text(f"{symbol}__coarse")
            draft.attributes[COARSENED_FROM] = at.text(symbol)
            draft.attributes.pop("polylift.remarks", None)
        owner = draft if in_place else kernel
        at.add_remark(owner, f"coarsened-{kind.what}", kernel, coarsening.describe())


class _Coarsening:
    """Rewrites a kernel that is not in the module yet."""

    what = ""

    def __init__(self, module: Operation, kernel: Operation, factor: int, in_place: bool) -> None:
        self._module, self._kernel, self._factor, self._in_place = module, kernel, factor, in_place
        self._b, self._axis = Builder(kernel), 0

    def run(self) -> Obstacle | None:
        b, kernel = self._b, self._kernel
        for op in walk(kernel):
            name = facts.builtin_name(op)
            if name and (value := work_item_value(b.before(op), name, op.operands)):
                replace(op, [value])
        simplify(kernel, hoist=False)
        if len(walk(kernel)) * self._factor > _MOST_OPS:
            return kernel, "the code would be too large"
        if (needed := symbols.private_bytes(kernel) * self._factor) > _MOST_PRIVATE_BYTES:
            return kernel, f"their local arrays would take {needed} bytes together"
        found = facts.obstacle(kernel, self._module, self.what == "blocks")
        if found := found or self._keep_warps_together() or self._rewrite():
            return found
        for op in reversed(walk(kernel)):
            if type(op) is llvm.AllocaOp and at.integer_value(op.operands[0]):
                op.detach()
                b.at_start(body(kernel)).insert(op)
        simplify(kernel, hoist=False)
        return None

    def _keep_warps_together(self) -> Obstacle | None:
        kernel = self._kernel
        if WHOLE_ROWS in kernel.attributes or not (op := facts.counts_on_returns(kernel, False)):
            return None
        # Only a twin can be kept from the launches whose rows are not whole warps.
        if op := op if self._in_place else facts.counts_on_returns(kernel, True):
            return op, "this warp operation may name lanes that have returned"
        kernel.attributes[WHOLE_ROWS] = at.UNIT
        return None

    def describe(self) -> str:
        raise NotImplementedError

    def _rewrite(self) -> Obstacle | None:
        raise NotImplementedError

    @property
    def _factors(self) -> list[int]:
        return [self._factor if axis == self._axis else 1 for axis in range(3)]

    def _axes_read(self, kind: str) -> list[int]:
        read = {launch_key(op) for op in walk(self._kernel) if type(op) is ops.LaunchValue}
        return [axis for axis in range(3) if (kind, axis) in read] or [0]

    def _shared_loads(self, kind: str, axis: int, also: Callable[[Operation], bool]) -> int:
        def differs(op: Operation) -> bool:
            return launch_key(op) == (kind, axis) if type(op) is ops.LaunchValue else also(op)

        return facts.shared_loads(self._kernel, differs)

    def _launch_value(self, kind: str) -> SSAValue:
        return self._b.launch_value(kind, self._axis)

    def _wrap(self) -> tuple[Operation, SSAValue]:
        """Puts the body in a loop over the copies, and gives the copy's number."""
        b, entry = self._b, body(self._kernel)
        inner = [op for op in statements(entry) if type(op) not in (arith.ConstantOp, ub.PoisonOp)]
        b.before(terminator(entry)).location = self._kernel.location
        copies = b.parallel_loop([b.index(0)], [b.index(self._factor)])
        move_before(inner, terminator(body(copies)))
        return copies, b.at_start(body(copies)).resize(body(copies).args[0], ty.I32)

    def _substitute(self, copies: Operation, values: dict[str, SSAValue]) -> None:
        for op in walk(copies):
            kind, axis = launch_key(op)
            if type(op) is ops.LaunchValue and axis == self._axis and kind in values:
                replace(op, [values[kind]])


class _Threads(_Coarsening):
    what = "threads"

    def describe(self) -> str:
        letter = "xyz"[self._axis]
        sizes = f"{self._factor} divides the block along {letter}"
        sizes += " into whole warps" * (WHOLE_WARPS in self._kernel.attributes)
        return f"each thread does the work of {self._factor} along {letter}, when {sizes}"

    def _rewrite(self) -> Obstacle | None:
        b, kernel, factor = self._b, self._kernel, self._factor
        if THREAD_FACTORS in kernel.attributes:
            return kernel, "they are coarsened already"
        warps = facts.needs_whole_warps(kernel)
        if (axis := self._choose_axis(warps)) is None:
            return kernel, f"{factor} does not divide its block" + " into whole warps" * warps
        self._axis = axis
        copies, copy = self._wrap()
        with b.elsewhere():
            b.before(copies)
            thread, size = map(self._launch_value, ("thread", "block_size"))
        index = b.add(thread, b.binary(arith.MuliOp, copy, size, nsw=True), nsw=True)
        whole = b.binary(arith.MuliOp, size, factor, nsw=True)
        self._substitute(copies, {"thread": index, "block_size": whole})
        copies = guard_barriers(b, copies, divergent_holders(b, copies))
        interleave(b.before(copies), copies, factor)
        erase(copies)
        kernel.attributes[THREAD_FACTORS] = at.numbers(self._factors)
        if warps:
            kernel.attributes[WHOLE_WARPS] = at.UNIT
        most = at.get_number(kernel, symbols.MAX_THREADS) or symbols.MOST_THREADS[0]
        kernel.attributes[symbols.MAX_THREADS] = at.number(max(1, most // factor))
        if bounds := at.get_numbers(kernel, symbols.LAUNCH_BOUNDS):
            fewer = [max(1, bounds[0] // factor), *bounds[1:]]
            kernel.attributes[symbols.LAUNCH_BOUNDS] = at.numbers(fewer)
        kernel.attributes.pop(opencl.SIZE_HINT, None)
        if size_required := opencl.numbers_of(kernel, opencl.REQUIRED_SIZE):
            smaller = tuple(n // f for n, f in zip(size_required, self._factors, strict=True))
            kernel.attributes[opencl.REQUIRED_SIZE] = opencl.WorkGroupSize(smaller)
        return None

    def _choose_axis(self, warps: bool) -> int | None:
        """An outer axis leaves rows whole; x must leave them a warp long to compete with one."""
        kernel, factor = self._kernel, self._factor
        required = opencl.numbers_of(kernel, opencl.REQUIRED_SIZE)
        flat = required or at.get_numbers(kernel, symbols.SEEN_BLOCK_SIZES)
        seen = [flat[i : i + 3] for i in range(0, len(flat), 3)]

        def fits(axis: int, whole_warps: bool) -> int:
            unit = factor * (WARP_SIZE if whole_warps else 1)
            return sum(s[axis] % factor == 0 and prod(s[: axis + 1]) % unit == 0 for s in seen)

        def merit(axis: int) -> tuple[int, bool, int, int]:
            loads = self._shared_loads("thread", axis, lambda _: False)
            return fits(axis, warps), axis > 0 or fits(0, True) > 0, loads, -abs(axis - 1)

        axes = self._axes_read("thread")
        best = max(axes, key=merit) if len(axes) > 1 else axes[0]
        certain = required or symbols.ALL_SIZES_SEEN in kernel.attributes
        return None if certain and seen and not fits(best, warps) else best


class _Blocks(_Coarsening):
    what = "blocks"

    def describe(self) -> str:
        return f"each block does the work of {self._factor} along {'xyz'[self._axis]}"

    def _rewrite(self) -> Obstacle | None:
        b, kernel, factor = self._b, self._kernel, self._factor
        variables = symbols.globals_of(self._module)
        named = (variables.get(at.get_text(op, "symbol")) for op in walk(kernel))
        arrays = {symbols.name_of(v): v for v in named if v and at.get_text(v, "space") == "shared"}
        if found := self._lacks_room(list(arrays.values())):
            return found

        def is_own(op: Operation) -> bool:
            return type(op) is ops.DynamicShared or at.get_text(op, "symbol") in arrays

        axes = self._axes_read("block")
        self._axis = max(axes, key=lambda axis: self._shared_loads("block", axis, is_own))
        returns_early = facts.may_skip_barriers(kernel)
        shape = [] if self._in_place else self._take_shape()
        copies, copy = self._wrap()
        with b.elsewhere():
            b.before(copies)
            own = self._launch_value("block")
            count = shape[self._axis] if shape else self._launch_value("grid_size")
            first = own if self._in_place else b.binary(arith.MuliOp, own, factor, nsw=True)
            left = b.sub(count, first)
        index = b.add(first, copy, nsw=True)
        exists = b.compare("slt", copy, left)
        self._substitute(copies, {"block": index, "grid_size": count})
        pending = self._separate_memory(copies, copy, arrays, shape)
        # A thread that has returned from one block could not wait for the others to finish it, so
        # then the blocks past the grid's end are masked. Otherwise the last few run in turn.
        if returns_early:
            _guard_rest(b, exists)
        single = clone(copies, {})
        divergent = divergent_holders(b, copies)
        for holder in divergent if returns_early else ():
            if not facts.is_last_meeting(holder, copies):
                return holder, "its threads may return early, and its blocks may part ways here"
        copies = guard_barriers(b, copies, divergent)

        def in_turn() -> None:
            def turn(k: SSAValue) -> None:
                b.copy_block(body(single), {body(single).args[0]: b.resize(k, ty.INDEX)})

            b.counted_loop(b.constant(0, ty.I32), left, 1, turn)

        def work() -> None:
            whole = b.boolean(True) if returns_early else b.compare("sge", left, factor)
            b.branch(whole, lambda: interleave(b, copies, factor), in_turn, likely=True)

        b.before(copies)
        b.branch(
            b.compare("eq", b.rem(own, factor), 0) if self._in_place else b.boolean(True), work
        )
        erase(copies)
        single.drop_all_references()
        for variable, model in pending:
            body(parent(model)).insert_op_after(variable, model)
        if not self._in_place:
            kernel.attributes[BLOCK_FACTORS] = at.numbers(self._factors)
        if bounds := at.get_numbers(kernel, symbols.LAUNCH_BOUNDS):
            fewer = [bounds[0], *(-(-count // factor) for count in bounds[1:])]
            kernel.attributes[symbols.LAUNCH_BOUNDS] = at.numbers(fewer)
        return None

    def _lacks_room(self, arrays: list[Operation]) -> Obstacle | None:
        kernel = self._kernel
        if BLOCK_FACTORS in kernel.attributes:
            return kernel, "they are coarsened already"
        needed = sum(-(-_padded_size(each) * self._factor // 16) * 16 for each in arrays)
        if needed > _MOST_SHARED_BYTES:
            return kernel, f"they would need {needed} bytes of shared memory together"
        for op in walk(kernel) if self._in_place else ():
            if type(op) is ops.DynamicShared:
                return op, "on this target only one of them can have dynamic shared memory"
        if any(ty.space_of(value.type) == "local" for value in body(kernel).args):
            return kernel, "on this target only one of them can have a local argument"
        if sum(at.get_numbers(kernel, symbols.BY_VALUE)) > _MOST_PARAMETER_BYTES:
            return kernel, "its parameters leave no room for the size of the grid"
        return None

    def _take_shape(self) -> list[SSAValue]:
        kernel, entry = self._kernel, body(self._kernel)
        own = len(entry.args)
        added = [rename(entry.insert_arg(ty.I32, len(entry.args)), name) for name in _SHAPE]
        update_signature(kernel)
        kernel.properties.pop("arg_attrs", None)
        for key in (symbols.BY_VALUE, symbols.BY_VALUE_ALIGNMENT):
            if key in kernel.attributes:
                numbers = [*at.get_numbers(kernel, key), *[0] * own][:own]
                kernel.attributes[key] = at.numbers([*numbers, *[0] * len(added)])
        if opencl.ARGUMENTS in kernel.attributes:
            hidden = (Argument(name, "uint", "uint", "private", "none", ()) for name in _SHAPE)
            described = map(opencl.KernelArgument, (*opencl.arguments_of(kernel), *hidden))
            kernel.attributes[opencl.ARGUMENTS] = ArrayAttr(described)
        return added

    def _separate_memory(
        self, copies: Operation, copy: SSAValue, arrays: dict[str, Operation], shape: list[SSAValue]
    ) -> list[tuple[Operation, Operation]]:
        """Gives each copy its part of shared memory. Returns each new array with its model."""
        b, larger = self._b, {name: clone(array, {}) for name, array in arrays.items()}
        for name, array in larger.items():
            array.properties["size"] = at.number(_padded_size(array) * self._factor)
            array.properties["sym_name"] = at.text(f"{name}.{symbols.name_of(self._kernel)}")
            array.properties["linkage"] = at.text("internal")
        with b.elsewhere():
            for op in walk(copies):
                start: SSAValue
                if type(op) is ops.DynamicShared:
                    start, distance = b.before(op).copy(op, {}).results[0], shape[-1]
                elif (name := at.get_text(op, "symbol")) in arrays:
                    start = b.before(op).address_of(
                        symbols.name_of(larger[name]), op.results[0].type
                    )
                    distance = b.constant(_padded_size(arrays[name]), ty.I32)
                else:
                    continue
                replace(op, [b.offset(start, b.binary(arith.MuliOp, copy, distance, nsw=True))])
        return [(larger[name], array) for name, array in arrays.items()]


def _padded_size(array: Operation) -> int:
    alignment = max(1, at.get_number(array, "alignment"))
    return -(-at.get_number(array, "size") // alignment) * alignment


def _guard_rest(b: Builder, condition: SSAValue) -> None:
    """Puts what follows the condition in its block under it."""
    test = condition.owner
    assert isinstance(test, Operation)
    assert test.parent is not None
    inner = statements(test.parent)

    def rest() -> None:
        for op in inner[inner.index(test) + 1 :]:
            op.detach()
            b.insert(op)

    b.before(terminator(test.parent)).branch(condition, rest)
