"""Translate the `asm` statements of one function.

A register is an SSA value while its statement lasts. The carry flag, and a register that is
declared for later statements, wait in a local variable between them.

Labels and branches cut a statement into segments. A counter names the segment that is due, each
segment runs under a test of it, and a loop surrounds them all if any branch goes back.
"""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from xdsl.ir import Attribute, SSAValue

from polylift.frontend.ptx import (
    barriers,
    bits,
    comparisons,
    conversions,
    copies,
    floats,
    integers,
    matrices,
    memory,
    video,
    warps,
)
from polylift.frontend.ptx.step import (
    CARRY,
    PREDICATE,
    U32,
    Meaning,
    Register,
    Statement,
    Step,
    UnsupportedError,
    type_named,
)
from polylift.frontend.ptx.syntax import (
    Brace,
    Declaration,
    Instruction,
    Item,
    Label,
    Name,
    PtxError,
    parse,
)
from polylift.frontend.ptx.terms import Term, pointer_from
from polylift.ir import symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values
from polylift.ir.structure import body


def _sleep(step: Step) -> None:
    step.b.call(symbols.RUNTIME_PREFIX + "nanosleep", [step.read(0, U32).value])


def _trap(step: Step) -> None:
    step.b.call(symbols.TRAP)


_PURE: dict[str, Meaning] = {
    **integers.MEANINGS,
    **bits.MEANINGS,
    **comparisons.MEANINGS,
    **conversions.MEANINGS,
    **video.MEANINGS,
}
_WITH_EFFECTS: dict[str, Meaning] = {
    **memory.MEANINGS,
    **warps.MEANINGS,
    **matrices.MEANINGS,
    **barriers.MEANINGS,
    **copies.MEANINGS,
    "nanosleep": _sleep,
    **dict.fromkeys(("trap", "brkpt"), _trap),
    # A launch starts when the one before it has ended, and registers are not rationed.
    **dict.fromkeys(("griddepcontrol", "setmaxnreg", "pmevent"), memory.only_hints),
}
_JUMPS = ("bra", "exit")
_CARRIES = frozenset({"cc", "addc", "subc", "madc"})

_Scope = ChainMap[str, Register | list[Register]]
_State = dict[Register, SSAValue]


class _NotCoveredError(Exception):
    """Carries the name of an instruction that is not covered, and a note for the user or none."""


@dataclass(frozen=True)
class Assembly:
    """An `asm` statement. An input whose constraint is a number fills the output of that number."""

    template: str
    constraints: str
    volatile: bool
    inputs: Values
    outputs: Sequence[Attribute]


@dataclass(frozen=True)
class _Line:
    instruction: Instruction
    scope: _Scope
    labels: ChainMap[str, int]  # the segment that each starts


