"""Turn the math and gpu dialects, and the rest of arith and llvm, into polylift's own few ops.

Nested modules are merged into the outermost, and each `gpu.func` becomes the body of one thread.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from xdsl.context import Context
from xdsl.dialects import arith, func, llvm
from xdsl.dialects.builtin import DenseArrayBase, FloatAttr, IntegerAttr, MemRefType, ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from polylift.diagnostics import CompileError
from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values
from polylift.ir.host_ops import LAUNCH_SIZES
from polylift.ir.parsing.invariants import interned
from polylift.ir.parsing.reader import op_class
from polylift.ir.structure import (
    all_ops,
    blocks,
    body,
    erase,
    functions,
    move_before,
    redirect,
    replace,
    users,
    walk,
)
from polylift.ir.upstream_names import ENUMS, GPU_VALUES, ORDERINGS
from polylift.transforms.lower_globals import from_llvm

# Of a kernel with LAUNCH_SIZES: its body is one thread's, and no parameter is a size.
PER_THREAD = "polylift.per_thread"

_INTRINSICS = "sqrt floor ceil trunc round roundeven copysign fma ctpop ctlz cttz"
_CALLEES = {f"math.{name}": f"llvm.{name}" for name in _INTRINSICS.split()}
_CALLEES |= {"math.absf": "llvm.fabs", "math.absi": "llvm.abs", "math.powf": "pow"}
_CALLEES |= {f"arith.{n}f": f"llvm.{n}" for n in ("maximum", "minimum", "maxnum", "minnum")}
_CALLEES |= {"arith.remf": "fmod"}
_PURE_INTRINSICS = f"""{_INTRINSICS} fabs abs rint bswap bitreverse fshl fshr minnum maxnum minimum
    maximum sadd.sat uadd.sat ssub.sat usub.sat"""
_WARP_INTRINSICS = {
    "shfl.sync.idx.i32": "shuffle",
    "vote.ballot.sync": "ballot",
    "activemask": "active_mask",
    "match.any.sync.i64": "match_any",
    "bar.warp.sync": "sync_warp",
}
_SAME_ATOMIC = {"addf": "fadd", "addi": "add", "andi": "and", "assign": "xchg", "ori": "or"}
_SAME_ATOMIC |= {"xori": "xor", "maxs": "max", "mins": "min", "maxu": "umax", "minu": "umin"}
_SAME_ATOMIC |= {"maxnumf": "fmax", "minnumf": "fmin"}


@dataclass(frozen=True)
class LowerUpstream(ModulePass):
    name = "lower-upstream"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        flatten(op)
        for item in all_ops(body(op)):
            if "polylift.arg_attrs" in item.attributes:
                item.properties["arg_attrs"] = item.attributes["polylift.arg_attrs"]
            if item.name == "gpu.func":
                _device_function(item)
            elif item.name == "llvm.func" and blocks(item):
                raise CompileError.at(at.location_of(item), "an llvm.func may only be declared")
            elif item.name.startswith("llvm."):
                if item.name == "llvm.mlir.global":
                    body(op).insert_op_before(from_llvm(item), item)
                erase(item)
        for function in functions(op):
            b = Builder(function)
            for inner in walk(function)[1:]:
                if inner.parent and (made := _lower(b.before(inner), inner)) is not None:
                    for old, new in zip(inner.results, made, strict=True):
                        new.name_hint = new.name_hint or old.name_hint
                    replace(inner, made)
            for inner in reversed(walk(function)):
                structs = [x for x in inner.results if isinstance(x.type, llvm.LLVMStructType)]
                unused = structs and not structs[0].first_use
                if unused and inner.name in ("llvm.insertvalue", "ub.poison"):
                    erase(inner)


def flatten(module: Operation) -> None:
    for inner in walk(module)[1:]:
        if inner.name.endswith(".module"):
            move_before([op for block in blocks(inner) for op in all_ops(block)], inner)
            erase(inner)
    seen: set[str] = set()
    for op in sorted(all_ops(body(module)), key=lambda op: not blocks(op)):
        if (name := symbols.name_of(op)) in seen and (blocks(op) or not op.regions):
            raise CompileError.at(at.location_of(op), f"@{name} is defined in two modules")
        seen.add(name)


def _device_function(op: Operation) -> None:
    signature: Any = op.properties["function_type"]
    name = at.text(symbols.name_of(op))
    attributes = {k: v for k, v in op.attributes.items() if k.startswith("polylift.")}
    attributes.setdefault(symbols.LINKAGE, at.text("internal"))
    if "gpu.kernel" in op.attributes:
        attributes.setdefault(symbols.KERNEL, name)
        known = [op.properties.get(f"known_{kind}_size") for kind in ("grid", "block")]
        sizes = [k.get_values() if isinstance(k, DenseArrayBase) else (0, 0, 0) for k in known]
        attributes.setdefault(LAUNCH_SIZES, at.numbers([*sizes[0], *sizes[1]]))
        attributes[PER_THREAD] = at.UNIT
    function = func.FuncOp.create(
        properties={"sym_name": name, "function_type": signature},
        attributes=attributes,
        regions=[op.detach_region(0)],
        location=op.location,
    )
    assert op.parent is not None
    op.parent.insert_op_before(function, op)
    b = Builder(function).at_start(body(function))
    shared = at.get_number(op, "workgroup_attributions")
    for position, array in enumerate(body(function).args[len(signature.inputs) :]):
        made = b.op(op_class("memref.alloca"), (), [array.type])
        if position < shared:
            made.attributes[symbols.SHARED] = at.UNIT
        made.results[0].name_hint = array.name_hint
        redirect(array, made.results[0])
        body(function).erase_arg(array)
    erase(op)


def floor_division(b: Builder, x: SSAValue, y: SSAValue) -> SSAValue:
    known = at.integer_value(y) or 0
    if known > 0 and known.bit_count() == 1:
        return b.binary(arith.ShRSIOp, x, known.bit_length() - 1)
    rest = b.binary(arith.RemSIOp, x, y)
    opposite = b.compare("slt", rest if known > 0 else b.binary(arith.XOrIOp, rest, y), 0)
    quotient = b.binary(arith.DivSIOp, x, y)
    return b.select(b.both(b.compare("ne", rest, 0), opposite), b.sub(quotient, 1), quotient)


def ceiling_division(b: Builder, x: SSAValue, y: SSAValue) -> SSAValue:
    floor = floor_division(b, x, y)
    return b.select(b.compare("eq", b.mul(floor, y), x), floor, b.add(floor, 1))


def combine(b: Builder, kind: str, x: SSAValue, y: SSAValue) -> SSAValue:
    """One step of a reduction that upstream names `kind`."""
    name = "arith." + kind + "i" * (kind in ("maxs", "mins", "maxu", "minu"))
    if kind == "assign" or name in _CALLEES:
        return y if kind == "assign" else b.function_value(_CALLEES[name], [x, y], x.type)
    return b.real(op_class(name), x, y) if ty.is_float(x.type) else b.binary(op_class(name), x, y)


def _atomic(b: Builder, kind: str, operands: Values, ordering: str = "acq_rel") -> SSAValue:
    properties = {"kind": at.text(kind), "ordering": at.text(ordering)}
    return b.apply(ops.Atomic, operands, operands[1].type, properties)


def atomic_update(b: Builder, kind: str, address: SSAValue, x: SSAValue) -> SSAValue:
    if kind in _SAME_ATOMIC:
        return _atomic(b, _SAME_ATOMIC[kind], [address, x])
    bits = ty.integer(ty.bits(x.type))

    def attempt(old: SSAValue) -> Values:
        new = b.reinterpret(combine(b, kind, b.reinterpret(old, x.type), x), bits)
        seen = _atomic(b, "cas", [address, new, old])
        return [b.compare("ne", seen, old), seen]

    (old,) = b.while_loop([b.constant(0, bits)], attempt, lambda seen: [seen])
    return b.reinterpret(old, x.type)


def launch_value(b: Builder, kind: str, axis: int) -> SSAValue:
    return b.resize(b.launch_value(kind, axis), ty.INDEX)


def _lower(b: Builder, op: Operation) -> Values | None:
    name, x = op.name, op.operands
    if name in _LOWERINGS:
        made = _LOWERINGS[name](b, op, *x)
        return [made] if isinstance(made, SSAValue) else made
    if name in GPU_VALUES:
        axis = re.search(r"\b[xyz]\b", str(op.properties.get("dimension")))
        if not axis:
            raise CompileError.at(at.location_of(op), "the dimension must be x, y or z")
        return [launch_value(b, GPU_VALUES[name], "xyz".index(axis[0]))]
    if name in _CALLEES or name.startswith("math."):
        return [b.function_value(_CALLEES.get(name, name[5:]), x, op.results[0].type)]
    return None


def _ordering(op: Operation, key: str = "ordering") -> str:
    return ORDERINGS[at.get_number(op, key)]


def _access(b: Builder, op: Operation, *x: SSAValue) -> Values | None:
    atomic = at.get_number(op, "ordering")
    if not atomic and "volatile_" not in op.properties:
        return None
    properties = {"ordering": at.text(_ordering(op))} if atomic else {}
    kind = ops.VolatileLoad if op.results else ops.VolatileStore
    return b.op(kind, x, op.result_types, properties).results


def _offset(b: Builder, op: Operation, address: SSAValue, *steps: SSAValue) -> SSAValue | None:
    assert isinstance(op, llvm.GEPOp)
    t, rest, numbers = op.elem_type, iter(steps), op.rawConstantIndices.get_values()
    if len(numbers) == len(steps) == 1 and ty.element(steps[0].type) is ty.I64:
        return None
    for position, number in enumerate(numbers):
        if position:
            if not isinstance(t, llvm.LLVMArrayType):
                raise CompileError.at(at.location_of(op), "only arrays can be subscripted")
            t = t.type
        step = next(rest) if number == llvm.GEP_USE_SSA_VAL else number
        address = b.offset(address, step, ty.size_of(t))
    return address


def _allocate(b: Builder, op: Operation, count: SSAValue) -> SSAValue | None:
    known, size = at.integer_value(count), ty.size_of(op.properties["elem_type"])
    if known == 1 and "alignment" in op.properties:
        return None
    made = b.allocate(size * (known or 1), at.get_number(op, "alignment", 16))
    assert isinstance(made.owner, Operation)
    made.owner.attributes |= op.attributes
    if known is None:
        made.owner.operands = [count]
    return made


def _exchange(b: Builder, op: Operation, address: SSAValue, old: SSAValue, new: SSAValue) -> Values:
    bits = ty.integer(ty.bits(old.type))
    operands = [address, b.reinterpret(new, bits), b.reinterpret(old, bits)]
    seen = _atomic(b, "cas", operands, _ordering(op, "success_ordering"))
    return _unpack(op, [b.reinterpret(seen, old.type), b.compare("eq", seen, operands[2])])


def _unpack(op: Operation, parts: Values) -> Values:
    """Gives the members of the op's struct to those that extract them."""
    for user in users(op.results[0]):
        position = user.properties.get("position")
        if user.name != "llvm.extractvalue" or not isinstance(position, DenseArrayBase):
            raise CompileError.at(at.location_of(user), "a struct can only be taken apart")
        replace(user, [parts[position.get_values()[0]]])
    return parts[:1]


