"""Check one Python argument against a parameter, and convert it for `struct.pack`."""

from __future__ import annotations

import ctypes
import operator
import struct
from collections.abc import Callable, Sequence
from functools import cache, partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polylift.api import layout
from polylift.api.images import Image, Sampler
from polylift.api.local_memory import LocalMemory
from polylift.diagnostics import LaunchError
from polylift.signature import VOID, Parameter, SourceType

_INTEGER_CODES = {1: "b", 2: "h", 4: "i", 8: "q"}
_FLOAT_CODES = {2: "e", 4: "f", 8: "d"}


class ArgumentError(Exception):
    """Says what is wrong with an argument; `convert_all` adds which one it is."""


class Extent(NamedTuple):
    """The memory of an array argument."""

    start: int
    end: int
    owner: object  # keeps a borrowed buffer from being freed or resized during the launch


_NULL = Extent(0, 0, None)


def converter(source: SourceType) -> tuple[str, Callable[[Any], Any]]:
    """A `struct` format, and the function that prepares a value for it.

    For a pointer or an image the function gives an `Extent`, whose start is the value; for local
    memory, its size.
    """
    if source.kind == "pointer":
        return "Q", _array_converter(source.element or VOID)
    if source.kind == "local":
        return "I", _local_bytes
    if source.kind == "image":
        return "Q", partial(_image, *source.spelling.split())
    if source.kind == "sampler":
        return "I", _sampler
    if source.lanes:
        return f"{source.size}s", partial(_vector, source)
    if source.kind == "bool":
        return "?", partial(_integer, 0, 1)
    if source.kind == "int" and source.size in _INTEGER_CODES:
        bound = 1 << source.size * 8 - 1
        return _INTEGER_CODES[source.size], partial(_integer, -bound, bound - 1)
    if source.kind == "signless" and source.size in _INTEGER_CODES:
        return _INTEGER_CODES[source.size], partial(_signless, 1 << source.size * 8 - 1)
    if source.kind == "uint" and source.size in _INTEGER_CODES:
        return _INTEGER_CODES[source.size].upper(), partial(_integer, 0, (1 << source.size * 8) - 1)
    if source.kind == "float" and source.size in _FLOAT_CODES:
        code = _FLOAT_CODES[source.size]
        return code, partial(_real, struct.Struct(f"={code}"))
    return f"{source.size}s", partial(_record, source)


def convert_all(
    name: str,
    parameters: Sequence[Parameter],
    converters: Sequence[Callable[[Any], Any]],
    args: Sequence[Any],
) -> list[Any]:
    """The arguments of one launch or call. An error names the parameter."""
    if len(args) != len(parameters):
        missing = "".join(f"; '{p.name}' is missing" for p in parameters[len(args) :][:1])
        raise LaunchError(
            f"{spell(name, parameters)} takes {len(parameters)} arguments, not {len(args)}{missing}"
        )
    converted: list[Any] = []
    try:
        for convert, value in zip(converters, args, strict=True):
            converted.append(convert(value))
    except ArgumentError as error:
        position = len(converted)
        parameter = parameters[position]
        which = f"argument {position + 1}, '{parameter.name}' ({parameter.type.spelling})"
        raise LaunchError(f"{name}: {which}: {error}") from None
    return converted


def spell(name: str, parameters: Sequence[Parameter]) -> str:
    listed = ", ".join(f"{p.type.spelling} {p.name}" for p in parameters)
    return f"{name}({listed.replace('* ', '*')})"


def _integer(low: int, high: int, value: Any) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        if not isinstance(_unwrap(value), bool):
            raise ArgumentError(f"expected an integer, got {_describe(value)}") from None
        number = int(value)
    if not low <= number <= high:
        raise ArgumentError(f"{number} is outside the range {low} to {high}")
    return number


def _signless(half: int, value: Any) -> int:
    return (_integer(-half, 2 * half - 1, value) + half) % (2 * half) - half


def _real(form: struct.Struct, value: Any) -> float:
    if type(value) is not float and not isinstance(_unwrap(value), Real):
        raise ArgumentError(f"expected a real number, got {_describe(value)}")
    try:
        form.pack(number := float(value))
    except OverflowError:
        raise ArgumentError(f"{value} is too large for it") from None
    return number


def _unwrap(value: Any) -> object:
    """The Python number in a NumPy scalar, or in an array or tensor with no dimensions."""
    return value.item() if getattr(value, "ndim", None) == 0 and hasattr(value, "item") else value


def _record(source: SourceType, value: Any) -> bytes:
    if isinstance(value, np.generic | np.ndarray):
        array = np.asarray(value)
        if array.nbytes == source.size and _holds(array.dtype, source):
            return array.tobytes()
    wanted = layout.describe(source)
    raise ArgumentError(f"expected a NumPy scalar of dtype {wanted}, got {_describe(value)}")


