"""What the sparsifier is asked to compile, and how the function that it writes is called.

The function is `i32 name(ptr records)`. The records are the `struct sparse_tensor` of
runtime/sparse/, end to end: the result's, then each operand's. It returns a `Status`.

The caller fills in every level's `size`, and all else of the operands and of a dense result. The
function fills in the rest of a sparse result, with arrays that the caller must release. Sizes
must agree, operands must have passed `__polylift_sparse_check` unless the plan says that its loops
check them, and the result must overlap no operand.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

from polylift.diagnostics import Remark
from polylift.sparsifier.expression import Assignment
from polylift.sparsifier.formats import Format

# By NumPy's names, numbered as in runtime/sparse/.
VALUE_TYPES = (
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float32", "float64", "complex64", "complex128"),
)
ENTRY, RESIDENT = "kernel", "_resident"  # the name for Python, and a suffix of sparsifier/on_gpu.py
LEVEL_FIELDS = ("size", "positions", "coordinates", "count")  # 8 bytes each


class Status(IntEnum):
    DONE = 0
    BAD_INDEX = 1
    NOT_CANONICAL = 2
    OUT_OF_MEMORY = 3
    NEEDS_WIDE_INDICES = 4
    NOT_SINGLETON = 5
    DEVICE_FAILED = 6


@dataclass(frozen=True)
class TensorType:
    format: Format
    values: str = "float64"
    index_bytes: int = 4  # of positions and coordinates alike

    @property
    def record_bytes(self) -> int:
        return 8 + 8 * len(LEVEL_FIELDS) * len(self.format.levels)


@dataclass(frozen=True)
class Problem:
    """The arithmetic is in the result's type, to which each operand is converted as it is read."""

    assignment: Assignment
    result: TensorType
    operands: tuple[TensorType, ...]  # in the order of `assignment.operands`
    hypersparse: bool = True  # a dimension may be too large for a dense vector


@dataclass(frozen=True)
class Plan:
    remarks: tuple[Remark, ...]
    checks_indices: bool  # its loops do, and take them in any order, if no size is 0
    has_temporaries: bool
    assembles: bool  # some sparse tensor
    pattern: str | None  # the operand whose index arrays the result has too
