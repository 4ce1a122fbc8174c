"""Read the block sizes of kernel launches out of the host half's optimised LLVM IR.

Clang turns `kernel<<<grid, block>>>(...)` into

    if (__cudaPushCallConfiguration(grid, block, ...) == 0)
        stub(...);         // or, inlined: __cudaPopCallConfiguration; cudaLaunchKernel(stub, ...)

so the size of a launch is an argument of the nearest push before it. The result is only a hint:
whatever is not understood is left out, and makes the kernel's record incomplete.
"""

from __future__ import annotations

import operator
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import product

from polylift.driver.device_job import BlockSize, Launches

_PUSH = "@__cudaPushCallConfiguration"
_POP = "@__cudaPopCallConfiguration"
_LAUNCH = "@cudaLaunchKernel"
_MAX_THREADS = 1024
_MAX_DEPTH = 12
_MAX_VALUES = 8

_NAME = r'(?:[-\w.$]+|"[^"]*")'
_GLOBAL = re.compile(rf"@{_NAME}")
_CALL = re.compile(rf"(?:%{_NAME} = )?(?:\w*tail )?(?:call|invoke) [^@]*?(@{_NAME})\(")
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "or": operator.or_,
    "and": operator.and_,
    "add": operator.add,
    "mul": operator.mul,
    "shl": lambda value, by: value << (by & 63),
}

# The values that an operand may have. None among them stands for any other.
Values = frozenset[int | None]
_UNKNOWN: Values = frozenset({None})


@dataclass
class _Function:
    name: str
    parameters: list[str]
    definitions: dict[str, str] = field(default_factory=dict)
    predecessors: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    calls: dict[str, list[_Call]] = field(default_factory=lambda: defaultdict(list))  # by block


@dataclass(eq=False)
class _Call:
    function: _Function
    block: str
    callee: str
    text: str  # from the first argument on

    @property
    def arguments(self) -> list[str]:
        return _split_list(self.text)


def scan_launches(host_ir: str) -> dict[str, Launches]:
    """What the host code reveals about each kernel, by the kernel's device symbol."""
    if "@__cudaRegisterFunction" not in host_ir:
        return {}
    module = _HostModule(host_ir)
    return {symbol: module.launches(stub) for stub, symbol in module.kernels()}


def fixed_sizes(host_ir: str) -> dict[str, tuple[BlockSize | None, BlockSize | None]]:
    """The grid's and the block's size of each kernel, where all its launches have the same."""
    module = _HostModule(host_ir)

    def fixed(found: Launches) -> BlockSize | None:
        return found.block_sizes[0] if found.complete and len(found.block_sizes) == 1 else None

    return {
        symbol: (fixed(module.launches(stub, of_grid=True)), fixed(module.launches(stub)))
        for stub, symbol in module.kernels()
    }


