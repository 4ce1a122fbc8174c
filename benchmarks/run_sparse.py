"""Time sparse kernels called from Python, beside SciPy, MKL and a plain OpenMP loop."""

import argparse
import json
import os
import time
from dataclasses import asdict, dataclass, field
from itertools import product
from statistics import geometric_mean, median
from typing import Any

import numpy as np
import scipy.sparse as sp
from command_line import chosen, exit_after
from report import machine, table
from runtimes import BenchmarkError
from sparse.matrices import FAMILIES
from sparse.peers import PEERS, Call, MklMatrix, Operands

import polylift.sparse

OURS = "polylift"
OPERATIONS = {  # the expression, and the tensors that are CSR
    "spmv": ("y(i) = A(i,j) * x(j)", "A"),
    "spmm": ("Y(i,k) = A(i,j) * X(j,k)", "A"),
    "sddmm": ("C(i,j) = A(i,j) * U(i,k) * V(j,k)", "AC"),
    "add": ("C(i,j) = A(i,j) + B(i,j)", "ABC"),
    "spgemm": ("C(i,j) = A(i,k) * B(k,j)", "ABC"),
}
ROWS = {"small": 8_000, "medium": 50_000, "large": 300_000}
# A product has many times the entries of its operands, so they have this many times fewer rows.
SPGEMM_SHRINK = {"stencil": 4, "uniform": 6, "power-law": 30}
SPIN_MILLISECONDS = 10  # of MKL's idle threads: longer than any gap between its calls
TURN_SECONDS = 0.06


@dataclass
class Result:
    operation: str
    matrix: str
    rows: int
    entries: int
    samples: dict[str, list[float]] = field(default_factory=dict)  # each turn's median, in seconds

    def speedup(self, without: str = "") -> float | None:
        peers = [min(times) for name, times in self.samples.items() if name not in (OURS, without)]
        return min(peers) / min(self.samples[OURS]) if peers else None


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "--only", default="", metavar="NAME", help="operations, matrices and sizes, split by commas"
    )
    add("--peers", default=",".join(PEERS), metavar="NAME", help="default: %(default)s")
    add("--width", type=int, default=32, help="of the dense matrices (default: 32)")
    add("--rounds", type=int, default=3, help="turns for each column and case (default: 3)")
    add("--tensors", action="store_true", help="pass Tensors, which are checked once, to polylift")
    add("--json", action="store_true", help="print every sample as JSON")
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.width) < 1:
        parser.error("--rounds and --width must be positive")

    only = chosen(parser, [arguments.only], [*OPERATIONS, *FAMILIES, *ROWS], "case")
    axes = (
        [name for name in axis if name in only] or axis for axis in (OPERATIONS, FAMILIES, ROWS)
    )
    peers = chosen(parser, [arguments.peers], PEERS, "peer")
    arguments.cases, arguments.peers = list(product(*axes)), [p for p in PEERS if p in peers]
    return arguments


