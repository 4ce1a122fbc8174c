"""The names that values are printed with."""

from __future__ import annotations

import re

from xdsl.dialects import arith
from xdsl.ir import OpResult, SSAValue

from polylift.ir import attributes as at

# A symbol's name is also its name in a function's context and its model, which isl must read.
ISL_KEYWORDS = frozenset(
    {"and", "ceil", "ceild", "exists", "false", "floor", "floord", "implies", "infinity"}
    | {"infty", "max", "min", "mod", "nan", "not", "or", "rat", "true"}
)
_BY_OP = {
    "add": "sum",
    "sub": "difference",
    "mul": "product",
    "div": "quotient",
    "neg": "negated",
    "rem": "remainder",
    "cmp": "test",
    "select": "choice",
    "getelementptr": "address",
    "min": "least",
    "max": "greatest",
    "gpu_wrapper": "status",
    "poison": "unused",
}


def rename(value: SSAValue, name: str | None) -> SSAValue:
    """xDSL's own setter would cut `y_1` down to `y`."""
    value._name = re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII) if name else None
    return value


def suggested(value: SSAValue) -> str:
    """The source's name, else one that says what the value is, else nothing."""
    if value.name_hint or type(value) is not OpResult:
        return value.name_hint or ""
    op = value.op
    dialect, _, stem = op.name.partition(".")
    if type(op) is arith.ConstantOp:
        number = at.integer_value(value)
        if number is None:
            return "cst"
        if str(value.type) == "i1":
            return "true" if number else "false"
        return f"c{number}" if value.type.name == "index" else f"c{number}_{value.type}"
    if stem == "load" and dialect != "llvm" and (array := op.operands[0].name_hint):
        return array.lower() if array != array.lower() else f"{array}_value"
    if stem == "address_of":
        return re.sub(r"\W|^\d", "", at.get_text(op, "symbol"), flags=re.ASCII).lstrip("0123456789")
    if dialect == "math":
        return stem
    return next((name for start, name in _BY_OP.items() if stem.startswith(start)), "")
