"""Put a kernel's body inside its grid.

    func @k(arguments):                func @k(arguments, grid x y z, block x y z):
        ... threadIdx.x ...      ->        gpu_wrapper:
                                               parallel blocks:
                                                   shared arrays
                                                   parallel threads: ...

A shared variable becomes an array of the block, unless a function other than a kernel names it.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, ub
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder, update_signature
from polylift.ir.structure import (
    body,
    erase,
    functions,
    move_before,
    replace,
    statements,
    terminator,
    walk,
)
from polylift.ir.symbols import MOST_BLOCKS, MOST_THREADS


@dataclass(frozen=True)
class WrapGrid(ModulePass):
    name = "wrap-grid"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        variables = symbols.globals_of(op)
        shared = {name: v for name, v in variables.items() if at.get_text(v, "space") == "shared"}
        elsewhere = {
            at.get_text(inner, "symbol")
            for function in functions(op)
            if symbols.KERNEL not in function.attributes
            for inner in walk(function)
        }
        own = {
            name: variable
            for name, variable in shared.items()
            if name not in elsewhere and at.get_text(variable, "linkage") == "internal"
        }
        for kernel in symbols.kernels(op):
            _wrap(kernel, own)
        for variable in own.values():
            erase(variable)


def _wrap(kernel: Operation, shared: dict[str, Operation]) -> None:
    entry, b = body(kernel), Builder(kernel)
    inner = [op for op in statements(entry) if type(op) not in (arith.ConstantOp, ub.PoisonOp)]
    sizes = []
    for name in (f"{kind}_{axis}" for kind in ("grid", "block") for axis in "xyz"):
        sizes.append(entry.insert_arg(ty.INDEX, len(entry.args)))
        sizes[-1].name_hint = name
    update_signature(kernel)
    region = Block()
    b.before(terminator(entry)).location = kernel.location
    b.op(ops.GpuWrapper, sizes, [ty.INDEX], blocks=[region])
    with b.inside(region):
        blocks = b.parallel_loop([b.index(0)] * 3, sizes[:3])
        b.op(ops.GpuYield)
    threads = b.at_start(body(blocks)).parallel_loop([b.index(0)] * 3, sizes[3:])
    for prefix, loop in (("b", blocks), ("t", threads)):
        for letter, index in zip("xyz", body(loop).args, strict=True):
            index.name_hint = prefix + letter
    move_before(inner, terminator(body(threads)))
    sources = {
        "thread": (body(threads).args, 0, MOST_THREADS),
        "block": (body(blocks).args, 0, MOST_BLOCKS),
        "block_size": (sizes[3:], 1, MOST_THREADS),
        "grid_size": (sizes[:3], 1, MOST_BLOCKS),
    }
    arrays: dict[str, SSAValue] = {}
    for op in walk(threads):
        if type(op) is ops.LaunchValue:
            (values, least, limits), axis = (
                sources[at.get_text(op, "kind")],
                at.get_number(op, "axis"),
            )
            value = b.at_start(body(threads)).resize(values[axis], ty.I32)
            assert isinstance(value.owner, Operation)
            value.owner.attributes[symbols.RANGE] = at.numbers([least, limits[axis] - 1 + least])
            value.name_hint = op.results[0].name_hint
            replace(op, [value])
        elif type(op) in (ops.Barrier, ops.LaneId):
            op.operands = body(threads).args
        elif type(op) is ops.AddressOf and (name := at.get_text(op, "symbol")) in shared:
            if name not in arrays:
                arrays[name] = _shared_array(b.before(threads), shared[name])
            replace(op, [arrays[name]])


def _shared_array(b: Builder, variable: Operation) -> SSAValue:
    b.location = variable.location
    array = b.allocate(at.get_number(variable, "size") or 1, at.get_number(variable, "alignment"))
    assert isinstance(array.owner, Operation)
    array.owner.attributes[symbols.SHARED] = at.UNIT
    name = at.get_text(variable, "source_name")
    array.name_hint = name if name.isascii() and name.isidentifier() else None
    return array
