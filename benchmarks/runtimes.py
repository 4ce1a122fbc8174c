"""Build a problem's host program for polylift or an OpenCL peer, run it, and check its results.

Each run is a process of its own, so no other runtime's threads are spinning while it is timed.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template

from problems import Output, Problem
from twin import opencl_twin, widen_indices

HERE = Path(__file__).resolve().parent
HOSTS = HERE / "hosts"
OURS = "polylift"
OURS_FROM_OPENCL = "polylift/cl"
PEER_FOLDERS = {"PoCL": "pocl", "Intel": "intel"}
TIMEOUT_SECONDS = 300


class BenchmarkError(Exception):
    """A build or a run failed, or gave a wrong answer."""


def execute(command: Sequence[str | Path], folder: Path, **environment: str) -> str:
    """Run a command in a folder and return its output."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(
            words,
            cwd=folder,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BenchmarkError(str(error)) from error
    if done.returncode:
        raise BenchmarkError(f"{shlex.join(words)}: status {done.returncode}\n{done.stderr}")
    return done.stdout


def polylift_command() -> list[str]:
    """The installed script where there is one, since that is what users start."""
    script = Path(sys.executable).with_name("polylift")
    return [str(script)] if script.exists() else [sys.executable, "-m", "polylift"]


@dataclass(frozen=True)
class Case:
    """A kernel, its problem, and the folder that holds its source and data."""

    source: Path
    problem: Problem

    @staticmethod
    def write(source: Path, problem: Problem, folder: Path) -> "Case":
        folder.mkdir(parents=True, exist_ok=True)
        for index, argument in enumerate(problem.arguments):
            if not isinstance(argument, int | float):
                array = argument.before if isinstance(argument, Output) else argument
                array.tofile(folder / data_file(index))
        return Case(Path(shutil.copy(source, folder)), problem)

    @property
    def folder(self) -> Path:
        return self.source.parent

    def check_results(self) -> None:
        for index, argument in enumerate(self.problem.arguments):
            if isinstance(argument, Output):
                path = self.folder / f"{data_file(index)}.result"
                raw = path.read_bytes()
                path.unlink()  # or the next runtime could pass on this one's answer
                if mismatch := argument.mismatch(raw):
                    raise BenchmarkError(f"wrong result in argument {index}: {mismatch}")


def data_file(index: int) -> str:
    return f"argument{index}.bin"


def commas(sizes: tuple[int, ...]) -> str:
    return ",".join(map(str, sizes))


@dataclass(frozen=True)
class Polylift:
    options: Sequence[str] = ()
    name: str = OURS

    def build(self, case: Case) -> None:
        buffers: list[str] = []
        arguments: list[str] = []
        for index, argument in enumerate(case.problem.arguments):
            if isinstance(argument, int | float):
                arguments.append(f"opaque<{type(argument).__name__}>({argument!r})")
            else:
                arguments.append(f"Pointer{{{len(buffers)}}}")
                is_output = str(isinstance(argument, Output)).lower()
                buffers.append(f'{{"{data_file(index)}", {is_output}}}, ')
        host = Template((HOSTS / "cuda_host.cu.in").read_text()).substitute(
            kernel=case.source.stem,
            buffers="".join(buffers),
            grid=", ".join(f"opaque({blocks})" for blocks in case.problem.grid),
            block=commas(case.problem.block),
            arguments=", ".join(arguments),
        )
        (case.folder / "host.cu").write_text(host)
        shutil.copy(HOSTS / "harness.h", case.folder)
        execute([*polylift_command(), "cc", "host.cu", "-o", "host", *self.options], case.folder)

    def strategy(self, case: Case) -> str:
        command = [*polylift_command(), "explain", "host.cu", "--format=json", *self.options]
        entries = json.loads(execute(command, case.folder))
        kernels = [entry for entry in entries if case.source.stem in entry["function"]]
        return "/".join(sorted({entry["strategy"] for entry in kernels}))

    def run(self, case: Case, seconds: float, batch: int) -> str:
        return execute(["./host", str(seconds), str(batch)], case.folder)


