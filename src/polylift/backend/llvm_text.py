"""LLVM's spelling of types, constants and names, and a buffer for one function's instructions."""

from __future__ import annotations

import os
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xdsl.ir import Attribute

from polylift.ir import types as ty

_SUFFIXES = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64", "ptr": "p0"}


@dataclass(frozen=True)
class Type:
    scalar: str
    lanes: int = 0

    def __str__(self) -> str:
        return f"<{self.lanes} x {self.scalar}>" if self.lanes else self.scalar

    @property
    def suffix(self) -> str:
        """As in the name of an overloaded intrinsic."""
        return (f"v{self.lanes}" if self.lanes else "") + _SUFFIXES.get(self.scalar, self.scalar)

    @property
    def bits(self) -> int:
        return 64 if self.scalar == "ptr" else int(Type(self.scalar).suffix.lstrip("bfi"))

    def of(self, scalar: str) -> Type:
        return Type(scalar, self.lanes)


@dataclass(frozen=True)
class Value:
    type: Type
    text: str

    def __str__(self) -> str:
        return f"{self.type} {self.text}"


VOID = Type("void")
POINTER = Type("ptr")
I32 = Type("i32")


def llvm_type(t: Attribute) -> Type:
    element = ty.element(t)
    name = ty.FLOAT_NAMES.get(type(element)) or f"i{ty.bits(element)}"
    return Type("ptr" if ty.is_pointer(element) else name, ty.lanes(t))


def constant(t: Type, number: float) -> Value:
    if t.scalar == "ptr":
        return Value(t, "zeroinitializer")
    if t.scalar[0] == "i":
        text = str(ty.wrap_signed(int(number), t.bits))
    else:
        text = "0x" + struct.pack(">d", number).hex()
    return Value(t, f"splat ({t.scalar} {text})" if t.lanes else text)


def constants(scalar: str, numbers: Sequence[int]) -> Value:
    return Value(Type(scalar, len(numbers)), f"<{', '.join(f'{scalar} {n}' for n in numbers)}>")


def quoted(data: bytes) -> str:
    return (
        '"'
        + "".join(chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\{c:02X}" for c in data)
        + '"'
    )


def global_name(name: str) -> str:
    return "@" + quoted(os.fsencode(name))


class Code:
    """`declarations` is shared by the module: each called function's name, with its line."""

    def __init__(self, declarations: dict[str, str]) -> None:
        self.lines: list[str] = []
        self.declarations = declarations
        self.block = "%entry"
        self._count = 0

    def fresh(self) -> str:
        self._count += 1
        return f"%v{self._count}"

    def start(self, label: str) -> None:
        self.block = label
        self.lines.append(f"{label[1:]}:")

    def do(self, text: str) -> None:
        self.lines.append(f"  {text}")

    def let(self, t: Type, text: str) -> Value:
        name = self.fresh()
        self.lines.append(f"  {name} = {text}")
        return Value(t, name)

    def binary(self, opcode: str, x: Value, y: Value | int) -> Value:
        other = constant(x.type, y) if isinstance(y, int) else y
        result = x.type.of("i1") if opcode[1:4] == "cmp" else x.type
        return self.let(result, f"{opcode} {x}, {other.text}")

    def select(self, condition: Value, x: Value, y: Value) -> Value:
        return self.let(x.type, f"select {condition}, {x}, {y}")

    def either(
        self, condition: Value, then: Callable[[], Value], otherwise: Callable[[], Value]
    ) -> Value:
        """A branch, each side of which gives a value."""
        *labels, end = (self.fresh() for _ in range(3))
        self.do(f"br {condition}, label {labels[0]}, label {labels[1]}")
        incoming = []
        for label, side in zip(labels, (then, otherwise), strict=True):
            self.start(label)
            value = side()
            incoming.append(f"[{value.text}, {self.block}]")
            self.do(f"br label {end}")
        self.start(end)
        return self.let(value.type, f"phi {value.type} {', '.join(incoming)}")

    def cast(self, opcode: str, x: Value, t: Type) -> Value:
        return x if x.type == t else self.let(t, f"{opcode} {x} to {t}")

    def call(
        self,
        name: str,
        result: Type,
        arguments: Sequence[Value],
        attributes: str = "",
        flags: str = "",
    ) -> Value:
        callee = global_name(name)
        inputs = ", ".join(str(value.type) for value in arguments)
        self.declarations.setdefault(name, f"declare {result} {callee}({inputs}) {attributes}")
        text = f"call {flags} {result} {callee}({', '.join(map(str, arguments))})"
        if result == VOID:
            self.do(text)
            return Value(VOID, "")
        return self.let(result, text)

    def shuffle(self, x: Value, y: Value, picks: Sequence[int]) -> Value:
        return self.let(
            Type(x.type.scalar, len(picks)), f"shufflevector {x}, {y}, {constants('i32', picks)}"
        )

    def extract(self, x: Value, lane: Value | int) -> Value:
        where = constant(I32, lane) if isinstance(lane, int) else lane
        return self.let(Type(x.type.scalar), f"extractelement {x}, {where}")

    def assemble(self, parts: Sequence[Value]) -> Value:
        result = Value(Type(parts[0].type.scalar, len(parts)), "poison")
        for lane, part in enumerate(parts):
            result = self.let(result.type, f"insertelement {result}, {part}, i32 {lane}")
        return result

    def split(self, x: Value, lanes: int) -> list[Value]:
        """Pieces of that many lanes; a shorter vector is repeated to fill one."""
        count = x.type.lanes
        if count == lanes:
            return [x]
        return [
            self.shuffle(x, x, [(i + k) % count for k in range(lanes)])
            for i in range(0, count, lanes)
        ]

    def join(self, parts: Sequence[Value], lanes: int) -> Value:
        while len(parts) > 1:
            picks = range(2 * parts[0].type.lanes)
            parts = [
                self.shuffle(x, y, picks) for x, y in zip(parts[::2], parts[1::2], strict=True)
            ]
        return (
            parts[0]
            if parts[0].type.lanes == lanes
            else self.shuffle(parts[0], parts[0], range(lanes))
        )
