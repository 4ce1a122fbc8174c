"""Every test kernel assembles for NVIDIA, and links for AMD with nothing undefined.

One run of clang and one import serve all the chips, so this calls the passes directly.
"""

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from polylift.driver import flags, gpu_pipeline
from polylift.driver.build import Build
from polylift.driver.jobs import device_job, with_builtins
from polylift.driver.opencl.reading import read_module
from polylift.driver.pipeline import import_device
from polylift.ir.structure import clone
from polylift.transforms.lower_opencl import LowerOpenCL

TESTS = Path(__file__).parents[2]
FOLDERS = (
    *("api", "cpu", "gpu/backends", "opencl", "polyhedral", "programs", "raising", "replay"),
    "tuning",
)
SOURCES = [path for folder in FOLDERS for path in sorted((TESTS / folder).rglob("*.c[ul]"))]
CHIPS = ("sm_80", "sm_90", "gfx90a", "gfx942", "gfx1100")
# What NVIDIA's driver supplies.
DRIVER_CALLS = {"vprintf", "__assertfail", "malloc", "free"}

pytestmark = pytest.mark.usefixtures("vendor_files")


def imported(path):
    is_opencl = path.suffix == ".cl"
    build = Build(flags.parse([str(path), f"--target={'gfx90a' if is_opencl else 'spirv64'}"]))
    unit = build.units[0]
    front = unit if is_opencl else replace(unit, settings=unit.settings.for_front_end())
    text = front.device_ir(compiles=False).path.read_text()
    job = device_job(unit.tools, unit.settings, "m", "obj", {})
    if not is_opencl:
        return unit, import_device(text, job)[0]
    module, _ = read_module(text, with_builtins(unit.tools, job, text).builtins, for_gpu=True)
    LowerOpenCL(aligned=True).apply(None, module)
    return unit, module


def symbols_of(binary):
    """As readelf sees them: the defined names, and the undefined ones."""
    listed = subprocess.run(["readelf", "-sW", binary], capture_output=True, text=True, check=True)
    rows = [line.split() for line in listed.stdout.splitlines()]
    rows = [row for row in rows if len(row) >= 8 and row[0][:-1].isdigit()]
    return [{row[-1] for row in rows if (row[-2] == "UND") == wanted} for wanted in (False, True)]


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: str(path.relative_to(TESTS)))
def test_kernels_build_for_each_chip(path, tmp_path):
    unit, module = imported(path)
    for chip in CHIPS:
        output = "ptx" if chip.startswith("sm") else "hsaco"
        job = device_job(unit.tools, replace(unit.settings, target=chip), "m", output, {})
        image = gpu_pipeline.compile_module(clone(module, {}), {}, job).image
        # Optimising would take most of ptxas's time, and refuses nothing more.
        code = job.gpu.assemble(image.code, "-O0")[0] if output == "ptx" else image.code
        (tmp_path / chip).write_bytes(code)
        defined, undefined = symbols_of(tmp_path / chip)
        entries = {v.symbol for kernel in image.modules[0].kernels for v in kernel.versions}
        assert entries or "__global__" not in path.read_text()
        assert entries | {variable.symbol for variable in image.variables} <= defined, chip
        if output == "ptx":
            undefined = {name for name in undefined - DRIVER_CALLS if not name.startswith(".nv.")}
        assert not undefined, chip


def test_registers_allow_nvccs_occupancy():
    script = TESTS.parent / "benchmarks" / "registers.py"
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    worse = done.stdout.splitlines()[-1].removeprefix("worse than nvcc: ").split(", ")
    # docs/gpus.md lists these.
    known = {"none", "conv_layer on sm_90", "coulomb_grid on sm_90", "spmv_ell on sm_90"}
    assert known.issuperset(worse), done.stdout + done.stderr
    unspilled = re.findall(r"\| +0 / \d+ \|", done.stdout)
    assert len(unspilled) == 2 * len(list(script.with_name("kernels").glob("*.cu")))
