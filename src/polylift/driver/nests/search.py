"""Try the loops of host code, from the longest runs of nests down to inner loops.

This runs in the compiler's child process, which imports xDSL and isl only for a loop that passes
the quick checks. Whatever goes wrong with a region leaves it as written, with a remark.
"""

from __future__ import annotations

import re
import signal
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from polylift.diagnostics import CompileError, InternalError, Remark
from polylift.driver.device_job import KernelReport
from polylift.driver.nests.host_code import FAILED, NestJob, failure
from polylift.frontend.nests import cleaning, screening, sizes, splicing
from polylift.frontend.nests.flow import Loop
from polylift.frontend.nests.helpers import Helpers, own_bodies
from polylift.frontend.nests.invariants import Invariants
from polylift.frontend.nests.outlining import Outline, outline
from polylift.frontend.nests.regions import HostFunction, NotANestError, Region, read_variables
from polylift.frontend.nests.text import Listing

if TYPE_CHECKING:
    from polylift.driver.nests.schedules import UserSchedule

_LONGEST_RUN = 8  # nests
_MOST_INSTRUCTIONS = 6000
_MOST_SECONDS = 20  # of processor time for a region, unless the user has set a quota
# Fewer iterations than these are not worth the tests: of a single loop, and of anything else.
_LEAST_ALONE, _LEAST = 2048, 256
_INHERITED = ("tune-cpu", "frame-pointer", "denormal-fp-math", "denormal-fp-math-f32")
_INHERITED_PREFIXES = ("branch-target", "sign-return", "guarded-control")


def optimise_nests(ir_text: str, job: NestJob) -> tuple[str, tuple[KernelReport, ...]]:
    """The new IR or the MLIR, empty if nothing changed, and a report for each outermost loop."""
    search = _Search(Listing(cleaning.clean(ir_text, not job.loops.schedule_name)), job)
    search.run()
    return search.text(), search.reports()