@dataclass
class Translator:
    b: Builder
    for_gpu: bool
    _scope: _Scope = field(default_factory=lambda: _Scope({CARRY: Register(ty.I1)}))
    _homes: dict[Register, SSAValue] = field(default_factory=dict)

    def translate(
        self, assembly: Assembly, error: Callable[[str, str], Exception]
    ) -> tuple[Values, SSAValue | None]:
        """The outputs, and whether the thread exits if it may. `error` takes message and note."""
        try:
            return self._statement(assembly)
        except PtxError as fault:
            raise error(f"malformed inline PTX: {fault}".replace("'$", "'%"), "") from None
        except RecursionError:
            raise error("this inline PTX is nested too deeply", "") from None
        except _NotCoveredError as fault:
            name, *notes = fault.args
            where = "on this GPU" if self.for_gpu else "on the CPU"
            advice = "write it in C++" if self.for_gpu else "guard it with #ifndef __POLYLIFT_CPU__"
            note = notes[0] if notes else f"build with --target=sm_NN, or {advice}"
            raise error(f"inline PTX instruction '{name}' is not supported {where}", note) from None

    def _statement(self, assembly: Assembly) -> tuple[Values, SSAValue | None]:
        b, state = self.b, _State()
        items = parse(assembly.template)
        operands = self._operands(assembly, state)
        for register in _mentioned(self._scope, assembly.template):
            state[register] = self._fetch(register)
        fetched, segments = dict(state), self._segments(items, operands)
        rereads = assembly.volatile and "~{memory}" in assembly.constraints
        exits = _Flow(Statement(b, self.for_gpu, rereads), segments, state).run()
        for register in _mentioned(self._scope, assembly.template):
            if state.get(register) is not fetched.get(register):
                self._keep(register, state[register])
        results = []
        for register, t in zip(operands, assembly.outputs, strict=False):
            value = state.get(register) or b.constant(0, register.type)
            results.append(pointer_from(b, value) if ty.is_pointer(t) else value)
        return results, exits

    def _operands(self, assembly: Assembly, state: _State) -> list[Register]:
        def held_as(t: Attribute) -> Attribute:
            return ty.I64 if ty.is_pointer(t) else t

        registers = [Register(held_as(t)) for t in assembly.outputs]
        constraints = [word for word in assembly.constraints.split(",") if word and word[0] != "~"]
        if "*" in assembly.constraints or len(constraints) != len(registers) + len(assembly.inputs):
            raise PtxError("each operand must be a number or a pointer in a register")
        for constraint, value in zip(constraints[len(registers) :], assembly.inputs, strict=True):
            registers.append(Register(held_as(value.type), writable=constraint not in "ni"))
            filled = registers[int(constraint)] if constraint.isdigit() else registers[-1]
            number = Term(self.b, value).pattern().to(ty.bits(filled.type))
            same = value.type is filled.type
            state[filled] = value if same else self.b.reinterpret(number.value, filled.type)
        return registers

    def _segments(self, items: Sequence[Item], operands: list[Register]) -> list[list[_Line]]:
        named: dict[str, Register | list[Register]] = {f"${i}": r for i, r in enumerate(operands)}
        segments: list[list[_Line]] = [[]]
        labels = ChainMap[str, int]()
        for item in items:
            if isinstance(item, Brace):
                if not item.opens and len(self._scope.maps) == 1:
                    raise PtxError("'}' closes no block")
                self._scope = self._scope.new_child() if item.opens else self._scope.parents
                labels = labels.new_child() if item.opens else labels.parents
            elif isinstance(item, Declaration):
                self._declare(item)
            elif isinstance(item, Label):
                labels[item.name] = len(segments)
                segments.append([])
            elif item.name != ".pragma":
                segments[-1].append(_Line(item, self._scope.new_child(named), labels))
                if item.opcode in _JUMPS:
                    segments.append([])
        return segments

    def _declare(self, declaration: Declaration) -> None:
        if not (t := type_named(declaration.type)):
            raise PtxError(f"'.{declaration.type}' is not a type")
        for name in declaration.names:
            vector = [Register(t.held_as) for _ in range(declaration.lanes)]
            self._scope[name] = vector or Register(t.held_as)

    def _home(self, register: Register) -> SSAValue:
        if register not in self._homes:
            with self.b.elsewhere():
                size = ty.size_of(register.type)
                self._homes[register] = self.b.at_start(body(self.b.function)).allocate(size, size)
        return self._homes[register]

    def _fetch(self, register: Register) -> SSAValue:
        if register.type is ty.I1:
            return self.b.resize(self.b.load(self._home(register), ty.I8), ty.I1)
        return self.b.load(self._home(register), register.type)

    def _keep(self, register: Register, value: SSAValue) -> None:
        stored = self.b.resize(value, ty.I8, signed=False) if register.type is ty.I1 else value
        self.b.store(stored, self._home(register))


def _flattened(registers: Iterable[Register | list[Register]]) -> list[Register]:
    return [r for each in registers for r in (each if isinstance(each, list) else [each])]


def _mentioned(scope: _Scope, template: str) -> list[Register]:
    """The registers of the scope that a statement may use."""
    words = {*re.findall(r"[%$\w]+", template)}
    words |= {CARRY} if words & _CARRIES else set()
    return _flattened(register for name, register in scope.items() if name in words)


