"""Lay out a thread's local array for many threads at once.

Where every access to it has one size, the copies are interleaved element by element, so that
threads that use the same subscript touch neighbouring addresses. Otherwise they lie end to end.
"""

from __future__ import annotations

from xdsl.ir import Operation

from polylift.analysis import effects
from polylift.analysis.linear import stride_of
from polylift.ir import attributes as at
from polylift.ir import types as ty


def interleaved_size(array: Operation) -> int | None:
    """The size of its elements, if its copies can be interleaved."""
    _, accesses, escapes = effects.derived_uses(array.results[0])
    sizes = {ty.size_of(effects.accessed(op).type) for op in accesses}
    unit = max(sizes, default=1)
    aligned = all(at.get_number(op, "alignment") >= unit for op in (array, *accesses))
    return unit if not escapes and len(sizes) == 1 and aligned and unit.bit_count() == 1 else None


def replicate(array: Operation, copies: int) -> int:
    """Makes room for that many threads. Returns the bytes from one's start to the next's."""
    size, alignment = ty.size_of(array.properties["elem_type"]), at.get_number(array, "alignment")
    padded = -(-size // alignment) * alignment
    if unit := interleaved_size(array):
        steps, accesses, _ = effects.derived_uses(array.results[0])
        for step in steps:
            step.properties["elem_type"] = ty.byte_array(stride_of(step) * copies)
        for op in accesses:
            op.properties["alignment"] = at.number(unit)
    array.properties["elem_type"] = ty.byte_array(padded * copies)
    array.properties["alignment"] = at.number(max(alignment, 64))
    return unit or padded
