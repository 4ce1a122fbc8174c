"""Test a raised function's assumptions as it starts, and run the original if one fails."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import combinations

from xdsl.dialects import arith, func, scf, ub
from xdsl.ir import Block, Operation, SSAValue

from polylift.analysis import effects
from polylift.ir import ops
from polylift.ir import types as ty
from polylift.ir.builder import Values
from polylift.ir.names import rename
from polylift.ir.structure import all_ops, body, definer, move_before, statements, terminator
from polylift.raising import memrefs, pointers
from polylift.raising.arrays import Array
from polylift.raising.control import Control
from polylift.raising.descriptors import Field
from polylift.raising.expressions import NULL_CHECK
from polylift.raising.loops import raise_loops
from polylift.raising.polynomials import Constraint, Polynomial
from polylift.raising.tidying import tidy
from polylift.raising.writing import Writer

_CONSTANTS = (arith.ConstantOp, ub.PoisonOp)
Pair = tuple[Array, Array]
Exposed = tuple[Field, Array | None]  # with None, the store's subscript is not affine


def possible_overlaps(arrays: Sequence[Array], control: Control | None = None) -> list[Pair]:
    """The arrays that affine code takes to be apart, although the caller chooses them."""
    objects = pointers.Objects(control.expressions.prologue if control else set())
    given = [a for a in arrays if a.subscripts and not _is_local(a.root)]
    return [
        (x, y)
        for x, y in combinations(given, 2)
        if (x.is_written or y.is_written)
        and pointers.underlying(x.root) is not pointers.underlying(y.root)
        and not objects.apart(x.root, y.root)
    ]


def _is_local(pointer: SSAValue) -> bool:
    return all(map(pointers.is_fresh, pointers.origins(pointer)))


def exposed_fields(
    control: Control, arrays: Sequence[Array], passed: Mapping[Field, set[object]]
) -> list[Exposed]:
    """Each field that was read early, with the array of each store that it was moved past."""
    regular = {op: array for array in arrays for op in array.subscripts}
    given = body(control.function).args
    found: dict[tuple[Field, int], Exposed] = {}
    for place, locations in passed.items():
        for op in control.accesses if definer(place.base).parent or place.base in given else ():
            if not op.results and op.location in locations and not _is_local(op.operands[1]):
                found[place, id(regular.get(op))] = place, regular.get(op)
    return list(found.values())


def reading_tests(function: Operation) -> list[SSAValue]:
    """The conditions under which fields are read early. The raised code needs those fields."""
    return [op.operands[0] for op in all_ops(body(function)) if NULL_CHECK in op.attributes]


def given_roots(control: Control) -> list[SSAValue]:
    """The parameters, variables and views that the function accesses."""
    roots = dict.fromkeys(effects.base(op.operands[-1]) for op in control.accesses)
    kinds = (func.FuncOp, ops.AddressOf, ops.View)
    return [root for root in roots if type(definer(root)) in kinds and not _is_local(root)]


def irregular_roots(control: Control, arrays: Sequence[Array]) -> set[SSAValue]:
    """Those of them with an access in a loop that is not affine."""
    regular = {op for array in arrays for op in array.subscripts}
    others = (op for op in control.accesses if op not in regular)
    in_loops = (op for op in others if op.parent is not body(control.function))
    return {effects.base(op.operands[-1]) for op in in_loops} & set(given_roots(control))


def _write_test(
    writer: Writer,
    context: list[list[Constraint]],
    pairs: list[Pair],
    fields: Sequence[Exposed],
    reading: Values,
) -> SSAValue:
    b = writer.b
    alternatives = (b.all_of([_holds(writer, each) for each in piece]) for piece in context)
    tests = [reduce(b.either, alternatives, b.boolean(False))]
    tests += [writer.mapping[test] for test in reading]
    spans = {id(array): array for pair in pairs for array in pair}
    spans |= {id(array): array for _, array in fields if array}
    ends = {key: _span(writer, array) for key, array in spans.items()}
    ranges = [(ends[id(x)], ends[id(y)]) for x, y in pairs]
    for base, key in dict.fromkeys((place.base, id(array)) for place, array in fields):
        own = [place for place, array in fields if place.base is base and id(array) == key]
        start = b.resize(b.reinterpret(writer.mapping[base], ty.I64), ty.INDEX)
        first, last = min(p.offset for p in own), max(p.offset + p.size for p in own)
        ranges.append(((b.add(start, first), b.add(start, last)), ends[key]))
    for x, y in ranges:
        apart = b.either(b.compare("sle", x[1], y[0]), b.compare("sle", y[1], x[0]))
        tests.append(rename(apart, "apart"))
    return rename(b.all_of(tests), "assumptions_hold")


def _holds(writer: Writer, constraint: Constraint) -> SSAValue:
    b, expression = writer.b, constraint.expression
    limits = [v.limits for v in expression.variables]
    narrow = max(abs(end) for ends in (expression.interval(), *limits) for end in ends) < 2**62
    kind = ty.INDEX if narrow else ty.integer(128)

    def evaluate(each: Polynomial) -> SSAValue:
        total = b.constant(0, kind)
        for term, factor in each.terms.items():
            parts = (
                evaluate(v.inner)
                if v.kind == "symbol" and v.inner and not narrow
                else b.resize(writer.maps.variable(v), kind)
                for v in term
            )
            total = b.add(reduce(b.mul, parts, b.constant(factor, kind)), total)
        return total

    above = Polynomial({term: k for term, k in expression.terms.items() if k > 0})
    test = "eq" if constraint.equality else "sle"
    return b.compare(test, evaluate(above - expression), evaluate(above))


def _span(writer: Writer, array: Array) -> tuple[SSAValue, SSAValue]:
    """The addresses of the first row that affine accesses may touch, and of the end of the last."""
    b, base = writer.b, writer.memrefs[array.root]
    start = memrefs.address(b, base)
    row = array.strides[0] * ty.size_of(array.element)
    ends = []
    for greatest, word in ((False, "start"), (True, "end")):
        offsets = [(bound + int(greatest)) * row for bound in array.rows(greatest)]
        end = b.add(start, writer.maps.extreme(offsets, greatest))
        ends.append(rename(end, f"{(base.name_hint or '').removesuffix('_flat')}_{word}"))
    return ends[0], ends[1]


class Guard:
    """Made while the raised code is still apart from the function's entry."""

    def __init__(
        self,
        writer: Writer,
        context: list[list[Constraint]],
        pairs: list[Pair],
        original: Operation,
        arguments: Values,
        fields: Sequence[Exposed] = (),
        reading: Values = (),
    ) -> None:
        self._b, self._entry, self._otherwise = writer.b, writer.entry, Block()
        with self._b.inside(self._entry):
            self.test = _write_test(writer, context, pairs, fields, reading)
        tidy(original)
        raise_loops(original, tidy)
        mapping: dict[SSAValue, SSAValue] = dict(zip(body(original).args, arguments, strict=True))
        with self._b.inside(self._otherwise):
            for op in statements(body(original)):
                if type(op) in _CONSTANTS:
                    mapping[op.results[0]] = writer.pure(op, ())
                else:
                    self._b.copy(op, mapping)
            self._b.op(scf.YieldOp, [mapping[x] for x in terminator(body(original)).operands])
        self._prologue = set(all_ops(self._entry))

    def enclose(self) -> None:
        b, ending, then = self._b, terminator(self._entry), Block()
        raised = [op for op in statements(self._entry) if op not in self._prologue]
        with b.inside(then):
            moved = [op for op in raised if type(op) not in _CONSTANTS]
            move_before(moved, b.op(scf.YieldOp, ending.operands))
        sides = [then, self._otherwise]
        choice = b.before(ending).op(scf.IfOp, [self.test], ending.operand_types, blocks=sides)
        ending.operands = choice.results
