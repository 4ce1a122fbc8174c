"""OpenCL on the command line, and as MLIR text."""

import json
import sys
from collections import Counter
from pathlib import Path

import islpy as isl
import numpy as np
import pytest
from processes import mlir_tool

from polylift import CompileError, LocalMemory, compile

BENCHMARKS = Path(__file__).parents[3] / "benchmarks"
BYTE_STEPS = "<{elem_type = i8, rawConstantIndices = array<i32: -2147483648>}>"
SMOOTH = """\
__attribute__((noinline)) float half_of(float x) { return x / 2; }

__attribute__((reqd_work_group_size(8, 1, 1)))
kernel void smooth(global float *data, local float *left, local float *right, float2 weights) {
  size_t own = get_local_id(0), i = get_global_id(0);
  left[own] = data[i];
  right[7 - own] = data[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  data[i] = weights.x * left[own] + weights.y * right[own];
}

kernel void halve(global float *data, int n) {
  for (size_t i = get_global_id(0); i < n; i += get_global_size(0)) data[i] = half_of(data[i]);
}

kernel void add_rows(int m, int n, global const float *a, global float *b) {
  size_t i = get_global_id(1);
  uint j = get_global_id(0);
  if (i < m && j < n) b[i * n + j] += a[j];
}
"""


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("opencl") / "smooth.cl"
    path.write_text(SMOOTH)
    return path


def verified(path, *flags):
    path.write_text(mlir_tool("mlir-opt", path.read_text(), *flags))
    return path


def check_smooth(path):
    data = np.arange(16, dtype=np.float32).reshape(2, 8)
    expected = 2 * data + 10 * data[:, ::-1]
    compile(path)["smooth"](2, 8, (data, LocalMemory(32), LocalMemory(32), (2, 10)))
    assert (data == expected).all()


def test_mlir_keeps_spaces_and_metadata(polylift, source, tmp_path):
    path = tmp_path / "k.mlir"
    polylift("cc", source, "-o", path)
    text = polylift("opt", verified(path, "--allow-unregistered-dialect"), "-p", "simplify").stdout
    for part in (
        *("!polylift.ptr<global>", "!polylift.ptr<local>", "vector<2xf32>", "opencl<3, 0>"),
        *("work_group_size<8, 1, 1>", "convention<spir_kernel>", 'name = "weights"'),
    ):
        assert part in text
    (call,) = (line for line in text.splitlines() if "call @half_of" in line)
    assert "convention<spir_func>" in call
    assert "polylift.convergent" in call
    check_smooth(path)


@pytest.mark.parametrize("flags", [[], ["--upstream"]])
def test_raised_kernels_run(polylift, source, tmp_path, flags):
    path = tmp_path / "k.mlir"
    polylift("raise", source, "--function=smooth", "-o", path, *flags)
    text = path.read_text()
    assert text.count("affine.store") == 3
    assert "scf." not in text
    check_smooth(verified(path, *["--allow-unregistered-dialect"] * (not flags)))


def test_model(polylift, source):
    parts = json.loads(polylift("scop", source, "--format=json").stdout)
    smooth, add_rows = (
        {part["function"]: part for part in parts}[n] for n in ("smooth", "add_rows")
    )
    # Each work-group has its own local memory, so no dependence joins two of them.
    dependences = []
    isl.UnionMap(smooth["dependences"]).foreach_map(dependences.append)
    assert len(dependences) >= 2
    for each in dependences:
        assert each.is_subset(each.equate(isl.dim_type.in_, 0, isl.dim_type.out, 0))
    assert isl.Map(add_rows["statements"][0]["writes"]).dim(isl.dim_type.out) == 2
    assert isl.UnionMap(add_rows["dependences"]).is_empty()


def test_only_components_that_are_treated_alike_are_spread(polylift, tmp_path):
    statements = {"alike": "b[i] * 2", "turned": "b[i].yzwx", "scaled": "b[i] * (int4)(1, 2, 3, 4)"}
    start = "(global int4 *a, global int4 *b) { size_t i = get_global_id(0); a[i] +="
    code = "".join(f"kernel void {name}{start} {value}; }}\n" for name, value in statements.items())
    (tmp_path / "k.cl").write_text(code)
    entries = json.loads(polylift("explain", tmp_path / "k.cl", "--format=json").stdout)
    spread = {e["function"]: "components" in {r["id"] for r in e["remarks"]} for e in entries}
    assert spread == {"alike": True, "turned": False, "scaled": False}


