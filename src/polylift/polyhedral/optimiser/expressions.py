"""What a statement computes, as a tree that no longer depends on the loops around it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from xdsl.dialects import arith
from xdsl.ir import Attribute, Operation, SSAValue

from polylift.ir import attributes as at
from polylift.ir import types as ty
from polylift.ir.folding import DIVISIONS
from polylift.polyhedral.optimiser import terms
from polylift.polyhedral.optimiser.terms import Condition, Term

MOST_STEP = 4  # elements so far apart are still loaded as vectors, and shuffled


@dataclass(eq=False)
class Array:
    """The user's memory if it has a `view`; else a temporary, which has `extents` once placed."""

    name: str
    element: Attribute
    view: SSAValue | None = None
    strides: tuple[Term, ...] = ()
    extents: tuple[Term, ...] = ()
    registers: bool = False  # only constants and the lane subscript it

    @classmethod
    def temporary(
        cls, name: str, element: Attribute, *extents: Term | int, registers: bool = False
    ) -> Array:
        sizes = tuple(map(terms.term, extents))
        strides = tuple(terms.product(sizes[i + 1 :]) for i in range(len(sizes)))
        return cls(name, element, None, strides, sizes, registers)

    @property
    def bytes(self) -> Term:
        return terms.product(self.extents) * ty.size_of(self.element)


@dataclass(frozen=True, eq=False)
class Expression:
    """Equal trees compare equal. A subtree may be shared, so walks must not revisit it."""

    type: Attribute
    operands: tuple[Expression, ...] = field(default=(), kw_only=True)

    @cached_property
    def _key(self) -> tuple[object, ...]:
        return type(self), *(getattr(self, name) for name in self.__dataclass_fields__)

    @cached_property
    def _hash(self) -> int:
        return hash(self._key[2:])

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if self is other:
            return True
        return isinstance(other, Expression) and (self._hash, self._key) == (
            other._hash,
            other._key,
        )

    @property
    def terms(self) -> tuple[Term, ...]:
        return ()

    @cached_property
    def variables(self) -> frozenset[str]:
        return frozenset(terms.variables_of(self.terms)).union(
            *(each.variables for each in self.operands)
        )


@dataclass(frozen=True, eq=False)
class Element(Expression):
    array: Array
    subscripts: tuple[Term, ...]

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.subscripts

    def step(self, variable: str) -> int | None:
        """How many elements on it lies when the variable grows by one; None for a row or more."""
        total = 0
        strides = self.array.strides or (*[None] * len(self.subscripts), terms.term(1))[1:]
        for subscript, stride in zip(self.subscripts, strides, strict=True):
            if (step := subscript.step(variable)) == 0:
                continue
            if step is None or stride is None or stride.factors or stride.constant > MOST_STEP:
                return None
            total += step * stride.constant
        # Two subscripts that cancel would let the lanes meet.
        return total if total or variable not in self.variables else None


@dataclass(frozen=True, eq=False)
class Index(Expression):
    value: Term

    @property
    def terms(self) -> tuple[Term, ...]:
        return (self.value,)


@dataclass(frozen=True, eq=False)
class Holds(Expression):
    condition: Condition

    @property
    def terms(self) -> tuple[Term, ...]:
        return tuple(each for piece in self.condition for each in piece)


@dataclass(frozen=True, eq=False)
class Given(Expression):
    """A value from before the nest."""

    value: SSAValue


@dataclass(frozen=True, eq=False)
class Constant(Expression):
    text: str  # so that the two zeros differ

    @property
    def value(self) -> float:
        return float(self.text) if ty.is_float(self.type) else int(self.text)


@dataclass(frozen=True, eq=False)
class Apply(Expression):
    """A pure op."""

    kind: type[Operation]
    properties: tuple[tuple[str, Attribute], ...] = ()

    def property(self, name: str) -> Attribute | None:
        return dict(self.properties).get(name)

    @cached_property
    def name(self) -> str:
        """The op's name without its dialect, or that of the function that it calls."""
        callee = getattr(self.property("callee"), "data", self.kind.name)
        return str(callee).rpartition(".")[2]


@dataclass(frozen=True, eq=False)
class Choice(Expression):
    """A condition and two values, of which only the chosen one may be computed."""


@dataclass(frozen=True, eq=False)
class Alternate(Expression):
    """Every other lane of two vectors laid end to end, from lane `first`."""

    first: int


def element(array: Array, *subscripts: Term | int) -> Element:
    return Element(array.element, array, tuple(map(terms.term, subscripts)))


def holds(condition: Condition) -> Holds:
    return Holds(ty.I1, condition)


def constant(value: float, t: Attribute) -> Constant:
    return Constant(t, repr(float(value) if ty.is_float(t) else int(value)))


def select(test: Expression, x: Expression, y: Expression) -> Expression:
    return Apply(x.type, arith.SelectOp, operands=(test, x, y))


def negation(test: Expression) -> Expression:
    return Apply(ty.I1, arith.XOrIOp, operands=(test, constant(-1, ty.I1)))


def compare_reals(predicate: str, x: Expression, y: Expression) -> Expression:
    properties = (("predicate", at.number(at.FLOAT_PREDICATES.index(predicate))),)
    return Apply(ty.I1, arith.CmpfOp, properties, operands=(x, y))


def nodes(*roots: Expression, surely: bool = False) -> Iterator[Expression]:
    """Each distinct subtree once. With `surely`, not those that only a choice may need."""
    seen: set[Expression] = set()
    pending = list(reversed(roots))
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            yield node
            lazy = surely and type(node) is Choice
            pending += reversed(node.operands[:1] if lazy else node.operands)


def elements(*roots: Expression, surely: bool = False) -> list[Element]:
    return [node for node in nodes(*roots, surely=surely) if type(node) is Element]


def may_trap(node: Expression) -> bool:
    if not isinstance(node, Apply) or node.kind not in DIVISIONS:
        return False
    divisor = node.operands[1]
    return not isinstance(divisor, Constant) or divisor.value in (0, -1)


def rewrite(root: Expression, change: Callable[[Expression], Expression | None]) -> Expression:
    """Replaces the outermost subtrees for which `change` has something."""
    done: dict[Expression, Expression] = {}

    def visit(node: Expression) -> Expression:
        if node not in done:
            if (changed := change(node)) is None:
                operands = tuple(map(visit, node.operands))
                same = all(x is y for x, y in zip(operands, node.operands, strict=True))
                changed = node if same else replace(node, operands=operands)
            done[node] = changed
        return done[node]

    return visit(root)


def swap(old: Expression, new: Expression) -> Callable[[Expression], Expression | None]:
    return lambda node: new if node == old else None


def substitute(root: Expression, values: Mapping[str, Term]) -> Expression:
    def change(node: Expression) -> Expression | None:
        if node.variables.isdisjoint(values):
            return node
        if isinstance(node, Element):
            return moved(node, values)
        if isinstance(node, Index):
            return replace(node, value=node.value.substitute(values))
        if isinstance(node, Holds):
            return holds(terms.substitute(node.condition, values))
        return None

    return rewrite(root, change)


def moved(node: Element, values: Mapping[str, Term]) -> Element:
    return element(node.array, *(each.substitute(values) for each in node.subscripts))