def _vector(source: SourceType, value: Any) -> bytes:
    """A structured scalar, or else a sequence with a number for each lane."""
    if isinstance(value, np.void | np.ndarray) and value.dtype.names:
        return _record(source, value)
    assert source.element is not None
    code, convert = converter(source.element)
    room = source.size // source.element.size
    listed = isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim == 1)
    if not listed or len(value) not in (source.lanes, room):
        given = f"{len(value)} numbers" if listed else _describe(value)
        raise ArgumentError(f"expected {source.lanes} numbers or a structured scalar, got {given}")
    return struct.pack(f"={len(value)}{code}", *map(convert, value))


def _local_bytes(value: Any) -> int:
    if not isinstance(value, LocalMemory):
        raise ArgumentError(f"expected polylift.LocalMemory(nbytes), got {_describe(value)}")
    return value.nbytes


def _image(access: str, type_name: str, value: Any) -> Extent:
    if not isinstance(value, Image):
        raise ArgumentError(f"expected a polylift.Image, got {_describe(value)}")
    if problem := value.check(type_name, access):
        raise ArgumentError(problem)
    return Extent(value.address, value.address, value)


def _sampler(value: Any) -> int:
    if not isinstance(value, Sampler):
        raise ArgumentError(f"expected a polylift.Sampler, got {_describe(value)}")
    return value.bits


_holds = cache(layout.holds)


def _array_converter(element: SourceType) -> Callable[[Any], Extent]:
    alignment = layout.alignment(element)
    size = element.size if element.kind in ("struct", "array") and element.size else 1
    writes = not is_const(element)
    accepted: set[layout.DType] = set()

    def convert(value: Any) -> Extent:
        if value is None:
            return _NULL
        array = value if isinstance(value, np.ndarray) else _view(value)
        if array.dtype not in accepted:
            if not layout.holds(array.dtype, element):
                wanted = "plain data" if element.kind == "void" else layout.describe(element)
                raise ArgumentError(f"expected an array of {wanted}, got {_describe(array)}")
            accepted.add(array.dtype)
        flags, start, length = array.flags, _address(array), array.nbytes
        if not flags.c_contiguous:
            raise ArgumentError(
                f"the array is not C-contiguous (shape {array.shape}, strides {array.strides}); "
                "np.ascontiguousarray makes a copy that is"
            )
        if writes and not flags.writeable and not _cannot_say_writable(value):
            raise ArgumentError("the array is read-only, but the parameter does not point to const")
        if start % alignment and length:
            raise ArgumentError(f"the array's data is not aligned to {alignment} bytes")
        if length % size:
            raise ArgumentError(f"{length} bytes are not a whole number of {size}-byte elements")
        return Extent(start, start + length, array)

    return convert


def _address(array: NDArray[Any]) -> int:
    """The buffer protocol is quicker than `array.ctypes`, where it applies."""
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(array.data))
    except (TypeError, ValueError, BufferError):  # read-only, strided or empty
        return array.ctypes.data


def is_const(source: SourceType) -> bool:
    inner = source.element if source.kind == "array" else None
    return source.const or (inner is not None and is_const(inner))


def _view(value: Any) -> NDArray[Any]:
    """An array on the memory of `value`, never a copy of it."""
    is_scalar = isinstance(value, np.generic)  # which has a buffer, and in newer NumPy DLPack
    if not is_scalar:
        try:
            return np.asarray(memoryview(value))
        except (TypeError, ValueError, BufferError):
            pass
    if is_scalar or not hasattr(value, "__dlpack__"):
        raise ArgumentError(f"expected an array, got {_describe(value)}")
    try:
        # PyTorch can keep a pending negation beside the data, and does not export it.
        if getattr(value, "is_neg", bool)():
            raise BufferError("call resolve_neg() first")
        return np.from_dlpack(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise ArgumentError(f"cannot use the memory of {_describe(value)}: {error}") from None


def _cannot_say_writable(value: Any) -> bool:
    """DLPack before 1.0 has no read-only flag, and NumPy then assumes that it is set."""
    if not hasattr(value, "__dlpack__") or isinstance(value, np.ndarray):
        return False
    try:
        memoryview(value)
    except (TypeError, ValueError, BufferError):
        try:
            value.__dlpack__(max_version=(1, 0))
        except TypeError:
            return True
    return False


def _describe(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype}"
    if isinstance(value, np.void):
        return f"a scalar of dtype {value.dtype}"
    return f"a value of type {type(value).__name__}"
