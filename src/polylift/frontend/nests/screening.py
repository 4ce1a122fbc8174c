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
            if row := invariants.row(made):
                pending.append(row[1])
                continue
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
    if region.loops[1:] or any(map(_is_costly, region.instructions)):
        return ""
    return _recurrence(invariants, reassociate)


def _is_costly(made: ll.Instruction) -> bool:
    """Worth splitting off a recurrence."""
    return made.opcode == "fdiv" or "sqrt" in callee(made)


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
    blocks, arrays = invariants.region.function.parsed.blocks, list[object]()
    for loop in invariants.region.loops:
        addresses = (a for label in loop.blocks for i in blocks[label] for a in address_of(i))
        arrays += {invariants.array(a) for a in addresses if invariants.key(a) is None}
    return len(set(arrays)) < len(arrays)


def _recurrence(invariants: Invariants, reassociate: bool) -> str:
    """Why the turns of a single loop must run in order, if that is plain."""
    instructions = invariants.region.instructions
    users: dict[str, list[ll.Instruction]] = {}
    for made in instructions:
        for name in {value.name for value in made.operands if value.kind == "local"}:
            users.setdefault(name, []).append(made)
    stores = [i for i in instructions if i.opcode == "store"]
    carriers = [made for made in stores if invariants.key(made.operands[1])]
    phis = [made for made in instructions if _loop_of(invariants, made)]
    for carrier in carriers + [phi for phi in phis if not _is_running_index(invariants, phi)]:
        for update in filter(None, map(invariants.source, carrier.operands)):
            if update.opcode in _MOVING:
                continue
            if users.get(update.name) != [carrier]:
                return "each turn uses a value that the one before has changed"
            is_sum = update.opcode in ("fadd", "fsub", "fmul") or "fmuladd" in callee(update)
            if is_sum and not reassociate and len(stores) == len(carriers):
                return "a sum of floating point keeps its order without -fassociative-math"
    return ""


def _is_running_index(invariants: Invariants, phi: ll.Instruction) -> bool:
    return not _is_irregular(invariants, ll.Value(phi.type, "local", phi.name), set())
