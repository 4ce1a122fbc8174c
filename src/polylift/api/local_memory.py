"""The argument for a `local` pointer parameter of an OpenCL kernel."""

from __future__ import annotations

import operator
from dataclasses import dataclass

from polylift.diagnostics import LaunchError


@dataclass(frozen=True)
class LocalMemory:
    """Each work-group gets `nbytes` of its own, with no initial value."""

    nbytes: int

    def __post_init__(self) -> None:
        if not hasattr(self.nbytes, "__index__") or not 0 < self.nbytes < 2**31:
            raise LaunchError(f"LocalMemory takes a positive number of bytes, not {self.nbytes!r}")
        object.__setattr__(self, "nbytes", operator.index(self.nbytes))