class _Search:
    def __init__(self, listing: Listing, job: NestJob) -> None:
        self._listing, self._job = listing, job
        helpers = Helpers(listing)
        self._functions = [HostFunction(listing, body, helpers) for body in own_bodies(listing)]
        self._variables = read_variables(listing).globals
        self._said: dict[Loop, list[Remark]] = {}  # by outermost loop, as is the next
        self._changed: set[Loop] = set()
        self._outlines: list[Outline] = []
        self._attempts: list[str] = []
        self._additions: dict[str, str] = {}
        self._schedules: dict[Loop, UserSchedule] = {}
        self._misfits: list[Remark] = []

    def run(self) -> None:
        if read := self._job.for_scop:
            from polylift.driver.nests.schedules import schedules_by_loop

            self._schedules, self._misfits = schedules_by_loop(
                self._job.loops, read, self._functions
            )
        for function in self._functions:
            self._siblings(function, function.flow.outermost)

    def text(self) -> str:
        if self._job.output in ("mlir", "report") or not self._outlines:
            return "\n".join(self._additions.values())
        splicing.splice(self._outlines)
        text = "\n".join([self._listing.text(), *self._attempts])
        if "@__cpu_model," in text and "\n@__cpu_model = " not in text:
            text += f"\n{splicing.CPU_MODEL}\n"
        head = "".join(re.findall(r"(?m)^target .*\n", self._listing.preamble))
        return cleaning.link(text, {name: head + own for name, own in self._additions.items()})

    def reports(self) -> tuple[KernelReport, ...]:
        found = [
            KernelReport(
                function.body.name,
                function.name,
                function.place(loop),
                (),
                "polyhedral" if loop in self._changed else "unchanged",
                tuple(dict.fromkeys(self._said.get(loop, ()))),
            )
            for function in self._functions
            for loop in function.flow.outermost
        ]
        if found:
            found[0] = replace(found[0], remarks=(*found[0].remarks, *self._misfits))
        return tuple(found)

    def _say(self, loop: Loop, remarks: Sequence[Remark], changed: bool = False) -> None:
        while loop.parent:
            loop = loop.parent
        self._said.setdefault(loop, []).extend(remarks)
        self._changed.update([loop] * changed)

    def _siblings(self, function: HostFunction, loops: Sequence[Loop]) -> None:
        """Regions are taken in order: a later one must know which blocks an earlier may skip."""
        run: list[Loop] = []
        for loop in loops:
            obstacles = self._screen(function, loop)
            apart = run and self._schedules.get(run[-1]) != self._schedules.get(loop)
            full = len(run) >= _LONGEST_RUN and loop not in self._schedules
            if run and (obstacles or apart or full or not function.between(run[-1], loop)):
                self._run(function, run)
                run = []
            if obstacles:
                self._give_up(function, loop, obstacles)
            else:
                run.append(loop)
        if run:
            self._run(function, run)

    def _screen(self, function: HostFunction, loop: Loop) -> Sequence[Remark]:
        if self._job.left_alone:
            return [Remark("not-optimised", function.place(loop), self._job.left_alone)]
        if any(inner in self._schedules for inner in list(loop.walk())[1:]):
            return [
                Remark(
                    "not-optimised",
                    function.place(loop),
                    "an imported schedule is for its inner loops",
                )
            ]
        try:
            function.check_shape(loop)
            screening.check_affine(Invariants(Region(function, [loop]), self._variables))
        except Exception as error:  # noqa: BLE001
            return self._reasons(function, loop, error)
        return ()

    def _reasons(self, function: HostFunction, loop: Loop, error: Exception) -> Sequence[Remark]:
        if isinstance(error, NotANestError):
            return error.remarks
        if isinstance(error, CompileError) and loop in self._schedules:
            raise error
        if self._job.dump_after & {"errors", "all"}:
            traceback.print_exception(error)
        return [failure(function.place(loop), error)]

    def _give_up(self, function: HostFunction, loop: Loop, remarks: Sequence[Remark]) -> None:
        if loop in self._schedules:
            raise self._schedules[loop].unusable(remarks)
        self._say(loop, remarks)
        if not self._job.left_alone and not any(r.id in (FAILED, "isl-quota") for r in remarks):
            self._siblings(function, loop.children)

    def _run(self, function: HostFunction, loops: Sequence[Loop]) -> None:
        try:
            self._attempt(Region(function, loops))
        except Exception as error:  # noqa: BLE001
            remarks = self._reasons(function, loops[0], error)
        else:
            return
        if len(loops) == 1 or loops[0] in self._schedules:
            self._give_up(function, loops[0], remarks)
            return
        for part in _parted(function, loops, remarks):
            self._run(function, part)

    def _attempt(self, region: Region) -> None:
        function, loops, settings = region.function, region.loops, self._job.loops
        invariants = Invariants(region, self._variables)
        screening.check_affine(invariants)
        alone, imported = len(loops) == loops[0].depth == 1, self._schedules.get(loops[0])
        least = 0 if imported or settings.overrides_cost else _LEAST_ALONE if alone else _LEAST
        if reason := least and self._too_little(invariants, least):
            for loop in loops:
                self._say(loop, [Remark("no-gain", function.place(loop), reason)])
            return
        if len(region.instructions) > _MOST_INSTRUCTIONS:
            raise region.refusal(f"it has more than {_MOST_INSTRUCTIONS} instructions")

        from polylift.driver.nests.compiler import Machine, compile_nest

        own = self._listing.attributes(function.body.group)
        features, added = own.get("target-features", ""), self._further_features(own)
        inherited = {
            k: v for k, v in own.items() if k in _INHERITED or k.startswith(_INHERITED_PREFIXES)
        }
        machine = Machine(
            own.get("target-cpu", self._job.processor.name),
            ",".join([features, *(f"+{name}" for name in added)]),
            inherited | ({"tune-cpu": self._job.processor.name} if added else {}),
        )
        has_fma = "x86" not in self._job.processor.triple or {"+fma", "+fma4"} & {
            *features.split(",")
        }
        copy = outline(invariants, f"__polylift_nest.{len(self._outlines)}", bool(has_fma))
        with self._watched(region):
            text, remarks = compile_nest(copy, machine, self._job, imported)
        if text is not None:
            test = sizes.size_test(invariants, copy.early, least) if least else ()
            self._attempts.append(splicing.attempt_text(copy, added, test))
            self._outlines.append(copy)
            self._additions[copy.name] = text
            function.sealed |= region.blocks
        self._say(loops[0], remarks, text is not None)
        verb = "considered" if text is None else "rescheduled"
        for loop in loops[1:]:
            message = f"{verb} together with the nest at line {region.place.line}"
            self._say(loop, [Remark("same-part", function.place(loop), message)], text is not None)

    def _too_little(self, invariants: Invariants, least: int) -> str:
        if not sizes.may_reach(invariants, least):
            return f"it has fewer than {least} iterations"
        return screening.why_no_gain(
            invariants, self._job.loops.parallel, self._job.loops.reassociate
        )

    @contextmanager
    def _watched(self, region: Region) -> Iterator[None]:
        """Ends this process if the region takes far too long: isl's quota does not count it all."""
        job, name = self._job, ascii((region.function.body.name, region.order))
        if death := job.fatal.get(name):
            if str(signal.strsignal(signal.SIGPROF)) not in death:
                raise InternalError(death)
            message = f"compiled as written: isl did not finish in {_MOST_SECONDS} seconds"
            raise NotANestError(Remark("isl-quota", region.place, message))
        if job.progress:
            job.progress.write_text(name)
            signal.setitimer(signal.ITIMER_PROF, _MOST_SECONDS * (job.loops.operations is None))
        try:
            yield
        finally:
            if job.progress:
                signal.setitimer(signal.ITIMER_PROF, 0)
                job.progress.write_text("")

    def _further_features(self, own: dict[str, str]) -> list[str]:
        """Those of this machine that the function lacks, unless the user has turned some off."""
        listed = own.get("target-features", "").split(",")
        if not self._job.widen or any(word.startswith(("-sse", "-avx")) for word in listed):
            return []
        present = {*self._job.processor.features.split(",")} - {*listed}
        return [
            n for n in splicing.TESTABLE_FEATURES if f"+{n}" in present and f"-{n}" not in listed
        ]


def _parted(
    function: HostFunction, loops: Sequence[Loop], remarks: Sequence[Remark]
) -> list[Sequence[Loop]]:
    """Shorter runs: around the nest at fault if a remark shows it, and otherwise halves."""
    lines = [r.location.line for r in remarks if r.location and r.id not in (FAILED, "isl-quota")]
    if not lines:
        return [loops[: len(loops) // 2], loops[len(loops) // 2 :]]
    earlier = [k for k, loop in enumerate(loops) if function.place(loop).line <= min(lines)]
    k = max(earlier, default=0)
    return [part for part in (loops[:k], loops[k : k + 1], loops[k + 1 :]) if part]
