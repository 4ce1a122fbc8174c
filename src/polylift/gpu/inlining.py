"""Inline the functions that synchronise, use shared memory or end their thread.

On a device with neither warps nor traps, these are emulated for a kernel as a whole.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from polylift.diagnostics import CompileError
from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir.builder import Builder
from polylift.ir.structure import body, erase, functions, paired, replace, walk
from polylift.transforms.simplify import simplify

_OF_THE_BLOCK = (ops.Barrier, ops.Warp, ops.DynamicShared, ops.VolatileStore)


@dataclass(frozen=True)
class InlineCollectives(ModulePass):
    name = "inline-collectives"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        inliner = _Inliner(op)
        for kernel in symbols.kernels(op):
            inliner.visit(kernel, ())
        for function, belongs in inliner.belongs_to_kernel.items():
            if belongs and symbols.KERNEL not in function.attributes:
                erase(function)


class _Inliner:
    def __init__(self, module: Operation) -> None:
        self._functions = {symbols.name_of(function): function for function in functions(module)}
        variables = symbols.globals_of(module).items()
        self._shared = {name for name, v in variables if at.get_text(v, "space") == "shared"}
        self.belongs_to_kernel: dict[Operation, bool] = {}

    def visit(self, function: Operation, callers: tuple[Operation, ...]) -> bool:
        if function in self.belongs_to_kernel:
            return self.belongs_to_kernel[function]
        b, callers, changed = Builder(function), (*callers, function), False
        for op in walk(function):
            callee = self._functions.get(at.get_text(op, "callee"))
            if type(op) is ops.CallIndirect or callee in callers:
                what = "recursion" if callee else "a call through a pointer"
                raise CompileError.at(at.location_of(op), f"{what} is not supported for SPIR-V")
            if callee and type(op) is not ops.Function and self.visit(callee, callers):
                arguments = paired(body(callee).args, op.operands)
                replace(op, b.before(op).copy_block(body(callee), arguments))
                changed = True
        if changed:
            simplify(function, hoist=False)
        self.belongs_to_kernel[function] = any(map(self._is_of_the_block, walk(function)))
        return self.belongs_to_kernel[function]

    def _is_of_the_block(self, op: Operation) -> bool:
        return (
            type(op) in _OF_THE_BLOCK
            or (type(op) is ops.VolatileLoad and not at.get_text(op, "ordering"))
            or at.get_text(op, "callee") in symbols.NEVER_RETURN
            or at.get_text(op, "symbol") in self._shared
        )
