"""Define the built-in functions that an OpenCL program calls, for the CPU.

The library under runtime/opencl has a thousand functions, mostly scalar; clang declares over ten
thousand overloads. Each one that the program calls gets a short body here, in LLVM IR, which

- casts pointers to the generic address space, and calls the library;
- or does that for each lane, passing scalars to all lanes and stepping pointers along;
- or is the whole function, where that only moves lanes: loads, stores and shuffles.

The library's functions are renamed, so a program's own overloads never displace them.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import llvmlite.binding as llvm

from polylift.frontend.mangling import source_name
from polylift.ir.mangling import Overload, ParameterType, demangle

_GENERIC = 4
_PREFIX = "opencl."
_ROUNDINGS = {"_rte": 0, "_rtz": 1, "_rtp": 2, "_rtn": 3}  # as in rounding.h
_REALS = {"half": 16, "float": 32, "double": 64}
_BITS = {"char": 8, "short": 16, "int": 32, "long": 64, **_REALS}
_INT = ParameterType("int")
_VECTOR = re.compile(r"<(\d+) x (\w+)>")
_CONVERSION = re.compile(r"(convert_([a-z]+))\d*(_sat)?(_rt[ezpn])?")
_MOVE = re.compile(r"v(load|store)(?:(a?)(_half))?(\d*)(_rt[ezpn])?")

# One slot of eight bytes for each sub-group of the largest work-group, which has 1024 work-items.
_GROUP_MEMORY = """
@opencl.group_memory = internal addrspace(3) global [32 x i64] undef, align 8
define linkonce_odr spir_func ptr addrspace(3) @__polylift_group_memory() {
  ret ptr addrspace(3) @opencl.group_memory
}
"""


@dataclass(frozen=True)
class _Value:
    type: str
    text: str

    def __str__(self) -> str:
        return f"{self.type} {self.text}"


@dataclass(frozen=True)
class _Function:
    symbol: str
    result: str
    parameters: tuple[str, ...]

    @staticmethod
    def of(function: llvm.ValueRef) -> _Function:
        result, *parameters = map(str, function.global_value_type.elements)
        return _Function(function.name, result, tuple(parameters))


def _shape(type_text: str) -> tuple[int, str]:
    """The lanes, or 0, and the element."""
    vector = _VECTOR.fullmatch(type_text)
    return (int(vector[1]), vector[2]) if vector else (0, type_text)


def _llvm_scalar(element: str) -> tuple[str, int]:
    """With its size in bytes."""
    bits = _BITS[element.removeprefix("u")]
    return element if element in _REALS else f"i{bits}", bits // 8


class _Body:
    """One function being written."""

    def __init__(self, function: _Function, callees: set[_Function]) -> None:
        self.function, self._callees = function, callees
        self.arguments = [_Value(t, f"%a{i}") for i, t in enumerate(function.parameters)]
        self.lines: list[str] = []

    def let(self, type_text: str, instruction: str) -> _Value:
        value = _Value(type_text, f"%v{len(self.lines)}")
        self.lines.append(instruction if type_text == "void" else f"{value.text} = {instruction}")
        return value

    def cast(self, opcode: str, value: _Value, to: str) -> _Value:
        return value if value.type == to else self.let(to, f"{opcode} {value} to {to}")

    def call(self, callee: _Function, arguments: Sequence[_Value]) -> _Value:
        self._callees.add(callee)
        pairs = zip(arguments, callee.parameters, strict=True)
        given = ", ".join(str(self.cast("addrspacecast", *pair)) for pair in pairs)
        return self.let(callee.result, f"call spir_func {callee.result} @{callee.symbol}({given})")

    def lane(self, value: _Value, index: _Value | int) -> _Value:
        """A scalar stands for each lane."""
        lanes, element = _shape(value.type)
        index = _Value("i32", str(index)) if isinstance(index, int) else index
        return self.let(element, f"extractelement {value}, {index}") if lanes else value

    def step(self, pointer: _Value, element: str, count: _Value | int) -> _Value:
        count = _Value("i64", str(count)) if isinstance(count, int) else count
        return self.let(pointer.type, f"getelementptr inbounds {element}, {pointer}, {count}")

    def each_lane(self, compute: Callable[[int], _Value]) -> _Value:
        """The function's result, from those of its lanes."""
        whole = _Value(self.function.result, "poison")
        lanes = _shape(whole.type)[0]
        for i in range(lanes):
            whole = self.let(whole.type, f"insertelement {whole}, {compute(i)}, i32 {i}")
        return whole if lanes else compute(0)

    def finish(self, result: _Value) -> str:
        header = f"{result.type} @{self.function.symbol}({', '.join(map(str, self.arguments))})"
        lines = "\n".join([*self.lines, "ret void" if result.type == "void" else f"ret {result}"])
        return f"define linkonce_odr spir_func {header} convergent nounwind {{\n{lines}\n}}\n"


class _Library:
    def __init__(self, parts: Sequence[llvm.ModuleRef]) -> None:
        self._defined: dict[str, list[tuple[str, llvm.ValueRef]]] = {}
        for function in (f for part in parts for f in part.functions):
            if function.linkage.name == "external" and not function.is_declaration:
                symbol = function.name
                function.name, function.linkage = _PREFIX + symbol, "linkonce_odr"
                # Most are never asked for, so only their names are read for now.
                self._defined.setdefault(source_name(symbol), []).append((symbol, function))

    def find(self, name: str, parameters: Sequence[ParameterType]) -> _Function | None:
        generic = [p if p.space is None else replace(p, space=_GENERIC) for p in parameters]
        for wanted in (parameters, generic):
            for symbol, function in self._defined.get(name, ()):
                if demangle(symbol) == Overload(name, tuple(wanted)):
                    return _Function.of(function)
        return None


