"""The tools of one build: clang, the processor that it builds for, and the cache."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from polylift.diagnostics import CompileError
from polylift.driver.cache import Cache
from polylift.driver.dependencies import (
    SEARCH_PATH_VARIABLES,
    Dependencies,
    digest,
    folder_fingerprint,
    status,
)
from polylift.driver.options import UsageError
from polylift.frontend.cccl import cccl_folder
from polylift.frontend.clang import (
    LLVM_VERSION,
    Clang,
    Outcome,
    embedded_tool,
    find_clang,
    run_tool,
)

TRIPLES = {"x86_64": "x86_64-linux-gnu", "aarch64": "aarch64-linux-gnu"}

# The variables that change what clang or the linker produce.
_VARIABLES = (*SEARCH_PATH_VARIABLES, "LIBRARY_PATH", "SOURCE_DATE_EPOCH", "CCC_OVERRIDE_OPTIONS")
_PROCESSOR_FIELDS = ("vendor_id", "cpu family", "model", "flags", "Features", "CPU part")


@dataclass(frozen=True)
class Processor:
    triple: str
    name: str  # LLVM's
    features: str
    flag: str  # that selects it in clang


@dataclass(frozen=True)
class Toolchain:
    clang: Clang
    processor: Processor
    cache: Cache
    identity: str  # of the tools and the environment; part of every cache key
    verbose: bool = False

    @staticmethod
    def find(march: str | None = None, verbose: bool = False) -> Toolchain:
        program, store = find_clang(), Cache.open()
        tools = [(path, status(path)) for path in (program[0], embedded_tool("ld.lld")[0])]
        # clang takes the C++ library of the newest gcc that is installed.
        libraries = sorted(Path("/usr/lib").glob("gcc*/*/*"))
        identity = digest(tools, libraries, [os.environ.get(name) for name in _VARIABLES])
        name = march or "native"
        key = digest("processor", identity, name, _this_processor(), status(__file__))
        entry = store.lookup(key) or store.store(key, b"", Dependencies(), _describe(program, name))
        processor: Processor = entry.details
        clang = Clang(program, processor.triple)
        return Toolchain(clang, processor, store, digest(identity, processor.triple), verbose)

    @property
    def machine_clang(self) -> Clang:
        """Device code is the same on every architecture, and this one's headers are installed."""
        return Clang(self.clang.program, machine_triple())

    def check_runs_here(self, march: str | None) -> None:
        if self.processor.triple != machine_triple():
            raise UsageError(f"this machine cannot run code for {march}")

    def run(self, command: Sequence[str]) -> Outcome:
        if self.verbose:
            print(shlex.join(command), file=sys.stderr)
        return run_tool(command)


def machine_triple() -> str:
    system = os.uname()
    if system.sysname != "Linux" or system.machine not in TRIPLES:
        raise CompileError.at(
            None,
            f"{system.sysname} on {system.machine} is not supported",
            "polylift runs on Linux, on x86-64 and AArch64",
        )
    return TRIPLES[system.machine]


@cache
def compiler_fingerprint() -> str:
    """Changes with polylift's own files and with the libraries that generate its code."""
    from importlib.util import find_spec

    specs = [find_spec(name) for name in ("xdsl", "llvmlite", "islpy")]
    libraries = [status(spec.origin) for spec in specs if spec and spec.origin]
    return digest(folder_fingerprint(Path(__file__).parent.parent), libraries, cccl_folder())


@contextmanager
def scratch_folder() -> Iterator[Path]:
    import tempfile

    with tempfile.TemporaryDirectory(prefix="polylift-") as folder:
        yield Path(folder)


def _this_processor() -> list[str]:
    """Tells the machines apart that share a cache, without starting clang."""
    try:
        with Path("/proc/cpuinfo").open() as file:
            first = file.read(8192).partition("\n\n")[0]
    except OSError:
        return [os.uname().nodename]
    return [line for line in first.splitlines() if line.startswith(_PROCESSOR_FIELDS)]


def _describe(program: tuple[str, ...], name: str) -> Processor:
    """Ask clang about a processor: of this machine's architecture, or else of the other."""
    version = re.search(rb"clang version (\d+)", run_tool([*program, "--version"]).output)
    if not version or int(version[1]) != LLVM_VERSION:
        raise CompileError.at(
            None, f"{program[0]} is not clang {LLVM_VERSION}", "set POLYLIFT_CLANG=embedded"
        )
    known = ""
    with scratch_folder() as scratch:
        probe = scratch / "probe.c"
        probe.write_text("void probe(void) {}\n")
        for triple in dict.fromkeys([machine_triple(), *TRIPLES.values()]):
            by_cpu = triple.startswith("aarch64") and not name.startswith("armv")
            flag = f"-mcpu={name}" if by_cpu else f"-march={name}"
            command = Clang(program, triple).command(flag, "-S", "-emit-llvm", "-o-", str(probe))
            outcome = run_tool(command)
            if name and outcome.succeeded:
                attributes = dict(re.findall(r'"target-(\w+)"="(.*?)"', outcome.output.decode()))
                return Processor(triple, attributes["cpu"], attributes["features"], flag)
            known += "".join(re.findall(r"\nnote: valid .*", outcome.messages))
    raise UsageError(f"unknown processor '{name}' in -march{known}")
