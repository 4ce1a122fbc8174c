"""Where a pointer comes from, and which pointers are certain to lie in different objects."""

from __future__ import annotations

import re

from xdsl.dialects import arith, func, llvm
from xdsl.ir import Operation, SSAValue

from polylift.analysis import effects
from polylift.analysis.linear import stride_of
from polylift.ir import attributes as at
from polylift.ir import ops
from polylift.ir.structure import definer, is_poison, made_by, producer

_ALLOCATORS = re.compile(r"malloc|calloc|aligned_alloc|memalign|_Zn[wa]m(St11align_val_t)?")
# Of the C and C++ libraries: these keep no pointer, and write nothing that the program can name.
_HARMLESS = re.compile(
    r"free|_Zd[la]Pvm?(St11align_val_t)?|f?printf|f?puts|putchar|fflush|fwrite|ato[ilf]|clock"
    r"|s?rand|[sdl]rand48|omp_get_wtime|_ZNSt6chrono\w+3nowEv"
)
COPIES = ("memset", "memmove")  # they write where their first argument points


def callee(op: Operation) -> str:
    return "" if type(op) is ops.Function else at.get_text(op, "callee")


def is_harmless(op: Operation) -> bool:
    return bool(_HARMLESS.fullmatch(callee(op)) or _ALLOCATORS.fullmatch(callee(op)))


def is_fresh(pointer: SSAValue) -> bool:
    """Whether the function itself makes the object."""
    op = definer(pointer)
    local = type(op) in (llvm.AllocaOp, ops.DynamicShared)
    return local or bool(_ALLOCATORS.fullmatch(callee(op)))


def cell(address: SSAValue) -> tuple[SSAValue, int, list[int]]:
    """The base, the constant part of the offset, and the strides of the rest, in bytes."""
    offset, strides = 0, []
    while step := made_by(address, llvm.GEPOp):
        address, count = step.operands
        if (known := at.integer_value(count)) is None:
            strides.append(stride_of(step))
        else:
            offset += known * stride_of(step)
    return address, offset, strides


def underlying(pointer: SSAValue) -> SSAValue:
    pointer = effects.base(pointer)
    return underlying(view.operands[0]) if (view := made_by(pointer, ops.View)) else pointer


def origins(pointer: SSAValue) -> set[SSAValue]:
    """The pointers that branches and loops may choose it from. Null is none."""
    found, seen = set(), [underlying(pointer)]
    for value in seen:
        sources = effects.choices(value)
        op = producer(value)
        null = type(op) is llvm.IntToPtrOp and made_by(op.operands[0], arith.ConstantOp)
        if sources is None and not null and not is_poison(value):
            found.add(value)
        seen += [each for each in dict.fromkeys(map(underlying, sources or ())) if each not in seen]
    return found


def escapes(pointer: SSAValue) -> list[Operation]:
    """The ops after which memory, or another function, may hold the pointer."""
    found, seen = list[Operation](), [pointer]
    for value in seen:
        for op in effects.derived_uses(value)[2]:
            around = op.parent_op() if op.name.startswith("scf.") and not op.regions else op
            assert around is not None
            if around.regions or type(op) in (arith.SelectOp, ops.View):
                passed = [*around.results, *(a for r in around.regions for a in r.block.args)]
                seen += [x for x in passed if x.type == value.type and x not in seen]
            elif type(op) is llvm.PtrToIntOp:
                found += [] if is_only_measured(op) else [op]
            elif not is_harmless(op) and not (callee(op) in COPIES and not op.results[0].first_use):
                found.append(op)
    return found


def is_only_measured(cast: Operation) -> bool:
    """Whether an address is only compared or subtracted, so that no pointer is made from it."""
    return all(use.operation.name in ("arith.cmpi", "arith.subi") for use in cast.results[0].uses)


class Objects:
    """`early` holds the ops that run before the function's first effect."""

    def __init__(self, early: set[Operation]) -> None:
        self._early = early
        self._origins: dict[SSAValue, set[SSAValue]] = {}
        self._escapes: dict[SSAValue, list[Operation]] = {}

    def origins(self, pointer: SSAValue) -> set[SSAValue]:
        if pointer not in self._origins:
            self._origins[pointer] = origins(pointer)
        return self._origins[pointer]

    def escapes(self, pointer: SSAValue) -> list[Operation]:
        if pointer not in self._escapes:
            self._escapes[pointer] = escapes(pointer)
        return self._escapes[pointer]

    def is_early(self, pointer: SSAValue) -> bool:
        return type(op := definer(pointer)) is func.FuncOp or op in self._early

    def is_private(self, pointer: SSAValue) -> bool:
        found = self.origins(pointer)
        shared = any(root.kind == "shared" for x in found for root in effects.roots(x))
        return not shared and all(is_fresh(x) and not self.escapes(x) for x in found)

    def apart(self, x: SSAValue, y: SSAValue) -> bool:
        pairs = ((a, b) for a in self.origins(x) for b in self.origins(y))
        return all(
            a is not b and (self._unreached(a, b) or self._unreached(b, a)) for a, b in pairs
        )

    def _unreached(self, target: SSAValue, other: SSAValue) -> bool:
        named = is_fresh(other) or made_by(other, ops.AddressOf) is not None
        if made_by(target, ops.AddressOf):
            return named
        return is_fresh(target) and (named or self.is_early(other) or not self.escapes(target))
