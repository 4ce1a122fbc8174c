"""Instructions as a graph, with types and constants made once each.

A node has no number until it is encoded, and a declaration is encoded only if code reaches it. So
nothing unused can ask the driver for a capability.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from polylift.backend.spirv import grammar

_FLOAT_FORMATS = {16: "<e", 32: "<f", 64: "<d"}
_WIDTH_NEEDS = {8: ("Int8",), 16: ("Int16",), 64: ("Int64",)}


class InexpressibleError(Exception):
    """SPIR-V has no way to say this. Whoever knows the source location reports it."""


@dataclass(eq=False, slots=True)
class Node:
    op: str
    typed: Type | None = None
    operands: Sequence[Operand] = ()
    # Capabilities, extensions ("SPV_...") and versions ("1.4").
    needs: tuple[str, ...] = ()
    in_function: bool = False
    name: str = ""
    decorations: list[tuple[int, ...]] = field(default_factory=list)
    number: int | None = None  # of an integer or a boolean constant, read as unsigned

    @property
    def type(self) -> Type:
        assert self.typed is not None
        return self.typed

    @property
    def inputs(self) -> list[Node]:
        return [operand for operand in self.operands if isinstance(operand, Node)]

    def has(self, decoration: str) -> bool:
        return any(each[0] == grammar.DECORATIONS[decoration] for each in self.decorations)

    def decorate(self, decoration: str, *operands: int) -> Node:
        self.decorations.append((grammar.DECORATIONS[decoration], *operands))
        return self

    def needing(self, *needs: str) -> Node:
        self.needs += needs
        return self


@dataclass(eq=False, slots=True)
class Type(Node):
    size: int = 0  # in bytes
    part: Type | None = None  # what a vector, an array or a pointer holds
    lanes: int = 1
    space: str = ""  # of a pointer

    @property
    def scalar(self) -> Type:
        return self.element if self.lanes > 1 else self

    @property
    def element(self) -> Type:
        assert self.part is not None
        return self.part

    @property
    def bits(self) -> int:
        return 8 * self.scalar.size

    @property
    def is_float(self) -> bool:
        return self.scalar.op == "TypeFloat"

    def of(self, scalar: Type) -> Type:
        """The same shape with other lanes."""
        return vector(scalar, self.lanes)


Operand = Node | int | str


@cache
def integer(bits: int) -> Type:
    return Type("TypeInt", None, (bits, 0), _WIDTH_NEEDS.get(bits, ()), size=bits // 8)


@cache
def real(bits: int) -> Type:
    needs = {16: ("Float16Buffer",), 64: ("Float64",)}.get(bits, ())
    return Type("TypeFloat", None, (bits,), needs, size=bits // 8)


@cache
def vector(element: Type, lanes: int) -> Type:
    if lanes == 1:
        return element
    needs, size = ("Vector16",) * (lanes > 4), element.size * (lanes + (lanes == 3))
    return Type("TypeVector", None, (element, lanes), needs, size=size, part=element, lanes=lanes)


@cache
def array(element: Type, count: int) -> Type:
    length = constant(I32 if count < 2**31 else I64, count)
    return Type("TypeArray", None, (element, length), size=element.size * count, part=element)


@cache
def structure(members: tuple[Type, ...], packed: bool = False) -> Type:
    made = Type("TypeStruct", None, members, size=sum(member.size for member in members))
    if packed:
        made.decorate("CPacked")
    return made


@cache
def pointer(space: str, pointee: Type) -> Type:
    operands, needs = (grammar.STORAGE_CLASSES[space], pointee), ("GenericPointer",)
    needs_here = needs if space == "generic" else ()
    return Type("TypePointer", None, operands, needs_here, size=8, part=pointee, space=space)


@cache
def other_type(op: str, operands: tuple[Operand, ...] = (), needs: tuple[str, ...] = ()) -> Type:
    return Type(op, None, operands, needs, size=8)


VOID, BOOL, EVENT = map(other_type, ("TypeVoid", "TypeBool", "TypeEvent"))
I8, I16, I32, I64 = map(integer, (8, 16, 32, 64))
F16, F32, F64 = map(real, (16, 32, 64))


@cache
def declared(
    op: str, t: Type | None, operands: tuple[Operand, ...] = (), needs: tuple[str, ...] = ()
) -> Node:
    return Node(op, t, operands, needs)


def null(t: Type) -> Node:
    is_number = t.op in ("TypeInt", "TypeFloat", "TypeBool")
    return constant(t, 0) if is_number else declared("ConstantNull", t)


def constant(t: Type, value: float) -> Node:
    """A vector has the value in every lane."""
    if t.lanes > 1:
        return declared("ConstantComposite", t, (constant(t.element, value),) * t.lanes)
    if t.is_float:
        return from_bits(t, int.from_bytes(_packed(t.bits, value), "little"))
    return from_bits(t, int(value) & (1 if t is BOOL else (1 << t.bits) - 1))


def _packed(bits: int, value: float) -> bytes:
    try:
        return struct.pack(_FLOAT_FORMATS[bits], value)
    except OverflowError:
        return struct.pack(_FLOAT_FORMATS[bits], value * float("inf"))


@cache
def from_bits(t: Type, bits: int) -> Node:
    if t is BOOL:
        return Node("ConstantTrue" if bits else "ConstantFalse", t, number=bits)
    words = (bits & 0xFFFFFFFF, bits >> 32) if t.bits == 64 else (bits,)
    return Node("Constant", t, words, number=None if t.is_float else bits)


def word(value: int) -> Node:
    return constant(I32, value)


def string(text: str) -> Node:
    return declared("String", None, (text,))


def instruction_set(name: str) -> Node:
    return declared("ExtInstImport", None, (name,))
