"""See what users hold as a `Storage`, in its own format.

`storage_of` runs in every call of a kernel, so it makes only checks that take constant time.
"""

from __future__ import annotations

import struct
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from polylift.diagnostics import LaunchError
from polylift.sparse._storage import (
    INDEX_TYPES,
    MOST_NARROW,
    Array,
    Storage,
    address,
    assembled,
)
from polylift.sparsifier.format_names import parse_format
from polylift.sparsifier.formats import MOST_LEVELS, Format
from polylift.sparsifier.problem import VALUE_TYPES, TensorType

_VALUE_NAMES = {np.dtype(name): name for name in VALUE_TYPES}
_pack_vector = struct.Struct("5q").pack
_pack_matrix = struct.Struct("9q").pack
# Types are made once each, and found by whatever is quickest to hash.
_row_major_types: dict[tuple[Any, int], TensorType] = {}
_compressed_types: dict[tuple[str, Any, Any, Any], TensorType] = {}


class Stored:
    """The base of `Tensor`."""

    __slots__ = ("_storage",)
    _storage: Storage


def storage_of(value: Any, name: str) -> Storage:
    """Copies only arrays that C could not read as they are."""
    wrap = _WRAPPERS.get(type(value))
    if wrap is None:
        wrap = _WRAPPERS[type(value)] = _wrapper_for(value)
    return wrap(value, name)


@cache
def tensor_type(format: Format, values: str, index_bytes: int) -> TensorType:
    return TensorType(format, values, index_bytes)


def with_values_as(storage: Storage, dtype: np.dtype[Any]) -> Storage:
    """It shares the index arrays."""
    old, values = storage.type, storage.flat_values().astype(dtype)
    type = tensor_type(old.format, dtype.name, old.index_bytes)
    record = address(values).to_bytes(8, sys.byteorder) + storage.record[8:]
    return Storage(type, storage.shape, record, values, storage.indices, storage.checked)


def _wrapper_for(value: Any) -> Callable[[Any, str], Storage]:
    if isinstance(value, Stored):
        return lambda tensor, _: tensor._storage
    if (scipy := sys.modules.get("scipy.sparse")) and scipy.issparse(value):
        known = {"csr": _compressed, "csc": _compressed, "bsr": _any_compressed, "coo": _coo}
        return known.get(value.format, _other_sparse)
    return _array_like


def _array(array: Array, name: str) -> Storage:
    shape, flags = array.shape, array.flags
    type = _row_major_types.get((array.dtype, len(shape)))
    if type is None or not (flags.c_contiguous and flags.aligned) or not 0 < len(shape) < 3:
        return _any_array(array, name)
    rows = shape[0]
    if len(shape) == 1:
        record = _pack_vector(address(array), rows, 0, 0, rows)
        return Storage(type, shape, record, array, (None, None), True)
    record = _pack_matrix(address(array), rows, 0, 0, rows, shape[1], 0, 0, rows * shape[1])
    return Storage(type, shape, record, array, (None, None, None, None), True)


def _any_array(array: Array, name: str) -> Storage:
    if array.ndim > MOST_LEVELS:
        raise LaunchError(f"operand '{name}' has more than {MOST_LEVELS} dimensions")
    dtype, order = value_type(array.dtype, name), [*range(array.ndim)]
    if not array.flags.c_contiguous:
        by_stride = sorted(order, key=lambda dimension: -array.strides[dimension])
        if array.transpose(by_stride).flags.c_contiguous:
            order = by_stride
        else:
            array = np.ascontiguousarray(array, dtype)
    if array.dtype != dtype or not array.flags.aligned:
        array = array.transpose(order).astype(dtype, order="C").transpose(np.argsort(order))
    type = _dense_type(tuple(order), dtype)
    return assembled(type, array.shape, array, [None] * 2 * array.ndim, True)


@cache
def _dense_type(order: tuple[int, ...], dtype: np.dtype[Any]) -> TensorType:
    type = tensor_type(Format.dense(order), dtype.name, 4)
    if list(order) == sorted(order):
        _row_major_types[dtype, len(order)] = type
    return type


def _number(value: Any, name: str) -> Storage:
    array = np.array(value)
    if (type := _row_major_types.get((array.dtype, 0))) is None:
        return _any_array(array, name)
    return Storage(type, (), address(array).to_bytes(8, sys.byteorder), array, (), True)


