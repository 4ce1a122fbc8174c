"""What may be an operand, what is copied, and the public `Tensor`."""

import array
import copy
from itertools import permutations

import numpy as np
import pytest
import scipy.sparse as sp

from polylift import LaunchError
from polylift.sparse._operands import storage_of
from polylift.sparse._results import result_of
from polylift.sparse._storage import address, checked, converted, dense_array
from polylift.sparse._tensor import Tensor

DENSE = np.array([[0, 1, 0, 2], [0, 0, 0, 0], [3, 0, 4, 0], [0, 0, 0, 5.0]])


def seen(value):
    return dense_array(checked(storage_of(value, "A"), "A"))


def changed(format, **attributes):
    matrix = sp.csr_array(DENSE).asformat(format)
    seen(matrix)  # so that the quick way knows its type
    for name, change in attributes.items():
        setattr(matrix, name, change(getattr(matrix, name)))
    return matrix


def misaligned(values):
    return np.frombuffer(b"\0" + values.tobytes(), values.dtype, offset=1).reshape(values.shape)


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("format", ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"])
def test_scipy_in_and_out(format, kind):
    matrix = getattr(sp, f"{format}_{kind}")(DENSE)
    for _ in range(2):
        storage = checked(storage_of(matrix, "A"), "A")
        back = result_of(storage)
        np.testing.assert_array_equal((back @ back).toarray(), DENSE @ DENSE)
        if format in ("csr", "csc", "coo", "bsr"):
            assert type(back) is getattr(sp, f"{format}_array")
            for name in (
                ("data", "row", "col") if format == "coo" else ("data", "indptr", "indices")
            ):
                assert np.shares_memory(getattr(back, name), getattr(matrix, name))


def test_scipy_arrays_of_other_orders():
    for dense in (DENSE[2], DENSE.reshape(2, 2, 4)):
        np.testing.assert_array_equal(seen(sp.coo_array(dense)), dense)
    np.testing.assert_array_equal(seen(sp.csr_array(DENSE[2])), DENSE[2])


@pytest.mark.parametrize("name", ["data", "indices", "indptr"])
def test_unusual_arrays_within_a_matrix(name):
    changes = [
        misaligned,
        lambda a: a.astype(a.dtype.newbyteorder()),
        lambda a: np.repeat(a, 2)[::2],
        lambda a: a.astype(np.int64),
        lambda a: a.astype(np.uint8),
        lambda a: a.tolist(),
        *[lambda a: np.append(a, a.dtype.type(-7))] * (name != "indptr"),
    ]
    for change in changes:
        np.testing.assert_array_equal(seen(changed("csr", **{name: change})), DENSE)


@pytest.mark.parametrize(
    ("format", "attributes", "message"),
    [
        ("csr", {"indptr": lambda a: a[:-1]}, "indptr has 4 elements, but needs 5"),
        ("csr", {"indptr": lambda a: a * 2}, r"indptr\[4\] is 10, but indices has 5"),
        ("csr", {"indptr": lambda a: -a}, r"indptr\[4\] is -5"),
        ("csr", {"indptr": np.zeros_like, "indices": lambda a: a * 0.5}, "vector of integers"),
        ("csc", {"data": lambda a: a[1:]}, "data has 4 elements"),
        ("csc", {"indices": lambda a: a.astype(np.int64) + 2**32}, r"indices\[0\] is 4294967298"),
        ("bsr", {"data": lambda a: np.ones((5, 3, 3))}, "blocks of 3 by 3 do not fit"),
        ("bsr", {"indices": lambda a: a + 9}, r"indices\[0\] is .* out of range"),
        ("coo", {"coords": lambda c: (c[0], c[1] + 1)}, r"col\[1\] is 4"),
        ("coo", {"coords": lambda c: (c[0][1:], c[1])}, "4 elements, for 5 values"),
        ("csr", {"data": lambda a: a.astype(np.longdouble)}, "has values of type"),
    ],
)
def test_bad_arrays_are_named(format, attributes, message):
    with pytest.raises(LaunchError, match=f"operand 'A' .*{message}"):
        seen(changed(format, **attributes))


def test_dense_operands():
    cube = np.arange(24.0).reshape(2, 3, 4)
    for value in (*map(cube.transpose, permutations(range(3))), cube[0].T, cube[:, :, None]):
        assert address(storage_of(value, "A").values) == cube.ctypes.data
        np.testing.assert_array_equal(seen(value), value, strict=True)

    class Foreign:
        __dlpack__, __dlpack_device__ = cube.__dlpack__, cube.__dlpack_device__

    assert np.shares_memory(seen(Foreign()), cube)
    for value in (
        *(cube[::-1], cube[0, :, ::2], cube.T.astype(">f8"), misaligned(cube[0])),
        *(np.broadcast_to(cube[0, 0], (3, 4)), cube[:0], cube.astype(np.float16)),
        *([[1, 2]], array.array("i", [1, 2]), 2, 2.5, 1j, True, np.float32(3), np.array(2, ">i4")),
    ):
        np.testing.assert_array_equal(seen(value), value)


@pytest.mark.parametrize(
    "value", [None, "abc", [[1], [1, 2]], 10**30, np.ma.masked_equal(DENSE, 0)]
)
def test_what_is_no_operand(value):
    with pytest.raises(LaunchError, match="operand 'A'"):
        storage_of(value, "A")


def test_indices_change_width():
    narrow = checked(storage_of(sp.csr_array(DENSE), "A"), "A")
    wide = converted(narrow, narrow.type.format, 8)
    assert result_of(wide).indices.dtype == np.int64
    np.testing.assert_array_equal(dense_array(wide), DENSE)
    huge = storage_of(Tensor.from_coo([[2**40]], [1.0]), "A")
    with pytest.raises(LaunchError, match="needs 64-bit indices"):
        converted(huge, huge.type.format, 4)


def test_a_tensor_shares_nothing_that_could_be_changed():
    for source in (sp.csr_array(DENSE), sp.coo_array(DENSE), sp.csr_array(DENSE * 0)):
        tensor, expected = Tensor(source), source.toarray()
        for holder in (source, tensor.to_scipy()):
            for each in (
                holder.coords if holder.format == "coo" else (holder.indices, holder.indptr)
            ):
                each[:] = 99
            holder.data[:] = 99
        for each in tensor.to_coo():
            each[:] = 99
        np.testing.assert_array_equal(copy.deepcopy(tensor).to_dense(), expected)
    coords, values = np.array([[0, 1], [1, 0]], np.int32), np.ones(2)
    tensor = Tensor.from_coo(coords, values, (2, 2), "coo")
    coords[:], values[:] = 99, 99
    assert tensor.to_dense().tolist() == [[0, 1], [1, 0]]


def test_a_tensor_describes_itself():
    tensor = Tensor.from_coo([[1, 0, 1], [2, 0, 2], [0, 3, 0]], [1, 2, 3], format="csf")
    assert (tensor.shape, tensor.dtype, tensor.nnz, tensor.format) == ((2, 3, 4), int, 2, "csf")
    assert [each.tolist() for each in tensor.to_coo()] == [[[0, 1], [0, 2], [3, 0]], [2, 4]]
    assert repr(tensor.astype("f4")) == "<Tensor of shape (2, 3, 4), float32, csf, 2 stored>"
    assert tensor.to_scipy().toarray()[1, 2, 0] == 4
    with pytest.raises(TypeError, match="to_dense"):
        np.asarray(tensor)
    assert Tensor.from_coo([[], []], [], (3, 2), "csr").to_scipy().indptr.tolist() == [0] * 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0], [2]], [1], (2, 2)), r"\[0\] is 2, out of range"),
        (([[0, -1]], [1, 1], (2,)), r"\[1\] is -1, out of range"),
        (([[0, 1]] * 3, [1, 1], (2, 2)), "2 dimensions, but coordinates for 3"),
        (([[0.5]], [1], (2,)), "integers"),
        (([[0]], [1, 2], (2,)), "1 elements, for 2 values"),
        (([[0]], [1], (-2,)), "negative"),
        (([[0], [0]], [1], (3, 3), "bsr(2,2)"), "2 does not divide 3"),
    ],
)
def test_bad_entries(arguments, message):
    with pytest.raises(LaunchError, match=message):
        Tensor.from_coo(*arguments)
