"""Build and run every program under programs/. Each checks itself and prints `ok` last.

With POLYLIFT_TEST_EMULATE set to a key of `EMULATORS`, they are built for that processor and QEMU
runs them.
"""

import os
import platform
from pathlib import Path

import pytest
from processes import call

FOLDER = Path(__file__).parent / "programs"
PROGRAMS = sorted(FOLDER.rglob("*.cu"))
EMULATORS = {
    "armv8-a": "qemu-aarch64 -L /usr/aarch64-linux-gnu",
    "x86-64": "qemu-x86_64 -cpu qemu64",
}
EMULATED = os.environ.get("POLYLIFT_TEST_EMULATE")


@pytest.mark.parametrize("strategy", ["auto", "fibers"])
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: str(path.relative_to(FOLDER)))
def test_program(polylift, tmp_path, program, strategy):
    flags = program, f"--cpu-strategy={strategy}", "--traceback"
    if EMULATED:
        polylift("cc", *flags, f"-march={EMULATED}", "-o", tmp_path / "program")
        done = call(*EMULATORS[EMULATED].split(), tmp_path / "program")
    else:
        done = polylift("run", *flags)
    assert done.stdout.splitlines()[-1:] == ["ok"], done.stdout + done.stderr


# The other ways through the compiler, on the programs that exercise them most. Other tests name
# the same processors, since each costs a math library and a precompiled header.
OTHER_WAYS = [
    *(("--cpu-strategy=scalar", name) for name in ("guards", "barrier_loop_early_return")),
    ("-march=haswell --cpu-strategy=simd", "indexing"),
    ("-march=haswell", "warps"),
    *(("-march=x86-64", name) for name in ("structs", "warps_of_a_2d_block")),
]


@pytest.mark.parametrize(("flag", "name"), OTHER_WAYS)
def test_program_another_way(polylift, flag, name):
    if flag.startswith("-march") and platform.machine() != "x86_64":
        pytest.skip("needs an x86-64 processor")
    program = next(path for path in PROGRAMS if path.stem == name)
    done = polylift("run", program, *flag.split(), "--traceback")
    assert done.stdout.splitlines()[-1:] == ["ok"], done.stdout + done.stderr
