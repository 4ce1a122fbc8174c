"""xDSL's parser, made to read structured IR only and to know where each op stands.

xDSL reads tokens, types, attributes and regions. Here a value must be defined before its use, a
region is one block, and locations and affine expressions have their whole upstream grammar.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, cast

from xdsl.context import Context
from xdsl.dialects import affine, arith, func, llvm, math, memref, scf, ub
from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    Builtin,
    BytesAttr,
    IntAttr,
    LocationAttr,
    ModuleOp,
    StringAttr,
)
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineConstraintExpr,
    AffineConstraintKind,
    AffineExpr,
    AffineMap,
    AffineSet,
)
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.utils.exceptions import DiagnosticException, ParseError
from xdsl.utils.lexer import Position
from xdsl.utils.mlir_lexer import MLIRTokenKind as Token
from xdsl.utils.mlir_lexer import StringLiteral

from polylift.diagnostics import CompileError, Location
from polylift.ir import attributes as at
from polylift.ir import host_ops, opencl, ops
from polylift.ir.parsing.tensor_attributes import read_elements, read_encoding
from polylift.ir.structure import walk
from polylift.ir.text import OWN_NAMES

_PRODUCTS = {
    "*": AffineBinaryOpKind.Mul,
    "mod": AffineBinaryOpKind.Mod,
    "floordiv": AffineBinaryOpKind.FloorDiv,
    "ceildiv": AffineBinaryOpKind.CeilDiv,
}
_DIALECTS = (Builtin, affine.Affine, arith.Arith, func.Func, math.Math, memref.MemRef, scf.Scf)
_LLVM: tuple[type[Operation], ...] = (
    ub.PoisonOp,
    llvm.GEPOp,
    llvm.LoadOp,
    llvm.StoreOp,
    llvm.AllocaOp,
    llvm.PtrToIntOp,
    llvm.IntToPtrOp,
)
_KINDS: list[type[Operation]] = [kind for dialect in _DIALECTS for kind in dialect.operations]
_KINDS += [*_LLVM, *ops.ALL, host_ops.CallVariadic]
_KNOWN = {kind.name: kind for kind in _KINDS}
_KNOWN |= {name: kind for kind, name in OWN_NAMES.items()}
# How xDSL's constructors refuse a value that its grammar let through.
REFUSALS = (DiagnosticException, ValueError, OverflowError, NotImplementedError, AssertionError)


@cache
def op_class(name: str) -> type[Operation]:
    """An op that xDSL does not define is a bare one."""
    return _KNOWN.get(name) or type(name, (ops.Bare,), {"name": name})


class Reader(Parser):
    def __init__(self, text: str, name: str, custom: Callable[[Reader, str], Operation]) -> None:
        context = Context(allow_unregistered=True)
        for dialect in (Builtin, arith.Arith, llvm.LLVM, ub.UB):
            context.load_dialect(dialect)
        for attribute in opencl.ATTRIBUTES:
            context.load_attr_or_type(attribute)
        # xDSL's constructor reads the first token, which may be malformed.
        self._text, self._name, self._custom = "module " + text, name, custom
        self._op_name = ""  # of the op that was begun last
        super().__init__(context, self._text, name)
        self._lines = [len("module "), *(found.end() for found in re.finditer("\n", self._text))]
        self.places: dict[Operation, Location] = {}
        # A location's alias may be defined after its use.
        aliases = re.finditer(r"(?m)^(?:module )?\s*(#[\w$.-]+)\s*=\s*loc\(", self._text)
        self._location_aliases = {found[1]: found.end() for found in aliases}
        self._locations: dict[str, Location | None] = {}

    def place(self, position: Position) -> Location:
        line = max(1, bisect_right(self._lines, position))
        return Location(self._name, line, max(1, position - self._lines[line - 1] + 1))

    @property
    def next(self) -> str:
        return self._current_token.text

    def accept(self, text: str) -> bool:
        return self.next == text and bool(self._consume_token())

    def need(self, *texts: str) -> None:
        for text in texts:
            if not self.accept(text):
                self.raise_error(f"expected '{text}'")

    def take(self) -> str:
        return self._consume_token().text

    def text_between(self, start: Position, end: Position) -> str:
        return " ".join(re.sub("//.*", "", self._text[start:end]).split())

    def listed(self, brackets: str, item: Callable[[], Any]) -> list[Any]:
        self.need(brackets[0])
        found = [] if self.next == brackets[1] else [item()]
        while self.accept(","):
            found.append(item())
        self.need(brackets[1])
        return found

    def read_module(self) -> ModuleOp:
        found = []
        # xDSL's lexer takes exponential time to give up on a string that does not end.
        for part in re.finditer(
            r'//.*|"(?:[^"\\\n\v\f]|\\["nt\\]|\\[0-9a-fA-F]{2})*+(")?', self._text
        ):
            if part[0][0] == '"' and not part[1]:
                self.raise_error("this string does not end, or has a bad escape", part.start())
        try:
            self.take()
            while self._current_token.kind != Token.EOF:
                if self.next[0] in "#!":
                    self._parse_alias_def()  # type: ignore[no-untyped-call]
                else:
                    found.append(self.expect(self.parse_optional_operation, "expected an op"))
        except REFUSALS as error:
            self.raise_error(str(error).partition("\n")[0] or "this is malformed")
        return found[0] if len(found) == 1 and type(found[0]) is ModuleOp else ModuleOp(found)

    def read_quoted_attributes(self, module: Operation) -> None:
        """Undoes `opencl.as_strings`."""
        for op in walk(module) if opencl.VERSION in module.attributes else ():
            for facts in (op.attributes, op.properties):
                for key in opencl.TYPED_KEYS.intersection(facts):
                    if isinstance(quoted := facts[key], StringAttr):
                        try:
                            facts[key] = Parser(self.ctx, quoted.data).parse_attribute()
                        except ParseError:
                            raise CompileError.at(
                                self.places.get(op), f"{key} is malformed"
                            ) from None

    # Ops and values.

    def parse_operation(self) -> Operation:
        start = self._current_token.span
        names = self._parse_op_result_list()
        place, self._op_name = self.place(self.pos), self.next.strip('"')
        if (name := self.parse_optional_str_literal()) is not None:
            op = self._parse_generic_operation(op_class(name))
        elif self._current_token.kind == Token.BARE_IDENT:
            op = self._custom(self, self.next)
            op.location = self.parse_optional_location() or at.NOWHERE
        else:
            self.raise_error("expected an op's name")
        if names and sum(count for _, count in names) != len(op.results):
            self.raise_error(f"{op.name} has {len(op.results)} results", start)
        results = iter(op.results)
        for span, count in names:
            self._register_ssa_definition(
                span.text[1:], [next(results) for _ in range(count)], span
            )
        # A second, empty region lets stock MLIR resolve the symbols in the first.
        if type(op) is ops.GpuWrapper and len(op.regions) == 2 and not op.regions[1].blocks:
            op.detach_region(1)
        self.places[op] = place
        if at.location_of(op) is None:
            op.location = at.location_attribute(place)
        return op

    def parse_optional_successors(self) -> None:
        if self.next == "[":
            self.raise_error("branches between blocks are not supported; use scf or affine")

    def parse_optional_region(
        self, arguments: Sequence[Parser.Argument] | None = None
    ) -> Region | None:
        start = self._current_token.span
        region = super().parse_optional_region(arguments)
        if region and len(region.blocks) > 1:
            self.raise_error("a region of several blocks is not supported; use scf", start)
        return region

    def _defined(self, operand: UnresolvedOperand) -> SSAValue:
        values = self.ssa_values.get(operand.operand_name, ())
        if operand.index >= len(values):
            self.raise_error(f"{operand.span.text} is not defined here", operand.span)
        return values[operand.index]

    def resolve_operand(self, operand: UnresolvedOperand, type: Any) -> SSAValue[Any]:
        value = self._defined(operand)
        if value.type != type:
            message = f"{operand.span.text} has the type {value.type}, not {type}"
            self.raise_error(message, operand.span)
        return value

    def value(self) -> SSAValue:
        return self._defined(self.parse_unresolved_operand("expected a value"))

    def values(self) -> list[SSAValue]:
        found = [self.value()] if self.next.startswith("%") else []
        while found and self.accept(","):
            found.append(self.value())
        return found

    # Attributes.

    def _parse_optional_string_attr(self) -> Any:
        """MLIR's strings are bytes, and need not be UTF-8."""
        if self._current_token.kind not in (Token.STRING_LIT, Token.BYTES_LIT):
            return None
        data = StringLiteral.from_span(self._consume_token().span).bytes_contents
        try:
            return StringAttr(data.decode())
        except UnicodeDecodeError:
            return BytesAttr(data)

    def _parse_extended_type_or_attribute(self, attr_or_dialect_name: str, is_type: Any) -> Any:
        if is_type and attr_or_dialect_name.startswith("llvm."):
            return self._llvm_type(attr_or_dialect_name[5:])
        if not is_type and attr_or_dialect_name == "sparse_tensor.encoding":
            return read_encoding(self)
        return super()._parse_extended_type_or_attribute(attr_or_dialect_name, is_type)

    def _parse_optional_builtin_parametrized_attr(self) -> Attribute | None:
        if self.next == "sparse" or (self.next == "dense" and self._op_name == "arith.constant"):
            start = self.pos
            if found := read_elements(self):
                return found
            self._resume_from(start)
        return super()._parse_optional_builtin_parametrized_attr()

    def _llvm_member(self) -> Attribute:
        short = self.next in ("ptr", "array", "struct", "void", "func", "...")
        return self._llvm_type(self.take()) if short else self.parse_type()

    def _llvm_type(self, word: str) -> Attribute:
        """A CPU has one address space. A packed struct is told from others by its name."""
        made: Attribute = llvm.LLVMPointerType() if word == "ptr" else llvm.LLVMVoidType()
        if word in ("void", "...") or (word == "ptr" and self.next != "<"):
            return made
        self.need("<")
        if word == "ptr":
            self.parse_integer()
        elif word == "array":
            count = self.parse_integer()
            self.parse_shape_delimiter()
            made = llvm.LLVMArrayType(IntAttr(count), self._llvm_member())
        elif word == "struct":
            name = at.text("packed" * self.accept("packed"))
            made = llvm.LLVMStructType(name, ArrayAttr(self.listed("()", self._llvm_member)))
        elif word == "func":
            result, inputs = self._llvm_member(), self.listed("()", self._llvm_member)
            fixed = [t for t in inputs if not isinstance(t, llvm.LLVMVoidType)]
            made = llvm.LLVMFunctionType(fixed, result, len(fixed) < len(inputs))
        else:
            self.raise_error(f"the type !llvm.{word} is not supported")
        self.need(">")
        return made

    def _parse_location(self) -> LocationAttr:
        return at.location_attribute(self._source_place())

    def _source_place(self) -> Location | None:
        """The first file, line and column that a location of any kind holds."""
        if (alias := self.next).startswith("#"):
            if alias not in self._location_aliases:
                self.raise_error(f"the location {alias} is not defined")
            self.take()
            if alias not in self._locations:
                self._locations[alias], after = None, self.pos
                self._resume_from(self._location_aliases[alias])
                self._locations[alias] = self._source_place()
                self._resume_from(after)
            return self._locations[alias]
        if self.accept("unknown"):
            return None
        if self.accept("callsite"):
            self.need("(")
            callee = self._source_place()
            self.need("at")
            caller = self._source_place()
            self.need(")")
            return callee or caller
        if self.accept("fused"):
            if self.next == "<":
                self.listed("<>", self.parse_attribute)
            return next(filter(None, self.listed("[]", self._source_place)), None)
        name = self.expect(self._parse_optional_string_attr, "expected a location").data
        name = name if isinstance(name, str) else name.decode(errors="surrogateescape")
        if not self.accept(":"):
            inner = self.listed("()", self._source_place) if self.next == "(" else []
            return next(iter(inner), None)
        line, column = self.parse_integer(), self.parse_integer() if self.accept(":") else 0
        if self.accept("to"):
            self.parse_optional_integer()
            self.need(":")
            self.parse_integer()
        return Location(name, line, column)

    # Affine expressions.

    def _sum(self, leaf: Callable[[], AffineExpr]) -> AffineExpr:
        total = self._product(leaf)
        while self.next in ("+", "-"):
            sign = 1 if self.take() == "+" else -1
            total += self._product(leaf) * sign
        return total

    def _product(self, leaf: Callable[[], AffineExpr]) -> AffineExpr:
        x = self._factor(leaf)
        while self.next in _PRODUCTS:
            kind, span = _PRODUCTS[self.take()], self._current_token.span
            y = self._factor(leaf)
            if kind != AffineBinaryOpKind.Mul:
                if isinstance(y, AffineConstantExpr) and y.value <= 0:
                    self.raise_error("a divisor must be positive", span)
            elif isinstance(x, AffineConstantExpr) or isinstance(y, AffineConstantExpr):
                x *= y
                continue
            x = AffineBinaryOpExpr(kind, x, y)
        return x

    def _factor(self, leaf: Callable[[], AffineExpr]) -> AffineExpr:
        if self.accept("-"):
            return self._factor(leaf) * -1
        if self.accept("("):
            inner = self._sum(leaf)
            self.need(")")
            return inner
        number = self.parse_optional_integer(allow_boolean=False)
        return leaf() if number is None else AffineExpr.constant(number)

    def _space(self) -> tuple[int, int, Callable[[], AffineExpr]]:
        dims = self.listed("()", self.parse_identifier)
        symbols = self.listed("[]", self.parse_identifier) if self.next == "[" else []
        names = {name: AffineExpr.dimension(i) for i, name in enumerate(dims)}
        names |= {name: AffineExpr.symbol(i) for i, name in enumerate(symbols)}

        def leaf() -> AffineExpr:
            if self.next not in names:
                self.raise_error("expected a dimension, a symbol or an integer")
            return names[self.take()]

        return len(dims), len(symbols), leaf

    def parse_affine_map(self) -> AffineMap:
        dims, symbols, leaf = self._space()
        self.need("->")
        return AffineMap(dims, symbols, tuple(self.listed("()", lambda: self._sum(leaf))))

    def parse_affine_set(self) -> AffineSet:
        dims, symbols, leaf = self._space()
        self.need(":")

        def constraint() -> AffineConstraintExpr:
            left = self._sum(leaf)
            if self.next not in ("<", ">", "="):
                self.raise_error("expected '>=', '<=' or '=='")
            kind = AffineConstraintKind(self.take() + "=")
            self.need("=")
            return AffineConstraintExpr(kind, left, self._sum(leaf))

        return AffineSet(dims, symbols, tuple(self.listed("()", constraint)))

    def inline_map(
        self, brackets: str, combiner: str = ""
    ) -> tuple[Attribute, list[SSAValue], list[int]]:
        """Expressions over values: their map, its operands, and the size of each min or max."""
        dims: dict[SSAValue, int] = {}
        symbols: dict[SSAValue, int] = {}

        def leaf() -> AffineExpr:
            if not self.accept("symbol"):
                return AffineExpr.dimension(dims.setdefault(self.value(), len(dims)))
            self.need("(")
            position = symbols.setdefault(self.value(), len(symbols))
            self.need(")")
            return AffineExpr.symbol(position)

        def group() -> list[AffineExpr]:
            if combiner and self.accept(combiner):
                return cast("list[AffineExpr]", self.listed("()", lambda: self._sum(leaf)))
            return [self._sum(leaf)]

        groups = self.listed(brackets, group)
        whole = AffineMap(len(dims), len(symbols), tuple(e for g in groups for e in g))
        return AffineMapAttr(whole), [*dims, *symbols], [len(g) for g in groups]
