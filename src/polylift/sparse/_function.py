"""Call a function of an MLIR module with tensors, on SciPy and NumPy arrays."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from polylift.api.arguments import ArgumentError, Extent, convert_all, converter
from polylift.api.function import Function
from polylift.diagnostics import LaunchError
from polylift.signature import SourceType
from polylift.sparse._operands import storage_of, value_type, with_values_as
from polylift.sparse._results import result_of
from polylift.sparse._storage import address, adopted, checked, converted
from polylift.sparsifier.mlir.signatures import Shaped, TensorSignature

if TYPE_CHECKING:
    from polylift.api.module import Module

_UNTYPED = (bool, int, float, complex, list, tuple)


class TensorFunction(Function):
    """Its arguments are only read. It returns None, its result, or a tuple of its results."""

    def __init__(
        self, module: Module, signature: TensorSignature, library: Callable[[], ctypes.CDLL]
    ) -> None:
        self.name, self._module, self._library = signature.name, module, library
        self._results, parameters = signature.results, list(signature.parameters)
        self._entry_name, self._formats, self._converters = signature.entry, [], []
        for number, shaped in enumerate(signature.tensors):
            parameter = parameters[number]
            form, convert = converter(parameter.type)
            if shaped:
                stated = replace(parameter.type, spelling=shaped.spelling)
                parameters[number] = replace(parameter, type=stated)
                convert = partial(_tensor, shaped, parameter.name)
            self._formats.append(form)
            self._converters.append(convert)
        self._signature = replace(signature, parameters=tuple(parameters))

    @cached_property
    def _run(self) -> Callable[[bytes], bytes | None]:
        library = self._library()
        attempt = library["__polylift_tensor_try"]
        attempt.argtypes, attempt.restype = (ctypes.c_void_p, ctypes.c_char_p), ctypes.c_char_p
        return partial(attempt, library[self._entry_name])

    def __call__(self, *args: Any) -> Any:
        if any(isinstance(t, Shaped) and t.type.values == "bfloat16" for t in self._results):
            raise LaunchError(f"{self.name} cannot be called from Python: NumPy has no bfloat16")
        given = convert_all(self.name, self._signature.parameters, self._converters, args)
        rooms = [
            ctypes.create_string_buffer(t.type.record_bytes if isinstance(t, Shaped) else 16)
            for t in self._results
        ]
        slots = [
            struct.pack(f"={form}", x.start if isinstance(x, Extent) else x).ljust(8, b"\0")
            for form, x in zip(self._formats, given, strict=True)
        ]
        slots += [struct.pack("=Q", ctypes.addressof(room)) for room in rooms]
        if failure := self._run(b"".join(slots)):
            raise LaunchError(failure.decode(errors="replace"))
        results = [_result(t, room.raw) for t, room in zip(self._results, rooms, strict=True)]
        return tuple(results) if results[1:] else results[0] if results else None


def _tensor(wanted: Shaped, name: str, value: Any) -> Extent:
    """Its record. The function checks the indices, so only a conversion needs that done here."""
    kind = wanted.type
    if kind.values == "bfloat16":
        raise ArgumentError("NumPy has no bfloat16")
    storage = storage_of(value, name)
    pairs = zip(wanted.shape, storage.shape, strict=False)
    if len(wanted.shape) != len(storage.shape) or any(0 <= n != size for n, size in pairs):
        raise ArgumentError(f"its shape is {storage.shape}")
    held, needed = np.dtype(getattr(value, "dtype", storage.values.dtype)), np.dtype(kind.values)
    signless = held.kind == "u" and needed.kind == "i" and held.itemsize == needed.itemsize
    if not (
        signless or np.can_cast(held, needed, "same_kind" if type(value) in _UNTYPED else "safe")
    ):
        raise ArgumentError(f"its values are {held}")
    if storage.values.dtype != needed:  # first, so that repeated entries are added in that type
        storage = with_values_as(storage, value_type(needed, name))
    old = storage.type
    if old.format != kind.format or not (
        old.index_bytes == kind.index_bytes or old.format.is_dense
    ):
        storage = converted(checked(storage, name), kind.format, kind.index_bytes)
    values = storage.flat_values().astype(needed, copy=False)
    record = ctypes.create_string_buffer(struct.pack("=Q", address(values)) + storage.record[8:])
    return Extent(ctypes.addressof(record), 0, (record, values, storage))


def _result(t: Shaped | SourceType, room: bytes) -> Any:
    if isinstance(t, SourceType):
        (value,) = struct.unpack_from(f"={converter(t)[0]}", room)
        return (value or None) if t.kind == "pointer" else value
    shape, sizes = list(t.shape), memoryview(room).cast("q")[1::4]
    for level, size in zip(t.type.format.levels, sizes, strict=True):
        if not level.within:
            shape[level.dimension] = size * (level.block or 1)
    return result_of(adopted(t.type, tuple(shape), room))
