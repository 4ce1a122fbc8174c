"""Say which values a region does not change, and which array each of its addresses lies in.

A load counts as unchanged if its address is, and the region stores nothing through the same array.
That other arrays do not overlap it is tested at run time.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from polylift.frontend import llvm_syntax as ll
from polylift.frontend.nests.plain import LIFETIME, PURE, THREAD_LOCAL, TRANSFERS
from polylift.frontend.nests.regions import Region


@dataclass(frozen=True)
class Array:
    """A pointer, or a member of the struct that it points to."""

    key: Hashable
    offset: int
    base: ll.Value = field(compare=False)


@dataclass(frozen=True)
class Table:
    """Pointers to rows, `stride` bytes apart, from `offset` bytes after `base` on."""

    key: Hashable
    stride: int
    offset: int
    element_size: int
    base: ll.Value = field(compare=False)


def callee(made: ll.Instruction) -> str:
    return made.operands[0].name if made.opcode == "call" else ""


def address_of(made: ll.Instruction) -> list[ll.Value]:
    """What the instruction accesses; the address that it writes comes first."""
    if callee(made).startswith(TRANSFERS):
        return [value for value in made.operands[1:3] if value.type.kind == "pointer"]
    return made.operands[-1:] if made.opcode in ("load", "store") else []


def _member_starts(kind: ll.Type) -> Iterator[int]:
    for start, member in zip(kind.offsets, kind.members, strict=False):
        yield start
        if member.kind == "struct":
            yield from (start + inner for inner in _member_starts(member))


class Invariants:
    def __init__(self, region: Region, variables: dict[str, ll.Global]) -> None:
        self.region, self.variables = region, variables
        starts = (i for i in region.instructions if callee(i).startswith(LIFETIME))
        self.private = dict.fromkeys(made.operands[-1].name for made in starts)  # local arrays
        self._keys: dict[str, Hashable] = {}
        self._written: set[Array | None] = set()
        self._rows: dict[ll.Instruction, tuple[Table, ll.Value]] = {}
        if any(loop.children for loop in region.loops):
            self._rows = self._find_rows()
            self._keys.clear()
        writes = (i for i in region.instructions if i.opcode != "load" and address_of(i))
        self._written = {self.array(address_of(made)[0]) for made in writes}
        self._keys.clear()
        rows = self._rows.items()
        self._rows = {
            i: row for i, row in rows if self.array(row[0].base) not in {None, *self._written}
        }
        self._keys.clear()

    def source(self, value: ll.Value) -> ll.Instruction | None:
        """What computes the value, if the region does."""
        return self.region.defined.get(value.name) if value.kind == "local" else value.expression

    def key(self, value: ll.Value) -> Hashable:
        """Equal for equal values, or None if the value may change in the region."""
        made = self.source(value)
        if made is None:
            private = value.kind == "local" and value.name in self.private
            parts = tuple(map(self.key, value.parts))
            return None if private else (value.kind, value.name, repr(value.number), parts)
        if not made.name:
            return self._key(made)
        if made.name not in self._keys:
            self._keys[made.name] = self._key(made)
        return self._keys[made.name]

    def _key(self, made: ll.Instruction) -> Hashable:
        if made.opcode == "load":
            array = self.array(made.operands[0])
            if (
                made.type.is_aggregate
                or made in self._rows
                or array is None
                or array in self._written
            ):
                return None
        elif made.opcode not in PURE and not callee(made).startswith(THREAD_LOCAL):
            return None
        operands = tuple(map(self.key, made.operands))
        if None in operands:
            return None
        kind, pointee = (made.type.kind, made.type.bits), made.pointee
        return made.opcode, *made.words, kind, pointee.size, _shape(pointee), operands

    def member(self, value: ll.Value) -> tuple[ll.Value, int] | None:
        """If the address is only a choice of members, the pointer before that and the offset."""
        made = self.source(value)
        if made is None or made.opcode != "getelementptr":
            return value, 0
        base, *indices = made.operands
        if any(index.kind != "number" for index in indices) or not (found := self.member(base)):
            return None
        first, *rest = (int(index.number) for index in indices)
        if base.kind == "global" and not rest:  # LLVM has folded the choice into an offset
            variable, offset = self.variables.get(base.name), first * made.pointee.size
            whole = variable and variable.type.kind == "struct" and not variable.type.packed
            return (
                (base, offset)
                if variable and whole and offset in _member_starts(variable.type)
                else None
            )
        kind, offset = made.pointee, found[1]
        for position in rest:
            if kind.kind != "struct":
                return None
            start, kind = kind.part(position)
            offset += start
        return None if first or not rest else (found[0], offset)

    def array(self, address: ll.Value) -> Array | None:
        """None if it may be another in each iteration."""
        seen = set()
        while (made := self.source(address)) and made not in seen:
            seen.add(made)
            if made.opcode == "phi":
                homes = self.region.function.flow.innermost
                loop = homes.get(self.region.function.home[made.name])
                outer = (
                    v
                    for v, p in zip(made.operands, made.labels, strict=True)
                    if not loop or p not in loop.blocks
                )
                address = next(outer, made.operands[0])
            elif made.opcode == "getelementptr" and not self._is_fixed_member(address):
                address = made.operands[0]
            else:
                break
        if made and (found := self.row(made)):
            return Array(found[0], 0, found[0].base)
        base, offset = self.member(address) or (address, 0)
        return None if (key := self.key(base)) is None else Array(key, offset, base)

    def row(self, made: ll.Instruction) -> tuple[Table, ll.Value] | None:
        """If it loads a row's address from a table that does not change: that, and the index."""
        return self._rows.get(made)

    def _find_rows(self) -> dict[ll.Instruction, tuple[Table, ll.Value]]:
        """A table is known by an entry that varies, and whose row has a subscript that varies."""
        sizes, subscripted = {}, set()
        for made in self.region.instructions:
            if made.opcode == "getelementptr" and made.pointee.kind in ("int", "float"):
                sizes[made.operands[0].name] = made.pointee.size
                subscripted.update([made.operands[0].name] * (not self.key(made.operands[1])))
            elif made.opcode in ("load", "store") and made.type.kind != "pointer":
                moved = made.type if made.opcode == "load" else made.operands[0].type
                sizes.setdefault(made.operands[-1].name, moved.size)
        loads = (i for i in self.region.instructions if i.opcode == "load" and i.name in sizes)
        entries = {i: self._entry(i.operands[0]) for i in loads if i.alignment >= 8}
        tables, found = {}, {}
        for made, (base, index, stride, offset) in entries.items():
            varies = made.name in subscripted and not self.key(index)
            if varies and (key := self.key(base)) and stride and not stride % 8:
                tables[key, offset] = Table(key, stride, offset, sizes[made.name], base)
        for made, (base, index, stride, offset) in entries.items():
            table = tables.get((self.key(base), offset))
            if table and stride in (0, table.stride) and index.type.bits == 64:
                found[made] = table, index
        return found

    def _entry(self, address: ll.Value) -> tuple[ll.Value, ll.Value, int, int]:
        """The address as a base, an index, its stride (0 if there is no index) and an offset."""
        step = self.source(address)
        if step and step.opcode == "getelementptr":
            base, *indices = step.operands
            if len(indices) == 1:
                return base, indices[0], step.pointee.size, 0
            if indices[0].kind == "number" and not indices[0].number and len(indices) == 2:
                if step.pointee.kind == "array":
                    return base, indices[1], step.pointee.members[0].size, 0
                if step.pointee.kind == "struct":
                    base, index, stride, offset = self._entry(base)
                    return (
                        base,
                        index,
                        stride,
                        offset + step.pointee.offsets[int(indices[1].number)],
                    )
        return address, ll.Value(ll.Type("int", bits=64), "number"), 0, 0

    def _is_fixed_member(self, address: ll.Value) -> bool:
        found = self.member(address)
        return found is not None and self.key(found[0]) is not None


def _shape(kind: ll.Type) -> Hashable:
    """What an index into the type means."""
    if kind.kind == "struct":
        return kind.offsets, tuple(map(_shape, kind.members))
    return (kind.members[0].size, _shape(kind.members[0])) if kind.is_aggregate else ()
