"""Raising with --guarded, printing, parsing and running gives what compiling directly gives."""

import subprocess
import time
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from processes import mlir_opt, mlir_tool

import polylift
from polylift.driver import flags, worker
from polylift.driver.build import Build
from polylift.driver.raising.raised import Request, raise_source
from polylift.ir.text import to_text

HERE = Path(__file__).parent
PASSES = "affine-loop-tile{tile-size=3},"
PASSES += "affine-loop-unroll{unroll-factor=2},lower-affine,canonicalize"
TRANSFORMED = (f"--pass-pipeline=builtin.module(func.func({PASSES}))",)
# Whether it is --upstream, whether it is --generic, and what stock MLIR then does to it.
ROUTES = {
    "printed": (False, False, None),
    "transformed": (False, True, TRANSFORMED),
    "upstream": (True, False, ()),
}
# m, n, and where c, a and b start in one buffer.
PLAIN, PAST_THE_ROW, EMPTY = (7, 9, 0, 200, 400), (9, 4, 0, 200, 400), (1, 0, 0, 200, 400)
SAME, SHIFTED = (7, 7, 0, 0, 400), (7, 9, 1, 0, 3)


@cache
def direct(name):
    return polylift.compile(HERE / name)


def raised(name, request, generic=False):
    return to_text(raise_source(flags.parse([str(HERE / name)]), request), generic, generic)


def replayed(name, route):
    upstream, generic, passes = route
    text = raised(name, Request(guarded=True, upstream=upstream), generic)
    assert "affine." in text
    return polylift.compile(
        code=text if passes is None else mlir_opt(text, *passes), language="mlir"
    )


def memory_after(call, case):
    m, n, *starts = case
    before = np.random.default_rng(0).integers(-4, 5, 600).astype(np.float64)
    memory = before.copy()
    call(m, n, *(memory[start:] for start in starts))
    assert case is EMPTY or (memory != before).any()
    return memory


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_c_functions(route):
    modules = replayed("nests.c", route), direct("nests.c")
    for name in ("product", "stencil", "scratch"):
        for case in (PLAIN, PAST_THE_ROW, EMPTY, SAME, SHIFTED):
            got, expected = (memory_after(module[name], case) for module in modules)
            np.testing.assert_array_equal(got, expected, f"{name} {case}")


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_kernels(route):
    modules = replayed("grids.cu", route), direct("grids.cu")
    for name, grid, block in [("rows", 3, 4), ("rows", 1, 5), ("strides", 2, 3), ("rotate", 3, 8)]:
        for case in (PLAIN, PAST_THE_ROW, EMPTY, SAME):
            got, expected = (
                memory_after(lambda *args, k=module[name], g=grid, b=block: k(g, b, args), case)
                for module in modules
            )
            np.testing.assert_array_equal(got, expected, f"{name} {case}")


@pytest.mark.parametrize(
    "program", ["subscript_past_the_row", "global_pointer_initialiser", "volatile_warp_reduction"]
)
def test_whole_programs(program, monkeypatch):
    """The program's own host half launches and checks kernels that were compiled from the text."""
    path = str(HERE.parent / "programs" / "cases" / f"{program}.cu")
    text, jobs = to_text(raise_source(flags.parse([path]), Request(guarded=True))), []

    def compile_text(compiler, _llvm_ir, job):
        jobs.append(job)
        return compiler.compile_mlir(text, "raised.mlir", job)

    monkeypatch.setattr(worker.DeviceCompiler, "compile", compile_text)
    # The macro keeps this build apart from all others in the cache.
    built = Build(flags.parse([path, f"-DREPLAYED={time.time_ns()}"]))
    done = subprocess.run([built.executable()], capture_output=True, text=True, check=False)
    assert (len(jobs), done.returncode, done.stdout[-3:]) == (1, 0, "ok\n"), done.stdout


@pytest.mark.parametrize("upstream", [False, True])
def test_structs_and_small_integers_pass_as_in_c(upstream, tmp_path):
    (tmp_path / "callee.mlir").write_text(
        raised("passing.c", Request(guarded=True, upstream=upstream))
    )
    options = flags.parse([str(tmp_path / "callee.mlir"), str(HERE / "passing.c"), "-DCALLER"])
    done = subprocess.run([Build(options).executable()], capture_output=True, text=True, check=True)
    assert done.stdout == "2 1 30 0 210 200400\n"


UPSTREAM_LOWERING = (
    *("--expand-strided-metadata", "--lower-affine", "--convert-scf-to-cf", "--convert-to-llvm"),
    "--reconcile-unrealized-casts",
)
CALLER = """
func.func @main() -> i32 {
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %size = arith.constant 64 : index
  %m = arith.constant 7 : i32
  %n = arith.constant 3 : i32
  %zero = arith.constant 0.0 : f64
  %c = memref.alloca(%size) : memref<?xf64>
  %b = memref.alloca(%size) : memref<?xf64>
  affine.for %i = 0 to 64 {
    %whole = arith.index_cast %i : index to i32
    %x = arith.sitofp %whole : i32 to f64
    affine.store %x, %c[%i] : memref<?xf64>
    affine.store %x, %b[%i] : memref<?xf64>
  }
  func.call @_Z4rowsiiPdPKdS1_(%m, %n, %c, %c, %b, %c2, %c4)
    : (i32, i32, memref<?xf64>, memref<?xf64>, memref<?xf64>, index, index) -> ()
  %sum = affine.for %i = 0 to 64 iter_args(%s = %zero) -> f64 {
    %x = affine.load %c[%i] : memref<?xf64>
    %t = arith.addf %s, %x : f64
    affine.yield %t : f64
  }
  %result = arith.fptosi %sum : f64 to i32
  return %result : i32
}
"""


def test_upstream_lowers_and_runs_it_too():
    def run(name, function, entry, caller=""):
        request = Request((function,), guarded=True, upstream=True)
        text = raised(name, request)
        whole = text.rstrip().removesuffix("}") + caller + "}"
        lowered = mlir_opt(whole, *UPSTREAM_LOWERING)
        return int(mlir_tool("mlir-runner", lowered, "-e", entry, "--entry-point-result=i32"))

    assert run("nests.c", "checksum", "checksum") == direct("nests.c")["checksum"]()
    c = np.arange(64.0)
    direct("grids.cu")["rows"](2, 4, (7, 3, c, c, np.arange(64.0)))
    assert run("grids.cu", "rows", "main", CALLER) == c.sum()
