"""Build a loop program with clang, Polly or polylift, run it, and check its arrays."""

import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from report import machine
from runtimes import BenchmarkError, execute, polylift_command

from loops.programs import HERE, Program

CLANG = "clang-22"
OPTIMISE = ("-O3", "-march=native")
CONTRACT = "-ffp-contract=on"  # clang's default, but not polylift's
POLLY = ("-mllvm", "-polly", "-mllvm", "-polly-vectorizer=stripmine")
DTYPES = {"float": "f4", "double": "f8", "int": "i4", "long": "i8"}
TOLERANCES = {"float": 1e-5, "double": 1e-12, "int": 0, "long": 0}


@dataclass(frozen=True)
class Built:
    executable: Path
    is_unchanged: bool = False  # the loop optimiser left every nest alone
    seconds: float = 0

    def run(self, *arguments: str | Path) -> tuple[float, str]:
        """The kernel's seconds, and the hash of its arrays."""
        seconds, digest = execute([self.executable, *arguments], self.executable.parent).split()
        return float(seconds), digest


@cache
def clang_version() -> str:
    if not shutil.which(CLANG):
        raise BenchmarkError(f"{CLANG} is not on PATH: apt install {CLANG} libpolly-22-dev")
    return execute([CLANG, "--version"], HERE)


def prepare(program: Program, root: Path) -> Path:
    """The program's folder, with harness.o and caller.o. Its name covers all that they rest on."""
    sources = [program.source, HERE / "harness.c", HERE / "harness.h"]
    texts = [clang_version(), machine(), program.caller(), *(s.read_text() for s in sources)]
    folder = root / f"{program.name}-{_digest(texts)}"
    if not (folder / "caller.o").exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "caller.c").write_text(program.caller())
        flags = ["-O2", "-Wall", "-Wextra", f"-I{HERE}"]
        execute([CLANG, *flags, "-c", str(HERE / "harness.c"), "caller.c"], folder)
    return folder


def _digest(texts: Sequence[str]) -> str:
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Clang:
    name: str
    flags: Sequence[str] = ()
    libraries: Sequence[str] = ()

    def build(self, program: Program, folder: Path) -> Built:
        flags = [*OPTIMISE, *self.flags]
        # Polly can take a minute, so its output outlasts a change of sizes or of the harness.
        key = _digest([clang_version(), machine(), program.source.read_text(), *flags])
        assembly = folder.parent / f"{program.name}-{key}.s"
        if not assembly.exists():
            # The names of blocks stay as comments, and show whether Polly wrote any.
            output = ["-S", "-fno-discard-value-names", "-o", str(assembly)]
            execute([CLANG, *flags, program.source, *output], folder)
        executable = folder / f"{self.name}-{key}"
        if not executable.exists():
            inputs = [str(assembly), "harness.o", "caller.o", "-lm", *self.libraries]
            execute([CLANG, *inputs, "-o", executable], folder)
        return Built(executable, "-polly" in flags and "%polly." not in assembly.read_text())


@dataclass(frozen=True)
class Polylift:
    name: str
    flags: Sequence[str]

    def build(self, program: Program, folder: Path) -> Built:
        command = [*polylift_command(), "cc", *OPTIMISE, CONTRACT, *self.flags]
        kernel = f"{self.name}.o"
        with tempfile.TemporaryDirectory() as empty:
            start = time.perf_counter()
            execute(
                [*command, "-c", program.source, "-o", kernel], folder, POLYLIFT_CACHE_DIR=empty
            )
            seconds = time.perf_counter() - start
        execute([*command, kernel, "harness.o", "caller.o", "-lm", "-o", self.name], folder)
        return Built(folder / self.name, seconds=seconds)


Compiler = Clang | Polylift


def compilers(options: Sequence[str]) -> list[Compiler]:
    """The first is the baseline. `options` go to polylift."""
    return [
        Clang("clang"),
        Clang("polly", POLLY),
        Clang("polly-parallel", [*POLLY, "-mllvm", "-polly-parallel"], ["-lgomp"]),
        Polylift("polyhedral", ["--polyhedral", *options]),
        Polylift("parallel", ["--parallel", *options]),
    ]


def compare(program: Program, expected: Built, actual: Built, exactly: bool) -> None:
    """Run both again, since their hashes differ, and raise unless the difference is rounding."""
    with tempfile.TemporaryDirectory() as scratch:
        paths = [os.path.join(scratch, name) for name in ("expected", "actual")]
        expected.run(paths[0])
        actual.run(paths[1])
        offset = 0
        for number, array in enumerate(program.arrays):
            want, got = (
                np.fromfile(p, DTYPES[array.element], array.count, offset=offset) for p in paths
            )
            offset += want.nbytes
            allowed = 0 if exactly else TOLERANCES[array.element] * np.abs(want).max()
            if (wrong := np.flatnonzero(~(np.abs(got - want) <= allowed))).size:
                raise BenchmarkError(
                    f"{wrong.size} wrong elements in array {number}: "
                    f"[{wrong[0]}] is {got[wrong[0]]}, not {want[wrong[0]]}"
                )
    if exactly:
        raise BenchmarkError(
            "the arrays differ from clang's in the sign of a zero, or in some runs"
        )
