"""Write a statement as C over the model's own names, for readers and for OpenScop tools."""

from __future__ import annotations

from collections.abc import Mapping

import islpy as isl
from xdsl.dialects import affine, arith, scf
from xdsl.ir import SSAValue

from polylift.ir import attributes as at
from polylift.ir import types as ty
from polylift.ir.structure import blocks, is_poison, producer, terminator
from polylift.polyhedral.expressions import Term
from polylift.polyhedral.nest import Access, Nest
from polylift.polyhedral.statements import Assignment

_OPERATORS = {
    name: sign
    for sign, names in {
        "+": "addi addf",
        "-": "subi subf",
        "*": "muli mulf",
        "/": "divsi divui divf",
        "%": "remsi remui",
        "&": "andi",
        "|": "ori",
        "^": "xori",
        "<<": "shli",
        ">>": "shrsi shrui",
    }.items()
    for name in names.split()
}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_WIDENINGS = (arith.IndexCastOp, arith.ExtSIOp, arith.ExtFOp)
_CASTS = (arith.SIToFPOp, arith.UIToFPOp, arith.FPToSIOp, arith.TruncFOp, arith.TruncIOp)
_FUNCTIONS = {"maxnumf": "fmax", "minnumf": "fmin", "absf": "fabs", "absi": "labs", "powf": "pow"}
_FUNCTIONS |= {"maxsi": "max", "maxui": "max", "minsi": "min", "minui": "min", "remf": "fmod"}
_FLOATS = {32: "float", 64: "double"}
_INTEGERS = {8: "signed char", 16: "short", 32: "int", 64: "long"}
# A value with many users is written out for each, which can take exponential room.
_LONGEST = 100_000


def formula(nest: Nest, statement: Assignment) -> str:
    writer = _Writer(nest, statement.inputs)
    tests = ""
    for test, holds in statement.scope.tests:
        tests += f"if ({'' if holds else '!'}{writer.value(test)}) "
    value = writer.value(statement.value, outermost=True)
    return f"{tests}{writer.element(statement.target)} = {value};"


class _Writer:
    def __init__(self, nest: Nest, inputs: Mapping[SSAValue, Access]) -> None:
        self._nest, self._inputs = nest, inputs
        self._written: dict[SSAValue, tuple[str, bool]] = {}

    def element(self, access: Access) -> str:
        counters = access.scope.counters
        subscripts = (self._affine(counters, each) for each in access.subscripts)
        return access.array.name + "".join(f"[{each}]" for each in subscripts)

    def _affine(self, counters: tuple[str, ...], expression: Term) -> str:
        names, build = self._build(counters)
        return build.expr_from_pw_aff(isl.PwAff(f"{names} -> {{ [({expression})] }}")).to_C_str()

    def _condition(self, counters: tuple[str, ...], holds: str) -> str:
        names, build = self._build(counters)
        return build.expr_from_set(isl.Set(f"{names} -> {{ : {holds} }}")).to_C_str()

    def _build(self, counters: tuple[str, ...]) -> tuple[str, isl.AstBuild]:
        """isl prints C only over parameters, so the counters pose as such."""
        names = f"[{', '.join([*counters, *self._nest.terms.names()])}]"
        return names, isl.AstBuild.from_context(isl.Set(f"{names} -> {{ : }}"))

    def value(self, value: SSAValue, outermost: bool = False) -> str:
        pending = [value]  # operands first, so that a long sum does not deepen the recursion
        while pending:
            op = producer(last := pending[-1])
            computed = op in self._nest.positions and last not in self._inputs
            if missing := [
                v for v in (op.operands if op and computed else ()) if v not in self._written
            ]:
                pending += missing
            elif pending.pop() not in self._written:
                self._written[last] = self._write(last)
        text, compound = self._written[value]
        if len(text) > _LONGEST:
            return "..."
        return f"({text})" if compound and not outermost else text

    def _write(self, value: SSAValue) -> tuple[str, bool]:
        """The text, and whether it needs brackets as an operand."""
        nest, op = self._nest, producer(value)
        if value in self._inputs:
            return self.element(self._inputs[value]), False
        if name := nest.terms.counters.get(value) or nest.terms.parameters.get(value):
            return name, False
        for constant in (at.integer_value(value), at.float_value(value)):
            if constant is not None:
                return repr(abs(constant) if value.type == ty.I1 else constant), constant < 0
        if is_poison(value):
            return "0", False
        if op is None or (op not in nest.positions and type(op) not in _WIDENINGS):
            return value.name_hint or "input", False
        if op in nest.accesses:
            return self.element(nest.accesses[op]), False
        counters = nest.scopes[op].counters if op in nest.scopes else ()
        if op in nest.indices:
            return self._affine(counters, nest.indices[op]), True
        if type(op) in (affine.IfOp, scf.IfOp):
            index = op.results.index(value)
            then, otherwise = (self.value(terminator(b).operands[index]) for b in blocks(op))
            if type(op) is scf.IfOp:
                return f"{self.value(op.operands[0])} ? {then} : {otherwise}", True
            holds = nest.terms.condition(op)
            return f"{self._condition(counters, holds)} ? {then} : {otherwise}", True
        operands, stem = [self.value(each) for each in op.operands], op.name.partition(".")[2]
        if stem in _OPERATORS:
            return f" {_OPERATORS[stem]} ".join(operands), True
        if stem in ("cmpi", "cmpf") and at.predicate(op)[-2:] in _COMPARISONS:
            return f" {_COMPARISONS[at.predicate(op)[-2:]]} ".join(operands), True
        if type(op) is arith.SelectOp:
            return "{} ? {} : {}".format(*operands), True
        if type(op) is arith.NegfOp:
            return f"-{operands[0]}", True
        if type(op) in _WIDENINGS:
            return operands[0], False
        if type(op) in _CASTS:
            names = _FLOATS if ty.is_float(value.type) else _INTEGERS
            if name := names.get(ty.bits(value.type)):
                return f"({name}){operands[0]}", False
        arguments = ", ".join(self.value(each, outermost=True) for each in op.operands)
        return f"{at.get_text(op, 'callee') or _FUNCTIONS.get(stem, stem)}({arguments})", False
