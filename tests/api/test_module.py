"""Compiling, finding kernels by name, device variables, pickling and specialisation."""

import multiprocessing
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import polylift
from polylift.api.variants import Variants
from polylift.driver import worker
from polylift.driver.loadable import DeviceCode

COUNTER = """
__device__ int count = START;
namespace table { __constant__ int steps[2] = {1, 10}; }
__global__ void next(int *out) { *out = count += table::steps[1]; }
"""


def result_of(kernel, dtype=np.int32):
    out = np.zeros(1, dtype)
    kernel(1, 1, (out,))
    return out.item()


@pytest.mark.parametrize(
    ("name", "dtype", "expected"),
    [
        ("outer::inner::nested", np.int32, 1),
        ("inner::nested", np.int32, 1),
        ("nested", np.int32, 1),
        ("plain", np.int32, 2),
        ("local", np.int32, 3),
        ("_Z10overloadedPf", np.float32, 5),
        ("fill<float,3>", np.float32, 3),
        ("outer::inner::fill<unsigned, 4>", np.uint32, 4),
    ],
)
def test_names(module, name, dtype, expected):
    assert name in module
    assert result_of(module[name], dtype) == expected


def test_unknown_and_ambiguous_names_list_the_choices(module):
    assert "saxpi" not in module
    with pytest.raises(KeyError, match=r"no kernel is named 'saxpi'.*saxpy"):
        module["saxpi"]
    with pytest.raises(polylift.LaunchError, match=r"(?s)ambiguous.*_Z10overloadedPi"):
        module["overloaded"]
    with pytest.raises(polylift.LaunchError, match="instantiate it"):
        module["fill<int, 1>"]
    assert len({module[name] for name in module}) == 17


def test_emit(module):
    assert "define " in module.emit("llvm")
    with pytest.raises(polylift.CompileError, match="choose from mlir, llvm, asm"):
        module.emit("ptx")


def test_each_module_has_its_own_variables():
    first, second = (polylift.compile(code=COUNTER, options=["-DSTART=5"]) for _ in range(2))
    assert [result_of(module["next"]) for module in (first, first, second)] == [15, 25, 15]
    first.variable("table::steps", np.int32)[1] = 100
    assert result_of(first["next"]) == 125
    assert first.variable("count", np.int32).tolist() == [125]
    assert result_of(pickle.loads(pickle.dumps(first))["next"]) == 15
    with pytest.raises(polylift.LaunchError, match=r"'total'.*count"):
        first.variable("total", np.int32)


@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_kernels_travel_to_other_processes_without_their_source(tmp_path, method, capfd):
    source = tmp_path / "show.cu"
    source.write_text('__global__ void show(int x) { printf("[%d]", x); }')
    kernel = polylift.compile(source)["show"]
    source.unlink()
    with multiprocessing.get_context(method).Pool(1) as pool:
        pool.apply(kernel, (1, 1, (7,)))
    assert capfd.readouterr().out == "[7]"


def test_compile_errors():
    with pytest.raises(polylift.CompileError, match=r"<code>:2:3: error: .*'missing'"):
        polylift.compile(code="__global__ void k() {\n  missing();\n}")
    for arguments, message in [
        ({}, "either a path or code="),
        ({"path": "absent.cu"}, "absent.cu: No such file"),
        ({"path": "__global__ void k() {}"}, "pass source text as code="),
        ({"code": "", "language": "rust"}, "'rust' is not supported"),
        ({"code": "", "language": "c", "target": "sm_90"}, "no kernels for the GPU target"),
        ({"code": "", "options": ["--frob"]}, "unknown option '--frob'"),
    ]:
        with pytest.raises(polylift.CompileError, match=message):
            polylift.compile(**arguments)


def test_a_block_size_is_specialised_once_it_has_repaid_the_compile(monkeypatch, tmp_path):
    source = f"// {tmp_path}\n__global__ void size(int *out) {{ *out = blockDim.x; }}"
    module = polylift.compile(code=source)
    builds, entries = [], []
    build, select = DeviceCode.build, Variants.select

    def spy_on_select(variants, size):
        variant = select(variants, size)
        entries.append(variant.entry.module)
        return variant

    monkeypatch.setattr(DeviceCode, "build", lambda *a: builds.append(a[1]) or build(*a))
    monkeypatch.setattr(Variants, "select", spy_on_select)
    clock = iter(range(0, 10**6, 1000))  # every launch seems to take 1000 s
    monkeypatch.setattr("polylift.api.kernel.perf_counter", lambda: next(clock))

    out = np.zeros(1, np.int32)
    for size in (48, 48, 48, 7):
        module["size"](1, size, (out,))
        assert out == size
    generic, special, again, other = entries
    assert generic == other != special == again
    assert [launches["_Z4sizePi"].block_sizes for launches in builds] == [((48, 1, 1),)]

    polylift.compile(code=source)["size"](1, 48, (out,))
    assert entries[-1] == special


def test_a_python_float_is_not_passed_as_a_half_to_a_bfloat():
    module = polylift.compile(code="__global__ void keep(__bf16 x) {}")
    with pytest.raises(polylift.LaunchError, match="'x'"):
        module["keep"](1, 1, (1.0,))
    module["keep"](1, 1, (np.uint16(0x3F80),))


def test_constant_halves_keep_the_bits_of_a_nan():
    patterns = [0x7FFF, 0x7C01, 0xFE55, 0x7E00, 0x7C00, 0xFBFF, 0x0001]
    stores = "".join(f"*out++ = as_half((ushort){bits});" for bits in patterns)
    source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
    source += f"kernel void k(global half *out) {{ {stores} }}"
    out = np.zeros(len(patterns), np.float16)
    polylift.compile(code=source, language="opencl")["k"]((1,), (1,), (out,))
    assert out.view(np.uint16).tolist() == patterns


def test_the_compiler_follows_a_change_of_folder(tmp_path, monkeypatch):
    """It outlives the folder that it was started in, and shows sources as the caller names them."""
    worker.stop_idle_compilers()
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        Path("bad.cu").write_text(f'__global__ void {name}() {{ asm("wgmma.fence;"); }}')
        with pytest.raises(polylift.CompileError, match=rf"^bad\.cu:1:.*\n.* void {name}\("):
            polylift.compile("bad.cu")
        shutil.rmtree(tmp_path / name)