def link_builtins(ir_text: str, parts: Sequence[bytes]) -> str:
    """What the library lacks stays a declaration."""
    context = llvm.create_context()
    program = llvm.parse_assembly(ir_text, context)
    modules = [llvm.parse_bitcode(part, context) for part in parts]
    library, definitions = _Library(modules), []
    callees: set[_Function] = set()
    for function in program.functions:
        if function.is_declaration and (overload := demangle(function.name)):
            body = _Body(_Function.of(function), callees)
            if result := _define(body, overload, library):
                definitions.append(body.finish(result))
    if not definitions:
        return ir_text
    for callee in sorted(callees, key=lambda callee: callee.symbol):
        parameters = ", ".join(callee.parameters)
        definitions.append(f"declare spir_func {callee.result} @{callee.symbol}({parameters})\n")
    adapters, memory = (
        llvm.parse_assembly(text, context) for text in ("".join(definitions), _GROUP_MEMORY)
    )
    # Only what is referred to already is taken from each.
    for module in (adapters, *modules, memory):
        module.triple, module.data_layout = program.triple, program.data_layout
        program.link_in(module)
    return str(program)


def _define(body: _Body, overload: Overload, library: _Library) -> _Value | None:
    """A program may declare overloads of its own, so each kind checks the parameters."""
    name, parameters = overload.name, overload.parameters
    if len(parameters) != len(body.arguments):
        return None
    if move := _MOVE.fullmatch(name):
        return _load_or_store(body, move, parameters, library)
    if conversion := _CONVERSION.fullmatch(name):
        saturate = bool(conversion[3])
        rounding = conversion[4] or ("_rte" if conversion[2] in _REALS else "_rtz")
        convert = _converter(body, conversion[1], parameters, saturate, rounding, library)
        return convert and body.each_lane(lambda i: convert(body.lane(body.arguments[0], i)))
    if len(parameters) == {"shuffle": 2, "shuffle2": 3}.get(name):
        return _shuffle(body) if all(p.lanes and p.space is None for p in parameters) else None
    if callee := library.find(name, parameters):
        return body.call(callee, body.arguments) if callee.result == body.function.result else None
    return _lane_by_lane(body, overload, library)


def _lane_by_lane(body: _Body, overload: Overload, library: _Library) -> _Value | None:
    scalars = [replace(p, lanes=0) for p in overload.parameters]
    callee = library.find(f"lane_{overload.name}", scalars) or library.find(overload.name, scalars)
    lanes, element = _shape(body.function.result)
    widths = {p.lanes for p in overload.parameters} - {0}
    if callee is None or callee.result != element or widths != {lanes}:
        return None

    def argument(value: _Value, parameter: ParameterType, i: int) -> _Value:
        if parameter.space is None:
            return body.lane(value, i)
        return body.step(value, _llvm_scalar(parameter.element)[0], i)

    pairs = list(zip(body.arguments, overload.parameters, strict=True))
    return body.each_lane(lambda i: body.call(callee, [argument(*pair, i) for pair in pairs]))


def _converter(
    body: _Body,
    name: str,
    parameters: Sequence[ParameterType],
    saturate: bool,
    rounding: str,
    library: _Library,
) -> Callable[[_Value], _Value] | None:
    """Converts one lane of the first parameter."""
    callee = library.find(name, [*(replace(p, lanes=0) for p in parameters), _INT, _INT])
    if callee is None:
        return None
    choices = [_Value("i32", str(int(saturate))), _Value("i32", str(_ROUNDINGS[rounding]))]
    return lambda x: body.call(callee, [x, *choices])


def _load_or_store(
    body: _Body, name: re.Match[str], parameters: Sequence[ParameterType], library: _Library
) -> _Value | None:
    """vloadN, vstoreN and their forms for halves. Only the aligned forms pad three lanes."""
    direction, aligned, halves, width, rounding = name.groups()
    if len(parameters) != 2 + (direction == "store") or parameters[-1].space is None:
        return None
    if parameters[-2].element != "ulong" or parameters[-1].element.removeprefix("u") not in _BITS:
        return None
    *data, offset, pointer = body.arguments
    element, size = _llvm_scalar(parameters[-1].element)
    lanes = int(width or 1)
    scaled = body.let("i64", f"mul {offset}, {4 if aligned and lanes == 3 else lanes}")
    start = body.step(pointer, element, scaled)

    def load(i: int) -> _Value:
        value = body.let(element, f"load {element}, {body.step(start, element, i)}, align {size}")
        return body.cast("fpext", value, _shape(body.function.result)[1])

    if direction == "load":
        return body.each_lane(load)
    convert = _converter(body, "convert_half", parameters[:1], False, rounding or "_rte", library)
    if halves and convert is None:
        return None
    for i in range(lanes):
        value = body.lane(data[0], i)
        value = convert(value) if halves and convert else value
        body.let("void", f"store {value}, {body.step(start, element, i)}, align {size}")
    return _Value("void", "")


def _shuffle(body: _Body) -> _Value:
    *sources, picks = body.arguments
    lanes, element = _shape(sources[0].type)
    table, count = sources[0], lanes * len(sources)
    if len(sources) == 2:
        in_order = f"<{count} x i32> <{', '.join(f'i32 {i}' for i in range(count))}>"
        joined = f"shufflevector {sources[0]}, {sources[1]}, {in_order}"
        table = body.let(f"<{count} x {element}>", joined)

    def picked(i: int) -> _Value:
        index = body.lane(picks, i)
        return body.lane(table, body.let(index.type, f"and {index}, {count - 1}"))

    return body.each_lane(picked)
