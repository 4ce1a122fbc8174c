"""Run the programs that tests build, and the tools that judge them."""

import os
import shutil
import subprocess

import pytest

TIMEOUT_SECONDS = 300  # only stops a hang


def call(*command, status=0, env=None, **options):
    """The ended process, which must have `status` unless that is None. `env` adds to ours."""
    done = subprocess.run(
        [*map(str, command)],
        capture_output=True,
        text=True,
        errors="surrogateescape",
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        timeout=TIMEOUT_SECONDS,
        check=False,
        **options,
    )
    return ended_with(status, done)


def ended_with(status, done):
    if status is not None and done.returncode != status:
        said = f"{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
        raise AssertionError(f"{done.args} ended with {done.returncode}, not {status}\n{said}")
    return done


def output_of(*command, **options):
    return call(*command, **options).stdout


def mlir_tool(name, text, *flags, env=None):
    """What stock `mlir-opt` or `mlir-runner` prints for the text."""
    if not shutil.which(tool := f"{name}-22"):
        pytest.skip(f"needs {tool}: apt install mlir-22-tools")
    return output_of(tool, *flags, input=text, env=env)


def mlir_opt(text, *flags):
    """It lets polylift's own dialects pass."""
    return mlir_tool("mlir-opt", text, "--allow-unregistered-dialect", *flags)
