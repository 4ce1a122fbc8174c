"""How the tensors of an MLIR type are kept in memory."""

from __future__ import annotations

import struct
from dataclasses import dataclass, replace
from functools import cache
from typing import cast

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ComplexType,
    IntegerType,
    NoneAttr,
    Signedness,
    TensorType,
)
from xdsl.ir import Attribute, Data
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from polylift.ir import tensors
from polylift.ir import types as ty
from polylift.ir.parsing.invariants import interned
from polylift.sparsifier import problem
from polylift.sparsifier.format_names import format_name
from polylift.sparsifier.formats import MOST_LEVELS, Format, Kind, Level


class UnsupportedError(Exception):
    """Says what cannot be compiled. The op that was being lowered gives the place."""


_SIGNED, _UNSIGNED, _FLOAT, _BRAIN, _COMPLEX = range(5)  # as in runtime/tensors/
# The sparsifier has no 16-bit floats, so they are only moved, as integers.
_NUMBERS: dict[Attribute, tuple[str, int]] = {
    **{ty.integer(bits): (f"int{bits}", _SIGNED) for bits in (8, 16, 32, 64)},
    ty.I1: ("bool", _UNSIGNED),
    ty.INDEX: ("int64", _UNSIGNED),
    ty.F16: ("uint16", _FLOAT),
    ty.BF16: ("uint16", _BRAIN),
    ty.F32: ("float32", _FLOAT),
    ty.F64: ("float64", _FLOAT),
    ty.vector(ty.F32, 2): ("complex64", _COMPLEX),
    ty.vector(ty.F64, 2): ("complex128", _COMPLEX),
}


@dataclass(frozen=True)
class Layout:
    format: Format
    element: Attribute  # a complex number is a vector of its two parts
    index_bytes: int = 8
    encoded: bool = False
    first_interleaved: int = MOST_LEVELS  # of the levels whose coordinates MLIR keeps as tuples

    @property
    def values(self) -> str:
        return _NUMBERS[self.element][0]

    @property
    def has_arithmetic(self) -> bool:
        return self.element not in (ty.F16, ty.BF16)

    @property
    def stored(self) -> problem.TensorType:
        return problem.TensorType(self.format, self.values, self.index_bytes)

    @property
    def descriptor(self) -> bytes:
        """The `struct tensor_type` of runtime/tensors/."""
        levels, number = self.format.levels, _NUMBERS[self.element][1]
        words = [self.format.kind_bits, self.format.order, len(levels), number]
        words += [problem.VALUE_TYPES.index(self.values), ty.size_of(self.element)]
        words += [self.index_bytes, self.first_interleaved]
        words += [n for level in levels for n in (level.dimension, level.block, level.within)]
        return struct.pack(f"<{len(words)}Q", *words)

    @property
    def type(self) -> Attribute:
        """For the tensors that the lowering makes."""
        return TensorType(self.element, [DYNAMIC_INDEX] * self.format.order, _Chosen(self))

    def holding(self, element: Attribute) -> Layout:
        return replace(self, element=element)


class _Chosen(Data[Layout]):
    """An encoding that is gone before anything is printed, but for a message."""

    name = "polylift.layout"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Layout:
        parser.raise_error("a layout cannot be read")

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{format_name(self.data.format)}>")


def scalar_type(t: Attribute) -> Attribute:
    if isinstance(t, ComplexType):
        if t.element_type not in (ty.F32, ty.F64):
            raise UnsupportedError(f"the type {t} is not supported")
        return ty.vector(interned(t.element_type), 2)
    return interned(t)


def element_type(t: Attribute) -> Attribute:
    return scalar_type(tensors.element_of(t))


def dense_layout(order: int, element: Attribute) -> Layout:
    if element not in _NUMBERS:
        raise UnsupportedError(f"tensors of {element} are not supported")
    if order > MOST_LEVELS:
        raise UnsupportedError(f"a tensor may have at most {MOST_LEVELS} levels")
    return Layout(Format.dense(range(order)), element)


@cache
def layout_of(t: Attribute) -> Layout:
    if not isinstance(t, TensorType):
        raise UnsupportedError(f"the type {t} is not supported here")
    if isinstance(t.encoding, _Chosen):
        return t.encoding.data
    given, storage = t.element_type, tensors.storage_of(t)
    if isinstance(given, IntegerType) and given.signedness.data != Signedness.SIGNLESS:
        raise UnsupportedError(f"tensors of {given} are not supported; use i{given.width.data}")
    if storage is None:
        if not isinstance(t.encoding, NoneAttr):
            raise UnsupportedError(f"the encoding {t.encoding} is not supported")
        return dense_layout(len(t.shape), element_type(t))
    if storage.order != len(t.shape):
        raise UnsupportedError(
            f"the encoding is for {storage.order} dimensions, not {len(t.shape)}"
        )
    levels = [Level(cast("Kind", x.kind), x.dimension, x.block, x.within) for x in storage.levels]
    for level in levels:
        if level.block and (size := t.get_shape()[level.dimension]) > 0 and size % level.block:
            raise UnsupportedError(f"blocks of {level.block} do not divide the size {size}")
    narrow = {storage.position_bits, storage.coordinate_bits} <= {8, 16, 32}
    element = dense_layout(len(levels), element_type(t)).element
    return Layout(Format(tuple(levels)), element, 4 if narrow else 8, True, _interleaved(storage))


def _interleaved(storage: tensors.Storage) -> int:
    """MLIR interleaves a list of tuples that ends the format, unless it is marked `soa`."""
    start = max(n for n, level in enumerate(storage.levels) if level.kind != "singleton")
    first, *rest = storage.levels[start:]
    is_list = rest and first.kind == "compressed" and "nonunique" in first.properties
    return start if is_list and all("soa" not in x.properties for x in rest) else MOST_LEVELS
