"""The pool's threads inside a program that has its own."""

from pathlib import Path

import pytest
from processes import output_of

from polylift.driver.linking.libraries import runtime_object
from polylift.driver.toolchain import Toolchain
from polylift.frontend.clang import RUNTIME_FOLDER


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    built = tmp_path_factory.mktemp("threads") / "threads"
    flags = ("-Wall", "-Wextra", "-Werror", "-fopenmp", f"-I{RUNTIME_FOLDER}")
    source, runtime = Path(__file__).with_name("threads.c"), runtime_object(Toolchain.find())
    output_of("gcc", *flags, source, runtime, "-lm", "-o", built)
    return built


@pytest.mark.parametrize("case", ["nested", "pthreads", "openmp", "fork", "rounding", "retirement"])
def test_case(program, case):
    assert output_of(program, case, env={"POLYLIFT_NUM_THREADS": "3"}) == "ok\n"
