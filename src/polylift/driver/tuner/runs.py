"""Run a build of the program once, and read what runtime/profile.c measured."""

from __future__ import annotations

import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from polylift.driver.toolchain import scratch_folder

Effect = tuple[str, str]  # fingerprints of a launch's memory, before it and after


@dataclass
class Launches:
    """Those of one kernel, in order."""

    nanoseconds: list[int] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    any_coarsened: bool = False


@dataclass(frozen=True)
class Run:
    status: int | None  # negative for a signal; None if it was stopped for taking too long
    output: str
    errors: str
    seconds: float
    kernels: dict[str, Launches]


@dataclass(frozen=True)
class Runner:
    arguments: Sequence[str]  # with the program's name
    given: bytes  # its standard input

    def run(self, program: Path, limit: float | None = None) -> Run:
        with scratch_folder() as scratch:
            source, output, errors, profile = (scratch / n for n in ("in", "out", "err", "profile"))
            source.write_bytes(self.given)
            profile.touch()
            started = time.perf_counter()
            with source.open("rb") as stdin, output.open("wb") as out, errors.open("wb") as err:
                process = subprocess.Popen(
                    self.arguments,
                    executable=program,
                    stdin=stdin,
                    stdout=out,
                    stderr=err,
                    env={**os.environ, "POLYLIFT_PROFILE": str(profile)},
                    process_group=0,
                )
            try:
                status: int | None = process.wait(limit)
            except subprocess.TimeoutExpired:
                status = None
            finally:
                if process.poll() is None:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
                    process.wait()
            seconds = time.perf_counter() - started
            texts = [path.read_text(errors="replace") for path in (output, errors, profile)]
        return Run(status, texts[0], texts[1], seconds, _read_profile(texts[2]))


def standard_input() -> bytes:
    """What is piped or redirected into this command, so that every run can be given it."""
    if sys.stdin is None or sys.stdin.isatty() or not select.select([sys.stdin], [], [], 0)[0]:
        return b""
    return sys.stdin.buffer.read()


def _read_profile(text: str) -> dict[str, Launches]:
    kernels: dict[str, Launches] = {}
    for line in text.split("\n")[:-1]:
        symbol, nanoseconds, coarsened, before, after = line.rsplit(" ", 4)
        launches = kernels.get(symbol) or kernels.setdefault(symbol, Launches())
        launches.nanoseconds.append(int(nanoseconds))
        launches.any_coarsened |= coarsened == "1"
        if before != "0":
            launches.effects.append((before, after))
    return kernels
