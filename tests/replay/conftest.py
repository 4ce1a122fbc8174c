"""Stock MLIR's tools, which transform and judge what polylift reads and writes."""

import shutil
import subprocess
import sys

import pytest


def _tool(name):
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")

    def run(text, *flags):
        done = subprocess.run(
            [name, *flags], input=text, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr[-4000:]
        return done.stdout

    return run


@pytest.fixture(scope="session")
def mlir_opt():
    run = _tool("mlir-opt-22")
    return lambda text, *flags: run(text, "--allow-unregistered-dialect", *flags)


@pytest.fixture(scope="session")
def mlir_runner():
    return _tool("mlir-runner-22")


@pytest.fixture(autouse=True)
def _deep_recursion():
    """The passes run in this process here, and recurse as they would in their own."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(20_000)
    yield
    sys.setrecursionlimit(limit)
