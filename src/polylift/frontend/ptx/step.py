"""One instruction while it is translated: its modifiers, what it reads and what it writes.

An instruction's meaning is a function of a `Step`. It must `take` every modifier, so that a
form that nobody thought of is refused rather than run without it.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache

from xdsl.ir import Attribute, SSAValue

from polylift.frontend.ptx.special_registers import special_register
from polylift.frontend.ptx.syntax import Compound, Instruction, Name, Operand, PtxError
from polylift.frontend.ptx.terms import Term, float_type, packed
from polylift.ir import types as ty
from polylift.ir.builder import Builder

_TYPE = re.compile(r"(bf|tf|[busf])(8|16|32|64|128)(?:x([24]))?")
_BINARY: dict[str, Callable[[Term, Term], Term]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
}
_UNARY: dict[str, Callable[[Term], Term]] = {
    "+": lambda x: x,
    "-": operator.neg,
    "~": operator.invert,
    "!": lambda x: x.equals(0).to(x.bits) if x.bits > 1 else ~x,
}
_AXES = {**dict(zip("xyzw", range(4), strict=True)), **dict(zip("rgba", range(4), strict=True))}


class UnsupportedError(Exception):
    """Valid PTX, for all that is known. Its argument, if any, is a note for the user."""


@dataclass(frozen=True)
class Type:
    family: str  # b, u, s, f, bf, tf or pred
    bits: int  # of one lane
    lanes: int = 1  # packed in one register

    @property
    def signed(self) -> bool:
        return self.family == "s"

    @property
    def is_float(self) -> bool:
        return self.family.endswith("f")

    @property
    def held_as(self) -> Attribute:
        """Short floats and packed lanes stay bits."""
        plain = self.family == "f" and self.bits >= 32 and self.lanes == 1
        return float_type(self.bits) if plain else ty.integer(self.bits * self.lanes)


PREDICATE, U32, U64, F32 = Type("pred", 1), Type("u", 32), Type("u", 64), Type("f", 32)


@cache
def type_named(word: str) -> Type | None:
    if found := _TYPE.fullmatch(word):
        return Type(found[1], int(found[2]), int(found[3] or 1))
    return PREDICATE if word == "pred" else None


@dataclass(eq=False)
class Register:
    type: Attribute
    writable: bool = True


Scope = Mapping[str, Register | list[Register]]
CARRY = "carry flag"


@dataclass(frozen=True)
class Statement:
    """What all instructions of an `asm` statement share."""

    b: Builder
    for_gpu: bool
    rereads: bool  # it is volatile and clobbers memory, so a loop may be polling with it


class Step:
    def __init__(
        self,
        statement: Statement,
        instruction: Instruction,
        scope: Scope,
        values: Mapping[Register, SSAValue],
    ) -> None:
        self.statement, self.b = statement, statement.b
        self.opcode, *words = instruction.name.split(".")
        self.types = [t for t in map(type_named, words) if t]
        self.modifiers = [word for word in words if not type_named(word)]
        self.operands = instruction.operands
        self.written: dict[Register, SSAValue] = {}
        self._name, self._scope, self._values = instruction.name, scope, values

    # Modifiers.

    @property
    def type(self) -> Type:
        if not self.types:
            raise PtxError(f"'{self._name}' has no type")
        return self.types[0]

    def take(self, *choices: str) -> str:
        """Whichever of these modifiers the instruction has, or an empty string."""
        found = next((word for word in self.modifiers if word in choices), "")
        if found:
            self.modifiers.remove(found)
        return found

    def require(self, *choices: str) -> str:
        if not (found := self.take(*choices)):
            raise UnsupportedError
        return found

    def ignore(self, pattern: str) -> None:
        self.modifiers = [word for word in self.modifiers if not re.fullmatch(pattern, word)]

    # Operands.

    def operand(self, position: int) -> Operand:
        if position >= len(self.operands):
            raise PtxError(f"'{self._name}' has too few operands")
        return self.operands[position]

    def bracketed(self, position: int) -> Operand:
        """What an address has in its brackets."""
        found = self.operand(position)
        if not (isinstance(found, Compound) and found.operator == "[" and len(found.parts) == 1):
            raise PtxError(f"'{self.opcode}' needs an address in brackets")
        return found.parts[0]

    def has(self, position: int) -> bool:
        return position < len(self.operands)

    def is_predicate(self, position: int) -> bool:
        found = self.operand(position)
        if isinstance(found, Name):
            return self._named(found).bits == 1
        return isinstance(found, Compound) and found.operator == "!"

    def selector(self, position: int) -> str:
        found = self.operand(position)
        return found.selector if isinstance(found, Name) else ""

    def constant(self, number: float, t: Type = U32) -> Term:
        return Term(self.b, self.b.constant(number, t.held_as), t.signed)

    def read(self, position: int, t: Type | None = None) -> Term:
        return self.evaluate(self.operand(position), t or self.type)

    def sources(self, count: int, t: Type | None = None) -> list[Term]:
        """The operands that follow the destination."""
        return [self.read(position, t) for position in range(1, count + 1)]

    def elements(self, position: int) -> list[Operand]:
        """Of a vector. Anything else is its own only element."""
        found = self.operand(position)
        if isinstance(found, Compound) and found.operator == "{":
            return list(found.parts)
        if isinstance(found, Name) and not found.selector:
            vector = self._scope.get(found.text)
            if isinstance(vector, list):
                return [Name(found.text, axis) for axis in "xyzw"[: len(vector)]]
        return [found]

    def vector(self, position: int, length: int) -> list[Operand]:
        """The elements of an operand that must have so many."""
        if len(found := self.elements(position)) != length:
            raise PtxError(f"'{self.opcode}' has a vector of the wrong length")
        return found

    def evaluate(self, operand: Operand, t: Type) -> Term:
        if isinstance(operand, Name):
            return self._converted(self._named(operand), t)
        if isinstance(operand, float) and not ty.is_float(t.held_as):
            if t.bits not in (32, 64):
                raise UnsupportedError
            return self.constant(operand, Type("f", t.bits)).pattern(t.signed)
        if not isinstance(operand, Compound):
            return self.constant(bool(operand) if t == PREDICATE else operand, t)
        table = _UNARY if len(operand.parts) == 1 else _BINARY
        if operand.operator not in table:
            raise PtxError(f"'{self._name}' has an address or a vector in place of a value")
        return table[operand.operator](*(self.evaluate(part, t) for part in operand.parts))

    def _named(self, name: Name) -> Term:
        if name.text in self._scope:
            return self.value_of(self._register(name))
        if special := special_register(self.b, name.text, name.selector):
            return special
        if name.text.startswith("%"):
            raise UnsupportedError(f"'{name.text}' is not a register that polylift has")
        raise UnsupportedError(f"'{name.text}' is no register; pass a variable as an operand")

    def value_of(self, register: Register) -> Term:
        found = self._values.get(register)
        return Term(self.b, found or self.b.constant(0, register.type))

    def _register(self, name: Name) -> Register:
        found = self._scope.get(name.text)
        if found is None:
            raise PtxError(f"'{name.text}' is not declared")
        if isinstance(found, Register):
            return found
        if _AXES.get(name.selector, len(found)) >= len(found):
            raise PtxError(f"'{self._name}' has the vector '{name.text}' in place of a value")
        return found[_AXES[name.selector]]

    def _converted(self, x: Term, t: Type) -> Term:
        if t == PREDICATE and x.bits > 1:
            return x.pattern().differs(0)
        # Only a constant is narrower than the instruction that reads it.
        resized = (
            x.pattern(x.known is not None and x.bits > 1).to(t.bits * t.lanes).pattern(t.signed)
        )
        return resized.as_float() if ty.is_float(t.held_as) else resized

    # Results.

    def assign(self, destination: Operand, x: Term) -> None:
        """A wider register takes the value extended, by its sign if it has one."""
        if not isinstance(destination, Name):
            raise PtxError(f"'{self._name}' has no register for its result")
        if destination.text != "_":
            register = self._register(destination)
            if not register.writable:
                raise PtxError(f"'{self._name}' writes to a constant")
            resized = x.pattern(x.signed and not x.is_float).to(ty.bits(register.type))
            self.written[register] = self.b.reinterpret(resized.value, register.type)

    def give(self, x: Term, second: Term | None = None) -> None:
        """To the first operand. If that is `d|p`, `p` takes the second value."""
        destination = self.operand(0)
        if second and isinstance(destination, Compound) and destination.operator == "|":
            destination, other = destination.parts
            self.assign(other, second)
        self.assign(destination, x)

    def by_lanes(self, count: int, compute: Callable[..., Term]) -> None:
        """Gives what `compute` makes of each lane of the first sources."""
        t, sources = self.type, self.sources(count)
        if t.lanes == 1:
            self.give(compute(*sources))
            return
        columns = [source.fields(t.bits, t.signed) for source in sources]
        self.give(packed([compute(*lane) for lane in zip(*columns, strict=True)]))

    @property
    def carry(self) -> Term:
        return self._named(Name(CARRY))

    def set_carry(self, x: Term) -> None:
        self.assign(Name(CARRY), x)


Meaning = Callable[[Step], None]
