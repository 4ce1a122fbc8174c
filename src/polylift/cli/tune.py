"""`polylift tune`: time each kernel's variants in the real program, and save the winners."""

from __future__ import annotations

import fcntl
import io
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, suppress
from dataclasses import replace
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from polylift.cli import run, shared_options
from polylift.diagnostics import CompileError
from polylift.driver import flags
from polylift.driver.options import Options, UsageError
from polylift.driver.outputs import write_output
from polylift.driver.toolchain import Toolchain
from polylift.driver.tuner import search
from polylift.driver.tuner.runs import Runner, standard_input
from polylift.driver.tuning import Entry, device_name, merged_text, read_entries

_DEFAULT_FILE = "polylift-tuning.json"

HELP = f"""\
usage: polylift tune FILE... [options] [-- ARGUMENTS]

Build variants of the kernels, run the program with ARGUMENTS several times for each, and save
each kernel's fastest variant that gives the same results. Build with --tuning=FILE to use them.

options:
  -o FILE, --tuning=FILE the file to write or add to (default: {_DEFAULT_FILE})
  --rounds=N             how often to time each promising variant (default: 3)
  --show-all             list every variant, with its time or why it was ruled out
  -L DIR, -l NAME        libraries to link
{shared_options.HELP}"""


def main(arguments: list[str]) -> int:
    given, program_arguments = shared_options.split_at_dashes(arguments)
    valued = [each for each in given if each != "--show-all"]
    own, rest = shared_options.take_own(valued, {"--rounds": "3", "--tuning": ""})
    options = flags.parse(rest)
    if options.print_pipeline:
        return shared_options.print_pipeline(options)
    if options.emit not in (None, "exe"):
        raise UsageError("'polylift tune' runs a program; it takes no -c, -shared or --emit")
    if not (own["--rounds"].isdecimal() and 0 < int(own["--rounds"]) <= 1000):
        raise UsageError(f"--rounds takes a number from 1 to 1000, not '{own['--rounds']}'")
    if options.output and own["--tuning"] not in ("", options.output):
        raise UsageError("-o and --tuning name different files")
    path = options.output or own["--tuning"] or _DEFAULT_FILE
    options = replace(options, output=None)
    build = run.runnable(options)
    _existing(path)
    settings = options.settings
    device = device_name(settings.target, Toolchain.find(settings.march).processor.name)
    command = [run.program_name(build), *program_arguments]
    outcomes = _search(options, device, int(own["--rounds"]), command)
    _save(path, [e for each in outcomes for e in each.entries(device, settings.tuning.fixed)])
    _show(outcomes, "--show-all" in given)
    print(f"wrote {path} for {device}; build with --tuning={path}")
    return 0


def _existing(path: str) -> tuple[Entry, ...]:
    """A file that cannot be merged with is never replaced: it may be something else entirely."""
    if not os.access(folder := Path(path).parent, os.W_OK):
        problem = "is not writable" if folder.is_dir() else "does not exist"
        raise CompileError.at(None, f"cannot write '{path}': its folder {problem}")
    try:
        return read_entries(path) if Path(path).exists() and Path(path).stat().st_size else ()
    except ValueError as error:
        note = "remove it, or name another file with -o"
        raise CompileError.at(None, f"cannot add to '{path}': {error}", note) from None


def _save(path: str, entries: Sequence[Entry]) -> None:
    """Under a lock on its folder, since runs for other programs or devices may share the file."""
    path = os.path.realpath(path)
    folder = os.open(Path(path).parent, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network file systems have no locks
            fcntl.flock(folder, fcntl.LOCK_EX)
        write_output(path, merged_text(_existing(path), entries).encode())
    finally:
        os.close(folder)


def _search(options: Options, device: str, rounds: int, command: list[str]) -> list[search.Outcome]:
    with _progress() as progress:
        finder = search.Search(options, device, rounds, progress)
        with redirect_stderr(io.StringIO()):  # each variant would repeat the warnings
            return finder.run(Runner(command, standard_input()))


@contextmanager
def _progress() -> Iterator[search.Progress]:
    """A bar on a terminal; in a log, a line for each stage."""
    console, stages = Console(file=sys.stderr), set[str]()
    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    # Drawn only when it moves: a thread that refreshed it would disturb the timings.
    bar = Progress(
        *columns,
        console=console,
        transient=True,
        auto_refresh=False,
        disable=not console.is_terminal,
    )

    def update(stage: str, done: int, total: int) -> None:
        if not console.is_terminal and stage not in stages:
            console.print(stage, markup=False, highlight=False)
        stages.add(stage)
        bar.update(task, description=stage, completed=done, total=total, refresh=True)

    task = bar.add_task("building the program", total=1)
    with bar:
        yield update


def _show(outcomes: Sequence[search.Outcome], everything: bool) -> None:
    table = Table("kernel", "choice", box=None, pad_edge=False)
    for heading in ("time", "speed-up"):
        table.add_column(heading, justify="right")
    table.add_column("")
    for outcome in sorted(outcomes, key=lambda each: -each.trials[0].seconds):
        default = outcome.trials[0].seconds
        for trial in outcome.trials:
            if everything or trial is outcome.winner or "differ" in trial.rejected:
                seconds = trial.seconds if trial.times else 0
                figures = (
                    (f"{seconds * 1e3:.3f} ms", f"{default / seconds:.2f}x")
                    if seconds
                    else ("", "")
                )
                note = trial.rejected or "chosen" * (everything and trial is outcome.winner)
                table.add_row(
                    *map(Text, (outcome.kernels[0].name, str(trial.choice), *figures, note))
                )
    Console(width=None if sys.stdout.isatty() else 1000).print(table)
