"""Turn LLVM's global variables into bytes and relocations, which every target can lay out."""

from __future__ import annotations

import struct

from xdsl.dialects.builtin import ArrayAttr, BytesAttr
from xdsl.ir import Attribute, Operation

from polylift.diagnostics import CompileError, Location
from polylift.frontend import llvm_syntax as ll
from polylift.frontend.debug_info import DebugInfo
from polylift.frontend.mangling import is_static
from polylift.ir import attributes as at
from polylift.ir import nans, ops

SHARED_SPACE = 3
_CONSTANT_SPACE = 4
_MANAGED_SECTION = ".data.polylift_managed"
_FLOAT_FORMATS = {"half": "<e", "float": "<f", "double": "<d"}


def linkage(words: list[str], relocatable: bool) -> str:
    if not relocatable or "internal" in words or "private" in words:
        return "internal"
    return "weak" if any(word.startswith(("linkonce", "weak")) for word in words) else "public"


def import_global(variable: ll.Global, debug: DebugInfo, relocatable: bool) -> Operation:
    place = debug.location(variable.debug)
    image = _Image(place)
    if variable.initialiser is not None:
        image.write(0, variable.initialiser)
    defined = variable.initialiser is not None
    # Clang exports a static variable if the host names it.
    relocatable = relocatable and not is_static(variable.name)
    properties: dict[str, Attribute] = {
        "sym_name": at.text(variable.name),
        "source_name": at.text(debug.name(variable.debug) or variable.name),
        "space": at.text(_space(variable)),
        "linkage": at.text(linkage(variable.words, relocatable) if defined else "external"),
        "size": at.number(variable.type.size),
        "alignment": at.number(variable.alignment),
        "data": BytesAttr(bytes(image.data)),
        "relocations": ArrayAttr(image.relocations),
    }
    if any(image.spaces):
        properties["relocation_spaces"] = ArrayAttr(map(at.text, image.spaces))
    return ops.Global.create(properties=properties, location=at.location_attribute(place))


def _space(variable: ll.Global) -> str:
    if variable.address_space == SHARED_SPACE:
        return "shared"
    if variable.section == _MANAGED_SECTION:
        return "managed"
    if "constant" in variable.words and "externally_initialized" not in variable.words:
        return "literal"
    return "constant" if variable.address_space == _CONSTANT_SPACE else "global"


class _Image:
    """An initial value. Only as much of it is kept as is not zero."""

    def __init__(self, place: Location | None) -> None:
        self.data = bytearray()
        self.relocations: list[Attribute] = []
        self.spaces: list[str] = []  # of each relocated pointer
        self._place = place

    def write(self, offset: int, value: ll.Value) -> None:
        if value.kind == "aggregate":
            for position, part in enumerate(value.parts):
                self.write(offset + value.type.part(position)[0], part)
        elif value.kind in ("global", "expression"):
            target, addend = self._address(value)
            if target:
                entry = [at.number(offset), at.text(target), at.number(addend)]
                self.relocations.append(ArrayAttr(entry))
                self.spaces.append(value.type.name)
            else:
                self._put(offset, (addend % 2**64).to_bytes(8, "little"))
        elif value.kind in ("bytes", "number"):
            self._put(offset, value.data or _number_bytes(value))

    def _put(self, offset: int, data: bytes) -> None:
        self.data.extend(bytes(max(0, offset + len(data) - len(self.data))))
        self.data[offset : offset + len(data)] = data

    def _address(self, value: ll.Value) -> tuple[str, int]:
        if value.expression is None:
            return value.name, int(value.number)
        expression = value.expression
        target, addend = self._address(expression.operands[0])
        if expression.opcode == "getelementptr":
            addend += expression.pointee.offset_of(
                *(int(i.number) for i in expression.operands[1:])
            )
        elif len(expression.operands) > 1 or value.type.bits != 64:
            message = "this initialiser computes with an address, which is not supported"
            raise CompileError.at(self._place, message)
        return target, addend


def _number_bytes(value: ll.Value) -> bytes:
    kind = value.type
    if kind.name == "fp128":
        raise CompileError.at(None, "128-bit floating point is not supported")
    if kind.kind == "float" and (bits := nans.fragile_bits(value.number, kind.name)):
        return bits.to_bytes(kind.bits // 8, "little")
    if kind.name == "bfloat":
        return struct.pack("<f", value.number)[2:]
    if kind.kind == "float":
        return struct.pack(_FLOAT_FORMATS[kind.name], value.number)
    return (int(value.number) % (1 << kind.bits)).to_bytes((kind.bits + 7) // 8, "little")
