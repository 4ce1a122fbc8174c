"""Fixtures that run polylift as a user does, and the rule that CI skips nothing but GPU tests."""

import os
import subprocess
import sys

import pytest

TIMEOUT_SECONDS = 300  # only stops a hang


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

    It must end with `status`, unless that is None.
    """

    def run(*arguments, status=0, env=None, **keywords):
        done = subprocess.run(
            [sys.executable, "-m", "polylift", *map(str, arguments)],
            capture_output=True,
            text=True,
            errors="surrogateescape",
            env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
            timeout=TIMEOUT_SECONDS,
            check=False,
            **keywords,
        )
        if status is not None:
            assert done.returncode == status, f"{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
        return done

    return run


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
