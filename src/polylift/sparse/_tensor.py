"""Tensors of any order, in any format."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from polylift.diagnostics import LaunchError
from polylift.sparse._operands import Stored, coo_storage, storage_of, value_type, with_values_as
from polylift.sparse._results import scipy_array, scipy_family
from polylift.sparse._storage import (
    Array,
    Storage,
    assembled,
    checked,
    converted,
    dense_array,
    entries,
    packed,
)
from polylift.sparsifier.format_names import FormatSpec, format_name, parse_format
from polylift.sparsifier.problem import TensorType


class Tensor(Stored):
    """A sparse tensor whose indices are checked once, when it is made, and never change.

    `Tensor(source, format)` copies a SciPy array, a NumPy array or another tensor. With no format,
    a sparse source keeps its own, and a dense one becomes `csf`.
    """

    __slots__ = ("__weakref__",)

    def __init__(self, source: Any, format: FormatSpec | None = None) -> None:
        given = storage_of(source, "source")
        if format is None:
            stays = isinstance(source, Stored) or not given.type.format.is_dense
            format = given.type.format if stays else "csf"
        made = converted(checked(given, "source"), parse_format(format, len(given.shape)))
        shared = made is given or np.may_share_memory(made.values, given.values)
        self._storage = _copied(made) if shared else made

    @classmethod
    def _owning(cls, storage: Storage) -> Tensor:
        """Nothing else may hold the arrays of the storage, which is checked."""
        tensor = cls.__new__(cls)
        tensor._storage = storage
        return tensor

    @classmethod
    def from_coo(
        cls,
        coords: ArrayLike | Sequence[ArrayLike],
        values: ArrayLike,
        shape: Sequence[int] | None = None,
        format: FormatSpec = "csf",
    ) -> Tensor:
        """`coords` has a row for each dimension. Entries come in any order; repeats are added.

        With no shape, each dimension ends at its largest coordinate.
        """
        rows: Any = coords
        if not hasattr(rows, "__len__"):
            raise LaunchError("coords must have a row of coordinates for each dimension")
        if shape is None:
            shape = [int(np.max(row)) + 1 if np.size(row) else 0 for row in rows]
        sizes = _sizes(shape)
        wanted = parse_format(format, len(sizes))
        if not sizes and not len(rows):
            data = np.asarray(values)
            return cls(data.sum(dtype=value_type(data.dtype, "values")))
        given = coo_storage(rows, values, sizes, "coords")
        columns = [given.coordinates(dimension) for dimension in range(len(sizes))]
        for column, size in zip(columns, sizes, strict=True):
            if len(column) and not 0 <= column.min() <= column.max() < size:
                checked(given, "coords")  # raises, with the position
        return cls._owning(packed(wanted, sizes, columns, given.values))

    @classmethod
    def from_dense(cls, array: ArrayLike, format: FormatSpec = "csf") -> Tensor:
        """Zeros are not stored, unless a dense level holds them."""
        return cls(array, format)

    @classmethod
    def from_scipy(cls, matrix: Any, format: FormatSpec | None = None) -> Tensor:
        return cls(matrix, format)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._storage.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._storage.values.dtype

    @property
    def nnz(self) -> int:
        """The stored values, zeros among them."""
        return len(self._storage.flat_values())

    @property
    def format(self) -> str:
        return format_name(self._storage.type.format)

    @property
    def values(self) -> Array:
        """The stored values in the format's order, to read."""
        view = self._storage.flat_values().view()
        view.flags.writeable = False
        return view

    def asformat(self, format: FormatSpec) -> Tensor:
        made = converted(self._storage, parse_format(format, self.ndim))
        return self if made is self._storage else self._owning(made)

    def astype(self, dtype: DTypeLike) -> Tensor:
        return self._owning(with_values_as(self._storage, value_type(np.dtype(dtype), "dtype")))

    def to_dense(self) -> Array:
        array = dense_array(self._storage)
        return array.copy() if self._storage.type.format.is_dense else array

    def to_coo(self) -> tuple[Array, Array]:
        """The arguments of `from_coo`: coordinates, sorted by dimension 0 first, and values."""
        if not self.ndim:
            return np.zeros((0, 1), np.int32), self.values.copy()
        coordinates, values = entries(converted(self._storage, parse_format("coo", self.ndim)))
        return np.stack(coordinates), values.copy()

    def to_scipy(self) -> Any:
        """A copy: in this format if SciPy has it, or else `csr` (`coo` if it is no matrix)."""
        if not self.ndim:
            raise LaunchError("SciPy has no sparse arrays without dimensions")
        format = self._storage.type.format
        if not (family := scipy_family(format)):
            family = "csr" if self.ndim == 2 else "coo"
            format = parse_format(family, self.ndim)
        made = converted(self._storage, format)
        return scipy_array(_copied(made) if made is self._storage else made, family)

    def __array__(self, *_: Any, **__: Any) -> Array:
        raise TypeError("a Tensor may be too large for a NumPy array; use its to_dense()")

    def __reduce__(self) -> tuple[Any, ...]:
        storage = self._storage
        return _unpickle, (storage.type, storage.shape, storage.flat_values(), storage.indices)

    def __repr__(self) -> str:
        return f"<Tensor of shape {self.shape}, {self.dtype}, {self.format}, {self.nnz} stored>"


def _sizes(shape: Sequence[int]) -> tuple[int, ...]:
    try:
        sizes = tuple(map(operator.index, shape))
    except TypeError:
        raise LaunchError(f"a shape is a sequence of integers, not {shape!r}") from None
    if not all(0 <= size < 1 << 63 for size in sizes):
        raise LaunchError(f"the shape {sizes} has a size that is negative or too large")
    return sizes


def _copied(storage: Storage) -> Storage:
    indices = [None if array is None else array.copy() for array in storage.indices]
    return assembled(storage.type, storage.shape, storage.flat_values().copy(), indices, True)


def _unpickle(
    type: TensorType, shape: tuple[int, ...], values: Array, indices: Sequence[Array | None]
) -> Tensor:
    return Tensor(Tensor._owning(assembled(type, shape, values, indices, False)))
