"""OpenCL's work-item functions, in terms of the launch's indices and sizes.

A launch by polylift's runtime has no global offset, and all its work-groups have one size.
"""

from __future__ import annotations

from functools import partial

from xdsl.ir import SSAValue

from polylift.ir import attributes as at
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values

# Each query: the launch values to multiply, those to add, and its value beyond the third axis.
_QUERIES = {
    "get_local_id": ((), ("thread",), 0),
    "get_group_id": ((), ("block",), 0),
    "get_local_size": ((), ("block_size",), 1),
    "get_enqueued_local_size": ((), ("block_size",), 1),
    "get_num_groups": ((), ("grid_size",), 1),
    "get_global_id": (("block", "block_size"), ("thread",), 0),
    "get_global_size": (("grid_size", "block_size"), (), 1),
    "get_global_offset": ((), (), 0),
}
_LINEAR = {
    "get_global_linear_id": ("get_global_id", "get_global_size"),
    "get_local_linear_id": ("get_local_id", "get_local_size"),
}


def work_item_value(b: Builder, name: str, operands: Values) -> SSAValue | None:
    """What the function gives, or None if it is not one of these."""
    if name in _QUERIES:
        return _query(b, name, operands[0])
    return _linear(b, *_LINEAR[name]) if name in _LINEAR else None


def _linear(b: Builder, index: str, size: str) -> SSAValue:
    number = _query(b, index, b.constant(2, ty.I32))
    for axis in (b.constant(1, ty.I32), b.constant(0, ty.I32)):
        number = b.add(b.mul(number, _query(b, size, axis)), _query(b, index, axis))
    return number


def _query(b: Builder, name: str, dimension: SSAValue) -> SSAValue:
    factors, terms, beyond = _QUERIES[name]

    def read(axis: int, kind: str) -> SSAValue:
        return b.resize(b.launch_value(kind, axis), ty.I64, signed=False)

    result = b.constant(beyond, ty.I64)
    for axis in (2, 1, 0):
        if at.integer_value(dimension) in (None, axis):
            value = b.mul(*map(partial(read, axis), factors)) if factors else b.constant(0, ty.I64)
            for kind in terms:
                value = b.add(value, read(axis, kind))
            result = b.select(b.compare("eq", dimension, axis), value, result)
    return result
