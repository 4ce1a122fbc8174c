"""CUDA Fortran's modules and runtime, on the CPU and through SPIR-V."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from three_ways import QUICK_PEER, driver_environment

FOLDER = Path(__file__).parent
TARGETS = pytest.mark.parametrize("target", ["cpu", "spirv64"])


@pytest.fixture
def run(polylift, tmp_path):
    def run_program(name, target, *arguments):
        environment = driver_environment(QUICK_PEER) if target == "spirv64" else {}
        command = ("run", f"--target={target}", "-O0", FOLDER / name, "--", *arguments)
        return polylift(*command, env=environment, cwd=tmp_path).stdout

    return run_program


@TARGETS
def test_host_functions_allocation_and_transfers(run, target):
    assert run("host.cuf", target) == "ok\n"


@TARGETS
def test_device_builtins(run, target):
    # OpenCL does not promise that work-groups run at once.
    assert run("builtins.cuf", target, *["grid"] * (target == "cpu")) == "ok\n"


def spell_one_real(a, b):
    """Several numerals may read back as the same number."""
    kind = np.float32 if len(a.partition("E")[0].strip("-\n")) <= 10 else np.float64
    return "." in a and "." in b and kind(a) == kind(b)


def test_intrinsics_and_output_agree_with_the_host(run):
    text = run("intrinsics.cuf", "cpu").removeprefix("device\n")
    device, _, text = text.partition("host\n")
    host, _, text = text.partition("threads\n")
    threads, _, results = text.partition("results\n")
    assert len(host.splitlines()) == 403
    for ours, flangs in zip(device.split(" "), host.split(" "), strict=True):
        assert ours == flangs or spell_one_real(ours, flangs)
    assert sorted(threads.splitlines()) == sorted(f" thread {t} of 40" for t in range(1, 41))
    assert results == "ok\n"


@pytest.fixture(scope="module")
def failing_program(polylift, tmp_path_factory):
    folder = tmp_path_factory.mktemp("failures")
    polylift("cc", "-O0", FOLDER / "failures.cuf", "-o", "failures", cwd=folder)
    return folder / "failures"


@pytest.mark.parametrize(
    ("argument", "marker", "message", "printed"),
    [
        ("memory", "memory", "cannot allocate 4503599627370496 bytes of device memory", ""),
        ("missing", "missing", "the right side of the assignment is not allocated", ""),
        ("shape", "shape", "differ in shape: 4 and 5 elements", ""),
        ("heap", "heap", "cudaLimitMallocHeapSize", "cudaErrorAssert\n"),
        ("stop", "copy", "launch failure", "ERROR STOP no work\ncudaErrorLaunchFailure\n"),
    ],
)
def test_failures_are_reported_at_their_line(failing_program, argument, marker, message, printed):
    lines = (FOLDER / "failures.cuf").read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"! {marker}"))
    done = subprocess.run([failing_program, argument], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (1, f"started\n{printed}")
    (report,) = (line for line in done.stderr.splitlines() if f"failures.cuf:{number}:" in line)
    assert message in report


def test_the_modules_of_nvidias_libraries(run):
    assert run("libraries.cuf", "cpu") == "ok\n"


def test_what_only_nvfortran_accepts(run):
    assert run("dialect.cuf", "cpu") == "9.5 7.5 T\n"
