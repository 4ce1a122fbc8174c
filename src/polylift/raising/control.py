"""Find the loops and branches that are affine, and the domain of every access."""

from __future__ import annotations

from dataclasses import dataclass, field

from xdsl.dialects import arith, llvm, scf
from xdsl.ir import Block, Operation, SSAValue

from polylift.analysis import effects
from polylift.ir import ops
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values
from polylift.ir.structure import (
    all_ops,
    blocks,
    body,
    defined_inside,
    made_by,
    producer,
    replace,
    statements,
    terminator,
    walk,
)
from polylift.raising.assumptions import Assumptions, Domain
from polylift.raising.choices import Choices
from polylift.raising.exits import first_turn_flag
from polylift.raising.expressions import Expressions, Fit, NotAffineError
from polylift.raising.launch_axes import Axis, Launch
from polylift.raising.movable import returns
from polylift.raising.polynomials import ZERO, Constraint, Polynomial, Variable, divided
from polylift.raising.preparation import is_aligned

_MOST_DUPLICATED = 600  # ops, in all, to split the disjunctions of one function
_WRAPS = "may wrap around, or be negative"


class StrideLoopError(Exception):
    """What looked like a grid-stride loop is not one."""


@dataclass
class Loop:
    index: Variable
    step: int
    inductions: dict[int, Polynomial]  # by position among the carried values


@dataclass
class Branch:
    constraints: list[Constraint]
    side: int  # the one that runs when they hold


@dataclass
class _Induction:
    starts: list[Polynomial]  # the greatest counts; the least, for a step of -1
    step: Polynomial
    exact: bool


