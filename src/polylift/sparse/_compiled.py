"""The machine code of an assignment for operands of given types."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable
from typing import Any

from polylift.api.library import Library, load
from polylift.driver.options import Settings
from polylift.driver.sparse.build import SparseBuild
from polylift.sparse import _support
from polylift.sparsifier.problem import ENTRY, RESIDENT, Problem


class Compiled:
    def __init__(self, problem: Problem, settings: Settings) -> None:
        self.problem, self.build = problem, SparseBuild(problem, settings)
        self.vendor = settings.gpu.vendor if settings.gpu else None
        self._library: Library | None = None
        self._lock = threading.Lock()
        self.run: Callable[..., int]
        if settings.gpu:
            self.plan, self.run = self.build.for_gpu(), self._run_on_gpu
            return
        path, self.plan = self.build.for_cpu()
        _support.library(self.plan.assembles)
        self.run = load(path)[ENTRY]

    @property
    def library(self) -> Library:
        """For a GPU. The runtime is linked, and the driver opened, at the first use."""
        with self._lock:
            if self._library is None:
                self._library = Library(self.build.link_for_gpu(), self.build.module_id, False)
            return self._library

    def _run_on_gpu(self, records: Any, resident: int) -> int:
        function = getattr(self.library.handle, ENTRY + RESIDENT)
        self.library.check(function(records, ctypes.c_uint64(resident)))
        return 0
