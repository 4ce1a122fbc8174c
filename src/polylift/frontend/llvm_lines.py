"""Take the text of an LLVM module apart without parsing it, which would take much longer."""

from __future__ import annotations

import re

from polylift.frontend.llvm_tokens import bare

CALLED = re.compile(r'(@(?:"[^"]*"|[-\w.$]+))\(')  # in a definition's first line, its own name


def function_texts(ir_text: str) -> dict[str, str]:
    """Each definition by its symbol, from after the word `define` to before its last line."""
    texts = (rest.partition("\n}")[0] for rest in ir_text.split("\ndefine ")[1:])
    return {bare(name[1]): text for text in texts if (name := CALLED.search(text))}


def metadata_of(ir_text: str) -> dict[str, str]:
    """The text of each numbered node."""
    return dict(re.findall(r"(?m)^(!\d+) = (.*)", ir_text))
