"""Read and write tensors, in the kind of file that the suffix names."""

from __future__ import annotations

import gzip
import io
import os
import zlib
from collections.abc import Mapping
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile

import numpy as np

from polylift.diagnostics import CompileError, LaunchError
from polylift.sparse._operands import storage_of
from polylift.sparse._results import result_of, scipy_family
from polylift.sparse._storage import Array, checked, dense_array
from polylift.sparse._tensor import Tensor
from polylift.sparse._text_files import read_frostt, read_matrix_market
from polylift.sparsifier.expression import Assignment, accesses

SUFFIXES = (".mtx", ".mtx.gz", ".tns", ".tns.gz", ".npy", ".npz")
_NPZ_VERSION = 1


def load(path: str | os.PathLike[str]) -> Array | Tensor:
    """Reads a file: a NumPy array if it is dense, or else a `Tensor`."""
    return _read(os.fspath(path), "", None)[0]


def save(path: str | os.PathLike[str], value: Any) -> None:
    """Writes anything that a kernel takes or returns. A failure keeps an earlier file."""
    from polylift.driver.outputs import write_output

    name = os.fspath(path)
    data = encoded(value, kind_of(name))
    write_output(name, gzip.compress(data, 6, mtime=0) if name.lower().endswith(".gz") else data)


def kind_of(path: str) -> str:
    for suffix in SUFFIXES:
        if path.lower().endswith(suffix):
            return suffix.removesuffix(".gz")
    note = f"its name must end with one of {', '.join(SUFFIXES)}"
    raise CompileError.at(None, f"cannot tell what kind of file '{path}' is", note)


def load_operands(assignment: Assignment, paths: Mapping[str, str]) -> dict[str, Array | Tensor]:
    """Shapes each as the expression needs it, in the two ways that files leave open.

    Matrix Market has no vectors or scalars, so a single row or column stands for one. A FROSTT
    file does not show empty slices at its end, so it grows to match the other operands.
    """
    uses = [*accesses(assignment.value), *[assignment.result] * assignment.accumulates]
    uses = [use for use in uses if use.tensor in paths]
    values: dict[str, Array | Tensor] = {}
    open_ended = []
    for name, use in {use.tensor: use for use in reversed(uses)}.items():
        value, has_shape = _read(paths[name], name, len(use.indices))
        if value.ndim != len(use.indices):
            kept = [size for size in value.shape if size != 1] or [1] * bool(use.indices)
            if value.ndim != 2 or len(use.indices) > 1 or len(kept) != len(use.indices):
                message = f"'{paths[name]}' has the shape {value.shape}, which does not fit {use}"
                raise CompileError.at(None, message)
            value = _without_unit_sizes(value, tuple(kept))
        values[name] = value
        open_ended += [] if has_shape else [name]
    shapes = {name: list(value.shape) for name, value in values.items()}
    places = [(use.tensor, *place) for use in uses for place in enumerate(use.indices)]
    for _ in places:  # a tensor that is used twice passes a size from one index to another
        for name, dimension, index in places:
            if name in open_ended:
                shapes[name][dimension] = max(shapes[n][d] for n, d, i in places if i == index)
    for name in open_ended:
        if isinstance(value := values[name], Tensor) and list(value.shape) != shapes[name]:
            values[name] = Tensor.from_coo(*value.to_coo(), shapes[name], "coo")
    return values


def _without_unit_sizes(value: Array | Tensor, shape: tuple[int, ...]) -> Array | Tensor:
    if not isinstance(value, Tensor):
        return value.reshape(shape)
    if not shape:
        return value.to_dense().reshape(())
    coordinates, values = value.to_coo()
    return Tensor.from_coo([coordinates[value.shape.index(shape[0])]], values, shape)


def _read(path: str, name: str, order: int | None) -> tuple[Array | Tensor, bool]:
    """Also says whether the file gave the shape."""
    kind = kind_of(path)
    try:
        if kind == ".tns":
            return read_frostt(path, order)
        return read_matrix_market(path) if kind == ".mtx" else _read_numpy(path, name), True
    except OSError as error:
        raise CompileError.at(None, f"cannot read '{path}': {error.strerror or error}") from None
    except LaunchError as error:
        raise CompileError.at(None, f"cannot read '{path}': {error}") from None


