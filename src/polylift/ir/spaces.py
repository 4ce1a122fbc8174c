"""Address spaces by name, and the types that OpenCL keeps opaque.

No number stands for a space here: each target has its own. `!llvm.ptr` is the flat pointer of
CUDA and of the CPU, which may point anywhere.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from xdsl.ir import Data, TypeAttribute

if TYPE_CHECKING:
    from xdsl.parser import AttrParser
    from xdsl.printer import Printer

SPACES = ("private", "global", "constant", "local", "generic")
ACCESSES = ("read_only", "write_only", "read_write")
IMAGE_SHAPES = (
    *("image1d", "image1d_array", "image1d_buffer", "image2d", "image2d_array", "image3d"),
    *("image2d_depth", "image2d_array_depth"),
)


class Words(Data[tuple[str, ...]]):
    """An attribute or a type that is a few keywords: `#polylift.address_space<global>`."""

    choices: ClassVar[tuple[tuple[str, ...], ...]] = ()

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[str, ...]:
        found: list[str] = []
        for allowed in cls.choices:
            parser.parse_punctuation("," if found else "<")
            place, word = parser.pos, parser.parse_identifier()
            if word not in allowed:
                parser.raise_error(f"expected one of {', '.join(allowed)}", place)
            found.append(word)
        if found:
            parser.parse_punctuation(">")
        return tuple(found)

    def print_parameter(self, printer: Printer) -> None:
        if self.data:
            printer.print_string(f"<{', '.join(self.data)}>")


class AddressSpace(Words):
    name = "polylift.address_space"
    choices = (SPACES,)


class PointerType(Words, TypeAttribute):
    name = "polylift.ptr"
    choices = (SPACES,)


class OpaqueType(Words, TypeAttribute):
    """Only built-in functions look inside a value of these types. It takes 8 bytes."""


class ImageType(OpaqueType):
    name = "polylift.image"
    choices = (IMAGE_SHAPES, ACCESSES)


class PipeType(OpaqueType):
    name = "polylift.pipe"
    choices = (ACCESSES[:2],)


class SamplerType(OpaqueType):
    name = "polylift.sampler"


class EventType(OpaqueType):
    name = "polylift.event"


class ReserveIdType(OpaqueType):
    name = "polylift.reserve_id"


TYPES = (PointerType, ImageType, PipeType, SamplerType, EventType, ReserveIdType)
