"""Number the nodes and lay them out as a SPIR-V binary.

The version, the capabilities and the extensions are the least that the encoded nodes need.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from polylift.backend.spirv import grammar
from polylift.backend.spirv.nodes import F16, InexpressibleError, Node, Operand

_MAGIC = 0x07230203
_MOST_WORDS = 0xFFFF
_PHYSICAL_64, _OPENCL_MEMORY, _KERNEL_MODEL, _OPENCL_C = 2, 2, 6, 3
_SECTIONS = ("imports", "strings", "names", "decorations", "declarations", "code")
_HOMES = {"ExtInstImport": "imports", "String": "strings"}


@dataclass
class EntryPoint:
    function: Node
    name: str
    modes: list[tuple[int, ...]] = field(default_factory=list)


def encode(
    functions: Sequence[Sequence[Node]],
    entries: Sequence[EntryPoint],
    extras: Iterable[Node],
    language_version: int,
) -> bytes:
    """`extras` are declarations to keep although no code names them."""
    out = _Encoder()
    for node in extras:
        out.number(node)
    for instructions in functions:
        for node in instructions:
            out.write(node)
    needs = out.needs | {"Addresses", "Kernel"} | (set() if entries else {"Linkage"})
    if "Float16" in needs:
        needs.discard("Float16Buffer")
    if any(need.startswith("GroupNonUniform") for need in needs):
        needs.add("1.3")
    minor = max((int(need[2:]) for need in needs if need.startswith("1.")), default=0)
    if minor >= 4:
        needs.discard("SPV_KHR_no_integer_wrap_decoration")

    head: list[int] = []
    for number in sorted(grammar.CAPABILITIES[n] for n in needs if n in grammar.CAPABILITIES):
        head += out.words("Capability", [number])
    for name in sorted(need for need in needs if need.startswith("SPV_")):
        head += out.words("Extension", [name])
    head += out.sections["imports"] + out.words("MemoryModel", [_PHYSICAL_64, _OPENCL_MEMORY])
    bodies = {instructions[0]: instructions for instructions in functions}
    for entry in entries:
        # From version 1.4 on, an entry point lists all its variables, not only its inputs.
        used = [
            variable
            for variable in _variables(entry.function, bodies)
            if minor >= 4 or variable.type.space == "input"
        ]
        head += out.words("EntryPoint", [_KERNEL_MODEL, entry.function, entry.name, *used])
    for entry in entries:
        for mode in entry.modes:
            head += out.words("ExecutionMode", [entry.function, *mode])
    out.sections["strings"] += out.words("Source", [_OPENCL_C, language_version])
    rest = [word for name in _SECTIONS[1:] for word in out.sections[name]]
    words = [_MAGIC, 0x10000 | minor << 8, 0, len(out.numbers) + 1, 0, *head, *rest]
    return struct.pack(f"<{len(words)}I", *words)


def _variables(root: Node, bodies: dict[Node, Sequence[Node]]) -> list[Node]:
    reached, seen = [root], {root}
    for node in reached:
        for user in bodies.get(node, (node,)):
            for operand in user.inputs:
                if operand not in seen:
                    seen.add(operand)
                    if operand in bodies or not operand.in_function:
                        reached.append(operand)
    return [node for node in reached if node.op == "Variable"]


class _Encoder:
    def __init__(self) -> None:
        self.numbers: dict[Node, int] = {}
        self.needs: set[str] = set()
        self.sections: dict[str, list[int]] = {name: [] for name in _SECTIONS}

    def number(self, node: Node) -> int:
        """A declaration is written when it is first named, after those that it names."""
        if node not in self.numbers:
            self.numbers[node] = len(self.numbers) + 1
            if not node.in_function:
                self.write(node)
        return self.numbers[node]

    def write(self, node: Node) -> None:
        self.needs.update(node.needs)
        front: list[Operand] = []
        if node.typed is not None:
            front = [node.typed, node]
            if node.typed.scalar is F16:
                self.needs.add("Float16")
        elif node.op == "Label" or not node.in_function:
            front = [node]
        words = self.words(node.op, [*front, *node.operands])
        self.sections["code" if node.in_function else _HOMES.get(node.op, "declarations")] += words
        if node.name:
            self.sections["names"] += self.words("Name", [node, node.name])
        for decoration in node.decorations:
            self.sections["decorations"] += self.words("Decorate", [node, *decoration])

    def words(self, op: str, operands: Sequence[Operand]) -> list[int]:
        words = [0]
        for operand in operands:
            if isinstance(operand, Node):
                words.append(self.number(operand))
            elif isinstance(operand, str):
                data = operand.encode(errors="replace")
                count = len(data) // 4 + 1
                words += struct.unpack(f"<{count}I", data.ljust(4 * count, b"\0"))
            else:
                words.append(operand)
        if len(words) > _MOST_WORDS:
            raise InexpressibleError(f"an Op{op} of more than {_MOST_WORDS} words")
        words[0] = len(words) << 16 | grammar.OPCODES[op]
        return words
