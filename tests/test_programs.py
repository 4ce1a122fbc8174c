"""Build and run every program under programs/. Each checks itself and prints `ok` last."""

import os
import platform
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent / "programs"
PROGRAMS = sorted(FOLDER.rglob("*.cu"))
# Of the long programs, only those whose threads synchronise also run under fibers, unless
# POLYLIFT_TEST_ALL=1.
SYNCHRONISING = {"atomics", "barriers", "block_shapes", "warps"}


def runs():
    for path in PROGRAMS:
        is_long = path.parent.name in ("device", "language") and path.stem not in SYNCHRONISING
        skips_fibers = is_long and not os.environ.get("POLYLIFT_TEST_ALL")
        for strategy in ["auto"] if skips_fibers else ["auto", "fibers"]:
            yield pytest.param(path, strategy, id=f"{path.relative_to(FOLDER)}-{strategy}")


@pytest.mark.parametrize(("program", "strategy"), list(runs()))
def test_program(polylift, program, strategy):
    done = polylift("run", program, f"--cpu-strategy={strategy}", "--traceback")
    assert done.stdout.splitlines()[-1:] == ["ok"], done.stdout + done.stderr


# The other ways through the compiler, on the programs that exercise them most.
OTHER_WAYS = [
    *(("--cpu-strategy=scalar", name) for name in ("accumulation", "guards", "local_arrays")),
    ("--cpu-strategy=scalar", "barrier_loop_early_return"),
    ("--cpu-strategy=simd", "indexing"),
    *(("-march=x86-64-v3", name) for name in ("indexing", "structs", "warps", "divergent_loops")),
    *(("-march=x86-64", name) for name in ("structs", "warps_of_a_2d_block", "guards")),
]


@pytest.mark.parametrize(("flag", "name"), OTHER_WAYS)
def test_program_another_way(polylift, flag, name):
    if flag.startswith("-march") and platform.machine() != "x86_64":
        pytest.skip("needs an x86-64 processor")
    program = next(path for path in PROGRAMS if path.stem == name)
    done = polylift("run", program, flag, "--traceback")
    assert done.stdout.splitlines()[-1:] == ["ok"], done.stdout + done.stderr
