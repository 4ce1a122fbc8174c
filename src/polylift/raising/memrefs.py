"""The memrefs that stand for arrays: their types, their definitions and their views."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, cast

from xdsl.dialects import llvm, memref
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    BytesAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    MemRefType,
    StridedLayoutAttr,
    TensorType,
    i64,
)
from xdsl.ir import Attribute, Operation, SSAValue

from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder, dense
from polylift.ir.structure import all_ops, body, erase, replace, walk
from polylift.raising.arrays import Strides, ratio
from polylift.raising.polynomials import Polynomial

_KEPT = ("space", "source_name", "linkage")
Size = SSAValue | int


def inner_sizes(strides: Strides) -> list[Polynomial]:
    return [size for pair in pairwise(strides) if (size := ratio(*pair))]


def array_type(element: Attribute, strides: Strides, size: int | None) -> Attribute:
    """With constant strides. `size` is in bytes, if it is known."""
    row = strides[0].constant * ty.size_of(element)
    rows = DYNAMIC_INDEX if size is None else -(-size // row)
    return MemRefType(element, [rows, *(each.constant for each in inner_sizes(strides))])


def view(b: Builder, source: SSAValue, sizes: Sequence[Size], strides: Sequence[Size]) -> SSAValue:
    def static(items: Sequence[Size]) -> list[int]:
        return [item if isinstance(item, int) else DYNAMIC_INDEX for item in items]

    known = [stride if isinstance(stride, int) else None for stride in strides]
    layout = [StridedLayoutAttr(known, 0)] if None in known else []
    kind = MemRefType(cast("Any", source.type).element_type, static(sizes), *layout)
    given = [[item for item in items if not isinstance(item, int)] for items in (sizes, strides)]
    properties = {
        "static_offsets": DenseArrayBase.from_list(i64, [0]),
        "static_sizes": DenseArrayBase.from_list(i64, static(sizes)),
        "static_strides": DenseArrayBase.from_list(i64, static(strides)),
        "operandSegmentSizes": dense(1, 0, *map(len, given)),
    }
    operands = [source, *given[0], *given[1]]
    return b.op(memref.ReinterpretCastOp, operands, [kind], properties).results[0]


def address(b: Builder, array: SSAValue) -> SSAValue:
    """As an index."""
    return b.op(memref.ExtractAlignedPointerAsIndexOp, [array], [ty.INDEX]).results[0]


def pointer(b: Builder, array: SSAValue) -> SSAValue:
    return b.apply(llvm.IntToPtrOp, [b.resize(address(b, array), ty.I64)], ty.PTR)


class Globals:
    """A variable becomes a `memref.global` with the type of the first array that is found in it."""

    def __init__(self, module: Operation) -> None:
        self._module, self._variables = module, symbols.globals_of(module)
        self.types: dict[str, Any] = {}
        self._pinned = set[str]()
        for name, variable in self._variables.items():
            for _, target, _ in symbols.relocations(variable):
                self._pinned |= {name, target}
            if at.get_text(variable, "space") == "shared":
                self._pinned.add(name)

    def size(self, name: str) -> int:
        return at.get_number(self._variables[name], "size")

    def source_name(self, name: str) -> str:
        return at.get_text(self._variables[name], "source_name")

    def admits(self, name: str, element: Attribute) -> bool:
        if name in self.types:
            return bool(self.types[name].element_type == element)
        return name in self._variables and name not in self._pinned and self.size(name) > 0

    def get(self, b: Builder, name: str) -> SSAValue:
        return b.apply(memref.GetGlobalOp, (), self.types[name], {"name": at.symbol(name)})

    def finish(self) -> None:
        for function in all_ops(body(self._module)):
            for op in walk(function):
                if type(op) is ops.AddressOf and (name := at.get_text(op, "symbol")) in self.types:
                    b = Builder(function).before(op)
                    replace(op, [pointer(b, self.get(b, name))])
        for name, kind in self.types.items():
            variable = self._variables[name]
            body(self._module).insert_op_before(_definition(variable, kind), variable)
            erase(variable)


def _definition(variable: Operation, kind: Any) -> Operation:
    data, linkage = (
        cast("BytesAttr", variable.properties["data"]).data,
        at.get_text(variable, "linkage"),
    )
    properties: dict[str, Attribute] = {
        "sym_name": variable.properties["sym_name"],
        "sym_visibility": at.text("private" if linkage == "internal" else "public"),
        "type": kind,
        "alignment": variable.properties["alignment"],
    }
    if linkage != "external":
        tensor = TensorType(kind.element_type, kind.get_shape())
        size = kind.element_count() * ty.size_of(kind.element_type)
        properties["initial_value"] = DenseIntOrFPElementsAttr(
            tensor, BytesAttr(data.ljust(size, b"\0"))
        )
    space = at.get_text(variable, "space")
    if space == "literal":
        properties["constant"] = at.UNIT
    attributes = {f"polylift.{key}": variable.properties[key] for key in _KEPT}
    return memref.GlobalOp.create(
        properties=properties, attributes=attributes, location=variable.location
    )
