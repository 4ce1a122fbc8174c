"""Name what is read from a struct after its field: `m->rows` is `m_rows`."""

from __future__ import annotations

import re
from collections.abc import Mapping

from xdsl.dialects import llvm
from xdsl.ir import SSAValue

from polylift.frontend import llvm_syntax as ll
from polylift.frontend.debug_info import DebugInfo
from polylift.ir import attributes as at
from polylift.ir import ops
from polylift.ir import types as ty
from polylift.ir.builder import Values
from polylift.ir.names import rename
from polylift.ir.structure import made_by, users
from polylift.signature import SourceType

_PIECE = re.compile(
    r"#dbg_value\(\w+ %([-\w.$]+), (!\d+), !DIExpression\((?:DW_OP_LLVM_fragment, (\d+)|\))"
)


def name_fields(
    source: ll.Function,
    text: str,
    values: Mapping[str, Values],
    variables: Mapping[str, ll.Global],
    debug: DebugInfo,
) -> None:
    """`text` is the function's LLVM IR, and `values` gives what each name in it was imported as."""
    for name, record, bit in sorted(_PIECE.findall(text), key=lambda piece: int(piece[2] or -1)):
        variable = debug.name(record)
        for value in values.get(name, ())[:1] if not variable.startswith("__") else ():
            if _is_unnamed(value, variable) and at.integer_value(value) is None:
                path = _path(
                    debug.variable_type(record), int(bit or 0) // 8, ty.is_pointer(value.type)
                )
                rename(value, "_".join((variable, *(path if bit else ()))))
    for declared in debug.parameters(source):
        kind = declared.type.element or declared.type
        for pointer in values[declared.name][:1]:
            _name(pointer, "" if declared.name == "this" else pointer.name_hint or "", kind, 0)
    for value in (value for each in values.values() for value in each):
        load = made_by(value, llvm.LoadOp)
        pointer = load.operands[0] if load else value
        while step := made_by(pointer, llvm.GEPOp):
            pointer = step.operands[0]
        if (address := made_by(pointer, ops.AddressOf)) and (
            whole := variables.get(at.get_text(address, "symbol"))
        ):
            record = debug.node(whole.debug).get("var", "")
            _name(pointer, debug.name(record), debug.variable_type(record), 0)
    for name, record in source.variables.items():
        for pointer in values.get(name, ())[:1]:
            if made_by(pointer, llvm.AllocaOp):
                _name(pointer, pointer.name_hint or "", debug.variable_type(record), 0)


def _name(pointer: SSAValue, prefix: str, kind: SourceType, offset: int) -> None:
    for op in users(pointer) if kind.fields else ():
        if type(op) is llvm.GEPOp and (count := at.integer_value(op.operands[1])) is not None:
            step = count * ty.size_of(op.properties["elem_type"])
            _name(op.results[0], prefix, kind, offset + step)
        elif type(op) is llvm.LoadOp and _is_unnamed(op.results[0], prefix):
            rename(op.results[0], "_".join(filter(None, (prefix, *_path(kind, offset)))))


def _is_unnamed(value: SSAValue, prefix: str) -> bool:
    return value.name_hint in (None, prefix) or str(value.name_hint).startswith("__")


def _path(kind: SourceType, offset: int, bare: bool = False) -> list[str]:
    """A library's own names are left out, but for one that tells a later field from the first."""
    for field in kind.fields:
        if field.offset <= offset < field.offset + field.type.size:
            inner = _path(field.type, offset - field.offset, bare)
            if not field.name.startswith("_"):
                return [field.name, *inner]
            own = field.name.removeprefix("_M_").lstrip("_")
            return inner or ([own] if field.offset and not bare else [])
    return []
