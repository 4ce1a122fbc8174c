"""How the threads of a kernel depend on each other, beyond plain barriers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from xdsl.dialects import arith, llvm, scf
from xdsl.ir import Operation, SSAValue

from polylift.analysis import effects
from polylift.analysis.uniformity import UNIFORM, Shape, Shapes, across_block
from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir.structure import (
    LOOPS,
    blocks,
    blocks_around,
    body,
    contains,
    defined_inside,
    definer,
    functions,
    made_by,
    parallel_bounds,
    parent,
    terminator,
    walk,
)

WARP_SIZE = 32
POLLS = (ops.Atomic, ops.VolatileLoad)
SYNCHRONISING = (ops.Barrier, ops.Warp, ops.Fence, ops.VolatileStore, *POLLS)


def inputs_within(values: list[SSAValue], region: Operation) -> set[Operation]:
    """The ops of `region` that the values may depend on, by data or by control."""
    found: set[Operation] = set()
    pending = list(values)
    for value in pending:
        op = definer(value)
        if op not in found and contains(region, op):
            found.add(op)
            pending += op.operands
            pending += [v for block in blocks(op) for v in terminator(block).operands]
    return found


def polls(loop: Operation) -> list[Operation]:
    """The reads of what other threads may change that decide whether a `while` loop goes on."""
    inner = walk(loop)
    stores = [op for op in inner if type(op) is llvm.StoreOp]
    # A loop that does nothing but read and pass a fence can only be waiting.
    idles = not stores and any(type(op) is ops.Fence for op in inner)
    kinds = (*POLLS, llvm.LoadOp) if idles else POLLS
    if not (reads := [op for op in inner if type(op) in kinds]):
        return []
    found: set[Operation] = set()
    before, after = blocks(loop)
    pending, seen = [terminator(before).operands[0]], set[SSAValue]()
    for value in pending:
        if value in seen or not defined_inside(value, loop):
            continue
        seen.add(value)
        op = definer(value)
        found.add(op)
        if value in before.args:
            pending.append(terminator(after).operands[before.args.index(value)])
        elif value in after.args:
            pending.append(terminator(before).operands[1 + after.args.index(value)])
        elif type(op) is scf.IfOp:
            position = list[SSAValue](op.results).index(value)
            pending += [op.operands[0], *(terminator(b).operands[position] for b in blocks(op))]
        else:
            pending += op.operands
            pending += [v for block in blocks(op) for v in terminator(block).operands]
            pending += _relayed(op, stores) if type(op) is llvm.LoadOp else ()
    return [op for op in reads if op in found]


def _relayed(load: Operation, stores: Sequence[Operation]) -> list[SSAValue]:
    """What these stores may pass to the load through local or shared memory."""
    own = {root for root in effects.roots(load.operands[0]) if root.kind in ("private", "shared")}
    return [op.operands[0] for op in stores if own and own & effects.roots(op.operands[1])]


def waiting_loops(root: Operation) -> list[tuple[Operation, Operation]]:
    """Each loop that may wait for another thread, with the read that it waits on."""
    return [
        (loop, poll)
        for loop in walk(root)
        if type(loop) is scf.WhileOp and not effects.has_barrier(loop)
        for poll in polls(loop)
        if not _makes_progress(root, loop, poll)
    ]


def _makes_progress(root: Operation, loop: Operation, poll: Operation) -> bool:
    kind, place = at.get_text(poll, "kind"), poll.operands[0]
    retries = [
        op
        for op in walk(loop)
        if at.get_text(op, "kind") == "cas" and op.operands[0] is place
        if _expects_last_seen(loop, op)
    ]
    if retries:
        return all(op in retries or type(op) is ops.VolatileLoad for op in polls(loop))
    # A work queue or a probe sequence: each turn is a new try, and no one undoes an earlier one.
    draws = kind == "add" and bool(at.integer_value(poll.operands[1]))
    probes = kind == "cas" and defined_inside(place, loop)
    return (draws or probes) and not any(
        _writes(op)
        and effects.roots(place) & effects.roots(op.operands[type(op) is not ops.Atomic])
        for op in walk(root)
        if at.get_text(op, "kind") != kind
        or (op.operands[1] is not poll.operands[1] if draws else op.operands[1] is poll.operands[2])
    )


def _writes(op: Operation) -> bool:
    return type(op) in (ops.Atomic, ops.VolatileStore, llvm.StoreOp)


def _expects_last_seen(loop: Operation, cas: Operation) -> bool:
    """The lock-free idiom: it fails only when another thread has just succeeded.

    A loop that has another way to go on than that failure may be waiting all the same.
    """
    expected = cas.operands[2]
    cast = made_by(expected, arith.BitcastOp)
    source = definer(cast.operands[0] if cast else expected)
    reloads = source is not cas and effects.address(source) is cas.operands[0]
    if not contains(loop, source) or not (reloads or cas in inputs_within([expected], loop)):
        return False
    compared = {use.operation for use in cas.results[0].uses if use.operation.name == "arith.cmpi"}
    again = terminator(body(loop)).operands[0]
    path: dict[SSAValue, bool] = {}
    for branch in reversed(list(_branches_around(cas, loop))):
        taken = body(branch).find_ancestor_op_in_block(cas) is not None
        if _truth(again, path | {branch.operands[0]: not taken}) is not False:
            return False
        path[branch.operands[0]] = taken
    return any(expected in op.operands for op in compared)


def _branches_around(op: Operation, loop: Operation) -> Iterable[Operation]:
    while (op := parent(op)) is not loop:
        if type(op) is scf.IfOp:
            yield op


def _truth(value: SSAValue, facts: dict[SSAValue, bool]) -> bool | None:
    """What a condition comes to, if the facts settle it."""
    known, op = at.integer_value(value), definer(value)
    if known is not None or value in facts:
        return facts.get(value, bool(known))
    if type(op) is arith.CmpiOp:
        for fact, holds in facts.items():
            twin = made_by(fact, arith.CmpiOp)
            opposite = twin and at.predicate(twin) == at.NEGATED[at.predicate(op)]
            if twin and opposite and twin.operands == op.operands:
                return not holds
    elif type(op) in (arith.AndIOp, arith.OrIOp, arith.XOrIOp):
        x, y = (_truth(operand, facts) for operand in op.operands)
        if type(op) is not arith.XOrIOp and (decisive := type(op) is arith.OrIOp) in (x, y):
            return decisive
        if x is not None and y is not None:
            return x != y if type(op) is arith.XOrIOp else x
    elif type(op) in (scf.IfOp, arith.SelectOp):
        i, test = list[SSAValue](op.results).index(value), _truth(op.operands[0], facts)
        sides = [terminator(block).operands[i] for block in blocks(op)] or op.operands[1:]
        found = {_truth(side, facts) for side in (sides if test is None else [sides[not test]])}
        return found.pop() if len(found) == 1 else None
    return None


def callees(kernel: Operation) -> tuple[list[Operation], bool]:
    """The functions that a kernel may call, and whether some are defined in another file."""
    module = kernel.parent_op()
    assert module is not None
    defined = {
        symbols.name_of(f): f for f in functions(module) if symbols.KERNEL not in f.attributes
    }
    shared = any(at.get_text(f, symbols.LINKAGE) != "internal" for f in [kernel, *defined.values()])
    reached, unknown = [kernel], False
    for function in reached:
        for call in filter(symbols.is_device_call, walk(function)):
            name = at.get_text(call, "callee")
            unknown |= name not in defined if name else shared
            targets = [defined[name]] if name in defined else [] if name else defined.values()
            reached += [target for target in targets if target not in reached]
    return reached[1:], unknown


class _WarpShapes(Shapes):
    """Takes a thread's index not to be negative, so that a signed `i / 32` is its warp's number."""

    def _within_aligned_run(self, op: Operation, shapes: Sequence[Shape]) -> Shape:
        divisor = at.integer_value(op.operands[1]) if type(op) is arith.DivSIOp else None
        if divisor and divisor % WARP_SIZE == 0 and shapes[0] == Shape(1, WARP_SIZE):
            return UNIFORM
        return super()._within_aligned_run(op, shapes)


def across_warp(threads: Operation) -> Shapes:
    """Which values are the same for all of a warp, if the block's rows are whole warps."""
    x, *others = body(threads).args
    seeds: dict[SSAValue, Shape] = {x: Shape(1, WARP_SIZE), **dict.fromkeys(others, UNIFORM)}
    seeds[parallel_bounds(threads)[1][0]] = Shape(0, WARP_SIZE)
    return _WarpShapes(body(threads), seeds, WARP_SIZE)


