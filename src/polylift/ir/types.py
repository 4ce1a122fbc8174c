"""The types of polylift's IR, made once each because xDSL attributes are slow to build."""

from __future__ import annotations

from functools import cache

from xdsl.dialects import builtin
from xdsl.dialects.builtin import IndexType, IntegerType, VectorType
from xdsl.dialects.llvm import LLVMArrayType, LLVMPointerType
from xdsl.ir import Attribute

from polylift.ir.spaces import OpaqueType, PointerType, Words

I1: Attribute = builtin.i1
I8: Attribute = builtin.i8
I16: Attribute = builtin.i16
I32: Attribute = builtin.i32
I64: Attribute = builtin.i64
F16: Attribute = builtin.f16
BF16: Attribute = builtin.bf16
F32: Attribute = builtin.f32
F64: Attribute = builtin.f64
INDEX: Attribute = IndexType()
PTR: Attribute = LLVMPointerType()

_FLOAT_BITS = {type(F16): 16, type(BF16): 16, type(F32): 32, type(F64): 64}
FLOAT_NAMES = {type(F16): "half", type(BF16): "bfloat", type(F32): "float", type(F64): "double"}
_INTEGERS = {1: I1, 8: I8, 16: I16, 32: I32, 64: I64}


@cache
def integer(width: int) -> Attribute:
    return _INTEGERS.get(width) or IntegerType(width)


@cache
def vector(element_type: Attribute, count: int) -> Attribute:
    return VectorType(element_type, [count])


@cache
def byte_array(size: int) -> Attribute:
    return LLVMArrayType(builtin.IntAttr(size), I8)


@cache
def named(kind: type[Words], *words: str) -> Attribute:
    """A type or an attribute of `ir.spaces`."""
    return kind(words)


def pointer(space: str) -> Attribute:
    """Into a named address space; with no name, the flat pointer."""
    return named(PointerType, space) if space else PTR


def space_of(t: Attribute) -> str:
    return t.data[0] if type(t) is PointerType else ""


def is_opaque(t: Attribute) -> bool:
    return isinstance(t, OpaqueType)


def is_integer(t: Attribute) -> bool:
    return type(t) is IntegerType or type(t) is IndexType


def is_float(t: Attribute) -> bool:
    return type(t) in _FLOAT_BITS


def is_pointer(t: Attribute) -> bool:
    return type(t) is LLVMPointerType or type(t) is PointerType


def is_vector(t: Attribute) -> bool:
    return type(t) is VectorType


def element(t: Attribute) -> Attribute:
    """A vector's element type; a scalar type is its own."""
    return t.element_type if type(t) is VectorType else t


def lanes(t: Attribute) -> int:
    """A vector's length, or 0 for a scalar."""
    return t.shape.data[0].data if type(t) is VectorType else 0


def shaped_like(model: Attribute, element_type: Attribute) -> Attribute:
    count = lanes(model)
    return vector(element_type, count) if count else element_type


def bits(t: Attribute) -> int:
    """The width of a scalar, or of a vector's element. Pointers and indices have 64."""
    if type(t) is IntegerType:
        width: int = t.width.data
        return width
    if type(t) is VectorType:
        return bits(t.element_type)
    return _FLOAT_BITS.get(type(t), 64)


def size_of(t: Attribute) -> int:
    """The bytes that a load or store of this type touches."""
    if type(t) is LLVMArrayType:
        return t.size.data * size_of(t.type)
    return (bits(t) + 7) // 8 * (lanes(t) or 1)


def wrap_signed(number: int, width: int) -> int:
    half = 1 << (width - 1)
    return (number + half) % (half << 1) - half


def wrap_unsigned(number: int, width: int) -> int:
    return number % (1 << width)
