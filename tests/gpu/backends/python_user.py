"""Launches from Python, in a process of their own: `python python_user.py opencl|cuda|absent`."""

import ctypes
import pickle
import sys

import numpy as np
import pytest

import polylift

CUDA = """
__constant__ float factor;
__managed__ int shared_total = 40;
__device__ int counters[4] = {1, 2, 3, 4};
__global__ void saxpy(int n, float a, const float *x, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}
__global__ void use_variables() {
  counters[threadIdx.x] *= (int)factor;
  atomicAdd(&shared_total, 1);
}
__global__ void say(int n) { if (n <= 0) __trap(); }
"""
OPENCL = """
kernel void reverse(global int *values, local int *staged, int4 offsets) {
  size_t i = get_local_id(0);
  staged[i] = values[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  values[get_global_id(0)] = staged[get_local_size(0) - 1 - i] + offsets.z * get_work_dim();
}
kernel void shift(read_only image2d_t from, sampler_t sampler, write_only image2d_t to) {
  int2 at = (int2)(get_global_id(0), get_global_id(1));
  write_imagef(to, at, read_imagef(from, sampler, at + (int2)(1, 0)));
}
"""


def host_arrays_and_variables(module):
    x, y = np.arange(100, dtype=np.float32), np.ones(100, np.float32)
    x.flags.writeable = False
    module["saxpy"](2, 64, (100, 2, x, y))
    np.testing.assert_array_equal(y, 2 * x + 1)
    module["saxpy"](1, 64, (30, 1, y[50:90], y[20:60]))  # they overlap, but not where it writes
    np.testing.assert_array_equal(y[20:50], (2 * x + 1)[20:50] + (2 * x + 1)[50:80])
    module.variable("factor", np.float32)[0] = 3
    counters, total = module.variable("counters", np.int32), module.variable("shared_total", "i4")
    counters[1] = 5
    module["use_variables"](1, 4)
    assert (counters.tolist(), total[0]) == ([3, 15, 9, 12], 44)
    with pytest.raises(polylift.LaunchError, match="saxpy: the block has 2048 threads"):
        module["saxpy"](1, (1024, 2), (0, 1, x, y))


def opencl():
    module = polylift.compile(code=CUDA, target="spirv64")
    with pytest.raises(polylift.LaunchError, match="say: a kernel executed a trap"):
        module["say"](1, 1, (0,))
    host_arrays_and_variables(module)
    with pytest.raises(polylift.LaunchError, match=r"'x' .* another kind of device"):
        module["saxpy"](1, 1, (1, 1, Interface(8, 1), None))

    module = pickle.loads(
        pickle.dumps(polylift.compile(code=OPENCL, language="opencl", target="spirv64"))
    )
    values = np.arange(16, dtype=np.int32)
    module["reverse"](2, 8, (values, polylift.LocalMemory(32), (0, 0, 100, 0)))
    assert values.tolist() == [*range(107, 99, -1), *range(115, 107, -1)]
    with pytest.raises(polylift.LaunchError, match="bytes of shared memory"):
        module["reverse"](2, 8, (values, polylift.LocalMemory(1 << 30), (0, 0, 0, 0)))
    source = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    for addressing, edge in (("clamp", 0), ("clamp_to_edge", source[:, 2])):
        target, sampler = np.full_like(source, -1), polylift.Sampler(False, addressing)
        module["shift"]((3, 2), (1, 1), (polylift.Image(source), sampler, polylift.Image(target)))
        np.testing.assert_array_equal(target[:, :2], source[:, 1:])
        np.testing.assert_array_equal(target[:, 2], edge)


class Interface:
    def __init__(self, address, count, typestr="<f4"):
        data = (address, False)
        self.__cuda_array_interface__ = {"data": data, "shape": (count,), "typestr": typestr}


class Exporter:
    """NumPy's capsule for the address, from something that says it is a GPU."""

    def __init__(self, address, count, device=(2, 0)):
        self.array = np.ctypeslib.as_array((ctypes.c_float * count).from_address(address))
        self.device = device

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, stream, **keywords):
        assert stream == 1
        return self.array.__dlpack__(**keywords)


def cuda():
    module = polylift.compile(code=CUDA, target="sm_90")
    assert ".target sm_90" in module.emit("ptx")
    host_arrays_and_variables(module)

    driver, context, address = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
    assert (driver.cuCtxGetCurrent(ctypes.byref(context)), context.value) == (0, None)
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    driver.cuCtxSetCurrent(context)
    driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(32))
    host = np.arange(8, dtype=np.float32)
    pointer, size = ctypes.c_void_p(host.ctypes.data), ctypes.c_size_t(32)
    driver.cuMemcpyAsync(address, pointer, size, None)
    low, high = address.value, address.value + 16
    module["saxpy"](1, 4, (4, 10, Interface(low, 4), Exporter(high, 4)))
    module["saxpy"](1, 4, (4, 1, np.ones(4, np.float32), Interface(low, 4)))
    driver.cuMemcpyAsync(pointer, address, size, None)
    assert host.tolist() == [1, 2, 3, 4, 4, 15, 26, 37]
    for wrong, reason in (
        (Interface(low, 4, "<i4"), "expected an array of float32"),
        (Exporter(low, 4, (2, 1)), "on device 1"),
        (Exporter(low, 4, (10, 0)), "another kind of device"),
    ):
        with pytest.raises(polylift.LaunchError, match=f"'x' .*{reason}"):
            module["saxpy"](1, 4, (4, 1, wrong, None))


def absent():
    module = polylift.compile(code=CUDA, target="sm_90")
    with pytest.raises(polylift.LaunchError, match=r"say: .* driver finds none"):
        module["say"](1, 1, (1,))


globals()[sys.argv[1]]()
print("ok")
