"""Spell each of polylift's own ops in the gpu and llvm dialects."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from math import prod
from typing import Any, cast

from xdsl.dialects import func
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from polylift.ir import attributes as at
from polylift.ir import host_ops, ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values, dense
from polylift.ir.names import rename
from polylift.ir.other_syntax import Verbatim
from polylift.ir.structure import all_ops, body, erase, replace, walk
from polylift.ir.upstream_names import ENUMS, GPU_VALUES, ORDERINGS

_ATOMICS = tuple(word.lstrip("_") for word in ENUMS["bin_op"])
_GRID = {kind: name for name, kind in GPU_VALUES.items()}
_WARP = {
    "shuffle": "shfl.sync.idx.i32",
    "ballot": "vote.ballot.sync",
    "active_mask": "activemask",
    "match_any": "match.any.sync.i64",
    "sync_warp": "bar.warp.sync",
}
_LINKAGES = {"internal": "internal", "weak": "weak", "public": "external", "external": "external"}


@cache
def foreign(name: str) -> type[Operation]:
    """An op that is only ever printed."""
    return type("Foreign", (ops.Bare,), {"name": name})


def grid_value(b: Builder, kind: str, axis: int) -> SSAValue:
    dimension = {"dimension": Verbatim(f"#gpu<dim {'xyz'[axis]}>")}
    return b.op(foreign(_GRID[kind]), (), [ty.INDEX], dimension).results[0]


def _launch(b: Builder, op: Operation) -> Values:
    """Upstream's launch reports no failure."""
    blocks, threads, *arguments = op.operands
    one = b.constant(1, ty.I64)
    segments = [0, *[1] * 6, 0, 0, 0, 0, len(arguments), 0]
    properties = {
        "kernel": Verbatim(f"@kernels::@{at.get_text(op, 'symbol')}"),
        "operandSegmentSizes": dense(*segments),
    }
    sizes = [blocks, one, one, threads, one, one]
    b.op(foreign("gpu.launch_func"), [*sizes, *arguments], (), properties)
    return [b.constant(0, ty.I32)]


def _listed(types: Iterable[Attribute]) -> str:
    return ", ".join(map(str, types))


def _one_type(types: Sequence[Attribute]) -> list[Attribute]:
    return [Verbatim(f"!llvm.struct<({_listed(types)})>")] if len(types) > 1 else list(types)


def _position(k: int | str) -> dict[str, Attribute]:
    return {"position": Verbatim(f"array<i64: {k}>")}


def _inserted(
    b: Builder, whole: Attribute, parts: Iterable[tuple[int | str, SSAValue]]
) -> SSAValue:
    """A struct of that type, with each part at its position."""
    (total,) = b.op(foreign("llvm.mlir.poison"), (), [whole]).results
    for place, part in parts:
        (total,) = b.op(
            foreign("llvm.insertvalue"), [total, part], [whole], _position(place)
        ).results
    return total


def _fields(b: Builder, whole: Values, types: Sequence[Attribute]) -> Values:
    if len(types) < 2:
        return whole
    extract = foreign("llvm.extractvalue")
    return [b.op(extract, whole, [t], _position(k)).results[0] for k, t in enumerate(types)]


def _call(b: Builder, name: str, operands: Values, op: Operation, **more: Attribute) -> Values:
    properties = {
        "operandSegmentSizes": dense(len(operands), 0),
        "op_bundle_sizes": dense(),
        **more,
    }
    made = b.op(foreign(name), operands, _one_type(op.result_types), properties)
    made.attributes.update(op.attributes)
    return _fields(b, made.results, op.result_types)


def _ordering(op: Operation) -> Attribute:
    return at.number(ORDERINGS.index(at.get_text(op, "ordering") or "not_atomic"))


def _volatile(b: Builder, op: Operation) -> Values:
    moved = (*op.results, *op.operands)[0].type
    properties = {"ordering": _ordering(op), "alignment": at.number(ty.size_of(moved))}
    if not at.get_text(op, "ordering"):
        properties["volatile_"] = at.UNIT
    kind = foreign("llvm.load" if op.results else "llvm.store")
    return b.op(kind, op.operands, op.result_types, properties).results


