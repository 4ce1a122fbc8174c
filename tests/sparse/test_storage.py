"""Checking, sorting and converting tensors, against SciPy and a plain model of each format."""

import ctypes
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from random_tensors import expected_arrays, random_array, random_format

from polylift import LaunchError
from polylift.sparse._operands import storage_of
from polylift.sparse._results import result_of
from polylift.sparse._storage import checked, converted
from polylift.sparse._support import library
from polylift.sparse._tensor import Tensor
from polylift.sparsifier.format_names import format_name, parse_format
from polylift.sparsifier.problem import VALUE_TYPES


def arrays_of(tensor):
    storage = storage_of(tensor, "t")
    indices = [None if array is None else array.tolist() for array in storage.indices]
    return indices, storage.flat_values().tolist()


def scattered(rng, shape, count, index_type=np.int32):
    """Unsorted, with repeats, and with most entries in the first rows."""
    coords = [(size * rng.random(count) ** 3).astype(index_type) for size in shape]
    return sp.coo_array((rng.integers(1, 9, count).astype(float), coords), shape=shape)


def assert_same(found, expected):
    assert (found.format, found.shape) == (expected.format, expected.shape)
    for name in ("coords", "data") if found.format == "coo" else ("indptr", "indices", "data"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))


def test_every_mix_of_levels_holds_what_the_model_says():
    rng = np.random.default_rng(0)
    for _ in range(400):
        shape = tuple(rng.choice([0, 1, 2, 3, 4, 6], rng.integers(5), p=[0.03, *[0.194] * 5]))
        array = random_array(rng, shape, rng.choice(VALUE_TYPES), rng.choice([0, 0.05, 0.3, 1]))
        first, second = (random_format(rng, shape, lone_singletons=True) for _ in range(2))
        assert parse_format(format_name(first), len(shape)) == first
        if (expected := expected_arrays(array, first)) is None:
            with pytest.raises(LaunchError, match="singleton"):
                Tensor(array, first)
            continue
        tensor = Tensor(array, first)
        assert arrays_of(tensor) == expected, first
        assert arrays_of(pickle.loads(pickle.dumps(tensor))) == expected
        np.testing.assert_array_equal(tensor.to_dense(), array, strict=True)
        if expected := expected_arrays(array, second):
            assert arrays_of(tensor.asformat(second)) == expected, (first, second)


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("shape", [(3000, 2000), (6, 200_000), (200_000, 4), (30, 20)])
def test_large_conversions_equal_scipys(shape, index_type):
    coo = scattered(np.random.default_rng(1), shape, 70_001, index_type)
    before = coo.copy()
    storage = checked(storage_of(coo, "A"), "A")
    assert_same(coo, before)
    csr = coo.tocsr()
    blocks = csr.tobsr((3 if shape[0] % 3 == 0 else 2, 2))
    blocks.sort_indices()
    for expected in (csr, csr.tocsc(), csr.tocoo(), blocks):
        name = "bsr({},{})".format(*blocks.blocksize) if expected is blocks else expected.format
        storage = converted(storage, parse_format(name, 2))
        assert storage.type.index_bytes == np.dtype(index_type).itemsize
        assert_same(result_of(storage), expected)


def test_unsorted_rows_with_repeats_are_sorted_in_a_copy():
    coo = scattered(np.random.default_rng(2), (5000, 5000), 60_000)
    order = np.argsort(coo.row, kind="stable")
    indptr = np.searchsorted(coo.row[order], np.arange(5001)).astype(np.int32)
    matrix = sp.csr_array((coo.data[order], coo.col[order], indptr), shape=coo.shape)
    before = matrix.copy()
    assert_same(result_of(checked(storage_of(matrix, "A"), "A")), coo.tocsr())
    assert_same(matrix, before)


def test_repeats_are_added_in_their_given_order():
    values = np.tile([1e17, 1.0, -1e17, 1.0], 10_000)
    rows = np.repeat(np.random.default_rng(3).permutation(10_000), 4)
    assert (Tensor.from_coo([rows], values).values == 1).all()


def test_huge_dimensions_take_no_memory():
    rng = np.random.default_rng(4)
    coords, values = rng.integers(10**12, size=(3, 40_000)), rng.random(40_000)
    coords[0, ::2] = coords[0, 0]
    tensor = Tensor.from_coo(coords, values, (10**12,) * 3)
    found = tensor.asformat("compressed:2,singleton:0,compressed:1").to_coo()
    order = np.lexsort(coords[::-1])
    np.testing.assert_array_equal(found[0], coords[:, order])
    np.testing.assert_array_equal(found[1], values[order])
    with pytest.raises(MemoryError):
        tensor.asformat("dense,dense,compressed")


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("count", [1, 9, 90_000])
def test_one_changed_index_is_judged_as_numpy_judges_it(count, index_type):
    rng = np.random.default_rng(5)
    good = scattered(rng, (count // 3 + 2, 100_000), count, index_type).tocsr()
    rows, columns = good.shape
    for _ in range(150):
        matrix = good.copy()
        array = matrix.indptr[:-1] if rng.random() < 0.5 else matrix.indices
        at = rng.choice([0, len(array) - 1, rng.integers(len(array)), min(2048, len(array) - 1)])
        limits = np.iinfo(index_type)
        choices = [-1, columns, limits.min, limits.max, array[at - 1], *array[at] + [-1, 0, 1]]
        array[at] = rng.choice(choices)
        indptr, indices = matrix.indptr, matrix.indices
        if indptr[0] or (indptr[1:] < indptr[:-1]).any():
            with pytest.raises(LaunchError, match=rf"'A'.*indptr\[({at}|{at + 1})\]"):
                checked(storage_of(matrix, "A"), "A")
        elif indices.min() < 0 or indices.max() >= columns:
            with pytest.raises(LaunchError, match=rf"'A'.*indices\[{at}\] is {array[at]}"):
                checked(storage_of(matrix, "A"), "A")
        else:
            storage = storage_of(matrix, "A")
            keys = np.repeat(np.arange(rows), np.diff(indptr)) * columns + indices
            assert (checked(storage, "A") is storage) == (np.diff(keys) > 0).all()


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_the_sort_for_kernels_is_stable(index_type):
    rng = np.random.default_rng(6)
    sort = library(assembles=True)["__polylift_sparse_sort"]
    sort.argtypes = [*[ctypes.c_void_p] * 2, ctypes.c_int64, *[ctypes.c_int32] * 2]
    for count in (0, 1, 2, 15, 16, 17, 64, 65, 512, 513, 5000):
        for limit in (3, 1000, 1 << 25, 1 << 26, np.iinfo(index_type).max):
            keys = rng.integers(limit, size=count, dtype=index_type)
            values = np.arange(count).astype(rng.choice(VALUE_TYPES))
            order = np.argsort(keys, kind="stable")
            expected = keys[order], values[order]
            sizes = keys.itemsize, values.itemsize
            assert sort(keys.ctypes.data, values.ctypes.data, count, *sizes) == 0
            np.testing.assert_array_equal((keys, values), expected)
