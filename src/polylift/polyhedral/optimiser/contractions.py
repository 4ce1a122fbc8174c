"""Recognise a statement shaped like a tensor contraction, whatever its operators, and plan it.

It updates a target that lacks some of its counters. Of the counters that the target has, one
becomes the lanes and one goes across a block of registers (Goto and van de Geijn, 2008).
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil, prod

from polylift.ir import types as ty
from polylift.polyhedral.optimiser import expressions as ex
from polylift.polyhedral.optimiser import operations, terms
from polylift.polyhedral.optimiser.choices import Choices
from polylift.polyhedral.optimiser.cost import (
    LOOP_CYCLES,
    Cost,
    Memory,
    Option,
    entries,
    on_threads,
)
from polylift.polyhedral.optimiser.expressions import Choice, Element, Expression
from polylift.polyhedral.optimiser.groups import Group, Row
from polylift.polyhedral.optimiser.instances import is_self_contained
from polylift.polyhedral.optimiser.plans import Contract, Loop, Plan, Share, Threads
from polylift.polyhedral.optimiser.program import Statement

_MOST_OPERATIONS = 12
_DEPTH_BYTES = 2048


@dataclass(frozen=True)
class Operands:
    """The largest parts of an update that do not change with one of the two counters."""

    of_lanes: tuple[Expression, ...]
    of_across: tuple[Expression, ...]
    direct: tuple[Element, ...]  # the elements outside those


def operands_of(
    update: Expression, target: Element, lane: str, across: str, summed: Sequence[str]
) -> Operands:
    of_lanes, of_across, direct = list[Expression](), list[Expression](), list[Element]()
    pending, seen = [update], {target, update}
    for node in pending:
        whole = target not in ex.elements(node) and ex.elements(node) and node.type != ty.I1
        uses = [name in node.variables for name in (lane, across)]
        if across and whole and uses.count(True) == 1 and not node.variables.isdisjoint(summed):
            (of_lanes if uses[0] else of_across).append(node)
        elif isinstance(node, Element):
            direct.append(node)
        else:
            pending += [each for each in dict.fromkeys(node.operands) if each not in seen]
            seen.update(node.operands)
    return Operands(tuple(of_lanes), tuple(of_across), tuple(direct))


def counters_of(s: Statement, free: Sequence[str]) -> tuple[list[str], list[str]] | None:
    """Those that the target has, and those that it lacks, if the statement has the shape."""
    kept = [name for name in free if name in s.target.variables]
    summed = [name for name in free if name not in kept]
    if not (kept and summed and operations.as_update(s) and operations.widest_bits(s)):
        return None
    if len(s.domain) != 1 or any(c.nested for c in s.domain[0]) or s.target.type == ty.I1:
        return None
    for subscript in s.target.subscripts:
        if subscript.nested or sum(name in kept for name in subscript.variables) > 1:
            return None
    return kept, summed


@dataclass(frozen=True)
class Contractions:
    choices: Choices
    memory: Memory

    def options(self, group: Group) -> Iterator[Option]:
        (s,) = group.statements
        frame = group.frames[s]
        shape = counters_of(s, frame.free) if frame.is_plain else None
        if shape is None or not is_self_contained(group, s):
            return
        kept, summed = shape
        spans = dict(frame.spans)
        for lane in kept:
            for across in [name for name in kept if name != lane and spans[name] > 1] or [""]:
                for packs in (True, False)[not across :]:
                    batch = [name for name in kept if name not in (lane, across)]
                    yield from self._batched(group, batch, lane, across, summed, packs)

    def _batched(
        self, group: Group, batch: list[str], lane: str, across: str, summed: list[str], packs: bool
    ) -> Iterator[Option]:
        (s,) = group.statements
        rows: list[Row] = [{s: terms.term(name)} for name in batch]
        levels = [group]
        for row in rows:
            levels.append(levels[-1].fix(row))
        if (found := self._block(levels[-1], lane, across, summed, packs)) is None:
            return
        block, cost = found
        plan: Plan = block
        for row, outer, inner in reversed(list(zip(rows, levels, levels[1:], strict=False))):
            plan, cost = Loop(row, plan), self.memory.around(outer, inner, cost)
        yield Option(plan, cost)
        if group.threads:
            shares = [Share(block.lane, block.width, fixed=True), *(Share(row, 1) for row in rows)]
            shares += [Share(block.across, 2 * block.count)] if block.across else []
            items = prod(ceil(group.trips(each.row) / each.granule) for each in shares)
            cycles = cost.cycles / group.frames[s].volume
            yield Option(Threads(tuple(shares), 4, cycles, plan), on_threads(group, cost, items))

    def _block(
        self, group: Group, lane: str, across: str, summed: list[str], packs: bool
    ) -> tuple[Contract, Cost] | None:
        (s,) = group.statements
        frame, update = group.frames[s], operations.as_update(s)
        assert update is not None
        spans, size = dict(frame.spans), ty.size_of(s.target.type)
        found = operands_of(update, s.target, lane, across, summed)
        coupled = any(
            across in c.variables and len(set(c.variables) & set(frame.free)) > 1
            for c in s.domain[0]
        )
        hoisted = {*found.of_lanes, *found.of_across} if packs else set()
        left = ex.rewrite(update, lambda n: ex.constant(0, n.type) if n in hoisted else None)
        steps = [node for node in ex.nodes(left) if node.operands]
        if (packs and not found.of_lanes) or len(steps) > _MOST_OPERATIONS:
            return None
        if any(isinstance(n, Choice) or ex.may_trap(n) or operations.is_call(n) for n in steps):
            return None
        in_place = all(isinstance(x, Element) and x.step(summed[-1]) == 1 for x in found.of_across)
        packs_across = packs and (coupled or not in_place or spans[lane] > 256)
        lanes = self.choices.vector_bits // operations.widest_bits(s)
        vectors, count = self._shape(
            spans[lane] / lanes,
            spans.get(across, 1),
            len(steps),
            len(found.of_lanes) or 1,
            packs_across,
        )
        depth = max(16, _DEPTH_BYTES // size // max(1, len(found.of_lanes)))
        panel = self.memory.far / (
            depth * sum(ty.size_of(x.type) for x in found.of_lanes or [s.target])
        )
        width = max(1, int(panel // (lanes * vectors))) * lanes * vectors
        block = Contract(
            s, {s: terms.term(lane)}, {s: terms.term(across)} if across else None,
            lanes, vectors, count, width, depth, packs, packs_across,
        )  # fmt: skip
        loaded = [*found.direct, *(() if packs else ex.elements(*found.of_lanes))]
        if any(each.step(lane) not in (0, 1, -1, 2) for each in loaded if each != s.target):
            return None
        return block, self._cost(group, block, found, steps, loaded, [lane, across, *summed])

    def _shape(
        self, vectors_wide: float, rows: float, steps: int, operands: int, packed: bool
    ) -> tuple[int, int]:
        """Vectors along the lanes, and values across them, that fill the registers."""
        registers = self.choices.vector_registers
        if rows <= 1:
            return min(8, max(1, ceil(vectors_wide))), 1
        vectors = min(2, max(1, ceil(vectors_wide)))
        spare = vectors * operands + 1 + (steps > operands)
        most = min(12 if packed else 8, (registers - spare) // vectors)
        count = next(n for n in (12, 8, 6, 4, 3, 2) if n <= max(2, most))
        return vectors, min(count, ceil(rows))

    def _cost(
        self,
        group: Group,
        block: Contract,
        found: Operands,
        steps: list[Expression],
        loaded: list[Element],
        names: list[str],
    ) -> Cost:
        s, (lane, across, *summed) = block.statement, names
        spans, wide = dict(group.frames[s].spans), block.lanes * block.vectors
        columns, rows = min(spans[lane], block.width), spans.get(across, 1)
        inner = prod(spans[name] for name in summed[1:])
        outer = min(spans[summed[0]], max(1, block.depth // inner))

        def moving(each: Element) -> float:
            """The cycles that one instance spends on loading or storing it."""
            step = each.step(lane)
            cycles = (
                0.5 / wide
                if step == 0
                else 0.9 * abs(step) / block.lanes
                if step in (1, -1, 2)
                else 1.5
            )
            return cycles / (1 if across in each.variables else block.count)

        arithmetic = sum(operations.cycles_of(node, block.lanes) for node in steps)
        loads = sum(map(moving, loaded)) + 0.5 * len(found.of_across) / wide
        loads += 0.5 * len(found.of_lanes) * block.packs_lanes / block.lanes / block.count
        cycles = max(arithmetic, loads, 4 * len(steps) / (wide * block.count)) + 0.1 * loads
        cycles += (3 * moving(s.target) + 6 * LOOP_CYCLES / wide / block.count) / (outer * inner)
        cycles *= (
            ceil(columns / wide) * wide / columns * ceil(rows / block.count) * block.count / rows
        )
        if block.packs_lanes:
            cycles += (
                sum(0.4 if x.step(lane) == 1 else 1.2 for x in ex.elements(*found.of_lanes)) / rows
            )
        if block.packs_across:
            cycles += 1.2 * len(ex.elements(*found.of_across)) / columns
        panel = group.strip(block.lane, block.width).strip({s: terms.term(summed[0])}, outer)
        strip = panel.strip(block.across, block.count) if block.across else panel
        tile = strip.strip(block.lane, wide)
        cost = self.memory.once(tile, cycles * group.frames[s].volume + entries(group) * 100)
        for around, inside in ((strip, tile), (panel, strip), (group, panel)):
            cost = self.memory.around(around, inside, cost)
        if block.packs_lanes:
            cost = replace(
                cost,
                near=cost.near / 2,
                far=min(cost.far, self.memory.once(panel, 0).far),
                drag=1.0,
            )
        return cost
