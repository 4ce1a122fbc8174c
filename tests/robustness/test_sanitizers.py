"""The runtime's own cases, with the runtime built for AddressSanitizer and for ThreadSanitizer."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from polylift.frontend.clang import INCLUDE_FOLDER, RUNTIME_FOLDER

CASES = Path(__file__).parents[1] / "runtime"
# One needs a setting. In the other, a child can inherit a lock that gcc's sanitizers hold.
LEFT_OUT = {"missing_features", "fork_during_launches"}
# A process keeps its pool and its modules to the end.
OPTIONS = {
    "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
    "TSAN_OPTIONS": "halt_on_error=1:atexit_sleep_ms=0:allocator_may_return_null=1",
    "POLYLIFT_NUM_THREADS": "3",
}


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_runtime_cases(tmp_path, sanitizer):
    gcc = [
        "gcc",
        "-g1",
        "-w",
        f"-fsanitize={sanitizer}",
        "-I",
        RUNTIME_FOLDER,
        "-I",
        INCLUDE_FOLDER,
    ]
    # This one has a single thread, and fills much memory.
    left_out = LEFT_OUT | ({"allocations_do_not_overlap"} if sanitizer == "thread" else set())
    sources = RUNTIME_FOLDER.glob("*.c")
    subprocess.run([*gcc, "-r", *sources, "-o", "runtime.o"], cwd=tmp_path, check=True)
    for source in (CASES / f"{name}.c" for name in ("pool", "fibers", "launches")):
        subprocess.run([*gcc, source, "runtime.o", "-lm"], cwd=tmp_path, check=True)
        for case in sorted(set(re.findall(r"CASE\((\w+)\)", source.read_text())) - left_out):
            done = subprocess.run(
                [tmp_path / "a.out", case],
                env=os.environ | OPTIONS,
                capture_output=True,
                text=True,
                timeout=300,
                check=False,
            )
            assert (done.returncode, done.stdout[-3:]) == (0, "ok\n"), f"{case}\n{done.stderr}"
