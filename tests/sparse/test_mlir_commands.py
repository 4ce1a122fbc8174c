"""MLIR with tensors through `run`, `cc`, `opt` and `explain`, with MLIR's own tools as judges."""

import json
import os
import re
import subprocess
from functools import partial
from pathlib import Path

import pytest
from processes import mlir_opt, mlir_tool
from three_ways import driver_environment

from polylift import compile as compile_module
from polylift.diagnostics import CompileError
from polylift.driver.passes import run_on_text

FOLDER = Path(__file__).parent / "mlir"
SQUARE = "tensor<3x3xf32>"
PRODUCTS = FOLDER / "products.mlir"
# Worked out on paper: 1 + A (0, 1, 2), then A with 3 added to each entry that it stores.
PRODUCTS_OUTPUT = """( 7, 1, 0 )
---- Sparse Tensor ----
nse = 3
dim = ( 3, 3 )
lvl = ( 3, 3 )
pos[1] : ( 0, 2, 2, 3 )
crd[1] : ( 0, 2, 1 )
values : ( 5, 6, 2 )
----
"""


@pytest.mark.parametrize("name", ["formats", "semirings"])
def test_a_program_prints_what_mlirs_runner_prints(polylift, tmp_path, name):
    matrix, text = tmp_path / "a.mtx", (FOLDER / f"{name}.mlir").read_text()
    matrix.write_text("%%MatrixMarket matrix coordinate real general\n3 4 2\n3 1 -2\n1 4 4e3\n")
    env = {"TENSOR0": str(matrix)}
    lowered = mlir_tool("mlir-opt", text, "--sparsifier=enable-runtime-library=false")
    libraries = ",".join(map(str, Path("/usr/lib/llvm-22/lib").glob("libmlir_[cr]*_utils.so*")))
    flags = ("--entry-point-result=void", f"--shared-libs={libraries}")
    expected = mlir_tool("mlir-runner", lowered, *flags, env=env)
    mlir_opt(run_on_text(text, "sparsify"))
    # What is built has been through polylift's printer and MLIR's generic syntax.
    generic = mlir_tool("mlir-opt", run_on_text(text, ""), "--mlir-print-op-generic")
    (source := tmp_path / "generic.mlir").write_text(generic)
    found = polylift("run", source, env=env).stdout
    assert re.sub(r"0x\w+", "", found) == re.sub(r"0x\w+", "", expected)
    if name == "formats":
        stopped = polylift("run", source, env={"TENSOR0": tmp_path / "absent"}, status=1)
        assert re.fullmatch(
            r".*generic.mlir:\d+:\d+: error: cannot read .*absent.*\n", stopped.stderr
        )


def test_the_pass_gives_mlir_that_builds(polylift, tmp_path):
    assert "sparsify{gpu-triple= gpu-chip= gpu-features=}" in polylift("opt", "--list").stdout
    refusal = polylift("opt", PRODUCTS, "-p", "simplify", status=1).stderr
    assert "run sparsify first" in refusal
    polylift("opt", PRODUCTS, "-p", "sparsify", "-o", lowered := tmp_path / "lowered.mlir")
    assert not re.search(r"tensor<|linalg\.|polylift.kernel|gpu", lowered.read_text())
    mlir_opt(lowered.read_text())
    assert polylift("run", lowered).stdout == PRODUCTS_OUTPUT


def test_c_calls_a_function_on_its_own_arrays(polylift, tmp_path):
    kernels = tmp_path / "kernels.mlir"
    kernels.write_text(PRODUCTS.read_text().partition("func.func @sddmm")[0])
    assert polylift("run", kernels, FOLDER / "caller.c").stdout == "17 20 28\n10\n"
    (report,) = json.loads(polylift("explain", kernels, "--format=json").stdout)
    assert (report["function"], report["line"], report["strategy"]) == ("spmv", 6, "simd")


def test_a_gpu_runs_the_sparse_operations(polylift, tmp_path):
    polylift("cc", PRODUCTS, "--gpu-triple=spirv64", "-o", program := tmp_path / "program")
    environment = driver_environment("intel" if os.uname().machine == "x86_64" else "pocl")
    run = partial(subprocess.run, [program], capture_output=True, text=True, timeout=120)
    assert run(env=os.environ | environment).stdout == PRODUCTS_OUTPUT
    done = run(env=os.environ | environment | {"POLYLIFT_OPENCL_PLATFORM": "no such platform"})
    assert (done.returncode, done.stdout) == (1, "")
    assert "products.mlir:6:8: error: " in done.stderr


def test_gpu_options_give_kernels(polylift):
    flags = ("--gpu-triple=nvptx64-nvidia-cuda", "--gpu-chip=sm_80", "--gpu-features=+ptx80")
    ptx = polylift("cc", PRODUCTS, *flags, "--emit=ptx", "-o", "-").stdout
    assert ".version 8.0" in ptx
    assert ptx.count(".entry") >= 2
    text = polylift("cc", PRODUCTS, *flags, "--emit=mlir", "-o", "-").stdout
    assert all(word in text for word in ("gpu.module", "gpu.func", "gpu.launch_func"))
    mlir_opt(text)
    assert "gpu.module" in run_on_text(PRODUCTS.read_text(), "sparsify{gpu-chip=sm_80},upstream")
    assert compile_module(PRODUCTS, options=flags).emit("ptx").count(".entry") >= 2
    with pytest.raises(CompileError, match=r"(?s)<text>:28:13: error: .* cannot run on a GPU"):
        run_on_text((FOLDER / "semirings.mlir").read_text(), "sparsify{gpu-chip=sm_80}")


