"""Ordinary programs under --polyhedral and --parallel: their answers, objects and remarks."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from processes import output_of

import polylift as api
from polylift.driver import flags
from polylift.driver.build import Build

HERE = Path(__file__).parent
# With this the optimiser takes every nest, however small, so the run-time tests are all reached.
ALWAYS = "--tile-sizes=8"
PRODUCT = """
void product(int n, double *c, const double *a, const double *b) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * b[k * n + j];
}
"""
MAIN = """
#include "check.h"
void product(int n, double *c, const double *a, const double *b);
int main(void) {
  double *c = fresh(22500), *a = fresh(22500);
  product(unknown(150), c, a, a), show("apart", c, 22500 * 8);
  product(unknown(30), c, a, c), show("overlapping", c, 22500 * 8);
}
"""


@pytest.fixture
def project(tmp_path, monkeypatch, expected_from):
    """Enters a folder with a program of two sources, and gives what that must print."""
    monkeypatch.chdir(tmp_path)
    Path("check.h").write_text((HERE / "check.h").read_text())
    Path("product.c").write_text(PRODUCT)
    Path("main.c").write_text(MAIN)
    return expected_from(Path("main.c"), "product.c")


@pytest.mark.parametrize(
    ("name", "more"), [("ordinary.c", ["-g", "--parallel"]), ("ordinary.cpp", ["-O3"])]
)
def test_ordinary_program(built, expected_from, monkeypatch, name, more):
    monkeypatch.setenv("POLYLIFT_NUM_THREADS", "3")
    program, nests = built(source := HERE / name, ALWAYS, *more)
    assert output_of(program) == expected_from(source)
    found = {nest.location.line: nest for nest in nests if nest.location.file.endswith(name)}
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if wanted := re.search(r"/[/*] (polyhedral|unchanged):? ?(.*?)( ?\*/)?$", line):
            nest = found.pop(number)
            assert nest.strategy == wanted[1], nest
            assert any((wanted[2] or "for (") in each.message for each in nest.remarks), nest
    assert all(nest.name == "main" for nest in found.values())


def test_explain(polylift, tmp_path):
    (tmp_path / "two.c").write_text(
        "void turn(int n, float y[n][n], float x[n][n]) {\n"
        "  for (int j = 0; j < n; j++) for (int i = 0; i < n; i++) y[i][j] += x[i][j];\n"
        "}\n"
        "void scatter(int n, float *y, int *at) {\n"
        "  for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) y[at[j]] += i;\n"
        "}\n"
    )
    text = polylift("explain", "--polyhedral", "two.c", cwd=tmp_path).stdout
    assert re.search(r"^two.c:2:3: loop nest in turn: polyhedral\n.*\[schedule\]\n", text)
    assert "\n    for (" in text
    assert re.search(r"scatter: unchanged\n  two.c:5:\d+: .*'at\[j\]' is read from memory", text)
    nests = json.loads(
        polylift("explain", "--polyhedral", "two.c", "--format=json", cwd=tmp_path).stdout
    )
    assert [(n["function"], n["line"], n["strategy"]) for n in nests] == [
        ("turn", 2, "polyhedral"),
        ("scatter", 5, "unchanged"),
    ]


def test_objects_link_with_gcc(cc, project):
    cc("-O3", "--polyhedral", "-c", "-MMD", "product.c", "main.c")
    assert "check.h" in Path("main.d").read_text()
    assert "__polylift_nest" in output_of("nm", "product.o")
    assert output_of("nm", "-g", "--defined-only", "product.o").split()[2:] == ["product"]
    assert ".debug" not in output_of("readelf", "-S", "product.o")
    output_of("gcc", "main.o", "product.o", "-o", "plain")
    assert output_of("./plain") == project


def test_threads_link_from_an_archive_without_the_flag(cc, project):
    cc("-O3", "--parallel", "-fPIC", "-c", "product.c", "-o", "threads.o")
    assert "__polylift_parallel_for" in output_of("nm", "-u", "threads.o")
    output_of("ar", "rcs", "libproduct.a", "threads.o")
    cc("main.c", "-L.", "-lproduct", "-o", "archived")
    assert output_of("./archived") == project
    output_of(
        "gcc", "-shared", "threads.o", cc("-print-runtime").out.strip(), "-o", "libgcc_made.so"
    )
    cc("-shared", "threads.o", "-o", "libown.so")
    for library in ("./libgcc_made.so", "./libown.so"):
        output_of("gcc", "main.c", library, "-o", "shared")
        assert output_of("./shared") == project


def test_file_without_a_nest_is_clangs_own(polylift, tmp_path):
    (tmp_path / "list.c").write_text(
        "struct node { struct node *next; int *cells; };\n"
        "int sum(struct node *p) {\n"
        "  int total = 0;\n"
        "  for (; p; p = p->next) for (int *c = p->cells; *c; c++) total += *c;\n"
        "  return total;\n"
        "}\n"
    )
    polylift("cc", "-O2", "-c", "list.c", "-o", "plain.o", cwd=tmp_path)
    done = polylift(
        "cc", "-O2", "-c", "list.c", "--parallel", cwd=tmp_path, env={"PYTHONPROFILEIMPORTTIME": 1}
    )
    assert (tmp_path / "list.o").read_bytes() == (tmp_path / "plain.o").read_bytes()
    assert "llvmlite" in done.stderr
    assert not re.search(r"xdsl\.|islpy", done.stderr)


def test_quota_leaves_the_nest_with_a_remark(cc, project):
    said = cc("main.c", "product.c", "--isl-quota=50", "-o", "small").err
    assert output_of("./small") == project
    assert re.search(r"product.c:3:3: remark: .*50 operations.*\[isl-quota\]", said)


@pytest.mark.parametrize(
    ("flag", "reason"),
    [
        ("-frounding-math", "rounding mode"),
        ("-fsanitize=undefined", "-fsanitize=undefined must"),
        ("-O0", "-O0"),
    ],
)
@pytest.mark.usefixtures("project")
def test_flags_that_keep_nests_as_written(flag, reason):
    (nest,) = Build(flags.parse(["--polyhedral", flag, "product.c"])).kernels()
    assert nest.strategy == "unchanged"
    assert reason in nest.remarks[0].message


@pytest.mark.parametrize(
    ("options", "fused"),
    [
        (["-march=haswell"], False),
        (["-march=haswell", "-ffp-contract=on"], True),
        (["-march=x86-64", "-ffp-contract=on"], False),
    ],
)
@pytest.mark.usefixtures("project")
def test_contraction_is_clangs(cc, options, fused):
    text = cc("--polyhedral", "--emit=mlir", "product.c", *options).out
    assert "vector<" in text
    assert (".fma" in text) == fused
    assert "contract" not in text


def test_openmp_and_cuda_host_code(cc, expected_from, tmp_path):
    batched = """
    #include "check.h"
    int main() {
      int n = unknown(40);
      double *x = fresh(4 * 1600), *y = fresh(4 * 1600);
    #pragma omp parallel for num_threads(2)
      for (int b = 0; b < 4; b++)
        for (int j = 0; j < n; j++)
          for (int i = 0; i < n; i++) y[(b * n + i) * n + j] += x[(b * n + j) * n + i];
      show("y", y, 4 * 1600 * 8);
    }
    """
    (plain := tmp_path / "plain.cpp").write_text(batched)
    (source := tmp_path / "both.cu").write_text("__global__ void k(int *p) { *p = 1; }\n" + batched)
    cc(source, f"-I{HERE}", "-fopenmp", "--parallel", ALWAYS, "-o", tmp_path / "both")
    assert b"__polylift_nest" in (tmp_path / "both").read_bytes()
    assert output_of(tmp_path / "both") == expected_from(plain, f"-I{HERE}")


@pytest.mark.parametrize("language", ["c", "mlir"])
@pytest.mark.usefixtures("project")
def test_from_python(polylift, language):
    code = PRODUCT if language == "c" else polylift("raise", "product.c").stdout
    module = api.compile(code=code, language=language, options=["--parallel"])
    assert "__polylift_parallel_for" in module.emit("mlir")
    a, b = np.random.default_rng(0).integers(-9, 9, (2, 130, 130)).astype(float)
    c = np.ones((130, 130))
    module["product"](130, c, a, b)
    assert (c == a @ b + 1).all()

    c, expected = a[:20, :20] / 64, a[:20, :20] / 64
    for i, j, k in np.ndindex(20, 20, 20):
        expected[i, j] += expected[i, k] * expected[k, j]
    module["product"](20, c, c, c)
    assert (c == expected).all()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["-O3"], False),
        (["-Ofast"], True),
        (["-fassociative-math"], True),
        (["-ffast-math", "-fno-associative-math"], False),
    ],
)
def test_reassociation_follows_the_last_flag(options, expected):
    assert flags.parse(["--polyhedral", *options]).settings.loops.reassociate == expected


@pytest.mark.parametrize(
    "flag", ["--tile-sizes=0", "--tile-sizes=8,,8", "--fusion=some", "--isl-quota=-1"]
)
def test_bad_value(flag):
    with pytest.raises(api.CompileError, match=flag[2:].partition("=")[0]):
        flags.parse([flag])