@dataclass
class Control:
    function: Operation
    expressions: Expressions
    assumptions: Assumptions
    launch: Launch | None
    loops: dict[Operation, Loop] = field(default_factory=dict)
    branches: dict[Operation, Branch] = field(default_factory=dict)
    accesses: dict[Operation, Domain] = field(default_factory=dict)
    failures: list[tuple[str, Operation, NotAffineError]] = field(default_factory=list)
    _duplicated: int = 0

    def run(self) -> None:
        self._block(body(self.function), Domain())

    def require(self, domain: Domain, needs: list[Fit]) -> None:
        for need in dict.fromkeys(needs):
            if not self.assumptions.require(domain, self.expressions.linear_needs([need])):
                raise NotAffineError(_WRAPS, need.value)

    def _block(self, block: Block, domain: Domain) -> None:
        for op in all_ops(block):
            if op.regions and op in self.expressions.prologue:
                continue
            if type(op) in (llvm.LoadOp, llvm.StoreOp):
                self._access(op, domain)
            elif type(op) is scf.WhileOp:
                self._loop(op, domain)
            elif type(op) is scf.IfOp:
                domain = self._branch(op, domain)
            elif self.launch and op is self.launch.wrapper:
                self._grid(self.launch, domain)
            else:
                for inner in blocks(op):
                    self._block(inner, domain)

    def _access(self, op: Operation, domain: Domain) -> None:
        made = Choices(self.function, self.expressions, self.assumptions).split(op, domain)
        if made is op:
            self.accesses[op] = domain
        elif type(made) is scf.IfOp:
            self._branch(made, domain)
        else:
            self._access(made, domain)

    # The grid.

    def _grid(self, launch: Launch, domain: Domain) -> None:
        self.assumptions.require(domain, launch.needs)
        indices = [i for axis in launch.axes if not axis.stride_loop for i in axis.indices]
        for index in indices:
            domain = domain.where(_bounds(index))
        self._block(body(launch.threads), domain)
        block = body(launch.threads)
        while not launch.nested and (guard := self._sole_guard(block)):
            branch = self.branches[guard]
            branch.constraints = [c for c in branch.constraints if not _fold(c, indices)]
            block = body(guard, branch.side)

    def _sole_guard(self, block: Block) -> Operation | None:
        acting = [op for op in statements(block) if not effects.is_pure(op)]
        if len(acting) != 1 or acting[0] not in self.branches or acting[0].results:
            return None
        return None if statements(body(acting[0], 1 - self.branches[acting[0]].side)) else acting[0]

    # Loops.

    def _loop(self, loop: Operation, domain: Domain) -> None:
        axes = self.launch.axes if self.launch else []
        axis = next((axis for axis in axes if axis.stride_loop is loop), None)
        context = self.assumptions.context
        try:
            self.loops[loop], domain = self._count(loop, domain, axis)
        except NotAffineError as error:
            if axis:
                raise StrideLoopError from error
            self.assumptions.context = context
            self.expressions.rebind(dict.fromkeys(a for block in blocks(loop) for a in block.args))
            self.failures.append(("loop", loop, error))
        for block in blocks(loop):
            self._block(block, domain)

    def _induction(self, loop: Operation, position: int) -> tuple[_Induction, list[Fit]]:
        e, after = self.expressions, body(loop, 1)
        old, start = after.args[position], loop.operands[position]
        following, stand_in = terminator(after).operands[position], Variable("index")
        e.rebind({old: Polynomial.of(stand_in)})
        e.exactly_bound.add(old)
        try:
            with e.collecting() as needs:
                step = e.exact(following) - stand_in
                exact = not any(stand_in in need.expression.variables for need in needs)
                if not exact:
                    needs.clear()
                    step = e.congruent(following) - stand_in
                if step.varies:
                    raise NotAffineError("does not change by a fixed step", old)
                if step.is_constant and abs(step.constant) == 1:
                    starts = e.extremes(start, step.constant < 0, True if exact else None)
                else:
                    starts = [e.exact(start) if exact else e.congruent(start)]
        except NotAffineError as error:
            if error.culprit is following:
                raise NotAffineError("does not change by a fixed step", old) from None
            raise
        finally:
            e.rebind({old: None})
        return _Induction(starts, step, exact), needs

    def _count(self, loop: Operation, domain: Domain, axis: Axis | None) -> tuple[Loop, Domain]:
        if not is_aligned(loop):
            inner = [op for op in statements(body(loop)) if type(op) not in effects.PURE]
            if inner and all(type(op) is llvm.LoadOp for op in inner):
                raise NotAffineError("", inner[0].results[0])
            raise NotAffineError("it has an exit other than a plain test at its top")
        e, (before, after) = self.expressions, blocks(loop)
        condition = terminator(before).operands[0]
        tested = _inputs(condition, loop)
        found: dict[int, _Induction] = {}
        for position, argument in enumerate(before.args):
            try:
                if ty.is_integer(argument.type) and argument.type != ty.I1:
                    induction, needs = self._induction(loop, position)
                    self.require(domain.where(_bounds(axis.indices[0])) if axis else domain, needs)
                    found[position] = induction
            except NotAffineError:
                if argument in tested:
                    raise
        if axis:
            self._merge_stride(axis, found)
        plan = _index_for(before, found, tested)
        index = plan.index
        for position, induction in found.items():
            if position not in plan.inductions and len(induction.starts) == len(index.lower) == 1:
                turns = divided("floordiv", -index.lower[0] + index, plan.step)
                plan.inductions[position] = induction.starts[0] + e.product(induction.step, turns)
        for position, expression in plan.inductions.items():
            pair = (before.args[position], after.args[position])
            e.rebind(dict.fromkeys(pair, expression))
            e.exactly_bound.update(pair if found[position].exact else ())
        needs, later = self._stops(loop, plan, domain)
        inside = domain.where(_bounds(index))
        if plan.step > 1:
            phase = divided("mod", -index.lower[0] + index, plan.step)
            inside = inside.where([Constraint(phase, equality=True)])
        # The test also sees each thread's first value, and the one after its last.
        stride = axis.threads if axis else Polynomial.of(plan.step)
        for first in index.lower:
            greatest = [Constraint(first - other) for other in index.lower if other is not first]
            self.require(domain.where(greatest) if greatest else domain, _at(needs, index, first))
            if axis:
                self.require(domain, _at(needs, index, first + stride - 1))
        self.require(inside, _at(needs + later, index, stride + index))
        ends = [bound.interval() for bound in (index.lower[0], *index.upper)]
        index.limits = ends[0][0], min(high for _, high in ends[1:]) - 1
        return plan, inside

    def _stops(self, loop: Operation, plan: Loop, domain: Domain) -> tuple[list[Fit], list[Fit]]:
        """Sets the upper bounds. Gives what all tests need, and what all but the first need."""
        e, index, condition = self.expressions, plan.index, terminator(body(loop)).operands[0]
        always, waived = [], []
        for part in _conjuncts(condition):
            either = made_by(part, arith.OrIOp)
            if either and (flag := first_turn_flag(loop, either.operands[0])) is not None:
                plan.inductions[flag] = ZERO
                waived.append(either.operands[1])
            else:
                always.append(part)

        def bounds(parts: Values) -> tuple[list[Polynomial], list[Fit]]:
            with e.collecting() as needs:
                literals = [each for part in parts for each in e.conjunction(part, True)]
            return [self._stop(*each, plan, domain, condition) for each in literals], needs

        (stops, needs), (exits, later) = bounds(always), bounds(waived)
        # A bound can stand for a test that the first turn is spared, if that turn would pass it.
        for first in index.lower if exits else ():
            entered = [stop - first - 1 for stop in stops] + [first - x for x in index.lower]
            passes = [stop - first - 1 for stop in exits]
            if not self.assumptions.require(domain.where([*map(Constraint, entered)]), passes):
                raise NotAffineError("its first turn may be beyond its bound")
        index.upper += stops + exits
        return needs, later

    def _merge_stride(self, axis: Axis, found: dict[int, _Induction]) -> None:
        """Together, the threads take every value from the first thread's start."""
        (thread,), induction = axis.indices, found.get(0)
        if induction is None or self.expressions.linear(induction.step) != axis.threads:
            raise StrideLoopError
        start = induction.starts[0] - thread
        if thread in start.variables:
            raise StrideLoopError
        found[0] = _Induction([start], Polynomial.of(1), induction.exact)

    def _stop(
        self, constraint: Constraint, holds: bool, plan: Loop, domain: Domain, test: SSAValue
    ) -> Polynomial:
        index, slack = plan.index, constraint.expression
        if constraint.equality and slack.coefficient(index) > 0:
            slack = -slack
        factor = -slack.coefficient(index)
        rest = slack + Polynomial.of(index) * factor
        if factor <= 0 or index in rest.leaves or constraint.equality == holds:
            raise NotAffineError("does not bound a counter that has a constant step", test)
        if constraint.equality:
            distance, stride = slack.substitute(index, index.lower[0]), factor * plan.step
            # A pointer that stepped over its end would leave its array.
            meets = any(v.value and ty.is_pointer(v.value.type) for v in distance.variables) or all(
                coefficient % stride == 0 for coefficient in distance.terms.values()
            )
            if (
                not meets
                or len(index.lower) > 1
                or not self.assumptions.require(domain, [distance])
            ):
                raise NotAffineError("may never become false", test)
            rest -= 1
        return divided("floordiv", rest, factor) + 1

    # Branches.

    def _branch(self, op: Operation, domain: Domain) -> Domain:
        """Gives the domain of what follows."""
        domains, error = [domain, domain], None
        for side in (0, 1) if statements(body(op)) else (1, 0):
            context = self.assumptions.context
            try:
                constraints = self._constraints(op.operands[0], side == 0, domain)
            except NotAffineError as failure:
                self.assumptions.context, error = context, error or failure
                continue
            self.branches[op] = Branch(constraints, side)
            domains[side], domains[1 - side] = (domain.where(constraints, h) for h in (True, False))
            break
        else:
            if split := self._split(op):
                return self._branch(split, domain)
            assert error is not None
            self.failures.append(("condition", op, error))
        for block, its_domain in zip(blocks(op), domains, strict=True):
            self._block(block, its_domain)
        going = [each for block, each in zip(blocks(op), domains, strict=True) if returns(block)]
        return going[0] if len(going) == 1 else domain

    def _constraints(self, condition: SSAValue, holds: bool, domain: Domain) -> list[Constraint]:
        with self.expressions.collecting() as needs:
            literals = self.expressions.conjunction(condition, holds)
        self.require(domain, needs)
        found = [constraint for constraint, wanted in literals if wanted]
        for difference in (constraint.expression for constraint, wanted in literals if not wanted):
            # At the edge of a domain, `i != 0` is `i >= 1`.
            here = domain.where(found)
            sides = (
                side for side in (difference, -difference) if self.assumptions.proves(here, side)
            )
            if (side := next(sides, None)) is None:
                raise NotAffineError("is not a conjunction of inequalities", condition)
            found.append(Constraint(side - 1))
        return found

    def _has_affine_part(self, condition: SSAValue) -> bool:
        op = producer(condition)
        if op and type(op) in (arith.AndIOp, arith.OrIOp):
            return any(map(self._has_affine_part, op.operands))
        try:
            with self.expressions.collecting():
                return bool(self.expressions.conjunction(condition, True))
        except NotAffineError:
            return False

    def _split(self, op: Operation) -> Operation | None:
        """`if (a && b) X else Y` becomes `if (a) { if (b) X else Y } else Y`."""
        test = producer(op.operands[0])
        if test is None or type(test) not in (arith.AndIOp, arith.OrIOp):
            return None
        twice = int(type(test) is arith.AndIOp)
        repeated = [inner for each in statements(body(op, twice)) for inner in walk(each)]
        if not self._has_affine_part(op.operands[0]) or any(
            type(inner) in (ops.Barrier, ops.Warp) for inner in repeated
        ):
            return None
        self._duplicated += len(repeated) + 1
        if self._duplicated > _MOST_DUPLICATED or (self.launch and _holds_stride(self.launch, op)):
            return None
        first, second = sorted(test.operands, key=lambda part: not self._has_affine_part(part))
        b = Builder(self.function).before(op)

        def rest() -> Values:
            return b.copy(op, {op.operands[0]: second}).results

        def decided() -> Values:
            return b.copy_block(body(op, twice), {})

        results = b.branch(first, *((rest, decided) if twice else (decided, rest)))
        split = op.prev_op
        replace(op, results)
        return split


