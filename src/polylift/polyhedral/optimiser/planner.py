"""Search for the cheapest plan, from the outermost loop inwards.

Statements that no cycle of dependences joins are planned apart, and then fused again where that
saves traffic. For the others, each way of making the next loop is costed with the best plan
inside it: a loop of the source, a row of a band, tiles, threads, a contraction or a reduction.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count, groupby

from polylift.ir import types as ty
from polylift.polyhedral.optimiser import (
    contractions,
    fusion,
    operations,
    reductions,
    sharing,
)
from polylift.polyhedral.optimiser.bands import Bands
from polylift.polyhedral.optimiser.choices import Choices
from polylift.polyhedral.optimiser.cost import (
    Cost,
    Memory,
    Option,
    cheapest,
    entries,
    in_series,
    instances,
    on_threads,
)
from polylift.polyhedral.optimiser.groups import Group, Row
from polylift.polyhedral.optimiser.instances import is_self_contained
from polylift.polyhedral.optimiser.plans import Loop, Run, Separate, Strip, Wavefront
from polylift.polyhedral.optimiser.program import Statement, UnsupportedError
from polylift.polyhedral.optimiser.sweeps import Sweeps

Plans = Callable[[Group], Option]

_MOST_GROUPS = (
    6000  # the search is cut off by a count, so that the result does not depend on timing
)
_MOST_UNGLUED = 8
_LONG_ROW_BYTES = 4096
_CUBE = 96  # a multiple of each side of a block of registers


class Planner:
    def __init__(self, choices: Choices) -> None:
        self.choices = choices
        self.memory = Memory(choices)
        self.bands = Bands()
        self._sweeps = Sweeps(choices, self.memory)
        self._contractions = contractions.Contractions(choices, self.memory)
        self._best: dict[tuple[object, ...], Option] = {}

    def as_written(self, group: Group) -> Option:
        """What clang makes of the source."""
        return self._next_in_source(group, self.as_written, as_written=True)

    def in_source_order(self, group: Group) -> Option:
        return self._next_in_source(group, self.in_source_order)

    def best(self, group: Group) -> Option:
        parts = group.components(glued=self.choices.fusion != "none")
        if not parts[1:] or (self.choices.fusion == "max" and self.bands.of(group)):
            return self.joined(group)
        return fusion.fuse(self, group, parts)

    def joined(self, group: Group) -> Option:
        return self._cheapest(group, self._options)

    def in_one_body(self, group: Group) -> Option:
        """For statements of one innermost loop of the source, which could also be apart."""
        return self._cheapest(group, self._one_body_options)

    def _cheapest(self, group: Group, options: Callable[[Group], Iterator[Option]]) -> Option:
        key = options, group.key
        if key not in self._best:
            if len(self._best) > _MOST_GROUPS:
                raise UnsupportedError("it has too many schedules to compare")
            self._best[key] = cheapest(options(group))
        return self._best[key]

    def _options(self, group: Group) -> Iterator[Option]:
        band = self.bands.of(group) if group.rank else []
        group = replace(group, hints=tuple(band))
        if self.choices.tile_sizes and not group.tiled and len(band) > 1:
            given = self.choices.tile_sizes
            yield from self._tiles(
                group, band, [given[min(i, len(given) - 1)] for i in range(len(band))]
            )
            if group.threads:
                yield from sharing.options(self, group, band, self.joined)
            return
        if not (band and self.choices.fusion == "max"):
            yield self._next_in_source(group, self.best)
        # A skewed row waits for the rows that skew it: a loop along a diagonal seldom pays.
        straight = [row for row in band if group.is_straight(row)]
        for row in straight[: 3 if len(band) == 3 else 2]:
            yield self.loop(group, row, self.best)
        if len(band) == group.rank == 2:
            yield from self._sweeps.jammed(group, band[0], band[1])
            yield from self._sweeps.jammed(group, band[1], band[0])
        if not group.statements[1:]:
            yield from self._contractions.options(group)
            yield from reductions.options(group, self.choices, self.memory)
        parts = group.components(glued=False)
        if 1 < len(parts) <= _MOST_UNGLUED and self.choices.fusion != "max":
            yield fusion.fuse(self, group, parts)
        if len(band) > 1 and not group.tiled:
            for sizes in dict.fromkeys(self._tile_sizes(group, band)):
                yield from self._tiles(group, band, sizes)
        if group.threads:
            yield from sharing.options(self, group, band, self.joined)

    def _next_in_source(self, group: Group, inside: Plans, as_written: bool = False) -> Option:
        """The source's order keeps every dependence, whatever loops are around it."""
        for depth in count():
            row = group.common_row(depth)
            if row is None:
                break
            if not group.has(row):
                return self.loop(group, row, inside, as_written)
        places = groupby(group.statements, lambda s: s.places[depth])
        parts = [tuple(part) for _, part in places]
        if parts[1:]:
            return in_series(inside(group.only(part)) for part in parts)
        work = sum(
            frame.volume * (len(s.references) + operations.latency_of(s.value))
            for s, frame in group.frames.items()
        )
        return Option(Run(group.statements), self.memory.once(group, work))

    def loop(self, group: Group, row: Row, inside: Plans, as_written: bool = False) -> Option:
        if group.rank == 1 and (sweep := self._sweeps.plain(group, row, as_written)):
            return sweep
        inner = group.fix(row)
        body = inside(inner)
        return Option(Loop(row, body.plan), self.memory.around(group, inner, body.cost))

    def _one_body_options(self, group: Group) -> Iterator[Option]:
        band = self.bands.as_written(group)
        yield self._next_in_source(group, self.in_one_body)
        yield from reductions.options(group, self.choices, self.memory)
        if len(band) == group.rank == 2:
            yield from self._sweeps.jammed(group, band[0], band[1])
            yield from self._sweeps.jammed(group, band[1], band[0])
            yield self.loop(group, band[1], self.in_one_body)
        if group.threads:
            yield from sharing.options(self, group, band, self.in_one_body)

    # Tiles.

    def _tile_sizes(self, group: Group, band: Sequence[Row]) -> Iterator[tuple[int, ...]]:
        whole = self.memory.footprint(group).size
        size = max(ty.size_of(s.target.type) for s in group.statements)
        along = next((i for i in reversed(range(len(band))) if group.runs_along(band[i])), None)

        def largest(room: float, row_size: int | None) -> Iterator[tuple[int, ...]]:
            for side in (128, 64, 32, 16, 8, 4):
                sizes = tuple(
                    row_size if i == along and row_size else side for i in range(len(band))
                )
                if self.memory.footprint(_tile(group, band, sizes)).size <= room:
                    yield sizes
                    return

        if whole > self.memory.far:
            yield from largest(self.memory.far, _LONG_ROW_BYTES // size)
            if len(band) == 2:
                yield from largest(self.memory.near, None)
        if whole > self.memory.near and len(band) == group.rank and self._updates(group):
            # With two loops no operand is used twice, so a few rows are streamed together.
            yield tuple(_CUBE if len(band) > 2 or i == along else 8 for i in range(len(band)))

    def _tiles(self, group: Group, band: Sequence[Row], sizes: Sequence[int]) -> Iterator[Option]:
        """A row whose skew could move it no further than a tile is left whole."""
        forced = bool(self.choices.tile_sizes)
        cut = [
            (row, size)
            for row, size in zip(band, sizes, strict=True)
            if size > 1 and (forced or group.trips(row) > size)
        ]
        levels = [replace(group, tiled=True, threads=False)]
        for row, size in cut:
            levels.append(levels[-1].strip(row, size))
        if not (cut or forced):
            return
        option = self._inside_tile(levels[-1], group, cut)
        for i, (row, size) in reversed(list(enumerate(cut))):
            if i == 1 and group.threads and all(group.carried(each) for each, _ in cut[:2]):
                cost = self.memory.around(group, levels[2], option.cost)
                items = min(group.trips(each) / n for each, n in cut[:2]) / 2
                rows, sides = (cut[0][0], row), (cut[0][1], size)
                plan = Wavefront(rows, sides, cost.cycles / instances(group), option.plan)
                yield Option(plan, on_threads(group, cost, items))
            cost = self.memory.around(levels[i], levels[i + 1], option.cost)
            option = Option(Strip(row, size, option.plan, aligned=True), cost)
        yield option

    def _inside_tile(self, tile: Group, whole: Group, cut: Sequence[tuple[Row, int]]) -> Option:
        general = self.best(tile)
        if len(whole.hints) < whole.rank or not (updates := self._updates(tile)):
            return general
        options = []
        for s in updates:
            alone = tile.only([s])
            own = (
                d.where_equal(s.target.subscripts, s.target.subscripts) for d in alone.dependences
            )
            options.append(
                self.joined(replace(alone, dependences=tuple(filter(None, own)), apart=True))
            )
        plain = in_series(options)
        share = min(1.0, 1.5 * max((n / whole.trips(row) for row, n in cut), default=1))
        cost = plain.cost * (1 - share) + general.cost * share + Cost(entries(tile) * 50)
        return cheapest([general, Option(Separate(updates, plain.plan, general.plan), cost)])

    @staticmethod
    def _updates(group: Group) -> tuple[Statement, ...]:
        """Contractions that only dependences near the edges of their domains hold back."""
        found = tuple(
            s
            for s, frame in group.frames.items()
            if len(frame.free) == group.rank and contractions.counters_of(s, frame.free)
        )
        others = (s for s, frame in group.frames.items() if len(frame.free) == group.rank)
        if found != tuple(others) or not all(_has_operands(s) for s in found):
            return ()
        free = len(group.statements) == 1 and is_self_contained(group, found[0])
        return () if free else found


def _has_operands(s: Statement) -> bool:
    """A sweep that a time loop repeats has none that change with that loop."""
    return any(not each.variables <= s.target.variables for each in s.reads)


def _tile(group: Group, band: Sequence[Row], sizes: Sequence[int]) -> Group:
    for row, size in zip(band, sizes, strict=True):
        group = group.strip(row, size)
    return group
