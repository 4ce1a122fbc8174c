"""Take kernels out of their grid loops, and tidy what is left for a GPU's own compiler.

    func @k(arguments, grid, block):            func @k(arguments):
        parallel blocks:                  ->        ... the thread's and the block's indices ...
            shared arrays
            parallel threads: ...

Every function is then the code of one thread, and shared arrays are variables of the module. A
kernel that is in that form already, as OpenCL's are on import, is only tidied.

Nothing is hoisted out of a loop: that would cost registers, and a division that the loop guarded
is undefined at zero on these targets.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from polylift.ir import attributes as at
from polylift.ir import spaces
from polylift.ir.builder import Builder
from polylift.ir.structure import body, functions, replace, walk
from polylift.transforms.simplify import simplify
from polylift.transforms.unwrap_grid import UnwrapGrid


@dataclass(frozen=True)
class OutlineKernels(ModulePass):
    name = "outline-kernels"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        UnwrapGrid().apply(ctx, op)
        for function in functions(op):
            _pool_samplers(function)
            simplify(function, hoist=False)


def _pool_samplers(function: Operation) -> None:
    """A literal sampler is a constant, and no branch or loop may have to carry it."""
    b = Builder(function)
    pooled: dict[int, SSAValue] = {}
    for op in walk(function):
        if type(op) is not func.CallOp or [*map(type, op.result_types)] != [spaces.SamplerType]:
            continue
        if len(op.operands) != 1 or (bits := at.integer_value(op.operands[0])) is None:
            continue
        if bits not in pooled:
            pooled[bits] = b.at_start(body(function)).copy(op, {}).results[0]
        replace(op, [pooled[bits]])
