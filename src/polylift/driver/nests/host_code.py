"""Compile host code with its loop nests rescheduled.

Clang writes unoptimised IR. If that has no loop worth a look, or none of them changes, the caller
compiles the source as it would without the flag. Otherwise the compiler's child process puts faster
versions into the IR, and clang optimises the whole.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from polylift.diagnostics import CompileError, InternalError, Location, Remark, remark_lines
from polylift.driver import commands
from polylift.driver.device_job import KernelReport
from polylift.driver.options import LoopSettings, Options, Settings, Source, UsageError
from polylift.driver.toolchain import Processor, Toolchain, scratch_folder
from polylift.frontend.clang import Outcome, check, ir_text
from polylift.frontend.nests.helpers import Helpers
from polylift.frontend.nests.text import Listing

if TYPE_CHECKING:
    from polylift.driver.raising.sources import Input

STAGES = ("import", "raise", "polyhedral", "lower-upstream", "lower-affine", "lower-memref")
FAILED = "internal-error"
APPLIED = "imported-schedule"
# These two are about a schedule and not a nest, and are only for `check_schedules_used`.
MISFIT, PASSED_OVER = "schedule-misfit", "schedule-passed-over"
_MOST_DEATHS = 3
_SHOWN = {FAILED: "remark", "isl-quota": "remark"}  # by a build
_INSTRUMENTING = re.compile(
    r"-f(sanitize=|profile-(arcs|generate|instr-generate)|instrument-f)|--coverage"
)
_AS_WRITTEN = ("-Xclang", "-disable-llvm-passes", "-fno-discard-value-names", "-S", "-emit-llvm")


@dataclass(frozen=True)
class NestJob:
    loops: LoopSettings
    processor: Processor
    # With no -march, host code is for the baseline, and a nest's new code tests the processor.
    widen: bool
    output: str  # "mlir" and "report" stop before LLVM IR
    dump_after: frozenset[str] = frozenset()
    left_alone: str = ""  # why no nest may change, if none may
    for_scop: Input | None = None  # what `polylift scop` reads, whose names a schedule uses
    progress: Path | None = None  # names the region in hand, in case the child dies over it
    fatal: Mapping[str, str] = field(default_factory=dict)  # such regions, and how it died


class Rescheduled(NamedTuple):
    code: bytes | None = None  # None if nothing changed
    warnings: str = ""
    nests: tuple[KernelReport, ...] = ()


def reschedule(
    tools: Toolchain,
    settings: Settings,
    source: Source,
    run_clang: Callable[..., Outcome],
    output: str,
    flags: Sequence[str] = (),
    dump_after: frozenset[str] = frozenset(),
) -> Rescheduled:
    """`run_clang(*flags)` compiles the source. `flags` make clang write the `output` from IR."""
    loops, only_shown = settings.loops, output in ("mlir", "report")
    if loops is None or source.language not in ("c", "c++", "cuda"):
        return Rescheduled()
    if source.language != "cuda" and (unknown := sorted(dump_after - {"all", "errors", *STAGES})):
        raise UsageError(f"unknown pass '{unknown[0]}'; choose from all, {', '.join(STAGES)}")
    if (left_alone := _reason_to_leave(settings)) and loops.schedule_name:
        raise UsageError(f"--import-schedule cannot be used: {left_alone}")
    if left_alone and not only_shown:
        return Rescheduled()
    outcome = run_clang(*_AS_WRITTEN, *["-O1"] * bool(left_alone), "-g", "-o-")
    if not outcome.succeeded and not only_shown:
        return Rescheduled()  # the caller's own run reports why
    warnings, listing = check(outcome), Listing(ir_text(outcome.output))
    lone_loops = loops.parallel or loops.overrides_cost or bool(loops.schedule_name)
    if not Helpers(listing).mark(lone_loops) and output != "report":
        return Rescheduled(b"", warnings) if only_shown else Rescheduled()
    job = NestJob(loops, tools.processor, not settings.march, output, dump_after, left_alone)
    if loops.schedule_name:
        job = replace(job, for_scop=_as_scop_reads(settings, source))
    try:
        text, nests = _in_child(listing.text(), job)
        code = text.encode() if only_shown else None
        if text and not only_shown:
            text = text if settings.debug else _without_debug(text)
            code = _compile(tools, settings, text, flags)
    except InternalError as error:
        if loops.schedule_name:
            raise
        code, place = b"" if only_shown else None, Location(source.path)
        remark = failure(place, error)
        nests = (KernelReport("", source.path, place, (), "unchanged", (remark,)),)
    shown = shown_remarks(nests) if output != "report" else ""
    return Rescheduled(code, warnings * (code is not None) + shown, nests)


def failure(place: Location | None, error: BaseException) -> Remark:
    first = InternalError.describing(error).partition("\n")[0]
    return Remark(FAILED, place, f"compiled as written, after a fault in polylift: {first}")


def shown_remarks(nests: Sequence[KernelReport]) -> str:
    remarks = (r for nest in nests if nest.strategy == "unchanged" for r in nest.remarks)
    return remark_lines(remarks, _SHOWN)


def check_schedules_used(loops: LoopSettings | None, nests: Sequence[KernelReport]) -> None:
    """Each imported schedule must be for a nest of one of the sources that have these."""
    if not (loops and loops.schedule_name):
        return
    remarks = [remark for nest in nests for remark in nest.remarks]
    applied = [remark.message for remark in remarks if remark.id == APPLIED]
    misfits = [
        r for r in remarks if r.id == MISFIT and not any(f" {r.location}," in m for m in applied)
    ]
    settled = {remark.location for remark in remarks if remark.id == PASSED_OVER}
    if misfits := [remark for remark in misfits if remark.location not in settled]:
        closest = max(
            misfits, key=lambda remark: ("does not fit" in remark.message, len(remark.message))
        )
        raise CompileError.at(closest.location, closest.message)
    if not applied:
        raise CompileError.at(
            Location(loops.schedule_name), "there is no loop nest for this schedule"
        )


def _reason_to_leave(settings: Settings) -> str:
    if settings.optimisation == "0":
        return "-O0 turns optimisation off"
    flag = next(filter(_INSTRUMENTING.match, settings.host_flags), "")
    return flag and f"{flag} must see the loops as they are written"


def _without_debug(text: str) -> str:
    """Names and lines were needed in any case. LLVM drops records that have no version."""
    return text.replace('!"Debug Info Version"', '!"polylift.stripped"')


def _as_scop_reads(settings: Settings, source: Source) -> Input:
    from polylift.driver.raising.sources import Reader, Request

    reader = Reader(Options(replace(settings, loops=None), [source]), source)
    is_cuda = source.language == "cuda"
    return next(reader.alternatives(Request())) if is_cuda else reader.read(warn=False)


def _in_child(text: str, job: NestJob) -> tuple[str, tuple[KernelReport, ...]]:
    """If the child dies over one region, another starts again without that."""
    from polylift.driver.worker import device_compiler

    with scratch_folder() as scratch:
        job = replace(job, progress=(progress := scratch / "progress"))
        while True:
            progress.write_text("")
            try:
                with device_compiler(eager=False) as compiler:
                    return compiler.optimise_nests(text, job)
            except InternalError as error:
                if not (region := progress.read_text()) or len(job.fatal) >= _MOST_DEATHS:
                    raise
                job = replace(job, fatal={**job.fatal, region: str(error)})


def _compile(tools: Toolchain, settings: Settings, text: str, flags: Sequence[str]) -> bytes:
    command = tools.clang.command(commands.host_level(settings), "-ffp-contract=off", "-w")
    command += ["-Wno-unused-command-line-argument", *[tools.processor.flag] * bool(settings.march)]
    with scratch_folder() as scratch:
        (path := scratch / "host.ll").write_text(text)
        outcome = tools.run([*command, *settings.host_flags, *flags, str(path), "-o-"])
    if not outcome.succeeded:
        raise InternalError(outcome.messages)
    return outcome.output
