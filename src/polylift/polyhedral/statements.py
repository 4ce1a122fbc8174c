"""Group a nest's ops into statements, and give its scalars places in memory.

A store is one statement, with the loads and arithmetic that feed it. A value cannot be folded into
its user like that if it comes from an outer block, or if something in between may change what it
read. It then gets a statement of its own, which writes a scalar. So does each assignment to a
result of a loop or condition. A scalar has the counters of the loops around it as subscripts, so
that iterations and GPU threads do not share it.

    for i:                                    S0[i]:    sum[i] = 0
        r = for j, sum = 0:           ->      S1[i, j]: sum[i] = sum[i] + A[i, j]
            yield sum + A[i, j]               S2[i]:    y[i] = sum[i]
        y[i] = r
"""

from __future__ import annotations

from dataclasses import dataclass, field

from xdsl.dialects import affine
from xdsl.ir import Block, Operation, OpResult, SSAValue

from polylift.ir import ops
from polylift.ir.structure import all_ops, blocks, body, definer, is_poison, terminator, users, walk
from polylift.polyhedral.expressions import is_pure
from polylift.polyhedral.nest import CONDITIONS, LOOPS, Access, Array, Nest, Position, Scope

# In a position, these stand where a region's index would.
BEFORE, AFTER = -1, 2


@dataclass(eq=False)
class Assignment:
    """`target = value`, at a position. `op` gives its place in the source."""

    op: Operation
    position: Position
    target: Access
    value: SSAValue
    computes: bool = False  # the value's own op runs here, whichever scalar holds its result
    reads: list[Access] = field(default_factory=list)
    inputs: dict[SSAValue, Access] = field(default_factory=dict)  # values read from scalars
    copies: list[Assignment] = field(default_factory=list)  # in other branches; see `copies.py`

    @property
    def scope(self) -> Scope:
        return self.target.scope


def assignments(nest: Nest) -> list[Assignment]:
    """The nest's statements, in the order of the text."""
    return _Grouping(nest).finish()


