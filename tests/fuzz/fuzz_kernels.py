"""Compare random kernels with their host twins, and shrink each one that fails.

A seed makes one program, and takes one of the configurations in turn. A kernel that fails is
written alone to a file, without the statements that its failure does not need.
"""

import argparse
import os
import platform
import re
import resource
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from functools import partial
from importlib import import_module
from itertools import count, islice
from pathlib import Path

sys.path += [str(Path(__file__).resolve().parents[1] / folder) for folder in (".", "opencl")]

import forking
from fuzz_loops import seed_range
from generator import Kernel, program
from idioms import IDIOMS

from polylift.backend import primitives
from polylift.cpu.simd.streaming import Streaming
from polylift.diagnostics import CompileError, InternalError
from polylift.driver import worker
from polylift.driver.build import Build
from polylift.driver.flags import parse
from polylift.ir.target import CpuTarget

_IS_X86 = platform.machine() == "x86_64"
_AS_IF_AVX512 = "-DAS_IF_AVX512"
_DRIVER_OPTIMISES = "-DDRIVER_OPTIMISES"  # as it does for users; the tests have it build quickly
_ALWAYS_STREAMS = "-DALWAYS_STREAMS"
CONFIGURATIONS = {
    "default": "",
    "simd": "--cpu-strategy=simd",
    "haswell": "--cpu-strategy=simd" + " -march=haswell" * _IS_X86,
    "sse2": "--cpu-strategy=simd" + " -march=x86-64" * _IS_X86,
    "masks": f"-march=haswell {_AS_IF_AVX512}" * _IS_X86,
    "streams": _ALWAYS_STREAMS,
    "scalar": "--cpu-strategy=scalar",
    "fibers": "--cpu-strategy=fibers",
    "coarse": "--coarsen-blocks={blocks} --coarsen-threads={threads}",
    "spirv": "--target=spirv64",
    "spirv-optimised": f"--target=spirv64 {_DRIVER_OPTIMISES}",
    "spirv-coarse": "--target=spirv64 --coarsen-blocks={blocks} --coarsen-threads={threads}",
}
ROTATION = (
    *("simd", "sse2", "haswell", "coarse", "scalar", "spirv-coarse", "fibers", "masks"),
    *("default", "simd", "default", "masks", "default", "spirv", "default"),
)
_FACTORS = ((2, 2), (1, 4), (3, 1), (2, 3), (1, 2), (3, 8), (4, 1))
_MOST_CPU_SECONDS = 200
_HANG_SECONDS = 120


