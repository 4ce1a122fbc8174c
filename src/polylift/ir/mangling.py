"""Read the name and the parameter types out of the symbol of an OpenCL built-in function.

This is the part of the Itanium C++ scheme that clang uses for overloadable C functions.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cache

_SCALARS = {
    "v": "void",
    "b": "bool",
    "c": "char",
    "a": "char",
    "h": "uchar",
    "s": "short",
    "t": "ushort",
    "i": "int",
    "j": "uint",
    "l": "long",
    "m": "ulong",
    "x": "long",
    "y": "ulong",
    "Dh": "half",
    "DF16_": "half",
    "f": "float",
    "d": "double",
    "z": "...",
}
_TOKEN = re.compile(r"DF16_|Dh|Dv\d+_|S[0-9A-Z]*_|U7_Atomic|(?:U3AS\d|[rVK])+|\d+|.")


@dataclass(frozen=True)
class ParameterType:
    """For a pointer, `element` and `lanes` describe what it points at."""

    element: str  # "uint" (for atomic_uint too), "memory_order", "ocl_image2d_ro", ...
    lanes: int = 0  # 0 for a scalar
    space: int | None = None  # of a pointer: private 0, global 1, constant 2, local 3, generic 4


@dataclass(frozen=True)
class Overload:
    name: str
    parameters: tuple[ParameterType, ...]


class _Reader:
    def __init__(self, text: str) -> None:
        self.rest = text
        self._seen: list[ParameterType] = []  # what a substitution, S_ or S0_, may stand for

    def token(self) -> str:
        found = _TOKEN.match(self.rest)
        if found is None:
            raise ValueError("the symbol ends too soon")
        self.rest = self.rest[found.end() :]
        return found[0]

    def word(self, length: str) -> str:
        word, self.rest = self.rest[: int(length)], self.rest[int(length) :]
        return word

    def type(self) -> ParameterType:
        token = self.token()
        if token in _SCALARS:
            return ParameterType(_SCALARS[token])
        if token[0] == "S":
            return self._seen[int(token[1:-1], 36) + 1 if token[1:-1] else 0]
        if token.isdigit():
            found = ParameterType(self.word(token))
        elif token.startswith("Dv"):
            found = replace(self.type(), lanes=int(token[2:-1]))
        elif token == "P":
            found = self.type()
            found = replace(found, space=found.space or 0)
        elif space := re.search(r"U3AS(\d)", token):
            found = replace(self.type(), space=int(space[1]))
        elif token[0] in "UrVK":
            found = self.type()
        else:
            raise ValueError(f"'{token}' is no OpenCL type")
        self._seen.append(found)
        return found


@cache
def demangle(symbol: str) -> Overload | None:
    """None for a symbol that is not mangled, or not as a function of OpenCL C is."""
    if not symbol.startswith("_Z"):
        return None
    reader, parameters = _Reader(symbol[2:]), []
    try:
        name = reader.word(reader.token())
        while reader.rest:
            parameters.append(reader.type())
    except (ValueError, IndexError):
        return None
    return Overload(name, () if parameters == [ParameterType("void")] else tuple(parameters))
