"""OpenCL's images and samplers, as arguments of a kernel."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_UNSIGNED, _SIGNED, _HALF, _FLOAT = range(4)  # `enum encoding` of runtime/opencl/texels.h
DESCRIPTION_BYTES = 48 + 4 * 24  # of its `struct image`
_LARGEST_IMAGE = 2**31 - 8  # bytes; kernels compute offsets in 32 bits


class _Order(NamedTuple):
    number: int
    channels: str  # which channel is red, green, blue and alpha; "-" if none is


class _Type(NamedTuple):
    number: int
    dtype: str
    packed: tuple[int, ...] = ()  # the bits of red, green and blue, if one number holds them all


_ORDERS = {
    "R": _Order(0x10B0, "0---"),
    "A": _Order(0x10B1, "---0"),
    "RG": _Order(0x10B2, "01--"),
    "RA": _Order(0x10B3, "0--1"),
    "RGB": _Order(0x10B4, "000-"),
    "RGBA": _Order(0x10B5, "0123"),
    "BGRA": _Order(0x10B6, "2103"),
    "ARGB": _Order(0x10B7, "1230"),
    "INTENSITY": _Order(0x10B8, "0000"),
    "LUMINANCE": _Order(0x10B9, "000-"),
    "DEPTH": _Order(0x10BD, "0---"),
    "ABGR": _Order(0x10C3, "3210"),
}
# The first type of each dtype is its default.
_TYPES = {
    "SIGNED_INT8": _Type(0x10D7, "int8"),
    "SIGNED_INT16": _Type(0x10D8, "int16"),
    "SIGNED_INT32": _Type(0x10D9, "int32"),
    "UNSIGNED_INT8": _Type(0x10DA, "uint8"),
    "UNSIGNED_INT16": _Type(0x10DB, "uint16"),
    "UNSIGNED_INT32": _Type(0x10DC, "uint32"),
    "HALF_FLOAT": _Type(0x10DD, "float16"),
    "FLOAT": _Type(0x10DE, "float32"),
    "SNORM_INT8": _Type(0x10D0, "int8"),
    "SNORM_INT16": _Type(0x10D1, "int16"),
    "UNORM_INT8": _Type(0x10D2, "uint8"),
    "UNORM_INT16": _Type(0x10D3, "uint16"),
    "UNORM_SHORT_565": _Type(0x10D4, "uint16", (5, 6, 5)),
    "UNORM_SHORT_555": _Type(0x10D5, "uint16", (5, 5, 5)),
    "UNORM_INT_101010": _Type(0x10D6, "uint32", (10, 10, 10)),
}
_DEFAULT_ORDERS = {1: "R", 2: "RG", 4: "RGBA"}
_ADDRESSING = {"NONE": 0, "CLAMP_TO_EDGE": 2, "CLAMP": 4, "REPEAT": 6, "MIRRORED_REPEAT": 8}
_FILTERS = {"NEAREST": 0x10, "LINEAR": 0x20}
# The types that an image can be passed as, by the number of its axes.
_KINDS = {
    1: ("image1d_t", "image1d_buffer_t"),
    2: ("image2d_t", "image1d_array_t", "image2d_depth_t"),
    3: ("image3d_t", "image2d_array_t", "image2d_array_depth_t"),
}


def _choice(what: str, given: object, choices: dict[str, Any]) -> str:
    """The key that `given` names, in any case, with or without OpenCL's prefix."""
    name = str(given).upper()
    for prefix in ("CLK_", "CL_", "ADDRESS_", "FILTER_"):
        name = name.removeprefix(prefix)
    if name not in choices:
        raise ValueError(f"{what} must be one of {', '.join(choices)}, not {given!r}")
    return name


