"""A tensor's arrays in some format, with the record that shows them to C."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polylift.diagnostics import LaunchError
from polylift.sparse._support import adopt, function, raise_for
from polylift.sparsifier.format_names import format_name
from polylift.sparsifier.formats import Format
from polylift.sparsifier.problem import VALUE_TYPES, Status, TensorType

Array = NDArray[Any]
Shape = tuple[int, ...]
INDEX_TYPES: dict[int, np.dtype[Any]] = {4: np.dtype(np.int32), 8: np.dtype(np.int64)}
MOST_NARROW = (1 << 31) - 1


class Storage:
    """`indices` has each level's positions and coordinates in turn, None where it lacks them.

    They and the values are contiguous, and may be longer than the record's counts. The values of
    a wrapped NumPy array keep its shape. `checked` says that the indices are valid and canonical.
    """

    __slots__ = ("checked", "indices", "record", "shape", "type", "values")

    def __init__(
        self,
        type: TensorType,
        shape: Shape,
        record: bytes,
        values: Array,
        indices: tuple[Array | None, ...],
        checked: bool,
    ) -> None:
        self.type = type
        self.shape = shape
        self.record = record
        self.values = values
        self.indices = indices
        self.checked = checked

    @property
    def counts(self) -> tuple[int, ...]:
        """The positions of each level."""
        return tuple(memoryview(self.record).cast("q")[4::4])

    def flat_values(self) -> Array:
        """One for each position of the last level."""
        return self.values.ravel("K")[: (1, *self.counts)[-1]]

    def positions(self, level: int) -> Array:
        return self._index_array(2 * level)[: (1, *self.counts)[level] + 1]

    def coordinates(self, level: int) -> Array:
        return self._index_array(2 * level + 1)[: self.counts[level]]

    def _index_array(self, number: int) -> Array:
        array = self.indices[number]
        assert array is not None
        return array


def _quickest_address() -> Any:
    """`array.ctypes.data` takes over a microsecond, which is much of a small kernel's call.

    NumPy's ABI fixes that the data pointer comes first in an array object, so it is read from
    there, through a view of memory as words, if a trial agrees.
    """
    header = object.__basicsize__
    words = (ctypes.c_uint64 * (1 << 56)).from_address(header)

    def read(array: Array) -> int:
        return words[id(array) >> 3]

    trial = np.zeros(2)[1:]
    return read if read(trial) == trial.ctypes.data else lambda array: array.ctypes.data


address = _quickest_address()


def assembled(
    type: TensorType, shape: Shape, values: Array, indices: Sequence[Array | None], checked: bool
) -> Storage:
    """From arrays that are exactly as long as their levels' counts."""
    fields, count = [address(values)], 1
    for number, level in enumerate(type.format.levels):
        positions, coordinates = indices[2 * number : 2 * number + 2]
        size = level.size(shape[level.dimension])
        count = count * size if coordinates is None else len(coordinates)
        fields += [size, *(0 if a is None else address(a) for a in (positions, coordinates)), count]
    record = struct.pack(f"{len(fields)}q", *fields)
    return Storage(type, shape, record, values, tuple(indices), checked)


def blank_record(type: TensorType, shape: Shape) -> bytes:
    """A sparse result's record before the call: the sizes of its levels."""
    fields = [0]
    for level in type.format.levels:
        size = shape[level.dimension]
        if level.block and size % level.block:
            raise LaunchError(
                f"the format {format_name(type.format)} does not fit the shape {shape}: "
                f"{level.block} does not divide {size}"
            )
        fields += (level.size(size), 0, 0, 0)
    return struct.pack(f"{len(fields)}q", *fields)


def adopted(type: TensorType, shape: Shape, record: bytes) -> Storage:
    """Takes over the arrays that C allocated."""
    fields, index_type = memoryview(record).cast("q"), INDEX_TYPES[type.index_bytes]
    indices: list[Array | None] = []
    above = 1
    for number, level in enumerate(type.format.levels):
        _, positions, coordinates, count = fields[4 * number + 1 : 4 * number + 5]
        indices += (
            adopt(positions, above + 1, index_type) if level.kind == "compressed" else None,
            adopt(coordinates, count, index_type) if level.kind != "dense" else None,
        )
        above = count
    values = adopt(fields[0], above, np.dtype(type.values))
    return Storage(type, shape, record, values, tuple(indices), True)


