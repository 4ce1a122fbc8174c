"""Ordinary programs under --polyhedral and --parallel: their answers, objects and remarks."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import polylift as api
from polylift.driver import flags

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


@pytest.fixture(scope="module")
def project(tmp_path_factory, expected_from):
    folder = tmp_path_factory.mktemp("project")
    (folder / "check.h").write_text((HERE / "check.h").read_text())
    (folder / "product.c").write_text(PRODUCT)
    (folder / "main.c").write_text(MAIN)
    return folder, expected_from(folder / "main.c", folder / "product.c")


@pytest.mark.parametrize(("name", "more"), [("ordinary.c", ["-g"]), ("ordinary.cpp", ["-O3"])])
def test_ordinary_program(polylift, expected_from, name, more):
    source, options = HERE / name, ["--parallel", ALWAYS, *more]
    done = polylift("run", source, *options, env={"POLYLIFT_NUM_THREADS": 3})
    assert (done.stdout, done.stderr) == (expected_from(source), "")

    nests = json.loads(polylift("explain", source, *options, "--format=json").stdout)
    found = {nest["line"]: nest for nest in nests if nest["file"] == str(source)}
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if wanted := re.search(r"/[/*] (polyhedral|unchanged):? ?(.*?)( ?\*/)?$", line):
            nest = found.pop(number)
            assert nest["strategy"] == wanted[1], nest
            assert any((wanted[2] or "for (") in each["message"] for each in nest["remarks"]), nest
    assert all(nest["function"] == "main" for nest in found.values())


def test_objects_link_with_gcc(polylift, project, output_of):
    folder, expected = project
    polylift("cc", "-O3", "--polyhedral", "-c", "-MMD", "product.c", "main.c", cwd=folder)
    assert "check.h" in (folder / "main.d").read_text()
    assert "__polylift_nest" in output_of("nm", folder / "product.o")
    assert output_of("nm", "-g", "--defined-only", folder / "product.o").split()[2:] == ["product"]
    assert ".debug" not in output_of("readelf", "-S", folder / "product.o")
    output_of("gcc", "main.o", "product.o", "-o", "plain", cwd=folder)
    assert output_of(folder / "plain") == expected


def test_threads_link_from_an_archive_without_the_flag(polylift, project, output_of):
    folder, expected = project
    polylift("cc", "-O3", "--parallel", "-fPIC", "-c", "product.c", "-o", "threads.o", cwd=folder)
    assert "__polylift_parallel_for" in output_of("nm", "-u", folder / "threads.o")
    output_of("ar", "rcs", "libproduct.a", "threads.o", cwd=folder)
    polylift("cc", "main.c", "-L.", "-lproduct", "-o", "archived", cwd=folder)
    assert output_of(folder / "archived") == expected
    runtime = polylift("cc", "-print-runtime").stdout.strip()
    output_of("gcc", "-shared", "threads.o", runtime, "-o", "libshared.so", cwd=folder)
    output_of("gcc", "main.c", folder / "libshared.so", "-o", "shared", cwd=folder)
    assert output_of(folder / "shared") == expected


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


def test_quota_leaves_the_nest_with_a_remark(polylift, project):
    folder, expected = project
    done = polylift("run", "main.c", "product.c", "--isl-quota=50", cwd=folder)
    assert done.stdout == expected
    assert re.search(r"product.c:3:3: remark: .*50 operations.*\[isl-quota\]", done.stderr)


@pytest.mark.parametrize(
    ("flag", "reason"),
    [
        ("-frounding-math", "rounding mode"),
        ("-fsanitize=undefined", "-fsanitize=undefined must"),
        ("-O0", "-O0"),
    ],
)
def test_flags_that_keep_nests_as_written(polylift, project, flag, reason):
    text = polylift("explain", "--polyhedral", flag, "product.c", cwd=project[0]).stdout
    assert text.startswith("product.c:3:3: loop nest in product: unchanged")
    assert reason in text


def test_contraction_is_clangs(polylift, project):
    def code(*options):
        return polylift(
            "cc", "--polyhedral", "--emit=llvm", "product.c", *options, cwd=project[0]
        ).stdout

    unfused = code("-march=haswell")
    assert "__polylift_nest" in unfused
    assert "x double>" in unfused
    assert not re.search(r"llvm\.fm|contract", unfused)
    assert "llvm.fma.v4f64" in code("-march=haswell", "-ffp-contract=on")
    assert "llvm.fma." not in code("-march=x86-64", "-ffp-contract=on")


def test_openmp_and_cuda_host_code(polylift, expected_from, output_of, tmp_path):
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
    polylift("cc", source, f"-I{HERE}", "-fopenmp", "--parallel", ALWAYS, "-o", tmp_path / "both")
    assert b"__polylift_nest" in (tmp_path / "both").read_bytes()
    assert output_of(tmp_path / "both") == expected_from(plain, f"-I{HERE}")


@pytest.mark.parametrize("language", ["c", "mlir"])
def test_from_python(polylift, project, language):
    code = PRODUCT if language == "c" else polylift("raise", project[0] / "product.c").stdout
    module = api.compile(code=code, language=language, options=["--parallel"])
    assert "__polylift_parallel_for" in module.emit("llvm")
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
