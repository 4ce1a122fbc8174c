"""Fixtures that run polylift as a user does, and the rule that CI skips nothing but GPU tests."""

import gc
import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import forking
import pytest
from processes import TIMEOUT_SECONDS, call, ended_with


def pytest_collection_finish():
    """Some tests run passes in this process, and Python would keep searching the IR for cycles."""
    gc.freeze()
    gc.set_threshold(200_000)


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    """Tests share one cache, so the runtime builds once. POLYLIFT_CACHE_DIR can name a warm one."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with pytest.MonkeyPatch.context() as patch:
        if not os.environ.get("POLYLIFT_CACHE_DIR"):
            patch.setenv("POLYLIFT_CACHE_DIR", str(shared / "polylift-cache"))
        yield


@pytest.fixture(scope="session")
def polylift():
    """`polylift("run", path, cwd=..., env={...})` runs the command and returns the process.

    It must end with `status`, unless that is None. It runs in a fork of a warm interpreter, unless
    it is to be `fresh` or `env` has a setting for Python.
    """

    def run(*arguments, status=0, env=None, cwd=None, input="", fresh=False):
        words = [str(argument) for argument in arguments]
        changes = {name: str(value) for name, value in (env or {}).items()}
        if fresh or any(name.startswith("PYTHON") for name in changes):
            command = (sys.executable, "-m", "polylift", *words)
            return call(*command, status=status, env=changes, cwd=cwd, input=input)
        done = forking.run(words, os.environ | changes, cwd or ".", input, TIMEOUT_SECONDS)
        return ended_with(status, done)

    yield run
    forking.stop()


@pytest.fixture(scope="session")
def nvidia_toolkit(tmp_path_factory):
    """NVIDIA's wheels, in the layout that its installer gives and build files expect."""
    spec = find_spec("nvidia")
    folders = [Path(each, "cu13") for each in (spec.submodule_search_locations if spec else ())]
    wheels = next((folder for folder in folders if (folder / "bin/nvcc").exists()), None)
    if not wheels:
        pytest.skip("needs nvcc: pip install polylift[nvidia]")
    toolkit = tmp_path_factory.mktemp("nvidia")
    for name in ("bin", "lib"):
        (toolkit / name).mkdir()
        for file in (wheels / name).iterdir():
            if file.name == "nvcc":  # which finds the rest from where it really is
                shutil.copy(file, toolkit / name)
            else:
                (toolkit / name / file.name).symlink_to(file)
    for name in ("include", "nvvm"):
        (toolkit / name).symlink_to(wheels / name)
    (toolkit / "lib64").symlink_to("lib")
    if not (toolkit / "lib/libcudart.so").exists():
        (toolkit / "lib/libcudart.so").symlink_to("libcudart.so.13")
    return toolkit


def _fail_if_skipped_in_ci(report):
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if "GPU" not in reason:
            report.outcome = "failed"
            report.longrepr = f"CI must provide what this test needs. {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped_in_ci((yield))
