import sys

import pytest


@pytest.fixture(autouse=True)
def _deep_recursion():
    """The passes run in this process here, and recurse as they would in their own."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(20_000)
    yield
    sys.setrecursionlimit(limit)
