"""The choices that make kernels fast, as `explain` reports them, and the errors of forcing one."""

import html
import json
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("decisions.cu")
REWRITES = SOURCE.with_name("rewrites.cu")
DECISION = re.compile(r"// (\w+): (.*)\n__global__ void (\w+)")
EXPECTED = DECISION.findall(SOURCE.read_text() + REWRITES.read_text())


@pytest.fixture(scope="module")
def reports(polylift):
    done = polylift("explain", SOURCE, REWRITES, "--format=json", "-march=haswell")
    return {entry["function"].split("::")[-1]: entry for entry in json.loads(done.stdout)}


@pytest.mark.parametrize("flag", ["-march=native", "-march=haswell", "-march=x86-64"])
def test_rewritten_kernels_equal_their_twins(polylift, flag):
    if flag != "-march=native" and platform.machine() != "x86_64":
        pytest.skip("needs an x86-64 processor")
    assert polylift("run", REWRITES, flag, "--traceback").stdout == "ok\n"


def test_edges_of_memory_tables_and_ranges(polylift):
    done = polylift("run", SOURCE.with_name("edges.cu"), env={"POLYLIFT_NUM_THREADS": 3})
    assert done.stdout == "ok\n"


@pytest.mark.parametrize(("strategy", "remarks", "kernel"), EXPECTED, ids=[e[2] for e in EXPECTED])
def test_decision(reports, strategy, remarks, kernel):
    given = {remark["id"] for remark in reports[kernel]["remarks"]}
    assert reports[kernel]["strategy"] == strategy
    for word in remarks.split():
        assert (word.lstrip("-") in given) != word.startswith("-"), (word, given)


@pytest.mark.parametrize(
    ("strategy", "statement", "reason"),
    [
        ("simd", "while (atomicCAS(p, 0, 1)) {}", "may wait for another thread"),
        ("scalar", "*p = __shfl_sync(~0u, *p, 1);", "warp moving together"),
        ("auto", 'asm volatile("wgmma.fence.sync.aligned;");', "'wgmma.fence.sync.aligned'"),
        ("auto", "*p = elsewhere(*p);", "undefined"),
    ],
)
def test_refusal_names_its_line(polylift, tmp_path, strategy, statement, reason):
    source = tmp_path / "k.cu"
    source.write_text(
        f"__device__ int elsewhere(int);\n__global__ void k(int *p) {{\n{statement}\n}}"
    )
    done = polylift("cc", "-c", "k.cu", f"--cpu-strategy={strategy}", cwd=tmp_path, status=1)
    assert re.search(rf"k\.cu:3:\d+: error: .*{reason}", done.stderr), done.stderr


@pytest.mark.parametrize(
    ("processor", "instruction"),
    [
        ("x86-64", r"addps\s+.*%xmm"),
        ("haswell", r"vaddps\s+.*%ymm"),
        ("skylake-avx512", r"vaddps\s+.*%zmm"),
        ("neoverse-n1", r"fadd\s+v\d+\.4s"),
    ],
)
def test_vectors_follow_the_target(polylift, tmp_path, processor, instruction):
    source, output = tmp_path / "k.cu", tmp_path / "k.s"
    source.write_text("__global__ void k(float *x) { x[threadIdx.x] += 1; }")
    polylift("cc", source, f"-march={processor}", "-o", output)
    assert re.search(instruction, output.read_text())


@pytest.mark.parametrize(
    ("statement", "is_streamed"),
    [("y[i] = x[i];", True), ("y[i] += x[i];", False), ("y[i] = x[i]; __threadfence();", False)],
)
def test_only_results_that_nothing_reads_pass_the_cache(polylift, tmp_path, statement, is_streamed):
    index = "int i = blockIdx.x * blockDim.x + threadIdx.x;"
    (tmp_path / "k.cu").write_text(f"__global__ void k(int *x, int *y) {{ {index} {statement} }}")
    polylift("cc", "k.cu", "-march=znver3", "-o", "k.s", cwd=tmp_path)
    assert ("vmovnt" in (tmp_path / "k.s").read_text()) == is_streamed


@pytest.mark.skipif(not shutil.which("mlir-opt-22"), reason="needs mlir-22-tools")
def test_kernels_are_wrapped_grids_that_mlir_verifies(polylift, tmp_path):
    output = tmp_path / "k.mlir"
    polylift("cc", SOURCE, "-o", output)
    text = output.read_text()
    kernels = len(DECISION.findall(SOURCE.read_text()))
    assert text.count("polygeist.gpu_wrapper") == kernels
    assert text.count("scf.parallel") == 2 * kernels
    assert '"polygeist.barrier"' in text
    command = ["mlir-opt-22", "--allow-unregistered-dialect", output, "-o", "/dev/null"]
    assert subprocess.run(command, check=False).returncode == 0


def test_the_html_page_shows_source_as_text_beside_its_remarks(polylift, tmp_path):
    line = "  y[threadIdx.x] = x[at[threadIdx.x] < 9 ? 0 : *at]; // <script>&amp;</td>"
    (tmp_path / "k.cu").write_text(f"__global__ void k(int *at, int *x, int *y) {{\n{line}\n}}")
    polylift("explain", "k.cu", "--html", "k.html", "--cpu-strategy=simd", cwd=tmp_path)
    page = (tmp_path / "k.html").read_text()
    (row,) = (row for row in page.split("<tr") if html.escape(line) in row)
    assert "[gather]" in row
    assert "<script" not in page
    assert re.search(r"<summary>lower-thread-loops</summary><pre>[^<]*vector&lt;", page)
