"""Bound a region's iterations from above, roughly, so that tiny loops skip the dearer tests."""

from __future__ import annotations

from collections.abc import Sequence

from polylift.frontend import llvm_syntax as ll
from polylift.frontend.nests.early_reads import GIVE_UP, EarlyReads, UnreachableError, type_text
from polylift.frontend.nests.flow import Loop
from polylift.frontend.nests.invariants import Invariants


def _ends(invariants: Invariants, loop: Loop) -> tuple[ll.Value, ll.Value] | None:
    """Where the loop's counter starts and stops, if the region changes neither."""
    function = invariants.region.function
    ending = function.parsed.blocks[loop.header][-1]
    test = invariants.source(ending.operands[0]) if ending.operands else None
    if not test or test.opcode != "icmp" or loop.blocks.issuperset(ending.labels):
        return None
    for counter, stop in (test.operands, test.operands[::-1]):
        made = invariants.source(counter)
        if made and made.opcode in ("sext", "zext"):
            made = invariants.source(made.operands[0])
        if made and made.opcode == "phi" and function.home[made.name] == loop.header:
            pairs = zip(made.operands, made.labels, strict=True)
            start = next(value for value, label in pairs if label not in loop.blocks)
            if invariants.key(start) and invariants.key(stop):
                return start, stop
    return None


def may_reach(invariants: Invariants, least: int) -> bool:
    """False if constant bounds keep the region under that many iterations."""

    def iterations(loops: Sequence[Loop]) -> float:
        total = 0.0
        for loop in loops:
            ends = _ends(invariants, loop)
            known = ends and all(end.kind == "number" for end in ends)
            turns = abs(ends[1].number - ends[0].number) + 1 if ends and known else least
            total += turns * (iterations(loop.children) or 1)
        return total

    return iterations(invariants.region.loops) >= least


def size_test(invariants: Invariants, early: EarlyReads, least: int) -> list[str]:
    """Lines that give up if the region has fewer iterations than that."""
    lines: list[str] = []

    def let(text: str) -> str:
        lines.append(f"  {(name := early.fresh())} = {text}")
        return name

    def capped(value: str) -> str:
        return let(f"select i1 {let(f'icmp ult i64 {value}, {least}')}, i64 {value}, i64 {least}")

    def number(value: ll.Value) -> str:
        text = let(f"freeze {type_text(value.type)} {early.value(value)}")
        if value.type.kind == "pointer" or value.type.bits != 64:
            cast = (
                "sext" if value.type.bits < 64 else "trunc" if value.type.bits > 64 else "ptrtoint"
            )
            return let(f"{cast} {type_text(value.type)} {text} to i64")
        return text

    def turns(loop: Loop) -> str:
        try:
            start, stop = map(number, _ends(invariants, loop) or ())
        except (ValueError, UnreachableError):
            return str(least)
        up, down = let(f"sub i64 {stop}, {start}"), let(f"sub i64 {start}, {stop}")
        distance = let(f"select i1 {let(f'icmp slt i64 {up}, 0')}, i64 {down}, i64 {up}")
        return let(f"add i64 {capped(distance)}, 1")

    def iterations(loops: Sequence[Loop]) -> str:
        total = "0"
        for loop in loops:
            inner = iterations(loop.children) if loop.children else "1"
            total = let(f"add i64 {total}, {capped(let(f'mul i64 {turns(loop)}, {inner}'))}")
        return total

    large = let(f"icmp uge i64 {iterations(invariants.region.loops)}, {least}")
    return [*lines, f"  br i1 {large}, label %large, label {GIVE_UP}", "large:"]
