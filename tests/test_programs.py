"""Build and run every program under programs/. Each checks itself and prints `ok` last."""

from pathlib import Path

import pytest

FOLDER = Path(__file__).parent / "programs"
PROGRAMS = sorted(FOLDER.rglob("*.cu"))


@pytest.mark.parametrize("strategy", ["auto", "fibers"])
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: str(path.relative_to(FOLDER)))
def test_program(polylift, program, strategy):
    done = polylift("run", program, f"--cpu-strategy={strategy}", "--traceback")
    assert done.stdout.splitlines()[-1:] == ["ok"], done.stdout + done.stderr
