"""Give a `Storage` back in the user's terms: as a NumPy or SciPy array where there is one."""

from __future__ import annotations

from functools import cache
from typing import Any

from polylift.sparse._storage import (
    Storage,
    dense_array,
)
from polylift.sparsifier.format_names import format_name, parse_format
from polylift.sparsifier.formats import Format


def result_of(storage: Storage) -> Any:
    """A NumPy array or scalar, a SciPy array, or else a `Tensor`; never a copy."""
    format = storage.type.format
    if format.is_dense:
        return dense_array(storage)[()]
    if len(storage.shape) == 2 and (family := scipy_family(format)):
        return scipy_array(storage, family)
    from polylift.sparse._tensor import Tensor

    return Tensor._owning(storage)


@cache
def scipy_family(format: Format) -> str | None:
    """SciPy's name for the format, if it has one."""
    if format == parse_format("coo", format.order):
        return "coo" if format.order else None
    family = format_name(format).partition("(")[0]
    return family if family in ("csr", "csc", "bsr") else None


def scipy_array(storage: Storage, family: str) -> Any:
    """SciPy's constructors scan and may copy the indices, so an empty array is filled in."""
    kind, attributes = _empty_scipy_array(family)
    made = kind.__new__(kind)
    made.__dict__.update(attributes)
    made._shape, made.data = storage.shape, storage.flat_values()
    if family == "coo":
        made.coords = tuple(map(storage.coordinates, range(len(storage.shape))))
    else:
        made.indptr, made.indices = storage.positions(1), storage.coordinates(1)
    if family == "bsr":
        rows, columns = (level.block for level in storage.type.format.levels[:2])
        made.data = made.data.reshape(-1, rows, columns)
    return made


@cache
def _empty_scipy_array(family: str) -> tuple[Any, dict[str, Any]]:
    import scipy.sparse

    empty = getattr(scipy.sparse, f"{family}_array")((1, 1))
    empty.has_canonical_format = True
    return type(empty), vars(empty)
