"""Every failure has a message and the documented exit status, and leaves no output behind."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import polylift as package


def test_a_source_error_shows_once_and_keeps_the_earlier_output(polylift, tmp_path):
    (tmp_path / "bad.cu").write_text("__global__ void k(int *x) {\n  *x = missing;\n}\n")
    (tmp_path / "out").write_text("earlier")
    done = polylift("cc", "bad.cu", "-o", "out", cwd=tmp_path, status=1)
    assert done.stderr.count("bad.cu:2:8: error: use of undeclared identifier 'missing'") == 1
    assert "*x = missing;" in done.stderr
    assert "Traceback" not in done.stderr
    assert (tmp_path / "out").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.cu", "out"]


def test_an_unsupported_feature_names_its_line(polylift, tmp_path):
    (tmp_path / "ptx.cu").write_text('__global__ void k() {\n  asm volatile("wgmma.fence;");\n}\n')
    done = polylift("cc", "-c", "ptx.cu", cwd=tmp_path, status=1)
    assert "ptx.cu:2:" in done.stderr
    assert "not supported" in done.stderr
    assert not (tmp_path / "ptx.o").exists()


def test_a_library_header_is_named_even_with_a_vendor_toolkit_on_the_path(polylift, tmp_path):
    vendor = tmp_path / "cuda-12/include"
    (vendor / "crt").mkdir(parents=True)
    for name in ("cuda_runtime.h", "cuda_runtime_api.h", "cusparse.h"):
        (vendor / name).write_text("#error the vendor's header\n")
    (tmp_path / "sparse.cu").write_text("#include <cuda_runtime.h>\n#include <cusparse.h>\n")
    done = polylift("cc", "-c", "sparse.cu", f"-I{vendor}", cwd=tmp_path, status=1)
    assert "sparse.cu:2:10: error: 'cusparse.h' is part of cuSPARSE" in done.stderr
    assert "vendor" not in done.stderr


@pytest.mark.parametrize(
    ("command", "name", "text"),
    [
        ("cc", "a.cu", ""),
        ("cc", "a.cpp", "#include <vector>"),
        ("raise", "a.c", "#include <math.h>"),
    ],
)
def test_a_machine_without_development_files(polylift, tmp_path, command, name, text):
    (tmp_path / name).write_text(text)
    done = polylift(command, name, f"--sysroot={tmp_path}", cwd=tmp_path, status=1)
    assert done.stderr.count("apt install g++") == 1


def test_a_link_error_names_the_source(polylift, tmp_path):
    (tmp_path / "main.c").write_text("int absent(void);\nint main(void) { return absent(); }\n")
    done = polylift("cc", "main.c", cwd=tmp_path, status=1)
    assert "undefined symbol: absent" in done.stderr
    assert "main.c:(main)" in done.stderr
    assert not (tmp_path / "a.out").exists()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "usage: polylift"),
        (["frobnicate"], 2, "unknown command 'frobnicate'"),
        (["a.c"], 2, "as in 'polylift run a.c'"),
        (["help", "frobnicate"], 2, "unknown command 'frobnicate'"),
        (["opt", "a.c"], 2, "opt reads MLIR"),
        (["run", "a.txt"], 1, "unknown suffix goes to the linker"),
        (["run", "a.c", "-Dmain=other"], 1, "a program needs a main function"),
        (["cc"], 2, "no input files"),
        (["cc", "a.c", "--frob"], 2, "unknown option '--frob'"),
        (["cc", "a.c", "-ffrob"], 2, "unknown argument: '-ffrob'"),
        (["cc", "a.c", "-march=frob"], 2, "unknown processor 'frob'"),
        (["cc", "a.c", "-o", "a.c"], 2, "would overwrite an input"),
        (["cc", "-c", "a.c", "a.c", "-o", "a.o"], 2, "several sources"),
        (["run", "a.c", "-c"], 2, "writes no file"),
        (["explain", "a.c", "--format=xml"], 2, "unknown format 'xml'"),
        (["cc", "absent.cu"], 1, "absent.cu: no such file"),
        (["run", "a.c", "100"], 1, "arguments go after '--'"),
        (["cc", "a.c", "-o", "absent/a"], 1, "cannot write 'absent/a'"),
        (["cc", "a.c", "--target=sm_91"], 2, "unknown target 'sm_91'"),
        (["cc", "a.c", "-o", "a.ptx"], 2, "PTX is the output of --target=sm_NN"),
    ],
)
def test_statuses(polylift, tmp_path, arguments, status, message):
    (tmp_path / "a.c").write_text("int main(void) {}\n")
    (tmp_path / "a.txt").write_text("int main(void) {}\n")
    done = polylift(*arguments, cwd=tmp_path, status=status)
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_traceback_on_request(polylift):
    assert "Traceback" in polylift("cc", "absent.cu", "--traceback", status=1).stderr


@pytest.mark.parametrize(
    ("clang", "message"), [("/absent/clang", "is not a program"), ("gcc", "is not clang 22")]
)
def test_a_wrong_polylift_clang(polylift, tmp_path, clang, message):
    (tmp_path / "a.c").touch()
    environment = {"POLYLIFT_CLANG": clang}
    assert message in polylift("cc", "-c", "a.c", cwd=tmp_path, env=environment, status=1).stderr
    assert message in polylift("doctor", env=environment, status=1).stdout


@pytest.fixture
def with_pipeline(tmp_path):
    """An environment in which `compile_device` has the given body, in every Python process."""

    def install(body):
        (tmp_path / "sitecustomize.py").write_text(
            "import os, sys, types\n"
            "pipeline = sys.modules['polylift.driver.pipeline'] = types.ModuleType('pipeline')\n"
            f"def compile_device(text, job): {body}\n"
            "pipeline.compile_device, pipeline.pass_names = compile_device, list\n"
        )
        (tmp_path / "k.cu").write_text("__global__ void k() {}\n")
        return {"PYTHONPATH": f"{tmp_path}:{Path(package.__file__).parents[1]}"}

    return install


@pytest.mark.parametrize(
    ("body", "message"),
    [("os.abort()", signal.strsignal(signal.SIGABRT)), ("{}['key']", "KeyError: 'key'")],
)
def test_a_bug_in_the_compiler_is_status_70(polylift, tmp_path, with_pipeline, body, message):
    done = polylift("cc", "-c", "k.cu", cwd=tmp_path, env=with_pipeline(body), status=70)
    assert "internal error" in done.stderr
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "k.o").exists()


def test_a_terminated_build_leaves_no_files(polylift, tmp_path, with_pipeline):
    environment = with_pipeline("os.kill(os.getppid(), 15); __import__('signal').pause()")
    environment["TMPDIR"] = tmp_path / "temporary"
    environment["TMPDIR"].mkdir()
    polylift("cc", "-c", "k.cu", cwd=tmp_path, env=environment, status=-signal.SIGTERM)
    assert not list(environment["TMPDIR"].iterdir())
    assert not (tmp_path / "k.o").exists()


def test_an_abort_in_the_compiler_spares_the_interpreter(tmp_path, with_pipeline):
    script = "import polylift\ntry: polylift.compile('k.cu')\nexcept polylift.Error as e: print(e)"
    environment = {**os.environ, **with_pipeline("os.abort()")}
    shown = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert b"the device compiler died" in shown
