"""Random loop nests give what gcc -O0 gives. fuzz_loops.py runs more of them."""

import re
import subprocess
import sys
from pathlib import Path

FUZZER = Path(__file__).with_name("fuzz_loops.py")


def test_random_loops(tmp_path):
    """Six seeds in a row take the six sets of flags."""
    command = [sys.executable, FUZZER, "0-5", "--functions=1", "--output", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    transformed, nests = map(int, re.search(r"(\d+) of (\d+) nests", done.stdout).groups())
    assert nests >= 6
    assert transformed >= nests / 3, "nests that are left alone test only clang"
