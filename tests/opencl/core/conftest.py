from pathlib import Path

import pytest
from three_ways import Program


@pytest.fixture(scope="session")
def program():
    return Program(Path(__file__).with_name("kernels.cl").read_text())