def checked(storage: Storage, name: str) -> Storage:
    """The storage itself if it is canonical, or else a copy that is."""
    if storage.checked:
        return storage
    type = storage.type
    status = function("check")(storage.record, type.format.kind_bits, type.index_bytes)
    if status == Status.BAD_INDEX:
        raise LaunchError(f"operand '{name}' is invalid: {_first_fault(storage)}")
    if status == Status.NOT_CANONICAL:
        coordinates, values = _level_entries(storage)
        return _pack(type, storage.shape, coordinates, values)
    raise_for(status)
    storage.checked = True
    return storage


def _first_fault(storage: Storage) -> str:
    """What the check found, in SciPy's words for the arrays where it has some."""
    format = storage.type.format
    family = format_name(format)[:3]
    for number, level in enumerate(format.levels):
        names = f"positions[{number}]", f"coordinates[{number}]"
        if family in ("csr", "csc", "bsr") or len(format.levels) == 1:
            names = "indptr", "indices"
        elif family == "coo":
            names = names[0], ("row", "col")[number] if format.order == 2 else f"coords[{number}]"
        if level.kind == "compressed":
            positions, count = storage.positions(number), storage.counts[number]
            if positions[0]:
                return f"{names[0]}[0] is {positions[0]}, not 0"
            for at in np.flatnonzero(positions[1:] < positions[:-1])[:1]:
                before, here = positions[at : at + 2]
                return f"{names[0]}[{at + 1}] is {here}, less than the {before} before it"
            if positions[-1] != count:
                return f"{names[0]} ends with {positions[-1]}, but there are {count} entries"
        if level.kind != "dense":
            size, found = level.size(storage.shape[level.dimension]), storage.coordinates(number)
            for at in np.flatnonzero((found < 0) | (found >= size))[:1]:
                return f"{names[1]}[{at}] is {found[at]}, out of range for a size of {size}"
    return "its index arrays disagree in length"


def converted(storage: Storage, format: Format, index_bytes: int | None = None) -> Storage:
    """A checked storage in another format. Unless they are given, indices widen if they must."""
    old, shape = storage.type, storage.shape
    if format == old.format:
        if format.is_dense or index_bytes in (None, old.index_bytes):
            return storage
        _index_bytes(shape, max(storage.counts), index_bytes)
        index_type = INDEX_TYPES[index_bytes or 8]
        indices = [None if a is None else a.astype(index_type) for a in exact_indices(storage)]
        type = TensorType(format, old.values, index_type.itemsize)
        return assembled(type, shape, storage.flat_values(), indices, True)
    if format.is_dense and old.format.is_dense and len(format.levels) == len(shape):
        order = [level.dimension for level in format.levels]
        values = np.ascontiguousarray(dense_array(storage).transpose(order))
        return assembled(
            TensorType(format, old.values), shape, values, [None] * 2 * len(order), True
        )
    coordinates, values = entries(storage)
    if index_bytes is None and old.index_bytes == 8 and not format.is_dense:
        index_bytes = 8
    return packed(format, shape, coordinates, values, index_bytes)


def dense_array(storage: Storage) -> Array:
    """A checked storage as a NumPy array: a view, if its format is dense and has no blocks."""
    format, shape = storage.type.format, storage.shape
    if format.is_dense and len(format.levels) == len(shape):
        order = [level.dimension for level in format.levels]
        array = storage.flat_values().reshape([shape[dimension] for dimension in order])
        return array.transpose([order.index(dimension) for dimension in range(len(shape))])
    array = np.zeros(shape, storage.type.values)
    coordinates, values = entries(storage)
    array[tuple(coordinates)] = values
    return array


