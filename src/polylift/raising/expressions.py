"""Read integers, addresses and conditions as polynomials.

Sums, products and truncations keep a value congruent to its polynomial, whether or not they wrap.
Only a reader of the whole number (an extension, a comparison, a division) needs the two to be
equal. Where C's rule against signed overflow does not promise that, the need is recorded.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from xdsl.dialects import arith, llvm, scf
from xdsl.ir import Operation, SSAValue

from polylift.analysis.effects import PURE, REMOVABLE, base
from polylift.analysis.linear import stride_of
from polylift.analysis.ranges import whole
from polylift.ir import attributes as at
from polylift.ir import folding, ops
from polylift.ir import types as ty
from polylift.ir.structure import all_ops, body, made_by, producer, walk
from polylift.raising.polynomials import ZERO, Constraint, Polynomial, Variable, divided

_RING = (arith.AddiOp, arith.SubiOp, arith.MuliOp)
_NOT_SYMBOLS = (ops.LaunchValue, ops.LaneId, ops.DynamicShared, ops.AddressOf)
_MOST_TERMS = 32
_EXTREMES: dict[type[Operation], tuple[bool, bool]] = {  # whether it is the least, and signed
    arith.MinSIOp: (True, True),
    arith.MaxSIOp: (False, True),
    arith.MinUIOp: (True, False),
    arith.MaxUIOp: (False, False),
}
NULL_CHECK = "polylift.null_check"  # of a branch that only reads a struct, if there is one


class NotAffineError(Exception):
    """`culprit` is the value that stopped raising, if one did."""

    def __init__(self, reason: str, culprit: SSAValue | None = None) -> None:
        super().__init__(reason)
        self.reason, self.culprit = reason, culprit


@dataclass(frozen=True)
class Fit:
    """The need for a polynomial to lie in the range of an integer type."""

    expression: Polynomial
    width: int
    signed: bool
    value: SSAValue

    def ends(self, expression: Polynomial) -> list[Polynomial]:
        low, high = whole(self.width)
        if self.width == 64:
            # An index wraps as the source's 64-bit integers do; only the sign can differ.
            return [] if self.signed else [expression]
        return (
            [expression - low, -expression + high]
            if self.signed
            else [expression, -expression + (high - low)]
        )


def _is_subscripted(op: Operation) -> bool:
    step = made_by(op.operands[0], llvm.GEPOp) if type(op) is llvm.LoadOp else None
    while step and at.integer_value(step.operands[1]) is not None:
        step = made_by(step.operands[0], llvm.GEPOp)
    return step is not None


def _clamped_minuend(op: Operation) -> Operation | None:
    """The maximum in `max(high, low) - low`, which counts the turns of a loop in 64 bits."""
    if type(op) is not arith.SubiOp or ty.bits(op.results[0].type) != 64:
        return None
    clamp = made_by(op.operands[0], arith.MaxSIOp)
    return clamp if clamp and clamp.operands[1] is op.operands[1] else None


def addresses(*numbers: SSAValue) -> list[SSAValue]:
    """The pointers that the numbers are made from, if all are."""
    casts = [made_by(number, llvm.PtrToIntOp) for number in numbers]
    return [cast.operands[0] for cast in casts if cast] if all(casts) else []


def prologue_of(function: Operation) -> list[Operation]:
    """What runs before the function's first effect."""
    found = []
    for op in all_ops(body(function)):
        plain = not op.regions and type(op) in REMOVABLE and not _is_subscripted(op)
        if not plain and NULL_CHECK not in op.attributes:
            break
        found += walk(op)
    return found


