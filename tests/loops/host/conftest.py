"""What the tests of the way from `cc --polyhedral` to the optimiser share."""

import subprocess

import pytest


@pytest.fixture(scope="session")
def output_of():
    """`output_of(program, arguments...)` runs it, and returns what it printed."""

    def run(*command, **keywords):
        done = subprocess.run(
            [*map(str, command)],
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
            **keywords,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def expected_from(output_of, tmp_path_factory):
    """What a source prints when gcc -O0 builds it."""

    def run(source, *flags):
        program = tmp_path_factory.mktemp("reference") / "program"
        output_of("gcc" if source.suffix == ".c" else "g++", *flags, source, "-lm", "-o", program)
        return output_of(program)

    return run
