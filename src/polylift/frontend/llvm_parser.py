"""Read the text that LLVM prints for a module.

llvmlite's own view of a module hides the types of a getelementptr, predicates and metadata.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

from polylift.frontend.llvm_syntax import (
    BOOLEAN,
    OPENCL_SPACES,
    POINTER,
    VOID,
    Function,
    Global,
    Instruction,
    Module,
    Parameter,
    Type,
    Value,
)
from polylift.frontend.llvm_tokens import Tokens, bare, string_bytes
from polylift.ir import nans

_FLOATS = {"half": 16, "bfloat": 16, "float": 32, "double": 64, "x86_fp80": 80, "fp128": 128}
_NAMED_TYPES = {
    **{name: Type("float", name, bits) for name, bits in _FLOATS.items()},
    **{name: Type("other") for name in ("label", "metadata", "token", "opaque", "...")},
    "void": VOID,
    "ptr": POINTER,
}
_OPENCL_POINTERS = tuple(Type("pointer", space, 64) for space in OPENCL_SPACES)
_COPIES = ("byval", "sret")
_LITERALS = {"true": 1, "false": 0}
_EMPTY = {"null": "zero", "zeroinitializer": "zero", "undef": "undefined", "poison": "undefined"}
CASTS = frozenset(
    {"trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp"}
    | {"ptrtoint", "ptrtoaddr", "inttoptr", "bitcast", "addrspacecast"}
)
BINARY = frozenset(
    {"add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or"}
    | {"xor", "fadd", "fsub", "fmul", "fdiv", "frem"}
)
_EXPRESSIONS = CASTS | {"getelementptr", "add", "sub", "xor"}
_UNREADABLE = ("  indirectbr", "  callbr", "          to label")
_IN_SPACE = ["DW_OP_swap", ",", "DW_OP_xderef", ")"]
_VALUE_WORDS = _EXPRESSIONS | {*_LITERALS, *_EMPTY, "splat", "asm"}


@cache
def _integer_type(token: str) -> Type:
    return Type("int", bits=int(token[1:]))


def _starts_type(token: str) -> bool:
    named = token in _NAMED_TYPES or token == "target"
    return named or token[0] in "%[{<" or (token[0] == "i" and token[1:].isdigit())


def _starts_value(token: str) -> bool:
    return token in _VALUE_WORDS or token[0] in "%@[{<-!0123456789" or token.startswith('c"')


def _float(token: str) -> float:
    if not token.startswith("0x"):
        return float(token)
    if token[2] == "L":  # a 128-bit float, which the importer refuses
        return 0.0
    narrow = {"H": "half", "R": "bfloat"}.get(token[2])
    if narrow and (nan := nans.widened(int(token[3:], 16), narrow)):
        return nan
    if token[2] == "H":
        return float(struct.unpack(">e", bytes.fromhex(token[3:]))[0])
    if token[2] == "R":
        return float(struct.unpack(">f", bytes.fromhex(token[3:] + "0000"))[0])
    return float(struct.unpack(">d", bytes.fromhex(token[2:].zfill(16)))[0])


def parse_module(text: str) -> Module:
    return _Parser().module(text)


class _Parser:
    def __init__(self) -> None:
        self._module = Module()
        self._definitions: dict[str, str] = {}
        self._structs: dict[str, Type] = {}
        self._named_spaces = False

    def module(self, text: str) -> Module:
        module = self._module
        lines = iter(text.split("\n"))
        for line in lines:
            if line.startswith("!"):
                name, _, node = line.partition(" = ")
                module.metadata[name] = node
            elif line.startswith("%"):
                name, _, definition = line.rpartition(" = type ")
                self._definitions[name] = definition
            elif line.startswith("@") and "blockaddress(" not in line:
                self._global(Tokens(line))
            elif line.startswith(("define ", "declare ")):
                function = self._header(Tokens(line))
                module.functions[function.name] = function
                if line.startswith("define "):
                    self._body(function, lines)
            elif line.startswith("target triple"):
                self._named_spaces = '"spirv64' in line
            elif line.startswith("attributes "):
                _, name, _, rest = line.split(" ", 3)
                words = Tokens(rest).group()
                pairs = [(words[i - 1], words[i + 1]) for i, w in enumerate(words) if w == "="]
                pairs += [(word, '""') for word in words if word.isalpha()]
                module.attribute_groups[name] = {bare(key): bare(value) for key, value in pairs}
        return module

    def _pointer(self, space: int) -> Type:
        return _OPENCL_POINTERS[space] if self._named_spaces and space < 5 else POINTER

    def _type(self, t: Tokens) -> Type:
        token = t.take()
        if token == "ptr":
            return self._pointer(int(t.group()[0]) if t.accept("addrspace") else 0)
        if token in _NAMED_TYPES:
            return _NAMED_TYPES[token]
        if token == "target":
            name, *rest = t.group()
            return Type("opaque", bare(name), 64, settings=(*map(int, filter(str.isdigit, rest)),))
        if token[0] == "i":
            return _integer_type(token)
        if token[0] == "%":
            if token not in self._structs:
                self._structs[token] = self._type(Tokens(self._definitions[token]))
            return self._structs[token]
        packed = token == "<" and t.accept("{")
        if packed or token == "{":
            members = []
            while not t.accept("}"):
                members.append(self._type(t))
                t.accept(",")
            if packed:
                t.expect(">")
            return Type("struct", members=tuple(members), packed=packed)
        if token not in "[<":
            raise t.fault("a type")
        count = int(t.take())
        t.expect("x")
        element = self._type(t)
        t.take()
        return Type("array" if token == "[" else "vector", count=count, members=(element,))

    def _words(self, t: Tokens, until: Callable[[str], bool]) -> list[str]:
        """Flags and attributes, whose own arguments are dropped."""
        words = []
        while t.peek() and not until(t.peek()):
            words.append(t.take())
            if t.peek() == "(":
                t.group()
            elif words[-1] == "align":
                words.append(t.take())
        return words

    def _typed(self, t: Tokens) -> Value:
        kind = self._type(t)
        words, copied = self._words(t, lambda word: word in _COPIES or _starts_value(word)), None
        if t.peek() in _COPIES:
            words.append(t.take())
            t.expect("(")
            copied = self._type(t)
            t.expect(")")
            words += self._words(t, _starts_value)
        value = self._value(t, kind)
        for word in (*_COPIES, "signext", "zeroext") if words else ():
            value = replace(value, passing=word, copied=copied) if word in words else value
        if "align" in words:
            return replace(value, alignment=int(words[words.index("align") + 1]))
        return value

    def _list(self, t: Tokens, closing: str) -> list[Value]:
        values = []
        while not t.accept(closing):
            values.append(self._typed(t))
            t.accept(",")
        return values

    def _value(self, t: Tokens, kind: Type) -> Value:
        token = t.take()
        if token[0] in "%@":
            return Value(kind, "local" if token[0] == "%" else "global", bare(token))
        if token in _EMPTY:
            return Value(kind, "zero" if _EMPTY[token] == "zero" else "undefined")
        if token in _EXPRESSIONS:
            return Value(kind, "expression", expression=self._expression(t, token, kind))
        if token[0] == "!":
            if t.peek() in ("(", "{"):
                t.group()
            return Value(kind, "undefined")
        if token == "asm":
            volatile = "sideeffect" in self._words(t, lambda word: word[0] == '"')
            template, _, constraints = t.take(), t.take(), t.take()
            return Value(kind, "asm", bare(template), volatile, data=string_bytes(constraints))
        if token == "splat":
            t.expect("(")
            return Value(kind, "aggregate", parts=tuple(self._list(t, ")")) * kind.count)
        if token[0] == "c":
            return Value(kind, "bytes", data=string_bytes(token))
        if token in "[{<":
            packed = token == "<" and t.accept("{")
            parts = self._list(t, "}" if packed else {"[": "]", "{": "}", "<": ">"}[token])
            if packed:
                t.expect(">")
            return Value(kind, "aggregate", parts=tuple(parts))
        if token.startswith("0xK"):
            return Value(kind, "number", data=bytes.fromhex(token[3:])[::-1])
        if kind.kind == "float":
            return Value(kind, "number", number=_float(token))
        return Value(kind, "number", number=_LITERALS[token] if token in _LITERALS else int(token))

    def _expression(self, t: Tokens, opcode: str, kind: Type) -> Instruction:
        made = Instruction(opcode, type=kind)
        while t.peek() != "(":
            if t.take() == "inrange":
                t.group()
        t.expect("(")
        if opcode == "getelementptr":
            made.pointee = self._type(t)
            t.expect(",")
        made.operands = [self._typed(t)]
        if t.accept("to"):
            self._type(t)
        t.accept(",")
        made.operands += self._list(t, ")")
        return made

    def _trailer(self, t: Tokens) -> dict[str, str]:
        """What ends a line: `align 4`, `section "x"`, `!dbg !7` and the like."""
        found = {}
        while t.peek():
            key = t.take()
            if key in ("align", "section") or (key[0] == "!" and t.peek().startswith("!")):
                found[key] = t.take()
            elif key[0] == "#":
                found["#"] = key
        return found

    def _global(self, t: Tokens) -> None:
        name = bare(t.take())
        t.expect("=")
        words, space = [], 0
        while not _starts_type(t.peek()):
            words.append(t.take())
            if t.peek() == "(":
                argument = t.group()[0]
                space = int(argument) if words[-1] == "addrspace" else space
        kind = self._type(t)
        if "alias" in words:
            self._words(t, lambda word: word[0] == "@")
            self._module.aliases[name] = bare(t.take())
            return
        initialiser = self._value(t, kind) if t.peek() not in ("", ",") else None
        rest = self._trailer(t)
        alignment = int(rest.get("align", kind.alignment))
        section = bare(rest.get("section", '""'))
        self._module.globals[name] = Global(
            name, kind, space, words, initialiser, alignment, section, rest.get("!dbg", "")
        )

    def _header(self, t: Tokens) -> Function:
        words = self._words(t, _starts_type)
        result, name = self._type(t), bare(t.take())
        t.expect("(")
        parameters = []
        while not t.accept(")"):
            if not t.accept("..."):
                parameters.append(self._parameter(t))
            t.accept(",")
        rest = self._trailer(t)
        group, debug = rest.get("#", ""), rest.get("!dbg", "")
        return Function(name, result, parameters, words, group, debug, attachments=rest)

    def _parameter(self, t: Tokens) -> Parameter:
        kind = self._type(t)
        name, by_value, alignment, no_alias = "", None, 0, False
        while t.peek() not in (",", ")"):
            token = t.take()
            if token == "byval":
                t.expect("(")
                by_value = self._type(t)
                t.expect(")")
            elif token == "align":
                alignment = int(t.take())
            elif token == "noalias":
                no_alias = True
            elif token[0] == "%":
                name = bare(token)
            elif t.peek() == "(":
                t.group()
        return Parameter(name, kind, by_value, alignment, no_alias)

    def _body(self, function: Function, lines: Iterator[str]) -> None:
        # An entry block without a label takes the number after those of the unnamed parameters.
        label = str(sum(parameter.name.isdigit() for parameter in function.parameters))
        for line in lines:
            if line == "}":
                return
            if line.startswith("    #dbg_"):
                self._debug_record(function, Tokens(line))
            elif line.startswith("  "):
                whole = [line]
                while line.startswith("  switch") and not whole[-1].startswith("  ]"):
                    whole.append(next(lines))
                if "blockaddress(" in line or line.startswith(_UNREADABLE):
                    function.unreadable = "a computed goto"
                    whole = ["unreachable"]
                made = self._instruction(Tokens("".join(whole)))
                function.blocks.setdefault(label, []).append(made)
            elif line:
                label = bare(Tokens(line).take())

    def _debug_record(self, function: Function, t: Tokens) -> None:
        t.take()
        inside = t.group()
        if inside[1] == "addrspace":
            del inside[1:5]
        expression = inside[7:-2] if inside[4:7] == [",", "!DIExpression", "("] else []
        # OpenCL's records name the address space of even a whole variable.
        whole = expression[:1] == [")"] or expression[4:8] == _IN_SPACE
        if whole and inside[1][0] == "%":
            function.variables.setdefault(bare(inside[1]), inside[3])

    def _instruction(self, t: Tokens) -> Instruction:
        name = ""
        if t.peek(1) == "=":
            name = bare(t.take())
            t.take()
        if t.peek() in ("tail", "musttail", "notail"):
            t.take()
        made = Instruction(t.take(), name)
        if t.accept("syncscope"):
            made.scope = bare(t.group()[0])
        made.words = self._words(t, lambda word: word == "," or _starts_type(word))
        self._operands(t, made)
        made.words += self._words(t, lambda word: word == ",")
        if made.words and made.words[-1][0] == "#":
            made.attribute_group = made.words.pop()
        rest = self._trailer(t)
        made.alignment, made.debug = int(rest.get("align", 0)), rest.get("!dbg", "")
        made.loop = rest.get("!llvm.loop", "")
        return made

    def _operands(self, t: Tokens, made: Instruction) -> None:
        opcode = made.opcode
        if opcode == "call":
            made.type = self._type(t)
            if t.accept("("):
                made.fixed = 0
                while not t.accept(")"):
                    made.fixed += self._type(t).kind != "other"
                    t.accept(",")
            made.operands = [self._value(t, POINTER)]
            t.expect("(")
            made.operands += self._list(t, ")")
        elif opcode == "phi":
            made.type = self._type(t)
            while t.accept("["):
                made.operands.append(self._value(t, made.type))
                t.expect(",")
                made.labels.append(bare(t.take()))
                t.expect("]")
                if t.peek(1) == "[":
                    t.expect(",")
        elif opcode in BINARY or opcode in ("icmp", "fcmp"):
            first = self._typed(t)
            t.expect(",")
            made.operands = [first, self._value(t, first.type)]
        elif opcode not in ("fence", "unreachable") and not t.accept("void"):
            if opcode in ("alloca", "load", "getelementptr"):
                made.pointee = self._type(t)
            else:
                self._operand(t, made)
            while t.peek() == "," and (_starts_type(t.peek(1)) or t.peek(1).isdigit()):
                t.take()
                self._operand(t, made)
            if opcode == "switch":
                t.expect("[")
                while not t.accept("]"):
                    self._operand(t, made)
                    t.accept(",")
        if opcode not in ("call", "phi"):
            made.type = self._type(t) if t.accept("to") else _result_type(made, self._pointer(0))

    def _operand(self, t: Tokens, made: Instruction) -> None:
        if t.accept("label"):
            made.labels.append(bare(t.take()))
        elif t.peek().isdigit():
            made.positions.append(int(t.take()))
        else:
            made.operands.append(self._typed(t))


def _result_type(made: Instruction, private: Type) -> Type:
    opcode, types = made.opcode, [value.type for value in made.operands]
    if not made.name:
        return VOID
    if opcode in ("alloca", "load"):
        return private if opcode == "alloca" else made.pointee
    if opcode in ("icmp", "fcmp"):
        count = types[0].count
        return Type("vector", count=count, members=(BOOLEAN,)) if count else BOOLEAN
    if opcode in ("select", "atomicrmw"):
        return types[1]
    if opcode == "cmpxchg":
        return Type("struct", members=(types[1], BOOLEAN))
    if opcode == "shufflevector":
        return Type("vector", count=types[2].count, members=types[0].members)
    result = types[0] if types else VOID
    for position in {"extractvalue": made.positions, "extractelement": [0]}.get(opcode, []):
        result = result.part(position)[1]
    return result
