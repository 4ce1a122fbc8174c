"""Name the dependences that keep a statement off vectors or off threads."""

from __future__ import annotations

from polylift.diagnostics import Remark
from polylift.ir import types as ty
from polylift.polyhedral.optimiser import operations, plans, terms
from polylift.polyhedral.optimiser.choices import Choices
from polylift.polyhedral.optimiser.graph import Dependence
from polylift.polyhedral.optimiser.groups import Group, distance
from polylift.polyhedral.optimiser.plans import Plan
from polylift.polyhedral.optimiser.program import Statement

_KINDS = {
    "flow": "reads what line {} wrote to '{}'",
    "anti": "overwrites what line {} read from '{}'",
    "output": "overwrites what line {} wrote to '{}'",
}


def remarks(group: Group, plan: Plan, choices: Choices) -> list[Remark]:
    in_lanes, on_threads = set[Statement](), set[Statement]()
    for each in plans.walk(plan):
        if isinstance(each, plans.Threads | plans.Wavefront):
            on_threads.update(plans.statements_of(each))
        elif getattr(each, "lanes", 1) > 1:
            in_lanes.update(plans.statements_of(each))
    found = []
    for s in (each for each in group.statements if each.counters):
        depths = [len(s.counters) - 1] * (s not in in_lanes)
        depths += [0] * (choices.parallel and s not in on_threads)
        for depth in depths:
            if cause := _carried(group, s, depth):
                found.append(Remark("dependence", s.location, _message(cause, depth, choices)))
    return list(dict.fromkeys(found))


def _carried(group: Group, s: Statement, depth: int) -> Dependence | None:
    group = group.only(t for t in group.statements if t.shares_loops(s, depth + 1))
    rows = [dict.fromkeys(group.statements, terms.term(name)) for name in s.counters[: depth + 1]]
    for row in rows[:-1]:
        group = group.fix(row)
    causes = [d for d in group.dependences if d.sink is s and distance(d, rows[-1]) != (0, 0)]
    return min(causes, key=lambda d: d.kind != "flow", default=None)


def _message(cause: Dependence, depth: int, choices: Choices) -> str:
    s = cause.sink
    what = _KINDS[cause.kind].format(cause.source.location.line, cause.array.name)
    message = (
        f"each turn of the loop over '{s.loop_names[depth]}' waits for an earlier one: it {what}"
    )
    is_sum = ty.is_float(s.target.type) and operations.reduction_of(s, reassociate=True)
    if is_sum and cause.source is s and not operations.reduction_of(s, choices.reassociate):
        message += "; -fassociative-math would allow the sum to be reordered"
    return message
