"""The SPIR-V type of each type of the IR, and of each type that OpenCL C names."""

from __future__ import annotations

import re

from xdsl.ir import Attribute

from polylift.backend.spirv import grammar, nodes
from polylift.backend.spirv.nodes import I32, I64, InexpressibleError, Type
from polylift.ir import spaces
from polylift.ir import types as ty

SAMPLER = nodes.other_type("TypeSampler")
_DIMENSIONS = {"1d": (0, "Sampled1D"), "2d": (1,), "3d": (2,), "buffer": (5, "SampledBuffer")}
_INTEGERS = {"char": nodes.I8, "short": nodes.I16, "int": I32, "long": I64}
_SCALARS = _INTEGERS | {"u" + name: t for name, t in _INTEGERS.items()}
_SCALARS |= {"half": nodes.F16, "float": nodes.F32, "double": nodes.F64}
_NAMED = re.compile(rf"({'|'.join(_SCALARS)})(2|3|4|8|16)?")


def by_name(name: str) -> Type | None:
    """Of a scalar or a vector, such as `uint4`."""
    found = _NAMED.fullmatch(name)
    return nodes.vector(_SCALARS[found[1]], int(found[2] or 1)) if found else None


def is_odd(t: Attribute) -> bool:
    """Whether it is an integer of a width that SPIR-V lacks."""
    return ty.is_integer(t) and ty.bits(t) not in (1, 8, 16, 32, 64)


def lowered(t: Attribute) -> Type:
    if is_odd(t):
        lanes = next((n for n in (1, 2, 3, 4, 8, 16) if 64 * n >= ty.bits(t)), 0)
        if not lanes:
            raise InexpressibleError(f"an integer of {ty.bits(t)} bits")
        return nodes.vector(I64, lanes)
    if ty.is_integer(t):
        return nodes.BOOL if ty.bits(t) == 1 else nodes.integer(ty.bits(t))
    if ty.is_float(t) and t != ty.BF16:
        return nodes.real(ty.bits(t))
    if ty.is_pointer(t):
        # The one pointee that needs no capability.
        return nodes.pointer(ty.space_of(t) or "generic", I32)
    if type(t) is spaces.ImageType:
        return _image(*t.data)
    if type(t) is spaces.PipeType:
        return nodes.other_type("TypePipe", (grammar.ACCESSES[t.data[0]],), ("Pipes",))
    if type(t) is spaces.ReserveIdType:
        return nodes.other_type("TypeReserveId", (), ("Pipes",))
    if type(t) is spaces.SamplerType:
        return SAMPLER
    if type(t) is spaces.EventType:
        return nodes.EVENT
    raise InexpressibleError(f"the type {t}")


def _image(shape: str, access: str) -> Type:
    dimension, *needs = _DIMENSIONS["buffer" if "buffer" in shape else shape[5:7]]
    needs.append("ImageReadWrite" if access == "read_write" else "ImageBasic")
    depth, arrayed = int("depth" in shape), int("array" in shape)
    operands = (nodes.VOID, dimension, depth, arrayed, 0, 0, 0, grammar.ACCESSES[access])
    return nodes.other_type("TypeImage", operands, tuple(map(str, needs)))


def filler(size: int, alignment: int) -> Type:
    """A type whose size divides `size`, with as much of the alignment as a type can have."""
    unit = min(size & -size, alignment, 128)
    return nodes.integer(8 * unit) if unit <= 8 else nodes.vector(I64, unit // 8)
