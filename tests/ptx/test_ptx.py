"""Inline PTX on the targets that translate it. Each program checks itself."""

from pathlib import Path

import pytest
from three_ways import QUICK_PEER, driver_environment

FOLDER = Path(__file__).parent
PROGRAMS = [FOLDER / "arithmetic.cu", FOLDER / "threads.cu", FOLDER / "matrices.cu"]


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_on_the_cpu(polylift, program):
    assert polylift("run", program).stdout == "ok\n"


def test_files_agree_on_address_spaces_and_barriers(polylift):
    assert polylift("run", "-rdc=true", *sorted(FOLDER.glob("linked/*.cu"))).stdout == "ok\n"


@pytest.mark.parametrize("program", PROGRAMS[1:], ids=lambda path: path.stem)
def test_on_spirv(polylift, program):
    done = polylift("run", "--target=spirv64", program, env=driver_environment(QUICK_PEER))
    assert done.stdout == "ok\n"


def test_builds_for_amd(polylift):
    code = polylift("cc", "--target=gfx942", "--emit=asm", PROGRAMS[1], "-o-").stdout
    assert "ds_read_b32" in code  # `ld.shared` is known to reach shared memory


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("add.rs.f32 %0, %0, %0;", "inline PTX instruction 'add.rs.f32' is not supported on the"),
        ("add.u32 %0, %0 %0;", "malformed inline PTX: expected ';' before '%0'"),
    ],
)
def test_error_names_the_fault_and_its_line(polylift, tmp_path, text, message):
    (tmp_path / "k.cu").write_text(f'__global__ void k(int *p) {{\n  asm("{text}" : "+r"(*p));\n}}')
    done = polylift("cc", "--emit=mlir", "k.cu", cwd=tmp_path, status=1)
    assert done.stderr.startswith(f"k.cu:2:3: error: {message}")
