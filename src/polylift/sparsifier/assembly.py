"""Write the entries of a sparse result to buffers, which runtime/sparse/assembly.c joins.

The expression is computed once: no pass counts the entries first. Values that come out zero are
dropped, as SciPy does. Where a row's entries come in no order, they go to a buffer of their own and
are merged when the row ends: a short row by sorting it, a long one through a dense workspace.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from xdsl.ir import SSAValue

from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values
from polylift.sparsifier.cursors import Place
from polylift.sparsifier.evaluation import Evaluator
from polylift.sparsifier.nests import Nest, required
from polylift.sparsifier.numbers import Number, Numbers
from polylift.sparsifier.records import RUNTIME, long

# The slots of `struct sparse_buffer` and `struct sparse_writer`.
_COUNT, _CAPACITY, _VALUES, _COORDINATES, _ENTRIES_SLOTS = 0, 1, 2, 3, 35
_SUMS, _SEEN, _ORDER = (2 * _ENTRIES_SLOTS + n for n in range(3))
_MASKED_BITS = 256  # narrower vector units have no masked loads
_LONGEST_SORTED = 256


def counted_levels(nest: Nest) -> int:
    """How many dense levels need no coordinates, because the loops count the entries under them."""
    kinds = [level.kind for level in nest.levels(nest.result)]
    first = next(number for number, kind in enumerate(kinds) if kind != "dense")
    is_list = kinds[first] == "compressed" and set(kinds[first + 1 :]) <= {"singleton"}
    return first if is_list and nest.writing != "unordered" else 0


def _slot(b: Builder, record: SSAValue, number: int) -> SSAValue:
    return b.offset(record, number, 8)


class Assembler:
    def __init__(self, evaluator: Evaluator, writer: SSAValue) -> None:
        self._evaluator, self._b, self._nest = evaluator, evaluator.b, evaluator.nest
        self._numbers, self._tensors = evaluator.numbers, evaluator.tensors
        self._record = self._tensors.records[self._nest.result.tensor]
        self._levels = self._nest.levels(self._nest.result)
        self._counted = counted_levels(self._nest)
        self._writer = writer

    def write(self) -> None:
        b, count = self._b, _slot(self._b, self._writer, _COUNT)
        (total,) = self._evaluator.start([b.load(count, ty.I64)], self._counting)
        b.store(total, count)

    def _coordinate(self, place: Place, number: int) -> SSAValue:
        return self._tensors.coordinate(place, self._nest.result, self._levels[number])

    def _counting(self, place: Place, carried: Values) -> Values:
        b, loops = self._b, self._nest.variables_above(self._counted)

        def row(place: Place, before: Values) -> Values:
            after = self._rest(place, self._nest.loops[len(loops) :], before)
            if self._counted:
                position = long(b, 0)
                for number in range(self._counted):
                    start = b.mul(position, self._record.size(b, number))
                    position = b.add(start, self._coordinate(place, number))
                address = self._record.address(b, ("positions", self._counted), b.add(position, 1))
                b.store(b.resize(b.sub(after[0], before[0]), self._record.index_type), address)
            return after

        return self._evaluator.loops(place, loops, carried, row)

    def _rest(self, place: Place, loops: Sequence[str], carried: Values) -> Values:
        last = len(self._levels) - 1
        if self._nest.writing != "by rows":
            return self._appending(
                place, loops, carried, self._writer, range(self._counted, last + 1)
            )
        outer = [each for each in loops if each in self._nest.variables_above(last)]

        def row(place: Place, before: Values) -> Values:
            pending = _slot(self._b, self._writer, _ENTRIES_SLOTS)
            zero = long(self._b, 0)
            (count,) = self._appending(place, loops[len(outer) :], [zero], pending, [last])
            return self._with_room(
                self._writer, before[0], count, lambda: self._merging(place, count, before[0])
            )

        return self._evaluator.loops(place, outer, carried, row)

    def _with_room(
        self, entries: SSAValue, count: SSAValue, more: SSAValue, run: Callable[[], Values]
    ) -> Values:
        """If memory has run out, the runtime has noted that."""
        b = self._b

        def grow() -> Values:
            grown = b.call(RUNTIME + "grow", [self._writer, entries, count, more], [ty.I32])
            return [b.compare("ne", grown[0], 0)]

        room = b.sub(b.load(_slot(b, entries, _CAPACITY), ty.I64), count)
        (fits,) = b.branch(b.compare("slt", more, room), lambda: [b.boolean(True)], grow, True)
        return b.branch(fits, run, lambda: [count], likely=True)

    def _appending(
        self,
        place: Place,
        loops: Sequence[str],
        carried: Values,
        entries: SSAValue,
        levels: Sequence[int],
    ) -> Values:
        """The arrays have room for a whole vector after their capacity."""
        b, evaluator, node, record = self._b, self._evaluator, self._nest.value, self._record
        index_bytes, is_final = record.type.index_bytes, entries is self._writer

        def innermost(place: Place, before: Values) -> Values:
            loop = evaluator.loop(place, loops[-1], node)

            def run() -> Values:
                values = b.load(_slot(b, entries, _VALUES), ty.PTR)
                arrays = [b.load(_slot(b, entries, _COORDINATES + n), ty.PTR) for n in levels]

                def append(inner: Place, at: Values) -> Values:
                    value, lanes = inner.values[node], inner.lanes

                    def put() -> None:
                        for number, array in zip(levels, arrays, strict=True):
                            index = b.resize(self._coordinate(inner, number), record.index_type)
                            b.store(index, b.offset(array, at[0], index_bytes))
                        whole = lanes and replace(lanes, mask=None)
                        self._numbers.store(value, self._numbers.address(values, at[0]), whole)

                    if is_final:
                        return [_after(b, self._numbers, at[0], value, put)]
                    put()
                    return [b.add(at[0], lanes.count if lanes else 1)]

                turn = evaluator.entering(node, append)
                own = self._nest.variable_of(self._nest.result, self._levels[-1]) == loops[-1]
                keeps_all = own and not is_final and loop.driver in required(node)
                if not (
                    keeps_all
                    and loop.has_sparse_lanes
                    and evaluator.width * ty.bits(self._numbers.part) >= _MASKED_BITS
                ):
                    return loop.run(before, turn)
                loop.run_sparse_lanes(2 * evaluator.width, before, turn)
                return [b.add(before[0], b.sub(loop.positions[1], loop.positions[0]))]

            return self._with_room(entries, before[0], loop.most_turns(), run)

        return evaluator.loops(place, loops[:-1], carried, innermost)

    def _merging(self, place: Place, count: SSAValue, first: SSAValue) -> Values:
        b, record, last = self._b, self._record, len(self._levels) - 1
        kind = record.type
        inputs = {"writer": ty.PTR, "count": ty.I64, "first": ty.I64}
        name = self._tensors.functions.define(
            f"_merge_row_{kind.values}_{kind.index_bytes}_{last}",
            inputs,
            [ty.I64],
            lambda own, *given: _RowMerger(
                own, kind.values, kind.index_bytes, last, *given
            ).write(),
        )
        (end,) = b.call(name, [self._writer, count, first], [ty.I64])
        for number in range(self._counted, last):
            array = b.load(_slot(b, self._writer, _COORDINATES + number), ty.PTR)
            index = b.resize(self._coordinate(place, number), record.index_type)

            def fill(at: SSAValue, array: SSAValue = array, index: SSAValue = index) -> None:
                b.store(index, b.offset(array, at, kind.index_bytes))

            b.counted_loop(first, end, 1, fill)
        return [end]


def _after(
    b: Builder, numbers: Numbers, position: SSAValue, value: Number, put: Callable[[], None]
) -> SSAValue:
    """Puts an entry unless it is zero, and says where the next one goes.

    Without a branch, each store's address would wait for the last value, and where stores may not
    be bypassed, so would every load.
    """

    def keep() -> Values:
        put()
        return [b.add(position, 1)]

    return b.branch(numbers.differs_from_zero(value), keep, lambda: [position], likely=True)[0]


class _RowMerger:
    """Moves a row's pending entries to the result's, from position `first`, and gives their end."""

    def __init__(
        self, b: Builder, values: str, index_bytes: int, level: int, *parameters: SSAValue
    ) -> None:
        self._b, self._numbers, self._index_bytes = b, Numbers(b, values), index_bytes
        self._index_type = ty.integer(8 * index_bytes)
        self._writer, self._count, self._first = parameters
        self._out_keys, self._out_values = self._field(_COORDINATES + level), self._field(_VALUES)
        self._keys = self._field(_ENTRIES_SLOTS + _COORDINATES + level)
        self._values = self._field(_ENTRIES_SLOTS + _VALUES)

    def _field(self, number: int) -> SSAValue:
        return self._b.load(_slot(self._b, self._writer, number), ty.PTR)

    def _key(self, position: SSAValue, keys: SSAValue | None = None) -> SSAValue:
        address = self._b.offset(keys or self._keys, position, self._index_bytes)
        return self._b.load(address, self._index_type)

    def _value(self, values: SSAValue, position: SSAValue) -> Number:
        return self._numbers.load(self._numbers.address(values, position))

    def _put(self, position: SSAValue, key: SSAValue, value: Number) -> None:
        self._b.store(key, self._b.offset(self._out_keys, position, self._index_bytes))
        self._numbers.store(value, self._numbers.address(self._out_values, position))

    def write(self) -> Values:
        b = self._b
        (ready,) = b.branch(
            b.compare("sgt", self._count, _LONGEST_SORTED),
            lambda: b.call(RUNTIME + "workspace", [self._writer], [ty.I32]),
            lambda: [b.constant(0, ty.I32)],
        )
        return b.branch(b.compare("ne", ready, 0), self._through_workspace, self._by_sorting)

    def _by_sorting(self) -> Values:
        b = self._b
        (count,) = b.call(RUNTIME + "sort_row", [self._writer, self._count], [ty.I64])
        order = self._field(_ORDER)

        zero, numbers, first = long(b, 0), self._numbers, self._first

        def add(at: SSAValue, end: SSAValue, previous: SSAValue, *total: SSAValue) -> Values:
            key, source = self._key(at), b.load(b.offset(order, at, 4), ty.I32)
            repeats = b.compare("eq", key, previous)
            end = b.add(end, b.resize(b.negate(repeats), ty.I64, signed=False))
            total = numbers.add(numbers.where(repeats, total), self._value(self._values, source))
            self._put(b.sub(end, 1), key, total)
            return end, key, *total

        def is_zero(at: SSAValue) -> SSAValue:
            return b.negate(numbers.differs_from_zero(self._value(self._out_values, at)))

        def note(at: SSAValue, zeros: SSAValue) -> Values:
            return [b.add(zeros, b.resize(is_zero(at), ty.I64, signed=False))]

        def drop_zeros(at: SSAValue, out: SSAValue) -> Values:
            key, value = self._key(at, self._out_keys), self._value(self._out_values, at)
            return [_after(b, numbers, out, value, lambda: self._put(out, key, value))]

        start = [first, b.constant(-1, self._index_type), *numbers.zero()]
        end = b.counted_loop(zero, count, 1, add, start)[0]
        (zeros,) = b.counted_loop(first, end, 1, note, [zero])
        return b.branch(
            b.compare("eq", zeros, 0),
            lambda: [end],
            lambda: b.counted_loop(first, end, 1, drop_zeros, [first]),
            likely=True,
        )

    def _through_workspace(self) -> Values:
        b, numbers, zero = self._b, self._numbers, long(self._b, 0)
        sums, seen, were_seen = self._field(_SUMS), self._field(_SEEN), self._field(_ORDER)

        def add(at: SSAValue) -> None:
            key = self._key(at)
            total = numbers.add(self._value(sums, key), self._value(self._values, at))
            numbers.store(total, numbers.address(sums, key))
            b.store(b.load(b.offset(seen, key), ty.I8), b.offset(were_seen, at))
            b.store(b.constant(1, ty.I8), b.offset(seen, key))

        def keep_if_new(at: SSAValue, distinct: SSAValue) -> Values:
            """Apart from `add`, so that no address there waits for the workspace."""
            old = b.resize(b.load(b.offset(were_seen, at), ty.I8), ty.I64, signed=False)
            b.store(self._key(at), b.offset(self._keys, distinct, self._index_bytes))
            return [b.sub(b.add(distinct, 1), old)]

        def drain(at: SSAValue, out: SSAValue) -> Values:
            key = self._key(at)
            total = self._value(sums, key)
            numbers.store(numbers.zero(), numbers.address(sums, key))
            b.store(b.constant(0, ty.I8), b.offset(seen, key))
            return [_after(b, numbers, out, total, lambda: self._put(out, key, total))]

        b.counted_loop(zero, self._count, 1, add)
        (distinct,) = b.counted_loop(zero, self._count, 1, keep_if_new, [zero])
        b.call(RUNTIME + "sort_keys", [self._writer, distinct])
        return b.counted_loop(zero, distinct, 1, drain, [self._first])
