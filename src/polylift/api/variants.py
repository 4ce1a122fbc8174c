"""Choose between a kernel's generic code and code specialised for one block size.

Specialised code is faster but costs a compile. It is built once the launches with that size have
taken as long as a compile does, which at worst doubles their time; from the cache it is free.
"""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from math import inf, prod

from polylift.api.library import Entry, Library
from polylift.diagnostics import Error
from polylift.driver.device_job import BlockSize, Launches
from polylift.driver.loadable import DeviceCode, Loadable

_MAX_SIZES = 16  # that are tracked; further ones run the generic code
_MAX_BUILDS = 4
_MAX_THREADS = 1024


@dataclass
class Variant:
    entry: Entry
    patience: float  # the seconds of running after which it is specialised
    seconds: float = 0.0


class Variants:
    """Threads may race here: the worst outcome is a compile done twice."""

    def __init__(
        self, code: DeviceCode, symbol: str, generic: Entry, compile_seconds: float
    ) -> None:
        self._code, self._symbol, self._compile_seconds = code, symbol, compile_seconds
        self._generic = Variant(generic, inf)
        self._by_size: dict[BlockSize, Variant] = {}
        self._builds = 0
        self._enabled = True

    def keep_generic(self) -> None:
        """For modules with state: each build has variables of its own."""
        self._enabled = False

    def select(self, size: BlockSize) -> Variant:
        if not self._enabled:
            return self._generic
        variant = self._by_size.get(size) or self._first_launch(size)
        if variant.seconds > variant.patience:
            variant.patience = inf
            self._specialise(variant, size)
        return variant

    def _first_launch(self, size: BlockSize) -> Variant:
        if len(self._by_size) >= _MAX_SIZES or not 0 < prod(size) <= _MAX_THREADS:
            return self._generic
        if loadable := self._code.cached(self._launches(size)):
            variant = Variant(self._load(loadable), inf)
        else:
            variant = Variant(self._generic.entry, self._compile_seconds)
        self._by_size[size] = variant
        return variant

    def _specialise(self, variant: Variant, size: BlockSize) -> None:
        if self._builds < _MAX_BUILDS:
            self._builds += 1
            try:
                variant.entry = self._load(self._code.build(self._launches(size)))
            except Error as error:
                warnings.warn(f"keeping the generic code for {size}: {error}", stacklevel=4)

    def _launches(self, size: BlockSize) -> dict[str, Launches]:
        return {self._symbol: Launches((size,), complete=True)}

    def _load(self, loadable: Loadable) -> Entry:
        return Library(loadable.path, self._code.module_id, private=False).entry(self._symbol)
