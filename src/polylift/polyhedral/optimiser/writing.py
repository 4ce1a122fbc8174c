"""Write a routine as functions of the low-level IR.

The outermost tests the sizes and gets the buffers. The loops are in functions of their own, whose
pointers are known not to alias; so is each body that threads run.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import count

from xdsl.dialects import func, llvm, memref
from xdsl.ir import Attribute, Operation, SSAValue

from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values, new_function, update_signature
from polylift.ir.structure import all_ops, body, function_of, parent, producer
from polylift.polyhedral.nest import Nest
from polylift.polyhedral.optimiser import code, terms
from polylift.polyhedral.optimiser.code import Code, Routine
from polylift.polyhedral.optimiser.cost import LINE_BYTES
from polylift.polyhedral.optimiser.expressions import Array
from polylift.polyhedral.optimiser.program import Program
from polylift.polyhedral.optimiser.terms import Term
from polylift.polyhedral.optimiser.values import Capture, ValueWriter, lowered

_MOST_BYTES = 1 << 30  # of a buffer; a nest that needs more runs as written
_SLOT_BYTES = 16


def write(routine: Routine, program: Program, nest: Nest) -> SSAValue:
    """Calls the routine before the nest. The result says whether it did the nest's work."""
    shared = _Module(nest.roots[0], routine)
    outer = _Function(shared, [ty.I1])
    done = outer.routine(routine)
    outer.finish([done])
    b = Builder(function_of(nest.roots[0])).before(nest.roots[0])
    copies: dict[SSAValue, SSAValue] = {}

    def early(value: SSAValue) -> SSAValue:
        op = producer(value)
        if op is None or op not in nest.positions:
            return value
        if value not in copies:
            copies.update((each, early(each)) for each in op.operands)
            b.copy(op, copies)
        return copies[value]

    def argument(name: Capture) -> SSAValue:
        if name == code.WORKERS:
            return b.resize(b.call("__polylift_workers", (), [ty.I32])[0], ty.I64, signed=False)
        if isinstance(name, str):
            return b.resize(early(program.variables[name]), ty.I64)
        if not isinstance(name, Array):
            return b.resize(early(name), ty.I64) if name.type == ty.INDEX else early(name)
        assert name.view is not None
        start = b.op(memref.ExtractAlignedPointerAsIndexOp, [early(name.view)], [ty.INDEX])
        return b.apply(llvm.IntToPtrOp, [b.resize(start.results[0], ty.I64)], ty.PTR)

    arguments = [argument(each) for each in outer.captured]
    shared.install()
    modest = [
        b.compare("ule", b.add(value, terms.LARGEST), 2 * terms.LARGEST)
        for name, value in zip(outer.captured, arguments, strict=True)
        if isinstance(name, str)
    ]
    return b.branch(
        b.all_of(modest), lambda: b.call(outer.name, arguments, [ty.I1]), lambda: [b.boolean(False)]
    )[0]


def _rounded(array: Array) -> Term:
    return array.bytes.divided_up(2 * LINE_BYTES) * 2 * LINE_BYTES


class _Module:
    def __init__(self, root: Operation, routine: Routine) -> None:
        self.location, self.owner = root.location, function_of(root)
        self.functions: list[Operation] = []
        self.per_thread = {each.array for each in routine.buffers if each.per_thread}
        taken = {symbols.name_of(op) for op in all_ops(body(parent(self.owner)))}
        stem = symbols.name_of(self.owner)
        self.names = (name for i in count() if (name := f"{stem}.loops{i}") not in taken)

    def install(self) -> None:
        for function in self.functions:
            if symbols.HOST in self.owner.attributes:
                function.attributes[symbols.HOST] = at.UNIT
            body(parent(self.owner)).insert_op_before(function, self.owner)


