"""`polylift scop`: print the polyhedral model."""

from __future__ import annotations

import sys
from dataclasses import replace

from polylift.cli.raise_flags import take_request
from polylift.cli.shared_options import take_own
from polylift.diagnostics import Location, remark_lines
from polylift.driver import flags
from polylift.driver.options import UsageError
from polylift.driver.outputs import write_output
from polylift.driver.raising.model import DEFAULT_OPERATIONS, FORMATS, extract

HELP = f"""\
usage: polylift scop FILE [options]

Print the polyhedral model of each static control part: domains, accesses, schedule, dependences
and assumptions. Remarks on standard error say what is left out, and why.

options:
  --function=NAME        only this function or kernel, by its name in the source
  --format=isl|openscop|json
                         how to print it (default: isl)
  --block-size=X[,Y,Z]   fix the block size of kernels
  --isl-quota=N          the operations that isl may spend on each step of a part
                         (default: {DEFAULT_OPERATIONS}; 0 for no limit)
  -o FILE                write to a file
  -I DIR, -D NAME[=VALUE], -std=STANDARD, -x LANGUAGE
                         as in gcc
  --traceback            show Python's traceback with an error
"""


def main(arguments: list[str]) -> int:
    own, rest = take_own(arguments, {"--format": "isl", "--isl-quota": str(DEFAULT_OPERATIONS)})
    form, quota = own.values()
    if form not in FORMATS:
        raise UsageError(f"unknown format '{form}'; choose from {', '.join(FORMATS)}")
    if not quota.isdecimal():
        raise UsageError(f"--isl-quota takes a number of operations, not '{quota}'")
    request, rest = take_request(rest)
    if request.guarded or request.upstream:
        raise UsageError("--guarded and --upstream are options of 'polylift raise'")
    options = flags.parse(rest)
    if len(options.sources) != 1:
        raise UsageError("scop takes one source file")
    model = extract(options, request, int(quota))
    whole_file = Location(options.sources[0].path)
    remarks = [replace(each, location=each.location or whole_file) for each in model.remarks]
    sys.stderr.write(remark_lines(remarks, {each.id: "remark" for each in remarks}))
    write_output(options.output or "-", FORMATS[form](model).encode(errors="surrogateescape"))
    return 0
