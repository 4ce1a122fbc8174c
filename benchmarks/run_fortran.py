"""Time each kernel in fortran/ against its CUDA C++ twin in kernels/, and check both.

Usage: python benchmarks/run_fortran.py [--seconds S] [--rounds N] [--folder DIR] [KERNEL...]
The two take turns, and each time is the least of the rounds' medians.
"""

import argparse
import shutil
import statistics
import tempfile
from pathlib import Path
from string import Template

import numpy as np
from command_line import chosen, exit_after
from problems import BENCHMARKS, Output
from runtimes import HERE, HOSTS, Case, Polylift, commas, data_file, execute, polylift_command

_OPEN = "open (10, file='{}', access='stream'); {} (10) h{}; close (10)"


def build_fortran(case: Case) -> None:
    declarations, reads, writes, arguments = [], [], [], []
    for index, argument in enumerate(case.problem.arguments):
        arguments.append(f"d{index}")
        if isinstance(argument, int | float):
            kind = "integer" if isinstance(argument, int) else "real"
            declarations.append(f"{kind}, volatile :: d{index} = {argument!r}")
            continue
        shape = commas((argument.before if isinstance(argument, Output) else argument).shape[::-1])
        declarations += [f"real :: h{index}({shape})", f"real, device :: d{index}({shape})"]
        reads += [_OPEN.format(data_file(index), "read", index), f"d{index} = h{index}"]
        if isinstance(argument, Output):
            result = f"{data_file(index)}.result"
            writes += [f"h{index} = d{index}", _OPEN.format(result, "write", index)]
    name = case.source.stem
    host = Template((HOSTS / "fortran_host.cuf.in").read_text()).substitute(
        kernel=name,
        declarations="\n  ".join(declarations),
        reads="\n  ".join(reads),
        writes="\n  ".join(writes),
        arguments=", ".join(arguments),
        grid=commas((*case.problem.grid, 1, 1)[:3]),
        block=commas((*case.problem.block, 1, 1)[:3]),
    )
    (case.folder / "host.cuf").write_text(host)
    shutil.copy(HERE / "fortran" / f"{name}.cuf", case.folder)
    execute([*polylift_command(), "cc", "host.cuf", "-o", "fortran_host"], case.folder)


def median_seconds(case: Case, program: str, seconds: float) -> float:
    samples = execute([f"./{program}", str(seconds)], case.folder)
    case.check_results()
    return statistics.median(map(float, samples.split()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*")
    parser.add_argument("--seconds", type=float, default=0.5)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="where the programs are built and kept")
    options = parser.parse_args()
    known = {path.stem for path in (HERE / "fortran").glob("*.cuf")}
    names = chosen(parser, options.kernels, known, "kernel") or known
    print("| kernel | CUDA C++ (ms) | Fortran (ms) | ratio |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        for benchmark in (each for each in BENCHMARKS if each.name in names):
            source, problem = (
                HERE / "kernels" / f"{benchmark.name}.cu",
                benchmark.make(np.random.default_rng(0)),
            )
            case = Case.write(source, problem, (options.folder or Path(scratch)) / benchmark.name)
            Polylift().build(case)
            build_fortran(case)
            rounds = [
                [median_seconds(case, each, options.seconds) for each in ("host", "fortran_host")]
                for _ in range(options.rounds)
            ]
            cuda, fortran = np.min(rounds, axis=0) * 1000
            print(f"| {benchmark.name} | {cuda:.3f} | {fortran:.3f} | {fortran / cuda:.2f} |")


if __name__ == "__main__":
    exit_after(main)
