"""Prefetch for innermost loops. The processor stops at the end of a page, and follows no column."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from polylift.ir import types as ty
from polylift.polyhedral.optimiser import expressions as ex
from polylift.polyhedral.optimiser import plans, terms
from polylift.polyhedral.optimiser.code import Code, Prefetch
from polylift.polyhedral.optimiser.cost import LINE_BYTES
from polylift.polyhedral.optimiser.expressions import Element
from polylift.polyhedral.optimiser.plans import Ahead
from polylift.polyhedral.optimiser.terms import Term, term

_BYTES_AHEAD, _ROWS_AHEAD = 2048, 12
_STRIP_BYTES = 160 << 10  # a strip up to this size is fetched during the one before it


def in_sweep(
    plan: plans.Loop, references: Sequence[Element], variable: str, outer: str
) -> list[Code]:
    if plan.lanes == 1 or plan.prefetches is Ahead.NOTHING:
        return []
    streams = _streams(references, variable)
    if plan.prefetches is Ahead.DOWN:
        later = {outer: term(outer) + _ROWS_AHEAD}
        columns = {x.array: x for x in streams if outer and x.step(outer) is None}
        return [c for x in columns.values() for c in _lines(x, variable, plan.lanes, later)]
    ahead = ((x, {variable: term(variable) + _BYTES_AHEAD // ty.size_of(x.type)}) for x in streams)
    return [c for x, values in ahead for c in _lines(x, variable, plan.lanes, values)]


def in_jam(
    plan: plans.Jam,
    references: Sequence[Element],
    names: tuple[str, str],
    start: Term,
    length: Term,
) -> list[Code]:
    """A scalar loop takes its rows in rotation, one in each turn."""
    (row, column), count, lanes = names, plan.count, plan.inner.lanes
    columns = {x.array: x for x in references if x.step(column) is None and x.step(row) in (1, -1)}
    later = {row: start + count - 1, column: term(column) + _ROWS_AHEAD}
    found: list[Code] = [Prefetch(ex.moved(x, later)) for x in columns.values() if lanes == 1]
    if plan.inner.prefetches is not Ahead.ALONG:
        return found
    offsets = range(count) if lanes > 1 else [term(column) - term(column) // count * count]
    for x in {x.array: x for x in _streams(references, column) if row in x.variables}.values():
        size = ty.size_of(x.type)
        is_short = -length + _STRIP_BYTES // (count * size)
        place = term(column) + terms.pick(is_short, 0, _BYTES_AHEAD // size)
        for offset in offsets:
            values = {row: start + terms.pick(is_short, count, 0) + offset, column: place}
            found += _lines(x, column, lanes, values)
    return found


def _streams(references: Iterable[Element], variable: str) -> list[Element]:
    """One for each row that the loop runs along, except those that it soon meets again."""
    found = {(x.array, *x.subscripts[:-1]): x for x in references if x.step(variable) in (1, -1)}
    most = max((len(x.variables) for x in found.values()), default=0)
    return [x for x in found.values() if len(x.variables) == most]


def _lines(each: Element, variable: str, lanes: int, values: Mapping[str, Term]) -> list[Code]:
    first = values.get(variable, term(variable))
    offsets = range(0, lanes, max(1, LINE_BYTES // ty.size_of(each.type)))
    return [Prefetch(ex.moved(each, {**values, variable: first + offset})) for offset in offsets]
