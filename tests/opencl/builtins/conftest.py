"""Each test that takes `way` runs on the CPU path, and as polylift's SPIR-V on an OpenCL driver."""

import numpy as np
import pytest


@pytest.fixture(params=["cpu", "spirv"])
def way(request):
    return request.param


@pytest.fixture(autouse=True)
def _edge_inputs_raise_no_warnings():
    with np.errstate(all="ignore"):
        yield