def _array_like(value: Any, name: str) -> Storage:
    if np.ma.is_masked(value):
        raise LaunchError(f"operand '{name}' has masked elements; fill them first")
    try:
        by_dlpack = hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray | np.generic)
        array = np.from_dlpack(value) if by_dlpack else np.asarray(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise LaunchError(f"operand '{name}' cannot be read as an array: {error}") from None
    if array.dtype == object and not array.ndim:
        raise LaunchError(f"operand '{name}' must be an array or a number, not {value!r:.60}")
    return _array(array, name)


def value_type(dtype: np.dtype[Any], name: str) -> np.dtype[Any]:
    """The type that holds such values here. Halves are widened."""
    if dtype in _VALUE_NAMES:
        return dtype
    if dtype.name not in (*VALUE_TYPES, "float16"):
        message = "use booleans, integers, or real or complex numbers of at most 64 bits a part"
        raise LaunchError(f"operand '{name}' has values of type {dtype}; {message}")
    return np.dtype("float32" if dtype.name == "float16" else dtype.name)


def _compressed(matrix: Any, name: str) -> Storage:
    """The usual CSR or CSC matrix. Anything unusual goes the long way, which has the messages."""
    values, positions, coordinates, shape = matrix.data, matrix.indptr, matrix.indices, matrix.shape
    format = matrix.format
    try:
        type = _compressed_types[format, values.dtype, positions.dtype, coordinates.dtype]
        major, minor = shape if format == "csr" else shape[::-1]
        count = positions.item(major)
    except (AttributeError, IndexError, KeyError, ValueError):
        return _any_compressed(matrix, name)
    if not (
        values.flags.carray
        and positions.flags.carray
        and coordinates.flags.carray
        and positions.shape == (major + 1,)
        and not positions.item(0)
        and values.shape == coordinates.shape == (count,)
        and minor <= MOST_NARROW
    ):
        return _any_compressed(matrix, name)
    record = _pack_matrix(
        address(values), major, 0, 0, major, minor, address(positions), address(coordinates), count
    )
    return Storage(type, shape, record, values, (None, None, positions, coordinates), False)


def _any_compressed(matrix: Any, name: str) -> Storage:
    shape, spec = tuple(map(int, matrix.shape)), matrix.format
    values = _values(matrix.data, name, 3 if spec == "bsr" else 1)
    major = 1 if len(shape) == 1 else shape[spec == "csc"]
    if spec == "bsr":
        rows, columns = values.shape[1:]
        if not rows or not columns or shape[0] % rows or shape[1] % columns:
            raise _invalid(name, f"blocks of {rows} by {columns} do not fit its shape {shape}")
        spec, major = f"bsr({rows},{columns})", shape[0] // rows
    arrays = {"indptr": matrix.indptr, "indices": matrix.indices}
    positions, coordinates = index_arrays(arrays, shape, name)
    if len(positions) != major + 1:
        raise _invalid(name, f"indptr has {len(positions)} elements, but needs {major + 1}")
    if positions[0]:
        raise _invalid(name, f"indptr[0] is {positions[0]}, not 0")
    count = int(positions[-1])
    for what, array in (("indices", coordinates), ("data", values)):
        if not 0 <= count <= len(array):
            raise _invalid(
                name, f"indptr[{major}] is {count}, but {what} has {len(array)} elements"
            )
    format = parse_format(spec if len(shape) == 2 else "compressed", len(shape))
    type = tensor_type(format, _VALUE_NAMES[values.dtype], positions.itemsize)
    if len(format.levels) == 2:
        _compressed_types[spec, values.dtype, positions.dtype, positions.dtype] = type
    indices: list[Array | None] = []
    for level in format.levels:
        indices += (None, None) if level.kind == "dense" else (positions, coordinates[:count])
    return assembled(type, shape, values[:count], indices, False)


def _coo(matrix: Any, name: str) -> Storage:
    return coo_storage(matrix.coords, matrix.data, tuple(map(int, matrix.shape)), name)


def coo_storage(coords: Any, data: Any, shape: tuple[int, ...], name: str) -> Storage:
    """Not yet checked, and so perhaps in any order."""
    values = _values(data, name, 1)
    if len(coords) != len(shape):
        raise _invalid(name, f"it has {len(shape)} dimensions, but coordinates for {len(coords)}")
    named = {f"coords[{number}]": array for number, array in enumerate(coords)}
    columns = index_arrays(named, (*shape, len(values)), name)
    indices: list[Array | None] = []
    for what, column in zip(named, columns, strict=True):
        if len(column) != len(values):
            raise _invalid(name, f"{what} has {len(column)} elements, for {len(values)} values")
        indices += (None if indices else np.array([0, len(values)], column.dtype), column)
    format = parse_format("coo", len(shape))
    type = tensor_type(format, _VALUE_NAMES[values.dtype], columns[0].itemsize)
    return assembled(type, shape, values, indices, False)


def _other_sparse(matrix: Any, name: str) -> Storage:
    try:
        return storage_of(matrix.tocoo() if matrix.format == "dok" else matrix.tocsr(), name)
    except ValueError as error:
        raise _invalid(name, str(error)) from None


def _values(data: Any, name: str, dimensions: int) -> Array:
    values = np.asarray(data)
    if values.ndim != dimensions:
        raise _invalid(name, f"its values have {values.ndim} dimensions, not {dimensions}")
    return _readable(values, value_type(values.dtype, name))


def index_arrays(named: dict[str, Any], sizes: tuple[int, ...], name: str) -> list[Array]:
    """All of one width, which loses nothing of them and can hold the sizes."""
    arrays = [np.asarray(array) for array in named.values()]
    width = 8 if max(sizes) > MOST_NARROW else 4
    for what, array in zip(named, arrays, strict=True):
        if array.ndim != 1 or (array.dtype.kind not in "iu" and array.size):
            found = f"{array.dtype} of shape {array.shape}"
            raise _invalid(name, f"{what} must be a vector of integers, not {found}")
        if array.dtype.kind in "iu" and array.itemsize + (array.dtype.kind == "u") > 4:
            width = 8
    return [_readable(array, INDEX_TYPES[width]) for array in arrays]


def _readable(array: Array, dtype: np.dtype[Any]) -> Array:
    flags = array.flags
    is_fit = array.dtype == dtype and flags.c_contiguous and flags.aligned
    return array if is_fit else array.astype(dtype, order="C")


def _invalid(name: str, message: str) -> LaunchError:
    return LaunchError(f"operand '{name}' is invalid: {message}")


_WRAPPERS: dict[type, Callable[[Any, str], Storage]] = {
    np.ndarray: _array,
    **dict.fromkeys((bool, int, float, complex, *(d.type for d in _VALUE_NAMES)), _number),
}
