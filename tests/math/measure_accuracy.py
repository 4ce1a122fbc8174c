"""Print the table of errors in docs/math.md, over every target that this machine can run.

python tests/math/measure_accuracy.py [ROUNDS [FUNCTION ...]]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from math_builds import TARGETS, Build
from math_references import FUNCTIONS, inputs, reference, ulp_errors


def largest_error(builds, name, dtype, rounds):
    largest = 0
    for seed in range(rounds):
        arguments = inputs(name, dtype, 20_000, seed)
        exact = reference(name, arguments)
        for build in builds:
            largest = max(largest, ulp_errors(build(name, *arguments), exact).max())
    return largest


def main(rounds="5", *names):
    with tempfile.TemporaryDirectory() as folder, np.errstate(all="ignore"):
        builds = [Build(target, Path(folder)) for target in TARGETS if target.runs_here()]
        for name in names or FUNCTIONS:
            function = FUNCTIONS[name]
            single, double = (
                largest_error(builds, name, dtype, int(rounds))
                for dtype in (np.float32, np.float64)
            )
            print(
                f"| `{name}` | {function.float_bound} | {single:.2f} "
                f"| {function.double_bound} | {double:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
