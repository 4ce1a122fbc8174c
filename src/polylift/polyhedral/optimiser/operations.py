"""What operations cost, and which of them may be regrouped."""

from __future__ import annotations

from dataclasses import dataclass, replace

from xdsl.dialects import arith

from polylift.ir import attributes as at
from polylift.ir import ops
from polylift.ir import types as ty
from polylift.ir.folding import DIVISIONS
from polylift.polyhedral.optimiser import expressions as ex
from polylift.polyhedral.optimiser.expressions import Apply, Choice, Element, Expression
from polylift.polyhedral.optimiser.program import Statement

_INSTRUCTIONS = frozenset(
    {"fma", "fmuladd", "sqrt", "absf", "absi", "fabs", "abs", "floor", "ceil", "trunc", "copysign"}
    | {"roundeven", "rint", "minnum", "maxnum", "ctpop", "ctlz", "cttz", "fshl", "fshr", "bswap"}
)
_CALL_CYCLES = 20.0


def is_call(node: Expression) -> bool:
    """Whether it runs a function of the C library, one lane at a time."""
    if not isinstance(node, Apply):
        return False
    function = node.kind is ops.Function or node.kind.name.startswith("math.")
    return function and node.name not in _INSTRUCTIONS


def _divides(node: Expression) -> bool:
    return isinstance(node, Apply) and node.name in ("divf", "sqrt")


def cycles_of(node: Expression, lanes: int = 1) -> float:
    """How long it keeps the arithmetic units busy, for each lane."""
    if is_call(node):
        return _CALL_CYCLES + (lanes > 1) * 4
    if _divides(node):
        return 4.0 if lanes == 1 else 2.0 if ty.bits(node.type) == 64 else 0.7
    if isinstance(node, Apply) and node.kind in DIVISIONS:
        return 7.0 if ex.may_trap(node) else 2.0 / lanes
    return 0.5 / lanes if isinstance(node, Apply | Choice) else 0.0


def latency_of(node: Expression) -> float:
    if is_call(node):
        return 2 * _CALL_CYCLES
    if _divides(node) or ex.may_trap(node):
        return 15.0
    return 4.0 if ty.is_float(node.type) and node.operands else 1.0 if node.operands else 0.0


def widest_bits(statement: Statement) -> int:
    """Of the numbers that would fill its lanes, or 0 if one of its types cannot be a lane."""
    found = list(ex.nodes(statement.target, *statement.tests, statement.value))
    types = [node.type for node in found]
    if not all(
        ty.is_float(t) or (ty.is_integer(t) and ty.bits(t) in (1, 8, 16, 32, 64)) for t in types
    ):
        return 0
    data = (n.type for n in found if isinstance(n, Element) or ty.is_float(n.type))
    computed = (min(32, ty.bits(n.type)) for n in found if isinstance(n, Apply))
    return max(8, *map(ty.bits, data), *computed)


def as_update(statement: Statement) -> Expression | None:
    """The value that the statement leaves in its target, if it reads that whatever the data."""
    value, tests = statement.value, statement.tests
    if statement.target not in ex.elements(*tests[:1] or [value], surely=True):
        return None
    for test in reversed(tests):
        value = Choice(value.type, operands=(test, value, statement.target))
    sure = set(ex.elements(value, surely=True))

    def eager(node: Expression) -> Expression | None:
        if not isinstance(node, Choice) or any(map(ex.may_trap, ex.nodes(node))):
            return None
        if not sure.issuperset(ex.elements(node)):
            return None
        return ex.select(*(ex.rewrite(each, eager) for each in node.operands))

    return ex.rewrite(value, eager)


@dataclass(frozen=True)
class Reduction:
    """An update that gives the same result however its inputs are grouped.

    Among reals that compare equal (the two zeros) or not at all (NaN), the source's order decides
    which one a minimum or maximum gives. That is `fussy`: such a result is computed again in order.
    """

    update: Expression  # the target's new value
    combination: Expression  # of the target and `other`, which stands for a partial result
    other: Expression
    identity: Expression | None  # None if any value that is already included may stand for it
    fussy: bool = False
    drops_nan: bool = True  # so partial results may be combined in order with no further care
    keeps_ties: bool = True  # so the target's first value, if it is included again, cannot win

    def combine(self, x: Expression, y: Expression, target: Element) -> Expression:
        return ex.rewrite(self.combination, {target: x, self.other: y}.get)


