"""Nests that invite an unsound rewrite give what gcc -O0 gives, to the bit."""

import subprocess
from pathlib import Path

FAULTS = Path(__file__).with_name("faults.c")
# No nest there has a sum of reals to reorder, so the last flag must change nothing.
FLAGS = ["-O3", "--parallel", "-ffp-contract=off", "-fassociative-math"]


def test_each_gives_the_answer_of_the_source(polylift, tmp_path):
    plain, fast = tmp_path / "plain", tmp_path / "fast"
    subprocess.run(["gcc", "-O0", "-ffp-contract=off", FAULTS, "-lm", "-o", plain], check=True)
    built = polylift("cc", *FLAGS, FAULTS, "-lm", "-o", fast)
    assert "internal-error" not in built.stderr
    expected, found = (
        subprocess.check_output([each], text=True, env={"POLYLIFT_NUM_THREADS": "3"}, timeout=60)
        for each in (plain, fast)
    )
    assert found.splitlines() == expected.splitlines()
