"""What OpenCL says about a module, its kernels and their arguments, as typed attributes."""

from __future__ import annotations

from dataclasses import asdict, fields
from typing import TYPE_CHECKING, ClassVar

from xdsl.dialects.builtin import ArrayAttr
from xdsl.ir import Attribute, Data, Operation

from polylift.ir import attributes as at
from polylift.ir import spaces
from polylift.ir.structure import walk
from polylift.signature import Argument, KernelInfo

if TYPE_CHECKING:
    from xdsl.parser import AttrParser
    from xdsl.printer import Printer

# Of a module.
VERSION = "polylift.opencl_version"
# Of a function and of a call.
CALLING_CONVENTION = "polylift.calling_convention"
CONVERGENT = "polylift.convergent"  # no pass may change which work-items reach it together
# Of a kernel.
ARGUMENTS = "polylift.arguments"
REQUIRED_SIZE = "polylift.reqd_work_group_size"
SIZE_HINT = "polylift.work_group_size_hint"
VECTOR_HINT = "polylift.vec_type_hint"
TAKES_DIMENSIONS = "polylift.takes_dimensions"  # as a last parameter, once lowered for the CPU
# Of a call, whose vectors are split into scalars: the lanes of its result (0 if it has none),
# then those of each argument. A scalar has one.
LANES = "polylift.lanes"
TYPED_KEYS = frozenset(
    {VERSION, CALLING_CONVENTION, ARGUMENTS, REQUIRED_SIZE, SIZE_HINT, VECTOR_HINT, "address_space"}
)


class _Numbers(Data[tuple[int, ...]]):
    count: ClassVar[int]

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[int, ...]:
        found = parser.parse_comma_separated_list(
            parser.Delimiter.ANGLE, lambda: parser.parse_integer(False, False)
        )
        if len(found) != cls.count:
            parser.raise_error(f"#{cls.name} takes {cls.count} numbers")
        return tuple(found)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{', '.join(map(str, self.data))}>")


class Version(_Numbers):
    name = "polylift.opencl"
    count = 2


class WorkGroupSize(_Numbers):
    name = "polylift.work_group_size"
    count = 3


class CallingConvention(spaces.Words):
    name = "polylift.convention"
    choices = (("spir_kernel", "spir_func"),)


class VectorHint(spaces.Words):
    name = "polylift.vec_type"
    _INTEGERS = ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong")
    choices = (
        tuple(
            f"{element}{lanes}"
            for element in (*_INTEGERS, "half", "float", "double")
            for lanes in ("", 2, 3, 4, 8, 16)
        ),
    )


class KernelArgument(Data[Argument]):
    name = "polylift.argument"
    _KEYWORDS: ClassVar = {"address_space": spaces.SPACES, "access": ("none", *spaces.ACCESSES)}

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Argument:
        found: list[object] = []
        for field in fields(Argument):
            parser.parse_punctuation("," if found else "<")
            parser.parse_keyword(field.name)
            parser.parse_punctuation("=")
            if allowed := cls._KEYWORDS.get(field.name):
                found.append(parser.parse_identifier())
                if found[-1] not in allowed:
                    parser.raise_error(f"{field.name} must be one of {', '.join(allowed)}")
            elif field.name == "qualifiers":
                square = parser.Delimiter.SQUARE
                found.append((*parser.parse_comma_separated_list(square, parser.parse_identifier),))
            else:
                found.append(parser.parse_str_literal())
        parser.parse_punctuation(">")
        return Argument(*found)  # type: ignore[arg-type]

    def print_parameter(self, printer: Printer) -> None:
        for position, (key, value) in enumerate(asdict(self.data).items()):
            printer.print_string(f"{', ' if position else '<'}{key} = ")
            if key == "qualifiers":
                printer.print_string(f"[{', '.join(value)}]")
            elif key in self._KEYWORDS:
                printer.print_string(value)
            else:
                printer.print_string_literal(value)
        printer.print_string(">")


ATTRIBUTES: tuple[type[Attribute], ...] = (
    *(Version, WorkGroupSize, CallingConvention, VectorHint, KernelArgument),
    *(spaces.AddressSpace, *spaces.TYPES),
)


def numbers_of(op: Operation, key: str) -> tuple[int, ...]:
    """A version or a work-group size; empty if the op has none."""
    found = op.attributes.get(key)
    return found.data if isinstance(found, _Numbers) else ()


def word_of(op: Operation, key: str) -> str:
    """A calling convention, a vector hint or an address space; empty if the op has none."""
    found = op.get_attr_or_prop(key)
    return found.data[0] if isinstance(found, spaces.Words) else ""


def arguments_of(kernel: Operation) -> tuple[Argument, ...]:
    found = kernel.attributes.get(ARGUMENTS)
    listed = found.data if isinstance(found, ArrayAttr) else ()
    return tuple(item.data for item in listed if isinstance(item, KernelArgument))


def as_strings(module: Operation) -> None:
    """For text in which every attribute must be of a dialect that stock MLIR has."""
    for op in walk(module):
        for facts in (op.attributes, op.properties):
            for key in TYPED_KEYS.intersection(facts):
                facts[key] = at.text(str(facts[key]))


def info_of(kernel: Operation) -> KernelInfo | None:
    """Nothing, for a kernel of another language."""
    if ARGUMENTS not in kernel.attributes:
        return None
    return KernelInfo(
        arguments_of(kernel),
        numbers_of(kernel, REQUIRED_SIZE),
        numbers_of(kernel, SIZE_HINT),
        word_of(kernel, VECTOR_HINT),
        TAKES_DIMENSIONS in kernel.attributes,
    )
