"""The Python API and `polylift doctor` on GPU targets. A driver is chosen once in a process."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("case", "name", "changes"),
    [
        ("opencl", "coarse", {}),
        ("cuda", "cuda", {}),
        ("absent", "cuda", {"DOUBLE_FAIL": "cuInit:100"}),
    ],
)
def test_launches(vendors, case, name, changes):
    command = [sys.executable, Path(__file__).with_name("python_user.py"), case]
    env = {**os.environ, **vendors.environment(name), **changes}
    done = subprocess.run(
        command, env=env, capture_output=True, text=True, timeout=300, check=False
    )
    assert done.stdout + done.stderr == "ok\n"


def test_doctor_lists_devices_and_what_is_missing(polylift, vendors, tmp_path):
    folders = [vendors.environment(name)["LD_LIBRARY_PATH"] for name in ("cuda", "hip")]
    env = {**vendors.environment("pocl"), "LD_LIBRARY_PATH": ":".join(folders)}
    env |= {"DOUBLE_FAIL": "hipInit:100", "POLYLIFT_CUDA_PATH": tmp_path}
    said = polylift("doctor", env=env).stdout
    assert re.search(r"ok +NVIDIA device +Double, sm_90, 132 multiprocessors, 1024 MiB", said)
    assert re.search(r"absent +AMD device +HIP finds none", said)
    assert re.search(r"ok +OpenCL device +.*multiprocessors", said)
    assert re.search(r"absent +ptxas +.*pip install nvidia-cuda-nvcc", said)
