"""Copy a region into a function of its inputs, for raising to read.

Each variable, member array and early read becomes a parameter. A result is stored through one more.
The copy returns true, and then what it finds where the early reads were made: those loads are never
run, but they put the addresses into raising's test for overlap.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

from polylift.frontend import llvm_syntax as ll
from polylift.frontend.nests.early_reads import EarlyReads, UnreachableError, is_early, type_text
from polylift.frontend.nests.invariants import Invariants, Table, callee
from polylift.frontend.nests.plain import LIFETIME, THREAD_LOCAL
from polylift.frontend.nests.regions import Region
from polylift.frontend.nests.rows import Spacing, measure
from polylift.frontend.nests.text import result_of

_I64 = ll.Type("int", bits=64)
# Computed again inside, so that raising sees how a row's length and a loop's bound are related.
_RECOMPUTED = frozenset({"add", "sub", "mul", "shl", "zext", "sext", "trunc"})
_MOST_RECOMPUTED = 64
_CONTRACTION = "llvm.fmuladd"


@dataclass(frozen=True)
class Outline:
    region: Region
    module: ll.Module  # the copy, and declarations of what it calls
    name: str
    early: EarlyReads  # the code that computes the arguments
    arguments: list[str]  # with their types
    slots: list[str]  # among those, where the results go


def outline(invariants: Invariants, name: str, has_fma: bool) -> Outline:
    try:
        return _Outliner(invariants, has_fma).run(name)
    except UnreachableError:
        raise invariants.region.refusal(
            "a struct or a vector enters or leaves it by value"
        ) from None


def _local(made: ll.Instruction) -> ll.Value:
    return ll.Value(made.type, "local", made.name)


class _Outliner:
    def __init__(self, invariants: Invariants, has_fma: bool) -> None:
        self._invariants, self._region, self._has_fma = invariants, invariants.region, has_fma
        self._function = self._region.function
        self._debug = self._function.listing.debug
        self._early = EarlyReads(invariants)
        self._module = ll.Module(metadata=self._function.listing.metadata)
        self._parameters: dict[Hashable, ll.Parameter] = {}
        self._arguments: list[str] = []
        self._entry: list[ll.Instruction] = []
        self._recomputed: set[str] = set()
        self._hints: set[str] = set()
        self._tables: dict[Table, Spacing] = {}

    def run(self, name: str) -> Outline:
        region, source = self._region, self._function.parsed
        for private in self._invariants.private:
            self._entry.append(self._function.definitions[private])
        blocks = {region.preheader: self._entry}
        for label in region.order:
            blocks[label] = [new for made in source.blocks[label] for new in self._copy(made)]
        ending = [new for made in region.exit_phis for new in self._copy(made)]
        slots = [self._store(made, ending) for made in region.results]
        result = self._finish(ending)
        self._entry.append(ll.Instruction("br", labels=[region.header]))
        blocks[region.exit] = ending
        parameters = list(self._parameters.values())
        self._module.functions[name] = ll.Function(
            name,
            result,
            parameters,
            [],
            "",
            self._function.body.debug,
            blocks,
            self._function.variables,
        )
        return Outline(region, self._module, name, self._early, self._arguments, slots)

    def _parameter(
        self, key: Hashable, kind: ll.Type, hint: str, argument: Callable[[], str]
    ) -> ll.Value:
        if key not in self._parameters:
            text = f"{type_text(kind)} {argument()}"
            stem = re.sub(r"\W|^(?=\d)", "_", hint, flags=re.ASCII)
            names = (f"{stem}_{k}" if k else stem for k in count())
            name = next(each for each in names if each not in self._hints)
            self._hints.add(name)
            self._parameters[key] = ll.Parameter(f"{name}.parameter", kind, None, 0)
            self._arguments.append(text)
        return ll.Value(kind, "local", self._parameters[key].name)

    def _hint(self, value: ll.Value) -> str:
        """As near as can be to what the source calls it."""
        if value.kind == "global":
            variable = self._invariants.variables.get(value.name)
            return (variable and self._debug.name(variable.debug)) or value.name
        record = self._function.variables.get(value.name)
        if record and (name := self._debug.name(record)) not in ("", "this"):
            return name
        made = value.expression or self._function.definitions.get(value.name)
        stem = "" if value.name.isdigit() else value.name.partition(".")[0].rstrip("0123456789")
        if made is None or not (made.opcode in ("load", "getelementptr") or callee(made)):
            return stem or "value"
        outer = self._hint(made.operands[-1 if callee(made) else 0])
        if stem == "_M_finish":  # of a std::vector
            return f"{outer}_end"
        if made.pointee.kind != "struct" or not stem or stem.startswith("_"):
            return "member" if outer == "this" and made.opcode == "load" else outer
        return stem if outer == "this" else f"{outer}_{stem}"

    def _operand(self, value: ll.Value) -> ll.Value:
        invariants, early = self._invariants, self._early
        made = invariants.source(value)
        if made and is_early(made) and (read := early.read(made)):
            hint = self._hint(_local(read.load))
            return self._parameter(invariants.key(value), made.type, hint, lambda: read.value)
        if made and made.opcode == "getelementptr" and (found := self._member(value)):
            return found
        if value.expression:
            operands = list(map(self._operand, value.expression.operands))
            return replace(value, expression=replace(value.expression, operands=operands))
        if value.kind == "local" and not made and self._recompute(value.name):
            return value
        given = value.kind == "global" or (value.kind == "local" and not made)
        if given or (made and callee(made).startswith(THREAD_LOCAL)):
            key = invariants.key(value)
            found = self._parameter(key, value.type, self._hint(value), lambda: early.value(value))
            return replace(found, alignment=value.alignment)
        return value

    def _member(self, value: ll.Value) -> ll.Value | None:
        """A member of a struct is an array of its own, with its own type and shape."""
        found = self._invariants.member(value)
        if not found or (key := self._invariants.key(found[0])) is None:
            return None
        base, offset = found
        if not offset:
            return replace(self._operand(base), alignment=value.alignment)

        def argument() -> str:
            start, name = self._early.value(base), self._early.fresh()
            self._early.lines.append(f"  {name} = getelementptr i8, ptr {start}, i64 {offset}")
            return name

        try:
            return self._parameter((key, offset), ll.POINTER, self._hint(value), argument)
        except UnreachableError:
            return None

    def _recompute(self, name: str) -> bool:
        """Whether the copy has its own version of a value from before the region."""
        if name in self._invariants.private or name in self._recomputed:
            return True
        made = self._function.definitions.get(name)
        if not made or made.opcode not in _RECOMPUTED or made.type.kind != "int":
            return False
        if self._function.home[name] in self._function.sealed:
            return False
        if len(self._recomputed) >= _MOST_RECOMPUTED:
            return False
        self._recomputed.add(name)
        self._entry.append(replace(made, operands=list(map(self._operand, made.operands))))
        return True

    def _copy(self, made: ll.Instruction) -> list[ll.Instruction]:
        name = callee(made)
        if name.startswith((LIFETIME, THREAD_LOCAL, "llvm.assume", "llvm.experimental.noalias")):
            return []
        if is_early(made) and self._early.read(made):
            return []
        if row := self._invariants.row(made):
            return self._row(made, *row)
        if made.opcode == "getelementptr" and (
            self._is_replaced(made) or self._only_finds_rows(made)
        ):
            return []
        operands = list(map(self._operand, made.operands[bool(name) :]))
        if name.startswith(_CONTRACTION) and not self._has_fma:
            # Clang would not have fused it for this function, though the copy may get more units.
            product = replace(
                made, opcode="fmul", name=f"{made.name}.product", operands=operands[:2]
            )
            return [product, replace(made, opcode="fadd", operands=[_local(product), operands[2]])]
        if name:
            inputs = [ll.Parameter("", value.type, None, 0) for value in operands]
            self._module.functions[name] = ll.Function(name, made.type, inputs, [], "", "")
        return [replace(made, operands=made.operands[: bool(name)] + operands)]

    def _row(self, made: ll.Instruction, table: Table, index: ll.Value) -> list[ll.Instruction]:
        if table not in self._tables:
            try:
                self._tables[table] = measure(self._invariants, self._early, table)
            except UnreachableError:
                raise self._region.refusal("the rows that this reads are not known", made) from None
        spacing, hint = self._tables[table], self._hint(table.base)
        origin = self._parameter((table, "origin"), ll.POINTER, hint, lambda: spacing.origin)
        pitch = self._parameter((table, "pitch"), _I64, f"{hint}_pitch", lambda: spacing.pitch)
        operands = [self._operand(index), pitch]
        start = ll.Instruction(
            "mul", f"{made.name}.start", _I64, operands, ["nsw"], debug=made.debug
        )
        element, operands = ll.Type("int", bits=8 * table.element_size), [origin, _local(start)]
        return [start, replace(made, opcode="getelementptr", pointee=element, operands=operands)]

    def _only_finds_rows(self, made: ll.Instruction) -> bool:
        uses = self._function.users.get(made.name, ())
        users = [self._region.defined.get(result_of(line)) for _, line in uses]
        return all(
            user
            and (
                self._invariants.row(user)
                or (user.opcode == made.opcode and self._only_finds_rows(user))
            )
            for user in users
        )

    def _is_replaced(self, made: ll.Instruction) -> bool:
        """Whether it chooses a member, which becomes a parameter only if something uses it."""
        found = self._invariants.member(_local(made))
        if not found or self._invariants.key(found[0]) is None:
            return False
        base = self._invariants.source(found[0])
        return base is None or (base.opcode == "load" and self._early.read(base) is not None)

    def _store(self, made: ll.Instruction, ending: list[ll.Instruction]) -> str:
        value = _local(made) if made in self._region.exit_phis else self._operand(_local(made))
        slot, hint = self._early.fresh(), self._hint(_local(made))
        type_text(value.type)
        if value.type.kind == "pointer" or value.type.bits % 8:
            opcode, kind = ("ptrtoint", _I64) if value.type.kind == "pointer" else ("zext", _I64)
            ending.append(ll.Instruction(opcode, f"{made.name}.number", kind, [value]))
            value = _local(ending[-1])
        address = self._parameter(slot, ll.POINTER, f"{hint}_result", lambda: slot)
        place = self._function.parsed.blocks[self._region.loops[-1].header][-1].debug
        ending.append(
            ll.Instruction(
                "store", operands=[value, address], alignment=value.type.size, debug=place
            )
        )
        return slot

    def _finish(self, ending: list[ll.Instruction]) -> ll.Type:
        values = [ll.Value(ll.BOOLEAN, "number", number=1)]

        def load(address: ll.Value, kind: ll.Type) -> None:
            name = f"{address.name}.again"
            ending.append(ll.Instruction("load", name, kind, [address], alignment=kind.size))
            values.append(_local(ending[-1]))

        for read in [each for each in self._early.reads.values() if each.address]:
            hint, given = f"{self._hint(_local(read.load))}_address", partial(str, read.address)
            load(
                self._parameter(read, ll.POINTER, hint, given),
                ll.Type("int", bits=8 * read.load.type.size),
            )
        for table, spacing in self._tables.items():
            hint = self._hint(table.base)
            first = self._parameter(
                (table, "first"), ll.POINTER, f"{hint}_rows", partial(str, spacing.first_entry)
            )
            distance = self._parameter(
                (table, "last"), _I64, f"{hint}_last", partial(str, spacing.last_entry)
            )
            last = ll.Instruction(
                "getelementptr", f"{first.name}.last", ll.POINTER, [first, distance], pointee=_I64
            )
            ending.append(last)
            load(first, _I64)
            load(_local(last), _I64)
        result = ll.Type("struct", members=tuple(value.type for value in values))
        ending.append(
            ll.Instruction("ret", operands=[ll.Value(result, "aggregate", parts=tuple(values))])
        )
        return result
