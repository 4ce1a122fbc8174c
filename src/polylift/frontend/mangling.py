"""Read the symbols that clang makes for C++'s names and OpenCL's overloads."""

from __future__ import annotations

import ctypes
import re


def source_name(symbol: str) -> str:
    """Of a function outside any namespace."""
    mangled = re.match(r"_Z(\d+)", symbol)
    return symbol[mangled.end() :][: int(mangled[1])] if mangled else symbol


def demangled(symbol: str) -> str:
    """Only a definition has a debug record, so the C++ library is asked about a declaration."""
    try:
        demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    except OSError:
        return symbol
    demangle.restype = ctypes.c_char_p
    found = (
        demangle(symbol.encode(errors="replace"), None, None, None) if symbol[:2] == "_Z" else None
    )
    return found.decode(errors="replace") if found else symbol


def is_static(symbol: str) -> bool:
    """Whether the mangled name is of something with internal linkage."""
    if not (start := re.match(r"_ZZ?N?", symbol)):
        return False
    rest = symbol[start.end() :]
    while start[0].endswith("N") and (length := re.match(r"\d+", rest)):
        rest = rest[length.end() + int(length[0]) :]
    return rest.startswith("L") or "_GLOBAL__N_" in symbol