def _read_numpy(path: str, name: str) -> Array | Tensor:
    try:
        with open(path, "rb") as file:
            if not file.peek(6).startswith((b"\x93NUMPY", b"PK")):
                raise ValueError("it is not a NumPy file")
            found = np.load(file, allow_pickle=False)
            value = found if isinstance(found, np.ndarray) else _from_archive(found, path, name)
    except (
        *(ValueError, TypeError, KeyError, IndexError, EOFError, NotImplementedError),
        *(BadZipFile, zlib.error, TokenError),
    ) as error:
        raise CompileError.at(None, f"cannot read '{path}': {error}") from None
    return value if isinstance(value, Tensor) else dense_array(storage_of(value, name or "array"))


def _from_archive(archive: Any, path: str, name: str) -> Any:
    if "polylift_version" in archive:
        if (version := int(archive["polylift_version"])) != _NPZ_VERSION:
            raise ValueError(f"its layout is version {version}, which needs a newer polylift")
        format = str(archive["polylift_format"])
        return Tensor.from_coo(archive["coords"], archive["data"], archive["shape"], format)
    if "format" in archive and "shape" in archive:
        import scipy.sparse

        label = name or "matrix"
        return Tensor._owning(checked(storage_of(scipy.sparse.load_npz(path), label), label))
    if name in archive or len(archive) == 1:
        return archive[name if name in archive else archive.files[0]]
    wanted = f"one array, or one named '{name}'" if name else "one array"
    raise ValueError(f"it must hold {wanted}, but has {', '.join(archive) or 'none'}")


def check_order(kind: str, order: int) -> None:
    if kind == ".mtx" and order > 2:
        message = f"Matrix Market cannot hold a tensor of order {order}"
        raise CompileError.at(None, message, "write a .tns, .npy or .npz file")


def encoded(value: Any, kind: str) -> bytes:
    storage = checked(storage_of(value, "value"), "value")
    check_order(kind, len(storage.shape))
    tensor, file = Tensor._owning(storage), io.BytesIO()
    is_dense = storage.type.format.is_dense
    if kind == ".npy":
        np.save(file, dense_array(storage))
    elif kind == ".npz" and is_dense:
        np.savez(file, dense_array(storage))
    elif kind == ".npz":
        _write_sparse_npz(file, tensor)
    elif kind == ".tns":
        _write_frostt(file, tensor)
    else:
        _write_matrix_market(file, tensor)
    return file.getvalue()


def _write_sparse_npz(file: io.BytesIO, tensor: Tensor) -> None:
    import scipy.sparse

    if tensor.ndim == 2 and scipy_family(tensor._storage.type.format):
        scipy.sparse.save_npz(file, result_of(tensor._storage), compressed=False)
        return
    coords, data = tensor.to_coo()
    ours: dict[str, Any] = {"polylift_version": _NPZ_VERSION, "polylift_format": tensor.format}
    np.savez(
        file, format=b"coo", _is_array=True, shape=tensor.shape, coords=coords, data=data, **ours
    )


def _write_frostt(file: io.BytesIO, tensor: Tensor) -> None:
    if tensor.dtype.kind == "c":
        note = "write a .mtx, .npy or .npz file"
        raise CompileError.at(None, "FROSTT cannot hold complex values", note)
    coordinates, values = tensor.to_coo()
    _write_lines(file, [*(coordinates + 1), values])


def _write_matrix_market(file: io.BytesIO, tensor: Tensor) -> None:
    """A vector is one column. Every symmetry is written as `general`."""
    field = {"f": "real", "c": "complex"}.get(tensor.dtype.kind, "integer")
    sizes, columns = [*tensor.shape, 1, 1][:2], []
    if is_dense := tensor._storage.type.format.is_dense:
        values = dense_array(tensor._storage).ravel("F")
    else:
        coordinates, values = tensor.to_coo()
        columns = [*(coordinates + 1), np.ones(len(values), np.int8)][:2]
        sizes.append(len(values))
    if tensor.dtype == np.uint64 and values.max(initial=0) >> 63:
        field = "unsigned-integer"
    file.write(
        f"%%MatrixMarket matrix {'array' if is_dense else 'coordinate'} {field} general\n".encode()
    )
    file.write(f"{' '.join(map(str, sizes))}\n".encode())
    _write_lines(file, columns + ([values.real, values.imag] if field == "complex" else [values]))


def _write_lines(file: io.BytesIO, columns: list[Array]) -> None:
    """Python prints the shortest digits that read back as the same number."""
    columns = [column.view(np.uint8) if column.dtype == bool else column for column in columns]
    line, step = " ".join(["%r"] * len(columns)) + "\n", 1 << 16
    for first in range(0, len(columns[0]), step):
        rows = zip(*(column[first : first + step].tolist() for column in columns), strict=True)
        file.write("".join(map(line.__mod__, rows)).encode())
