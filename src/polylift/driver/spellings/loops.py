"""The flags that reschedule host loops, and the facts about the machine that go with them."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from polylift.diagnostics import CompileError
from polylift.driver.options import LoopSettings, Settings, UsageError

FUSIONS = ("auto", "none", "max")
_LARGEST_TILE = 1 << 20
_REASSOCIATING = re.compile(r"-f(no-)?(fast-math|associative-math|unsafe-math-optimizations)")
# Level 1 and 2 data caches in KiB, by the start of a processor's name.
_TYPICAL_CACHES = {
    r"(sapphire|emerald|granite)rapids|diamond": (48, 2048),
    r"icelake-server|tigerlake|(alder|raptor|meteor|arrow|lunar)lake": (48, 1280),
    r"skylake-avx512|skx|cascadelake|cooperlake|x86-64-v4|znver4": (32, 1024),
    r"znver[5-9]": (48, 1024),
    r"(sandy|ivy)bridge|haswell|broadwell|skylake|nehalem|westmere|core|x86-64": (32, 256),
    r"neoverse|grace|ampere|apple": (64, 1024),
    r"": (32, 512),
}


@dataclass
class LoopFlags:
    """Any of them turns rescheduling on."""

    settings: Settings

    def handlers(self) -> dict[str, Callable[[str], object]]:
        return {
            "--tile-sizes": self._tile_sizes,
            "--fusion": self._fusion,
            "--import-schedule": self._schedule,
            "--isl-quota": self._quota,
        }

    @property
    def _loops(self) -> LoopSettings:
        return self.settings.loops or LoopSettings()

    def switch(self, flag: str) -> None:
        loops = self._loops
        self.settings.loops = replace(loops, parallel=loops.parallel or flag == "--parallel")

    def finish(self) -> None:
        if self.settings.loops:
            level1, level2 = _cache_sizes(self.settings.march or "native")
            self.settings.loops = replace(
                self._loops,
                reassociate=_reassociates(self.settings.host_flags),
                level1_bytes=level1 << 10,
                level2_bytes=level2 << 10,
            )

    def _tile_sizes(self, value: str) -> None:
        words = value.split(",")
        if not all(re.fullmatch(r"[0-9]{1,7}", w) and 0 < int(w) <= _LARGEST_TILE for w in words):
            wanted = f"numbers from 1 to {_LARGEST_TILE}, such as 32,32,128"
            raise UsageError(f"--tile-sizes takes {wanted}, not '{value}'")
        self.settings.loops = replace(self._loops, tile_sizes=tuple(map(int, words)))

    def _fusion(self, value: str) -> None:
        if value not in FUSIONS:
            raise UsageError(f"unknown fusion '{value}'; choose from {', '.join(FUSIONS)}")
        self.settings.loops = replace(self._loops, fusion=value)

    def _quota(self, value: str) -> None:
        if not re.fullmatch(r"[0-9]{1,18}", value):
            raise UsageError(f"--isl-quota takes a number of operations, not '{value}'")
        self.settings.loops = replace(self._loops, operations=int(value))

    def _schedule(self, path: str) -> None:
        if self._loops.schedule_name:
            raise UsageError("--import-schedule may be given once")
        if not path:
            raise UsageError("--import-schedule needs a file")
        try:
            text = Path(path).read_text("utf-8-sig", "replace")
        except OSError as error:
            raise CompileError.at(None, f"{path}: {error.strerror}") from None
        self.settings.loops = replace(self._loops, schedule_name=path, schedule_text=text)


def _reassociates(flags: Sequence[str]) -> bool:
    found = [match for flag in flags if (match := _REASSOCIATING.fullmatch(flag))]
    return bool(found) and not found[-1][1]


def _cache_sizes(march: str) -> tuple[int, int]:
    typical = next(sizes for start, sizes in _TYPICAL_CACHES.items() if re.match(start, march))
    found = {}
    folder = Path(f"/sys/devices/system/cpu/cpu{min(os.sched_getaffinity(0))}/cache")
    for cache in folder.glob("index*") if march == "native" else ():
        try:
            level, kind, size = ((cache / n).read_text().strip() for n in ("level", "type", "size"))
            if kind != "Instruction":
                found[level] = int(size.removesuffix("K"))
        except (OSError, ValueError):
            continue
    return found.get("1") or typical[0], found.get("2") or typical[1]