class _Function:
    """Takes what it needs from outside as further parameters."""

    def __init__(
        self, shared: _Module, results: Sequence[Attribute] = (), inputs: Sequence[Attribute] = ()
    ) -> None:
        self.shared, self.name = shared, next(shared.names)
        self.op = new_function(self.name, inputs, results, shared.location)
        self.op.attributes[symbols.LINKAGE] = at.text("internal")
        self.op.properties["sym_visibility"] = at.text("private")
        self.captured: dict[Capture, SSAValue] = {}
        self.b = Builder(self.op)
        self.values = ValueWriter(self.b, self._capture)

    def _capture(self, name: Capture) -> SSAValue:
        if name not in self.captured:
            t = (
                ty.I64
                if isinstance(name, str)
                else ty.PTR
                if isinstance(name, Array)
                else name.type
            )
            self.captured[name] = body(self.op).insert_arg(lowered(t), len(body(self.op).args))
        return self.captured[name]

    def finish(self, results: Values = ()) -> None:
        self.b.op(func.ReturnOp, results)
        update_signature(self.op)
        self.shared.functions.append(self.op)

    def routine(self, routine: Routine) -> SSAValue:
        b, values = self.b, self.values
        self.write(routine.sizes)
        needs = [*routine.requirements]
        for each in routine.buffers:
            size = terms.term(ty.size_of(each.array.element))
            for extent in each.array.extents:  # in steps, so that it cannot overflow
                size = terms.least(size * terms.least(extent, _MOST_BYTES), _MOST_BYTES)
            needs.append(-size + (_MOST_BYTES - 1))
        worthwhile = values.condition(terms.simplified([tuple(needs)]))
        return values.branch(
            worthwhile, lambda: self._with_buffers(routine), lambda: [b.boolean(False)]
        )[0]

    def _with_buffers(self, routine: Routine) -> Values:
        b, values = self.b, self.values
        if not routine.buffers:
            self._outline(routine.body)
            return [b.boolean(True)]
        ends = [terms.term(LINE_BYTES)]
        for each in routine.buffers:
            ends.append(
                ends[-1] + _rounded(each.array) * terms.term(code.WORKERS if each.per_thread else 1)
            )
        sizes = [b.constant(LINE_BYTES, ty.I64), values.term(ends[-1])]
        (memory,) = b.call("aligned_alloc", sizes, [ty.PTR])

        def run() -> None:
            for each, start in zip(routine.buffers, ends, strict=False):
                values.bind(each.array, b.offset(memory, values.term(start)))
            self._outline(routine.body)
            b.call("free", [memory])

        found = b.compare("ne", b.reinterpret(memory, ty.I64), 0)
        values.branch(found, run)
        return [found]

    def _outline(self, statements: Sequence[Code]) -> None:
        inner = self._loops(statements)
        self.b.call(inner.name, [self.values.get(each) for each in inner.captured])

    def _loops(self, statements: Sequence[Code]) -> _Function:
        inner = _Function(self.shared)
        inner.op.attributes[symbols.NO_ALIAS] = at.UNIT
        inner.write(statements)
        inner.finish()
        return inner

    def write(self, statements: Sequence[Code]) -> None:
        b, values = self.b, self.values
        for each in statements:
            match each:
                case code.Assign():
                    values.assign(each)
                case code.For():
                    self._loop(each)
                case code.If(test, then, otherwise):
                    values.branch(values.test(test), self._writer(then), self._writer(otherwise))
                case code.Let(variable, value):
                    values.bind(variable, values.term(value))
                case code.Declare(array):
                    values.bind(array, b.allocate(max(1, array.bytes.constant), LINE_BYTES))
                case code.Prefetch(element):
                    b.op(ops.Prefetch, [values.address(element)])
                case code.Spawn():
                    self._spawn(each)
                case code.Explained(actual):
                    self.write(actual)

    def _writer(self, statements: Sequence[Code]) -> Callable[[], None]:
        return lambda: self.write(statements)

    def _loop(self, loop: code.For) -> None:
        values = self.values

        def turn(index: SSAValue) -> None:
            with values.region():
                values.bind(loop.variable, index)
                self.write(loop.body)

        first, end, step = map(values.term, (loop.first, loop.last + 1, loop.step))
        self.b.counted_loop(first, end, step, turn)

    def _spawn(self, spawn: code.Spawn) -> None:
        b, values = self.b, self.values
        task = self._loops(spawn.body)
        own = [each for each in task.captured if each in self.shared.per_thread]
        passed = [values.get(each) for each in task.captured if each != spawn.item]
        passed += [values.term(_rounded(each)) for each in own if isinstance(each, Array)]
        context = b.allocate(_SLOT_BYTES * max(1, len(passed)), _SLOT_BYTES)
        for i, value in enumerate(passed):
            b.store(value, b.offset(context, i * _SLOT_BYTES))
        entry = self._entry(task, spawn.item, [each.type for each in passed], own)
        items, zero = values.term(spawn.count), b.constant(0, ty.I64)
        values.branch(
            values.condition(((spawn.surplus, spawn.count - 2),)),
            lambda: b.call("__polylift_parallel_for", [b.address_of(entry), context, items]),
            lambda: b.call(entry, [context, zero, items, zero]),
        )

    def _entry(
        self, task: _Function, item: str, types: Sequence[Attribute], own: Sequence[Capture]
    ) -> str:
        """What the pool calls, with the context, a range of items and the thread's number."""
        entry = _Function(self.shared, inputs=[ty.PTR, ty.I64, ty.I64, ty.I64])
        b, (context, first, end, worker) = entry.b, body(entry.op).args
        loaded = (b.load(b.offset(context, i * _SLOT_BYTES), t) for i, t in enumerate(types))
        given = {each: next(loaded) for each in task.captured if each != item}
        for each in own:
            given[each] = b.offset(given[each], b.mul(worker, next(loaded)))

        def run(index: SSAValue) -> None:
            b.call(task.name, [given.get(each, index) for each in task.captured])

        b.counted_loop(first, end, 1, run)
        entry.finish()
        return entry.name
