"""Cut off an isl computation that explodes. The count of operations does not depend on timing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import islpy as isl

DEFAULT_OPERATIONS = 20_000_000


class QuotaError(Exception):
    """isl was stopped before it had an answer."""


@contextmanager
def quota(operations: int) -> Iterator[None]:
    """Allows that many isl operations inside, or any number for 0. Quotas do not nest."""
    context = isl.DEFAULT_CONTEXT
    earlier = context.get_max_operations()
    context.reset_operations()
    context.set_max_operations(operations)
    try:
        yield
    except isl.Error:
        # The message names whichever call failed last. Once the quota is spent, all calls fail.
        try:
            isl.Val.zero(context)
        except isl.Error:
            raise QuotaError from None
        raise
    finally:
        context.set_max_operations(earlier)
        context.reset_operations()
