"""Reach a device's variables through hidden arguments, where an image cannot define them.

    func @k(p): ... address_of @v ...    ->    func @k(p, state): ... state[slot] ...

The runtime allocates every variable but the shared ones, so that the host and generic pointers
can both reach it. runtime/gpu/abi.h has the layout.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func, llvm
from xdsl.dialects.builtin import ArrayAttr, BytesAttr, ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder, update_signature
from polylift.ir.structure import body, functions, redirect, replace, walk

_STATE = "__polylift_state"


def add_variable(module: Operation, name: str, space: str, size: int) -> None:
    """It starts as zero, unless it is shared. The host cannot name one in the space `literal`."""
    words = {"sym_name": name, "source_name": name, "space": space, "linkage": "internal"}
    properties = {key: at.text(word) for key, word in words.items()}
    sizes = {"size": at.number(size), "alignment": at.number(8)}
    initial = {"data": BytesAttr(b""), "relocations": ArrayAttr([])}
    body(module).add_op(ops.Global.create(properties={**properties, **sizes, **initial}))


def allocated(module: Operation) -> list[Operation]:
    """The variables by slot: first those that the host can name, in the module's order."""
    found = [v for v in symbols.globals_of(module).values() if at.get_text(v, "space") != "shared"]
    return sorted(found, key=lambda variable: at.get_text(variable, "space") == "literal")


@dataclass(frozen=True)
class PassState(ModulePass):
    name = "pass-state"
    table_offset: int = 2048  # of the variables' addresses, in the state

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        slots = {symbols.name_of(variable): i for i, variable in enumerate(allocated(op))}
        needing = {
            symbols.name_of(function)
            for function in functions(op)
            for item in symbols.reached_from(function)
            for inner in walk(item)
            if at.get_text(inner, "symbol") in slots or at.get_text(inner, "callee") == _STATE
        }
        for function in functions(op):
            b, entry = Builder(function), body(function)
            if symbols.KERNEL in function.attributes:
                _receive_booleans(b, function)
            if symbols.name_of(function) in needing:
                self._use(b, _receive_state(b, function), slots, needing)
            if any(type(inner) is ops.DynamicShared for inner in walk(function)):
                entry.insert_arg(ty.pointer("local"), len(entry.args))
                function.attributes[symbols.TAKES_SHARED] = at.UNIT
            update_signature(function)

    def _use(self, b: Builder, state: SSAValue, slots: dict[str, int], needing: set[str]) -> None:
        for op in walk(b.function):
            callee = at.get_text(op, "callee") if type(op) is func.CallOp else ""
            if (slot := slots.get(at.get_text(op, "symbol"))) is not None:
                place = b.before(op).offset(_global(b, state), self.table_offset + 8 * slot)
                replace(op, [_global(b, b.load(place, ty.I64))])
            elif callee == _STATE:
                replace(op, [_global(b.before(op), state)])
            elif callee in needing:
                op.operands = [*op.operands, state]


def _global(b: Builder, number: SSAValue) -> SSAValue:
    return b.apply(llvm.IntToPtrOp, [number], ty.PTR, {"space": at.text("global")})


def _receive_state(b: Builder, function: Operation) -> SSAValue:
    entry = body(function)
    if symbols.KERNEL not in function.attributes:
        return entry.insert_arg(ty.I64, len(entry.args))
    function.attributes[symbols.TAKES_STATE] = at.UNIT
    given = entry.insert_arg(ty.pointer("global"), len(entry.args))
    return b.at_start(entry).reinterpret(given, ty.I64)


def _receive_booleans(b: Builder, kernel: Operation) -> None:
    """No parameter of an OpenCL kernel may be a boolean, so it is the byte that the host passes."""
    entry = body(kernel)
    for i, old in enumerate(entry.args):
        if old.type is ty.I1:
            new = entry.insert_arg(ty.I8, i)
            new.name_hint = old.name_hint
            redirect(old, b.at_start(entry).resize(new, ty.I1))
            entry.erase_arg(old)