def needs_own_pace(threads: Operation) -> tuple[Operation, str] | None:
    """What goes wrong if the threads take the sides of each branch in turn, and why."""
    if branch := _split_collective(threads):
        return branch, "threads may synchronise with others on the opposite side of this branch"
    if store := _late_write(threads):
        return store, "threads may make this store and return while others wait at a barrier"
    return None


def _split_collective(threads: Operation) -> Operation | None:
    """A branch that threads may take differently, with a barrier or warp op on both sides.

    Such ops may pair up across the branch, which code that runs one side first cannot do.
    """
    # Blocks whose rows are not whole warps are the business of `needs_whole_rows`.
    barriers = _two_sided(threads, ops.Barrier, across_block)
    return barriers or _two_sided(threads, ops.Warp, across_warp)


def needs_whole_rows(threads: Operation) -> bool:
    """Whether a warp that spans rows of its block may split over a branch with warp ops."""
    return _two_sided(threads, ops.Warp, across_block) is not None


def _two_sided(
    threads: Operation, kind: type[Operation], across: Callable[[Operation], Shapes]
) -> Operation | None:
    inner = walk(threads)
    waiting = blocks_around((op for op in inner if type(op) is kind and _waits(op)), threads)
    branches = [op for op in inner if type(op) is scf.IfOp and waiting.issuperset(blocks(op))]
    return next(filter(across(threads).is_divergent, branches), None) if branches else None


