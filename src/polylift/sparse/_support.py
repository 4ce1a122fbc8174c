"""Call the functions of runtime/sparse/, and adopt the arrays that they allocate."""

from __future__ import annotations

import ctypes
from ctypes import c_int32, c_int64, c_uint64, c_void_p
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polylift.api.library import load
from polylift.diagnostics import LaunchError
from polylift.driver.sparse.library import pool_library, support_libraries
from polylift.driver.toolchain import Toolchain
from polylift.sparsifier.problem import Status

_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "allocate": (c_void_p, c_int64, c_int64, c_int32),
    "release": (None, c_void_p),
    "parents": (c_void_p, c_void_p, c_int64, c_int32, c_int32),
    "check": (c_int32, c_void_p, c_uint64, c_int32),
    "pack": (c_int32, c_void_p, c_uint64, c_int32, c_int32, c_int64, c_void_p, c_void_p, c_int32),
}
_LARGE_BYTES = 1 << 20
_MESSAGES = {
    Status.BAD_INDEX: "an index array is out of range or inconsistent",
    Status.NEEDS_WIDE_INDICES: "the result has too many entries for 32-bit indices",
    Status.NOT_SINGLETON: "a singleton level cannot hold two entries under one position",
}
pool_failures: list[BaseException] = []


def _find_pool() -> None:
    try:
        pool = load(pool_library(Toolchain.find()))
        for name in ("__polylift_parallel_for", "__polylift_workers"):
            c_void_p.in_dll(library(False), name).value = ctypes.cast(pool[name], c_void_p).value
    except BaseException as error:  # noqa: BLE001 - it cannot pass through C
        pool_failures.append(error)


_FINDER = ctypes.CFUNCTYPE(None)(_find_pool)


@cache
def library(assembles: bool) -> ctypes.CDLL:
    """Its names include those of the libraries that it needs."""
    if assembles:
        library(False)
    loaded = load(support_libraries(assembles)[-1])
    finder = c_void_p.in_dll(loaded, "__polylift_sparse_find_pool")
    finder.value = ctypes.cast(_FINDER, c_void_p).value
    return loaded


@cache
def function(name: str) -> Any:
    found = library(name not in ("allocate", "release"))[f"__polylift_sparse_{name}"]
    found.restype, *argument_types = _SIGNATURES[name]
    found.argtypes = argument_types
    return found


def raise_for(status: int) -> None:
    """To follow every call that may use threads."""
    if pool_failures:
        raise pool_failures.pop()
    if status == Status.OUT_OF_MEMORY:
        raise MemoryError("there is not enough memory for the sparse tensor")
    if status:
        raise LaunchError(_MESSAGES[Status(status)])


class _Allocation:
    __slots__ = ("__array_interface__", "_address", "_release")

    def __init__(self, address: int, count: int, dtype: np.dtype[Any]) -> None:
        self._address, self._release = address, function("release")
        self.__array_interface__ = {
            "version": 3,
            "data": (address, False),
            "shape": (count,),
            "typestr": dtype.str,
        }

    def __del__(self) -> None:
        self._release(self._address)


def adopt(address: int, count: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """The array is released with the last view of it."""
    return np.asarray(_Allocation(address, count, dtype))


def empty(count: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """As `np.empty`, but a large array reuses pages that an earlier result has released."""
    if not _LARGE_BYTES <= count * dtype.itemsize < 1 << 62:
        return np.empty(count, dtype)
    start = function("allocate")(count, dtype.itemsize, False)
    raise_for(Status.DONE if start else Status.OUT_OF_MEMORY)
    return adopt(start, count, dtype)
