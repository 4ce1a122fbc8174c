"""Optimise one static control part: read it, plan it, and write it if that gains.

Needs: the part's context holds, and arrays with different names do not overlap.
Guarantees: each element gets the value that the source gives it, to the bit, unless sums of reals
may be reassociated.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod

import islpy as isl
from xdsl.ir import SSAValue

from polylift.diagnostics import Remark
from polylift.polyhedral.model import Part
from polylift.polyhedral.optimiser import graph, imported, obstacles, scalars, sizes, splitting
from polylift.polyhedral.optimiser.choices import Choices
from polylift.polyhedral.optimiser.code import Routine
from polylift.polyhedral.optimiser.cost import Cost, Option, cheapest
from polylift.polyhedral.optimiser.graph import Dependence
from polylift.polyhedral.optimiser.groups import Frame, Group
from polylift.polyhedral.optimiser.listing import listing
from polylift.polyhedral.optimiser.planner import Planner
from polylift.polyhedral.optimiser.privatising import privatise
from polylift.polyhedral.optimiser.program import Program, UnsupportedError
from polylift.polyhedral.optimiser.reading import read_program
from polylift.polyhedral.optimiser.scanning import scan
from polylift.polyhedral.optimiser.writing import write
from polylift.polyhedral.quota import QuotaError, quota

_LEAST_GAIN = 1.2
_LEAST_CYCLES = 10_000  # of a nest that is worth its run-time tests
_MUCH_WORK = 1 << 26
_MOST_STATEMENTS = 96


@dataclass(frozen=True)
class Outcome:
    """`done` says at run time whether the new code has run; it is None if there is none."""

    done: SSAValue | None
    remarks: tuple[Remark, ...]


def optimise(part: Part, choices: Choices, schedule: isl.UnionMap | None = None) -> Outcome:
    """The nest's own ops stay, for the caller to erase or to run when `done` is false."""
    place = part.scop.location
    remarks: list[Remark] = []
    try:
        with quota(choices.operations):
            program = read_program(part)
            if len(program.statements) > _MOST_STATEMENTS:
                raise UnsupportedError(f"it has more than {_MOST_STATEMENTS} statements")
            if schedule is None:
                routine = _planned(program, choices, remarks)
            else:
                routine = _imported(program, schedule, choices)
    except QuotaError:
        message = f"compiled as written: isl needs more than {choices.operations} operations"
        return Outcome(None, (Remark("isl-quota", place, message),))
    except UnsupportedError as error:
        return Outcome(None, (Remark("not-rescheduled", place, f"compiled as written: {error}"),))
    if routine is None:
        message = "compiled as written: no other schedule is expected to be faster"
        return Outcome(None, (Remark("no-gain", place, message), *remarks))
    legend = (
        f"// {s.name}({', '.join(a.scope.counters)}), line {s.line}: {s.text}"
        for s, a in zip(part.scop.statements, part.assignments, strict=True)
    )
    shown = Remark("schedule", place, "\n".join(["rescheduled as", *legend, listing(routine.body)]))
    return Outcome(write(routine, program, part.nest), (shown, *remarks))


def _whole(program: Program, dependences: Sequence[Dependence], threads: bool) -> Group:
    frames = {
        s: Frame(prod(spans.values(), start=1.0), tuple(spans.items()))
        for s, spans in sizes.typical_spans(program.statements).items()
    }
    return Group(frames, tuple(dependences), threads=threads)


@dataclass(frozen=True)
class _Candidate:
    """One way to write the nest's statements, and the best plan for it."""

    program: Program
    group: Group
    best: Option

    @classmethod
    def of(
        cls, program: Program, dependences: Sequence[Dependence], choices: Choices
    ) -> _Candidate:
        group = _whole(program, dependences, choices.parallel)
        return cls(program, group, Planner(choices).best(group))


def _candidates(
    program: Program, dependences: Sequence[Dependence], choices: Choices
) -> Iterator[_Candidate]:
    statements = list(program.statements)
    changed = splitting.split_at_own_reads(privatise(statements, dependences) or statements)
    if changed != statements:
        program = replace(program, statements=tuple(changed))
        dependences = graph.find_dependences(changed, program.context)
    yield _Candidate.of(program, dependences, choices)
    if (split := splitting.split_off_inputs(changed, dependences)) != changed:
        program = replace(program, statements=tuple(split))
        yield _Candidate.of(program, graph.find_dependences(split, program.context), choices)


def _planned(program: Program, choices: Choices, remarks: list[Remark]) -> Routine | None:
    statements = splitting.count_by_ones(scalars.remove_scalars(program.statements))
    if not any(s.counters for s in statements):
        return None
    program = replace(program, statements=tuple(statements))
    dependences = graph.find_dependences(statements, program.context)
    source = _whole(program, dependences, False)
    candidates = list(_candidates(program, dependences, choices))
    best = cheapest(each.best for each in candidates)
    chosen = next(each for each in candidates if each.best is best)
    remarks += obstacles.remarks(chosen.group, best.plan, choices)
    least = 0 if choices.overrides_cost else _least_work(source, best.cost, choices)
    if least is None:
        return None
    return scan(chosen.program, chosen.group.dependences, best.plan, choices.reassociate, least)


def _least_work(source: Group, cost: Cost, choices: Choices) -> int | None:
    """From how many instances on a plan of this cost gains; None if it never does."""
    planner = Planner(choices)
    original = planner.as_written(source).cost
    if cost.cycles * _LEAST_GAIN > original.cycles or original.cycles < _LEAST_CYCLES:
        return None
    share = _LEAST_CYCLES / original.cycles
    if cost.work * _LEAST_GAIN > original.work:
        # The gain is all in the traffic, so there is none while the data fits the cache.
        share = max(share, (choices.level2_bytes / planner.memory.footprint(source).size) ** 1.5)
    volume = max(frame.volume for frame in source.frames.values())
    return min(int(min(share, 0.5) * volume) + 1, _MUCH_WORK)


def _imported(program: Program, schedule: isl.UnionMap, choices: Choices) -> Routine:
    statements, rows = imported.rows_of(program.statements, schedule)
    program = replace(program, statements=tuple(statements))
    dependences = graph.find_dependences(statements, program.context)
    plan = imported.follow(Planner(choices), _whole(program, dependences, choices.parallel), rows)
    return scan(program, dependences, plan.plan, choices.reassociate, 0)
