"""`polylift.compile` on C and C++ gives functions that check their arguments."""

import pickle

import numpy as np
import pytest

import polylift

C = """
#include <math.h>
#include <stdbool.h>
#include <string.h>
typedef struct { float x; double y[2]; } point;
struct bits { double d; float f; int low : 3; };
static int calls;
static int next(void) { return ++calls; }
int count(void) { return next() * STEP; }
void gemm(int n, double alpha, const double a[n][n], const double b[n][n], double c[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] += alpha * a[i][k] * b[k][j];
}
float length(float x, float y) { return hypotf(x, y); }
bool longer(const char *text, unsigned char limit) { return strlen(text) > limit; }
point scaled(point p, int k) { return (point){p.x * k, {p.y[0] * k, p.y[1] * k}}; }
int low(struct bits b) { return b.low; }
"""


@pytest.fixture(scope="module")
def module():
    return polylift.compile(code=C, language="c", options=["-DSTEP=2"])


def test_arrays_scalars_and_structs(module):
    assert sorted(module) == ["count", "gemm", "length", "longer", "low", "scaled"]
    a, b = np.arange(18.0).reshape(2, 3, 3)
    c = np.ones((3, 3))
    assert module["gemm"](3, 2, a, b, c) is None
    np.testing.assert_array_equal(c, 1 + 2 * a @ b)
    assert module["length"](3, np.float32(4)) == 5
    assert [module["longer"](b"abc", limit) for limit in (2, 200)] == [True, False]
    point = np.dtype([("x", "f4"), ("y", "f8", 2)], align=True)
    result = module["scaled"](np.array((1.5, [2, 3]), point), 2)
    assert (result["x"], *result["y"]) == (3, 4, 6)


def test_each_module_has_its_own_variables(module):
    first, second = (pickle.loads(pickle.dumps(module))["count"] for _ in range(2))
    assert [first(), first(), second()] == [2, 4, 2]


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("length", (1,), r"length\(float x, float y\) takes 2 arguments, not 1; 'y' is missing"),
        ("gemm", (1, 1, np.ones(1, "f4"), None, None), "'a' .*expected an array of float64"),
        ("gemm", (2, 1, None, None, np.ones((4, 4))[::2, ::2]), "'c' .*not C-contiguous"),
        ("gemm", (1, 1, None, None, np.frombuffer(bytes(8))), "'c' .*read-only"),
        ("gemm", (1.5, 1, None, None, None), "'n' .*expected an integer"),
        ("longer", (b"", 256), "'limit' .*outside the range 0 to 255"),
        ("low", (None,), "passing or returning 'bits' by value is not supported"),
        ("next", (), "no function is named 'next'(.|\n)*static functions"),
    ],
)
def test_wrong_calls(module, name, arguments, message):
    with pytest.raises(polylift.LaunchError, match=message):
        module[name](*arguments)


def test_cxx_goes_by_source_names(tmp_path):
    (tmp_path / "lib.cpp").write_text(
        "#include <algorithm>\n"
        "namespace ns { template <class T> void order(T *x, int n) { std::sort(x, x + n); }\n"
        "template void order<short>(short *, int); }\n"
        "int pick(int) { return 1; }\nint pick(double &x) { return x = 2; }\n"
    )
    module = polylift.compile(tmp_path / "lib.cpp")
    x = np.array([3, -1, 2], np.int16)
    module["order"](x, 3)
    module["ns::order<short>"](x, 0)
    assert list(x) == [-1, 2, 3]
    with pytest.raises(polylift.LaunchError, match="ambiguous"):
        module["pick"]
    assert module["_Z4picki"](0) == 1


def test_faults_in_the_source():
    with pytest.raises(polylift.CompileError, match=r"<code>:2:\d+: error: use of undeclared"):
        polylift.compile(code="\nint f(void) { return x; }", language="c")
    with pytest.raises(polylift.CompileError, match="undefined symbol: missing"):
        polylift.compile(code="int missing(void); int f(void) { return missing(); }", language="c")
