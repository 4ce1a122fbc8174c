"""Record on raised host functions what their MLIR types do not say about the C calling convention.

Clang has already split structs into scalars. What is left: which small integers a caller extends,
which pointers stand for a struct, and which two floats share a register.
"""

from __future__ import annotations

import re

from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr
from xdsl.ir import Attribute, Operation

from polylift.frontend.llvm_parser import parse_module
from polylift.frontend.llvm_syntax import Instruction, Module, Type
from polylift.frontend.llvm_tokens import bare
from polylift.ir import attributes as at
from polylift.ir import symbols
from polylift.ir import types as ty
from polylift.ir.structure import all_ops, blocks, body, erase

_HEADER = re.compile(r'(?m)^(?:define|declare)(?: !dbg !\d+)? ([^@]*)(@"[^"]*"|@[-\w$.]+)\((.*)\)')
_PASSING = re.compile(r"\b(?:signext|zeroext|sret|byval)\b|<2 x float>")


def describe_calling_conventions(module: Operation, ir_text: str) -> None:
    """Call it before the module is raised."""
    if symbols.kernels(module):
        return
    added = symbols.declare_callees(module)
    named = {symbols.name_of(op): op for op in all_ops(body(module)) if type(op) is func.FuncOp}
    types = "".join(re.findall(r"(?m)^%.* = type .*\n", ir_text))
    for header in _HEADER.finditer(ir_text):
        if (function := named.get(bare(header[2]))) and _PASSING.search(header[0]):
            _describe(function, header, types)
    for declaration in added:
        if not declaration.attributes:
            erase(declaration)


def _describe(function: Operation, header: re.Match[str], types: str) -> None:
    # The parser keeps a byval's type, so an sret is read as one.
    listed = re.sub(r"\bsret\(", "byval(", header[3])
    parsed: Module = parse_module(f"{types}declare {header[1]}@f({listed})\n")
    source = parsed.functions["f"]
    texts = re.split(r", (?![^()]*\))", header[3])
    passing: list[dict[str, Attribute]] = []
    pairs: list[int] = []
    for parameter, text in zip(source.parameters, texts, strict=False):
        own: dict[str, Attribute] = {}
        if parameter.by_value:
            word = "llvm.sret" if "sret(" in text else "llvm.byval"
            own = {word: ty.byte_array(parameter.by_value.size)}
            own["llvm.align"] = at.number(parameter.alignment)
        elif not blocks(function) and (word := next(iter(re.findall(r"\w+ext\b", text)), "")):
            own = {f"llvm.{word}": at.UNIT}
        pairs += _pairs(parameter.type, len(passing))
        passing += [own] * len(parameter.type.leaves)
    assert isinstance(function, func.FuncOp)
    if len(passing) != len(function.function_type.inputs):
        return
    listing = ArrayAttr(map(DictionaryAttr, passing))
    if any(passing) and blocks(function):
        function.properties["arg_attrs"] = listing
    elif any(passing):  # xDSL prints no arg_attrs on a declaration
        function.attributes["polylift.arg_attrs"] = listing
    _note_pairs(function, pairs, source.result)


def describe_call(call: Operation, made: Instruction) -> Operation:
    """A call through a pointer, or with a variable number of arguments, says it all itself."""
    passing: list[dict[str, Attribute]] = []
    pairs: list[int] = []
    for argument in made.operands[1:]:
        own: dict[str, Attribute] = (
            {f"llvm.{argument.passing}": at.UNIT} if argument.passing else {}
        )
        if argument.copied:
            own = {f"llvm.{argument.passing}": ty.byte_array(argument.copied.size)}
            own["llvm.align"] = at.number(argument.alignment or 8)
        pairs += _pairs(argument.type, len(passing))
        passing += [own] * len(argument.type.leaves)
    if any(passing):
        call.attributes["polylift.arg_attrs"] = ArrayAttr(map(DictionaryAttr, passing))
    _note_pairs(call, pairs, made.type)
    return call


def _note_pairs(op: Operation, pairs: list[int], result: Type) -> None:
    for key, found in (("polylift.pairs", pairs), ("polylift.result_pairs", _pairs(result))):
        if found:
            op.attributes[key] = at.numbers(found)


def _pairs(kind: Type, first: int = 0) -> list[int]:
    """The position, among the type's scalars, of the first float of each `<2 x float>`."""
    if kind.kind == "vector":
        return [first] if [leaf.name for _, leaf in kind.leaves] == ["float"] * 2 else []
    found = []
    for member in kind.members if kind.kind == "struct" else ():
        found += _pairs(member, first)
        first += len(member.leaves)
    return found
