"""Tensors that stay in a GPU's memory between calls."""

from __future__ import annotations

import ctypes
import weakref
from typing import Any

import numpy as np

from polylift.api.arguments import ArgumentError
from polylift.api.device_arrays import DeviceMemory, on_device
from polylift.api.library import Library
from polylift.diagnostics import LaunchError
from polylift.sparse._operands import storage_of
from polylift.sparse._results import result_of
from polylift.sparse._storage import Array, Shape, Storage, address, assembled, exact_indices
from polylift.sparsifier.format_names import format_name
from polylift.sparsifier.formats import Format
from polylift.sparsifier.problem import VALUE_TYPES, TensorType


class Memory:
    """Makes NumPy arrays whose elements are on the device, and so must never be read."""

    def __init__(self, library: Library) -> None:
        self._library = library

    def _call(self, name: str, *arguments: Any) -> Any:
        function = getattr(self._library.handle, f"__polylift_rt_gpu_{name}")
        given = (ctypes.c_uint64(each) if isinstance(each, int) else each for each in arguments)
        return function(ctypes.c_void_p(self._library.address), *given)

    def empty(self, count: int, dtype: np.dtype[Any]) -> Array:
        start = ctypes.c_uint64()
        self._library.check(self._call("allocate", count * dtype.itemsize, ctypes.byref(start)))
        holder = _Holder()
        holder.__array_interface__ = {
            "version": 3,
            "data": (start.value, False),
            "shape": (count,),
            "typestr": dtype.str,
        }
        weakref.finalize(holder, self._call, "release", start.value).atexit = False
        return np.asarray(holder).view(DeviceMemory)

    def moved(self, array: Array) -> Array:
        """A flat copy of a contiguous array, on the other side."""
        empty = np.empty if isinstance(array, DeviceMemory) else self.empty
        copy = empty(array.size, array.dtype)
        self._library.check(self._call("copy", address(copy), address(array), array.nbytes))
        return copy

    def moved_storage(self, storage: Storage) -> Storage:
        indices = [None if array is None else self.moved(array) for array in exact_indices(storage)]
        return assembled(
            storage.type, storage.shape, self.moved(storage.flat_values()), indices, True
        )


class _Holder:
    __array_interface__: dict[str, Any]


class DeviceTensor:
    """A dense or sparse tensor on a GPU, from `Kernel.to_device` or from a kernel's call."""

    def __init__(self, storage: Storage, memory: Memory, vendor: str) -> None:
        self._storage, self._memory, self._vendor = storage, memory, vendor

    @property
    def shape(self) -> Shape:
        return self._storage.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._storage.values.dtype

    @property
    def format(self) -> str:
        return format_name(self._storage.type.format)

    def to_host(self) -> Any:
        """A copy, of the kind that a kernel on the CPU would return."""
        return result_of(self._memory.moved_storage(self._storage))

    def __array__(self, *_: Any, **__: Any) -> Array:
        raise TypeError("it is on a GPU; use its to_host()")

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a DeviceTensor cannot be pickled; pickle its to_host()")

    def __repr__(self) -> str:
        return f"<DeviceTensor of shape {self.shape}, {self.dtype}, {self.format}>"


def storage_for(vendor: str, value: Any, name: str) -> Storage:
    """As `storage_of`, but it also takes what is on the vendor's device."""
    if isinstance(value, DeviceTensor):
        if value._vendor != vendor:
            raise LaunchError(f"operand '{name}' is on a device that the kernel does not run on")
        return value._storage
    try:
        array = on_device(vendor, value)
    except ArgumentError as error:
        raise LaunchError(f"operand '{name}': {error}") from None
    if array is None and value is not None:  # it is empty
        raise LaunchError(f"operand '{name}' is an empty array on the device")
    if not isinstance(array, DeviceMemory):
        return storage_of(value, name)
    flags = array.flags
    if not (flags.forc and flags.aligned and array.dtype.name in VALUE_TYPES):
        raise LaunchError(
            f"operand '{name}' is on the device, so it must be contiguous, and no half"
        )
    order = range(array.ndim)[:: 1 if flags.c_contiguous else -1]
    kind = TensorType(Format.dense(order), array.dtype.name)
    return assembled(kind, array.shape, array, [None] * 2 * array.ndim, True)


def is_resident(storage: Storage) -> bool:
    return isinstance(storage.values, DeviceMemory)