def entries(storage: Storage) -> tuple[list[Array], Array]:
    """The coordinates in each dimension and the values, which may be the storage's own arrays."""
    by_level, values = _level_entries(storage)
    parts: list[list[Array]] = [[] for _ in storage.shape]
    for level, found in zip(storage.type.format.levels, by_level, strict=True):
        if level.block and storage.shape[level.dimension] > MOST_NARROW:
            found = found.astype(np.int64)
        parts[level.dimension].append(
            found * level.block if level.block > 1 and not level.within else found
        )
    return [part[0] + part[1] if part[1:] else part[0] for part in parts], values


def _level_entries(storage: Storage) -> tuple[list[Array], Array]:
    """Zeros that only fill a dense level out are no entries, but stored zeros are."""
    levels, values = storage.type.format.levels, storage.flat_values()
    at: Array | None = None  # the entries' positions in the level; None if they are all of them
    if [level.kind for level in levels if level.kind != "singleton"][-1:] != ["compressed"]:
        at = np.flatnonzero(values)
        values = values[at]
    found: list[Array] = []
    for number, level in reversed(list(enumerate(levels))):
        if level.kind == "dense":
            assert at is not None
            size = level.size(storage.shape[level.dimension])
            at, coordinates = np.divmod(at, max(size, 1)) if number else (at, at)
        else:
            coordinates = storage.coordinates(number)
            coordinates = coordinates if at is None else coordinates[at]
            if level.kind == "compressed" and number:
                parents = _parents(storage.positions(number))
                at = parents if at is None else parents[at]
        found.append(coordinates)
    return found[::-1], values


def _parents(positions: Array) -> Array:
    width = 8 if len(positions) > MOST_NARROW else positions.itemsize
    start = function("parents")(address(positions), len(positions) - 1, positions.itemsize, width)
    raise_for(Status.DONE if start else Status.OUT_OF_MEMORY)
    return adopt(start, int(positions[-1]), INDEX_TYPES[width])


def packed(
    format: Format,
    shape: Shape,
    coordinates: Sequence[Array],
    values: Array,
    index_bytes: int | None = None,
) -> Storage:
    """From entries in any order, with coordinates in range. Those that repeat are added."""
    type = TensorType(format, values.dtype.name, _index_bytes(shape, len(values), index_bytes))
    by_level = []
    for level in format.levels:
        found = coordinates[level.dimension]
        if level.block:
            found = found.astype(INDEX_TYPES[type.index_bytes], copy=False)
            block = min(level.block, max(shape[level.dimension], 1))
            found = found % block if level.within else found // block
        by_level.append(found)
    return _pack(type, shape, by_level, values)


def _index_bytes(shape: Shape, count: int, wanted: int | None) -> int:
    needed = 8 if max((count, *shape)) > MOST_NARROW else 4
    if wanted and wanted < needed:
        raise LaunchError(f"a tensor of shape {shape} with {count} entries needs 64-bit indices")
    return wanted or needed


def _pack(type: TensorType, shape: Shape, by_level: Sequence[Array], values: Array) -> Storage:
    record = ctypes.create_string_buffer(blank_record(type, shape), type.record_bytes)
    columns = [np.require(each, INDEX_TYPES[type.index_bytes], ["C", "A"]) for each in by_level]
    values = np.require(values, type.values, ["C", "A"])
    status = function("pack")(
        record,
        type.format.kind_bits,
        type.index_bytes,
        VALUE_TYPES.index(type.values),
        len(values),
        struct.pack(f"{len(columns)}q", *map(address, columns)),
        address(values),
        False,
    )
    raise_for(status)
    return adopted(type, shape, record.raw)


def exact_indices(storage: Storage) -> list[Array | None]:
    """Its `indices`, no longer than their levels' counts."""
    found: list[Array | None] = []
    for number, level in enumerate(storage.type.format.levels):
        found.append(storage.positions(number) if level.kind == "compressed" else None)
        found.append(storage.coordinates(number) if level.kind != "dense" else None)
    return found
