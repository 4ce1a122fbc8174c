"""Arrays that are on a GPU already, through DLPack or `__cuda_array_interface__`."""

from __future__ import annotations

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from types import SimpleNamespace
from typing import Any

import numpy as np

from polylift.api.arguments import ArgumentError

# DLPack's device types. The host can read all of `_HOST`'s memory.
_HOST = (1, 3, 11)
_VENDORS = {2: "nvidia", 13: "nvidia", 10: "amd"}
_DEFAULT_STREAMS = {"nvidia": 1, "amd": 0}
_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}
_READ_ONLY = 1

_capsule_name = ctypes.PYFUNCTYPE(c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("version_and_owner", c_uint64 * 3),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


class DeviceMemory(np.ndarray[Any, Any]):
    """Has a device array's type, shape and address, to be checked. Its elements cannot be read."""

    def __repr__(self) -> str:
        return f"<device array of {self.dtype}, shape {self.shape}>"

    __str__ = __repr__


def on_device(vendor: str, value: Any) -> Any:
    """A `DeviceMemory` that keeps `value` alive if that is a device array, and else `value`."""
    if isinstance(value, np.ndarray):
        return value
    try:
        if hasattr(value, "__dlpack_device__"):
            kind, number = value.__dlpack_device__()
            if kind in _HOST:
                return value
            if _VENDORS.get(kind) != vendor:
                raise ArgumentError("the array is on another kind of device than the module's")
            if number:
                raise ArgumentError(f"the array is on device {number}, but kernels run on device 0")
            return _from_dlpack(value, _DEFAULT_STREAMS[vendor])
        interface = getattr(value, "__cuda_array_interface__", None)
        if interface is None:
            return value
        if vendor == "spirv":
            raise ArgumentError("the array is on another kind of device than the module's")
        if interface.get("mask") is not None:
            raise ArgumentError("a kernel cannot take an array with a mask")
        keys = ("data", "shape", "typestr", "strides", "descr")
        return _memory(value, **{key: interface[key] for key in keys if key in interface})
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise ArgumentError(f"cannot use the memory of a {type(value).__name__}: {error}") from None


def _from_dlpack(value: Any, stream: int) -> Any:
    """The capsule is never consumed, so it frees the tensor when it is dropped."""
    if getattr(value, "is_neg", bool)():
        raise BufferError("call resolve_neg() first")
    try:
        capsule = value.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        capsule = value.__dlpack__(stream=stream)
    name = _capsule_name(capsule)
    address, read_only = _capsule_pointer(capsule, name), False
    if name == b"dltensor_versioned":
        versioned = _VersionedTensor.from_address(address)
        tensor, read_only = versioned.tensor, bool(versioned.flags & _READ_ONLY)
    else:
        tensor = _Tensor.from_address(address)
    if tensor.code not in _KINDS or tensor.lanes != 1 or tensor.bits % 8:
        raise BufferError("NumPy has no type for its elements")
    size, steps = tensor.bits // 8, tensor.strides[: tensor.ndim] if tensor.strides else None
    return _memory(
        capsule,
        data=((tensor.data or 0) + tensor.byte_offset, read_only),
        shape=tuple(tensor.shape[: tensor.ndim]),
        typestr=f"<{_KINDS[tensor.code]}{size}",
        strides=tuple(step * size for step in steps) if steps else None,
    )


def _memory(owner: object, **interface: Any) -> Any:
    if not interface["data"][0]:  # it is empty, and NumPy takes no null pointer
        return None
    holder = SimpleNamespace(owner=owner, __array_interface__={"version": 3, **interface})
    return np.asarray(holder).view(DeviceMemory)
