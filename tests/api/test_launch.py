"""Launches reach the caller's own memory, and a wrong argument names its parameter."""

import array
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from polylift import LaunchError

PARTICLE = np.dtype([("tag", "i1"), ("mass", "f8"), ("position", "f4", 3)], align=True)


class ScalarWithDlpack(np.float32):
    """As every scalar is in NumPy 2.6."""

    def __dlpack__(self, **options):
        return np.array(self).__dlpack__(**options)


def floats(count=8):
    return np.arange(count, dtype=np.float32)


def read_only(values):
    values.flags.writeable = False
    return values


def test_numpy_arrays(module):
    x, y = read_only(floats(1000)), np.ones((10, 101), np.float32)
    module["saxpy"]((4,), (256,), (1000, 2.0, x, y), shared_mem=0)
    np.testing.assert_array_equal(y.ravel(), [*(2 * x + 1), *[1] * 10])


def test_torch_tensors(module):
    torch = pytest.importorskip("torch")
    x, y = torch.arange(8.0), torch.ones(10)
    module["saxpy"](1, 8, (torch.tensor(8), torch.tensor(2.0), x, y[2:]))
    assert y.tolist() == [1, 1, *range(1, 17, 2)]
    for wrong in (y[::2], y.double(), y.bfloat16(), y.clone().requires_grad_(), y.to("meta")):
        with pytest.raises(LaunchError, match="'y'"):
            module["saxpy"](1, 4, (4, 2.0, x, wrong))


def test_buffers_and_dlpack_producers(module):
    class OldDLPack:
        def __dlpack__(self, stream=None):
            return backing.__dlpack__()

    backing = floats(4)
    module["saxpy"](1, 4, (4, 2.0, array.array("f", [1, 2, 3, 4]), OldDLPack()))
    assert backing.tolist() == [2, 5, 8, 11]
    data = bytearray(2)
    module["first_byte"](1, 1, (data, None))
    assert data == b"c\0"


def test_scalars_are_converted_to_the_parameters_types(module):
    out = np.zeros(7)
    module["scalars"](1, 1, (out, np.True_, -128, np.int64(65535), -(2**40), 2**63, 0.1, 3))
    assert out.tolist() == [1, -128, 65535, -(2**40), 2**63, float(np.float32(0.1)), 3]


def test_structs(module):
    particles = np.array([(1, 2, (3, 4, 5)), (6, 7, (8, 9, 10))], PARTICLE)
    module["move"](1, 2, (particles, np.array((1, 0.5, (10, 20, 30)), PARTICLE)[()]))
    expected = np.array([(2, 1, (13, 24, 35)), (7, 3.5, (18, 29, 40))], PARTICLE)
    np.testing.assert_array_equal(particles, expected)

    packed = np.dtype([("tag", "i1"), ("mass", "f8"), ("position", "f4", 3)])
    with pytest.raises(LaunchError, match=r"'by'.*'offsets': \[0, 8, 16\]"):
        module["move"](1, 2, (particles, particles.astype(packed)[0]))
    with pytest.raises(LaunchError, match="'particles'"):
        module["move"](1, 2, (np.zeros(8), particles[0]))


def test_plain_arrays_serve_as_vectors(module):
    values = floats()
    module["reverse"](1, 2, (values,))
    assert values.tolist() == [3, 2, 1, 0, 7, 6, 5, 4]
    for wrong, message in ((values[:6], "whole number"), (values[1:5], "aligned to 16")):
        with pytest.raises(LaunchError, match=f"'v'.*{message}"):
            module["reverse"](1, 1, (wrong,))


def test_dimensions_and_shared_memory(module):
    out = np.zeros(6, np.uint32)
    module["shape"]([2, 3], np.array([4, 5, 6]), [out])
    assert out.tolist() == [2, 3, 1, 4, 5, 6]
    x = np.arange(96, dtype=np.int32)
    module["mirror"](2, np.int32(48), (x,), shared_mem=np.int64(48 * 4))
    np.testing.assert_array_equal(x, np.arange(96).reshape(2, 48)[:, ::-1].ravel())