def launch_words(case: Case, seconds: float, batch: int) -> list[str]:
    """What a host for OpenCL kernels takes after the source."""
    problem = case.problem
    words = [case.source.stem, commas(problem.grid), commas(problem.block)]
    words += [str(seconds), str(batch)]
    for index, argument in enumerate(problem.arguments):
        if isinstance(argument, int | float):
            words.append(f"{type(argument).__name__}:{argument!r}")
        else:
            words.append(f"{'out' if isinstance(argument, Output) else 'in'}:{data_file(index)}")
    return words


@dataclass(frozen=True)
class PolyliftOpenCL:
    """The peers' own source, launched from Python."""

    options: Sequence[str] = ()
    name: str = OURS_FROM_OPENCL

    def build(self, case: Case) -> None:
        twin = opencl_twin(case.source.read_text(), case.problem.block)
        case.source.with_suffix(".cl").write_text(twin)

    def run(self, case: Case, seconds: float, batch: int) -> str:
        host = str(HOSTS / "python_host.py")
        command = [sys.executable, host, case.source.with_suffix(".cl").name]
        command += [*launch_words(case, seconds, batch), "--", *self.options]
        return execute(command, case.folder)


@dataclass(frozen=True)
class Peer:
    name: str
    prefix: Path
    host: Path
    wide: bool = False

    def widened(self) -> "Peer":
        """The same runtime, on twins with 64-bit indices."""
        return Peer(f"{self.name}/64", self.prefix, self.host, wide=True)

    def twin_file(self, case: Case) -> Path:
        return case.source.with_suffix(".wide.cl" if self.wide else ".cl")

    def build(self, case: Case) -> None:
        twin = opencl_twin(case.source.read_text(), case.problem.block)
        self.twin_file(case).write_text(widen_indices(twin) if self.wide else twin)

    def run(self, case: Case, seconds: float, batch: int) -> str:
        return execute(
            [self.host, self.twin_file(case).name, *launch_words(case, seconds, batch)],
            case.folder,
            OCL_ICD_VENDORS=str(self.prefix / "etc/OpenCL/vendors"),
            LD_LIBRARY_PATH=f"{self.prefix}/lib:{self.prefix}/lib/intel-ocl-cpu",
        )


Runtime = Polylift | PolyliftOpenCL | Peer


def sample(runtime: Runtime, case: Case, seconds: float, batch: int = 1) -> list[float]:
    """Start one process, check its answer, and return the seconds that its launches took."""
    output = runtime.run(case, seconds, batch)
    case.check_results()
    return [float(line) for line in output.split()]


def add_peer_options(parser: argparse.ArgumentParser) -> None:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser.add_argument(
        "--peers",
        type=Path,
        metavar="PREFIX",
        default=os.environ.get("POLYLIFT_PEERS") or cache / "polylift-peers",
        help="where install-peers put the peers (default: %(default)s)",
    )
    parser.add_argument("--no-peers", action="store_true", help="measure polylift alone")


def find_peers(root: Path, folder: Path) -> list[Peer]:
    """Return the peers installed under `root`, after building their host program in `folder`."""
    prefixes = {name: root.resolve() / child for name, child in PEER_FOLDERS.items()}
    installed = {name: prefix for name, prefix in prefixes.items() if prefix.is_dir()}
    if not installed:
        raise BenchmarkError(
            f"no peers in {root}: run benchmarks/install-peers, or pass --peers or --no-peers"
        )
    for name in prefixes.keys() - installed.keys():
        print(f"warning: {name} is not in {root}, and is left out", file=sys.stderr)
    first, host = next(iter(installed.values())), folder / "opencl_host"
    flags = ["-O2", "-Wall", "-Wextra", f"-I{first}/include", f"-L{first}/lib", "-lOpenCL"]
    execute([os.environ.get("CC", "cc"), HOSTS / "opencl_host.c", "-o", host, *flags], folder)
    return [Peer(name, prefix, host) for name, prefix in installed.items()]