class Expressions:
    def __init__(self, function: Operation, late_symbols: bool) -> None:
        self._entry, self._late_symbols = body(function), late_symbols
        self.bound: dict[SSAValue, Polynomial] = {}  # congruent to each index and induction
        self.exactly_bound: set[SSAValue] = set()  # those that are also equal, read as signed
        self.needs: list[Fit] = []
        self.symbols: dict[SSAValue | Polynomial, Variable] = {}
        self._known: dict[tuple[SSAValue, bool], tuple[Polynomial, list[Fit]]] = {}
        self._lateness: dict[SSAValue, bool | None] = {}
        self.prologue = set(prologue_of(function))

    @contextmanager
    def collecting(self) -> Iterator[list[Fit]]:
        outer, self.needs = self.needs, []
        try:
            yield self.needs
        finally:
            self.needs = outer

    def rebind(self, values: dict[SSAValue, Polynomial | None]) -> None:
        for value, expression in values.items():
            self.bound.pop(value, None)
            self.exactly_bound.discard(value)
            if expression is not None:
                self.bound[value] = expression
        self._known.clear()

    # Symbols.

    def is_late(self, value: SSAValue) -> bool | None:
        """None if the value is no symbol at all."""
        if value not in self._lateness:
            op, found = producer(value), None
            if type(op) is llvm.PtrToIntOp:
                return None
            if value.owner is self._entry or op in self.prologue:
                found = False
            elif op and type(op) in PURE and type(op) not in _NOT_SYMBOLS:
                ends = addresses(*op.operands) if type(op) is arith.SubiOp else ()
                apart = ends and base(ends[0]) is not base(ends[1])
                parts = [self.is_late(operand) for operand in (ends if apart else op.operands)]
                may_trap = type(op) in folding.DIVISIONS and not at.integer_value(op.operands[1])
                # Every thread would reach a division in the body of the grid's loop.
                certain = type(op.parent_op()) is scf.ParallelOp
                if None not in parts and (certain or not may_trap):
                    found = any(parts)
            if found is None and op and op.parent is self._entry and self._late_symbols:
                found = True
            self._lateness[value] = found
        return self._lateness[value]

    def symbol(self, value: SSAValue) -> Polynomial:
        late = self.is_late(value)
        if late is None or ty.bits(value.type) > 64:
            raise NotAffineError("", value)
        if value not in self.symbols:
            name, limits = value.name_hint or "", whole(ty.bits(value.type))
            if widened := made_by(value, arith.ExtUIOp):
                limits = (0, (1 << ty.bits(widened.operands[0].type)) - 1)
            self.symbols[value] = Variable("symbol", name, value, limits=limits, late=late)
        return Polynomial.of(self.symbols[value])

    def named(self, expression: Polynomial, name: str = "") -> Polynomial:
        """One symbol for a polynomial of symbols."""
        if expression not in self.symbols:
            variables = [v for term in expression.terms for v in term]
            self.symbols[expression] = Variable(
                "symbol",
                name
                or ("_".join(v.name or "size" for v in variables) if variables[1:] else "size"),
                inner=expression,
                limits=expression.interval(),
                late=any(v.late for v in variables),
                of_launch=all(v.of_launch for v in variables),
            )
        return Polynomial.of(self.symbols[expression])

    def linear(self, expression: Polynomial) -> Polynomial:
        """The same with a symbol for each product of symbols."""
        total = ZERO
        for term, factor in expression.terms.items():
            part = Polynomial({term: 1})
            if len(term) > 1 and part.varies:
                factors = " * ".join(v.name or "..." for v in term)
                raise NotAffineError(f"'{factors}' is a product of an index and a variable")
            total += (self.named(part) if len(term) > 1 else part) * factor
        return total

    def linear_needs(self, needs: list[Fit]) -> list[Polynomial]:
        found = []
        for need in needs:
            if need.ends(ZERO):
                found += need.ends(self.linear(need.expression))
        return found

    # Integers.

    def congruent(self, value: SSAValue) -> Polynomial:
        return self._remembered(value, exact=False)

    def exact(self, value: SSAValue, signed: bool = True) -> Polynomial:
        known, width = at.integer_value(value), ty.bits(value.type)
        if known is not None and (signed or known >= 0 or width < 64):
            return Polynomial.of(known if signed else ty.wrap_unsigned(known, width))
        if signed:
            return self._remembered(value, exact=True)
        result = self.congruent(value)
        self.needs.append(Fit(result, width, False, value))
        return result

    def _remembered(self, value: SSAValue, exact: bool) -> Polynomial:
        if (value, exact) not in self._known:
            with self.collecting() as needs:
                result = self._read(value, exact)
            self._known[value, exact] = result, list(dict.fromkeys(needs))
        result, needs = self._known[value, exact]
        self.needs += needs
        return result

    def _read(self, value: SSAValue, exact: bool) -> Polynomial:
        known, op, width = at.integer_value(value), producer(value), ty.bits(value.type)
        if known is not None:
            return Polynomial.of(known)
        if width > 64 or width == 1:
            raise NotAffineError("", value)
        try:
            if value in self.bound:
                result, equal = self.bound[value], value in self.exactly_bound
            elif op is None:
                return self.symbol(value)
            else:
                result, equal = self._through(op, exact)
        except NotAffineError:
            if self.is_late(value) is None:
                raise
            self.needs.clear()
            return self.symbol(value)
        if (self.needs or (exact and not equal)) and self._stays_whole(value, result):
            self.needs.clear()
            return self.symbol(value)
        if len(result.terms) > _MOST_TERMS:
            raise NotAffineError("is too long", value)
        if exact and not equal:
            self.needs.append(Fit(result, width, True, value))
        return result

    def _stays_whole(self, value: SSAValue, parts: Polynomial) -> bool:
        """Whether a symbol of its own serves better than an assumption about its parts."""
        late, narrowed = self.is_late(value), made_by(value, arith.TruncIOp) is not None
        return bool(late) or (
            late is not None and narrowed and not any(v.of_launch for v in parts.variables)
        )

    def _through(self, op: Operation, exact: bool) -> tuple[Polynomial, bool]:
        """The op's polynomial, and whether it equals the result read as signed."""
        kind, x, value = type(op), op.operands, op.results[0]
        right = at.integer_value(x[1]) if len(x) == 2 else None
        if kind is arith.SubiOp and (gap := self._gap(*x)) is not None:
            return gap, True
        if clamp := _clamped_minuend(op):
            distance = self.exact(clamp.operands[0]) - self.exact(x[1])
            self.needs.append(Fit(distance, 64, False, value))
            return distance, True
        if kind in _RING:
            equal = exact and at.never_wraps(op, signed=True)
            first, second = (self._remembered(operand, equal) for operand in x)
            if kind is arith.MuliOp:
                return self.product(first, second, x[0].name_hint, x[1].name_hint), equal
            return first + second * (1 if kind is arith.AddiOp else -1), equal
        if kind in folding.INTEGER_CASTS and ty.bits(x[0].type) >= ty.bits(value.type):
            return self.congruent(x[0]), False
        if kind is arith.ExtUIOp and ty.bits(x[0].type) < 32 and self.is_late(value) is not None:
            return self.symbol(value), True
        if kind in folding.INTEGER_CASTS:
            return self.exact(x[0], signed=kind is not arith.ExtUIOp), True
        if kind is llvm.PtrToIntOp:
            return self._place(x[0], value), True
        if kind is arith.MaxSIOp and right == 0:
            return self._natural(x[0]), True
        if right is None or right <= 0 or (kind in folding.SHIFTS and right >= ty.bits(value.type)):
            raise NotAffineError("", value)
        if kind is arith.ShLIOp:
            return self.congruent(x[0]) * (1 << right), False
        if kind is arith.AndIOp and right & (right + 1) == 0:
            return divided("mod", self.linear(self.congruent(x[0])), right + 1), True
        if kind in (arith.ShRSIOp, arith.ShRUIOp):
            whole_number = self.linear(self.exact(x[0], kind is arith.ShRSIOp))
            return divided("floordiv", whole_number, 1 << right), True
        if kind in folding.DIVISIONS:
            signed = kind in (arith.DivSIOp, arith.RemSIOp)
            inner = self.linear(self.exact(x[0], signed))
            if signed and (inner.content % right or inner.constant % right):
                self._natural(x[0])
            divides = kind in (arith.DivSIOp, arith.DivUIOp)
            return divided("floordiv" if divides else "mod", inner, right), True
        raise NotAffineError("", value)

    def _natural(self, value: SSAValue) -> Polynomial:
        result = self.exact(value)
        self.needs.append(Fit(result, 64, False, value))
        return result

    def product(self, x: Polynomial, y: Polynomial, *names: str | None) -> Polynomial:
        """A size such as `n + 2` stays whole, so that it can be recognised as a stride."""
        if x.is_constant or y.is_constant:
            return x * y
        x, y = (
            self.named(each, name or "")
            if not each.varies and (len(each.terms) > 1 or each.content > 1)
            else each
            for each, name in zip((x, y), names or (None, None), strict=True)
        )
        return x * y

    def extremes(self, value: SSAValue, least: bool, signed: bool | None) -> list[Polynomial]:
        """The value is the least, or the greatest, of these. With no sign, it is congruent."""
        with self.collecting() as needs:
            try:
                found, own = self._several(value, least, signed)
            except NotAffineError:
                if self.is_late(value) is None:
                    raise
                found, own = [], signed
        if len(found) < 2:
            return [self.congruent(value) if signed is None else self.exact(value, signed)]
        self.needs += needs
        if signed is not None and own != signed:
            floored = not least and any(each.interval()[0] >= 0 for each in found)
            reading = signed or floored
            self.needs += [Fit(each, ty.bits(value.type), reading, value) for each in found]
        return found

    def _several(
        self, value: SSAValue, least: bool, signed: bool | None
    ) -> tuple[list[Polynomial], bool | None]:
        """And the sign with which the value equals their extreme, if there is one."""
        op = producer(value) if value not in self.bound else None
        kind, x = type(op), list(op.operands) if op else []
        own: bool | None
        if kind in _EXTREMES and _EXTREMES[kind][0] == least:
            own = _EXTREMES[kind][1]
            return [each for part in x for each in self.extremes(part, least, own)], own
        if kind in (arith.ExtSIOp, arith.ExtUIOp) and ty.bits(x[0].type) > 1:
            own = kind is arith.ExtSIOp
            return self.extremes(x[0], least, own), True if own else signed
        if kind is arith.SelectOp:
            read = self.exact if signed else self.congruent
            return self._chosen(x[0], [*map(read, x[1:])], least), signed or None
        if op and at.get_text(op, "callee") == "llvm.abs" and not least:
            return [self.exact(x[0]), -self.exact(x[0])], None
        if op and kind in _RING[:2]:
            own, adds = at.never_wraps(op, signed=True) or None, kind is arith.AddiOp
            first, second = self.extremes(x[0], least, own), self.extremes(x[1], least == adds, own)
            return [a + b if adds else a - b for a in first for b in second], own
        return [], signed

    def _chosen(self, condition: SSAValue, arms: list[Polynomial], least: bool) -> list[Polynomial]:
        """`i > 2 ? i - 2 : 0` is a maximum, because the arms cross where the condition changes."""
        (test, holds), *more = self.conjunction(condition, True)
        if more or not (holds or test.equality):
            return []
        x, y = map(self.linear, arms)
        lead = y - x if least else x - y  # of the first arm
        slacks = [test.expression]
        if test.equality:  # at the edge of a domain, `i != 0` is `i >= 1`
            slacks, lead = [test.expression - 1, -test.expression - 1], -lead if holds else lead
        for slack in slacks:
            scale = lead.content // (slack.content or 1)
            if (rest := lead - slack * scale).is_constant and 0 <= rest.constant <= scale:
                self.needs += [Fit(slack + 1, 64, False, condition)] * test.equality
                return [x, y]
        return []

    # Addresses.

    def offset(self, pointer: SSAValue) -> Polynomial:
        """The bytes from the pointer that an address is derived from."""
        total = ZERO
        while step := made_by(pointer, llvm.GEPOp):
            total += self.congruent(step.operands[1]) * stride_of(step)
            pointer = step.operands[0]
        return total

    def _gap(self, *numbers: SSAValue) -> Polynomial | None:
        """The distance between two addresses in one object."""
        ends = addresses(*numbers)
        if ends and base(ends[0]) is base(ends[1]):
            return self.offset(ends[0]) - self.offset(ends[1])
        return None

    def _place(self, pointer: SSAValue, number: SSAValue) -> Polynomial:
        root = base(pointer)
        if root.owner is not self._entry:
            raise NotAffineError("", number)
        name = f"{root.name_hint}_address"
        start = self.symbols.setdefault(root, Variable("symbol", name, root, limits=(0, 2**62)))
        return self.offset(pointer) + start

    # Conditions.

    def conjunction(self, condition: SSAValue, holds: bool) -> list[tuple[Constraint, bool]]:
        """Constraints, each with whether it is to hold. Only an equality is ever negated."""
        op = producer(condition)
        if op and type(op) is arith.XOrIOp and at.integer_value(op.operands[1]):
            return self.conjunction(op.operands[0], not holds)
        if op and type(op) is (arith.AndIOp if holds else arith.OrIOp):
            return [each for part in op.operands for each in self.conjunction(part, holds)]
        if op is None or type(op) is not arith.CmpiOp:
            if self.is_late(condition) is None:
                raise NotAffineError("", condition)
            return [(Constraint(self.symbol(condition), equality=True), not holds)]
        test, (x, y) = at.predicate(op) if holds else at.NEGATED[at.predicate(op)], op.operands
        if test in ("eq", "ne"):
            gap = self._gap(x, y)
            difference = self.linear(self.exact(x) - self.exact(y) if gap is None else gap)
            return [(Constraint(difference, equality=True), test == "eq")]
        if test[1] == "g":
            x, y = y, x
        signed = test[0] == "s" or made_by(x, llvm.PtrToIntOp) is not None
        if (gap := self._gap(y, x)) is not None:
            gaps = [gap]
        else:
            smalls = self.extremes(x, False, signed)
            gaps = [large - small for small in smalls for large in self.extremes(y, True, signed)]
        slacks = [self.linear(each - int(test[2] == "t")) for each in gaps]
        return [(Constraint(slack.scaled_down(slack.content or 1)), True) for slack in slacks]