def test_overlapping_arrays(module):
    x = np.array([1, 2, 3, 4], np.int32)
    module["accumulate"](1, 1, (x[3:], x[:3], 3))
    assert x.tolist() == [1, 2, 3, 10]
    module["accumulate"](1, 1, (x[2:], x, 4))
    assert x.tolist() == [1, 2, 22, 10]


@pytest.mark.parametrize(
    ("position", "value", "message"),
    [
        (0, 8.0, "'n'.*expected an integer, got a value of type float"),
        (0, 2**31, "'n'.*outside the range"),
        (0, floats(), "'n'.*expected an integer"),
        (1, "2", "'a'.*expected a real number"),
        (1, 1j, "'a'.*expected a real number"),
        (1, 1e300, "'a'.*too large"),
        (2, np.zeros(8), "'x'.*expected an array of float32, got an array of float64"),
        (2, np.zeros(8, np.int32), "'x'.*expected an array of float32"),
        (2, np.zeros(16, np.float16), "'x'.*expected an array of float32"),
        (2, np.zeros(8, ">f4"), "'x'.*expected an array of float32"),
        (2, np.zeros(8, object), "'x'.*expected an array of float32"),
        (2, [0.0] * 8, "'x'.*expected an array, got a value of type list"),
        (2, np.float32(1), "'x'.*expected an array"),
        (2, ScalarWithDlpack(1), "'x'.*expected an array"),
        (2, 4096, "'x'.*expected an array"),
        (2, floats(16)[::2], "'x'.*not C-contiguous"),
        (2, floats().reshape(2, 4).T, "'x'.*not C-contiguous"),
        (2, np.zeros(33, np.uint8)[1:].view(np.float32), "'x'.*not aligned"),
        (3, read_only(floats()), "'y'.*read-only"),
        (3, memoryview(floats()).toreadonly(), "'y'.*read-only"),
    ],
)
def test_wrong_arguments(module, position, value, message):
    arguments = [8, 2.0, floats(), floats()]
    arguments[position] = value
    with pytest.raises(LaunchError, match=f"saxpy: argument {position + 1}, {message}"):
        module["saxpy"](1, 8, arguments)


def test_wrong_argument_counts(module):
    with pytest.raises(LaunchError, match="takes 4 arguments, not 3; 'y' is missing"):
        module["saxpy"](1, 8, (8, 2.0, floats()))
    with pytest.raises(LaunchError, match="must be in a tuple"):
        module["reverse"](1, 1, floats())


@pytest.mark.parametrize(
    ("grid", "block", "shared", "message"),
    [
        ((), 1, 0, "grid"),
        ((1, 1, 1, 1), 1, 0, "grid"),
        (1.0, 1, 0, "grid"),
        (2**32, 1, 0, "grid"),
        (0, 1, 0, "grid"),
        (1, -1, 0, "block"),
        (1, (32, 33), 0, "1024"),
        (1, 1, -1, "shared"),
        (1, 1, 1 << 30, "shared"),
    ],
)
def test_invalid_launches_do_not_run(module, grid, block, shared, message):
    out = np.zeros(6, np.uint32)
    with pytest.raises(LaunchError, match=message):
        module["shape"](grid, block, (out,), shared_mem=shared)
    assert not out.any()


def test_a_failed_assert_fails_only_its_launch(module):
    with pytest.raises(LaunchError, match="value > 0"):
        module["require_positive"](1, 1, (0,))
    module["require_positive"](1, 1, (1,))


def test_python_runs_during_a_launch(module):
    flags = np.zeros(2, np.int32)
    launch = threading.Thread(target=module["wait_for"], args=(1, 1, (flags,)), daemon=True)
    launch.start()
    while launch.is_alive() and not flags[0]:
        pass
    flags[1] = 1
    launch.join()
    assert flags.tolist() == [1, 1]


def test_launches_from_several_threads(module):
    def work(a):
        x, y = np.ones(512, np.float32), np.zeros(512, np.float32)
        for _ in range(200):
            module["saxpy"](4, 128, (512, a, x, y))
        return set(y.tolist())

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [{0}, {200}, {400}, {600}]