def _call(b: Builder, op: Operation, *x: SSAValue) -> Values:
    types = op.result_types
    whole = types[0] if types and isinstance(types[0], llvm.LLVMStructType) else None
    types = tuple(map(interned, whole.types)) if whole else types
    name = at.get_text(op, "callee")
    # A call that says how it passes its arguments is made through the callee's address.
    if name and not any(key.startswith("polylift.") for key in op.attributes):
        made = b.call(name, x, types)
    else:
        call = b.op(ops.CallIndirect, [b.address_of(name), *x] if name else x, types)
        call.attributes.update(op.attributes)
        made = call.results
    return _unpack(op, made) if whole else made


def _intrinsic(b: Builder, op: Operation, *x: SSAValue) -> Values:
    name = at.get_text(op, "intrin")
    kind = _WARP_INTRINSICS.get(name.removeprefix("llvm.nvvm."))
    if name.removeprefix("llvm.") in _PURE_INTRINSICS.split() and len(op.results) == 1:
        return [b.function_value(name, x, op.results[0].type)]
    if kind is None or (kind == "shuffle" and list(map(at.integer_value, x[3:])) != [31]):
        raise CompileError.at(at.location_of(op), f"the intrinsic {name} is not supported")
    operands = [b.resize(v, ty.I32, False) if v.type is ty.I1 else v for v in x[:3]]
    return b.op(ops.Warp, operands, op.result_types, {"kind": at.text(kind)}).results


