"""Fortran in the commands and in Python: separate compilation, reports, and bad input."""

import json
import re
import subprocess
from pathlib import Path

import islpy
import numpy as np
import pytest

import polylift as api

PROJECT = Path(__file__).parent / "project"
SMOOTHED = "  149.5   49.5\n"  # of 36, 49 and 64, with and without the bias

KERNELS = """\
module kernels
  use cudafor
contains
  attributes(global) subroutine add_columns(n, m, total, a)
    integer, value :: n, m
    real :: total(n), a(n, m)
    i = (blockIdx%x - 1) * blockDim%x + threadIdx%x
    if (i > n) return
    do j = 1, m
      total(i) = total(i) + a(i, j)
    end do
  end subroutine

  attributes(host,device) real function picked(a, k)
    real :: a(:, :)
    integer, value :: k
    picked = a(1 + mod(k * k, size(a, 1)), 2)
  end function

  attributes(global) subroutine row_products(out, a)
    real :: out(:), a(:, :)
    i = threadIdx%x
    out(i) = sum(a(i, :) * a(1, :)) + maxval(a(i, :), mask=a(1, :) < 2)
  end subroutine

  attributes(global) subroutine pick(out, a)
    real :: out(:), a(:, :)
    out(threadIdx%x) = picked(a, threadIdx%x)
  end subroutine
end module
"""


def test_separate_compilation_with_nvfortrans_flags(polylift, tmp_path):
    (tmp_path / "modules").mkdir()
    flags = ("-fast", "-Minfo=accel", "-module", "modules", "-c")
    polylift("cc", *flags, PROJECT / "kinds.f90", cwd=tmp_path)
    polylift("cc", *flags, "-gpu=cc80,lineinfo", PROJECT / "filters.cuf", cwd=tmp_path)
    polylift("cc", *flags, "-Mcuda=cc70", "-DPOINTS=9", PROJECT / "main.F90", cwd=tmp_path)
    assert {path.name for path in tmp_path.glob("modules/*")} == {"kinds.mod", "filters.mod"}
    polylift("cc", "-cuda", "main.o", "filters.o", "kinds.o", "-o", "main", cwd=tmp_path)
    assert subprocess.check_output([tmp_path / "main"], text=True) == SMOOTHED

    lacking = polylift("cc", "-cuda", "main.o", "kinds.o", "-o", "main", cwd=tmp_path, status=1)
    assert re.search(
        r"main.F90:13:\d+: error: device code uses undefined 'smoothed'", lacking.stderr
    )


def test_the_example(polylift):
    example = Path(__file__).parents[2] / "examples/saxpy.cuf"
    assert polylift("run", example).stdout == "largest error: 0.0\n"


def test_sources_in_any_order_for_a_gpu(polylift, tmp_path):
    sources = [PROJECT / name for name in ("main.F90", "filters.cuf", "kinds.f90")]
    polylift("cc", "-cuda", "-DPOINTS=9", "--target=sm_80", *sources, "-o", "k.ptx", cwd=tmp_path)
    ptx = (tmp_path / "k.ptx").read_text()
    assert re.search(r"\.entry \w*main_1\d_gpu", ptx)
    assert ".extern .func" not in ptx


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    path = tmp_path_factory.mktemp("kernels") / "kernels.cuf"
    path.write_text(KERNELS)
    return path


def test_raise_gives_affine_loops(polylift, kernels):
    text = polylift("raise", kernels, "--function=add_columns").stdout
    assert "polygeist.gpu_wrapper" in text
    assert re.search(r"affine\.load %a\[[^],]+, [^],]+\]", text)
    assert "scf." not in text


def test_array_intrinsics_need_no_temporary(polylift, kernels):
    text = polylift("raise", kernels, "--function=row_products").stdout
    assert "arith.mulf" in text
    assert not re.search(r"call|alloc", text)


def test_scop_finds_the_dependence_of_a_sum(polylift, kernels):
    done = polylift("scop", kernels, "--function", "add_columns", "--format=json")
    (part,) = json.loads(done.stdout)
    (statement,) = part["statements"]
    assert (part["function"], statement["line"]) == ("kernels::add_columns", 10)
    assert re.search(r"\ba\[[^],]+, [^],]+\]", statement["reads"])
    assert not islpy.UnionMap(part["dependences"]).is_empty()


