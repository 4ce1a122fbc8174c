"""Each .mlir file here names a pipeline, and says in FileCheck's terms what must come out."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from polylift.driver.passes import run_on_text

CASES = sorted(Path(__file__).parent.glob("*.mlir"))


@pytest.mark.parametrize("case", CASES, ids=lambda path: path.stem)
def test_pass(case):
    text = case.read_text()
    after = run_on_text(text, re.search(r"// PASSES: (.*)", text)[1])
    command = [sys.executable, "-m", "filecheck", str(case)]
    done = subprocess.run(command, input=after, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{done.stdout}{done.stderr}\n{after}"
