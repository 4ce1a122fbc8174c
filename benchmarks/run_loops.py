"""Time plain C loop programs built by clang, by Polly and by polylift."""

import argparse
import json
import shlex
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import geometric_mean

from command_line import chosen, exit_after
from loops.compilers import Built, Compiler, Polylift, compare, compilers, prepare
from loops.programs import PROGRAMS, Program
from report import machine, table
from runtimes import BenchmarkError

BASELINE, HEADLINE = "clang", "parallel"
PEERS = (BASELINE, "polly", "polly-parallel")


@dataclass
class Result:
    program: str
    family: str
    samples: dict[str, list[float]] = field(default_factory=dict)  # seconds, by column
    builds: dict[str, float] = field(default_factory=dict)  # seconds, for polylift's columns
    unchanged: list[str] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)

    def best(self, column: str) -> float | None:
        return None if column in self.errors else min(self.samples.get(column, []), default=None)

    def speedup(self, column: str, over: tuple[str, ...] = (BASELINE,)) -> float | None:
        ours, theirs = self.best(column), [time for name in over if (time := self.best(name))]
        return min(theirs) / ours if ours and theirs else None


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", action="append", metavar="NAME", help="programs or families, split by commas")
    add("--columns", metavar="NAME", help="split by commas; clang always runs (default: all)")
    add("--options", default="", metavar="FLAGS", help="for polylift, as in --options=--fusion=max")
    add("--rounds", type=int, default=3, help="processes a column and program (default: 3)")
    add("--folder", type=Path, default="build/loops", help="for executables (default: %(default)s)")
    add("--json", action="store_true", help="print every sample as JSON")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be positive")

    known = {name for program in PROGRAMS for name in (program.name, program.family)}
    wanted = chosen(parser, arguments.only or [], known, "program or family") or known
    arguments.programs = [p for p in PROGRAMS if wanted & {p.name, p.family}]
    columns = compilers(shlex.split(arguments.options))
    known = {column.name for column in columns}
    wanted = chosen(parser, [arguments.columns or ""], known, "column") or known
    arguments.compilers = [c for c in columns if c.name in wanted | {BASELINE}]
    return arguments


def measure(program: Program, columns: list[Compiler], root: Path, rounds: int) -> Result:
    """Let the columns take turns, so that a slow spell of the machine falls on all of them."""
    folder, result = prepare(program, root), Result(program.name, program.family)
    built: dict[str, Built] = {}
    accepted: dict[str, str] = {}  # each column's hash, once it is known to be right

    def sample(compiler: Compiler) -> None:
        name, is_ours = compiler.name, isinstance(compiler, Polylift)
        if name not in built:
            built[name] = compiler.build(program, folder)
            result.unchanged += [name] * built[name].is_unchanged
            if is_ours:
                result.builds[name] = built[name].seconds
        seconds, digest = built[name].run()
        if digest not in (accepted.setdefault(BASELINE, digest), accepted.get(name)):
            compare(program, built[BASELINE], built[name], exactly=is_ours)
            accepted[name] = digest
        result.samples.setdefault(name, []).append(seconds)

    for _ in range(rounds):
        for compiler in columns:
            name = compiler.name
            is_far_behind = name in PEERS and (result.speedup(name) or 1) < 0.5
            if name in result.errors or is_far_behind:
                continue
            try:
                sample(compiler)
            except BenchmarkError as error:
                if name == BASELINE:
                    raise
                result.errors[name] = str(error)
                print(f"error: {program.name} with {name}: {error}", file=sys.stderr)
    return result


def as_text(results: list[Result], columns: list[str]) -> str:
    def cell(ratio: float | None, is_unchanged: bool = False) -> str:
        return f"{'† ' * is_unchanged}{ratio:.2f}" if ratio else "FAILED"

    ratios = {name: [r.speedup(name) for r in results] for name in columns if name != BASELINE}
    if {HEADLINE, *PEERS} <= set(columns):
        ratios["parallel / best peer"] = [r.speedup(HEADLINE, PEERS) for r in results]
    builds = [max(result.builds.values(), default=0) for result in results]

    rows = [["program", "family", "clang ms", *ratios, "build s"]]
    for row, result in enumerate(results):
        cells = [cell(each[row], name in result.unchanged) for name, each in ratios.items()]
        milliseconds = f"{min(result.samples[BASELINE]) * 1e3:.0f}"
        rows.append([result.program, result.family, milliseconds, *cells, f"{builds[row]:.1f}"])
    # A column with a failure has no figure: leaving a program out could improve it.
    whole = [[r for r in each if r] if all(each) else [] for each in ratios.values()]
    means = [cell(geometric_mean(each) if each else None) for each in whole]
    worst = [cell(min(each, default=None)) for each in whole]
    rows.append(["geometric mean", "", "", *means, ""])
    rows.append(["worst", "", "", *worst, f"{max(builds):.1f}"])
    if not any(builds):
        rows = [row[:-1] for row in rows]

    notes = [f"Machine: {machine()}. Ratios are speed-ups over clang -O3 -march=native."]
    if any(result.unchanged for result in results):
        notes.append("† Polly left the program as it was.")
    return "\n".join([table(rows, 2, markdown=True), "", *notes])


def main() -> int:
    arguments = parse_arguments()
    root, results = arguments.folder.resolve(), []
    for number, program in enumerate(arguments.programs, 1):
        print(f"[{number}/{len(arguments.programs)}] {program.name}", file=sys.stderr)
        results.append(measure(program, arguments.compilers, root, arguments.rounds))
    if arguments.json:
        print(json.dumps({"machine": machine(), "programs": list(map(asdict, results))}, indent=1))
    else:
        print(as_text(results, [compiler.name for compiler in arguments.compilers]))
    return 1 if any(result.errors for result in results) else 0


if __name__ == "__main__":
    exit_after(main)
