"""`polylift run`: build through the cache, then become the program.

After the `exec`, the exit status, signals and standard streams are the program's own.
"""

from __future__ import annotations

import os
import signal
from pathlib import Path
from typing import NoReturn

from polylift.cli import shared_options
from polylift.cli.main import stop_children
from polylift.diagnostics import CompileError
from polylift.driver import flags
from polylift.driver.build import Build
from polylift.driver.options import Options, UsageError

HELP = f"""\
usage: polylift run FILE... [options] [-- ARGUMENTS]

Compile the files, or find them in the cache, and run the program with ARGUMENTS.

options:
  -L DIR, -l NAME        libraries to link
{shared_options.HELP}"""


def main(arguments: list[str]) -> int:
    given, program_arguments = shared_options.split_at_dashes(arguments)
    return start(flags.parse(given), program_arguments, "run")


def start(options: Options, program_arguments: list[str], command: str) -> int:
    if options.print_pipeline:
        return shared_options.print_pipeline(options)
    if options.output or options.emit not in (None, "exe"):
        raise UsageError(f"'polylift {command}' writes no file; use 'polylift cc'")
    build = runnable(options)
    return become(build.executable(), [program_name(build), *program_arguments])


def runnable(options: Options) -> Build:
    """The build of a program that is started from the cache, on this machine."""
    for item in options.inputs:
        if isinstance(item, str) and not item.startswith("-") and not Path(item).exists():
            raise CompileError.at(
                None, f"{item}: no such file", "the program's own arguments go after '--'"
            )
    options.inputs += options.run_paths
    build = Build(options)
    build.tools.check_runs_here(options.settings.march)
    return build


def program_name(build: Build) -> str:
    """Programs look for their data beside argv[0], so it names a file beside the first source."""
    return os.path.splitext(build.paths[0])[0]


def become(program: Path, arguments: list[str]) -> NoReturn:
    stop_children()
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(program, arguments)
    except PermissionError:  # the cache is on a file system mounted noexec
        copy = os.memfd_create(program.name)
        os.write(copy, program.read_bytes())
        os.execve(copy, arguments, os.environ)
