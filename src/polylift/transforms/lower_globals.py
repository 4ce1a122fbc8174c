"""Turn upstream's two kinds of global variable into polylift's: bytes, and the pointers in them."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence

from xdsl.dialects import llvm
from xdsl.dialects.builtin import (
    ArrayAttr,
    BytesAttr,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IntegerAttr,
    MemRefType,
    StringAttr,
)
from xdsl.ir import Attribute, Operation, SSAValue

from polylift.diagnostics import CompileError
from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.structure import blocks, definer, terminator

_LINKAGES = {"private": "internal", "internal": "internal", "external": "public"}
_FLOAT_CODES = {16: "<e", 32: "<f", 64: "<d"}


def is_shared(t: Attribute) -> bool:
    space = str(t.memory_space) if isinstance(t, MemRefType) else ""
    return "workgroup" in space or space.startswith(("3 ", "5 "))


def from_memref(op: Operation) -> Operation:
    t, given = op.properties["type"], op.properties.get("initial_value")
    assert isinstance(t, MemRefType)
    size = ty.size_of(t.element_type) * math.prod(t.get_shape())
    private = at.get_text(op, "sym_visibility") == "private"
    linkage = at.get_text(op, symbols.LINKAGE) or ("internal" if private else "public")
    data = _bytes(op, given, size) if isinstance(given, DenseIntOrFPElementsAttr) else b""
    return _variable(op, is_shared(t), "external" if given is None else linkage, size, data, ())


def from_llvm(op: Operation) -> Operation:
    t, given = op.properties["global_type"], op.properties.get("value")
    stated = op.properties.get("linkage")
    word = stated.linkage.data if isinstance(stated, llvm.LinkageAttr) else "external"
    linkage = _LINKAGES.get(word, "weak")
    size, pointers = _size(op, t), list[Attribute]()
    if blocks(op):
        data = _image(terminator(blocks(op)[0]).operands[0], 0, pointers)
    elif given is None:
        data, linkage = b"", "external" if word.startswith("extern") else linkage
    else:
        data = _bytes(op, given, size)
    return _variable(op, at.get_number(op, "addr_space") == 3, linkage, size, data, pointers)


def _variable(
    op: Operation, shared: bool, linkage: str, size: int, data: bytes, pointers: Sequence[Attribute]
) -> Operation:
    space = "shared" if shared else "literal" if "constant" in op.properties else "global"
    properties = {
        "sym_name": at.text(symbols.name_of(op)),
        "source_name": at.text(symbols.name_of(op)),
        "space": at.text(at.get_text(op, "polylift.space") or space),
        "linkage": at.text(linkage),
        "size": at.number(size),
        "alignment": at.number(at.get_number(op, "alignment", 16)),
        "data": BytesAttr(data.rstrip(b"\0")),
        "relocations": ArrayAttr(pointers),
    }
    return ops.Global.create(properties=properties, location=op.location)


def _unsupported(op: Operation) -> CompileError:
    return CompileError.at(at.location_of(op), "this kind of initial value is not supported")


def _size(op: Operation, t: Attribute) -> int:
    if isinstance(t, llvm.LLVMArrayType):
        return t.size.data * _size(op, t.type)
    if not isinstance(t, llvm.LLVMStructType):
        return ty.size_of(t)
    if t.struct_name.data != "packed":
        raise _unsupported(op)
    return sum(_size(op, member) for member in t.types)


def _bytes(op: Operation, given: Attribute, size: int) -> bytes:
    if isinstance(given, StringAttr | BytesAttr):
        return given.data.encode() if isinstance(given, StringAttr) else given.data
    if isinstance(given, IntegerAttr):
        return ty.wrap_unsigned(given.value.data, 8 * size).to_bytes(size, "little")
    if isinstance(given, FloatAttr) and given.type in (ty.F16, ty.F32, ty.F64):
        return struct.pack(_FLOAT_CODES[ty.bits(given.type)], given.value.data)
    if not isinstance(given, DenseIntOrFPElementsAttr):
        raise _unsupported(op)
    data = given.data.data
    return data * (size // max(1, len(data)))


def _image(value: SSAValue, offset: int, pointers: list[Attribute], addend: int = 0) -> bytes:
    """The bytes of a constant that a region computes. Its addresses go to `pointers`."""
    op = definer(value)
    size = _size(op, value.type)
    if op.name == "llvm.insertvalue" and isinstance(value.type, llvm.LLVMStructType):
        whole, part = op.operands
        position = op.properties["position"].get_values()[0]  # type: ignore[attr-defined]
        start = sum(_size(op, member) for member in value.type.types.data[:position])
        old, new = _image(whole, offset, pointers), _image(part, offset + start, pointers)
        return old[:start] + new + old[start + len(new) :]
    if op.name in ("llvm.mlir.constant", "arith.constant"):
        return _bytes(op, op.properties["value"], size).ljust(size, b"\0")
    if isinstance(op, llvm.GEPOp) and len(numbers := op.rawConstantIndices.get_values()) == 1:
        step = at.integer_value(op.operands[1]) if op.operands[1:] else numbers[0]
        if step is not None:
            return _image(
                op.operands[0], offset, pointers, addend + step * ty.size_of(op.elem_type)
            )
    if op.name == "builtin.unrealized_conversion_cast":
        return _image(op.operands[0], offset, pointers, addend)
    if op.name in ("llvm.mlir.addressof", "func.constant"):
        name = at.get_text(op, "global_name") or at.get_text(op, "value")
        pointers.append(ArrayAttr([at.number(offset), at.text(name), at.number(addend)]))
    elif op.name not in ("llvm.mlir.poison", "llvm.mlir.undef", "llvm.mlir.zero"):
        raise _unsupported(op)
    return bytes(size)