def flags_of(configuration, seed):
    blocks, threads = _FACTORS[seed // len(ROTATION) % len(_FACTORS)]
    return CONFIGURATIONS[configuration].format(blocks=blocks, threads=threads).split()


def serve(flags):
    """The device compiler. It can make AVX-512's choices, and have LLVM carry them out in AVX2."""
    resource.setrlimit(resource.RLIMIT_CPU, (_MOST_CPU_SECONDS, _MOST_CPU_SECONDS))
    if _AS_IF_AVX512 in flags:
        permute, narrow = primitives.permute, argparse.Namespace(lanes=8)
        primitives.permute = lambda code, values, sources, _: permute(code, values, sources, narrow)
        CpuTarget.has_masks = True
    if _ALWAYS_STREAMS in flags:  # as if no launch fitted in the cache
        limit = Streaming._limit
        Streaming._limit = lambda self: self._b.both(limit(self), 0)
    worker.serve(eager=False)


def environment_for(flags):
    if "--target=spirv64" not in flags:
        return os.environ
    from three_ways import QUICK_PEER, driver_environment

    settings = driver_environment(QUICK_PEER, optimising=_DRIVER_OPTIMISES in flags)
    return os.environ | {name: str(text) for name, text in settings.items()}


def attempt(kernels, flags, remarks):
    with tempfile.TemporaryDirectory(prefix="polylift-fuzz-") as scratch:
        (path := Path(scratch, "random.cu")).write_text(program(kernels))
        return run(path, flags, remarks)


def run(path, flags, remarks):
    """What went wrong, if anything. Counts the kernels that get each remark."""
    worker.adopt(forking.Fork(partial(serve, flags)))
    try:
        build = Build(parse([str(path.absolute()), "-w", *flags]))
        executable, reports = build.executable(), build.units[0].compile("obj").kernels
    except (CompileError, InternalError) as error:
        return f"{error.__cause__ or ''}{error}"
    finally:
        worker.stop_idle_compilers()
    remarks.update(name for each in reports for name in {remark.id for remark in each.remarks})
    try:
        done = subprocess.run(
            [executable],
            capture_output=True,
            text=True,
            env=environment_for(flags),
            timeout=_HANG_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return "the program hangs"
    return "" if done.stdout == "ok\n" else f"{done.stdout}{done.stderr}status {done.returncode}"


def kernel(name, flags, omitted=frozenset()):
    allow_warps = "--cpu-strategy=scalar" not in flags
    return Kernel(name, allow_warps, allow_warps and "--cpu-strategy=simd" not in flags, omitted)


def failures(names, flags, remarks):
    """The kernels that fail, each with its evidence. A crash does not say which it was."""
    evidence = attempt([kernel(name, flags) for name in names], flags, remarks)
    if refused := re.search(r"(kernel_\w+)' cannot take the \w+ strategy", evidence):
        others = [name for name in names if name != refused[1]]
        remarks["refused"] += 1
        return failures(others, flags, remarks) if others else {}
    if not evidence or len(names) == 1:
        return {names[0]: evidence} if evidence else {}
    if evidence.endswith("status 1"):
        lines = {name: re.findall(rf".*\b{name}\b.*", evidence) for name in names}
        if found := {name: "\n".join(own) for name, own in lines.items() if own}:
            return found
    half = len(names) // 2
    found = failures(names[:half], flags, Counter()) | failures(names[half:], flags, Counter())
    return found or {names[0]: f"only with the others:\n{evidence}"}


def shrink(name, flags):
    """The statements that can go. A statement is tried before those inside it."""
    omitted, needed = set(), set()
    while True:
        (current := kernel(name, flags, omitted)).text()
        number = next((each for each in current.kept if each not in needed), None)
        if number is None:
            return omitted
        still_fails = attempt([kernel(name, flags, omitted | {number})], flags, Counter())
        (omitted if still_fails else needed).add(number)


def save(name, seed, configuration, evidence, arguments):
    flags = flags_of(configuration, seed)
    omitted = set() if arguments.no_shrink else shrink(name, flags)
    path = arguments.output.absolute() / f"{name}-{configuration}.cu"
    again = [__file__, str(seed), f"--configuration={configuration}", f"--program={path}"]
    notes = [f"python {shlex.join(again)}", *evidence.splitlines()[-8:]]
    path.parent.mkdir(parents=True, exist_ok=True)
    text = program([kernel(name, flags, omitted)])
    path.write_text("".join(f"// {note}\n" for note in notes) + text)
    print(f"FAILED {path}", *notes[1:], sep="\n  ")


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("seeds", type=seed_range, help="a seed, or FIRST-LAST")
    add("--kernels", type=int, default=20, help="in a program (default: 20)")
    add("--idiom", choices=IDIOMS, nargs="+", help="take only the kernels built around these")
    add("--calls", action="store_true", help="take only the kernels that may call functions")
    add("--program", type=Path, help="run this file in place of random kernels")
    add("--configuration", choices=CONFIGURATIONS, help="use this one for every seed")
    add("--output", type=Path, default="build/fuzz", help="for failures (default: %(default)s)")
    add("--no-shrink", action="store_true", help="write a kernel that fails as it is")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    for name in ("pipeline", "gpu_pipeline", "spirv_pipeline"):
        import_module(f"polylift.driver.{name}")
    failed = 0
    for seed in arguments.seeds:
        configuration = arguments.configuration or ROTATION[seed % len(ROTATION)]
        flags, own = flags_of(configuration, seed), Counter()
        if arguments.program:
            return run(arguments.program, flags, own) or 0
        kernels = (kernel(f"kernel_{seed}_{i}", flags) for i in count())
        kernels = (each for each in kernels if not arguments.idiom or each.idiom in arguments.idiom)
        names = (each.name for each in kernels if each.calls or not arguments.calls)
        found = failures(list(islice(names, arguments.kernels)), flags, own)
        for name, evidence in found.items():
            save(name, seed, configuration, evidence, arguments)
        failed += len(found)
        counts = " ".join(f"{name}={number}" for name, number in sorted(own.items()))
        print(f"seed {seed}, {configuration}: {len(found)} failed; {counts}", flush=True)
    print(f"{failed} of {len(arguments.seeds) * arguments.kernels} kernels failed")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
