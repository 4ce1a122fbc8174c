"""Find the loops that each imported schedule is for.

A schedule speaks of the model that `polylift scop` prints, which is of a whole function. It is
checked against that model, and again against that of the region that is then compiled.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import islpy as isl

from polylift.diagnostics import CompileError, Remark
from polylift.driver.nests.host_code import APPLIED, MISFIT, PASSED_OVER
from polylift.driver.options import LoopSettings
from polylift.driver.raising.raised import raise_module
from polylift.driver.raising.sources import Input, Request
from polylift.frontend.nests.flow import Loop
from polylift.frontend.nests.regions import HostFunction
from polylift.ir.host_ops import SCOPS
from polylift.ir.structure import functions
from polylift.polyhedral import imported
from polylift.polyhedral.model import parts_of
from polylift.polyhedral.quota import DEFAULT_OPERATIONS, QuotaError, quota
from polylift.polyhedral.schedule_files import Entry, MisfitError, ScheduleError, read_schedules
from polylift.polyhedral.scop import Scop


@dataclass(frozen=True, eq=False)
class UserSchedule:
    entry: Entry
    scop: Scop
    times: imported.Times
    operations: int

    @property
    def applied(self) -> Remark:
        message = f"the schedule is that of {self.entry.place}, and keeps every dependence"
        return Remark(APPLIED, self.scop.location, message)

    def over(self, scop: Scop) -> isl.UnionMap:
        """For a model of the same nest. Raises ScheduleError."""
        try:
            with quota(self.operations):
                times = self.times
                if scop is not self.scop:
                    times = imported.carried_over(times, self.scop, scop)
                return imported.checked(self.entry, scop, times)
        except MisfitError as error:
            raise self.unusable([Remark(MISFIT, None, str(error))]) from None
        except QuotaError:
            reason = f"isl needs more than {self.operations} operations to check it"
            raise self.unusable([Remark(MISFIT, None, reason)]) from None

    def unusable(self, remarks: Sequence[Remark]) -> CompileError:
        reasons = "\nnote: ".join(
            f"{r.location}: {r.message}" if r.location else r.message for r in remarks
        )
        message = f"the schedule in {self.entry.place.file} cannot be applied to this nest"
        return ScheduleError.at(self.scop.location, message, reasons)


def operations_of(loops: LoopSettings) -> int:
    return DEFAULT_OPERATIONS if loops.operations is None else loops.operations


def match_schedules(
    loops: LoopSettings,
    scops: Sequence[Scop],
    preferred: Sequence[Scop] = (),
    copies: Sequence[Scop] = (),
) -> tuple[list[UserSchedule], list[Remark]]:
    """The legal schedules for these nests, and why the others may be for another source's.

    One that only repeats the order of one of the `copies` is passed over.
    """
    found: list[UserSchedule] = []
    misfits = []
    for entry in read_schedules(loops.schedule_name, loops.schedule_text):
        if entry.heading and imported.repeats_original(entry, copies):
            misfits.append(Remark(PASSED_OVER, entry.place, "this repeats the order of a copy"))
            continue
        try:
            scop, times = imported.choose(entry, scops, preferred)
        except MisfitError as error:
            misfits.append(Remark(MISFIT, entry.place, str(error)))
            continue
        if any(each.scop is scop for each in found):
            raise ScheduleError.at(entry.place, f"this is a second schedule for {scop.location}")
        found.append(UserSchedule(entry, scop, times, operations_of(loops)))
        found[-1].over(scop)
    return found, misfits


def schedules_by_loop(
    loops: LoopSettings, read: Input, own: Sequence[HostFunction]
) -> tuple[dict[Loop, UserSchedule], list[Remark]]:
    scops, marked, homes = [], [], {}
    for function in functions(raise_module(read.ir_text, Request(openmp=False), read)):
        for part in parts_of(function, operations_of(loops))[0]:
            homes[id(part.scop)] = [run for f in own if (run := _loops_of(part.scop, f))]
            scops.append(part.scop)
            marked += [part.scop] * (SCOPS in function.attributes)
    # A nest is printed again in each function that it could be inlined into.
    at_home = [scop for scop in scops if homes[id(scop)]]
    copies = [scop for scop in scops if not homes[id(scop)]]
    schedules, misfits = match_schedules(loops, at_home, marked, copies)
    found = {loop: each for each in schedules for loop in homes[id(each.scop)][0]}
    return found, misfits


def _loops_of(scop: Scop, function: HostFunction) -> list[Loop]:
    """The run of the function's loops that the model is of, if any."""
    if function.name != scop.function:
        return []
    depth = max(statement.domain.dim(isl.dim_type.set) for statement in scop.statements)
    lines = {s.line for s in scop.statements if s.domain.dim(isl.dim_type.set)}

    def has_statement(loop: Loop) -> bool:
        own = (line for label in loop.blocks for line in function.lines[label])
        return any(place and place.line in lines for place in map(function.place_of_line, own))

    for loop in function.flow.loops:
        if function.place(loop).line == scop.line and loop.depth <= depth and has_statement(loop):
            siblings = loop.parent.children if loop.parent else function.flow.outermost
            run = [loop]
            for following in siblings[siblings.index(loop) + 1 :]:
                if not has_statement(following):
                    break
                run.append(following)
            return run
    return []
