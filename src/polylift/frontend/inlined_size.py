"""Refuse a function that is too large, from its text, before the time is spent on it.

Forty helpers that each call the next twice are a short source, and would fill any memory.
"""

from __future__ import annotations

import re
from collections.abc import Set

from polylift.frontend.debug_info import DebugInfo
from polylift.frontend.llvm_lines import CALLED, function_texts, metadata_of
from polylift.frontend.llvm_tokens import bare
from polylift.ir.limits import MOST_INSTRUCTIONS, too_large

# Before inlining, the count includes wrappers and branches that constants will remove.
_ALLOWANCE = 2
_PLUMBING = (" = alloca ", " = load ", "\n  store ", "\n  ret ")


def check_before_inlining(ir_text: str, marked: Set[str]) -> None:
    texts = function_texts(ir_text)
    inlined = texts.keys() & marked
    callees = {
        name: [callee for callee in map(bare, CALLED.findall(text)[1:]) if callee in inlined]
        for name, text in texts.items()
    }
    sizes: dict[str, int] = {}
    pending = [(name, False) for name in texts]
    while pending:
        name, callees_done = pending.pop()
        if callees_done:
            own = _instructions(texts[name]) - sum(map(texts[name].count, _PLUMBING))
            sizes[name] = own + sum(sizes[callee] for callee in callees[name])
        elif name not in sizes:
            sizes[name] = 0  # to the calls that recursion makes of it
            pending += [(name, True), *((callee, False) for callee in callees[name])]
    _refuse_largest(ir_text, texts, sizes, _ALLOWANCE * MOST_INSTRUCTIONS)


def check_after_inlining(ir_text: str) -> None:
    if _instructions(ir_text) > MOST_INSTRUCTIONS:
        texts = function_texts(ir_text)
        sizes = {name: _instructions(text) for name, text in texts.items()}
        _refuse_largest(ir_text, texts, sizes, MOST_INSTRUCTIONS)


def _instructions(text: str) -> int:
    """Debug records and a switch's cases are indented further."""
    return text.count("\n  ") - text.count("\n    ")


def _refuse_largest(ir_text: str, texts: dict[str, str], sizes: dict[str, int], most: int) -> None:
    if max(sizes.values(), default=0) > most:
        header = texts[max(sizes, key=sizes.__getitem__)].partition("\n")[0]
        record = re.search(r"!dbg (!\d+)", header)
        raise too_large(DebugInfo(metadata_of(ir_text)).location(record[1] if record else ""))