def _waits(op: Operation) -> bool:
    """Collectives among the lanes that happen to be active wait for no one."""
    if at.get_text(op, "kind") == "active_mask":
        return False
    return type(op) is not ops.Warp or at.get_text(definer(op.operands[0]), "kind") != "active_mask"


def _late_write(threads: Operation) -> Operation | None:
    """A store after barriers that some threads skip and others read it behind.

    A thread that skips them makes the store and returns, and only then do the barriers open.
    """
    if not (holders := effects.barrier_holders(threads)):
        return None
    skipped = set(filter(across_block(threads).is_divergent, holders))
    around = blocks_around(skipped, threads)
    for holder in holders:
        if holder not in skipped and around.isdisjoint(blocks(holder)):
            continue
        if not (stores := list(filter(_writes, _last_steps(holder, threads)))):
            continue
        loads = (op for op in walk(holder) if type(op) in (llvm.LoadOp, ops.VolatileLoad))
        read = {r for op in loads for r in effects.roots(op.operands[0]) if r.kind != "private"}
        for op in stores:
            if read & effects.roots(op.operands[type(op) is not ops.Atomic]):
                return op
    return None


def _last_steps(op: Operation, threads: Operation) -> list[Operation]:
    """What may follow the op with no barrier to come."""
    found: list[Operation] = []
    while op is not threads:
        later = op.next_op
        while later is not None:
            if type(later) is ops.Barrier:
                return []
            found += () if effects.has_barrier(later) else walk(later)
            later = later.next_op
        op = parent(op)
        if type(op) in LOOPS:
            return []
    return found


def in_step(op: Operation) -> bool:
    """Whether the op's result or effect depends on a warp's threads moving together."""
    return type(op) in (ops.Warp, ops.LaneId, ops.VolatileLoad, ops.VolatileStore)


def needs_warps(code: Operation) -> bool:
    """Printing counts, so that lines come out in the order that a GPU gives."""
    return any(in_step(op) or at.get_text(op, "callee") == symbols.PRINT for op in walk(code))
