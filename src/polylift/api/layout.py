"""Decide whether NumPy data is laid out as a type of the source is.

Both sides are flattened to their scalars, so field names and nesting need not agree.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from polylift.signature import SourceType

DType = np.dtype[Any]

_NUMPY_KINDS = {"bool": "b", "int": "i", "uint": "u", "signless": "i", "float": "f", "pointer": "u"}
_ALIGNED_VECTOR = re.compile(r"\b(u?(char|short|int|long|longlong)|float|double)[24]\b")
_MAX_ALIGNMENT = 16


class _Scalar(NamedTuple):
    offset: int
    size: int
    kinds: str  # the NumPy kinds that can stand for it


def holds(dtype: DType, source: SourceType) -> bool:
    """Whether an array of `dtype` can be read as an array of `source`."""
    if dtype.hasobject:
        return False
    if source.kind in ("void", "opaque") or not source.size:
        return True
    if source.lanes and source.element and dtype.names is None and dtype.kind != "c":
        return holds(dtype.base, source.element)
    wanted, given = sorted(_source_scalars(source, 0)), list(_numpy_scalars(dtype, 0))
    if not wanted or any(a.offset + a.size > b.offset for a, b in pairwise(wanted)):
        # A union: only the size can be compared.
        return dtype.itemsize == source.size
    if dtype.names is None and dtype.itemsize and source.size % dtype.itemsize == 0:
        # Several plain elements may make up one of the source's, as four floats do a float4.
        starts = range(0, source.size, dtype.itemsize)
        given = [scalar for start in starts for scalar in _numpy_scalars(dtype, start)]
    elif dtype.itemsize != source.size:
        return False
    if dtype.names is None and len(given) != len(wanted):
        return False
    # Further fields of a structured dtype lie in the source's padding or bit fields.
    kinds = {scalar[:2]: scalar.kinds for scalar in given}
    return all(kinds.get(scalar[:2], "missing") in scalar.kinds for scalar in wanted)


def alignment(source: SourceType) -> int:
    if source.kind == "struct" and _ALIGNED_VECTOR.search(source.spelling):
        return min(source.size & -source.size, _MAX_ALIGNMENT) or 1
    if source.kind == "struct":
        # A packed struct shows itself by a size that its members' alignment does not divide.
        natural = max((alignment(field.type) for field in source.fields), default=1)
        return min(natural, source.size & -source.size) or 1
    if source.kind == "array" and source.element:
        return alignment(source.element)
    return min(source.size, _MAX_ALIGNMENT) or 1 if source.kind in _NUMPY_KINDS else 1


def describe(source: SourceType) -> str:
    """The dtype that a user should write for `source`."""
    if source.lanes and source.element:
        return describe(source.element)
    try:
        return str(dtype_of(source))
    except (TypeError, ValueError):
        return f"a structured dtype of {source.size} bytes"


def dtype_of(source: SourceType) -> DType:
    if source.kind == "struct":
        return np.dtype(
            {
                "names": [field.name for field in source.fields],
                "formats": [dtype_of(field.type) for field in source.fields],
                "offsets": [field.offset for field in source.fields],
                "itemsize": source.size,
            }
        )
    if source.kind == "array" and source.element and source.element.size:
        return np.dtype((dtype_of(source.element), source.size // source.element.size))
    return np.dtype(f"{_NUMPY_KINDS.get(source.kind, 'V')}{source.size}")


def _source_scalars(source: SourceType, offset: int) -> Iterator[_Scalar]:
    if source.kind == "struct":
        for field in source.fields:
            yield from _source_scalars(field.type, offset + field.offset)
    elif source.kind == "array" and source.element and source.element.size:
        end = offset + (source.lanes * source.element.size or source.size)
        for start in range(offset, end, source.element.size):
            yield from _source_scalars(source.element, start)
    elif source.size:
        yield _Scalar(offset, source.size, _kinds(source))


def _kinds(source: SourceType) -> str:
    spelling = source.spelling.split()
    if source.size == 1 and source.kind != "bool":
        plain_char = "char" in spelling and not {"signed", "unsigned"} & set(spelling)
        return (
            "iubS"
            if plain_char or source.kind == "signless"
            else _NUMPY_KINDS.get(source.kind, "iu") + "bS"
        )
    return "iu" if source.kind in ("pointer", "signless") else _NUMPY_KINDS.get(source.kind, "iufV")


def _numpy_scalars(dtype: DType, offset: int) -> Iterator[_Scalar]:
    if dtype.names is not None and dtype.fields is not None:
        for name in dtype.names:
            member, start = dtype.fields[name][:2]
            yield from _numpy_scalars(member, offset + start)
    elif dtype.subdtype:
        element = dtype.subdtype[0]
        for start in range(offset, offset + dtype.itemsize, element.itemsize):
            yield from _numpy_scalars(element, start)
    elif not dtype.isnative:
        yield _Scalar(offset, dtype.itemsize, "swapped")
    else:
        splits = {"c": ("f", dtype.itemsize // 2), "S": ("S", 1)}
        kind, size = splits.get(dtype.kind, (dtype.kind, dtype.itemsize or 1))
        for start in range(offset, offset + dtype.itemsize, size):
            yield _Scalar(start, size, kind)
