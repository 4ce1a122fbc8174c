"""Carry the bits of a narrow NaN in a Python float, as LLVM's text does.

Programs keep integers in floats, and Python's own conversions drop a half's payload and make a
signalling NaN quiet.
"""

from __future__ import annotations

import math
import struct

_FORMATS = {"half": (16, 10), "bfloat": (16, 7), "float": (32, 23)}  # all bits, and the fraction's
_WIDE_FRACTION = 52


def widened(bits: int, name: str) -> float | None:
    """The NaN with these bits in LLVM's type `name`; None if they are a number's."""
    width, fraction = _FORMATS[name]
    payload = bits - _infinity(name) & (1 << width - 1) - 1
    if not 0 < payload < 1 << fraction:
        return None
    wide = bits >> width - 1 << 63 | 0x7FF << _WIDE_FRACTION | payload << _WIDE_FRACTION - fraction
    return float(struct.unpack("d", struct.pack("Q", wide))[0])


def fragile_bits(number: float, name: str) -> int | None:
    """Its bits in that type, if it is a NaN that Python would narrow to others."""
    if name not in _FORMATS or not math.isnan(number):
        return None
    (width, fraction), (wide,) = _FORMATS[name], struct.unpack("Q", struct.pack("d", number))
    payload, quiet = wide >> _WIDE_FRACTION - fraction & (1 << fraction) - 1, 1 << fraction - 1
    if payload in (0, quiet) or (name == "float" and payload & quiet):
        return None
    return int(wide >> 63 << width - 1 | _infinity(name) | payload)


def _infinity(name: str) -> int:
    width, fraction = _FORMATS[name]
    return (1 << width - 1) - (1 << fraction)
