"""The rules that keep address spaces apart: only a cast changes a pointer's space."""

from __future__ import annotations

from collections.abc import Callable

from xdsl.dialects import arith, func, llvm
from xdsl.dialects.builtin import FunctionType
from xdsl.ir import Operation

from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.spaces import AddressSpace
from polylift.ir.structure import all_ops, body, function_of, parent

_WITHIN_GENERIC = ("private", "global", "local")


def mixed_spaces(op: Operation) -> str:
    """How the op breaks the rules, if it does."""
    rule = _RULES.get(type(op))
    if rule is None:
        return ""
    named = any(ty.space_of(value.type) for value in (*op.operands, *op.results))
    return rule(op) if named or rule is _cast else ""


def _space(op: Operation, position: int | None = None) -> str:
    """Of an operand, or else of the result."""
    value = op.results[0] if position is None else op.operands[position]
    return ty.space_of(value.type) or "flat"


def _cast(op: Operation) -> str:
    source, target = _space(op, 0), _space(op)
    if source == "generic" and target in _WITHIN_GENERIC:
        return ""
    if type(op) is ops.SpaceCast and target == "generic" and source in _WITHIN_GENERIC:
        return ""
    return f"a {source} pointer cannot be cast to the {target} address space"


def _keeps_space(op: Operation) -> str:
    for position in (0,) if type(op) is llvm.GEPOp else (1, 2):
        if (source := _space(op, position)) != _space(op):
            return f"it turns a {source} pointer into a {_space(op)} one without a cast"
    return ""


def _writes(op: Operation) -> str:
    constant = _space(op, 0 if type(op) is ops.Atomic else 1) == "constant"
    return "it writes to the constant address space" if constant else ""


def _allocates(op: Operation) -> str:
    wanted = "local" if symbols.SHARED in op.attributes else "private"
    return "" if _space(op) == wanted else f"its memory is in the {wanted} address space"


def _named(op: Operation, key: str) -> Operation | None:
    name, items = at.get_text(op, key), all_ops(body(parent(function_of(op))))
    return next((item for item in items if symbols.name_of(item) == name), None)


def _takes_address(op: Operation) -> str:
    variable = _named(op, "symbol")
    stated = variable.properties.get("address_space") if variable else None
    if isinstance(stated, AddressSpace) and stated.data[0] != _space(op):
        return f"the variable is in the {stated.data[0]} address space, not the {_space(op)} one"
    return ""


def _passes(op: Operation) -> str:
    returns = type(op) is func.ReturnOp
    function = function_of(op) if returns else _named(op, "callee")
    stated = function.properties.get("function_type") if function else None
    if not isinstance(stated, FunctionType):
        return ""
    wanted = stated.outputs.data if returns else (*stated.inputs.data, *stated.outputs.data)
    for value, t in zip((*op.operands, *op.results), wanted, strict=False):
        if ty.space_of(value.type) != ty.space_of(t):
            return f"it passes {value.type} for {t}"
    return ""


_RULES: dict[type[Operation], Callable[[Operation], str]] = {
    **dict.fromkeys((ops.SpaceCast, ops.ToSpace), _cast),
    **dict.fromkeys((llvm.GEPOp, arith.SelectOp), _keeps_space),
    **dict.fromkeys((llvm.StoreOp, ops.VolatileStore, ops.Atomic), _writes),
    **dict.fromkeys((func.CallOp, func.ReturnOp), _passes),
    llvm.AllocaOp: _allocates,
    ops.AddressOf: _takes_address,
}
