"""Turn away the loops that are plainly not affine, or plainly not worth the optimiser's time.

Most loops of an ordinary program are one or the other, and finding that out by raising them would
take far longer than compiling the program.
"""

from __future__ import annotations

from collections.abc import Iterator

from polylift.frontend import llvm_syntax as ll
from polylift.frontend.nests.flow import Loop
from polylift.frontend.nests.invariants import Invariants, address_of, callee
from polylift.frontend.nests.plain import TRANSFERS

_LONGEST_COPY = 256  # bytes
_STEPPING = frozenset({"add", "sub", "getelementptr", "sext", "zext", "trunc"})
_MOVING = frozenset({"load", "store", "sext", "zext", "trunc", "bitcast", "phi", "getelementptr"})
_BITWISE = frozenset({"xor", "or"})
_ORDERED = "; sums of floating point keep their order without -fassociative-math"


def check_affine(invariants: Invariants) -> None:
    """Raises NotANestError."""
    region = invariants.region
    for name in invariants.private:
        made = region.function.definitions.get(name)
        if not made or made.opcode != "alloca" or region.is_used_outside(name):
            raise region.refusal("a local array outlives the loop that it is declared in")
    seen: set[ll.Instruction] = set()
    for loop in (inner for outer in region.loops for inner in outer.walk()):
        for label, _ in region.function.flow.exits(loop):
            ending = region.function.parsed.blocks[label][-1]
            if _is_irregular(invariants, ending.operands[0], seen):
                raise region.refusal("the end of this loop is not known when it starts", ending)
    for made in region.instructions:
        if callee(made).startswith(TRANSFERS):
            size = made.operands[3]
            if size.kind != "number" or size.number > _LONGEST_COPY:
                raise region.refusal("this copies or fills a whole array", made)
        if any(_is_irregular(invariants, address, seen) for address in address_of(made)):
            raise region.refusal("this address is not an affine subscript", made)


def _sources(
    invariants: Invariants, value: ll.Value, seen: set[ll.Instruction]
) -> Iterator[ll.Instruction]:
    """The instructions, not yet seen, that make the value vary."""
    pending = [value]
    for each in pending:
        made = invariants.source(each)
        if made and made not in seen and invariants.key(each) is None:
            seen.add(made)
            yield made
            pending += made.operands


def _is_irregular(invariants: Invariants, value: ll.Value, seen: set[ll.Instruction]) -> bool:
    return any(
        made.opcode == "load"
        or made.type.kind == "float"
        or (made.opcode in _BITWISE and made.type.bits > 1 and "disjoint" not in made.words)
        or (_loop_of(invariants, made) and not _is_counter(invariants, made))
        for made in _sources(invariants, value, seen)
    )


def _loop_of(invariants: Invariants, made: ll.Instruction) -> Loop | None:
    """The loop that carries the value, if it is a phi of a header."""
    function = invariants.region.function
    home = function.home[made.name] if made.opcode == "phi" else ""
    loop = function.flow.innermost.get(home)
    return loop if loop and loop.header == home else None


def _is_counter(invariants: Invariants, phi: ll.Instruction) -> bool:
    """Whether each turn only adds to it, directly or in inner loops."""
    loop = _loop_of(invariants, phi)
    assert loop
    pending = [v for v, label in zip(phi.operands, phi.labels, strict=True) if label in loop.blocks]
    seen, returns = set[ll.Instruction](), False
    for value in pending:
        made = invariants.source(value)
        returns |= made is phi
        if not made or made is phi or made in seen or invariants.key(value) is not None:
            continue
        seen.add(made)
        inner = _loop_of(invariants, made)
        if inner and inner is not loop and inner.header in loop.blocks:
            pending += made.operands
        elif made.opcode in _STEPPING or (made.opcode == "phi" and len(made.operands) == 1):
            pending += made.operands[: 1 if made.opcode in ("sub", "getelementptr") else 2]
        elif made.opcode in ("phi", "select") and (inner is loop or not inner):
            return False
    return returns


def why_no_gain(invariants: Invariants, threads: bool, reassociate: bool) -> str:
    """Why loops that hold no other loop can gain neither from fusion nor from threads, if so."""
    region = invariants.region
    if any(loop.children for loop in region.loops):
        return ""
    if not (threads or region.loops[1:]):
        return "a single loop on one thread is left to clang's vectoriser"
    is_real = any(i.type.kind == "float" and i.opcode not in _MOVING for i in region.instructions)
    if not is_real and region.loops[0].parent:
        return "an inner loop over integers is left to clang's vectoriser"
    if not is_real and not _computes(invariants):
        return "it only fills or copies"
    if not threads and not _shares_an_array(invariants):
        return "these loops have no array in common"
    if not region.loops[1:] and _is_recurrence(invariants, reassociate):
        return "each turn needs the result of the one before" + _ORDERED * is_real
    return ""


def _computes(invariants: Invariants) -> bool:
    """Whether any arithmetic is done on what is read."""
    instructions = invariants.region.instructions
    read = {
        i.name for i in instructions if i.opcode == "load" and invariants.key(i.operands[0]) is None
    }
    for made in instructions:
        if any(value.kind == "local" and value.name in read for value in made.operands):
            if made.opcode not in _MOVING:
                return True
            read.add(made.name)
    return False


def _shares_an_array(invariants: Invariants) -> bool:
    blocks, arrays = invariants.region.function.parsed.blocks, []
    for loop in invariants.region.loops:
        addresses = (a for label in loop.blocks for i in blocks[label] for a in address_of(i))
        arrays += {invariants.array(a) for a in addresses if invariants.key(a) is None}
    return len(set(arrays)) < len(arrays)


def _is_recurrence(invariants: Invariants, reassociate: bool) -> bool:
    """Whether the loop stores nothing, and only carries values that no reduction could."""
    instructions = invariants.region.instructions
    if any(made.opcode != "load" and address_of(made) for made in instructions):
        return False
    carried = [i for i in instructions if _loop_of(invariants, i)]
    for phi in carried:
        uses = [
            i
            for i in instructions
            if any(v.kind == "local" and v.name == phi.name for v in i.operands)
        ]
        kinds = {each.opcode for each in uses}
        if kinds & {"fadd", "fsub", "fmul"} or any("fmuladd" in callee(each) for each in uses):
            if not reassociate:
                return True
        elif kinds & {"shl", "lshr", "ashr"} and not _is_counter(invariants, phi):
            return True
    return False
