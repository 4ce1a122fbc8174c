"""Read MLIR text, in custom or generic syntax, as polylift and `mlir-opt` print it."""

from __future__ import annotations

from functools import partial

from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.exceptions import ParseError

from polylift.diagnostics import CompileError
from polylift.ir import attributes as at
from polylift.ir.limits import check_limits
from polylift.ir.parsing.checks import check
from polylift.ir.parsing.invariants import restore
from polylift.ir.parsing.reader import Reader
from polylift.ir.parsing.syntax import read_custom
from polylift.ir.parsing.tensor_syntax import TensorSyntax
from polylift.ir.text import CURRENT_VERSION, VERSION


def parse(text: str, name: str = "<text>") -> ModuleOp:
    """An op with no location of its own gets its place in the text, which is called `name`."""
    reader = Reader(text.removeprefix("\ufeff"), name, partial(read_custom, TensorSyntax))
    try:
        module = reader.read_module()
        reader.read_quoted_attributes(module)
    except ParseError as error:
        message = error.msg[:1].lower() + error.msg[1:].rstrip(".!")
        raise CompileError.at(reader.place(error.span.start), message) from None
    except RecursionError:
        raise CompileError.at(reader.place(reader.pos), "this is nested too deeply") from None
    if VERSION in module.attributes and at.get_number(module, VERSION) != CURRENT_VERSION:
        message = f"this is version {module.attributes[VERSION]} of polylift's MLIR"
        note = f"this release reads version {CURRENT_VERSION}"
        raise CompileError.at(reader.places.get(module), message.replace(" : i64", ""), note)
    for op in module.body.ops:
        check_limits(op)
    check(module, reader.places)
    restore(module)
    return module
