"""Say, in the source's terms, which expression stopped raising."""

from __future__ import annotations

from xdsl.dialects import arith, func, llvm, scf
from xdsl.ir import Operation, SSAValue

from polylift.ir import attributes as at
from polylift.ir import ops
from polylift.ir.structure import contains, definer, made_by, producer, terminator, users, walk
from polylift.raising.control import Control
from polylift.raising.expressions import NotAffineError
from polylift.raising.sizes import in_loop

_OPERATORS = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "div": "/",
    "rem": "%",
    "and": "&",
    "or": "|",
    "xor": "^",
    "shl": "<<",
    "shr": ">>",
}
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_LAUNCH_NAMES = {"t": "threadIdx.", "b": "blockIdx.", "block_": "blockDim.", "grid_": "gridDim."}
_TIGHTER = {"+": ("mul", "div"), "-": ("mul", "div"), "<": ("mul", "div", "add", "sub")}
_DEPTH = 5


def spell(value: SSAValue, depth: int = 0, nested: bool = False) -> str:
    """As C would write it, with the names that the source gave."""
    op, number = producer(value), at.integer_value(value)
    if (constant := at.float_value(value) if number is None else number) is not None:
        return f"{constant:.7g}" if number is None else str(constant)
    name = value.name_hint or ""
    if op is None and value.type.name == "index" and name[:-1] in _LAUNCH_NAMES:
        return _LAUNCH_NAMES[name[:-1]] + name[-1]
    if op and not op.regions and any(type(user) is scf.WhileOp for user in users(value)):
        name = ""  # a counter's first value has the counter's name
    if name or op is None or op.regions or depth > _DEPTH:
        return name or "..."
    return _spell_op(op, depth + 1, nested)


def _spell_op(op: Operation, depth: int, nested: bool) -> str:
    stem = op.name.partition(".")[2]
    if type(op) is llvm.LoadOp or type(op) is ops.VolatileLoad:
        return spell_element(op.operands[0], depth)
    if type(op) is ops.AddressOf:
        return at.get_text(op, "symbol")
    if len(op.operands) == 1 and not at.get_text(op, "callee"):
        return spell(op.operands[0], depth - 1, nested)
    sign = next((sign for start, sign in _OPERATORS.items() if stem.startswith(start)), "")
    if type(op) in (arith.CmpiOp, arith.CmpfOp):
        sign = _RELATIONS.get(at.predicate(op)[-2:], "<>")
    tighter = _TIGHTER.get(sign, _TIGHTER["<"] if sign in _RELATIONS.values() else ())
    inner = [producer(x) for x in op.operands]
    bare = [each and each.name[6:].startswith(tighter) for each in inner]
    bare[:1] = [bare[0] or (sign in "+*" and type(inner[0]) is type(op))] if bare else []
    parts = [spell(x, depth, bool(sign) and not b) for x, b in zip(op.operands, bare, strict=True)]
    if type(op) is llvm.GEPOp:
        return "&" + spell_element(op.results[0], depth)
    if type(op) is arith.SelectOp:
        text = "{} ? {} : {}".format(*parts)
    elif sign:
        text = f" {sign} ".join(parts)
    else:
        callee = at.get_text(op, "callee").removeprefix("llvm.")
        return f"{callee or stem.removesuffix('si').removesuffix('ui')}({', '.join(parts)})"
    return f"({text})" if nested else text


def spell_element(pointer: SSAValue, depth: int = 0) -> str:
    subscripts = ""
    while step := made_by(pointer, llvm.GEPOp):
        subscripts = f"[{spell(step.operands[1], depth)}]{subscripts}"
        pointer = step.operands[0]
    name = spell(pointer, depth, nested=True)
    return name + subscripts if subscripts or made_by(pointer, ops.AddressOf) else f"*{name}"


def nature(value: SSAValue) -> str:
    op = definer(value)
    if op.name.startswith("arith.") and len(op.operands) == 1:
        return nature(op.operands[0])
    if type(op) in (llvm.LoadOp, ops.VolatileLoad, ops.Atomic):
        return "is read from memory"
    if type(op) is scf.WhileOp:
        return "is computed by a loop, and is no affine counter"
    if type(op) in (scf.IfOp, arith.SelectOp):
        return "depends on a condition"
    if type(op) in (func.CallOp, ops.CallIndirect):
        return "is the result of a call"
    return "compares floating point" if type(op) is arith.CmpfOp else "is not affine"


def _explain(error: NotAffineError) -> str:
    if error.culprit is None:
        return error.reason
    return f"'{spell(error.culprit)}' {error.reason or nature(error.culprit)}"


def add_failures(control: Control) -> None:
    function = control.function
    stopped = {op for kind, op, _ in control.failures if kind == "loop"}
    for kind, op, error in control.failures:
        if kind == "condition" and not in_loop(op) and scf.WhileOp not in map(type, walk(op)):
            continue
        # What depends on the counter of a loop that is not affine needs no remark of its own.
        loop = definer(error.culprit) if error.culprit else None
        if loop is op or loop not in stopped or not (loop and contains(loop, op)):
            _add_failure(function, kind, op, error)


def _add_failure(function: Operation, kind: str, op: Operation, error: NotAffineError) -> None:
    if kind == "subscript":
        subject = f"the subscript of '{spell_element(op.operands[-1])}'"
    elif kind == "condition":
        subject = f"the condition '{spell(op.operands[0])}'"
    else:
        test = spell(terminator(op.regions[0].block).operands[0])
        subject = "the loop" if "..." in test else f"the loop on '{test}'"
    at.add_remark(function, f"not-affine-{kind}", op, f"{subject} is not affine: {_explain(error)}")
