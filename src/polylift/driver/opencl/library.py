"""Build the parts of OpenCL's built-in library that a program may need, each on its first use."""

from __future__ import annotations

import re
from functools import partial

from polylift.driver.dependencies import digest, folder_fingerprint
from polylift.driver.linking.libraries import run_on_own_source
from polylift.driver.toolchain import Toolchain
from polylift.frontend.clang import Clang
from polylift.frontend.mangling import source_name
from polylift.frontend.opencl.features import LIBRARY_FOLDER, builtin_flags

_FLAGS = (
    *("-x", "cl", "-cl-std=CL3.0", *builtin_flags(), "-cl-fp32-correctly-rounded-divide-sqrt"),
    *("-O2", "-Xclang", "-disable-llvm-passes", "-Xclang", "-disable-lifetime-markers"),
    *("-ffp-contract=off", "-fno-strict-aliasing", "-c", "-emit-llvm", "-o-"),
)
# The first pattern that starts a function's name gives the parts to search.
_PARTS = {
    r"get_\w*sub_group|sub_group_|work_group_(?!barrier)": ("groups",),
    r"(get|read|write)_image": ("images",),
    r"get_|\w*(barrier|fence)$": (),
    r"convert_|vload|vstore|shuffle": ("conversions",),
    r"atom(ic)?_": ("atomics",),
    r"async_|wait_group_events|prefetch": ("copies",),
    r"is|signbit|any|all|select|bitselect": ("relational",),
    r"dot|cross|(fast_)?(length|distance|normalize)": ("geometric",),
    r"": ("math", "integer"),
}
_DECLARATION = re.compile(r"^declare .*?@(_Z\d\w+)\(", re.MULTILINE)


def library_parts(tools: Toolchain, ir_text: str) -> tuple[bytes, ...]:
    """LLVM bitcode for `link_builtins`, given clang's IR of an OpenCL program."""
    wanted: set[str] = set()
    for name in map(source_name, _DECLARATION.findall(ir_text)):
        wanted.update(next(parts for start, parts in _PARTS.items() if re.match(start, name)))
    clang, sources = Clang(tools.clang.program, "spirv64"), folder_fingerprint(LIBRARY_FOLDER)
    found = []
    for part in sorted(wanted):
        command = clang.command(*_FLAGS, str(LIBRARY_FOLDER / f"{part}.cl"))
        key = digest("opencl", tools.identity, command, sources)
        build = partial(run_on_own_source, tools, command)
        found.append(tools.cache.build_once(f"opencl-{part}", key, build).read_bytes())
    return tuple(found)
