"""Give gcc the C and C++ sources that clang refuses, since nvcc would have given it all of them.

Such sources use gcc's extensions or -fpermissive, or warn only under clang with -Werror.
"""

from __future__ import annotations

import shutil
from itertools import chain

from polylift.driver import commands
from polylift.driver.options import Settings, Source
from polylift.driver.spellings.tables import ONLY_CLANG_WARNS
from polylift.driver.toolchain import Toolchain, machine_triple
from polylift.frontend import cccl
from polylift.frontend.clang import INCLUDE_FOLDER

_PROGRAMS = {"c": "gcc", "c++": "g++"}
_ONLY_FOR_CLANG = {f"-Wno-error={name}" for name in ONLY_CLANG_WARNS}


def command(tools: Toolchain, settings: Settings, source: Source) -> list[str] | None:
    """None if gcc is absent, or cannot give what the settings ask for."""
    name = _PROGRAMS.get(source.language)
    program = shutil.which(name) if name else None
    if not program or settings.loops or tools.clang.triple != machine_triple():
        return None
    standard = settings.c_standard if source.language == "c" else settings.cxx_standard
    return [
        *(program, "-x", source.language, "-ffp-contract=off", "-D__POLYLIFT__"),
        *(["-D__POLYLIFT_CPU__"] if settings.target == "cpu" else []),
        *([commands.host_level(settings)] if settings.optimisation else []),
        *([f"-std={standard}"] if standard else []),
        *([f"-march={settings.march}"] if settings.march else []),
        *(["-fcommon"] if source.language == "c" else []),
        *("-isystem", str(INCLUDE_FOLDER), *cccl.header_flags()),
        *chain(*settings.header_folders),
        *(flag for flag in settings.language_flags if flag not in _ONLY_FOR_CLANG),
        *settings.host_flags,
    ]


def notice(source: Source) -> str:
    return f"{source.path}: note: clang refused this, so {_PROGRAMS[source.language]} compiled it\n"
