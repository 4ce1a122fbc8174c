"""A call of a built-in function, with its vectors put together again."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from polylift.backend.spirv import nodes, types
from polylift.backend.spirv.code import Code
from polylift.backend.spirv.nodes import Node, Type
from polylift.ir.mangling import ParameterType


@dataclass(frozen=True)
class Call:
    code: Code
    name: str
    arguments: Sequence[Node]
    parameters: Sequence[ParameterType]  # empty if the name was not mangled
    result: Type

    def signed(self, position: int = 0) -> bool:
        """Of an integer argument, or of what a pointer argument points at."""
        return not self.parameters[position].element.startswith("u")

    def pointer(self, position: int) -> Node:
        """The argument with the pointee that the function declares."""
        declared = self.parameters[position]
        pointee = nodes.vector(types.by_name(declared.element) or nodes.I32, declared.lanes or 1)
        return self.code.pointing_at(self.arguments[position], pointee)


Handler = Callable[..., Node | None]


class Table:
    """Handlers by patterns of names. Each takes the call, then the groups of its pattern."""

    def __init__(self) -> None:
        self.entries: list[tuple[re.Pattern[str], Handler]] = []

    def named(self, *patterns: str) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self.entries.append((re.compile("|".join(patterns)), handler))
            return handler

        return register
