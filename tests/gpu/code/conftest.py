"""These tests need the vendors' files, and no GPU."""

import pytest

from polylift.driver import gpu_tools


@pytest.fixture(scope="session")
def vendor_files():
    wanted = {
        gpu_tools.INSTALL_PTXAS: gpu_tools.find_ptxas(),
        gpu_tools.INSTALL_LIBDEVICE: gpu_tools.find_libdevice(),
        gpu_tools.INSTALL_OCML: gpu_tools.find_ocml(),
    }
    for advice, path in wanted.items():
        if not path:
            pytest.skip(f"a vendor's file is missing; {advice}")