def test_explain_names_the_users_procedures(polylift, kernels):
    text = polylift("explain", kernels, "--format=json").stdout
    reports = {report["function"].removeprefix("kernels::"): report for report in json.loads(text)}
    assert set(reports) == {"add_columns", "row_products", "pick"}
    assert (reports["add_columns"]["line"], reports["add_columns"]["strategy"]) == (4, "simd")
    assert "_QM" not in text
    assert ".device" not in text


def test_python_launches_on_arrays():
    module = api.compile(code=KERNELS, language="fortran")
    a = np.asfortranarray(np.arange(15, dtype=np.float32).reshape(5, 3))
    total, out = np.ones(5, np.float32), np.zeros(4, np.float32)
    module["add_columns"]((1,), (32,), (5, 3, total, a))
    module["pick"]((1,), (4,), (out, a))
    np.testing.assert_array_equal(total, 1 + a.sum(axis=1))
    np.testing.assert_array_equal(out, a[[1, 4, 4, 1], 1])
    module["row_products"]((1,), (4,), (out, a))
    np.testing.assert_array_equal(out, a[:4] @ a[0] + a[:4, 1])
    with pytest.raises(api.LaunchError, match="'a' needs Fortran's order"):
        module["pick"]((1,), (4,), (out, np.ascontiguousarray(a)))


FAULTY = """\
module faulty
  real :: on_the_host
contains
  subroutine helper(a)
    real :: a(2)
    {}
  end subroutine

  attributes(global) subroutine kernel(a)
    real :: a(2)
    call helper(a)
  end subroutine
end module
"""


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("a = a +* 2", "expected"),
        ("a = [1.0, 2.0, 3.0]", "Dimension 1 of left-hand side has extent 2"),
        ("use absent", r"misplaced USE|cannot find 'absent.mod'"),
        ("read *, a", "I/O|may not appear in device code"),
        ("print '(2f5.1)', a", "this I/O is not supported in device code"),
        ("write (10, *) a", "device code cannot write to this unit"),
        ("a = on_the_host", "device code cannot use the host's variable 'on_the_host'"),
    ],
)
def test_faults_keep_their_place(polylift, tmp_path, statement, message):
    (tmp_path / "faulty.cuf").write_text(FAULTY.format(statement))
    said = polylift("cc", "-c", "faulty.cuf", cwd=tmp_path, status=1).stderr
    assert re.search(rf"(?m)^faulty.cuf:6:\d+: error: .*({message})", said), said
    assert f"6 |     {statement}" in said
    assert ".device" not in said
    assert not list(tmp_path.glob("faulty.[om]*"))


def test_without_flang_only_fortran_is_refused(polylift, tmp_path):
    absent = {"POLYLIFT_FLANG": tmp_path / "flang"}
    install = "apt install flang-22 libflang-22-dev"
    assert install in polylift("run", PROJECT / "kinds.f90", env=absent, status=1).stderr
    assert re.search(rf"absent +Fortran .*\n.*{install}", polylift("doctor", env=absent).stdout)
    (tmp_path / "seven.c").write_text("int main(void) { return 7; }")
    polylift("run", tmp_path / "seven.c", env=absent, status=7)


def test_included_files_of_one_name_in_fixed_form(polylift, tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "set.inc").write_text("      i = 1\n")
    (tmp_path / "sub/set.inc").write_text("      j = 2".ljust(72) + "00000010\n")
    lines = ("i = 0", "include 'set.inc'", "include 'sub/set.inc'", "print *, i, j", "end")
    (tmp_path / "main.f").write_text("".join(f"      {line}\n" for line in lines))
    assert polylift("run", "-cuda", "main.f", cwd=tmp_path).stdout.split() == ["1", "2"]


def test_a_record_passed_by_value_between_languages_is_a_copy(polylift, tmp_path):
    done = polylift("run", "-rdc=true", PROJECT / "mixed.cu", PROJECT / "mixed.cuf", cwd=tmp_path)
    assert done.stdout.split() == ["1606", "1", "12", "2"]