class Image:
    """A NumPy array that a kernel reads or writes, in place, as an image.

    The array's axes are ([depth or layers,] [height or layers,] width[, channels]). Without a
    `channel_order`, the last of three or four axes is the channels if it is at most four long.
    Without a `channel_type`, the dtype decides: "FLOAT", "UNSIGNED_INT8" and so on.
    """

    def __init__(
        self, array: Any, channel_order: str | None = None, channel_type: str | None = None
    ) -> None:
        if not isinstance(array, np.ndarray):
            if not hasattr(array, "__dlpack__"):
                raise TypeError(f"an image is made from an array, not {type(array).__name__}")
            array = np.from_dlpack(array)
        self._array: NDArray[Any] = array
        self._type = _channel_type(array, channel_type)
        self._order, extents = _order_and_extents(array, channel_order, self._type)
        if not 1 <= len(extents) <= 3 or not array.size:
            raise ValueError(f"an array of shape {array.shape} is no {self._order} image")
        self._extents = extents[::-1]
        self._description = np.frombuffer(self._describe(), np.uint8).copy()

    def _describe(self) -> bytes:
        """`struct image` of runtime/opencl/texels.h."""
        array, (width, height, depth) = self._array, self.size
        pixel, start = array.nbytes // (width * height * depth), array.ctypes.data % 4
        if not array.flags.c_contiguous or start % pixel:
            raise ValueError("an image's array must be contiguous and aligned: pass array.copy()")
        if array.nbytes > _LARGEST_IMAGE:
            raise ValueError("an image must be smaller than 2 GiB")
        real = _FLOAT if array.itemsize == 4 else _HALF
        encoding = {"u": _UNSIGNED, "i": _SIGNED, "f": real}[array.dtype.kind]
        pitches = (pixel, pixel * width, pixel * width * height)
        head = (array.ctypes.data - start, start, *self.size, *pitches, *self.format, encoding)
        fields = (self._field(component, encoding) for component in range(4))
        return struct.pack("=Q10i", *head) + b"".join(fields)

    def _field(self, component: int, encoding: int) -> bytes:
        channels, packed = _ORDERS[self._order].channels, _TYPES[self._type].packed
        if channels[component] == "-":
            one = {_FLOAT: 0x3F800000, _HALF: 0x3C00}.get(encoding, 1)
            return struct.pack("=iiIIfi", 0, 0, 0, one if component == 3 else 0, 1, False)
        bits = packed[component] if packed else 8 * self._array.itemsize
        position = sum(packed[component + 1 :]) if packed else int(channels[component]) * bits
        written = bool(packed) or channels.index(channels[component]) == component
        mask = (1 << bits) - 1
        unit = mask >> (encoding == _SIGNED)
        return struct.pack("=iiIIfi", position // 32 * 4, position % 32, mask, 0, unit, written)

    @property
    def array(self) -> NDArray[Any]:
        return self._array

    @property
    def channel_order(self) -> str:
        return self._order

    @property
    def channel_type(self) -> str:
        return self._type

    @property
    def format(self) -> tuple[int, int]:
        """The order and the type, as the numbers of the OpenCL API."""
        return _ORDERS[self._order].number, _TYPES[self._type].number

    @property
    def size(self) -> tuple[int, ...]:
        """The three axes in pixels, from the width on. One that the image lacks is 1."""
        return (*self._extents, 1, 1)[:3]

    @property
    def address(self) -> int:
        """What a kernel receives."""
        return int(self._description.ctypes.data)

    def check(self, type_name: str, access: str) -> str | None:
        """Why the image cannot be passed for such a parameter, if it cannot."""
        if type_name not in _KINDS[len(self._extents)]:
            size = " x ".join(map(str, self._extents))
            return f"expected an {type_name}, but got an image of {size} {self._order} pixels"
        if access != "read_only" and not self._array.flags.writeable:
            return "the kernel may write this image, but its array is read-only"
        return None

    def __reduce__(self) -> tuple[Any, ...]:
        # The description holds the array's address, so a copy needs its own.
        return Image, (self._array, self._order, self._type)

    def __repr__(self) -> str:
        return f"<Image {' x '.join(map(str, self._extents))}, {self._order}, {self._type}>"


def _channel_type(array: NDArray[Any], given: str | None) -> str:
    fitting = [name for name, kind in _TYPES.items() if array.dtype == kind.dtype]
    if given is None and not fitting:
        known = ", ".join(dict.fromkeys(kind.dtype for kind in _TYPES.values()))
        raise ValueError(f"an image's dtype must be one of {known}, not {array.dtype}")
    name = fitting[0] if given is None else _choice("channel_type", given, _TYPES)
    if name not in fitting:
        raise ValueError(f"{name} needs an array of {_TYPES[name].dtype}, not of {array.dtype}")
    return name


def _order_and_extents(
    array: NDArray[Any], given: str | None, channel_type: str
) -> tuple[str, tuple[int, ...]]:
    shape, packed = array.shape, bool(_TYPES[channel_type].packed)
    if given is None and not packed:
        if len(shape) < 3 or (len(shape) == 3 and shape[-1] > 4):
            return "R", shape
        if shape[-1] not in _DEFAULT_ORDERS:
            raise ValueError(f"an image has 1, 2 or 4 channels, not {shape[-1]}")
        return _DEFAULT_ORDERS[shape[-1]], shape[:-1]
    order = _choice("channel_order", given or "RGB", _ORDERS)
    if packed != (order == "RGB"):
        names = ", ".join(name for name, kind in _TYPES.items() if kind.packed)
        raise ValueError(f"the order RGB and the types {names} go only with each other")
    count = len(set(_ORDERS[order].channels) - {"-"})
    if count == 1 and (len(shape) < 3 or shape[-1] != 1):
        return order, shape
    if shape[-1:] != (count,):
        raise ValueError(f"the last axis of an {order} image is {count} long, unlike {shape}")
    return order, shape[:-1]


@dataclass(frozen=True)
class Sampler:
    """How a kernel reads an image: `Sampler(True, "repeat", "linear")`."""

    normalized: bool = False
    addressing: str = "CLAMP_TO_EDGE"
    filter: str = "NEAREST"

    def __post_init__(self) -> None:
        if self.normalized not in (False, True):
            raise ValueError(f"normalized must be True or False, not {self.normalized!r}")
        for name, choices in (("addressing", _ADDRESSING), ("filter", _FILTERS)):
            object.__setattr__(self, name, _choice(name, getattr(self, name), choices))
        if self.addressing.endswith("REPEAT") and not self.normalized:
            raise ValueError(f"{self.addressing} addressing needs normalized coordinates")

    @property
    def bits(self) -> int:
        """What a kernel receives: the union of the CLK_ values."""
        return int(self.normalized) | _ADDRESSING[self.addressing] | _FILTERS[self.filter]