def _atomic(b: Builder, op: Operation) -> Values:
    kind = at.get_text(op, "kind")
    if kind != "cas":
        properties = {"bin_op": at.number(_ATOMICS.index(kind)), "ordering": _ordering(op)}
        return b.op(foreign("llvm.atomicrmw"), op.operands, op.result_types, properties).results
    address, wanted, expected = op.operands
    types = [wanted.type, ty.I1]
    weakest = at.number(ORDERINGS.index("monotonic"))
    properties = {"success_ordering": _ordering(op), "failure_ordering": weakest}
    made = b.op(foreign("llvm.cmpxchg"), [address, expected, wanted], _one_type(types), properties)
    return b.op(foreign("llvm.extractvalue"), made.results, types[:1], _position(0)).results


def _warp(b: Builder, op: Operation) -> Values:
    kind, operands = at.get_text(op, "kind"), list(op.operands)
    if kind == "shuffle":
        operands.append(b.constant(31, ty.I32))
    elif kind == "ballot":
        operands[1] = b.compare("ne", operands[1], 0)
    return _call(b, "llvm.call_intrinsic", operands, op, intrin=at.text(f"llvm.nvvm.{_WARP[kind]}"))


def _function(b: Builder, op: Operation) -> Values:
    callee = at.get_text(op, "callee")
    if callee.startswith("llvm."):
        return _call(b, "llvm.call_intrinsic", op.operands, op, intrin=at.text(callee))
    return b.call(callee + "f" * (ty.F32 in op.operand_types), op.operands, op.result_types)


def _assembly(b: Builder, op: Operation) -> Values:
    properties = op.properties | {"has_side_effects": at.UNIT}
    made = b.op(foreign("llvm.inline_asm"), op.operands, _one_type(op.result_types), properties)
    return _fields(b, made.results, op.result_types)


def _view(b: Builder, op: Operation) -> Values:
    """Fills in the struct that upstream lowers a memref to. No op reads the number of rows."""
    kind: Any = op.results[0].type
    shape = [max(size, 0) for size in kind.get_shape()]
    numbers = f"array<{len(shape)} x i64>"
    whole = Verbatim(f"!llvm.struct<(ptr, ptr, i64, {numbers}, {numbers})>")
    parts = {"0": op.operands[0], "1": op.operands[0], "2": b.constant(0, ty.I64)}
    for k, size in enumerate(shape):
        parts[f"3, {k}"] = b.constant(size or 2**31 - 1, ty.I64)
        parts[f"4, {k}"] = b.constant(prod(shape[k + 1 :]), ty.I64)
    total = _inserted(b, whole, parts.items())
    made = b.op(foreign("builtin.unrealized_conversion_cast"), [total], [kind]).results[0]
    return [rename(made, op.results[0].name_hint)]


def _launch_value(b: Builder, op: Operation) -> Values:
    return [b.resize(grid_value(b, at.get_text(op, "kind"), at.get_number(op, "axis")), ty.I32)]


_SPELLINGS: dict[type[Operation], Callable[[Builder, Operation], Values]] = {
    ops.Barrier: lambda b, _: b.op(foreign("gpu.barrier")).results,
    ops.LaneId: lambda b, _: [b.resize(b.apply(foreign("gpu.lane_id"), (), ty.INDEX), ty.I32)],
    ops.Fence: lambda b, _: b.op(foreign("llvm.fence"), (), (), {"ordering": at.number(7)}).results,
    ops.CallIndirect: lambda b, op: _call(b, "llvm.call", op.operands, op),
    ops.LaunchValue: _launch_value,
    ops.VolatileLoad: _volatile,
    ops.VolatileStore: _volatile,
    ops.Atomic: _atomic,
    ops.Warp: _warp,
    ops.View: _view,
    ops.Function: _function,
    host_ops.InlineAssembly: _assembly,
}


