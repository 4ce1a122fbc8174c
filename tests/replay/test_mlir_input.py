"""Hand-written MLIR compiles and runs, before and after stock passes have been at it."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from processes import mlir_opt

import polylift as api

HERE = Path(__file__).parent
FORMS = {
    "as written": None,
    "generic": ["--mlir-print-op-generic", "--mlir-print-debuginfo"],
    "lowered": ["--lower-affine", "--canonicalize", "--mlir-print-debuginfo"],
}


def compiled(name, flags):
    if flags is None:
        return api.compile(HERE / name)
    return api.compile(code=mlir_opt((HERE / name).read_text(), *flags), language="mlir")


@pytest.mark.parametrize("flags", FORMS.values(), ids=FORMS)
def test_host_functions(flags):
    module = compiled("functions.mlir", flags)
    assert sorted(module) == ["counted", "divisions", "reversed_exp", "triangle"]

    out, i = np.zeros((3, 15), np.int64), np.arange(-7, 8)
    module["divisions"](out)
    np.testing.assert_array_equal(out, [i // 3, -(-i // 4), i % 5])

    a, most = -np.arange(1.0, 50.0).reshape(7, 7), np.zeros(1)
    assert module["triangle"](7, a, most) == np.tril(a)[:, ::2].sum()
    assert most[0] == -1

    x = np.linspace(-2, 2, 11, dtype=np.float32)
    expected = np.exp(x)[::-1]
    module["reversed_exp"](11, x, x)
    np.testing.assert_allclose(x, expected, rtol=1e-6)

    assert [module["counted"](10), module["counted"](10)] == [10, 11]
    assert pickle.loads(pickle.dumps(module["counted"]))(10) == 10


@pytest.mark.parametrize("flags", FORMS.values(), ids=FORMS)
def test_kernels(flags):
    module = compiled("kernels.mlir", flags)
    for grid, block in ((1, 1), (3, 7), (40, 32)):
        x = np.zeros(101, np.uint32)
        module["strided"](grid, block, (100, x))
        np.testing.assert_array_equal(x, [1] * 100 + [0])
        module["sequential"](grid, block, (101, x))
        np.testing.assert_array_equal(x, [*range(1, 101), 100])
    for name in ("reverse", "reverse_upstream"):
        rows = np.arange(40, dtype=np.float32).reshape(5, 8)
        expected = rows[:, ::-1].copy()
        module[name](5, 8, (rows,))
        np.testing.assert_array_equal(rows, expected)
        with pytest.raises(api.LaunchError, match="fixes the block size along x at 8, not 4"):
            module[name](5, 4, (rows,))
    assert module["twice"](1.5) == 3


def test_arguments_are_checked_against_mlir_types():
    module = api.compile(HERE / "functions.mlir")
    frozen = np.ones(4, np.float32)
    frozen.flags.writeable = False
    module["reversed_exp"](4, frozen, np.zeros(4, np.float32))
    with pytest.raises(api.LaunchError, match=r"'y' \(memref<\?xf32>\): the array is read-only"):
        module["reversed_exp"](4, frozen, frozen)
    with pytest.raises(api.LaunchError, match="expected an array of float32"):
        module["reversed_exp"](4, np.ones(4), np.ones(4))
    with pytest.raises(api.LaunchError, match="not a whole number of 360-byte"):
        module["divisions"](np.zeros(44, np.int64))


def test_functions_link_with_c(polylift, tmp_path):
    (tmp_path / "main.c").write_text(
        "#include <stdio.h>\n"
        "long counted(int); double triangle(long, double *, double *); float twice(float);\n"
        "int main(void) { double a[] = {1, 2, 3, 4}, most, sum = triangle(2, a, &most);\n"
        '  printf("%ld %g %g %g\\n", counted(-3), sum, most, twice(4)); }\n'
    )
    polylift("cc", "-c", HERE / "functions.mlir", cwd=tmp_path)
    done = polylift("run", "main.c", "functions.o", HERE / "kernels.mlir", cwd=tmp_path)
    assert done.stdout == "3 4 4 8\n"


def kernel(inside):
    return f"""func.func @k(%n: index, %g: index) {{
  %c1 = arith.constant 1 : index
  %s = "polygeist.gpu_wrapper"(%c1, %c1, %c1, %g, %c1, %c1) ({{
    {inside}
    "polygeist.polygeist_yield"() : () -> ()
  }}) : (index, index, index, index, index, index) -> index
  return
}}"""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            (
                "func.func @f(%a: memref<?x?xf32>) -> f32 {\n"
                "  %v = affine.load %a[1, 1] : memref<?x?xf32>\n  return %v : f32\n}"
            ),
            "<code>:2:8: error: this needs a size, stride or offset",
        ),
        (
            kernel('affine.parallel (%i) = (0) to (%n) { "polygeist.barrier"() : () -> () }'),
            "<code>:4:42: error: polygeist.barrier must be in a parallel loop over a block's",
        ),
        (
            kernel("func.call @other() : () -> ()") + "\nfunc.func private @other()",
            "<code>:4:5: error: device code uses undefined 'other'",
        ),
        ("func.func @f(%a: tuple<f32>) { return }", "1:1: error: the type tuple<f32> is not"),
        ("func.func @f() { gpu.barrier return }", "1:18: error: polygeist.barrier is outside any"),
    ],
)
def test_what_cannot_be_lowered(text, message):
    with pytest.raises(api.CompileError, match=message):
        api.compile(code=text, language="mlir")
