"""Device code links across files, on the CPU and on every GPU."""

import json
import re
import subprocess
from pathlib import Path

from three_ways import QUICK_PEER, driver_environment

SOURCES = sorted((Path(__file__).parent / "linked").glob("*.cu"))
# 2 * 7 + 1, the table's 4 and 1; then 200 and 1; then 10, 5 and 1.
ANSWER = "20 201 16\n"


def test_on_the_cpu(polylift):
    assert polylift("run", "-rdc=true", *SOURCES).stdout == ANSWER


def test_objects_and_archives_need_no_target_when_they_are_linked(polylift, tmp_path):
    polylift("cc", "--target=spirv64", "-dc", *SOURCES, cwd=tmp_path)
    polylift("cc", "-lib", "other.o", "-o", "libother.a", cwd=tmp_path)
    done = polylift(
        "run", "main.o", "-L.", "-lother", cwd=tmp_path, env=driver_environment(QUICK_PEER)
    )
    assert done.stdout == ANSWER

    # With nvcc's separate step, any linker could finish the program.
    polylift("cc", "-dlink", "main.o", "other.o", "-o", "device.o", cwd=tmp_path)
    done = polylift(
        "run", "main.o", "other.o", "device.o", cwd=tmp_path, env=driver_environment(QUICK_PEER)
    )
    assert done.stdout == ANSWER

    missing = polylift("cc", "main.o", cwd=tmp_path, status=1).stderr
    assert re.search(r"main\.cu:\d+:\d+: error: device code uses undefined", missing)
    mixed = polylift("cc", "--target=sm_80", "main.o", "other.o", cwd=tmp_path, status=1).stderr
    assert "cannot link device code for spirv64 and sm_80" in mixed


def test_vendors_code_holds_both_files(polylift, tmp_path, vendor_files):
    polylift("cc", "--target=sm_80", "-rdc=true", *SOURCES, "-o", "all.ptx", cwd=tmp_path)
    ptx = (tmp_path / "all.ptx").read_text()
    assert len(re.findall(r"\.entry _ZL4same", ptx)) == 2
    assert "call" not in ptx
    polylift("cc", "--target=gfx942", "-rdc=true", *SOURCES, "-o", "all.hsaco", cwd=tmp_path)
    listed = subprocess.check_output(["readelf", "-W", "--dyn-syms", tmp_path / "all.hsaco"])
    assert len(re.findall(rb"_ZL4same\w+\.kd", listed)) == 2


def test_explain_and_tune_see_the_linked_kernels(polylift, tmp_path):
    done = polylift("explain", "--target=gfx942", "-rdc=true", *SOURCES, "--format=json")
    assert [len(kernel["resources"]) for kernel in json.loads(done.stdout)] == [1] * 4

    fixed = ("--coarsen-threads=1", "--coarsen-blocks=1", "--rounds=1")
    flags = ("--target=spirv64", "-rdc=true", *fixed, "-o", tmp_path / "t.json")
    polylift("tune", *SOURCES, *flags, env=driver_environment(QUICK_PEER), input="")
    entries = json.loads((tmp_path / "t.json").read_text())["kernels"]
    same = sorted(entry["source"] for entry in entries if entry["kernel"] == "same")
    assert same == ["main.cu", "other.cu"]
