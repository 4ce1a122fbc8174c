"""Run on the CPU the parts of GPU code that polylift writes out itself."""

import ctypes
import math
import platform
import re
import subprocess
from pathlib import Path

import llvmlite.binding as llvm
import mpmath
import numpy as np
import pytest

import polylift as api
from polylift.backend.gpu.wide_integers import from_wide_integer, to_wide_integer
from polylift.backend.llvm_text import Code, Type, Value
from polylift.frontend.clang import RUNTIME_FOLDER

HERE = Path(__file__).parent


def write_host_object(text, path):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    triple = f"{platform.machine()}-linux-gnu"
    machine = llvm.Target.from_triple(triple).create_target_machine(
        opt=0, reloc="pic", codemodel="small"
    )
    module = llvm.parse_assembly(re.sub(r"(?m)^target .*", "", text))
    module.triple, module.data_layout = triple, str(machine.target_data)
    path.write_bytes(machine.emit_object(module))


@pytest.mark.parametrize(("chip", "wave"), [("gfx90a", 64), ("gfx1100", 32)])
def test_a_warp_is_32_lanes_of_any_wavefront(polylift, tmp_path, chip, wave):
    text = polylift("cc", f"--target={chip}", "--emit=llvm", HERE / "wavefront.cu").stdout
    text = re.sub(r"@llvm\.amdgcn\.(ballot)?(\.i\d+)?", r"@emulated.\1", text)
    text = re.sub(r"(?m)amdgpu_kernel|^attributes .*| #\d+", "", text)
    write_host_object(text, tmp_path / "kernel.o")
    build = ["gcc", f"-DWAVE={wave}", "-pthread", HERE / "wavefront.c", "kernel.o", "-o", "run"]
    subprocess.run(build, cwd=tmp_path, check=True)
    x = np.random.default_rng(1).integers(0, 1 << 20, (4, 32), np.uint32)
    output = subprocess.check_output([tmp_path / "run"], input=x.tobytes(), timeout=120)

    lane, thread = np.arange(32), np.arange(128).reshape(4, 32)

    def mask(holds):
        return (holds.astype(np.int64) << lane).sum(-1, keepdims=True)

    expected = [
        x[:, 37 % 32, None],
        np.take_along_axis(x, lane // 8 * 8 + x % 8, 1),
        x[:, np.where(lane >= 3, lane - 3, lane)],
        x[:, np.where(lane < 16, lane + 16, lane)],
        x[:, lane ^ 21],
        mask(x % 2 == 1),
        mask(x & 2 != 0) & np.where(lane >= 16, 0xFFFF0000, 0xFFFF),
        (thread != 40).all(1, keepdims=True),
        0xFFFFFFFF,
        mask(x[:, :, None] % 6 == x[:, None, :] % 6)[..., 0],
        x.sum(1, keepdims=True),
        8157,
    ]
    rows = np.frombuffer(output, np.uint32).reshape(-1, 4, 32)
    for row, wanted in zip(rows, expected, strict=True):
        np.testing.assert_array_equal(row, np.broadcast_to(wanted, row.shape))


def test_conversions_of_128_bit_integers(tmp_path):
    wide, real, declarations, lines = Type("i128"), Type("double"), {}, []
    directions = {"to": (to_wide_integer, real, wide), "from": (from_wide_integer, wide, real)}
    for name, (convert, given, result) in directions.items():
        for signed in (False, True):
            code = Code(declarations)
            found = convert(code, signed, Value(given, "%x"), result)
            lines += [
                f"define void @{name}{signed}(ptr %p) {{",
                f"%x = load {given}, ptr %p, align 1",
            ]
            lines += [*code.lines, f"store {found}, ptr %p, align 1", "ret void }"]
    write_host_object("\n".join([*lines, *declarations.values()]), tmp_path / "wide.o")
    subprocess.run(["gcc", "-shared", "wide.o", "-o", "wide.so"], cwd=tmp_path, check=True)
    library = ctypes.CDLL(str(tmp_path / "wide.so"))

    def call(name, data):
        buffer = ctypes.create_string_buffer(data, 16)
        library[name](buffer)
        return buffer.raw

    sizes = [0, 1, 2**63, 2**64, 3**70, 2**100 + 2**47, 2**100 + 2**47 + 1, 2**127, 2**128 - 1]
    for signed in (False, True):
        least, most = (-(2**127), 2**127 - 1) if signed else (0, 2**128 - 1)
        for n in {min(max(sign * size, least), most) for size in sizes for sign in (1, -1)}:
            found = call(f"from{signed}", n.to_bytes(16, "little", signed=signed))
            assert np.frombuffer(found, np.float64)[0] == float(n)
        for x in (sign * float(size) for size in (*sizes, 2.75, 1e300, "nan") for sign in (1, -1)):
            found = call(f"to{signed}", np.float64(x).tobytes())
            wanted = 0 if math.isnan(x) else min(max(int(x), least), most)
            assert int.from_bytes(found, "little", signed=signed) == wanted


def test_bessel_functions_of_any_order():
    kernel = f"""
    #include "{RUNTIME_FOLDER}/gpu/bessel.cu"
    __global__ void both(const int *n, const double *x, double *j, double *y) {{
      int i = threadIdx.x;
      j[i] = __polylift_bessel_jn(n[i], x[i]), y[i] = __polylift_bessel_yn(n[i], fabs(x[i]));
    }}"""
    points = [(n, x) for n in (0, 1, 2, 7, 60) for x in (1e-3, -0.9, 2.4048, -6.9, 7.0, 59.5, 300)]
    n, x = (np.array(column) for column in zip(*points, strict=True))
    j, y = np.zeros_like(x), np.zeros_like(x)
    module = api.compile(code=kernel, language="cuda", options=["--cpu-strategy=scalar"])
    module["both"]((1,), (len(x),), (n.astype(np.int32), x, j, y))
    np.testing.assert_allclose(j, [float(mpmath.besselj(*p)) for p in points], rtol=1e-10)
    np.testing.assert_allclose(y, [float(mpmath.bessely(n, abs(x))) for n, x in points], rtol=1e-10)
