"""Run a kernel. All that follows from the operands' types and shapes is worked out once."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from polylift.diagnostics import LaunchError
from polylift.sparse import _support
from polylift.sparse._compiled import Compiled
from polylift.sparse._device import DeviceTensor, Memory, is_resident
from polylift.sparse._operands import storage_of, with_values_as
from polylift.sparse._results import result_of
from polylift.sparse._signature import Signature
from polylift.sparse._storage import (
    MOST_NARROW,
    Array,
    Storage,
    address,
    adopted,
    assembled,
    blank_record,
    checked,
    converted,
    dense_array,
    exact_indices,
)
from polylift.sparsifier.formats import Format
from polylift.sparsifier.problem import Problem, Status

_LONG_VECTOR = 1 << 20
_PYTHON_NUMBERS = (bool, int, float, complex)


class Call:
    def __init__(
        self,
        signature: Signature,
        code_for: Callable[[Problem], Compiled],
        values: Sequence[Any],
        storages: Sequence[Storage],
        target: Storage | None,
    ) -> None:
        if target and not (target.type.format.is_dense and signature.result_format.is_dense):
            raise LaunchError("out= takes the array of a dense result")
        self._signature, self._names, self._code_for = signature, signature.names, code_for
        self._given = [each.type for each in storages], target and target.type
        self._weak = [type(value) in _PYTHON_NUMBERS for value in values]
        problem = signature.problem(self._given[0], self._weak, target.type if target else None)
        self._shape = shape = signature.result_shape(storages, target)
        sizes = [*shape, *(size for each in storages for size in each.shape)]
        longest = max(sizes, default=0)
        self._use(problem)
        if self._code.plan.has_temporaries and longest > _LONG_VECTOR + 4 * sum(
            each.values.size for each in storages
        ):
            self._use(replace(problem, hypersparse=True))
        if not self._is_dense and max(shape) > MOST_NARROW:
            self._widen()
        # A failure must leave an array that is being added to as it was.
        trusts = self._code.plan.checks_indices and all(sizes)
        trusts = trusts and not problem.assignment.accumulates
        self._preparing = [
            number
            for number, (given, wanted) in enumerate(zip(storages, problem.operands, strict=True))
            if given.type != wanted or not (trusts or wanted.format.is_dense)
        ]
        self._dtype, self._count = np.dtype(problem.result.values), prod(shape)
        self._is_row_major = problem.result.format == Format.dense(range(len(shape)))
        self._blank = blank_record(problem.result, shape)
        if self._is_dense:
            self._blank = self._dense(np.empty(0, self._dtype)).record[8:]

    def _use(self, problem: Problem) -> None:
        self._code, self._type = self._code_for(problem), problem.result
        self._is_dense = problem.result.format.is_dense

    def _widen(self) -> None:
        self._use(replace(self._code.problem, result=replace(self._type, index_bytes=8)))

    def _dense(self, values: Array) -> Storage:
        indices = (None,) * 2 * len(self._type.format.levels)
        return assembled(self._type, self._shape, values, indices, True)

    def run(
        self, values: Sequence[Any], storages: list[Storage], out: Any, target: Storage | None
    ) -> Any:
        for number in self._preparing:
            given = storages[number]
            canonical = checked(given, self._names[number])
            if canonical is not given and self._added_too_narrowly(given, canonical):
                storages[number] = with_values_as(given, self._dtype)
                wider = Call(self._signature, self._code_for, values, storages, target)
                return wider.run(values, storages, out, target)
            storages[number] = self._prepared(number, canonical, values[number])
        if target is not None:
            self._into(out, target, storages)
            return out
        if self._code.vendor:
            return self._on_gpu(storages)
        if not self._is_dense:
            return result_of(self._assemble(storages))
        array = _support.empty(self._count, self._dtype)
        self._run_on_cpu(address(array).to_bytes(8, sys.byteorder) + self._blank, storages)
        if not self._is_row_major:
            return result_of(self._dense(array))
        return array if len(self._shape) == 1 else array.reshape(self._shape)[()]

    def _added_too_narrowly(self, given: Storage, canonical: Storage) -> bool:
        """SciPy adds repeated entries in the result's type, where two `True`s may make 2."""
        return given.type.values != self._type.values and canonical.counts[-1] < given.counts[-1]

    def _prepared(self, number: int, storage: Storage, value: Any) -> Storage:
        """The storage is checked."""
        name, wanted = self._names[number], self._code.problem.operands[number]
        if self._weak[number]:
            try:
                return storage_of(np.array(value, wanted.values), name)
            except OverflowError as error:
                raise LaunchError(f"operand '{name}': {error}") from None
        if storage.type is wanted or storage.type == wanted:
            return storage
        if is_resident(storage):
            raise LaunchError(f"operand '{name}' is on the device, but not in the kernel's format")
        return converted(storage, wanted.format, wanted.index_bytes)

    def _run(self, result: Storage, storages: Sequence[Storage]) -> None:
        if not self._code.vendor:
            self._run_on_cpu(result.record, storages)
            return
        tensors = (result, *storages)
        resident = sum(is_resident(each) << number for number, each in enumerate(tensors))
        self._code.run(b"".join(each.record for each in tensors), resident)

    def _run_on_cpu(self, records: bytes, storages: Sequence[Storage]) -> None:
        for storage in storages:
            records += storage.record
        if (status := self._code.run(records)) or _support.pool_failures:
            for name, storage in zip(self._names, storages, strict=True):
                checked(storage, name)  # says what is wrong
            _support.raise_for(status)

    def _assemble(self, storages: Sequence[Storage]) -> Storage:
        code, given = self._code, self._blank + b"".join([each.record for each in storages])
        records, kind = ctypes.create_string_buffer(given), code.problem.result
        status = code.run(records)
        if status == Status.NEEDS_WIDE_INDICES and kind.index_bytes == 4:
            self._widen()
            return self._assemble(storages)
        if status:
            _support.raise_for(status)
        result = adopted(kind, self._shape, records.raw[: len(self._blank)])
        _support.raise_for(status)
        return result

    def _on_gpu(self, storages: Sequence[Storage]) -> Any:
        """The result stays on the device if every operand but the scalars is there."""
        code, memory = self._code, Memory(self._code.library)
        stays = any(map(is_resident, storages)) and all(is_resident(s) for s in storages if s.shape)
        empty = memory.empty if stays else np.empty
        if code.plan.pattern is None:
            result = self._dense(empty(self._count, self._dtype))
        else:
            source = storages[self._names.index(code.plan.pattern)]
            own = memory.moved if is_resident(source) else np.copy
            indices = [a if stays or a is None else own(a) for a in exact_indices(source)]
            values = empty(source.counts[-1], self._dtype)
            result = assembled(self._type, self._shape, values, indices, True)
        self._run(result, storages)
        return DeviceTensor(result, memory, str(code.vendor)) if stays else result_of(result)

    def _into(self, out: Any, target: Storage, storages: Sequence[Storage]) -> None:
        """Through a temporary if the array has gaps or another type, or overlaps an operand."""
        kind, resident = self._type, is_resident(target)
        array = target.values if resident else _writable(out)
        arrays = [a for s in storages for a in (s.values, *s.indices) if a is not None]
        fits = (target.type is kind or target.type == kind) and address(array) == address(
            target.values
        )
        if fits and not any(np.may_share_memory(array, other) for other in arrays):
            self._run(target, storages)
            return
        if resident:
            raise LaunchError(f"on the device, out= must hold {kind.values} and overlap no operand")
        if not np.can_cast(kind.values, array.dtype, "same_kind"):
            raise LaunchError(f"out= has the type {array.dtype}, which cannot hold {kind.values}")
        result = self._dense(np.empty(array.size, kind.values))
        if self._code.problem.assignment.accumulates:
            dense_array(result)[...] = array
        self._run(result, storages)
        array[...] = dense_array(result)


def _writable(out: Any) -> Array:
    try:
        array = out if isinstance(out, np.ndarray) else np.from_dlpack(out)
    except (AttributeError, BufferError, RuntimeError, TypeError):
        raise LaunchError(f"out= must be an array, not {type(out).__name__}") from None
    if not array.flags.writeable:
        raise LaunchError("out= is a read-only array")
    return array
