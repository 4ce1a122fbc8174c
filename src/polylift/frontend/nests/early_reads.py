"""Read before a region what it would read inside: sizes and pointers that it does not change.

The region may never reach such a load, and its address may then be anything. So unless the address
is surely valid, the loops and conditions around the load run first, empty, until they get there:

    for (i = 0; i < n; i++)                for (i = 0; i < n; i++)
      for (j = 0; j < i; j++)       ->       if (0 < i) goto reached;
        m->data[i * n + j] = 0;            return false;
                                           reached: data = m->data;
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from polylift.frontend import llvm_syntax as ll
from polylift.frontend.nests.flow import Loop
from polylift.frontend.nests.invariants import Invariants, callee
from polylift.frontend.nests.plain import PURE, THREAD_LOCAL
from polylift.frontend.nests.text import NAME, spelled, split_attachments, substitute

GIVE_UP = "%give_up"
_DIVISIONS = ("sdiv", "udiv", "srem", "urem")


class UnreachableError(Exception):
    """The value cannot be had without running the region."""


@dataclass(frozen=True)
class Read:
    load: ll.Instruction
    address: str  # empty for a division
    value: str


@dataclass
class _Step:
    """A branch on the way to a load: the test of `loop`, or a condition."""

    condition: ll.Value
    holds: bool
    loop: Loop | None
    label: str = ""
    otherwise: str = ""  # where to go when it fails
    matters: bool = False  # whether more than its own test depends on its counters
    phis: list[tuple[ll.Instruction, str]] = field(default_factory=list)


@dataclass
class _Code:
    lines: list[str] = field(default_factory=list)
    steps: list[_Step] = field(default_factory=list)
    testing: _Step | None = None


def is_early(made: ll.Instruction) -> bool:
    """Whether to run it before the region if that can be done. A division too may trap."""
    return made.opcode == "load" or (made.opcode in _DIVISIONS and made.operands[1].number <= 0)


def type_text(kind: ll.Type) -> str:
    if kind.kind not in ("int", "float", "pointer"):
        raise UnreachableError
    return {"int": f"i{kind.bits}", "float": kind.name, "pointer": "ptr"}[kind.kind]


class EarlyReads:
    """Writes the lines of a function whose parameters are `inputs`, under the caller's names."""

    def __init__(self, invariants: Invariants) -> None:
        self._invariants, self._region = invariants, invariants.region
        self._function = self._region.function
        self.inputs: dict[str, str] = {}  # each one's type
        self.reads: dict[Hashable, Read] = {}
        self.lines: list[str] = []
        self.variables: list[str] = []  # each the address of a number
        self._tried: set[Hashable] = set()
        self._count = 0
        self._loads: dict[Hashable, list[ll.Instruction]] = {}
        for made in self._region.instructions:
            if is_early(made) and (key := self._key(made)):
                self._loads.setdefault(key, []).append(made)

    def _key(self, made: ll.Instruction) -> Hashable:
        return self._invariants.key(ll.Value(made.type, "local", made.name))

    def fresh(self) -> str:
        self._count += 1
        return f"%.{self._count}"

    def variable(self) -> str:
        self.variables.append(self.fresh())
        return self.variables[-1]

    def for_each_value(
        self, made: ll.Instruction, value: ll.Value, visit: Callable[[str, list[str]], None]
    ) -> None:
        """Runs the lines that `visit` adds for each value that `value` has when `made` runs."""
        if self._may_move(value):
            raise UnreachableError
        code, end = _Code(), self.fresh()
        onward = self._enter(self._steps(self._function.home[made.name]), code, end)
        visit(self._compute(value, code), code.lines)
        self._leave(code, onward, end)
        self.lines += code.lines

    def value(self, value: ll.Value) -> str:
        """Of one that the region does not change."""
        code = _Code()
        text = self._compute(value, code)
        self.lines += code.lines
        return text

    def read(self, made: ll.Instruction) -> Read | None:
        """None if the load must stay where it is."""
        key = self._key(made)
        if key is not None and key not in self._tried:
            self._tried.add(key)
            for load in self._loads[key]:
                try:
                    self.reads[key] = self._read(load)
                except UnreachableError:
                    continue
                break
        return self.reads.get(key)

    def _read(self, load: ll.Instruction) -> Read:
        code = _Code()
        if load.opcode == "load" and self._may_move(load.operands[0]):
            raise UnreachableError
        if load.opcode != "load" or not self._is_valid(load):
            steps = self._steps(self._function.home[load.name])
            if load.type.kind == "float" and steps:
                raise UnreachableError  # no bound or address needs it
            self._enter(steps, code, GIVE_UP)
            self._leave(code, reached := self.fresh(), reached)
        if load.opcode != "load":
            self._test_divisor(load, code)
            value = self._copy(load, code)
            self.lines += code.lines
            return Read(load, "", value)
        address, value = self._compute(load.operands[0], code), self.fresh()
        kind = type_text(load.type)
        # The variable may have no value yet, if the region would not have read it.
        self.lines += [
            *code.lines,
            f"  {value}.read = load {kind}, ptr {address}, align {load.alignment}",
            f"  {value} = freeze {kind} {value}.read",
        ]
        return Read(load, address, value)

    def _may_move(self, place: ll.Value) -> bool:
        """Whether it depends on an integer that the region may store, by another name."""
        sources = [self._invariants.source(place)]
        for made in sources:
            found = map(self._invariants.source, made.operands if made else ())
            sources += [each for each in dict.fromkeys(found) if each not in sources]
        stores = (made for made in self._region.instructions if made.opcode == "store")
        return any(i and i.opcode == "load" and i.type.kind == "int" for i in sources) and any(
            made.operands[0].type.kind == "int" for made in stores
        )

    def _test_divisor(self, division: ll.Instruction, code: _Code) -> None:
        """Gives up on 0 and -1: by another name, the region may yet change what was read."""
        divisor, kind = self._compute(division.operands[1], code), type_text(division.type)
        label = self.fresh()
        code.lines += [
            f"  {label}.next = add {kind} {divisor}, 1",
            f"  {label}.safe = icmp ugt {kind} {label}.next, 1",
            f"  br i1 {label}.safe, label {label}, label {GIVE_UP}",
            f"{label[1:]}:",
        ]

    def _is_valid(self, load: ll.Instruction) -> bool:
        """Whether it reads a variable, or a member of one or of a C++ reference."""
        if not (found := self._invariants.member(load.operands[0])):
            return False
        base, end = found[0], found[1] + load.type.size
        if base.kind == "global":
            variable = self._invariants.variables.get(base.name)
            return bool(
                variable and "extern_weak" not in variable.words and end <= variable.type.size
            )
        made = self._function.definitions.get(base.name)
        if made and made.opcode == "alloca":
            return not made.operands and end <= made.pointee.size
        promises = re.findall(
            rf"dereferenceable\((\d+)\)[^,%]* (%{NAME})", self._function.body.header
        )
        return any(name == spelled(base.name) and end <= int(size) for size, name in promises)

    def _steps(self, label: str) -> list[_Step]:
        """The branches that decide whether the block runs, outermost first."""
        flow, steps = self._function.flow, []
        while label != self._region.header:
            above = flow.dominator[label]
            if not self._always_follows(label, above):
                ending, loop = self._function.parsed.blocks[above][-1], flow.innermost.get(above)
                if ending.opcode != "br" or flow.predecessors[label] != [above]:
                    raise UnreachableError
                tests = (
                    loop and loop.header == above and [x for x, _ in flow.exits(loop)] == [above]
                )
                steps.append(
                    _Step(ending.operands[0], ending.labels[0] == label, loop if tests else None)
                )
            label = above
        return steps[::-1]

    def _always_follows(self, label: str, earlier: str) -> bool:
        flow = self._function.flow
        around = {loop.header for loop in flow.loops if label in loop.blocks}
        seen, pending = {label, earlier}, [earlier]
        for each in pending:
            for target in flow.successors[each]:
                if target != label and (target in around or target not in self._region.blocks):
                    return False
                if target not in seen:
                    seen.add(target)
                    pending.append(target)
        return True

    def _enter(self, steps: list[_Step], code: _Code, otherwise: str) -> str:
        """Leaves the code where the steps lead, and gives the label that goes on from there."""
        lines = code.lines
        for step in steps:
            step.label, step.otherwise, code.testing = self.fresh(), otherwise, step
            name = step.label[1:]
            code.steps.append(step)
            if step.loop:
                lines += [f"  br label %{name}.enter", f"{name}.enter:", f"  br label %{name}.test"]
                lines.append(f"{name}.test:")
            targets = (step.label, otherwise)[:: 1 if step.holds else -1]
            condition = self._compute(step.condition, code)
            lines += [f"  br i1 {condition}, label {targets[0]}, label {targets[1]}", f"{name}:"]
            otherwise = f"%{name}.next" if step.loop else otherwise
        code.testing = None
        return otherwise

    def _leave(self, code: _Code, target: str, end: str) -> None:
        """Jumps to `target`, completes the loops, and starts the block `end`."""
        code.lines.append(f"  br label {target}")
        while code.steps:
            if code.steps[-1].loop:
                self._close(code.steps[-1], code)
            code.steps.pop()
        code.lines.append(f"{end[1:]}:")

    def _close(self, step: _Step, code: _Code) -> None:
        """Writes the counters that the tests have turned out to need."""
        assert step.loop
        name, lines, inside = step.label[1:], code.lines, step.loop.blocks
        lines.append(f"{name}.next:")
        code.testing = step
        for phi, text in step.phis:
            pairs = zip(phi.operands, phi.labels, strict=True)
            start, *later = sorted(pairs, key=lambda pair: pair[1] in inside)
            if len(later) != 1:
                raise UnreachableError
            first = _Code(steps=code.steps[:-1])
            values = self._compute(start[0], first), self._compute(later[0][0], code)
            place = lines.index(f"{name}.enter:") + 1
            lines[place:place] = first.lines
            incoming = f"[{values[0]}, %{name}.enter], [{values[1]}, %{name}.next]"
            lines.insert(
                lines.index(f"{name}.test:") + 1, f"  {text} = phi {type_text(phi.type)} {incoming}"
            )
        # If nothing else depends on the counters, the later turns would repeat the first.
        again = "true" if step.matters else "false"
        lines.append(f"  br i1 {again}, label %{name}.test, label {step.otherwise}")

    def _compute(self, value: ll.Value, code: _Code) -> str:
        made = self._invariants.source(value)
        if made is None:
            return self._given(value)
        if not made.name:
            return self._constant_address(made, code)
        if is_early(made):
            if read := self.read(made):
                return read.value
            raise UnreachableError
        if made.opcode == "phi":
            return self._counter(made, code)
        if made.opcode not in PURE and not callee(made).startswith(THREAD_LOCAL):
            raise UnreachableError
        return self._copy(made, code)

    def _copy(self, made: ll.Instruction, code: _Code) -> str:
        names = {v.name: self._compute(v, code) for v in made.operands if v.kind == "local"}
        names[made.name] = self.fresh()
        code.lines.append(substitute(split_attachments(self._function.line_of[made])[0], names.get))
        return names[made.name]

    def _given(self, value: ll.Value) -> str:
        if value.kind == "local" and value.name not in self._invariants.private:
            self.inputs[value.name] = type_text(value.type)
            return spelled(f"{value.name}.given")
        if value.kind == "global":
            return spelled(value.name, "@")
        if value.kind == "number" and value.type.kind == "int":
            return str(value.number)
        if value.kind == "zero":
            return "zeroinitializer"
        raise UnreachableError

    def _constant_address(self, made: ll.Instruction, code: _Code) -> str:
        if made.opcode != "getelementptr" or any(v.kind != "number" for v in made.operands[1:]):
            raise UnreachableError
        offset = made.pointee.offset_of(*(int(value.number) for value in made.operands[1:]))
        return f"getelementptr (i8, ptr {self._compute(made.operands[0], code)}, i64 {offset})"

    def _counter(self, phi: ll.Instruction, code: _Code) -> str:
        home = self._function.home[phi.name]
        step = next((s for s in code.steps if s.loop and s.loop.header == home), None)
        if step is None:
            raise UnreachableError
        step.matters |= step is not code.testing
        if phi not in dict(step.phis):
            step.phis.append((phi, self.fresh()))
        return dict(step.phis)[phi]
