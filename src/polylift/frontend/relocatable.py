"""Give the symbols of a CUDA source the linkage that -rdc promises.

Clang's own relocatable mode needs NVIDIA's device linker. Without it, clang keeps to one file the
host's stand-ins for device variables, and the explicit instantiations of device templates. LLVM's
Python binding has no access to comdats, so this edits the lines that start each definition.
"""

from __future__ import annotations

import re

from polylift.frontend.mangling import is_static

_REGISTERED = re.compile(
    rb"@__cudaRegister(?:Var|Texture|Surface)\(ptr [^,]+, ptr (?:nonnull )?@([\w$.]+),"
)
_VARIABLE = re.compile(rb"(?m)^@([\w$.]+) = internal ")
_INSTANTIATION = re.compile(r"(?m)^define internal (?=.* comdat\b)")
_COMDAT = re.compile(
    r"(?m)^\$.* = comdat any\n|,? comdat(?:\(\S+\))?(?=(?:,? (?:align|!\w+) !?\d+)*(?: \{)?$)"
)


def relocatable_host(ir: bytes) -> bytes:
    exported = {name for name in _REGISTERED.findall(ir) if not is_static(name.decode())}
    return _VARIABLE.sub(
        lambda found: b"@%s = weak " % found[1] if found[1] in exported else found[0], ir
    )


def relocatable_device(ir_text: str) -> str:
    """It has no comdats either, which would outlast the renaming of their symbols."""
    return _COMDAT.sub("", _INSTANTIATION.sub("define weak_odr ", ir_text))
