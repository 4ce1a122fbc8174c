"""LLVM IR as plain records, and the sizes that its types have in memory."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal


@dataclass(frozen=True, eq=False)
class Type:
    kind: Literal["void", "int", "float", "pointer", "array", "vector", "struct", "opaque", "other"]
    name: str = ""  # of a float or an opaque type; in OpenCL, of a pointer's address space
    settings: tuple[int, ...] = field(default=(), kw_only=True)  # of an opaque type
    bits: int = 0  # of a scalar
    count: int = 0  # of an array or a vector
    members: tuple[Type, ...] = ()  # a struct's fields, or the one element type
    packed: bool = False

    @property
    def is_aggregate(self) -> bool:
        return self.kind in ("array", "vector", "struct")

    @cached_property
    def alignment(self) -> int:
        if self.kind == "vector":
            return 1 << (self.count * self.members[0].size - 1).bit_length()
        if self.is_aggregate:
            return 1 if self.packed else max((m.alignment for m in self.members), default=1)
        return min(16, 1 << (max(self.bits, 8) - 1).bit_length() - 3)

    @cached_property
    def offsets(self) -> tuple[int, ...]:
        """Where each field of a struct starts, then where the last one ends."""
        found, end = [], 0
        for member in self.members:
            found.append(end if self.packed else _round_up(end, member.alignment))
            end = found[-1] + member.size
        return (*found, end)

    @cached_property
    def size(self) -> int:
        if self.kind == "struct":
            return _round_up(self.offsets[-1], self.alignment)
        used = self.count * self.members[0].size if self.is_aggregate else (self.bits + 7) // 8
        return _round_up(used, self.alignment)

    def part(self, position: int) -> tuple[int, Type]:
        """The offset and type of a field or an element."""
        if self.kind == "struct":
            return self.offsets[position], self.members[position]
        return position * self.members[0].size, self.members[0]

    def offset_of(self, first: int, *rest: int) -> int:
        """What a getelementptr into this type adds to an address, given its indices."""
        kind, offset = self, first * self.size
        for position in rest:
            start, kind = kind.part(position)
            offset += start
        return offset

    @cached_property
    def leaves(self) -> tuple[tuple[int, Type], ...]:
        """The scalars that make up a value of this type, each with its offset."""
        if not self.is_aggregate:
            return () if self.kind == "void" else ((0, self),)
        parts = map(self.part, range(len(self.members) if self.kind == "struct" else self.count))
        return tuple((start + at, leaf) for start, part in parts for at, leaf in part.leaves)


def _round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


VOID = Type("void")
POINTER = Type("pointer", bits=64)
# As clang numbers them for SPIR-V, which is the target that OpenCL is read for.
OPENCL_SPACES = ("private", "global", "constant", "local", "generic")
BOOLEAN = Type("int", bits=1)


@dataclass(frozen=True, eq=False)
class Value:
    type: Type
    kind: Literal[
        "local", "global", "number", "zero", "undefined", "bytes", "aggregate", "expression", "asm"
    ]
    name: str = ""
    number: float = 0  # of asm, whether it is volatile
    data: bytes = b""
    parts: tuple[Value, ...] = ()
    expression: Instruction | None = None
    alignment: int = 0  # promised for a call's argument
    passing: str = ""  # of a call's argument: signext, zeroext, byval or sret
    copied: Type | None = None  # the struct of a byval or an sret


@dataclass(eq=False)
class Instruction:
    opcode: str
    name: str = ""
    type: Type = VOID  # of the result
    operands: list[Value] = field(default_factory=list)  # a call's start with the callee
    words: list[str] = field(default_factory=list)  # flags, predicates and orderings, in order
    labels: list[str] = field(default_factory=list)  # successors, or a phi's predecessors
    pointee: Type = VOID  # of an alloca or a getelementptr
    positions: list[int] = field(default_factory=list)  # of extractvalue and insertvalue
    alignment: int = 0
    scope: str = ""  # of a fence
    attribute_group: str = ""  # of a call
    fixed: int | None = None  # how many parameters a variadic callee declares
    debug: str = ""  # the name of its !dbg node
    loop: str = ""  # of a branch that starts a loop's next turn: the node with the loop's pragmas


@dataclass(frozen=True)
class Parameter:
    name: str
    type: Type
    by_value: Type | None  # the struct that this pointer stands for a copy of
    alignment: int
    no_alias: bool = False


@dataclass
class Function:
    name: str
    result: Type
    parameters: list[Parameter]
    words: list[str]  # linkage and calling convention
    attribute_group: str
    debug: str
    blocks: dict[str, list[Instruction]] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)  # a local's !DILocalVariable
    unreadable: str = ""  # what the body holds that the parser does not know
    attachments: dict[str, str] = field(default_factory=dict)  # metadata nodes, by "!kind"

    @property
    def is_kernel(self) -> bool:
        return "ptx_kernel" in self.words or "spir_kernel" in self.words


@dataclass(frozen=True)
class Global:
    name: str
    type: Type
    address_space: int
    words: list[str]
    initialiser: Value | None
    alignment: int
    section: str
    debug: str


@dataclass
class Module:
    globals: dict[str, Global] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    attribute_groups: dict[str, dict[str, str]] = field(default_factory=dict)
    metadata: dict[str, str] = field(default_factory=dict)  # each node's text, read on demand
