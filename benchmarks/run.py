"""Time typical GPU kernels on polylift, from CUDA and OpenCL, and on two OpenCL runtimes."""

import argparse
import importlib.util
import json
import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

# BLAS threads keep spinning after a reference product, on the cores that are being timed.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import report
from command_line import chosen, exit_after
from fresh_problems import FRESH
from limits import Limits, blas_seconds
from problems import BENCHMARKS, Benchmark
from runtimes import (
    HERE,
    BenchmarkError,
    Case,
    Polylift,
    PolyliftOpenCL,
    Runtime,
    add_peer_options,
    find_peers,
    sample,
)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", action="append", metavar="NAME", help="kernels or families, split by commas")
    add("--fresh", action="store_true", help="run the kernels that nothing was tuned on")
    add_peer_options(parser)
    add("--options", default="", metavar="FLAGS", help="for polylift, as in --options='-O3 -g'")
    add("--rounds", type=int, default=3, help="processes a runtime and kernel (default: 3)")
    add("--seconds", type=float, default=0.25, help="time sampled in a round (default: 0.25)")
    add("--keep", type=Path, metavar="DIR", help="keep the sources, data and executables here")
    add("--plot", type=Path, default="build/benchmarks.svg", help="default: %(default)s")
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="print every sample as JSON")
    formats.add_argument("--markdown", action="store_true", help="print the table as Markdown")
    arguments = parser.parse_args()

    if arguments.rounds < 1 or not arguments.seconds > 0:
        parser.error("--rounds and --seconds must be positive")
    if not arguments.no_peers and not importlib.util.find_spec("matplotlib"):
        parser.error("the plot needs Matplotlib: pip install matplotlib")
    suite = FRESH if arguments.fresh else BENCHMARKS
    known = {name for benchmark in suite for name in (benchmark.name, benchmark.family)}
    wanted = chosen(parser, arguments.only or [], known, "kernel or family")
    arguments.benchmarks = [b for b in suite if not wanted or wanted & {b.name, b.family}]
    return arguments


def measure(
    benchmark: Benchmark,
    runtimes: list[Runtime],
    limits: Limits,
    folder: Path,
    rounds: int,
    seconds: float,
) -> report.Result:
    """Let the runtimes take turns, so that a slow spell of the machine falls on all of them."""
    problem = benchmark.make(np.random.default_rng(0))
    case = Case.write(next(HERE.glob(f"kernels/**/{benchmark.name}.cu")), problem, folder)
    result = report.Result(benchmark.name, benchmark.family)
    if problem.product_size:
        result.blas = min(blas_seconds(problem.product_size) for _ in range(rounds))
    for turn in range(rounds):
        for kind, least in limits.of(problem, seconds / 2).items():
            result.limits[kind] = min(least, result.limits.get(kind, least))
        for runtime in runtimes:
            if runtime.name in result.errors or (turn > 0 and result.far_behind(runtime.name)):
                continue
            try:
                if turn == 0:
                    runtime.build(case)
                    if isinstance(runtime, Polylift):
                        result.strategy = runtime.strategy(case)
                times = sample(runtime, case, seconds)
                result.samples.setdefault(runtime.name, []).extend(times)
            except BenchmarkError as error:
                result.errors[runtime.name] = str(error)
                print(f"error: {benchmark.name} on {runtime.name}: {error}", file=sys.stderr)
    return result


def main() -> int:
    arguments = parse_arguments()
    results = []
    with tempfile.TemporaryDirectory(prefix="polylift-benchmarks-") as scratch:
        root = Path(arguments.keep or scratch).resolve()
        root.mkdir(parents=True, exist_ok=True)
        options, limits = shlex.split(arguments.options), Limits.build(root)
        runtimes: list[Runtime] = [Polylift(options), PolyliftOpenCL(options)]
        if not arguments.no_peers:
            for peer in find_peers(arguments.peers, root):
                runtimes += [peer, peer.widened()]
        for number, benchmark in enumerate(arguments.benchmarks, 1):
            print(f"[{number}/{len(arguments.benchmarks)}] {benchmark.name}", file=sys.stderr)
            folder = root / benchmark.name
            results.append(
                measure(benchmark, runtimes, limits, folder, arguments.rounds, arguments.seconds)
            )
            if not arguments.keep:
                shutil.rmtree(folder)

    names = [runtime.name for runtime in runtimes]
    if arguments.json:
        print(json.dumps(report.as_json(results), indent=1))
    else:
        print(report.as_text(results, names, arguments.markdown))
    if not arguments.no_peers:
        report.plot(results, names, arguments.plot)
        print(f"The plot is {arguments.plot}", file=sys.stderr)
    return 1 if any(result.errors for result in results) else 0


if __name__ == "__main__":
    exit_after(main)
