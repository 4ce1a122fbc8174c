"""The sizes that array parameters are declared with, which only clang's syntax tree keeps."""

from __future__ import annotations

import re
from collections.abc import Sequence

_SIZES = r"((?:\[(?:(?:static|const|restrict|__restrict) *)*\d+\])*)"


def declared_shapes(
    printed: str, function: str, parameters: Sequence[str]
) -> list[tuple[int, ...]]:
    """`printed` is the output of `-ast-print`. A parameter that is no fixed array has no sizes."""
    name = re.escape(re.sub(r"<.*", "", function).rpartition("::")[2])
    for found in re.finditer(rf"\b{name}(?:<[^\n(]*>)?\(([^\n{{;]*)\)[^\n{{;]*\{{", printed):
        declared = [
            re.search(rf"(?:^|, )([^,]*?[ *&]){re.escape(each)}{_SIZES}(\[[^,]*)?(?:,|$)", found[1])
            for each in parameters
        ]
        shapes = [_shape(printed, each) if each and not each[3] else () for each in declared]
        if any(shapes):
            return shapes
    return []


def _shape(printed: str, declared: re.Match[str]) -> tuple[int, ...]:
    if not (kind := re.search(r"(\w+) $", declared[1])):
        return ()
    alias = re.search(rf"(?m)^\s*typedef [\w ]+ {kind[1]}{_SIZES};", printed)
    return tuple(map(int, re.findall(r"\d+", declared[2] + (alias[1] if alias else ""))))
