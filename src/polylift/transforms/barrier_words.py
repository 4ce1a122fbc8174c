"""Give PTX's named barriers the shared memory that they count in, which each block first clears."""

from __future__ import annotations

from xdsl.dialects.builtin import ArrayAttr, BytesAttr
from xdsl.ir import Attribute, Operation, SSAValue

from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder
from polylift.ir.structure import body, function_of, functions, replace, walk

_WORDS = "__polylift_barrier_words"


def add_barrier_words(module: Operation, linkage: str) -> None:
    """Files that call each other must count in one variable, so theirs is `weak`."""
    uses = [op for op in walk(module) if at.get_text(op, "callee") == symbols.BARRIER_WORDS]
    properties: dict[str, Attribute] = {
        **{key: at.text(_WORDS) for key in ("sym_name", "source_name")},
        "space": at.text("shared"),
        "linkage": at.text(linkage),
        "size": at.number(4 * symbols.BARRIER_WORD_COUNT),
        "alignment": at.number(4),
        "data": BytesAttr(b""),
        "relocations": ArrayAttr([]),
    }
    variable = ops.Global.create(properties=properties, location=uses[0].location)
    body(module).insert_op_before(variable, functions(module)[0])
    for op in uses:
        replace(op, [Builder(function_of(op)).before(op).address_of(_WORDS)])
    for kernel in symbols.kernels(module):
        if variable in symbols.reached_from(kernel):
            _clear(Builder(kernel).at_start(body(kernel)))


def _clear(b: Builder) -> None:
    def clear(position: SSAValue) -> None:
        b.store(b.constant(0, ty.I32), b.offset(b.address_of(_WORDS), position, ty.I32))

    b.counted_loop(b.constant(0, ty.I32), symbols.BARRIER_WORD_COUNT, 1, clear)
    b.op(ops.Barrier)
