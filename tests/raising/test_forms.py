"""What each kind of source is raised to, and what is said about the rest."""

import re
from pathlib import Path

import pytest

HERE = Path(__file__).parent
LOOPS, IDIOMS, KERNELS = HERE / "loops.c", HERE / "idioms.c", HERE / "kernels.cu"
NOT_AFFINE = re.compile(r"\b(scf\.|llvm\.|memref\.(load|store))")

FORMS = {
    "triangle": ["(%j) = (0) to (%i + 1)", "%a[%i, %j]", "{ : m >= n }"],
    "every_other_row": ["%a[symbol(%n) - %i_turn * 2 - 1, %j]"],
    "band": ["max affine_map<(i) -> (i - 2, 0)>", "min affine_map<(i)[m] -> (m, i + 3)>"],
    "tiles": ["step (4)", "to (min(%t + 4, symbol(%n)))"],
    "downward": ["%a[symbol(%n) - %i_turn * 2 - 2]"],
    "unsigned_downward": ["affine.for %i_turn = 0 to %n"],
    "unsigned_flat": ["%b[%j, %i]", "n_m <= 4294967296"],
    "while_loop": ["%a[%i * 3 + 1]"],
    "countdown": ["%a[%n_turn]"],
    "pointer_walk": ["affine.parallel (%p) = (0) to (symbol(%n))"],
    "nested_pointer_walk": ["%a[%i, %j]"],
    "not_equal": ["(%i) = (symbol(%m)) to (symbol(%n))"],
    "reduction": ["%sum = affine.for %i = 0 to %n iter_args("],
    "three_dimensions": ["%a[%i, %j, %k]"],
    "padded_rows": ["%b[%i - 1, %j + 1]"],
    "diagonal": ["%a[%i, %i]", "{ : n >= m }", "affine.for %j"],
    "variable_length": ["%kept = memref.alloca(", "%a[%i, %j]"],
    "fixed_length": ["%a: memref<?x16xf64>", "%a[%i, %i]", "%a[0, %i]", "n <= 16"],
    "edges": ["(i - 1 >= 0, j - 1 >= 0, n - i - 2 >= 0)", "%b[%i + 1, %j - 1]"],
    "parity": ["i mod 2 == 0", "%a[%i floordiv 2]"],
    "skipping": ["i - m == 0", "arith.select"],
    "local_rows": ["%row = memref.alloca()"],
    "variables": ['memref.global "private" @weights : memref<2x3xf64>', "symbol(%length)"],
}
IDIOM_FORMS = {
    "clamped_start": ["max affine_map<(i) -> (i - 2, 0)>", "min affine_map<(i)[m] -> (m, i + 3)>"],
    "clamped_by_if": ["max affine_map<(i) -> (i - 3, 0)>", "min affine_map<(i)[m] -> (m, i + 4)>"],
    "clamped_unsigned": ["max affine_map<(i) -> (i - 2, 0)>"],
    "clamped_downward": ["%b[-%minus_j]"],
    "clamped_subscript": ["%b[%i - 1]", "%b[0]", "%b[symbol(%n) - 1]"],
    "periodic": ["%b[symbol(%n) - 1, %j]", "%b[%i - 1, %j]"],
    "wrapped": ["%b[%i - symbol(%n) + 1]", "%b[%i + symbol(%n) - 1]"],
    "do_loop": ["affine.parallel (%i) = (0) to (symbol(%n))", "{ : n > 0 }"],
    "do_countdown": ["%a[%n_turn]"],
    "do_nested": ["step (2)", "affine.for %j = 0 to affine_map<(i) -> (i + 1)>"],
    "break_last": ["(%j) = (0) to (min(symbol(%m), %i + 1))"],
    "break_between": ["min affine_map<()[n, m] -> (n, m + 1)>", "iter_args(%s"],
    "absolute": ["affine.if"],
    "scratch_row": ["(symbol(%n)) {\n      %row = memref.alloca()"],
}
KERNEL_FORMS = {
    "lower_product": [
        "(%k, %j) = (0, 0) to (min(symbol(%m), symbol(%threads_x)), min(symbol(%n), ",
        "affine.for %i = 0 to affine_map<(k) -> (k + 1)>(%k)",
        '"[threads_x] -> { : threads_x <= 2147483648 }"',
    ],
    "early_return": ["(%i, %j) = (0, 0) to (min(symbol(%n)", "%a[%j, %i]"],
    "grid_stride": ["affine.parallel (%i) = (0) to (symbol(%n))"],
    "wide_grid_stride": ["(%y) = (0) to (symbol(%m))", "(%x) = (0) to (symbol(%n))"],
    "row_per_block": ["%a[%by, %j]"],
    "tiled": [
        "memref.alloca() {polylift.shared} : memref<4x4xf64>",
        '"polygeist.barrier"(%tx, %ty',
    ],
    "reversed": ["%staged[symbol(%block_x) - %tx - 1]"],
}
REASONS = {
    "not_gather": ("not-affine-subscript", "'b[i]' is read from memory"),
    "not_square": ("not-affine-subscript", "'i * i' is a product"),
    "not_doubling": ("not-affine-loop", "'i' does not change by a fixed step"),
    "not_search": ("not-affine-loop", "an exit other than"),
    "not_stepped": ("not-affine-loop", "'i' has a step that is no constant"),
    "not_wrapping": ("not-affine-loop", "'i' may wrap around"),
    "not_across_rows": ("not-affine-subscript", "'a[i * m + j]'"),
    "not_positive": ("not-affine-condition", "'b[i] > 3'"),
}


