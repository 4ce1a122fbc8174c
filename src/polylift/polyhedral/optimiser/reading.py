"""Read a static control part's IR into statements with expression trees."""

from __future__ import annotations

from typing import Any

import islpy as isl
from xdsl.dialects import affine, arith, memref, scf
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, NoneAttr
from xdsl.ir import Attribute, Operation, SSAValue

from polylift.ir import attributes as at
from polylift.ir import types as ty
from polylift.ir.parsing.invariants import interned
from polylift.ir.structure import blocks, is_poison, producer, terminator, users
from polylift.polyhedral import nest as model
from polylift.polyhedral import scop
from polylift.polyhedral.model import Part
from polylift.polyhedral.optimiser import expressions as ex
from polylift.polyhedral.optimiser import polyhedra, terms
from polylift.polyhedral.optimiser.expressions import Array, Element, Expression
from polylift.polyhedral.optimiser.program import Program, Statement, UnsupportedError, counter
from polylift.polyhedral.optimiser.terms import Term
from polylift.polyhedral.statements import Assignment


def read_program(part: Part) -> Program:
    nest = part.nest
    if nest.barriers:
        raise UnsupportedError("it has barriers")
    for value in (v for op in nest.roots for v in op.results if op.regions or not op.operands):
        if type(producer(value)) is not arith.ConstantOp and any(
            user not in nest.positions for user in users(value)
        ):
            raise UnsupportedError(f"'{value.name_hint or 'a value'}' is used after it")
    reader = _Reader(nest)
    pairs = zip(part.assignments, part.scop.statements, strict=True)
    statements = [reader.statement(each, shown) for each, shown in pairs]
    for s in statements:
        found = ex.nodes(ex.holds(s.domain), *s.tests, s.value)
        bounds = (c for node in found if type(node) is ex.Holds for c in node.terms)
        if any(abs(c.constant) > terms.LARGEST for c in bounds):
            raise UnsupportedError(f"a bound of line {s.location.line} is too large")
    given = {name: value for value, name in nest.terms.parameters.items()}
    context = polyhedra.as_condition(part.scop.context)
    unknown = tuple(name for name in part.scop.parameters if name not in given)
    known = polyhedra.shadow(context, unknown)
    return Program(
        tuple(each for each in statements if not polyhedra.is_empty(each.domain)),
        given | reader.strides,
        known[0] if len(known) == 1 else (),
    )


class _Reader:
    def __init__(self, nest: model.Nest) -> None:
        self.strides: dict[str, SSAValue] = {}
        self._nest = nest
        self._arrays: dict[model.Array, Array] = {}
        self._views = {
            access.array: op.operands[access.writes] for op, access in nest.accesses.items()
        }
        self._shared: dict[Expression, Expression] = {}

    def statement(self, each: Assignment, shown: scop.Statement) -> Statement:
        loops = each.scope.counters
        counters = tuple(map(counter, range(len(loops))))
        self._inputs, self._done = each.inputs, dict[SSAValue, Expression]()
        self._names = {name: name for name in self._nest.terms.names()}
        self._names |= zip(loops, counters, strict=True)
        tests = (
            self._value(test) if outcome else ex.negation(self._value(test))
            for test, outcome in each.scope.tests
        )
        return Statement(
            shown.name,
            shown.location,
            counters,
            polyhedra.as_condition(shown.domain, counters),
            self._element(each.target, each.value.type),
            self._value(each.value),
            tuple(tests),
            tuple(map(int, shown.order[::2])),
            loops,
            tuple(map(terms.term, counters)),
        )

    def _element(self, access: model.Access, t: Attribute) -> Element:
        found = access.array
        if found not in self._arrays:
            owner = producer(found.root) if isinstance(found.root, SSAValue) else None
            view = self._views.get(found)
            if view is None or (owner in self._nest.positions and type(owner) in model.ALLOCATIONS):
                self._arrays[found] = Array(found.name, interned(t))
            else:
                self._arrays[found] = Array(found.name, interned(t), view, self._layout(view))
        subscripts = (polyhedra.parse_term(str(x), self._names) for x in access.subscripts)
        return ex.element(self._arrays[found], *subscripts)

    def _layout(self, view: SSAValue) -> tuple[Term, ...]:
        op, shape = producer(view), view.type
        assert isinstance(shape, MemRefType)
        if isinstance(op, memref.ReinterpretCastOp) and op.static_offsets.get_values() == (0,):
            dynamic = iter(op.strides)
            return tuple(
                self._stride(next(dynamic)) if n == DYNAMIC_INDEX else terms.term(n)
                for n in op.static_strides.get_values()
            )
        sizes = shape.get_shape()
        if not isinstance(shape.layout, NoneAttr) or DYNAMIC_INDEX in sizes[1:]:
            raise UnsupportedError(f"the layout of '{view.name_hint}' is not known")
        return Array.temporary("", ty.I8, *sizes).strides

    def _stride(self, value: SSAValue) -> Term:
        if (known := at.integer_value(value)) is not None:
            return terms.term(known)
        named = (name for name, each in self.strides.items() if each is value)
        name = next(named, f"__stride{len(self.strides)}")
        self.strides[name] = value
        return terms.term(name)

    def _value(self, value: SSAValue) -> Expression:
        if value not in self._done:
            made = self._read(value, interned(value.type))
            self._done[value] = self._shared.setdefault(made, made)
        return self._done[value]

    def _read(self, value: SSAValue, t: Attribute) -> Expression:
        nest, op = self._nest, producer(value)
        if value in self._inputs:
            return self._element(self._inputs[value], t)
        if name := nest.terms.counters.get(value):
            return ex.Index(t, terms.term(self._names[name]))
        real = at.float_value(value)
        number = 0 if is_poison(value) else at.integer_value(value) if real is None else real
        if number is not None and number == number:
            return ex.constant(number, t)
        if op is None or op not in nest.positions or not (op.operands or op in nest.accesses):
            return ex.Given(t, value)
        if op in nest.accesses:
            return self._element(nest.accesses[op], t)
        if op in nest.indices:
            return ex.Index(t, polyhedra.parse_term(str(nest.indices[op]), self._names))
        if type(op) in (affine.IfOp, scf.IfOp):
            index = op.results.index(value)
            sides = (self._value(terminator(b).operands[index]) for b in blocks(op))
            return ex.Choice(t, operands=(self._condition(op), *sides))
        if op.name.startswith(("affine.", "memref.")) or op.regions or len(op.results) > 1:
            raise UnsupportedError(f"'{op.name}' is part of a statement")
        properties: Any = tuple(op.properties.items())
        return ex.Apply(t, type(op), properties, operands=tuple(map(self._value, op.operands)))

    def _condition(self, op: Operation) -> Expression:
        if type(op) is scf.IfOp:
            return self._value(op.operands[0])
        found = isl.Set(f"[{', '.join(self._names)}] -> {{ : {self._nest.terms.condition(op)} }}")
        renamed = {old: terms.term(new) for old, new in self._names.items()}
        return ex.holds(terms.substitute(polyhedra.as_condition(found), renamed))
