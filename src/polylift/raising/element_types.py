"""Sort the accesses through a pointer by the type that they move."""

from __future__ import annotations

from itertools import combinations
from math import gcd

from xdsl.dialects import llvm
from xdsl.ir import Attribute, Operation, SSAValue

from polylift.analysis import effects
from polylift.ir import attributes as at
from polylift.ir import types as ty
from polylift.ir.builder import Builder
from polylift.ir.structure import replace, walk
from polylift.raising import pointers


def by_base(function: Operation) -> dict[SSAValue, list[Operation]]:
    found: dict[SSAValue, list[Operation]] = {}
    for op in walk(function):
        if type(op) in (llvm.LoadOp, llvm.StoreOp):
            found.setdefault(effects.base(op.operands[-1]), []).append(op)
    return found


def by_type(accesses: list[Operation]) -> dict[Attribute, list[Operation]]:
    found: dict[Attribute, list[Operation]] = {}
    for op in accesses:
        found.setdefault(effects.accessed(op).type, []).append(op)
    return found


def share_bytes(groups: dict[Attribute, list[Operation]]) -> bool:
    """Whether accesses of two types may meet, which the fields of an array of structs never do."""
    cells = {t: [pointers.cell(op.operands[-1]) for op in group] for t, group in groups.items()}
    period = gcd(*(stride for each in cells.values() for *_, steps in each for stride in steps))
    touched = [
        {(start + k) % (period or 2**64) for _, start, _ in each for k in range(ty.size_of(t))}
        for t, each in cells.items()
    ]
    return any(x & y for x, y in combinations(touched, 2))


def unify_types(function: Operation) -> None:
    """A struct is copied as integers; where its fields are floats, the copy can move floats."""
    b = Builder(function)
    for groups in map(by_type, by_base(function).values()):
        real = next(filter(ty.is_float, groups), None)
        if real is None or set(groups) != {real, ty.integer(ty.bits(real))}:
            continue
        for op in groups[ty.integer(ty.bits(real))] if share_bytes(groups) else ():
            b.before(op)
            if op.results:
                loaded = b.load(op.operands[0], real, at.get_number(op, "alignment"))
                replace(op, [b.reinterpret(loaded, op.results[0].type)])
            elif at.integer_value(op.operands[0]) == 0:
                op.operands[0] = b.constant(0, real)
            else:
                op.operands[0] = b.reinterpret(op.operands[0], real)
