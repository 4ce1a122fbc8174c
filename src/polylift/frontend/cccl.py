"""Find CUB, Thrust and libcu++, which together are NVIDIA's CCCL, and say what they promise."""

from __future__ import annotations

import sys
from functools import cache
from pathlib import Path

from polylift.diagnostics import Location

INSTALL = "install it: pip install 'nvidia-cuda-cccl==13.3.*'"
_IN_WHEEL = "nvidia/cu13/include/cccl"
_WRAPPERS = Path(__file__).parent.parent / "runtime" / "cccl"
_LOOK_BACKS = ("single_pass_scan_operators.cuh", "agent_radix_sort_onesweep.cuh")


@cache
def cccl_folder() -> Path | None:
    """The wheel's folder that holds cub/, cuda/, nv/ and thrust/, if it is installed."""
    folders = (Path(folder, _IN_WHEEL) for folder in sys.path if folder)
    return next((folder for folder in folders if (folder / "cub").is_dir()), None)


def header_flags() -> tuple[str, ...]:
    folder = cccl_folder()
    return ("-isystem", str(_WRAPPERS), "-isystem", str(folder)) if folder else ()


@cache
def _is_own(file: str) -> bool:
    folder = cccl_folder()
    return folder is not None and Path(file).resolve().is_relative_to(folder.resolve())


def owns(place: Location | None) -> bool:
    return place is not None and _is_own(place.file)


def looks_back(loop: Location | None) -> bool:
    """Whether the loop is part of a decoupled look-back, which waits only for earlier blocks."""
    return loop is not None and loop.file.endswith(_LOOK_BACKS) and owns(loop)