def test_outputs(polylift, source, tmp_path):
    polylift("cc", "--target=spirv64", source, cwd=tmp_path)
    polylift("cc", source, "-o", tmp_path / "implied.spv")
    assert (tmp_path / "smooth.spv").read_bytes() == (tmp_path / "implied.spv").read_bytes()
    polylift("cc", "--target=spirv64", source, "-o", tmp_path / "k.mlir")
    polylift("cc", tmp_path / "k.mlir", "-o", tmp_path / "again.spv")
    assert (tmp_path / "again.spv").read_bytes()[:4] == b"\x03\x02\x23\x07"
    polylift("cc", source, "-c", "-MMD", cwd=tmp_path)
    assert (tmp_path / "smooth.o").read_bytes()[:4] == b"\x7fELF"
    assert (tmp_path / "smooth.d").read_text() == f"smooth.o: {source}\n"
    assert "half_of(float x)" in polylift("cc", source, "-E").stdout


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["run"], 1, "OpenCL kernels alone are not a program"),
        (["cc", "--target=cpu", "-o", "k.spv"], 2, "--target=spirv64"),
        (["cc", "--target=spirv64", "--emit=asm"], 2, "writes SPIR-V"),
        (["cc", "-c", "-cl-std=CL4.0"], 2, "choose from CL1.0"),
        (["cc", "-c", "-cl-std=CLC++"], 1, "C++ for OpenCL is not supported"),
        (["cc", "-c", "-cl-mad-enabled"], 2, "did you mean '-cl-mad-enable'"),
        (["raise", "--block-size=4"], 1, "smooth.cl:4: error: --block-size contradicts"),
    ],
)
def test_refusal(polylift, source, tmp_path, arguments, status, message):
    assert message in polylift(*arguments, source, status=status, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (
            '%r = "polylift.space_cast"(%g) : (!g) -> !l',
            "global pointer cannot be cast to the local",
        ),
        ('%r = "polylift.space_cast"(%c) : (!c) -> !any', "constant pointer cannot be cast"),
        ('%r = "polylift.to_space"(%g) : (!g) -> !any', "cannot be cast to the generic"),
        ('"polylift.store"(%n, %c) : (i64, !c) -> ()', "writes to the constant address space"),
        ('%r = "arith.select"(%b, %g, %c) : (i1, !g, !c) -> !g', "disagree"),
        ("func.call @takes_local(%g) : (!g) -> ()", "passes !polylift.ptr<global> for"),
        (
            f'%r = "polylift.offset"(%g, %n) {BYTE_STEPS} : (!g, i64) -> !l',
            "turns a global pointer into a local one",
        ),
        ('%r = "polylift.space_cast"(%g) : (!g) -> !polylift.ptr<3>', "expected"),
    ],
)
def test_mixed_address_spaces_are_refused(statement, message):
    code = f"""\
    !g = !polylift.ptr<global> !l = !polylift.ptr<local>
    !c = !polylift.ptr<constant> !any = !polylift.ptr<generic>
    func.func @takes_local(%p: !l) {{ func.return }}
    func.func @f(%g: !g, %c: !c, %n: i64, %b: i1) {{
      {statement}
      func.return
    }}"""
    with pytest.raises(CompileError, match=f"<code>:5:\\d+: error: .*{message}"):
        compile(code=code, language="mlir")


def test_opencl_gets_the_code_that_cuda_gets(polylift, tmp_path, monkeypatch):
    """The benchmark's own twins, and those with `size_t` indices."""
    monkeypatch.syspath_prepend(BENCHMARKS)
    from twin import opencl_twin, widen_indices

    del sys.modules["twin"]
    blocks = {"saxpy": (256,), "matmul_naive": (16, 16), "reduce_tree": (256,), "scan": (256,)}
    texts = {"k.cu": "", "k.cl": "", "wide.cl": ""}
    for name, block in blocks.items():
        cuda = (BENCHMARKS / "kernels" / f"{name}.cu").read_text()
        shape = ", ".join(map(str, block))
        texts["k.cu"] += f"{cuda}\nvoid start_{name}(void **a) {{ "
        texts["k.cu"] += f"cudaLaunchKernel((void *){name}, 1, dim3({shape}), a, 0, 0); }}\n"
        texts["k.cl"] += opencl_twin(cuda, block)
        texts["wide.cl"] += widen_indices(opencl_twin(cuda, block)).replace(" long ", " size_t ")
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    done = polylift("explain", *texts, "-w", "-march=haswell", "--format=json", cwd=tmp_path)
    found = {name: {} for name in texts}
    for entry in json.loads(done.stdout):
        said = Counter(r["message"] for r in entry["remarks"] if r["id"] != "assumption")
        found[entry["file"]][entry["function"]] = entry["strategy"], said
    assert list(found["k.cu"]) == list(blocks)
    assert found["k.cl"] == found["k.cu"]
    assert found["wide.cl"] == found["k.cu"]
