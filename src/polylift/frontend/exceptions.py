"""Find what a function would do about an exception, which its raised form leaves out."""

from __future__ import annotations

import re
from dataclasses import dataclass

from polylift.diagnostics import Location
from polylift.frontend.debug_info import DebugInfo
from polylift.frontend.llvm_lines import function_texts, metadata_of
from polylift.frontend.llvm_tokens import bare

_CATCH = re.compile(r"@__cxa_begin_catch\(.* !dbg (!\d+)")
_CALLED = re.compile(r'(?:call|invoke) [^@\n]*(@(?:"[^"]*"|[-\w.$]+))\(')


@dataclass(frozen=True)
class Handling:
    catch: Location | None  # of a handler in the user's own code
    unwinds: bool  # whether anything at all runs as an exception passes


class Handlers:
    """`ir_text` is compiled with exceptions."""

    def __init__(self, ir_text: str) -> None:
        self._texts = function_texts(ir_text)
        self._debug = DebugInfo(metadata_of(ir_text))

    def of(self, symbol: str) -> Handling:
        """With all that it calls in this file, since that is raised with it."""
        reached, catch, unwinds = [symbol], None, False
        for name in reached:
            text = self._texts.get(name, "")
            reached += sorted(set(map(bare, _CALLED.findall(text))).difference(reached))
            unwinds |= " landingpad " in text
            own = re.match(r".* !dbg (!\d+)", text)
            if own and not self._debug.is_library(own[1]) and (handler := _CATCH.search(text)):
                catch = catch or self._debug.location(handler[1]) or self._debug.location(own[1])
        return Handling(catch, unwinds)