def test_dense_work_is_not_left_to_the_host():
    def for_gpu(line):
        text = f"func.func @f(%x: {SQUARE}) -> {SQUARE} {{\n%0 = {line}\nreturn %0 : {SQUARE}\n}}"
        return run_on_text(text, "sparsify{gpu-chip=sm_80}")

    outs = f"outs(%x : {SQUARE}) -> {SQUARE}"
    assert "polylift.launch" in for_gpu(f"linalg.matmul ins(%x, %x : {SQUARE}, {SQUARE}) {outs}")
    with pytest.raises(CompileError, match=r":2:6: error: nothing here can run on a GPU.*math.exp"):
        for_gpu(f"linalg.exp ins(%x : {SQUARE}) {outs}")


def test_work_on_the_host_beside_a_kernel_is_a_warning(polylift, tmp_path):
    (source := tmp_path / "layer.mlir").write_text(
        f"""func.func @f(%x: {SQUARE}) -> {SQUARE} {{
        %0 = linalg.matmul ins(%x, %x : {SQUARE}, {SQUARE}) outs(%x : {SQUARE}) -> {SQUARE}
        %1 = linalg.exp ins(%0 : {SQUARE}) outs(%0 : {SQUARE}) -> {SQUARE}
        return %1 : {SQUARE}
        }}"""
    )
    said = polylift("cc", source, "--target=sm_80", "--emit=ptx", "-o", "-").stderr
    assert re.fullmatch(r".*layer.mlir:3:14: warning: .* one thread of the host.*\n", said)
    with pytest.warns(UserWarning, match="one thread of the host"):
        compile_module(source, target="sm_80")
    assert polylift("cc", source, "--emit=llvm", "-o", "-").stderr == ""


def test_a_main_without_a_result_or_tensors_succeeds(polylift, tmp_path):
    (source := tmp_path / "main.mlir").write_text(
        """func.func private @putchar(i32) -> i32
        func.func @main() {
          %x = arith.constant 120 : i32
          %written = call @putchar(%x) : (i32) -> i32
          return
        }"""
    )
    assert polylift("run", source).stdout == "x"


def encoded(levels, shape="4x4"):
    return f"%0 = tensor.empty() : tensor<{shape}xf32, #sparse_tensor.encoding<{{{levels}}}>>"


CSR = "map = (i, j) -> (i : dense, j : compressed)"
VECTOR = "tensor<3xf32>"
MATRIX = f"tensor<4x4xf32, #sparse_tensor.encoding<{{{CSR}}}>>"


@pytest.mark.parametrize(
    ("line", "at", "message"),
    [
        (encoded("map = (i, j) -> (i : dense, j : loose_compressed)"), "loose", "not supported"),
        (encoded("map = (i, j) -> (i : dense, i : compressed)"), "<{", "needs one level"),
        (encoded("map = (i, j) -> (i + j : dense, j : dense)"), "+", "expected ':'"),
        (encoded(f"{CSR}, crdWidth = 12"), "12", "a width is"),
        (encoded(CSR, "4"), "tensor.empty", "the encoding is for 2 dimensions, not 1"),
        (encoded(CSR, "?x4"), "tensor.empty", "the type leaves 1 sizes open"),
        ("%0 = arith.constant sparse<[[0, 9]], [1.0]> : tensor<4x4xf32>", "9", "below 4"),
        ("%0 = arith.constant dense<[1, 2]> : tensor<3xi8>", "dense", "do not fit"),
        ("%0 = arith.constant dense<[1, 300]> : tensor<2xi8>", "300", "of the type i8"),
        ("%0 = tensor.extract %v[] : tensor<3xf32>", "tensor.e", "expected 1 subscripts"),
        ("%0 = arith.addi %v, %v : tensor<3xf32>", "arith", "arith.addi"),
        ("%0 = tensor.gather %v[%v]", "tensor.gather", "unknown or not supported"),
        ("call @outside(%v) : (tensor<3xf32>) -> ()", "call", "must be defined here"),
        (
            f"%0 = sparse_tensor.positions %m {{level = 0 : index}} : {MATRIX} to memref<?xindex>",
            "sparse_tensor.p",
            "this level has no positions",
        ),
        (
            f"%0 = linalg.matvec ins(%m, %v : {MATRIX}, {VECTOR}) outs(%v : {VECTOR}) -> {VECTOR}",
            "linalg",
            "loop d1 has the sizes 4 and 3",
        ),
    ],
)
def test_an_error_has_its_place(line, at, message):
    text = f"""func.func private @outside(tensor<3xf32>)
func.func @f(%v: tensor<3xf32>, %m: {MATRIX}) {{\n{line}\nreturn\n}}"""
    with pytest.raises(CompileError, match=f"<text>:3:{line.index(at) + 1}: error: .*{message}"):
        run_on_text(text, "sparsify")
