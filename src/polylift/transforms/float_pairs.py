"""Pass two floats of a small struct as one double, which takes the register that C expects."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import ArrayAttr, FunctionType
from xdsl.ir import Attribute, Operation, SSAValue

from polylift.diagnostics import CompileError
from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values
from polylift.ir.structure import (
    all_ops,
    blocks,
    body,
    function_of,
    redirect,
    replace,
    terminator,
    walk,
)

# Of a host function: the position of each pair's first float among its parameters or results.
PAIRS, RESULT_PAIRS = "polylift.pairs", "polylift.result_pairs"

T = TypeVar("T")


def pack_pairs(module: Operation) -> None:
    calls = [op for op in walk(module) if type(op) is func.CallOp]
    for op in walk(module):
        if type(op) is ops.CallIndirect and {PAIRS, RESULT_PAIRS} & set(op.attributes):
            _pack_call(op)
    for function in all_ops(body(module)):
        pairs, result_pairs = (at.get_numbers(function, key) for key in (PAIRS, RESULT_PAIRS))
        if not isinstance(function, func.FuncOp) or not (pairs or result_pairs):
            continue
        old = function.function_type
        sides = _packed_types(function, old.inputs.data, old.outputs.data)
        function.properties["function_type"] = FunctionType.from_lists(*sides)
        if function.arg_attrs:
            function.properties["arg_attrs"] = ArrayAttr(_merged(function.arg_attrs.data, pairs))
        for call in calls:
            if at.get_text(call, "callee") == (name := symbols.name_of(function)):
                b = Builder(function_of(call)).before(call)
                made = b.call(name, _pack(b, call.operands, pairs), sides[1])
                replace(call, _unpack(b, made, result_pairs))
        for entry in blocks(function):
            b, arguments = Builder(function).at_start(entry), entry.args
            given = [entry.insert_arg(t, len(entry.args)) for t in sides[0]]
            for argument, value in zip(arguments, _unpack(b, given, pairs), strict=True):
                redirect(argument, value)
                entry.erase_arg(argument)
            ending = terminator(entry)
            ending.operands = _pack(b.before(ending), ending.operands, result_pairs)


def _packed_types(op: Operation, *sides: Sequence[Attribute]) -> list[list[Attribute]]:
    found = []
    for types, key in zip(sides, (PAIRS, RESULT_PAIRS), strict=True):
        firsts = at.get_numbers(op, key)
        if any(tuple(types[i : i + 2]) != (ty.F32, ty.F32) or i + 1 in firsts for i in firsts):
            raise CompileError.at(at.location_of(op), "a pair must be two floats")
        found.append(_merged([ty.F64 if i in firsts else t for i, t in enumerate(types)], firsts))
    return found


def _pack_call(call: Operation) -> None:
    b, pairs = Builder(function_of(call)).before(call), at.get_numbers(call, PAIRS)
    _, results = _packed_types(call, call.operand_types[1:], call.result_types)
    made = b.op(ops.CallIndirect, [call.operands[0], *_pack(b, call.operands[1:], pairs)], results)
    if isinstance(passing := call.attributes.get("polylift.arg_attrs"), ArrayAttr):
        made.attributes["polylift.arg_attrs"] = ArrayAttr(_merged(passing.data, pairs))
    replace(call, _unpack(b, made.results, at.get_numbers(call, RESULT_PAIRS)))


def _merged(items: Sequence[T], firsts: Sequence[int]) -> list[T]:
    return [item for i, item in enumerate(items) if i - 1 not in firsts]


def _pack(b: Builder, values: Values, firsts: Sequence[int]) -> list[SSAValue]:
    packed = list(values)
    for i in firsts:
        low, high = (b.resize(b.reinterpret(v, ty.I32), ty.I64, False) for v in values[i : i + 2])
        packed[i] = b.reinterpret(b.either(low, b.binary(arith.ShLIOp, high, 32)), ty.F64)
    return _merged(packed, firsts)


def _unpack(b: Builder, values: Values, firsts: Sequence[int]) -> list[SSAValue]:
    found: list[SSAValue] = []
    for value in values:
        if len(found) in firsts:
            bits = b.reinterpret(value, ty.I64)
            halves = bits, b.binary(arith.ShRUIOp, bits, 32)
            found += [b.reinterpret(b.resize(half, ty.I32), ty.F32) for half in halves]
        else:
            found.append(value)
    return found
