"""Random kernels give what the same text gives as host C++."""

import subprocess
import sys
from pathlib import Path

import pytest

GENERATOR = Path(__file__).with_name("generator.py")


@pytest.mark.parametrize(
    ("seed", "strategy", "cpu"),
    [
        (1, "simd", "native"),
        (2, "simd", "haswell"),
        (3, "simd", "x86-64"),
        (4, "scalar", "native"),
        (5, "fibers", "native"),
    ],
)
def test_random_kernels(polylift, tmp_path, seed, strategy, cpu):
    path = tmp_path / "random.cu"
    options = ["--no-warps"] if strategy == "scalar" else []
    path.write_bytes(subprocess.check_output([sys.executable, GENERATOR, str(seed), *options]))
    done = polylift("run", path, f"--cpu-strategy={strategy}", f"-march={cpu}", "-w", "--traceback")
    assert done.stdout == "ok\n"
