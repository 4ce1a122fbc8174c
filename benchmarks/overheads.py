"""Measure polylift's fixed costs: an empty launch, a small build, and a cached start."""

import argparse
import json
import secrets
import shutil
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from command_line import exit_after
from problems import Problem
from report import machine, table
from runtimes import (
    HERE,
    OURS,
    Case,
    Polylift,
    Runtime,
    add_peer_options,
    execute,
    find_peers,
    polylift_command,
    sample,
)

Times = dict[str, float]  # median seconds, by tool
PROGRAMS = HERE / "programs"
LAUNCHES_A_SAMPLE = 100


def launch_times(runtimes: list[Runtime], blocks: int, folder: Path, rounds: int) -> Times:
    case = Case.write(PROGRAMS / "empty.cu", Problem((blocks * 256,), (256,), []), folder)
    samples: dict[str, list[float]] = {runtime.name: [] for runtime in runtimes}
    for runtime in runtimes:
        runtime.build(case)
    for _ in range(rounds):
        for runtime in runtimes:
            samples[runtime.name] += sample(runtime, case, 0.2, LAUNCHES_A_SAMPLE)
    return {name: median(times) for name, times in samples.items()}


def wall_time(command: Sequence[str], folder: Path) -> float:
    start = time.perf_counter()
    execute(command, folder)
    return time.perf_counter() - start


def build_times(compilers: dict[str, list[str]], folder: Path, rounds: int) -> Times:
    """Each build has a new constant in both host and device code, so no cache holds it."""
    samples: dict[str, list[float]] = {name: [] for name in compilers}
    for _ in range(rounds + 1):
        flags = ["small.cu", "-O2", f"-DSEED={secrets.randbits(31)}u", "-o", "small"]
        for name, compiler in compilers.items():
            samples[name].append(wall_time([*compiler, *flags], folder))
    # The first build fills the runtime's cache and the system's file cache.
    return {name: median(times[1:]) for name, times in samples.items()}


def start_time(folder: Path, rounds: int) -> Times:
    """The program returns as soon as it starts, so this bounds the start from above."""
    command = [*polylift_command(), "run", "small.cu", "--", "0"]
    times = [wall_time(command, folder) for _ in range(rounds + 1)]
    return {OURS: median(times[1:])}


def measure(arguments: argparse.Namespace, folder: Path) -> dict[str, Times]:
    runtimes: list[Runtime] = [Polylift()]
    compilers = {OURS: [*polylift_command(), "cc"]}
    if not arguments.no_peers:
        runtimes += find_peers(arguments.peers, folder)
        if nvcc := shutil.which("nvcc"):
            compilers["nvcc"] = [nvcc]
        else:
            print("warning: nvcc is not on PATH, and is left out", file=sys.stderr)
    shutil.copy(PROGRAMS / "small.cu", folder)
    rounds = arguments.rounds
    return {
        "launch and wait, 1 empty block": launch_times(runtimes, 1, folder, rounds),
        "launch and wait, 64 empty blocks": launch_times(runtimes, 64, folder, rounds),
        "build a 100-line program": build_times(compilers, folder, rounds),
        "start a cached `polylift run`": start_time(folder, rounds),
    }


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.2f} µs" if seconds < 1e-2 else f"{seconds:.2f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_peer_options(parser)
    parser.add_argument("--rounds", type=int, default=5, help="repetitions (default: 5)")
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="print the seconds as JSON")
    formats.add_argument("--markdown", action="store_true", help="print the table as Markdown")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be positive")

    with tempfile.TemporaryDirectory(prefix="polylift-overheads-") as scratch:
        costs = measure(arguments, Path(scratch))
    if arguments.json:
        print(json.dumps({"machine": machine(), "seconds": costs}, indent=1))
        return
    tools = list(dict.fromkeys(tool for times in costs.values() for tool in times))
    rows = [
        [cost, *(duration(times[tool]) if tool in times else "-" for tool in tools)]
        for cost, times in costs.items()
    ]
    print(f"{table([['cost', *tools], *rows], 1, arguments.markdown)}\n\nMachine: {machine()}.")


if __name__ == "__main__":
    exit_after(main)
