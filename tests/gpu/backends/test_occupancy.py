"""The occupancy that `explain` and `tune` use, against the calculator in NVIDIA's toolkit."""

import subprocess
from itertools import product
from pathlib import Path

from polylift.driver.gpu.resources import Usage, occupancy
from polylift.gpu_target import GpuTarget

# From the CUDA programming guide: a multiprocessor's warps and KiB of shared memory.
CHIPS = {
    **dict.fromkeys((50, 53, 60, 62), (64, 64)),
    **dict.fromkeys((52, 61, 70, 72), (64, 96)),
    **dict.fromkeys((86, 89, 120), (48, 100)),
    **dict.fromkeys((90, 100), (64, 228)),
    75: (32, 64),
    80: (64, 164),
    87: (48, 164),
    110: (48, 228),
}


def test_nvidia(vendors, tmp_path):
    judge = tmp_path / "judge"
    vendors.gcc(*vendors.header_flags("cuda"), Path(__file__).with_name("occupancy.c"), "-o", judge)
    kernels = product((8, 33, 41, 64, 100, 255), (0, 3000, 12000, 49152), (1, 65, 256, 672, 1024))
    cases = [(chip, *CHIPS[chip], *kernel) for kernel in kernels for chip in CHIPS]
    lines = "\n".join(" ".join(map(str, case)) for case in cases)
    answers = subprocess.check_output(judge, input=lines, text=True).split()
    for case, blocks in zip(cases, answers, strict=True):
        chip, warps, _, registers, shared, threads = case
        found = occupancy(GpuTarget(f"sm_{chip}"), Usage(registers, 0, shared), threads)
        assert found == int(blocks) * -(-threads // 32) / warps, case
