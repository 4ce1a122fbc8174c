"""Whole programs on the CPU, through SPIR-V, and through ptxas. Each checks itself.

Much of a small build's time is its start, so most tests join several programs into one.
"""

import re
from pathlib import Path

import pytest
from three_ways import QUICK_PEER, driver_environment

FOLDER = Path(__file__).parent
CASES = sorted(FOLDER.glob("cases/*.cuf"))
PROGRAMS = sorted(FOLDER.glob("programs/*.cuf"))
BEYOND_SPIRV = FOLDER / "programs/indirect_calls.cuf"
MUCH_REPAIRED = FOLDER / "programs/device_statements.cuf"  # flang reads its file many times
QUICK_HOST = "-O0"  # kernels are optimised all the same


def join(paths, whole):
    """Each program, which has its file's name, becomes a subroutine of one that calls them all."""
    parts = [re.sub(r"(?m)^(end )?program\b", r"\1subroutine", path.read_text()) for path in paths]
    calls = [f"call {path.stem}()" for path in paths]
    whole.write_text("\n".join([*parts, *calls, "end\n"]))
    return whole


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """GPUs share the front end's work, if the source and the working folder are the same."""
    return tmp_path_factory.mktemp("programs")


@pytest.fixture(scope="module")
def for_any_gpu(folder):
    """Each source, and how many programs it holds."""
    paths = [path for path in CASES + PROGRAMS if path not in (BEYOND_SPIRV, MUCH_REPAIRED)]
    return {join(paths, folder / "joined.cuf"): len(paths), MUCH_REPAIRED: 1}


@pytest.mark.parametrize("flags", [[], ["-fstack-arrays"]], ids=["default", "stack_arrays"])
@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_case_on_the_cpu(polylift, tmp_path, path, flags):
    assert polylift("run", *flags, path, cwd=tmp_path).stdout == "ok\n"


def test_programs_on_the_cpu(polylift, tmp_path):
    paths = [path for path in PROGRAMS if path != MUCH_REPAIRED]
    for path, count in ((join(paths, tmp_path / "joined.cuf"), len(paths)), (MUCH_REPAIRED, 1)):
        assert polylift("run", QUICK_HOST, path, cwd=tmp_path).stdout == "ok\n" * count


def test_through_spirv(polylift, folder, for_any_gpu):
    for path, count in for_any_gpu.items():
        command = ("run", "--target=spirv64", QUICK_HOST, path)
        assert (
            polylift(*command, env=driver_environment(QUICK_PEER), cwd=folder).stdout
            == "ok\n" * count
        )


def test_what_spirv_cannot_express_is_a_located_error(polylift, folder):
    done = polylift("run", "--target=spirv64", QUICK_HOST, BEYOND_SPIRV, cwd=folder, status=1)
    assert re.search(r"indirect_calls.cuf:\d+:\d+: error: recursion is not supported", done.stderr)


def test_through_ptxas(polylift, folder, for_any_gpu):
    # Optimising would take most of ptxas's time, and refuses nothing more.
    flags = ("--target=sm_90", "-Xptxas=-O0", QUICK_HOST)
    for path in (*for_any_gpu, BEYOND_SPIRV, FOLDER / "runtime/builtins.cuf"):
        polylift("cc", *flags, path, "-o", "kernels.cubin", cwd=folder)
        cubin, text = (folder / "kernels.cubin").read_bytes(), path.read_text().lower()
        assert cubin.startswith(b"\x7fELF")
        for name in re.findall(r"(?m)^ *attributes\(global\) subroutine (\w+)", text):
            assert re.search(rb"\.text\.\w*" + name.encode(), cubin)
        loops = set(re.findall(rb"\.text\.(\w+_\d+_gpu)", cubin))
        assert len(loops) == len(re.findall(r"(?m)^ *!\$cuf kernel", text))
