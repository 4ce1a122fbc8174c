from pathlib import Path

import pytest

import polylift


@pytest.fixture(scope="session")
def module():
    return polylift.compile(Path(__file__).with_name("kernels.cu"))
