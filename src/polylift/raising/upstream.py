"""Leave only the dialects that stock MLIR has.

A kernel whose threads meet (at barriers, in warps, in dynamic shared memory) becomes a `gpu.func`.
Any other loses its wrapper, and is an ordinary function with parallel loops.
"""

from __future__ import annotations

from typing import Any, cast

from xdsl.dialects import affine, arith, llvm, memref, scf
from xdsl.dialects.builtin import DYNAMIC_INDEX, FunctionType, MemRefType, ModuleOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder
from polylift.ir.host_ops import LAUNCH_SIZES
from polylift.ir.names import rename
from polylift.ir.other_syntax import Verbatim
from polylift.ir.structure import (
    all_ops,
    body,
    erase,
    functions,
    inline_block,
    redirect,
    replace,
    statements,
    terminator,
    users,
    walk,
)
from polylift.raising import memrefs
from polylift.raising.upstream_ops import Translator, foreign, grid_value

_MEETINGS = (ops.Barrier, ops.Warp, ops.LaneId, ops.DynamicShared, ops.LaunchValue)
_PARALLEL = (affine.ParallelOp, scf.ParallelOp)
_WORKGROUP = Verbatim("#gpu.address_space<workgroup>")
_MOST_SHARED_BYTES = 163 * 1024


def use_upstream_dialects(module: ModuleOp) -> None:
    reached = _references(module)
    meeting = {f for f in functions(module) if any(type(op) in _MEETINGS for op in walk(f))}
    on_gpu = []
    for kernel in symbols.kernels(module):
        if meeting & _closure({kernel}, reached):
            on_gpu.append(_make_gpu_function(kernel))
            continue
        for wrapper in (op for op in walk(kernel) if type(op) is ops.GpuWrapper):
            inline_block(body(wrapper), wrapper, ())
            erase(wrapper)
    for function in (op for op in all_ops(body(module)) if op.regions):
        for op in walk(function):
            if type(op) is ops.DynamicShared:
                _dynamic_shared(Builder(function).before(op), op)
    Translator(module).run()
    symbols.declare_callees(module)
    if on_gpu:
        _enclose(module, on_gpu)


def _references(module: Operation) -> dict[Operation, set[Operation]]:
    named = {symbols.name_of(op): op for op in all_ops(body(module))}
    keys = ("callee", "symbol", "name", "global_name", "value")
    return {
        top: {
            named[name]
            for op in walk(top)
            for key in keys
            if (name := at.get_text(op, key)) in named and type(op) is not ops.Launch
        }
        for top in named.values()
    }


def _closure(start: set[Operation], edges: dict[Operation, set[Operation]]) -> set[Operation]:
    pending = list(start)
    for op in pending:
        pending += edges.get(op, set()).difference(pending)
    return set(pending)


def _enclose(module: Operation, kernels: list[Operation]) -> None:
    """A `gpu.module` sees no symbol outside it, so all that its kernels are tied to goes in."""
    edges = _references(module)
    for source, targets in tuple(edges.items()):
        for target in tuple(targets):
            edges[target].add(source)
    tied, inside = _closure(set(kernels), edges), Block()
    for op in all_ops(body(module)):
        if op in tied:
            op.detach()
            inside.add_op(op)
    name = {"sym_name": at.text("kernels")}
    body(module).add_op(foreign("gpu.module").create(properties=name, regions=[Region(inside)]))
    module.attributes["gpu.container_module"] = at.UNIT


def _make_gpu_function(kernel: Operation) -> Operation:
    entry, b = body(kernel), Builder(kernel)
    sizes = at.get_numbers(kernel, LAUNCH_SIZES)
    free = [k for k, size in enumerate(sizes) if not size]
    for k, value in zip(free, entry.args[len(entry.args) - len(free) :], strict=True):
        if value.first_use:
            kind = "grid_size" if k < 3 else "block_size"
            redirect(value, rename(grid_value(b.at_start(entry), kind, k % 3), value.name_hint))
        entry.erase_arg(value)
    signature = FunctionType.from_lists(entry.arg_types, [])
    for wrapper in (op for op in walk(kernel) if type(op) is ops.GpuWrapper):
        blocks, threads = (op for op in walk(wrapper) if type(op) in _PARALLEL)
        for op in statements(body(blocks)):
            if symbols.SHARED in op.attributes:
                _attribute(b.before(op), op)
        for kind, loop in (("thread", threads), ("block", blocks)):
            names = [index.name_hint or "" for index in body(loop).args]
            b.at_start(entry)
            found = [rename(grid_value(b, kind, "xyz".index(name[-1])), name) for name in names]
            inline_block(body(loop), loop, found)
            erase(loop)
        inline_block(body(wrapper), wrapper, ())
        erase(wrapper)
    for op in reversed(walk(kernel)):
        if type(op) is ops.Barrier or type(op) is ops.LaneId:
            op.operands = ()
        pure = type(op) is arith.ConstantOp or op.name.endswith(("_id", "_dim"))
        if pure and op.name != ops.LaneId.name and not op.results[0].first_use:
            erase(op)
    b.before(terminator(entry)).op(foreign("gpu.return"))
    erase(terminator(entry))
    attributes = kernel.attributes | {
        "sym_name": kernel.properties["sym_name"],
        "gpu.kernel": at.UNIT,
        "workgroup_attributions": at.number(len(entry.args) - len(signature.inputs)),
    }
    made = foreign("gpu.func").create(
        properties={"function_type": signature},
        attributes=attributes,
        regions=[kernel.detach_region(0)],
        location=kernel.location,
    )
    assert kernel.parent is not None
    kernel.parent.insert_op_before(made, kernel)
    erase(kernel)
    return made


def _in_workgroup(kind: Any) -> Attribute:
    return MemRefType(kind.element_type, kind.shape, memory_space=_WORKGROUP)


def _attribute(b: Builder, array: Operation) -> None:
    kind, entry = array.results[0].type, body(b.function)
    if type(array) is llvm.AllocaOp:
        kind = MemRefType(ty.I8, [ty.size_of(array.properties["elem_type"])])
    given = entry.insert_arg(_in_workgroup(kind), len(entry.args))
    _stand_in(b, array, rename(given, array.results[0].name_hint), kind)


def _stand_in(b: Builder, array: Operation, shared: SSAValue, plain: Attribute) -> None:
    old = array.results[0]
    if ty.is_pointer(old.type) or not all(op.name.endswith(("load", "store")) for op in users(old)):
        shared = b.op(memref.MemorySpaceCastOp, [shared], [plain]).results[0]
    replace(array, [memrefs.pointer(b, shared) if ty.is_pointer(old.type) else shared])


def _dynamic_shared(b: Builder, op: Operation) -> None:
    raw = MemRefType(ty.I8, [DYNAMIC_INDEX])
    kind = raw if ty.is_pointer(op.results[0].type) else cast("Any", op.results[0].type)
    shared = b.op(foreign("gpu.dynamic_shared_memory"), (), [_in_workgroup(raw)]).results[0]
    if kind is not raw or op.operands:
        start = b.resize(op.operands[0], ty.INDEX) if op.operands else b.index(0)
        row = (
            ty.size_of(kind.element_type)
            * MemRefType(ty.I8, [1, *kind.get_shape()[1:]]).element_count()
        )
        operands = [shared, start, b.index(_MOST_SHARED_BYTES // row)]
        shared = b.op(foreign("memref.view"), operands, [_in_workgroup(kind)]).results[0]
    _stand_in(b, op, rename(shared, op.results[0].name_hint), kind)
