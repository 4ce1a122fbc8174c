"""Read a run of ops as static control: where each op runs, and which elements it touches.

Accepted are affine loops, conditions and accesses, pure ops, local arrays, barriers inside their
thread loop, and conditions on data, whose bodies may or may not run. An array that is allocated
inside loops is private to their iterations, so their counters are its first subscripts.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import islpy as isl
from xdsl.dialects import affine, llvm, memref, scf
from xdsl.ir import Block, Operation, SSAValue
from xdsl.ir.affine import AffineExpr

from polylift.ir import attributes as at
from polylift.ir import ops
from polylift.ir.structure import all_ops, body, made_by, producer, statements, users
from polylift.polyhedral.expressions import VIEWS, NotStaticError, Term, Terms, is_pure
from polylift.polyhedral.names import fresh

LOOPS = (affine.ForOp, affine.ParallelOp)
ALLOCATIONS = (memref.AllocaOp, llvm.AllocaOp)
CONDITIONS = (affine.IfOp, scf.IfOp)
LONE_BARRIER = "this barrier waits for threads outside the affine code"
_REASONS = {
    "scf.for": "the bounds or the step of this loop are not affine",
    "scf.parallel": "the bounds of this loop are not affine",
    "scf.while": "the number of iterations of this loop is not known when it starts",
    "func.call": "this call may have effects",
    "polylift.call_indirect": "this call may have effects",
    "polylift.atomic": "this access is atomic",
    "polylift.warp": "this operation exchanges values within a warp",
    **dict.fromkeys(("memref.load", "memref.store"), "this subscript is not affine"),
    **dict.fromkeys(("llvm.load", "llvm.store"), "this address is not an affine subscript"),
    **dict.fromkeys(
        ("polylift.volatile_load", "polylift.volatile_store"), "this access is volatile"
    ),
}

# The way to an op from the top of the part: an op's index, its region's, an index in that, ...
Position = tuple[int, ...]


@dataclass(frozen=True)
class Scope:
    """When a block runs."""

    position: Position = ()
    counters: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    tests: tuple[tuple[SSAValue, bool], ...] = ()  # conditions on data, and the outcome needed
    loops: tuple[Operation, ...] = ()


@dataclass(eq=False)
class Array:
    name: str
    private_to: tuple[str, ...] = ()  # counters
    root: Hashable = None  # the object that it is a view of; None for a scalar


@dataclass(frozen=True)
class Access:
    array: Array
    subscripts: tuple[Term, ...]
    scope: Scope
    writes: bool

    def element(self) -> str:
        return f"{self.array.name}[{', '.join(map(str, self.subscripts))}]"


@dataclass
class _Object:
    views: dict[Hashable, Array] = field(default_factory=dict)
    written: bool = False


class Nest:
    def __init__(self, function: Operation, context: isl.Set, roots: Sequence[Operation]) -> None:
        self.function, self.context = function, context
        assumed = [str(name) for name in context.get_var_names(isl.dim_type.param)]
        self.terms = Terms(assumed, filter(None, (a.name_hint for a in body(function).args)))
        self.roots: list[Operation] = []
        self.positions: dict[Operation, Position] = {}  # in the order of the text
        self.scopes: dict[Operation, Scope] = {}
        self.accesses: dict[Operation, Access] = {}
        self.barriers: dict[Operation, Operation] = {}  # each one's thread loop
        self.indices: dict[Operation, Term] = {}  # what each affine.apply gives
        self.array_names: set[str] = set()
        self._objects: dict[Hashable, _Object] = {}
        for op in roots:
            self.add(op)

    def add(self, op: Operation) -> None:
        """Appends the op that follows the others. After a failure the nest is of no use."""
        self._read(op, Scope(), len(self.roots))
        self.roots.append(op)

    def text(self, relation: str, constraints: Sequence[str] = ()) -> str:
        """A set or map in isl's syntax, over the nest's parameters."""
        condition = " and ".join(constraints) or "true"
        return f"[{', '.join(self.terms.names())}] -> {{ {relation} : {condition} }}"

    def claim_name(self, array: Array) -> Array:
        array.name = fresh(array.name, self.array_names)
        self.array_names.add(array.name)
        return array

    def _read(self, op: Operation, scope: Scope, index: int) -> None:
        self.positions[op], self.scopes[op] = (*scope.position, index), scope
        varying = self.terms.varying
        if is_pure(op):
            if not varying.isdisjoint(op.operands):
                varying.update(op.results)
            if type(op) is affine.ApplyOp:
                with suppress(NotStaticError):
                    self.indices[op] = self.terms.results(op, "map", op.operands)[0]
            return
        varying.update(op.results)
        self._effect(op, scope)

    def _effect(self, op: Operation, scope: Scope) -> None:
        if type(op) in (affine.LoadOp, affine.StoreOp):
            if not _finds_row(op):
                self._access(op, scope)
        elif type(op) is affine.ForOp or (type(op) is affine.ParallelOp and not op.results):
            self._block(op, 0, self._loop(op, scope))
        elif type(op) is affine.IfOp:
            holds = self.terms.condition(op)
            for i, test in enumerate((f"({holds})", f"(not ({holds}))")):
                self._block(op, i, replace(scope, constraints=(*scope.constraints, test)))
        elif type(op) is scf.IfOp:
            for i in range(2):
                self._block(op, i, replace(scope, tests=(*scope.tests, (op.operands[0], i == 0))))
        elif type(op) is ops.GpuWrapper:
            self._block(op, 0, scope)
        elif type(op) is ops.Barrier:
            self._barrier(op, scope)
        elif type(op) not in ALLOCATIONS:
            raise NotStaticError(op, _REASONS.get(op.name, f"'{op.name}' may have effects"))

    def _block(self, op: Operation, region: int, scope: Scope) -> None:
        block: Block | None = op.regions[region].first_block
        if block is None:
            return
        scope = replace(scope, position=(*self.positions[op], region))
        self.terms.varying.update(block.args)
        for index, inner in enumerate(statements(block)):
            self._read(inner, scope, index)
        last = all_ops(block)
        self.positions[last[-1]], self.scopes[last[-1]] = (*scope.position, len(last) - 1), scope

    def _loop(self, op: Operation, scope: Scope) -> Scope:
        counters, constraints = list(scope.counters), list(scope.constraints)
        for value, (lower, upper, step) in zip(body(op).args, self._ranges(op), strict=False):
            counter = self.terms.add_counter(value, counters)
            counters.append(counter)
            constraints += [f"{counter} >= {bound}" for bound in lower]
            constraints += [f"{counter} < {bound}" for bound in upper]
            if step != 1:
                start = f"max({', '.join(map(str, lower))})" if len(lower) > 1 else lower[0]
                constraints.append(f"({counter} - ({start})) mod {step} = 0")
        return Scope((), tuple(counters), tuple(constraints), scope.tests, (*scope.loops, op))

    def _ranges(self, op: Operation) -> list[tuple[list[Term], list[Term], int]]:
        if isinstance(op, affine.ForOp):
            lower = self.terms.results(op, "lowerBoundMap", op.lowerBoundOperands)
            upper = self.terms.results(op, "upperBoundMap", op.upperBoundOperands)
            return [(lower, upper, op.step.value.data)]
        assert isinstance(op, affine.ParallelOp)
        split = op.lowerBoundsMap.data.num_dims + op.lowerBoundsMap.data.num_symbols
        lowers = iter(self.terms.results(op, "lowerBoundsMap", op.operands[:split]))
        uppers = iter(self.terms.results(op, "upperBoundsMap", op.operands[split:]))
        sizes = op.lowerBoundsGroups.get_values(), op.upperBoundsGroups.get_values()
        return [
            ([next(lowers) for _ in range(m)], [next(uppers) for _ in range(n)], step.value.data)
            for m, n, step in zip(*sizes, op.steps.data, strict=True)
        ]

    def _barrier(self, op: Operation, scope: Scope) -> None:
        """The threads must meet in the iterations where their counters are equal."""
        inside = _grid_loops(scope)[1:]
        if not inside or any(type(loop) is affine.ParallelOp for loop in inside[1:]):
            raise NotStaticError(op, LONE_BARRIER)
        per_thread = set[SSAValue](body(inside[0]).args)
        for loop in inside[1:]:
            assert isinstance(loop, affine.ForOp)
            pending = list[SSAValue](loop.lowerBoundOperands)
            for value in pending:
                if value in per_thread:
                    raise NotStaticError(loop, "this loop has a barrier, and starts by thread")
                if (source := producer(value)) and value in self.terms.varying:
                    pending += source.operands
        self.barriers[op] = inside[0]

    def _access(self, op: Operation, scope: Scope) -> None:
        writes = not op.results
        view, *operands = op.operands[writes:]
        root, key, name, rows = self._resolve(op, view)
        found = self._objects.setdefault(root, _Object())
        if key not in found.views:
            allocation = producer(root) if isinstance(root, SSAValue) else None
            private_to = self.scopes[allocation].counters if allocation in self.scopes else ()
            is_shared = ops.DynamicShared in (root, type(allocation))
            if is_shared and (grid := _grid_loops(scope))[1:]:
                private_to = self.scopes[grid[1]].counters
            found.views[key] = self.claim_name(Array(name, private_to, root))
        found.written |= writes
        if found.written and len(found.views) > 1:
            raise NotStaticError(op, f"'{name}' is written, and is subscripted in two shapes")
        array = found.views[key]
        subscripts = (*array.private_to, *rows, *self._subscripts(op, operands))
        self.accesses[op] = Access(array, subscripts, scope, writes)

    def _subscripts(self, op: Operation, operands: Sequence[SSAValue]) -> Sequence[Term]:
        return self.terms.results(op, "map", operands)

    def _resolve(
        self, user: Operation, view: SSAValue
    ) -> tuple[Hashable, Hashable, str, list[Term]]:
        """The object under a view, what tells the view from the object's others, and a name.

        The rows in a table of pointers are one object, and their places are its first subscripts.
        """
        steps: list[Hashable] = []
        hints, moves = [view.name_hint], False
        while (op := producer(view)) and (op.name in VIEWS or type(op) is llvm.GEPOp):
            view, *rest = op.operands
            steps.append((op.name, op.results[0].type, *op.properties.values(), *rest))
            hints.append(view.name_hint)
            moves |= not self.terms.varying.isdisjoint(rest)
        symbol = op and (at.get_text(op, "name") or at.get_text(op, "symbol"))
        name = next(filter(None, hints), symbol or "array")
        if type(op) is ops.DynamicShared and not moves and not op.operands:
            return ops.DynamicShared, (view.type, *steps), name, []
        if not moves and (load := _row_load(view)):
            table, *operands = load.operands
            root, key, name, rows = self._resolve(user, table)
            place = self.terms.results(load, "map", operands)
            # A row that is a struct, as a vector is, has its pointer first.
            plain = all(_starts_struct(each) for each in users(table) if _gives_pointer(each))
            place = place[:-1] if plain else place
            return (root, "rows"), (key, view.type, *steps), name, [*rows, *place]
        if moves or (
            view in self.terms.varying and type(op) not in (*ALLOCATIONS, ops.DynamicShared)
        ):
            raise NotStaticError(user, f"the address of '{name}' varies")
        return symbol or view, tuple(steps), name, []


class LooseNest(Nest):
    """Also takes any other loop, and any other subscript, which may be that of every element.

    Its accesses bound what each iteration of an affine loop touches. It gives no statements.
    """

    def _effect(self, op: Operation, scope: Scope) -> None:
        if type(op) in (memref.LoadOp, memref.StoreOp):
            self._access(op, scope)
        elif type(op) in (scf.ForOp, scf.WhileOp):
            for i in range(len(op.regions)):
                self._block(op, i, scope)
        else:
            super()._effect(op, scope)

    def _subscripts(self, op: Operation, operands: Sequence[SSAValue]) -> Sequence[Term]:
        if type(op) in (memref.LoadOp, memref.StoreOp):
            return [f"any{i}'" for i in range(len(operands))]  # no source name has a prime
        return super()._subscripts(op, operands)


def _row_load(view: SSAValue) -> Operation | None:
    made = made_by(view, ops.View)
    cast = made_by(made.operands[0], llvm.IntToPtrOp) if made else None
    return made_by(cast.operands[0], affine.LoadOp) if cast else None


def _gives_pointer(op: Operation) -> bool:
    casts = users(op.results[0]) if type(op) is affine.LoadOp else []
    uses = (
        user for cast in casts if type(cast) is llvm.IntToPtrOp for user in users(cast.results[0])
    )
    return any(type(user) is ops.View for user in uses)


def _finds_row(op: Operation) -> bool:
    """Such a load is part of a subscript, and no access of its own."""
    return _gives_pointer(op) and op.results[0].has_one_use()


def _starts_struct(load: Operation) -> bool:
    assert isinstance(load, affine.LoadOp)
    *outer, last = load.map.data.results
    return bool(outer) and last == AffineExpr.constant(0)


def _grid_loops(scope: Scope) -> tuple[Operation, ...]:
    """The loops from that over a kernel's blocks inwards; none if that is outside the nest."""
    for i, loop in enumerate(scope.loops):
        if type(loop) is affine.ParallelOp and type(loop.parent_op()) is ops.GpuWrapper:
            return scope.loops[i:]
    return ()