class _HostModule:
    def __init__(self, text: str) -> None:
        self.globals: dict[str, str] = {}
        self.calls: dict[str, list[_Call]] = defaultdict(list)  # by callee
        self.mentions: Counter[str] = Counter()  # other than a global's own definition
        function, block = None, ""
        for line in text.splitlines():
            if line.startswith("define ") and (name := _GLOBAL.search(line)):
                parameters = _split_list(line[name.end() + 1 :])
                function, block = _Function(name[0], [_operand(p) for p in parameters]), ""
            elif line.startswith("@"):
                variable, _, definition = line.partition(" = ")
                self.globals[variable] = definition
                self.mentions.update(_GLOBAL.findall(definition))
            elif line == "}":
                function = None
            elif function and (label := re.match(rf"({_NAME}):", line)):
                block = f"%{label[1]}"
            elif function:
                self._read_instruction(function, block, line.strip())

    def _read_instruction(self, function: _Function, block: str, line: str) -> None:
        if "@" in line:
            self.mentions.update(_GLOBAL.findall(line))
            if found := _CALL.match(line):
                call = _Call(function, block, found[1], line[found.end() :])
                function.calls[block].append(call)
                self.calls[call.callee].append(call)
        if line.startswith("%"):
            name, _, definition = line.partition(" = ")
            function.definitions[name] = definition
        elif "label " in line:
            for successor in re.findall(rf"label (%{_NAME})", line):
                function.predecessors[successor].append(block)

    def kernels(self) -> Iterator[tuple[str, str]]:
        for call in self.calls["@__cudaRegisterFunction"]:
            stub, name = (_operand(argument) for argument in call.arguments[1:3])
            if symbol := re.search(r'c"(.*)\\00"', self.globals.get(name, "")):
                yield stub, symbol[1]

    def launches(self, stub: str, of_grid: bool = False) -> Launches:
        direct = [call for call in self.calls[_LAUNCH] if stub in _GLOBAL.findall(call.text)[:1]]
        sites = [*self.calls[stub], *direct]
        sizes: Counter[BlockSize | None] = Counter()
        for site in sites:
            if site.function.name != stub:
                for call in self._configurations(site):
                    sizes.update(self._sizes(call, of_grid) if call else [None])
        known = tuple(size for size, _ in sizes.most_common() if size)
        address_taken = self.mentions[stub] > len(sites) + 1  # its registration is the one more
        return Launches(known, bool(known) and None not in sizes and not address_taken)

    def _configurations(self, site: _Call) -> Iterator[_Call | None]:
        """The calls whose arguments hold the block size that `site` launches with."""
        if site.callee != _LAUNCH:
            yield from _nearest(site, {_PUSH})
            return
        for before in _nearest(site, {_POP, _LAUNCH}):
            if before and before.callee == _POP:
                yield from _nearest(before, {_PUSH})
            else:
                yield site

    def _sizes(self, call: _Call, of_grid: bool) -> list[BlockSize | None]:
        arguments = call.arguments[1:] if call.callee == _LAUNCH else call.arguments
        # A dim3 is passed as (i64, i32) on x86-64, and as [2 x i64] on AArch64.
        if arguments[0].startswith("[2 x i64]"):
            pair = re.search(r"\[i64 (\d+), i64 (\d+)\]", arguments[0 if of_grid else 1])
            if not pair:
                return [None]
            operands = [pair[1], pair[2]]
        else:
            operands = [_operand(argument) for argument in arguments[0 if of_grid else 2 :][:2]]
        sizes: list[BlockSize | None] = []
        for xy, z in product(*(self._values(call.function, operand) for operand in operands)):
            if xy is None or z is None:
                sizes.append(None)
                continue
            size = (xy & 0xFFFFFFFF, xy >> 32, z & 0xFFFFFFFF)
            count = size[0] * size[1] * size[2]
            sizes.append(size if count > 0 and (of_grid or count <= _MAX_THREADS) else None)
        return sorted(sizes, key=lambda size: size or ())

    def _values(self, function: _Function, operand: str, path: tuple[str, ...] = ()) -> Values:
        if operand.isdigit():
            return frozenset({int(operand)})
        step = function.name + operand
        if step in path or len(path) > _MAX_DEPTH:
            return _UNKNOWN
        path = (*path, step)
        if operand in function.parameters:
            values = self._parameter_values(function, function.parameters.index(operand), path)
        else:
            values = self._result_values(function, function.definitions.get(operand, ""), path)
        return values if 0 < len(values) <= _MAX_VALUES else _UNKNOWN

    def _parameter_values(self, function: _Function, index: int, path: tuple[str, ...]) -> Values:
        # Other translation units may call the function too, so the list is never complete.
        return _UNKNOWN.union(
            *(
                self._values(call.function, _operand(argument), path)
                for call in self.calls[function.name][:_MAX_VALUES]
                for argument in call.arguments[index : index + 1]
            )
        )

    def _result_values(self, function: _Function, text: str, path: tuple[str, ...]) -> Values:
        opcode, _, rest = text.partition(" ")
        parts = [part for part in _split_list(rest) if not part.startswith("!")]
        if opcode in _ARITHMETIC:
            left, right = (self._values(function, _operand(part), path) for part in parts)
            return frozenset(
                None if a is None or b is None else _ARITHMETIC[opcode](a, b)
                for a, b in product(left, right)
            )
        if opcode == "load":
            return _UNKNOWN | self._initial_value(parts[0], parts[1])
        if opcode in ("zext", "sext"):
            choices = [_operand(rest.partition(" to ")[0])]
        elif opcode == "select":
            choices = [_operand(part) for part in parts[1:]]
        elif opcode == "phi":
            choices = re.findall(r"\[ (\S+), ", rest)
        else:
            return _UNKNOWN
        if len(choices) > _MAX_VALUES:
            return _UNKNOWN
        return frozenset().union(*(self._values(function, choice, path) for choice in choices))

    def _initial_value(self, loaded: str, pointer: str) -> Values:
        """What a load from a global `int` or `dim3` gives if the program never changes it."""
        variable = _GLOBAL.search(pointer)
        initialiser = self.globals.get(variable[0], "") if variable else ""
        offset = re.search(r"i8, ptr @\S+, i64 (\d+)\)", pointer)
        words = [int(word) for word in re.findall(r"\bi32 (\d+)", initialiser)]
        words = words[int(offset[1]) // 4 :] if offset else words
        if loaded == "i32" and words:
            return frozenset({words[0]})
        if loaded == "i64" and len(words) > 1:
            return frozenset({words[0] | words[1] << 32})
        return _UNKNOWN


def _nearest(start: _Call, callees: set[str]) -> Iterator[_Call | None]:
    """On each path to `start`, the last call of one of `callees`, or None if there is none."""
    function = start.function
    here = function.calls[start.block]
    pending = [(start.block, here[: here.index(start)])]
    seen: set[str] = set()
    while pending:
        block, calls = pending.pop()
        if found := next((call for call in reversed(calls) if call.callee in callees), None):
            yield found
        elif not block:
            yield None
        else:
            fresh = [before for before in function.predecessors[block] if before not in seen]
            seen.update(fresh)
            pending += [(before, function.calls[before]) for before in fresh]


def _operand(typed: str) -> str:
    return typed.rpartition(" ")[2]


def _split_list(text: str) -> list[str]:
    """Split at the commas outside brackets, up to the first bracket that closes nothing."""
    items, start, depth, end = [], 0, 0, len(text)
    for mark in re.finditer(r'"[^"]*"|[][(){}<>,]', text):
        if mark[0] in "([{<":
            depth += 1
        elif mark[0] in ")]}>":
            depth -= 1
            if depth < 0:
                end = mark.start()
                break
        elif mark[0] == "," and depth == 0:
            items.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*items, text[start:end].strip()]
