"""`polylift raise` and `explain`, as a user runs them."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from polylift.cli import raise_
from polylift.diagnostics import CompileError
from polylift.driver import flags, passes
from polylift.driver.build import Build
from polylift.driver.options import UsageError

HERE = Path(__file__).parent


@pytest.fixture
def command(capfd):
    def run(*arguments):
        assert raise_.main([*map(str, arguments)]) == 0
        return capfd.readouterr()

    return run


def test_a_cgeist_command(polylift, tmp_path):
    words = "-S -function=lower_product --raise-scf-to-affine -memref-fullrank --immediate -O2 -g"
    paths = "-cuda-path=/absent --resource-dir=/absent --cuda-gpu-arch=sm_60 -DUNUSED -I."
    output = tmp_path / "out.mlir"
    polylift("raise", HERE / "kernels.cu", *words.split(), *paths.split(), "-o", output)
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


def test_full_rank(command, tmp_path):
    source = tmp_path / "rank.c"
    source.write_text("""typedef float row[3];
    void f(int n, double a[restrict 5 + 5][20], row b[2], int c[n], int d[4], int *e) {
      for (int j = 0; j < n; j++) a[0][j] = b[1][j % 3] + c[j] + e[j];
    }""")
    types = "10x20xf64>, %b: memref<2x3xf32>, %c: memref<?xi32>, %d: memref<4xi32>, %e: memref<?x"
    assert types in command(source, "--memref-fullrank").out


@pytest.mark.parametrize(
    "arguments",
    [("kernels.cu", "--function=tiled", "--block-size=4,4", "--upstream"), ("omp.c", "--guarded")],
    ids=("kernel", "pragmas"),
)
def test_opt_replays_the_pipeline(command, arguments, tmp_path):
    (tmp_path / "omp.c").write_text("""void f(int n, int *p, double *a, double *b) {
    #pragma omp parallel for
      for (int i = 0; i < n; i++) a[p[i]] = b[i];
    }""")
    source = (tmp_path if arguments[0] == "omp.c" else HERE) / arguments[0]
    pipeline = command(source, *arguments[1:], "--print-pipeline").out
    done = command(source, *arguments[1:], "--dump-after=import")
    assert "affine." not in done.err
    assert ("gpu.func" if "--upstream" in arguments else "affine.parallel") in done.out
    replayed = passes.run_on_text(done.err, pipeline)
    assert re.sub(r"%[-\w]+", "%", replayed) == re.sub(r"%[-\w]+", "%", done.out)


def test_integer_reductions_are_parallel_on_request(command):
    text = command(HERE / "idioms.c", "--function=integer_sums").out
    assert "iter_args" in text
    assert 'reduce ("maxs", "addi")' in passes.run_on_text(text, "mark-parallel{reductions=true}")
    floats = command(HERE / "loops.c", "--function=reduction").out
    assert "iter_args" in passes.run_on_text(floats, "mark-parallel{reductions=true}")


def test_exceptions_are_not_dropped_silently(command, tmp_path):
    source, text = tmp_path / "throw.cpp", tmp_path / "throw.mlir"
    source.write_text("""void fail(), done();
    struct Guard { ~Guard() { done(); } };
    #ifdef CALLER
    void guarded(); void fail() { throw 1; } void done() {}
    int main() { try { guarded(); } catch (int) {} }
    #else
    static int inner() { try { fail(); } catch (int k) { return k; } return 0; }
    int outer() { return inner(); }
    void guarded() { Guard g; fail(); }
    #endif""")
    assert ":7:" in command(source, "--function=outer", "-o", text).err
    with pytest.raises(CompileError, match=r"without its catch block at .*throw.cpp:7"):
        Build(flags.parse([str(text), str(source), "-DCALLER"])).executable()
    assert "does not unwind" in command(source, "--function=guarded", "--guarded", "-o", text).err
    program = Build(flags.parse([str(text), str(source), "-DCALLER"])).executable()
    assert b"terminate" in subprocess.run([program], capture_output=True, check=False).stderr


def test_opt_raises_loops_that_were_written_in_scf():
    text = """func.func @f(%n: index, %a: memref<?x8xf32>, %x: f32) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      scf.for %i = %c0 to %n step %c1 {
        scf.for %j = %c0 to %i step %c1 { memref.store %x, %a[%i, %j] : memref<?x8xf32> }
      }
      return
    }"""
    assert "affine.store %x, %a[%i * 8 + %j]" in passes.run_on_text(
        text, "lower-memref,raise-to-affine"
    )