class _Flow:
    """Runs the segments of one statement."""

    def __init__(self, statement: Statement, segments: list[list[_Line]], state: _State) -> None:
        self._statement, self._b = statement, statement.b
        self._segments, self._state = segments, state
        self._due = Register(ty.I32)
        self._exit = len(segments) + 1

    def run(self) -> SSAValue | None:
        """Whether the thread exits, if it may."""
        b, segments = self._b, self._segments
        jumps = [
            (number, self._target(line))
            for number, lines in enumerate(segments)
            for line in lines
            if line.instruction.opcode in _JUMPS
        ]
        if not jumps:
            for line in (line for lines in segments for line in lines):
                self._instruction(line)
            return None
        self._state[self._due] = b.constant(0, ty.I32)
        if any(target <= number for number, target in jumps):
            self._repeat()
        else:
            self._sweep()
        may_exit = any(target == self._exit for _, target in jumps)
        return b.compare("eq", self._state[self._due], self._exit) if may_exit else None

    def _target(self, line: _Line) -> int:
        if line.instruction.opcode == "exit":
            return self._exit
        match line.instruction.operands:
            case (Name(label),) if label in line.labels:
                return line.labels[label]
        raise PtxError("'bra' needs a label of its own asm statement")

    def _sweep(self) -> None:
        for number in range(len(self._segments)):
            is_due = self._b.compare("eq", self._state[self._due], number)
            self._under(is_due, partial(self._segment, number))

    def _segment(self, number: int) -> None:
        b, following = self._b, self._b.constant(number + 1, ty.I32)
        for line in self._segments[number]:
            if line.instruction.opcode in _JUMPS:
                target = b.constant(self._target(line), ty.I32)
                following = b.select(self._guard(line), target, following)
            else:
                self._instruction(line)
        self._state[self._due] = following

    def _repeat(self) -> None:
        b, state = self._b, self._state
        named = (each for lines in self._segments for line in lines for each in line.scope.values())
        carried = [self._due, *dict.fromkeys(r for r in _flattened(named) if r.writable)]

        def turn(*values: SSAValue) -> Values:
            state.update(zip(carried, values, strict=True))
            self._sweep()
            goes_on = b.compare("ult", state[self._due], len(self._segments))
            return [goes_on, *map(state.__getitem__, carried)]

        results = b.while_loop(self._values(carried), turn, lambda *values: values)
        state.update(zip(carried, results, strict=True))

    def _values(self, registers: Sequence[Register]) -> Values:
        return [self._state.get(r) or self._b.constant(0, r.type) for r in registers]

    def _under(self, condition: SSAValue, act: Callable[[], None]) -> None:
        before, changed = dict(self._state), list[Register]()

        def then() -> Values:
            act()
            changed.extend(r for r, value in self._state.items() if value is not before.get(r))
            values = self._values(changed)
            self._state.clear()
            self._state.update(before)
            return values

        results = self._b.branch(condition, then, lambda: self._values(changed))
        self._state.update(zip(changed, results, strict=True))

    def _step(self, line: _Line) -> Step:
        return Step(self._statement, line.instruction, line.scope, self._state)

    def _guard(self, line: _Line) -> SSAValue:
        guard = line.instruction.guard
        try:
            return self._step(line).evaluate(1 if guard is None else guard, PREDICATE).value
        except UnsupportedError as error:
            raise _NotCoveredError(line.instruction.name, *error.args) from None

    def _instruction(self, line: _Line) -> None:
        step, name = self._step(line), line.instruction.name
        is_float = any(t.is_float for t in step.types)
        pure = (floats.MEANINGS.get(step.opcode) if is_float else None) or _PURE.get(step.opcode)

        def act() -> None:
            try:
                if not (meaning := pure or _WITH_EFFECTS.get(step.opcode)):
                    raise UnsupportedError
                meaning(step)
                if step.modifiers:
                    raise UnsupportedError
            except UnsupportedError as error:
                raise _NotCoveredError(name, *error.args) from None

        def act_and_write() -> None:
            act()
            self._state.update(step.written)

        guard = self._guard(line)
        if not pure:
            self._under(guard, act_and_write)
            return
        act()
        for register, value in step.written.items():
            self._state[register] = self._b.select(guard, value, step.value_of(register).value)
