"""Have the runtime check each access to memory, and watch each barrier and warp operation.

    store %x, %p          ->          %q = check_access(thread, site, %p, bytes, %x)
                                      store %x, %q

The runtime gives back the address, or a harmless one in place of a bad one. It also places the
shared variables and the kernels' heap, with wide gaps, so that it knows an object by an address.

Needs: each kernel is still the code of one thread, and will run on fibers.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, func, llvm, scf, ub
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.passes import ModulePass

from polylift.analysis import effects
from polylift.analysis import synchronisation as sync
from polylift.cpu.checks import idioms
from polylift.cpu.checks.sites import Flags, Sites, Variable
from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values
from polylift.ir.structure import (
    body,
    definer,
    functions,
    move_before,
    redirect,
    replace,
    statements,
    terminator,
    walk,
)

_LOCAL_GAP = 64  # as in runtime/check/accesses.c
_HEAP_CALLS = {symbols.RUNTIME_PREFIX + name: name for name in ("malloc", "free")}
_Known = tuple[SSAValue, Variable]  # where a variable starts, and what it is


@dataclass(frozen=True)
class InsertChecks(ModulePass):
    name = "insert-checks"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        sites, variables = Sites(), symbols.globals_of(op)
        signalling = set(filter(idioms.signals, symbols.kernels(op)))
        for kernel in symbols.kernels(op):
            _skip_duplicate_threads(kernel, variables)
            # This is harder to see once every address comes from a call.
            if sync.waiting_loops(kernel):
                kernel.attributes[symbols.ORDERED] = at.UNIT
        for function in functions(op):
            _Instrumenter(function, sites, variables).run(function in signalling)
        if functions(op):
            body(op).insert_op_before(sites.table(), functions(op)[0])


def _skip_duplicate_threads(kernel: Operation, variables: Mapping[str, Operation]) -> None:
    """As `merge-duplicate-threads` would without the checks, so that the results are the same.

    Threads that share memory all run, since they may race there.
    """
    inner = walk(kernel)[1:]
    plain = (effects.REMOVABLE - {ops.LaneId}) | {llvm.StoreOp, ops.Barrier, func.ReturnOp}
    if any(type(op) not in plain or _shared_variable(op, variables) for op in inner):
        return
    read = {at.get_number(op, "axis") for op in inner if at.get_text(op, "kind") == "thread"}
    work = [
        op for op in statements(body(kernel)) if type(op) not in (arith.ConstantOp, ub.PoisonOp)
    ]
    b = Builder(kernel).before(terminator(body(kernel)))
    firsts = [
        b.compare("eq", v, 0) for axis, v in enumerate(_axes(b, "thread")) if axis not in read
    ]
    if firsts:
        guard = b.op(
            scf.IfOp, [b.all_of(firsts)], blocks=[Block([scf.YieldOp()]) for _ in range(2)]
        )
        move_before(work, terminator(body(guard)))


def _axes(b: Builder, kind: str) -> Values:
    return [b.launch_value(kind, axis) for axis in range(3)]


class _Instrumenter:
    def __init__(
        self, function: Operation, sites: Sites, variables: Mapping[str, Operation]
    ) -> None:
        self._function, self._sites, self._variables = function, sites, variables
        self._is_kernel = symbols.KERNEL in function.attributes
        self._b = Builder(function)

    def run(self, signals: bool) -> None:
        function = self._function
        original = walk(function)
        accesses = idioms.access_flags(function)
        targets = {op: self._known_target(op) for op in accesses}
        arrays = [op for op in original if type(op) is llvm.AllocaOp]
        passed_around = [op for op in arrays if effects.derived_uses(op.results[0])[2]]
        joins = idioms.joins(function) if self._is_kernel else []

        self._thread = self._enter(signals)
        for op, flags in accesses.items():
            self._check_access(op, flags, targets[op])
        for op in original:
            self._watch(op)
        for holder, common in joins:
            self._check_join(holder, common)
        self._register_locals(passed_around)

    def _call(self, name: str, *operands: SSAValue, gives: Attribute | None = None) -> Values:
        callee = f"{symbols.RUNTIME_PREFIX}check_{name}"
        return self._b.call(callee, [self._thread, *operands], [gives] if gives else [])

    def _enter(self, signals: bool) -> SSAValue:
        function, b = self._function, self._b.at_start(body(self._function))
        (x, y, z), (width, height, _) = _axes(b, "thread"), _axes(b, "block_size")
        number = b.add(b.mul(b.add(b.mul(z, height), y), width), x)
        flags = Flags.SIGNALS if signals else Flags.NONE
        site = self._sites.add(b, function, flags, Variable(at.get_text(function, symbols.KERNEL)))
        name, block = ("enter", _axes(b, "block")) if self._is_kernel else ("thread", [])
        return b.call(f"{symbols.RUNTIME_PREFIX}check_{name}", [site, number, *block], [ty.PTR])[0]

    def _known_target(self, access: Operation) -> _Known | None:
        """The variable that the address is computed from, unless it is a shared one."""
        address = effects.address(access)
        assert address is not None
        start = effects.base(address)
        source, (root, *others) = definer(start), effects.roots(start) or [effects.UNKNOWN]
        if isinstance(root.identity, SSAValue) and not others:
            start, source = root.identity, definer(root.identity)
        if type(source) is llvm.AllocaOp:
            return start, _local(source)
        if root.kind == "by_value" and not others:
            position = list[SSAValue](body(source).args).index(start)
            size = at.get_numbers(source, symbols.BY_VALUE)[position]
            return start, Variable(_described("the parameter", start.name_hint), "constant", size)
        variable = self._variables.get(at.get_text(source, "symbol"))
        if variable is None or at.get_text(variable, "linkage") == "external":
            return None
        return None if at.get_text(variable, "space") == "shared" else (start, _global(variable))

    def _check_access(self, op: Operation, flags: Flags, target: _Known | None) -> None:
        b, moved = self._b.before(op), effects.accessed(op)
        position = 0 if op.results else 1
        address, size = op.operands[position], ty.size_of(moved.type)
        if target:
            name, site, last = "within", self._sites.add(b, op, flags, target[1]), target[0]
        else:
            name, site, last = "access", self._sites.add(b, op, flags), b.constant(0, ty.I64)
            if Flags.HAS_VALUE in flags:
                bits = 64 if ty.is_pointer(moved.type) else ty.bits(moved.type)
                last = b.resize(b.reinterpret(moved, ty.integer(bits)), ty.I64, signed=False)
        (checked,) = self._call(name, site, address, b.constant(size, ty.I64), last, gives=ty.PTR)
        op.operands[position] = checked
        if type(op) in sync.POLLS and moved.first_use:
            b.after(op)
            self._call("acquire", checked)

    def _watch(self, op: Operation) -> None:
        b, callee = self._b, at.get_text(op, "callee")
        if type(op) is ops.Barrier:
            self._call("enter_barrier", self._sites.add(b.before(op), op))
            b.after(op)
            self._call("leave_barrier")
        elif type(op) is ops.Warp and op.operands:
            b.before(op)
            self._call("enter_collective")
            b.after(op)
            self._call("leave_collective", op.operands[0])
        elif variable := _shared_variable(op, self._variables):
            self._move_shared(op, variable)
        elif callee in _HEAP_CALLS:
            site, result = self._sites.add(b.before(op), op), next(iter(op.result_types), None)
            replace(op, self._call(_HEAP_CALLS[callee], site, *op.operands, gives=result))
        elif callee in symbols.LIBRARY_CALLS:
            self._check_transfer(op)

    def _check_join(self, holder: Operation, common: Operation) -> None:
        b, inside = self._b.after(holder), [op for op in walk(holder) if type(op) is ops.Barrier]
        first, last = (self._sites.latest_of(b, inside[end]) for end in (0, -1))
        self._call("join", self._sites.add(b, common), first, last)

    def _move_shared(self, op: Operation, variable: Variable) -> None:
        site = self._sites.add(self._b.after(op), op, about=variable)
        (placed,) = self._call("shared", site, op.results[0], gives=ty.PTR)
        redirect(op.results[0], placed, lambda user: user is not placed.owner)

    def _check_transfer(self, call: Operation) -> None:
        b, (to, source, count) = self._b.before(call), call.operands
        sides = [(to, Flags.WRITES)]
        if ty.is_pointer(source.type) and {r.kind for r in effects.roots(source)} != {"by_value"}:
            sides.insert(0, (source, Flags.NEEDS_VALUE | Flags.COPIES))
        for address, flags in sides:
            site = self._sites.add(b, call, flags)
            (count,) = self._call("range", site, address, count, gives=ty.I64)
        call.operands[2] = count

    def _register_locals(self, arrays: Sequence[Operation]) -> None:
        """Gaps around them catch an access through a pointer that is a little out of bounds."""
        b = self._b
        for array in arrays:
            variable, gap = _local(array), max(_LOCAL_GAP, at.get_number(array, "alignment"))
            array.properties["elem_type"] = ty.byte_array(variable.size + 2 * gap)
            start = b.after(array).offset(array.results[0], gap)
            redirect(array.results[0], start, lambda user: user is not start.owner)  # noqa: B023
            self._call("add_local", self._sites.add(b, array, about=variable), start)
        if arrays and not self._is_kernel:
            site = self._sites.add(b.before(terminator(body(self._function))), self._function)
            self._call("end_locals", site, b.constant(len(arrays), ty.I32))


def _shared_variable(op: Operation, variables: Mapping[str, Operation]) -> Variable | None:
    """The one whose address the op gives."""
    if type(op) is ops.DynamicShared:
        return Variable("the dynamic shared memory", "shared")
    variable = variables.get(at.get_text(op, "symbol"))
    return _global(variable) if variable and at.get_text(variable, "space") == "shared" else None


def _described(kind: str, name: str | None) -> str:
    return f"{kind} '{name}'" if name else kind


def _local(array: Operation) -> Variable:
    description = _described("the local variable", array.results[0].name_hint)
    return Variable(description, "local", ty.size_of(array.properties["elem_type"]))


def _global(variable: Operation) -> Variable:
    space = at.get_text(variable, "space")
    space = {"literal": "constant", "managed": "global"}.get(space, space)
    description = _described("the variable", at.get_text(variable, "source_name"))
    return Variable(description, space, max(1, at.get_number(variable, "size")))
