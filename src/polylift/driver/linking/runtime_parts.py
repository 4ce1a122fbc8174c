"""The parts of the runtime that few programs use. Each is a folder, compiled when one first does.

A part may call the core of the runtime. The core reaches a part only through pointers in the
process's state, which the part sets.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from polylift.driver.gpu.device_link import static_inputs
from polylift.driver.linking import elf
from polylift.driver.linking.libraries import merged_object
from polylift.driver.toolchain import Toolchain
from polylift.frontend.clang import RUNTIME_FOLDER


@dataclass(frozen=True)
class Part:
    folder: str
    signature: str  # one of its symbols, which names its group in an object that carries it
    symbols: str  # a pattern that all of them match, and those of any part that calls it

    def build(self, tools: Toolchain) -> Path:
        return merged_object(tools, RUNTIME_FOLDER / self.folder)


PARTS = (
    Part(
        "textures",
        "cudaMallocArray",
        r"cuda\w*(?:Array|Texture|Surface|ChannelDesc)\w*|__cudaRegister(?:Texture|Surface)",
    ),
    Part(
        "graphs",
        "cudaGraphCreate",
        r"cuda(?:Device(?:Get)?)?Graph[A-Z]\w+|cuda(?:Stream|Thread)\w*Capture\w*",
    ),
    Part(
        "grids",
        "cudaLaunchCooperativeKernel",
        r"cudaLaunch(?:CooperativeKernel|KernelExC)"
        r"|__polylift_rt_(?:sync_grid|is_cooperative|child_\w+)",
    ),
    Part("sparse", "__polylift_sparse_allocate", r"__polylift_(?:sparse|tensor)_\w+"),
    Part("tensors", "__polylift_tensor_try", r"__polylift_tensor_\w+"),
    Part("check", "__polylift_rt_check_enter", r"__polylift_rt_check_\w+"),
)


def defining(symbols: Iterable[str]) -> list[Part]:
    names = "\n".join(symbols)
    return [part for part in PARTS if re.search(rf"(?m)^(?:{part.symbols})$", names)]


def link_arguments(tools: Toolchain, arguments: Sequence[str]) -> list[str]:
    """`arguments`, and the parts that their objects and archives may call."""
    parts = defining(name for path in static_inputs(arguments) for name in _called_by(path))
    if not parts:
        return [*arguments]
    paths = (str(part.build(tools)) for part in parts)
    return [*arguments, "-Wl,--no-whole-archive,--start-lib", *paths, "-Wl,--end-lib"]


def _called_by(path: Path) -> set[str]:
    try:
        return set().union(*map(elf.undefined_symbols, elf.objects(path.read_bytes())))
    except (OSError, ValueError, IndexError, struct.error):
        return set()  # the linker says what is wrong with it