def _same_address(b: Builder, op: Operation, x: SSAValue) -> SSAValue:
    if not (ty.is_pointer(x.type) and ty.is_pointer(op.results[0].type)):
        raise CompileError.at(at.location_of(op), "only a function or a pointer can be cast so")
    return x


def _conversion(b: Builder, op: Operation, x: SSAValue) -> SSAValue:
    """Of the struct that upstream lowers a memref to, only the aligned pointer counts here."""
    kind, step = op.results[0].type, x.owner
    while isinstance(kind, MemRefType) and getattr(step, "name", "") == "llvm.insertvalue":
        assert isinstance(step, Operation)
        position: Any = step.properties["position"]
        if tuple(position.get_values()) == (1,):
            return b.op(ops.View, step.operands[1:], [kind]).results[0]
        step = step.operands[0].owner
    return _same_address(b, op, x)


def _real_test(test: str, against_infinity: bool) -> Callable[..., SSAValue]:
    def lower(b: Builder, op: Operation, x: SSAValue) -> SSAValue:
        pair = [x, x]
        if against_infinity:
            pair = [b.function_value("llvm.fabs", [x], x.type), b.constant(float("inf"), x.type)]
        properties = {"predicate": at.number(at.FLOAT_PREDICATES.index(test))}
        return b.apply(arith.CmpfOp, pair, op.results[0].type, properties)

    return lower


