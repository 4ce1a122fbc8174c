"""Give passes that run in the caller's own process room to recurse."""

from __future__ import annotations

import resource
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from polylift.ir.limits import too_deep

_FRAMES = 50_000
_STACK_BYTES = 100 << 20  # Linux keeps at least this much free below the main thread's stack


@contextmanager
def deep_recursion() -> Iterator[None]:
    frames, stack = sys.getrecursionlimit(), resource.getrlimit(resource.RLIMIT_STACK)
    sys.setrecursionlimit(max(frames, _FRAMES))
    if 0 <= stack[0] < _STACK_BYTES:
        with suppress(ValueError):  # above the hard limit
            resource.setrlimit(resource.RLIMIT_STACK, (_STACK_BYTES, stack[1]))
    try:
        yield
    except RecursionError as error:
        raise too_deep(error) from None
    finally:
        resource.setrlimit(resource.RLIMIT_STACK, stack)
        sys.setrecursionlimit(frames)