@pytest.mark.parametrize(
    ("source", "name"),
    [
        (source, name)
        for source, forms in ((LOOPS, FORMS), (IDIOMS, IDIOM_FORMS), (KERNELS, KERNEL_FORMS))
        for name in forms
    ],
)
def test_wholly_affine(raised, source, name):
    text = raised(source, name).text
    assert not NOT_AFFINE.search(text)
    for expected in (FORMS | IDIOM_FORMS | KERNEL_FORMS)[name]:
        assert expected in text


@pytest.mark.parametrize("name", REASONS)
def test_remarks_name_the_expression(raised, name):
    kind, words = REASONS[name]
    assert any(r.id == kind and words in r.message for r in raised(LOOPS, name).remarks)


def test_a_flat_walk_does_not_shrink_the_context(raised_code):
    text = raised_code("""void f(int n, float *a) {
      for (int k = 0; k < n * n; k++) a[k] = 0;
      for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[i * n + j] += a[j * n + i];
    }""").text
    assert "polylift.context" not in text
    assert "%a[%j, %i]" in text


def test_a_fixed_block_has_no_parameters(raised):
    text = raised(KERNELS, "reversed", block_size=(8, 1, 1)).text
    assert "%block_x" not in text
    assert "%a[%bx * 8 + %tx]" in text


def test_a_launch_supplies_the_sizes_that_it_fixes(raised_code):
    code = """__global__ void one(float *x) { x[blockIdx.x * blockDim.x + threadIdx.x] = 1; }
    __global__ void two(float *x) { x[blockIdx.x * blockDim.x + threadIdx.x] = 2; }
    void run(float *x, int n) { one<<<3, 64>>>(x); two<<<n, 32>>>(x); two<<<n, 32>>>(x); }"""
    text = raised_code(code, suffix=".cu").text
    assert "(%x) = (0) to (192)" in text.replace("%x_1", "%x")
    assert "to (symbol(%grid_x) * 32)" in text


def test_upstream_has_gpu_functions_only_where_threads_meet(raised):
    text = raised(KERNELS, "tiled", "grid_stride", upstream=True).text
    assert re.search(r"gpu\.func @\w*tiled\w*\(.*\) workgroup\(%tile: memref<4x4xf64", text)
    assert re.search(r"func\.func @\w*grid_stride", text)


def test_parallel_loops_lower_to_openmp(raised):
    passes = ("--lower-affine", "--convert-scf-to-openmp")
    assert "omp.wsloop" in raised(LOOPS, "triangle", upstream=True).verified(*passes)


def test_pragmas(raised_code):
    result = raised_code("""double f(int n, int *p, double *a) {
      double s = 1, t[2];
    #pragma omp parallel for private(t)
      for (int i = 0; i < n; i++) { t[i & 1] = i; a[p[i]] = t[p[i] & 1]; }
    #pragma scop
    #pragma omp parallel for reduction(+ : s)
      for (int j = 0; j < n; j++) s += a[j];
    #pragma endscop
    #pragma omp parallel for
      for (int k = 0; k < n; k++) {
    #pragma omp atomic
        a[p[k]] += 1;
      }
      return s;
    }""")
    result.verified()
    assert re.search(r"affine.parallel \(%i\).*\n *%t = memref.alloca", result.text)
    assert 'affine.parallel (%j) = (0) to (symbol(%n)) reduce ("addf")' in result.text
    assert "affine.for %k" in result.text
    assert "polylift.scops = [5 : i64, 8 : i64]" in result.text
    assert [r.location.line for r in result.remarks if r.id == "omp-sequential"] == [10]


@pytest.mark.parametrize(
    "source",
    [LOOPS, KERNELS, HERE / "host.cpp"]
    + [HERE.parent / "programs" / "language" / f"{name}.cu" for name in ("calls", "warps")],
    ids=lambda path: path.name,
)
@pytest.mark.parametrize(
    "options",
    [{"locations": True}, {"guarded": True, "upstream": True, "generic": True}],
    ids=("default", "upstream"),
)
def test_stock_mlir_verifies(raised, source, options):
    assert "func" in raised(source, **options).verified()