def _holds_stride(launch: Launch, op: Operation) -> bool:
    return any(axis.stride_loop in walk(op) for axis in launch.axes)


def _bounds(index: Variable) -> list[Constraint]:
    lower = [Constraint(-bound + index) for bound in index.lower]
    return [*lower, *(Constraint(bound - index - 1) for bound in index.upper)]


def _at(needs: list[Fit], index: Variable, value: Polynomial) -> list[Fit]:
    if any(index in v.inner.leaves for n in needs for v in n.expression.variables if v.inner):
        raise NotAffineError("divides its own counter", needs[0].value)
    return [Fit(n.expression.substitute(index, value), n.width, n.signed, n.value) for n in needs]


def _conjuncts(condition: SSAValue) -> list[SSAValue]:
    both = made_by(condition, arith.AndIOp)
    return [each for part in both.operands for each in _conjuncts(part)] if both else [condition]


def _inputs(value: SSAValue, loop: Operation) -> set[SSAValue]:
    found, pending = {value}, [value]
    for each in pending:
        if (op := producer(each)) and defined_inside(each, loop):
            pending += set(op.operands) - found
            found.update(op.operands)
    return found


def _index_for(before: Block, found: dict[int, _Induction], tested: set[SSAValue]) -> Loop:
    """The tested counter if it counts up; otherwise the number of turns so far."""
    name = ""
    for position, induction in found.items():
        counter, step = before.args[position], induction.step
        if counter not in tested:
            continue
        if not step.is_constant:
            raise NotAffineError("has a step that is no constant", counter)
        name = "i" if (counter.name_hint or "").startswith("__") else counter.name_hint or ""
        if step.constant > 0 and all(start.is_linear for start in induction.starts):
            index = Variable("index", name or "i", lower=induction.starts)
            return Loop(index, step.constant, {position: Polynomial.of(index)})
        if induction.starts[1:] and all(start.is_linear for start in induction.starts):
            index = Variable("index", f"minus_{name}", lower=[-each for each in induction.starts])
            return Loop(index, 1, {position: -Polynomial.of(index)})
    return Loop(Variable("index", f"{name}_turn".lstrip("_"), lower=[ZERO]), 1, {})


def _fold(constraint: Constraint, indices: list[Variable]) -> bool:
    """Makes a constraint on one index of the grid a bound of that index."""
    varying = [variable for variable in constraint.expression.variables if variable.varies]
    if len(varying) != 1 or varying[0] not in indices:
        return False
    index = varying[0]
    factor = constraint.expression.coefficient(index)
    rest = constraint.expression - Polynomial.of(index) * factor
    if constraint.equality:
        return False
    if factor < 0:
        index.upper.insert(0, divided("floordiv", rest, -factor) + 1)
    else:
        index.lower.insert(0, -divided("floordiv", rest, factor))
    return True
