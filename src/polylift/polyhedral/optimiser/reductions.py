"""Plan statements that each update one element, in an order that does not matter."""

from __future__ import annotations

from collections.abc import Iterator

from polylift.polyhedral.optimiser import expressions as ex
from polylift.polyhedral.optimiser import operations, terms
from polylift.polyhedral.optimiser.choices import Choices
from polylift.polyhedral.optimiser.cost import LOOP_CYCLES, Memory, Option, entries
from polylift.polyhedral.optimiser.groups import Group
from polylift.polyhedral.optimiser.instances import is_self_contained
from polylift.polyhedral.optimiser.operations import Reduction
from polylift.polyhedral.optimiser.plans import Reduce
from polylift.polyhedral.optimiser.program import Statement
from polylift.polyhedral.optimiser.sweeps import ahead

_CHAINS = 4  # of updates in flight, to hide their latency
_ENDING_CYCLES = 30


def whole_reduction(group: Group, s: Statement, choices: Choices) -> Reduction | None:
    """If all its instances in the group update one element, which nothing else there touches."""
    target = group.references[s][0]
    if not target.variables.isdisjoint(group.frames[s].free):
        return None
    if any(r.array is target.array for t in group.statements if t is not s for r in t.references):
        return None
    found = operations.reduction_of(s, choices.reassociate)
    return found if found and is_self_contained(group, s) else None


def options(group: Group, choices: Choices, memory: Memory) -> Iterator[Option]:
    statements, frame = group.statements, group.frames[group.statements[0]]
    if not all(f.free == frame.free and f.is_plain for f in group.frames.values()):
        return
    found = [whole_reduction(group, s, choices) for s in statements]
    widths = [operations.widest_bits(s) for s in statements]
    if not (frame.free and all(found) and all(widths)):
        return
    lanes = choices.vector_bits // max(widths)
    nodes = ex.nodes(*(each.update for each in found if each))
    arithmetic = sum(operations.cycles_of(node, lanes) for node in nodes)
    reads = {each for s in statements for each in group.references[s][1:]}
    for last, trips in reversed(frame.spans):
        steps = (each.step(last) for each in reads)
        loads = sum(0.7 / lanes if step in (1, -1) else 1.5 for step in steps if step != 0)
        work = frame.volume * (arithmetic + loads + 2 * LOOP_CYCLES / trips)
        work += entries(group) * _ENDING_CYCLES * len(statements)
        names = sorted(frame.free, key=last.__eq__)
        rows = tuple(dict.fromkeys(statements, terms.term(name)) for name in names)
        vectors = _CHAINS // min(len(statements) + (len(statements) > 2), _CHAINS)
        wide = lanes * (vectors if trips >= 16 * lanes else 1)
        yield Option(Reduce(statements, rows, wide, ahead(group, trips)), memory.once(group, work))