class _Grouping:
    def __init__(self, nest: Nest) -> None:
        self.nest = nest
        self.found: list[Assignment] = []
        self.homes: dict[SSAValue, Array] = {}  # the scalar that a value is first put in
        self.kept: dict[SSAValue, Array] = {}  # a scalar that holds this value and no other
        # Assignments to results. None is needed while the scalar still holds that very value.
        self.idle: list[Assignment] = []
        self.sources: dict[SSAValue, frozenset[Array]] = {}
        self.bodies = {(*at, 0) for op, at in nest.positions.items() if type(op) in LOOPS}
        self._place(nest.roots)
        for op in nest.positions:
            self._trace(op)

    def finish(self) -> list[Assignment]:
        nest, end = self.nest, (len(self.nest.roots),)
        while revived := [a for a in self.idle if self._needed(a)]:
            self.found += revived
            self.idle = [a for a in self.idle if a not in revived]
        for value in (v for op in nest.roots for v in op.results if self.sources.get(v)):
            lives_on = any(user not in nest.positions for user in users(value))
            if lives_on and (value not in self.homes or self._stale(value, end)):
                self._keep(value)
        count = -1
        while count != len(self.found):
            count = len(self.found)
            for each in self.found:
                self._gather(each)
        self.found.sort(key=lambda each: each.position)
        for scalar in dict.fromkeys(each.target.array for each in self.found):
            if scalar.root is None:
                nest.claim_name(scalar)
        return self.found

    def _needed(self, each: Assignment) -> bool:
        home = self.homes.get(each.value)
        return home is not each.target.array or self._stale(each.value, each.position)

    def _place(self, run: list[Operation]) -> None:
        """Goes backwards, so that a value is computed straight into the scalar that wants it."""
        for op in reversed(run):
            position = self.nest.positions[op]
            if type(op) is affine.StoreOp:
                target = self.nest.accesses[op]
                self.found.append(Assignment(op, (*position, AFTER), target, op.operands[0]))
            elif op.regions and not _is_expression(op):
                carried = () if type(op) is ops.GpuWrapper else op.results
                arguments = body(op).args[1:] if isinstance(op, affine.ForOp) else carried
                for value, argument in zip(carried, arguments, strict=True):
                    if value not in self.homes:
                        self.homes[value] = self._scalar(value, argument.name_hint)
                    self.homes[argument] = self.homes[value]
                for block in blocks(op):
                    self._assign(terminator(block), list(terminator(block).operands), op)
                    self._place(all_ops(block)[:-1])
                if isinstance(op, affine.ForOp):
                    self._assign(op, list(op.inits), op)

    def _assign(self, at: Operation, values: list[SSAValue], owner: Operation) -> None:
        """Puts the values, just before `at`, in the scalars of the owner's results."""
        scope = self.nest.scopes[at]
        for i, (value, result) in enumerate(zip(values, owner.results, strict=False)):
            if is_poison(value):
                continue
            home, source = self.homes[result], definer(value)
            if (
                isinstance(value, OpResult)
                and source.parent is at.parent
                and source in self.nest.positions
                and source.operands
                and value not in self.homes
                and (at is not owner or value.has_one_use())
            ):
                self.homes[value] = home
                if _is_expression(source):
                    self._define(value, home)
            position = (*self.nest.positions[at], BEFORE, i)
            each = Assignment(owner, position, _element(home, scope, writes=True), value)
            self.idle.append(each)

    def _scalar(self, value: SSAValue, name: str | None = None) -> Array:
        return Array(name or value.name_hint or "t", self._scope(value).counters)

    def _define(self, value: SSAValue, scalar: Array) -> None:
        target = _element(scalar, self._scope(value), writes=True)
        self.found.append(Assignment(definer(value), self._birth(value), target, value, True))

    def _keep(self, value: SSAValue) -> Array:
        if value not in self.kept:
            scalar = self.kept[value] = self._scalar(value)
            if value in self.homes:
                target = _element(scalar, self._scope(value), writes=True)
                position = (*self._birth(value), 0)
                self.found.append(Assignment(definer(value), position, target, value))
            else:
                self._define(value, scalar)
        return self.kept[value]

    def _scope(self, value: SSAValue) -> Scope:
        owner = value.owner
        return self.nest.scopes[terminator(owner) if isinstance(owner, Block) else owner]

    def _birth(self, value: SSAValue) -> Position:
        if isinstance(value, OpResult):
            return (*self.nest.positions[value.op], AFTER, value.index)
        return (*self._scope(value).position, BEFORE, AFTER, body(definer(value)).args.index(value))

    def _trace(self, op: Operation) -> None:
        """Notes the arrays and scalars that the op's results are computed from."""
        if not op.results or not _is_expression(op):
            for value in (*op.results, *(a for block in blocks(op) for a in block.args)):
                if value in self.homes:
                    self.sources[value] = frozenset({self.homes[value]})
            return
        found: set[Array] = set()
        for inner in walk(op):
            if inner in self.nest.accesses:
                found.add(self.nest.accesses[inner].array)
            found.update(*(self.sources.get(value, ()) for value in inner.operands))
        for value in op.results:
            self.sources[value] = frozenset({self.homes[value]} if value in self.homes else found)

    def _stale(self, value: SSAValue, use: Position) -> bool:
        """Whether what the value came from may be written between its birth and its use."""
        arrays, birth = self.sources[value], self._birth(value)
        scope = self._scope(value)
        # A loop that is around the use alone also runs what follows the use before it.
        around = use[: len(scope.position) + 1]
        repeats = any(use[:n] in self.bodies for n in range(len(around) + 1, len(use), 2))
        writes = [each.position for each in self.found if each.target.array in arrays]
        if any(array.root is not None for array in arrays):
            writes += [(*self.nest.positions[op], AFTER) for op in self.nest.barriers]
        return any(
            (birth < write < use and not exclusive(write, use))
            or (repeats and write[: len(around) + 1] == use[: len(around) + 1])
            for write in writes
        )

    def _gather(self, each: Assignment) -> None:
        each.reads, each.inputs = [], {}
        pending, seen = [each.value, *(test for test, _ in each.scope.tests)], set[SSAValue]()
        folded: set[Operation] = set()
        while pending:
            value = pending.pop()
            own = each.computes and value is each.value
            if value in seen or not self.sources.get(value):
                continue
            seen.add(value)
            op = definer(value)
            if not own and op not in folded and (scalar := self._holder(value, each)):
                each.inputs[value] = _element(scalar, each.scope, writes=False)
                each.reads.append(each.inputs[value])
            elif op not in folded:
                for inner in walk(op):
                    folded.add(inner)
                    pending += reversed(inner.operands)
                    if inner in self.nest.accesses:
                        each.reads.append(self.nest.accesses[inner])

    def _holder(self, value: SSAValue, user: Assignment) -> Array | None:
        """The scalar that the user reads the value from, or None if the user computes it."""
        stale = self._stale(value, user.position)
        if value in self.homes:
            return self._keep(value) if stale else self.homes[value]
        if stale or value in self.kept or self._scope(value).position != user.scope.position:
            return self._keep(value)
        return None


def _is_expression(op: Operation) -> bool:
    """Whether the op does nothing but read memory and give values."""
    if type(op) in CONDITIONS:
        return all(_is_expression(inner) for b in blocks(op) for inner in all_ops(b)[:-1])
    return is_pure(op) or type(op) is affine.LoadOp


def _element(scalar: Array, scope: Scope, writes: bool) -> Access:
    return Access(scalar, scalar.private_to, scope, writes)


def exclusive(a: Position, b: Position) -> bool:
    """Whether the two lie in different branches of one condition."""
    depth = next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), 0)
    return depth % 2 == 1 and {a[depth], b[depth]} == {0, 1}
