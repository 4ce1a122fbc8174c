"""Plan an innermost loop: its lanes, and how many turns of the loop around it go through it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil

from polylift.ir import types as ty
from polylift.polyhedral.optimiser import expressions as ex
from polylift.polyhedral.optimiser import operations, polyhedra, terms
from polylift.polyhedral.optimiser.choices import Choices
from polylift.polyhedral.optimiser.cost import LOOP_CYCLES, Memory, Option, entries
from polylift.polyhedral.optimiser.expressions import Element, Expression
from polylift.polyhedral.optimiser.groups import Group, Row, distance
from polylift.polyhedral.optimiser.plans import Ahead, Jam, Loop, Run
from polylift.polyhedral.optimiser.program import Statement

_CLANG_VECTOR_BITS = 256
_UNROLLED_TRIPS = 12  # clang unrolls such a loop whole
_SHORT_TRIPS = 64
_JAMMED_OPERATIONS = 160
_POINTERS, _SPILL_CYCLES = 11, 1.0  # rows beyond so many have their addresses on the stack
_GATHER_CYCLES, _COLUMN_CYCLES = 1.3, 2.0


@dataclass(frozen=True)
class Sweeps:
    choices: Choices
    memory: Memory

    def plain(self, group: Group, row: Row, as_written: bool = False) -> Option | None:
        """None if the row leaves the statements with more to order."""
        inner = group.fix(row)
        if (order := _order(inner)) is None:
            return None
        bits = min(self.choices.vector_bits, _CLANG_VECTOR_BITS) if as_written else 0
        widths = {1, self._lanes(group, row, order, bits)}
        work, lanes = min((self._work(group, inner, row, n, 1), n) for n in widths)
        if as_written and group.trips(row) <= _UNROLLED_TRIPS and _is_constant(group, row):
            work = min(work, self._work(replace(group, dependences=()), inner, row, 1, 1)) / 4
        else:
            work += entries(group) * LOOP_CYCLES
        return Option(
            Loop(row, Run(order), lanes, ahead(group, group.trips(row))),
            self.memory.once(group, work),
        )

    def jammed(self, group: Group, outer: Row, row: Row) -> Iterator[Option]:
        """Both rows are of one band, and they are the last two."""
        middle = group.fix(outer)
        if not (group.is_straight(outer) and middle.moves(row)) or not _alike(group, outer, row):
            return
        rows = [row]
        if any(distance(d, row)[0] == 0 for d in group.carried(outer)) and middle.carried(row):
            # Each copy would wait for the one before it, unless it runs a step behind.
            rows.append({s: row[s] + outer[s] for s in group.statements})
        size = sum(1 for s in group.statements for n in ex.nodes(s.value, *s.tests) if n.operands)
        turns = max(frame.volume for frame in group.frames.values())
        for each in rows:
            inner = middle.fix(each)
            if (order := _order(inner)) is None:
                continue
            waits = each is row and len(rows) > 1
            widest = self._lanes(middle, each, order)
            for lanes in sorted({1, min(widest, 8), widest}):
                for count in (2, 4, 8):
                    if count * size > _JAMMED_OPERATIONS or count > group.trips(outer):
                        break
                    work = self._work(middle, inner, each, lanes, count, waits)
                    moving = [x.array for x in _moving(inner) if middle.variable in x.variables]
                    pointers = len(moving) + len(set(moving)) * (count - 1)
                    work += max(0, pointers - _POINTERS) * _SPILL_CYCLES * turns / lanes / count
                    work += entries(middle) * LOOP_CYCLES * 3
                    strip = group.strip(outer, count)
                    cost = self.memory.around(group, strip, self.memory.once(strip, work))
                    yield Option(
                        Jam(
                            outer,
                            count,
                            Loop(each, Run(order), lanes, ahead(middle, middle.trips(each))),
                        ),
                        cost,
                    )

    def _lanes(self, group: Group, row: Row, order: Sequence[Statement], bits: int = 0) -> int:
        widths = [operations.widest_bits(s) for s in order]
        if not all(widths) or not all(f.pivot(row[s]) for s, f in group.frames.items()):
            return 1
        lanes = (bits or self.choices.vector_bits) // max(widths)
        while lanes > 2 and lanes >= 2 * group.trips(row):
            lanes //= 2
        for d in group.carried(row):
            forward = order.index(d.source) < order.index(d.sink)
            if forward or (d.source is d.sink and d.kind == "anti"):
                continue
            if bits and d.source is d.sink and self._clang_reduces(group, row, d.source):
                continue
            while lanes > max(1, distance(d, row)[0]):
                lanes //= 2
        return lanes

    def _clang_reduces(self, group: Group, row: Row, s: Statement) -> bool:
        if group.frames[s].pivot(row[s]) in group.references[s][0].variables:
            return False
        found = operations.reduction_of(s, self.choices.reassociate)
        return found is not None and (self.choices.reassociate or not found.fussy)

    def _work(
        self, group: Group, inner: Group, row: Row, lanes: int, count: int, waits: bool = False
    ) -> float:
        """Cycles for all instances. `group` is just outside the loop, and `inner` inside."""
        trips = group.trips(row)
        busy = self._busy(group, inner, lanes, count)
        busy *= ceil(trips / lanes) * lanes / trips
        delay = _recurrence(group, inner, row) / (1 if waits else count) if lanes == 1 else 0
        if lanes > 1 and any(d.kind == "flow" and d.source is d.sink for d in group.carried(row)):
            delay = _recurrence(group, inner, row) / lanes / 4
        # The processor overlaps the ends of neighbouring runs.
        delay *= trips / (trips + 8)
        cycles = max(busy, delay) + 0.3 * min(busy, delay)
        return cycles * max(frame.volume for frame in inner.frames.values())

    def _busy(self, group: Group, inner: Group, lanes: int, count: int) -> float:
        """What the statements have in common is computed and loaded once."""
        statements = inner.statements
        nodes = ex.nodes(*(each for s in statements for each in (s.value, *s.tests)))
        arithmetic = sum(operations.cycles_of(node, lanes) for node in nodes)
        if lanes == 1:  # branches on data are often mispredicted
            arithmetic += 2.0 * len({test for s in statements for test in s.tests})
        # Where their domains differ, each statement is tested in every turn.
        arithmetic += (len({frozenset(s.domain[0]) for s in statements}) - 1) * 4 / lanes
        accesses = 0.0
        targets = {inner.references[s][0]: s for s in statements}
        for each in dict.fromkeys(x for s in statements for x in inner.references[s]):
            step, writer = each.step(inner.variable), targets.get(each)
            if each.array in inner.fleeting or step == 0:
                continue
            cycles = 0.5 if not writer else 1.5 if writer.target in writer.reads else 1.0
            written = any(x.array is each.array for x in targets)
            across = step is None and each.step(group.variable) == 1
            if across and lanes == count > 1 and not written:
                cycles = lanes.bit_length() / lanes  # the block is transposed in registers
            elif lanes > 1 and step is not None and -1 <= step <= ex.MOST_STEP:
                cycles *= (1.8 if lanes * ty.bits(each.type) >= 512 else 1.4) * abs(step) / lanes
            elif lanes > 1:
                cycles *= 2 * _GATHER_CYCLES
            if step is None and each.step(group.variable) not in (0, 1, -1):
                cycles += _COLUMN_CYCLES
            elif step is None:
                cycles += _COLUMN_CYCLES / count
            updated = writer.target in writer.reads if writer else written
            if step not in (1, -1) and lanes > 1 and updated:
                accesses += _COLUMN_CYCLES  # such a load waits until earlier stores are complete
            accesses += cycles / (1 if group.variable in each.variables else count)
        return max(arithmetic, accesses) + 0.3 * min(arithmetic, accesses) + 0.3 / lanes / count


def ahead(group: Group, trips: float) -> Ahead:
    if trips <= _SHORT_TRIPS:
        return Ahead.DOWN
    return Ahead.NOTHING if group.tiled else Ahead.ALONG


def _order(inner: Group) -> tuple[Statement, ...] | None:
    if inner.rank:
        return None
    parts = inner.components(glued=False)
    return None if any(part[1:] for part in parts) else tuple(part[0] for part in parts)


def _moving(inner: Group) -> set[Element]:
    """One reference for each row that the innermost loop runs along, if rows vary in length."""
    return {
        ex.element(each.array, *each.subscripts[:-1])
        for references in inner.references.values()
        for each in references
        if each.step(inner.variable) and any(stride.factors for stride in each.array.strides)
    }


def _is_constant(group: Group, row: Row) -> bool:
    s = group.statements[0]
    pivot = group.frames[s].pivot(row[s])
    return all(len(c.variables) == 1 for piece in s.domain for c in piece if pivot in c.variables)


def _alike(group: Group, outer: Row, row: Row) -> bool:
    """Whether all statements have the same counters, rows and plain domain."""
    first = group.statements[0]
    if len(first.domain) > 1 or (
        terms.variables_of(first.domain[0]) and any(c.nested for c in first.domain[0])
    ):
        return False
    if group.rank != 2 or not group.frames[first].pivot(outer[first]):
        return False
    return all(
        (group.frames[s].rows, outer[s], row[s], s.counters)
        == (group.frames[first].rows, outer[first], row[first], first.counters)
        and polyhedra.as_set(s.domain).params().is_equal(polyhedra.as_set(first.domain).params())
        for s in group.statements[1:]
    )


def _recurrence(group: Group, inner: Group, row: Row) -> float:
    """The cycles from one turn of the loop to the next that needs its result."""
    flows = [d for d in group.dependences if d.kind == "flow"]
    carried = [d for d in flows if distance(d, row)[0] < 4 and distance(d, row)[1] > 0]
    if not carried:
        return 0.0
    ready: dict[object, float] = {}  # by array: when its latest value is, after the turn's start
    for s in _order(inner) or ():
        own = zip(s.references, inner.references[s], strict=True)
        back = {inner.variable: terms.term(inner.variable) - 1}
        starts: dict[Expression, float] = {}
        for each, moved in own:
            sources = [d.source for d in carried if d.sink is s and d.array is each.array]
            earlier = [ex.moved(inner.references[t][0], back) for t in sources]
            if moved in earlier:
                starts[each] = 0.0
            elif (
                each.array in ready
                and each in s.reads
                and any(d.sink is s and d.array is each.array for d in inner.dependences)
            ):
                starts[each] = ready[each.array]
        if (delay := _delay(s, starts)) is not None:
            ready[s.target.array] = delay
    return max((ready.get(d.array, 0.0) for d in carried), default=0.0)


def _delay(s: Statement, starts: dict[Expression, float]) -> float | None:
    times: dict[Expression, float | None] = dict(starts)

    def time(node: Expression) -> float | None:
        if node not in times:
            waits = [t for t in map(time, node.operands) if t is not None]
            times[node] = max(waits) + operations.latency_of(node) if waits else None
        return times[node]

    return max((t for t in map(time, (s.value, *s.tests)) if t is not None), default=None)
