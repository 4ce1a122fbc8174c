"""`polylift check`: `polylift run`, with kernels that check themselves."""

from __future__ import annotations

from polylift.cli import run, shared_options
from polylift.diagnostics import CompileError
from polylift.driver import flags
from polylift.driver.options import UsageError

HELP = f"""\
usage: polylift check FILE... [options] [-- ARGUMENTS]

Run the program, and report these faults of its kernels at their source lines: accesses out of
bounds or after a free, races and reads of unwritten values in shared memory, and divergent
barriers. The exit status is the program's own, or 1 if that is 0 and a fault was found.

options:
  -L DIR, -l NAME        libraries to link
{shared_options.HELP}"""


def main(arguments: list[str]) -> int:
    given, program_arguments = shared_options.split_at_dashes(arguments)
    options = flags.parse(given)
    if options.settings.target != "cpu":
        raise UsageError("'polylift check' runs kernels on the CPU; leave out --target")
    if options.settings.strategy not in ("auto", "fibers", "checked"):
        raise UsageError("'polylift check' runs kernels on fibers; leave out --cpu-strategy")
    if options.inputs and not options.sources:
        note = "build objects with --cpu-strategy=checked, and run the program as usual"
        raise CompileError.at(None, "only sources can be given checks", note)
    options.settings.strategy = "checked"
    return run.start(options, program_arguments, "check")
