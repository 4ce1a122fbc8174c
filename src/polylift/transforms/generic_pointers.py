"""Answer `to_global` and its kin on a machine whose addresses do not say which space they are in.

Nearly always the cast that made the generic pointer is in sight. If some test's is not, every
generic pointer of the module carries its space in its top bits, which are cleared for each access.
"""

from __future__ import annotations

from xdsl.dialects import arith, func, llvm
from xdsl.ir import Operation, SSAValue

from polylift.analysis import effects
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder
from polylift.ir.structure import functions, is_poison, made_by, replace, walk

# Global is 0, so that the addresses in variables' initial values need no tag.
_TAGS = {"global": 0, "local": 1, "private": 2}
_SHIFT = 60


def resolve_space_tests(module: Operation) -> None:
    """Replaces each ToSpace. The casts that take their place may be between any two spaces."""
    unknown = False
    for function in functions(module):
        b = Builder(function)
        for op in walk(function):
            if type(op) is not ops.ToSpace:
                continue
            found, t = _origins(op.operands[0]), op.results[0].type
            if found <= {ty.space_of(t)}:
                replace(op, [b.before(op).apply(ops.SpaceCast, op.operands, t)])
            elif found.isdisjoint({ty.space_of(t), "generic"}):
                replace(op, [b.before(op).constant(0, t)])
            else:
                unknown = True
    for function in functions(module) if unknown else ():
        b = Builder(function)
        for op in walk(function):
            _use_tags(b, op)


def _origins(pointer: SSAValue) -> set[str]:
    """The spaces that a generic pointer may have been cast from; generic, if that is not known."""
    found, pending = set(), [effects.base(pointer)]
    for value in pending:
        if cast := made_by(value, ops.SpaceCast):
            found.add(ty.space_of(cast.operands[0].type))
        elif (sources := effects.choices(value)) is None:
            found.add("generic")
        else:
            more = dict.fromkeys(map(effects.base, sources))
            pending += [x for x in more if x not in pending and not is_poison(x)]
    return found


def _is_generic(value: SSAValue) -> bool:
    return ty.space_of(value.type) == "generic"


def _bare(b: Builder, pointer: SSAValue) -> SSAValue:
    return b.both(b.reinterpret(pointer, ty.I64), (1 << _SHIFT) - 1)


def _use_tags(b: Builder, op: Operation) -> None:
    if type(op) in (ops.SpaceCast, ops.ToSpace):
        x, t = op.operands[0], op.results[0].type
        number, zero = b.before(op).reinterpret(x, ty.I64), b.constant(0, ty.I64)
        if type(op) is ops.ToSpace:
            tag = b.binary(arith.ShRUIOp, number, _SHIFT)
            number = b.select(b.compare("eq", tag, _TAGS[ty.space_of(t)]), _bare(b, x), zero)
        elif _is_generic(x):
            number = _bare(b, x)
        else:
            tagged = b.either(number, _TAGS[ty.space_of(x.type)] << _SHIFT)
            number = b.select(b.compare("eq", number, 0), zero, tagged)
        replace(op, [b.reinterpret(number, t)])
        return
    if type(op) is func.CallOp and not symbols.is_device_call(op):
        positions = list(range(len(op.operands)))
    elif effects.address(op):
        positions = [int(type(op) in (llvm.StoreOp, ops.VolatileStore))]
    else:
        return
    for position in positions:
        if _is_generic(x := op.operands[position]):
            op.operands[position] = b.before(op).reinterpret(_bare(b, x), x.type)