class Translator:
    def __init__(self, module: Operation) -> None:
        self._module = module
        for op in walk(module):
            if type(op) is func.CallOp and at.get_text(op, "callee") == symbols.TRAP:
                cast("Block", op.parent).insert_op_before(foreign("llvm.intr.trap").create(), op)
                erase(op)
        symbols.declare_callees(module)
        self._named = {symbols.name_of(op): op for op in all_ops(body(module))}

    def run(self) -> None:
        spellings = _SPELLINGS | {
            host_ops.CallVariadic: self._variadic,
            ops.Launch: _launch,
            ops.AddressOf: lambda b, op: [self._address(b, at.get_text(op, "symbol"))],
        }
        for top in all_ops(body(self._module)):
            for op in walk(top):
                if type(op) in spellings:
                    replace(op, spellings[type(op)](Builder(top).before(op), op))
        for variable in symbols.globals_of(self._module).values():
            body(self._module).insert_op_before(self._variable(variable), variable)
            erase(variable)

    def _declare(self, name: str, signature: Attribute) -> Operation:
        if name not in self._named:
            properties = {"sym_name": at.text(name), "function_type": signature}
            made = foreign("llvm.func").create(properties=properties, regions=[Region()])
            body(self._module).add_op(made)
            self._named[name] = made
        return self._named[name]

    def _variadic(self, b: Builder, op: Operation) -> Values:
        name, operands = at.get_text(op, "callee"), list(op.operands)
        fixed = op.operand_types[not name :][: at.get_number(op, "fixed")]
        result = _listed(_one_type(op.result_types)) or "void"
        signature = Verbatim(f"!llvm.func<{result} ({_listed([*fixed, Verbatim('...')])})>")
        if name and self._declare(name, signature).properties["function_type"] == signature:
            return _call(
                b, "llvm.call", operands, op, var_callee_type=signature, callee=at.symbol(name)
            )
        operands[:0] = [self._address(b, name)] if name else []
        return _call(b, "llvm.call", operands, op, var_callee_type=signature)

    def _address(self, b: Builder, name: str) -> SSAValue:
        target, symbol = self._declare(name, Verbatim("!llvm.func<void (...)>")), at.symbol(name)
        if type(target) is func.FuncOp:
            signature = target.properties["function_type"]
            value = b.op(foreign("func.constant"), (), [signature], {"value": symbol}).results
            return b.op(foreign("builtin.unrealized_conversion_cast"), value, [ty.PTR]).results[0]
        shared = at.get_text(target, "space") == "shared"
        kind = Verbatim("!llvm.ptr<3>") if shared else ty.PTR
        found = b.op(foreign("llvm.mlir.addressof"), (), [kind], {"global_name": symbol}).results
        return (
            b.op(foreign("llvm.addrspacecast"), found, [ty.PTR]).results[0] if shared else found[0]
        )

    def _variable(self, variable: Operation) -> Operation:
        size, space = at.get_number(variable, "size"), at.get_text(variable, "space")
        linkage, data = (
            at.get_text(variable, "linkage"),
            cast("Any", variable.properties["data"]).data,
        )
        properties: dict[str, Attribute] = {
            "sym_name": variable.properties["sym_name"],
            "alignment": variable.properties["alignment"],
            "global_type": ty.byte_array(size),
            "linkage": Verbatim(f"#llvm.linkage<{_LINKAGES[linkage]}>"),
            "addr_space": Verbatim(f"{3 if space == 'shared' else 0} : i32"),
            **({"constant": at.UNIT} if space == "literal" else {}),
        }
        made = foreign("llvm.mlir.global").create(
            properties=properties, regions=[Region()], location=variable.location
        )
        if pointers := symbols.relocations(variable):
            self._initialise(made, data.ljust(size, b"\0"), pointers)
        elif linkage != "external":
            zero = Verbatim(f"dense<0> : tensor<{size}xi8>")
            made.properties["value"] = _string(data.ljust(size, b"\0")) if data else zero
        return made

    def _initialise(
        self, made: Operation, data: bytes, pointers: list[tuple[int, str, int]]
    ) -> None:
        """As a packed struct of runs of bytes and pointers."""
        made.regions[0].add_block(Block())
        b, parts, end = Builder(made), list[SSAValue](), 0
        for offset, target, addend in (*sorted(pointers), (len(data), "", 0)):
            if end < offset:
                kind, value = ty.byte_array(offset - end), {"value": _string(data[end:offset])}
                parts += b.op(foreign("llvm.mlir.constant"), (), [kind], value).results
            if target:
                parts.append(b.offset(self._address(b, target), addend))
            end = offset + 8
        whole = Verbatim(f"!llvm.struct<packed ({_listed(part.type for part in parts)})>")
        made.properties["global_type"] = whole
        b.op(foreign("llvm.return"), [_inserted(b, whole, enumerate(parts))])


def _string(data: bytes) -> Attribute:
    plain = (chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\{c:02X}" for c in data)
    return Verbatim(f'"{"".join(plain)}"')
