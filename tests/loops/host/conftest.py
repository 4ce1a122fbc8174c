"""What the tests of the way from `cc --polyhedral` to the optimiser share."""

import pytest
from processes import output_of

from polylift.cli import cc as cc_command
from polylift.driver import flags
from polylift.driver.build import Build


@pytest.fixture(scope="session")
def expected_from(tmp_path_factory):
    """What a source prints when gcc -O0 builds it."""

    def run(source, *flags):
        program = tmp_path_factory.mktemp("reference") / "program"
        output_of("gcc" if source.suffix == ".c" else "g++", *flags, source, "-lm", "-o", program)
        return output_of(program)

    return run


@pytest.fixture
def cc(capsys):
    """`polylift cc` in this process, whose compiler is already started. Returns what it printed."""

    def run(*arguments):
        assert cc_command.main([*map(str, arguments)]) == 0
        return capsys.readouterr()

    return run


@pytest.fixture
def built(capsys):
    """The program that the arguments give, and the reports on the nests of its last source."""

    def run(*arguments):
        build = Build(flags.parse([*map(str, arguments)]))
        program = build.executable()
        assert capsys.readouterr().err == ""
        return program, build.units[-1].compile("obj").kernels

    return run
