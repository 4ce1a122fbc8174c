"""What the C calling convention needs said about a host function's parameters.

A host function or variable goes by its own name, and links with C.
"""

from __future__ import annotations

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IntegerAttr
from xdsl.ir import Attribute, Operation

from polylift.ir import attributes as at
from polylift.ir import symbols
from polylift.ir import types as ty


def extension(t: Attribute) -> str:
    return "zeroext" if t is ty.I1 else ""


def parameter_words(function: Operation | None, position: int, t: Attribute) -> str:
    if function is None:
        return extension(t)
    if t is ty.PTR and symbols.NO_ALIAS in function.attributes:
        return "noalias"
    listed = function.properties.get("arg_attrs") or function.attributes.get("polylift.arg_attrs")
    given = listed.data[position:] if isinstance(listed, ArrayAttr) else ()
    own = given[0].data if given and isinstance(given[0], DictionaryAttr) else {}
    stated = own.get("llvm.align")
    alignment = stated.value.data if isinstance(stated, IntegerAttr) else 8
    for word in ("byval", "sret"):
        if f"llvm.{word}" in own:
            return f"{word}([{ty.size_of(own[f'llvm.{word}'])} x i8]) align {alignment}"
    if size := sum(at.get_numbers(function, symbols.BY_VALUE)[position : position + 1]):
        return f"byval([{size} x i8]) align {alignment}"
    return next((word for word in ("signext", "zeroext") if f"llvm.{word}" in own), extension(t))
