"""These tests need the vendors' files, and no GPU."""

import pytest

from polylift.driver.gpu import vendor_tools


@pytest.fixture(scope="session")
def vendor_files():
    wanted = {
        vendor_tools.INSTALL_PTXAS: vendor_tools.find_ptxas(),
        vendor_tools.INSTALL_LIBDEVICE: vendor_tools.find_libdevice(),
        vendor_tools.INSTALL_OCML: vendor_tools.find_ocml(),
    }
    for advice, path in wanted.items():
        if not path:
            pytest.skip(f"a vendor's file is missing; {advice}")
