"""The functions of numbers that upstream dialects have an op for."""

from __future__ import annotations

from collections.abc import Mapping

from xdsl.dialects import arith, math
from xdsl.ir import Attribute, Operation

from polylift.ir import attributes as at
from polylift.ir import ops
from polylift.ir import types as ty

_RENAMED = {"fabs": "absf", "abs": "absi", "pow": "powf", "rint": "roundeven"}
_KINDS: dict[str, type[Operation]] = {
    **{kind.name.removeprefix("math."): kind for kind in math.Math.operations},
    "minnum": arith.MinnumfOp,
    "maxnum": arith.MaxnumfOp,
    "minimum": arith.MinimumfOp,
    "maximum": arith.MaximumfOp,
}


def for_function(op: Operation) -> tuple[type[Operation], Mapping[str, Attribute]] | None:
    """The kind and properties of the op that does the same as a `polylift.function`."""
    if type(op) is not ops.Function or {*op.operand_types} != {*op.result_types}:
        return None
    stem = at.get_text(op, "callee").removeprefix("llvm.")
    kind = _KINDS.get(_RENAMED.get(stem, stem))
    real = ty.is_float(op.results[0].type)
    properties = {"fastmath": at.fast_math(frozenset())} if real else {}
    return None if kind is None else (kind, properties)
