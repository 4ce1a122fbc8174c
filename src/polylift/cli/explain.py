"""`polylift explain`: how each kernel runs, and why, at its source line."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace

from polylift.cli import shared_options
from polylift.driver import flags
from polylift.driver.build import Build
from polylift.driver.device_job import KernelReport
from polylift.driver.options import Options, UsageError

HELP = f"""\
usage: polylift explain FILE... [options]

Say which strategy runs each kernel, and what the compiler did or could not do: for kernels
and for C and C++ functions, which expression keeps a loop, condition or subscript from
being affine.

options:
  --format=text|json     how to print it (default: text)
{shared_options.HELP}"""


def main(arguments: list[str]) -> int:
    form, rest = _take_format(arguments)
    options = flags.parse(rest)
    if options.print_pipeline:
        return shared_options.print_pipeline(options)
    if not options.sources:
        raise UsageError("no source files to explain")
    kernels = _with_raising(Build(options).kernels(), options)
    kernels.sort(key=lambda kernel: (kernel.location.file, kernel.location.line))
    print(_FORMATS[form](kernels))
    return 0


def _with_raising(kernels: list[KernelReport], options: Options) -> list[KernelReport]:
    """Adds what kept each kernel from being affine, and the loop nests of C and C++ sources."""
    from polylift.driver.raised import reports

    raised = reports(options)
    remarks = {(each.location.file, each.symbol): each.remarks for each in raised}
    merged = [
        replace(each, remarks=each.remarks + remarks.get((each.location.file, each.symbol), ()))
        for each in kernels
    ]
    return [*merged, *(each for each in raised if each.strategy)]


def _take_format(arguments: list[str]) -> tuple[str, list[str]]:
    form, rest = "text", []
    pending = iter(arguments)
    for argument in pending:
        name, equals, value = argument.partition("=")
        if name == "--format":
            form = value if equals else next(pending, "")
        else:
            rest.append(argument)
    if form not in _FORMATS:
        raise UsageError(f"unknown format '{form}'; choose from {', '.join(_FORMATS)}")
    return form, rest


def _as_text(kernels: Sequence[KernelReport]) -> str:
    paragraphs = []
    for kernel in kernels:
        kind = "loop nest in" if kernel.strategy == "unchanged" else "kernel"
        lines = [f"{kernel.location}: {kind} {kernel.name}: {kernel.strategy}"]
        lines += [
            f"  {remark.location or kernel.location}: {remark.message} [{remark.id}]"
            for remark in kernel.remarks
        ]
        paragraphs.append("\n".join(lines))
    return "\n\n".join(paragraphs) or "no kernels"


def _as_json(kernels: Sequence[KernelReport]) -> str:
    entries = [
        {
            "function": kernel.name,
            "file": kernel.location.file,
            "line": kernel.location.line,
            "strategy": kernel.strategy,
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