def make_operands(operation: str, family: str, size: str, width: int) -> Operands:
    rng = np.random.default_rng(0)
    a = FAMILIES[family](ROWS[size] // (SPGEMM_SHRINK[family] if operation == "spgemm" else 1), rng)
    rows = a.shape[0]
    match operation:
        case "spmv":
            return {"A": a, "x": rng.random(rows)}
        case "spmm":
            return {"A": a, "X": rng.random((rows, width))}
        case "sddmm":
            return {"A": a, "U": rng.random((rows, width)), "V": rng.random((rows, width))}
        case "add":
            return {"A": a, "B": FAMILIES[family](rows, rng)}
    return {"A": a, "B": a.copy()}


def expected_result(operation: str, operands: Operands) -> Any:
    if operation != "sddmm":
        call = PEERS["SciPy"](operation, operands)
        assert call is not None
        return call()
    a, u, v = operands.values()
    rows, expected = a.tocoo().row, a.copy()
    for first in range(0, a.nnz, 1 << 12):
        part = slice(first, first + (1 << 12))
        expected.data[part] *= np.vecdot(u[rows[part]], v[a.indices[part]])
    return expected


def agrees(found: Any, expected: Any) -> bool:
    if isinstance(found, MklMatrix):
        found = found.to_scipy()
    if sp.issparse(found):
        if not all(
            np.array_equal(*(getattr(m, name) for m in (found, expected)))
            for name in ("indptr", "indices")
        ):
            return False
        found = found.data
    expected = expected.data if sp.issparse(expected) else expected
    return found.shape == expected.shape and np.allclose(found, expected, rtol=1e-11, atol=0)


def take_turn(call: Call) -> float:
    """The last column's threads fall asleep first, and an untimed call wakes this one's."""
    time.sleep(3 * SPIN_MILLISECONDS / 1000)
    call()
    times: list[float] = []
    end = time.perf_counter() + TURN_SECONDS
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return median(times)


def measure(case: tuple[str, str, str], arguments: argparse.Namespace) -> Result:
    operation, family, size = case
    operands = make_operands(operation, family, size, arguments.width)
    expression, compressed = OPERATIONS[operation]
    kernel = polylift.sparse.compile(expression, formats=dict.fromkeys(compressed, "csr"))
    given = {
        name: polylift.sparse.Tensor(value) if arguments.tensors and sp.issparse(value) else value
        for name, value in operands.items()
    }
    calls = {name: call for name in arguments.peers if (call := PEERS[name](operation, operands))}
    calls[OURS] = lambda: kernel(**given)
    expected = expected_result(operation, operands)
    for name, call in calls.items():
        if not agrees(call(), expected):
            raise BenchmarkError(f"{name}'s result is wrong for {' '.join(case)}")
    del expected
    result = Result(operation, family, operands["A"].shape[0], operands["A"].nnz)
    for _, (name, call) in product(range(arguments.rounds), calls.items()):
        result.samples.setdefault(name, []).append(take_turn(call))
    return result


def as_text(results: list[Result], columns: list[str]) -> str:
    rows = [["operation", "matrix", "rows", "entries", *columns, "speedup"]]
    for result in results:
        times = (result.samples.get(column) for column in columns)
        cells = [f"{min(each) * 1000:.3f}" if each else "" for each in times]
        sizes = f"{result.rows:,}", f"{result.entries:,}"
        speedup = f"{ratio:.2f}" if (ratio := result.speedup()) else ""
        rows.append([result.operation, result.matrix, *sizes, *cells, speedup])
    lines = [machine(), "Milliseconds a call; the speedup is over the fastest peer.", ""]
    summary = [["operation", "mean", "least", "mean, no inspector", "least, no inspector"]]
    for name in (*OPERATIONS, "all"):
        own, cells = [r for r in results if name in (r.operation, "all")], [name]
        for without in ("", "inspected"):
            found = [ratio for each in own if (ratio := each.speedup(without))]
            cells += [f"{f(found):.2f}" if found else "" for f in (geometric_mean, min)]
        summary += [cells] if own else []
    return "\n".join(
        [*lines, table(rows, 2, markdown=False), "", table(summary, 1, markdown=False)]
    )


def main() -> None:
    arguments = parse_arguments()
    os.environ["KMP_BLOCKTIME"] = str(SPIN_MILLISECONDS)
    # MKL would otherwise take one thread a core, where polylift takes one a hardware thread.
    threads = os.environ.get("POLYLIFT_NUM_THREADS") or str(len(os.sched_getaffinity(0)))
    for name, value in ("OMP_NUM_THREADS", threads), ("MKL_DYNAMIC", "false"):
        os.environ.setdefault(name, value)
    results = [measure(case, arguments) for case in arguments.cases]
    if arguments.json:
        print(json.dumps([asdict(r) | {"speedup": r.speedup()} for r in results], indent=1))
    else:
        print(as_text(results, [*arguments.peers, OURS]))


if __name__ == "__main__":
    exit_after(main)
