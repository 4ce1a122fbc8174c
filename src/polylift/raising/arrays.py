"""A pointer that is only subscripted, with one type, as an array with strides."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import pairwise

from xdsl.dialects import func, llvm
from xdsl.ir import Attribute, Operation, SSAValue

from polylift.analysis import effects
from polylift.analysis.linear import stride_of
from polylift.ir import attributes as at
from polylift.ir import types as ty
from polylift.ir.structure import definer
from polylift.raising.expressions import NotAffineError
from polylift.raising.pointers import is_only_measured
from polylift.raising.polynomials import ONE, Polynomial, quotient

Strides = list[Polynomial]  # each one term, outermost first, ending in 1


@dataclass
class Array:
    root: SSAValue
    element: Attribute
    accesses: list[Operation]
    declared: Strides = field(default_factory=lambda: [ONE])  # those of its type
    strides: Strides = field(default_factory=lambda: [ONE])  # those of its affine accesses
    subscripts: dict[Operation, list[Polynomial]] = field(default_factory=dict)
    size: int | None = None  # in bytes, of a parameter that is declared with it

    @property
    def is_written(self) -> bool:
        return any(type(op) is llvm.StoreOp for op in self.accesses)

    def rows(self, greatest: bool) -> list[Polynomial]:
        """The least or greatest first subscript is no further out than all of these."""
        found: dict[Polynomial, int] = {}
        for first, *_ in self.subscripts.values():
            bound = first.extreme(greatest)
            key = bound - bound.constant
            found[key] = (max if greatest else min)(found.get(key, bound.constant), bound.constant)
        return [key + constant for key, constant in found.items()]


def allocates(op: Operation) -> bool:
    return _calls(op, "malloc") and len(op.operands) == len(op.results) == 1


def frees(op: Operation) -> bool:
    return _calls(op, "free") and len(op.operands) == 1 and not op.results


def _calls(op: Operation, name: str) -> bool:
    return type(op) is func.CallOp and at.get_text(op, "callee") == name


def as_array(root: SSAValue, held_as: Attribute | None = None) -> Array:
    """Raises NotAffineError unless the pointer is only subscripted, with one type.

    A memref cannot hold pointers, so a table of them is `held_as` integers.
    """
    steps, accesses, others = effects.derived_uses(root)
    for op in others:
        if frees(op) and root in op.operands and allocates(definer(root)):
            continue
        if type(op) is not llvm.PtrToIntOp or not is_only_measured(op):
            kind = op.name.partition(".")[2].replace("_", " ")
            raise NotAffineError(f"is not only subscripted (it reaches a '{kind}')", root)
    types = {effects.accessed(op).type for op in accesses}
    if len(types) != 1:
        raise NotAffineError("is accessed with several types" if types else "", root)
    element = held_as or types.pop()
    size = ty.size_of(element)
    is_number = ty.is_integer(element) or ty.is_float(element)
    if not is_number or ty.bits(element) not in (8, 16, 32, 64):
        raise NotAffineError("does not hold plain numbers", root)
    uneven = any(stride_of(op) * (at.integer_value(op.operands[1]) or 1) % size for op in steps)
    if uneven or any(at.get_number(op, "alignment") < size for op in accesses):
        raise NotAffineError("is accessed at an offset that is no multiple of its element", root)
    rows = {Polynomial.of(stride_of(op) // size) for op in steps if stride_of(op) % size == 0}
    return Array(root, element, accesses, nested_strides(rows) or [ONE])


def ratio(outer: Polynomial, inner: Polynomial) -> Polynomial | None:
    """Of two single terms, if it is whole."""
    ((x, a),), ((y, b),) = outer.terms.items(), inner.terms.items()
    rest = quotient(x, y)
    return None if rest is None or a % b else Polynomial({rest: a // b})


def nested_strides(strides: set[Polynomial]) -> Strides | None:
    """Outermost first and ending in 1, if each divides the one before it."""

    def size(stride: Polynomial) -> tuple[int, int]:
        ((term, factor),) = stride.terms.items()
        return len(term), factor

    ordered = sorted(strides | {ONE}, key=size, reverse=True)
    return ordered if all(ratio(*pair) for pair in pairwise(ordered)) else None