_IDENTITIES = {"addi": 0, "ori": 0, "xori": 0, "muli": 1, "andi": -1, "addf": -0.0, "mulf": 1.0}
_EXTREMES = ("minsi", "maxsi", "minui", "maxui")
_REAL_EXTREMES = ("minnumf", "maxnumf", "minnum", "maxnum")
_SUMS = {"subi": "addi", "subf": "addf", "fma": "addf", "fmuladd": "addf"}
_KINDS = {kind.name.removeprefix("arith."): kind for kind in arith.Arith.operations}


def reduction_of(statement: Statement, reassociate: bool) -> Reduction | None:
    target, update = statement.target, as_update(statement)
    if update is None or target.type == ty.I1:
        return None
    other = ex.element(ex.Array("partial", target.type))
    if found := _extreme(update, target, other):
        return found
    names = _path(update, target)
    if names is None or len(names) != 1:
        return None
    (name,) = names
    if name in _EXTREMES or name in _REAL_EXTREMES:
        outermost = next(
            n
            for n in ex.nodes(update)
            if isinstance(n, Apply) and n.name == name and n.type == target.type
        )
        combination = replace(outermost, operands=(target, other))
        return Reduction(
            update, combination, other, None, name in _REAL_EXTREMES and not reassociate
        )
    if name not in _IDENTITIES or (ty.is_float(target.type) and not reassociate):
        return None
    combination = Apply(target.type, _KINDS[name], operands=(target, other))
    identity = ex.constant(_IDENTITIES[name], target.type)
    return Reduction(_wrapping(update, target), combination, other, identity)


def _mentions(node: Expression, target: Element) -> bool:
    return target in ex.elements(node)


def _path(node: Expression, target: Element) -> set[str] | None:
    """The operations that the target's value goes through, if it is used just once on each way."""
    if node == target:
        return set()
    places = [i for i, each in enumerate(node.operands) if _mentions(each, target)]
    if isinstance(node, Choice) or (isinstance(node, Apply) and node.kind is arith.SelectOp):
        sides = [_path(each, target) for each in node.operands[1:]]
        if places != [1, 2] or None in sides:
            return None
        return set().union(*filter(None, sides))
    if not isinstance(node, Apply) or len(places) != 1:
        return None
    wanted = {"subi": 0, "subf": 0, "fma": 2, "fmuladd": 2}.get(node.name, places[0])
    inner = _path(node.operands[wanted], target) if places == [wanted] else None
    return None if inner is None else inner | {_SUMS.get(node.name, node.name)}


def _wrapping(node: Expression, target: Element) -> Expression:
    """Sums in another order may overflow on the way, and still end right."""
    if node == target or not _mentions(node, target):
        return node
    operands = tuple(_wrapping(each, target) for each in node.operands)
    if not isinstance(node, Apply):
        return replace(node, operands=operands)
    kept = tuple(each for each in node.properties if each[0] != "overflowFlags")
    return replace(node, properties=kept, operands=operands)


def _extreme(update: Expression, target: Element, other: Element) -> Reduction | None:
    """A choice between the target and one value, by comparing just those two."""
    if not isinstance(update, Apply) or update.kind is not arith.SelectOp:
        return None
    test, *sides = update.operands
    if not isinstance(test, Apply) or test.kind not in (arith.CmpiOp, arith.CmpfOp):
        return None
    if set(test.operands) != set(sides) or target not in sides:
        return None
    value = sides[1 - sides.index(target)]
    real = test.kind is arith.CmpfOp
    code = getattr(test.property("predicate"), "value").data  # noqa: B009
    predicate = (at.FLOAT_PREDICATES if real else at.INTEGER_PREDICATES)[code]
    if _mentions(value, target) or predicate[1:] not in ("lt", "le", "gt", "ge"):
        return None
    combination = ex.rewrite(update, ex.swap(value, other))
    keeps_own = (sides[1] == target) == (predicate[0] == "o")  # when either is a NaN
    keeps_ties = (sides[1] == target) == (predicate[2] == "t")
    return Reduction(update, combination, other, None, real, keeps_own or not real, keeps_ties)
