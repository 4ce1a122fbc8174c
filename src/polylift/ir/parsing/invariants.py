"""Give parsed IR the habits that passes rely on.

Types and properties are the interned ones, defaults are spelled as the builder spells them, an
`scf.if` has both regions, constants stand at the top of their function, and a function that
is called needs no declaration.
"""

from __future__ import annotations

from functools import cache

from xdsl.dialects import arith, func, llvm, scf, ub
from xdsl.dialects.builtin import (
    BytesAttr,
    FloatAttr,
    IntegerAttr,
    IntegerType,
    StringAttr,
    SymbolRefAttr,
    VectorType,
)
from xdsl.ir import Attribute, Block, Operation

from polylift.ir import attributes as at
from polylift.ir import ops
from polylift.ir import types as ty
from polylift.ir.builder import Builder, dense
from polylift.ir.folding import WRAPPING
from polylift.ir.spaces import Words
from polylift.ir.structure import blocks, erase, redirect, retype, walk

_SCALARS = {t: t for t in (ty.F16, ty.BF16, ty.F32, ty.F64, ty.INDEX, ty.PTR)}
_REAL = (arith.AddfOp, arith.SubfOp, arith.MulfOp, arith.DivfOp, arith.NegfOp, arith.CmpfOp)


@cache
def interned(found: Attribute) -> Attribute:
    if type(found) is IntegerType:
        return ty.integer(found.width.data)
    if type(found) is VectorType and len(found.shape) == 1:
        return ty.vector(interned(found.element_type), ty.lanes(found))
    if type(found) is llvm.LLVMArrayType and found.type == ty.I8:
        return ty.byte_array(found.size.data)
    if type(found) is IntegerAttr and found.type == ty.I64:
        return at.number(found.value.data)
    if isinstance(found, Words):
        return ty.named(type(found), *found.data)
    if type(found) is StringAttr:
        return at.text(found.data)
    if type(found) is SymbolRefAttr and not found.nested_references.data:
        return at.symbol(found.root_reference.data)
    if type(found) is arith.FastMathFlagsAttr:
        return at.fast_math(frozenset(flag.value for flag in found.data))
    if type(found) is arith.IntegerOverflowAttr:
        flag = arith.IntegerOverflowFlag
        return at.overflow(flag.NSW in found.data, flag.NUW in found.data)
    return _SCALARS.get(found, found)


def restore(module: Operation) -> None:
    for op in walk(module):
        for value in (*op.results, *(v for block in blocks(op) for v in block.args)):
            retype(value, interned(value.type))
        _set_defaults(op)
        if type(op) is not arith.ConstantOp:
            op.properties = {key: interned(value) for key, value in op.properties.items()}
    called = {at.get_text(op, "callee") for op in walk(module) if type(op) is func.CallOp}
    for op in walk(module):
        plain = type(op) is func.FuncOp and not op.attributes and "arg_attrs" not in op.properties
        if plain and not blocks(op) and at.get_text(op, "sym_name") in called:
            erase(op)
        elif op.name in (func.FuncOp.name, "gpu.func") and blocks(op):
            _pool_constants(op)


def _set_defaults(op: Operation) -> None:
    kind, properties = type(op), op.properties
    if kind in WRAPPING:
        properties.setdefault("overflowFlags", at.overflow(False, False))
    elif kind in _REAL:
        properties.setdefault("fastmath", at.fast_math(frozenset()))
    elif op.name.startswith("arith."):
        # A cast's flags only promise things, and the builder makes none.
        for key in ("overflowFlags", "fastmath", "isExact"):
            properties.pop(key, None)
    elif kind is llvm.GEPOp:
        properties["noWrapFlags"] = IntegerAttr(0, 32)
        if len(op.operands) == 2 and len(properties["rawConstantIndices"]) == 1:  # type: ignore[arg-type]
            properties["rawConstantIndices"] = dense(llvm.GEP_USE_SSA_VAL)
    elif kind in (llvm.LoadOp, llvm.StoreOp):
        moved = (op.results or op.operands)[0].type
        properties.setdefault("alignment", at.number(ty.size_of(ty.element(moved))))
        if kind is llvm.LoadOp:
            properties.setdefault("ordering", at.number(0))
        elif not at.get_number(op, "ordering"):
            properties.pop("ordering", None)
    elif kind is ops.Global and isinstance(data := properties.get("data"), StringAttr):
        properties["data"] = BytesAttr(data.data.encode())
    elif kind is scf.IfOp and not op.regions[1].blocks:
        op.regions[1].add_block(Block([scf.YieldOp()]))


def _pool_constants(function: Operation) -> None:
    """Those at the top keep their order, which the builder's own insertions reverse."""
    found = [op for op in walk(function) if _is_scalar_constant(op)]
    for op in found:
        erase(op)
    b = Builder(function)
    for op in reversed(found):
        old = op.results[0]
        number = at.integer_value(old) if ty.is_integer(old.type) else at.float_value(old)
        new = b.poison(old.type) if number is None else b.constant(number, old.type)
        new.name_hint = old.name_hint or new.name_hint
        redirect(old, new)


def _is_scalar_constant(op: Operation) -> bool:
    if type(op) is arith.ConstantOp:
        return type(op.properties["value"]) in (IntegerAttr, FloatAttr)
    return type(op) is ub.PoisonOp
