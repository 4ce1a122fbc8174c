"""Treat a table of pointers to rows as one array, if at run time the rows are evenly spaced.

    a[i][j]      ->      origin[i * pitch + j]

That is so when they are cut from one block, and usually when they are allocated one after another,
as those of a `std::vector<std::vector<T>>` are. Every entry that the region can read is checked.
"""

from __future__ import annotations

from dataclasses import dataclass

from polylift.frontend.nests.early_reads import GIVE_UP, EarlyReads
from polylift.frontend.nests.invariants import Invariants, Table

_LARGEST = 2**62


@dataclass(frozen=True)
class Spacing:
    """Values of the function that `EarlyReads` writes."""

    origin: str  # where row 0 would be
    pitch: str  # in elements
    first_entry: str  # the address of the first that is read
    last_entry: str  # how many pointers further on the last one is


def measure(invariants: Invariants, early: EarlyReads, table: Table) -> Spacing:
    """Adds the code that gives up unless the rows are evenly spaced. Raises UnreachableError."""
    start, least, greatest = early.value(table.base), early.variable(), early.variable()

    def let(text: str, lines: list[str] = early.lines) -> str:
        lines.append(f"  {(name := early.fresh())} = {text}")
        return name

    def require(condition: str) -> str:
        label = early.fresh()
        early.lines += [f"  br i1 {condition}, label {label}, label {GIVE_UP}", f"{label[1:]}:"]
        return label

    def entry(index: str) -> str:
        offset = let(f"add i64 {let(f'mul i64 {index}, {table.stride}')}, {table.offset}")
        return let(f"getelementptr i8, ptr {start}, i64 {offset}")

    def row(index: str) -> str:
        pointer = let(f"freeze ptr {let(f'load ptr, ptr {entry(index)}, align 8')}")
        return let(f"ptrtoint ptr {pointer} to i64")

    def note(index: str, lines: list[str]) -> None:
        for slot, test in ((least, "slt"), (greatest, "sgt")):
            old = let(f"load i64, ptr {slot}", lines)
            further = let(f"icmp {test} i64 {index}, {old}", lines)
            new = let(f"select i1 {further}, i64 {index}, i64 {old}", lines)
            lines.append(f"  store i64 {new}, ptr {slot}")

    early.lines += [
        f"  store i64 {_LARGEST}, ptr {least}",
        f"  store i64 {-_LARGEST}, ptr {greatest}",
    ]
    for load in invariants.region.instructions:
        if (found := invariants.row(load)) and found[0] == table:
            early.for_each_value(load, found[1], note)
    low, high = let(f"load i64, ptr {least}"), let(f"load i64, ptr {greatest}")
    require(let(f"icmp slt i64 {low}, {high}"))
    first, gaps = row(low), let(f"sub i64 {high}, {low}")
    pitch = let(f"sdiv i64 {let(f'sub i64 {row(high)}, {first}')}, {gaps}")
    origin = let(f"sub i64 {first}, {let(f'mul i64 {low}, {pitch}')}")
    require(let(f"icmp sgt i64 {pitch}, 0"))
    before = require(let(f"icmp eq i64 {let(f'urem i64 {pitch}, {table.element_size}')}, 0"))

    head, index, following, end = (early.fresh() for _ in range(4))
    early.lines += [f"  br label {head}", f"{head[1:]}:"]
    place = len(early.lines)
    expected = let(f"add i64 {origin}, {let(f'mul i64 {index}, {pitch}')}")
    latch = require(let(f"icmp eq i64 {row(index)}, {expected}"))
    early.lines.insert(place, f"  {index} = phi i64 [{low}, {before}], [{following}, {latch}]")
    early.lines.append(f"  {following} = add i64 {index}, 1")
    more = let(f"icmp slt i64 {index}, {high}")
    early.lines += [f"  br i1 {more}, label {head}, label {end}", f"{end[1:]}:"]
    return Spacing(
        let(f"inttoptr i64 {origin} to ptr"),
        let(f"udiv i64 {pitch}, {table.element_size}"),
        entry(low),
        let(f"mul i64 {gaps}, {table.stride // 8}"),
    )
