"""`polylift raise` and `explain`, as a user runs them."""

import json
from pathlib import Path

import pytest

from polylift.cli import raise_
from polylift.diagnostics import CompileError
from polylift.driver.options import UsageError

HERE = Path(__file__).parent


@pytest.fixture
def command(capfd):
    def run(*arguments):
        assert raise_.main([*map(str, arguments)]) == 0
        return capfd.readouterr()

    return run


def test_a_cgeist_command(polylift, tmp_path):
    flags = "-S -function=lower_product --raise-scf-to-affine -memref-fullrank --immediate -O2 -g"
    paths = "-cuda-path=/absent --resource-dir=/absent --cuda-gpu-arch=sm_60 -DUNUSED -I."
    output = tmp_path / "out.mlir"
    polylift("raise", HERE / "kernels.cu", *flags.split(), *paths.split(), "-o", output)
    assert "func.func @lower_product(" in output.read_text()
    assert 'kernels.cu":10:' in output.read_text()


def test_source_names(command):
    assert command(HERE / "host.cpp", "--function=scale").out.count("func.func") == 2
    one = command(HERE / "host.cpp", "--function", "linear::scale<float>").out
    assert (one.count("func.func"), "memref<?xf32>" in one) == (1, True)
    assert "affine.parallel" in command(HERE / "host.cpp", "--function=unused").out


def test_a_template_kernel_needs_no_launch(command, tmp_path):
    source = tmp_path / "template.cu"
    source.write_text("template <int N> __global__ void k(int *x) { x[threadIdx.x + N] = 0; }")
    assert "%x[%tx + 7]" in command(source, "--function=k<7>").out


def test_an_unknown_function_lists_the_others(command):
    with pytest.raises(CompileError, match=r"did you mean 'band'\?\nnote: .* triangle, band, "):
        command(HERE / "loops.c", "--function=bend")


def test_what_cannot_be_imported_is_declared(command):
    done = command(HERE / "host.cpp", "--function=quadruple")
    assert "warning: 'quadruple' is only declared: 128-bit" in done.err
    assert "func.func private" in done.out


@pytest.mark.parametrize("size", ["0", "16,", "x", "1,2,3,4", "64,32", "1,1,65"])
def test_bad_block_sizes(command, size):
    with pytest.raises(UsageError, match="--block-size"):
        command(HERE / "kernels.cu", f"--block-size={size}")


def test_explain(polylift, tmp_path):
    source = tmp_path / "gather.c"
    source.write_text("void f(int n, int *p, int *x) {\n  while (n-- > 0) x[p[n]] = 0;\n}")
    (entry,) = json.loads(polylift("explain", source, "--format=json").stdout)
    (remark,) = [each for each in entry["remarks"] if each["id"] == "not-affine-subscript"]
    assert (entry["function"], entry["strategy"], remark["line"]) == ("f", "unchanged", 2)
    assert "'p[n]' is read from memory" in remark["message"]
