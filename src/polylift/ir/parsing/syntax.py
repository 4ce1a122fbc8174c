"""The custom syntax of each op, as a format over a few clauses.

In a format, `$name` is a method of `OpSyntax`, `$name=key` gives it the property that it fills, and
any other word is literal. An attribute dictionary may stand before a colon and at the end.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from xdsl.dialects import arith, llvm
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    ArrayAttr,
    BytesAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    DictionaryAttr,
    FunctionType,
    IntegerAttr,
    MemRefType,
    StringAttr,
    TensorType,
    i32,
    i64,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.parser import Parser

from polylift.ir import attributes as at
from polylift.ir import types as ty
from polylift.ir.builder import dense
from polylift.ir.parsing.formats import FORMATS, PROPERTIES, SHORT_NAMES, TERMINATORS
from polylift.ir.parsing.reader import Reader, op_class
from polylift.ir.tensors import element_of
from polylift.ir.upstream_names import ENUMS, LINKAGES


def read_custom(clauses: type[OpSyntax], reader: Reader, word: str) -> Operation:
    name = SHORT_NAMES.get(word, word)
    if name not in FORMATS:
        reader.raise_error(f"the op '{word}' is unknown or not supported")
    reader.take()
    made = clauses(reader, name)
    for clause in FORMATS[name].split():
        if clause.startswith("$"):
            method, *arguments = clause[1:].split("=")
            getattr(made, method)(*arguments)
        else:
            if clause == ":":
                made.attrs()
            reader.need(clause)
    made.attrs()
    return made.finish()


class OpSyntax:
    def __init__(self, reader: Reader, name: str) -> None:
        self.r, self.name = reader, name
        self.operands: list[SSAValue] = []
        self.segments: list[int] = []
        self.results: list[Attribute] = []
        self.properties: dict[str, Attribute] = {}
        self.attributes: dict[str, Attribute] = {}
        self.regions: list[Region] = []
        self.arguments: list[Parser.Argument] = []  # of the next region

    def finish(self) -> Operation:
        for key in PROPERTIES & self.attributes.keys():
            self.properties[key] = self.attributes.pop(key)
        return op_class(self.name).create(
            operands=self.operands,
            result_types=self.results,
            properties=self.properties,
            attributes=self.attributes,
            regions=self.regions,
        )

    # Operands.

    def _add(self, values: Sequence[SSAValue]) -> None:
        self.operands += values
        self.segments.append(len(values))

    def one(self) -> None:
        self._add([self.r.value()])

    def many(self) -> None:
        self._add(self.r.values())

    def within(self, brackets: str) -> None:
        self._add(self.r.listed(brackets, self.r.value) if self.r.next == brackets[0] else [])

    def sized(self) -> None:
        self.properties["operandSegmentSizes"] = dense(*self.segments)

    def mixed(self, key: str) -> None:
        """Values and integers in one list."""
        r, gep = self.r, key == "rawConstantIndices"
        items = r.listed("[]", lambda: r.value() if r.next[:1] == "%" else r.parse_integer())
        self._add([item for item in items if not isinstance(item, int)])
        dynamic = llvm.GEP_USE_SSA_VAL if gep else DYNAMIC_INDEX
        numbers = [item if isinstance(item, int) else dynamic for item in items]
        self.properties[key] = DenseArrayBase.from_list(i32 if gep else i64, numbers)

    # Attributes.

    def attrs(self) -> None:
        self.attributes |= self.r.parse_optional_attr_dict()

    def keyword_attrs(self) -> None:
        if self.r.accept("attributes"):
            self.attrs()

    def attribute(self, key: str) -> None:
        self.properties[key] = self.r.parse_attribute()

    def symbol(self) -> None:
        if self.name != "builtin.module" or self.r.next.startswith("@"):
            self.properties["sym_name"] = self.r.parse_symbol_name()

    def enum(self, key: str) -> None:
        words = ENUMS.get(f"{self.name}.{key}") or ENUMS[key]
        if self.r.next.strip('"') not in words:
            self.r.raise_error(f"expected one of {', '.join(filter(None, words))}")
        self.properties[key] = at.number(words.index(self.r.take().strip('"')))

    def word(self, key: str) -> None:
        self.properties[key] = at.text(self.r.parse_identifier_or_str_literal())

    def flag(self, word: str, key: str = "") -> None:
        if self.r.accept(word):
            self.properties[key or word] = at.UNIT

    def flags(self) -> None:
        r = self.r
        if r.accept("overflow"):
            self.properties["overflowFlags"] = arith.IntegerOverflowAttr(
                arith.IntegerOverflowAttr.parse_parameter(r)
            )
        if r.accept("fastmath"):
            self.properties["fastmath"] = arith.FastMathFlagsAttr(
                arith.FastMathFlagsAttr.parse_parameter(r)
            )
        self.promises()

    def promises(self) -> None:
        """Hints that may be dropped."""
        while self.r.next in ("exact", "inbounds", "nusw", "nuw", "inalloca", "invariant", "|"):
            self.r.take()

    def scope(self) -> None:
        if self.r.accept("syncscope"):
            self.properties["syncscope"] = at.text("".join(self.r.listed("()", self.r.take))[1:-1])

    def atomic(self) -> None:
        if self.r.accept("atomic"):
            self.scope()
            self.enum("ordering")
        self.promises()

    # Types.

    def _check(self, values: Sequence[SSAValue], types: Sequence[Attribute], start: int) -> None:
        if [value.type for value in values] != list(types):
            actual, stated = (", ".join(map(str, t)) for t in ([v.type for v in values], types))
            self.r.raise_error(f"the operands' types are ({actual}), not ({stated})", start)

    def result(self) -> None:
        self.results.append(self.r.parse_type())

    def of(self, position: str) -> None:
        start = self.r.pos
        self._check(self.operands[int(position) :][:1], [self.r.parse_type()], start)

    def same(self) -> None:
        start = self.r.pos
        self.result()
        self._check(self.operands, self.results * max(1, len(self.operands)), start)

    def tested(self) -> None:
        self.same()
        self.results = [ty.shaped_like(self.results[0], ty.I1)]

    def chosen(self) -> None:
        self.result()
        if self.r.accept(","):
            self.results = [self.r.parse_type()]

    def like(self, position: str) -> None:
        self.results.append(self.operands[int(position)].type)

    def index(self) -> None:
        self.results.append(ty.INDEX)

    def element(self) -> None:
        self.results.append(element_of(self.operands[0].type))

    def shuffled(self) -> None:
        picks = self.r.listed("[]", self.r.parse_integer)
        self.properties["mask"] = dense(*picks)
        self.results = [ty.vector(ty.element(self.operands[0].type), len(picks))]

    def exchanged(self) -> None:
        self.results = [llvm.LLVMStructType.from_type_list([self.operands[1].type, ty.I1])]

    def member(self) -> None:
        path, t = self.r.listed("[]", self.r.parse_integer), self.operands[0].type
        if len(path) != 1 or not isinstance(t, llvm.LLVMStructType) or path[0] >= len(t.types):
            self.r.raise_error("expected the position of a struct's member")
        self.properties["position"] = DenseArrayBase.from_list(i64, path)
        self.results = [t.types.data[path[0]]]

    def inserted(self) -> None:
        self.operands.reverse()
        path = self.r.listed("[]", self.r.parse_integer)
        self.properties["position"] = DenseArrayBase.from_list(i64, path)

    def signature(self, skipped: str = "0") -> None:
        start, stated = self.r.pos, self.r.parse_function_type()
        self._check(self.operands[int(skipped) :], stated.inputs.data, start)
        self.results = list(stated.outputs)

    def typed(self) -> None:
        """Values, then their types if there are any."""
        self.attrs()
        values = self.r.values()
        self._add(values)
        self.attrs()
        if values:
            self.r.need(":")
            start = self.r.pos
            types = self.r.parse_comma_separated_list(self.r.Delimiter.NONE, self.r.parse_type)
            self._check(values, types, start)

    def constant(self) -> None:
        start, value = self.r.pos, self.r.parse_attribute()
        if not hasattr(value, "type"):
            self.r.raise_error("expected a number", start)
        self.properties["value"], self.results = value, [value.type]

    def arrow(self) -> None:
        def item() -> Attribute:
            t = self.r.parse_type()
            self.r.parse_optional_attr_dict()
            return t

        if self.r.accept("->"):
            self.results = (
                self.r.listed("()", item) if self.r.next == "(" else [self.r.parse_type()]
            )

    # Regions.

    def _bind(self, names: Sequence[Any], types: Sequence[Attribute]) -> None:
        self.arguments += [name.resolve(t) for name, t in zip(names, types, strict=True)]

    def _name(self) -> Any:
        name = self.r.parse_argument(expect_type=False)
        self.r.parse_optional_location()
        return name

    def region(self, ending: str = "") -> None:
        region = self.r.parse_region(self.arguments or None)
        self.arguments = []
        if not region.blocks:
            region.add_block(Block())
        last, ending = region.block.last_op, ending or TERMINATORS.get(self.name, ("",))[0]
        implicit = ending.endswith(("yield", "reduce"))
        if implicit and not (last and last.name.endswith(("yield", "scf.reduce"))):
            region.block.add_op(op_class(ending).create())
        self.regions.append(region)

    def otherwise(self) -> None:
        if self.r.accept("else"):
            self.region()
        else:
            self.regions.append(Region())

    def counter(self) -> None:
        self._bind([self._name()], [ty.INDEX])
        self.r.need("=")

    def counters(self) -> None:
        names = self.r.listed("()", self._name)
        self._bind(names, [ty.INDEX] * len(names))
        self.r.need("=")

    def counter_type(self) -> None:
        if self.r.accept(":"):
            self.arguments[0].type = self.r.parse_type()

    def assignments(self) -> None:
        def pair() -> tuple[Any, SSAValue]:
            name = self._name()
            self.r.need("=")
            return name, self.r.value()

        pairs = self.r.listed("()", pair) if self.r.next == "(" else []
        self._bind([name for name, _ in pairs], [value.type for _, value in pairs])
        self._add([value for _, value in pairs])

    def carried(self) -> None:
        self.r.accept("iter_args")
        self.assignments()
        self.arrow()

    def initial(self) -> None:
        self.r.accept("init")
        self.within("()")
        self.arrow()

    def reducers(self) -> None:
        if self.r.accept("("):
            self.typed()
            self.r.need(")")
        for position in range(len(self.operands)):
            self.r.need(*"," * bool(position))
            self.region()

    # The affine dialect.

    def applied(self, key: str) -> None:
        self.attribute(key)
        self.within("()")
        self.within("[]")
        self.segments[-2:] = [sum(self.segments[-2:])]

    def bound(self, key: str) -> None:
        r, combiner = self.r, "max" if key.startswith("lower") else "min"
        if r.next.startswith("%"):
            self.one()
            self.properties[key] = AffineMapAttr(AffineMap(0, 1, (AffineExpr.symbol(0),)))
        elif (number := r.parse_optional_integer()) is not None:
            self._add([])
            self.properties[key] = AffineMapAttr(AffineMap.constant_map(number))
        else:
            r.accept(combiner)
            self.applied(key)

    def step(self) -> None:
        step = self.r.parse_integer() if self.r.accept("step") else 1
        self.properties["step"] = IntegerAttr.from_index_int_value(step)

    def subscripts(self) -> None:
        self.properties["map"], operands, _ = self.r.inline_map("[]")
        self._add(operands)

    def bounds(self, side: str, combiner: str) -> None:
        self.properties[f"{side}BoundsMap"], operands, groups = self.r.inline_map("()", combiner)
        sizes = DenseIntOrFPElementsAttr.from_list(TensorType(i32, [len(groups)]), groups)
        self.properties[f"{side}BoundsGroups"] = sizes
        self._add(operands)

    def steps(self) -> None:
        r = self.r
        steps = r.listed("()", r.parse_integer) if r.accept("step") else [1] * len(self.arguments)

        def kind() -> Attribute:
            self.enum("kind")
            return self.properties.pop("kind")

        self.properties["steps"] = at.numbers(steps)
        self.properties["reductions"] = ArrayAttr(
            r.listed("()", kind) if r.accept("reduce") else []
        )

    # Functions and variables.

    def _parameter(self) -> tuple[Attribute, Attribute] | None:
        if self.r.accept("..."):
            self.properties["variadic"] = at.UNIT
            return None
        named = self.r.parse_optional_argument()
        self.arguments += [named] if named else []
        t = named.type if named else self.r.parse_type()
        attributes = DictionaryAttr(self.r.parse_optional_attr_dict())
        self.r.parse_optional_location()
        return t, attributes

    def _modifiers(self) -> None:
        while (word := self.r.next).isidentifier() or word.startswith('"'):
            word = self.r.take().strip('"')
            if word in ("public", "private", "nested") and not self.name.startswith("llvm"):
                self.properties["sym_visibility"] = at.text(word)
            elif word in ("constant", "thread_local"):
                self.properties[word] = at.UNIT
            elif word in LINKAGES:
                self.properties["linkage"] = llvm.LinkageAttr(word)

    def function(self) -> None:
        r = self.r
        self._modifiers()
        self.symbol()
        parameters = list(filter(None, r.listed("()", self._parameter)))
        self.arrow()
        inputs, outputs, self.results = [t for t, _ in parameters], self.results, []
        self.properties["function_type"] = FunctionType.from_lists(inputs, outputs)
        if any(attributes.data for _, attributes in parameters):
            self.properties["arg_attrs"] = ArrayAttr(attributes for _, attributes in parameters)
        if self.name == "gpu.func":
            shared = r.listed("()", self._parameter) if r.accept("workgroup") else []
            self.attributes["workgroup_attributions"] = at.number(len(shared))
            if r.accept("private"):
                r.listed("()", self._parameter)
            if r.accept("kernel"):
                self.attributes["gpu.kernel"] = at.UNIT
        self.keyword_attrs()
        if r.next == "{":
            self.region()
        else:
            self.regions.append(Region())

    def callee(self) -> None:
        if self.r.next.startswith("@"):
            self.attribute("callee")
        else:
            self.one()
        self.within("()")
        if self.r.accept("vararg"):
            self.r.listed("()", self.r.parse_type)
        self.attrs()
        self.r.need(":")
        if "callee" not in self.properties:
            self.of("0")
            self.r.need(",")
        self.signature("0" if "callee" in self.properties else "1")

    def llvm_global(self) -> None:
        r = self.r
        self._modifiers()
        self.symbol()
        given = r.listed("()", r.parse_attribute)
        self.properties |= dict(zip(["value"], given, strict=False))
        self.attrs()
        if given and isinstance(given[0], StringAttr | BytesAttr) and r.next != ":":
            data = given[0].data
            size = len(data.encode() if isinstance(data, str) else data)
            self.properties["global_type"] = ty.byte_array(size)
        else:
            r.need(":")
            self.properties["global_type"] = r.parse_type()
        self.regions.append(r.parse_optional_region() or Region())

    def array_global(self) -> None:
        r = self.r
        self._modifiers()
        self.symbol()
        r.need(":")
        t = self.properties["type"] = r.parse_type()
        if not isinstance(t, MemRefType):
            r.raise_error("expected a memref type")
        if not r.accept("="):
            return
        self.properties["initial_value"] = at.UNIT
        if not r.accept("uninitialized"):
            r.need("dense")
            shape: Any = TensorType(t.element_type, t.get_shape())
            self.properties["initial_value"] = r.parse_dense_int_or_fp_elements_attr(shape)
