"""`polylift explain`: how each kernel runs, and why, at its source line."""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import asdict, replace

from polylift.cli import html_report, shared_options
from polylift.diagnostics import InternalError, Location, Remark
from polylift.driver import flags
from polylift.driver.build import Build
from polylift.driver.device_job import KernelReport
from polylift.driver.nests.host_code import MISFIT, PASSED_OVER
from polylift.driver.options import Options, UsageError
from polylift.driver.outputs import write_output

HELP = f"""\
usage: polylift explain FILE... [options]

Say which strategy runs each kernel, and what the compiler did or could not do: for kernels
and for C and C++ functions, which expression keeps a loop, condition or subscript from
being affine. With --polyhedral or --parallel, show the new loops of each loop nest, or why it
stays as written.

options:
  --format=text|json     how to print it (default: text)
  --html OUT             also write a page with the source beside the remarks, and each stage's IR
{shared_options.HELP}"""

_OF_NESTS = ("polyhedral", "unchanged")
_NO_PAGE = "\0"  # which no argument can be
_VAGUE = "not-static-control"


def main(arguments: list[str]) -> int:
    own, rest = shared_options.take_own(arguments, {"--format": "text", "--html": _NO_PAGE})
    if (form := own["--format"]) not in _FORMATS:
        raise UsageError(f"unknown format '{form}'; choose from {', '.join(_FORMATS)}")
    if not own["--html"]:
        raise UsageError("--html needs the name of a file")
    options = flags.parse(rest)
    if options.print_pipeline:
        return shared_options.print_pipeline(options)
    if not options.sources:
        raise UsageError("no source files to explain")
    kernels = _with_raising(Build(options).kernels(), options)
    kernels.sort(key=lambda kernel: (kernel.location.file, kernel.location.line))
    if own["--html"] != _NO_PAGE:
        page = html_report.page(kernels, _dumps(rest))
        write_output(own["--html"], page.encode(errors="replace"))
    print(_FORMATS[form](kernels))
    return 0


def _with_raising(kernels: list[KernelReport], options: Options) -> list[KernelReport]:
    """Adds what kept each kernel from being affine, and the loop nests of C and C++ sources."""
    from polylift.driver.raising.raised import reports

    nests = [each for each in kernels if each.strategy in _OF_NESTS]
    kernels = [each for each in kernels if each.strategy not in _OF_NESTS]
    vague = any(remark.id == _VAGUE for nest in nests for remark in nest.remarks)
    raised = reports(options) if kernels or vague or not options.settings.loops else []
    remarks = {(each.location.file, each.symbol): each.remarks for each in raised}
    merged = [
        replace(each, remarks=each.remarks + remarks.get((each.location.file, each.symbol), ()))
        for each in kernels
    ]
    if options.settings.loops:
        return [*merged, *(_with_expressions(nest, raised) for nest in nests)]
    return [*merged, *(each for each in raised if each.strategy)]


def _with_expressions(nest: KernelReport, raised: Sequence[KernelReport]) -> KernelReport:
    """A quick check knows only the line that stops a nest. Raising names the expression."""

    def line(place: Location | None) -> tuple[str, int] | None:
        return (place.file, place.line) if place else None

    own = (each for each in raised if each.symbol == nest.symbol)
    known = [r for each in own for r in each.remarks if r.id.startswith(("not-", "pointer-"))]
    remarks: list[Remark] = []
    for remark in (each for each in nest.remarks if each.id not in (MISFIT, PASSED_OVER)):
        better = [each for each in known if line(each.location) == line(remark.location)]
        is_vague = remark.id == _VAGUE and "call" not in remark.message
        remarks += better if better and is_vague else [remark]
    return replace(nest, remarks=tuple(dict.fromkeys(remarks)))


def _dumps(arguments: list[str]) -> str:
    """The stages are printed by several processes, so the command is run again to collect them."""
    command = [sys.executable, "-P", "-m", "polylift", "explain", "--dump-after=all", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise InternalError(f"the stages could not be printed\n{done.stderr[-2000:]}")
    return done.stderr


def _as_text(kernels: Sequence[KernelReport]) -> str:
    paragraphs = []
    for kernel in kernels:
        kind = "loop nest in" if kernel.strategy in _OF_NESTS else "kernel"
        lines = [f"{kernel.location}: {kind} {kernel.name}: {kernel.strategy}"]
        for remark in kernel.remarks:
            first, *rest = remark.message.split("\n")
            lines.append(f"  {remark.location or kernel.location}: {first} [{remark.id}]")
            lines += [f"    {line}" for line in rest]
        paragraphs.append("\n".join(lines))
    return "\n\n".join(paragraphs) or "no kernels"


def _as_json(kernels: Sequence[KernelReport]) -> str:
    entries = [
        {
            "function": kernel.name,
            "file": kernel.location.file,
            "line": kernel.location.line,
            "strategy": kernel.strategy,
            **({"resources": [*map(asdict, kernel.resources)]} if kernel.resources else {}),
            "remarks": [
                {
                    "id": remark.id,
                    "file": (remark.location or kernel.location).file,
                    "line": (remark.location or kernel.location).line,
                    "message": remark.message,
                }
                for remark in kernel.remarks
            ],
        }
        for kernel in kernels
    ]
    return json.dumps(entries, indent=2)


_FORMATS = {"text": _as_text, "json": _as_json}