def _constant(b: Builder, op: Operation) -> SSAValue:
    given = op.properties["value"]
    if not isinstance(given, IntegerAttr | FloatAttr):
        raise CompileError.at(at.location_of(op), "only a number can be a constant here")
    return b.constant(given.value.data, op.results[0].type)


def _fence(b: Builder, op: Operation) -> Values:
    scope = "block" if at.get_text(op, "syncscope") == "singlethread" else "device"
    return b.op(ops.Fence, (), (), {"scope": at.text(scope)}).results


_LOWERINGS: dict[str, Callable[..., SSAValue | Values | None]] = {
    "arith.floordivsi": lambda b, op, x, y: floor_division(b, x, y),
    "arith.ceildivsi": lambda b, op, x, y: ceiling_division(b, x, y),
    "arith.ceildivui": lambda b, op, x, y: b.select(
        b.compare("eq", x, 0), x, b.add(b.div(b.sub(x, 1), y), 1)
    ),
    "arith.index_castui": lambda b, op, x: b.resize(x, ty.element(op.results[0].type), False),
    "math.isnan": _real_test("uno", against_infinity=False),
    "math.isinf": _real_test("oeq", against_infinity=True),
    "math.isfinite": _real_test("olt", against_infinity=True),
    "math.fpowi": lambda b, op, x, n: b.function_value(
        "pow", [x, b.apply(arith.SIToFPOp, [n], x.type)], x.type
    ),
    "gpu.barrier": lambda b, op: b.op(ops.Barrier).results,
    "gpu.lane_id": lambda b, op: b.resize(b.apply(ops.LaneId, (), ty.I32), ty.INDEX),
    "gpu.dynamic_shared_memory": lambda b, op: b.op(ops.DynamicShared, (), op.result_types).results,
    "gpu.return": lambda b, op, *x: b.op(func.ReturnOp, x).results,
    "llvm.load": _access,
    "llvm.store": _access,
    "llvm.getelementptr": _offset,
    "llvm.alloca": _allocate,
    "llvm.atomicrmw": lambda b, op, *x: _atomic(
        b, ENUMS["bin_op"][at.get_number(op, "bin_op")].lstrip("_"), x, _ordering(op)
    ),
    "llvm.cmpxchg": _exchange,
    "llvm.intr.trap": lambda b, op: b.call(symbols.TRAP),
    "llvm.fence": _fence,
    "llvm.call": _call,
    "polylift.call_variadic": _call,
    "llvm.mlir.addressof": lambda b, op: b.address_of(at.get_text(op, "global_name")),
    "llvm.call_intrinsic": _intrinsic,
    "llvm.addrspacecast": _same_address,
    "builtin.unrealized_conversion_cast": _conversion,
    "func.constant": lambda b, op: b.address_of(at.get_text(op, "value")),
    "llvm.mlir.constant": _constant,
    "llvm.mlir.zero": lambda b, op: b.constant(0, op.results[0].type),
    "llvm.mlir.undef": lambda b, op: b.poison(op.results[0].type),
    "llvm.mlir.poison": lambda b, op: b.poison(op.results[0].type),
}
