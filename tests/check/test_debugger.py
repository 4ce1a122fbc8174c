"""With -g, gdb stops at a kernel's lines and shows the calls that led there."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent

pytestmark = pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")


def line_with(name, text):
    lines = (FOLDER / name).read_text().splitlines()
    return next(f"{name}:{number}" for number, line in enumerate(lines, 1) if text in line)


def debug(program, *commands):
    words = [word for command in commands for word in ("-ex", command)]
    command = ["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", *words, program]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    return done.stdout + done.stderr


def frames(shown):
    return re.findall(r"(?m)^#\d+ +(?:0x\w+ in )?([^\s(]+).* at (\S+)$", shown)


@pytest.mark.parametrize("strategy", ["simd", "fibers"])
def test_gdb_stops_in_a_kernel_and_in_what_it_inlines(polylift, tmp_path, strategy):
    program = tmp_path / "stops"
    polylift("cc", "-g", f"--cpu-strategy={strategy}", "stops.cu", "-o", program, cwd=FOLDER)
    kernel, helper, call = (
        line_with("stops.cu", text) for text in ("in the kernel", "in the helper", "the call")
    )
    shown = debug(
        program,
        *(f"break {kernel}", "run", "backtrace", "delete"),
        *("break shapes::put", "continue", "backtrace", "delete", "continue"),
    )
    scale = "shapes::scale<2>"
    assert frames(shown) == [(scale, kernel), ("shapes::put", helper), (scale, call)], shown
    assert "x[i] = factor * x[i] + 1;" in shown
    assert "result 2.718" in shown
    assert "?? ()" not in shown
    # These lines have several copies, and the first of them does not run.
    for place in (line_with("stops.cu", text) for text in ("the test", "one side")):
        shown = debug(program, f"break {place}", "run", "backtrace")
        assert frames(shown) == [("shapes::stride", place)], shown


@pytest.mark.skipif(not shutil.which("flang-22"), reason="needs flang")
def test_gdb_stops_in_a_fortran_kernel(polylift, tmp_path):
    polylift("cc", "-g", "faults.cuf", "-o", tmp_path / "faults", "-module", tmp_path, cwd=FOLDER)
    place = line_with("faults.cuf", "a(threadIdx%x) = 1")
    shown = debug(tmp_path / "faults", f"break {place}", "run", "backtrace")
    assert frames(shown)[0] == ("kernels::past_the_end", place), shown
