"""The predefined constants, and how built-in functions meet a program's own."""

import math

import numpy as np
import pytest
from expressions import DTYPES, INTEGERS
from three_ways import Program

import polylift
from polylift.ir.mangling import ParameterType, demangle

MATHEMATICAL = {
    "E": math.e,
    "LOG2E": math.log2(math.e),
    "LOG10E": math.log10(math.e),
    "LN2": math.log(2),
    "LN10": math.log(10),
    "PI": math.pi,
    "PI_2": math.pi / 2,
    "PI_4": math.pi / 4,
    "1_PI": 1 / math.pi,
    "2_PI": 2 / math.pi,
    "2_SQRTPI": 2 / math.sqrt(math.pi),
    "SQRT2": math.sqrt(2),
    "SQRT1_2": math.sqrt(0.5),
}


def test_constants():
    values = {"MAXFLOAT": np.finfo("f4").max, "HUGE_VAL": np.inf, "INFINITY": np.inf, "NAN": np.nan}
    for name, prefix, suffix in [
        ("half", "HALF", "_H"),
        ("float", "FLT", "_F"),
        ("double", "DBL", ""),
    ]:
        info = np.finfo(DTYPES[name])
        values |= {f"M_{key}{suffix}": DTYPES[name](value) for key, value in MATHEMATICAL.items()}
        limits = {"MAX": info.max, "MIN": info.tiny, "EPSILON": info.eps, "DIG": info.precision}
        limits |= {"MANT_DIG": info.nmant + 1, "MAX_EXP": info.maxexp, "MIN_EXP": info.minexp + 1}
        limits |= {
            "MAX_10_EXP": int(math.log10(info.max)),
            "MIN_10_EXP": int(math.log10(info.tiny)),
        }
        values |= {f"{prefix}_{key}": value for key, value in limits.items()}
    for name in INTEGERS:
        info, prefix = np.iinfo(DTYPES[name]), name.upper().replace("SHORT", "SHRT")
        values |= {f"{prefix}_MAX": info.max} | ({f"{prefix}_MIN": info.min} if info.min else {})
    stores = "".join(f"out[{i}] = {name};" for i, name in enumerate(values))
    program = Program(f"kernel void k(global double *out) {{ {stores} }}", ways=["cpu"])
    expected = [float(value) for value in values.values()]
    program.check("k", 1, 1, [np.zeros(len(values))], {0: expected})


def test_a_program_may_define_its_own_overloads(way):
    """The library's clamp and fract must go on using its own max and floor."""
    code = """
        __attribute__((overloadable)) int max(int x, int y) { return 100; }
        __attribute__((overloadable)) float floor(float x) { return 200; }
        kernel void k(global float *p) {
            float whole;
            p[1] = max((int)p[0], 1);
            p[2] = clamp((int)p[0], 1, 9);
            p[3] = floor(p[0]);
            p[4] = fract(p[0], &whole);
        }"""
    given = np.full(5, 2.25, np.float32)
    Program(code, ways=[way]).check("k", 1, 1, [given], {0: [2.25, 100, 2, 200, 0.25]})


@pytest.mark.parametrize(
    ("declaration", "call"),
    [
        ("", "sub_group_rotate(1, 1)"),
        ("__attribute__((overloadable)) int sin(int);", "sin(p[1])"),
        ("__attribute__((overloadable)) int vload4(int);", "vload4(p[1])"),
        ("__attribute__((overloadable)) int shuffle(int);", "shuffle(p[1])"),
        ("__attribute__((overloadable)) int convert_int(void);", "convert_int()"),
        ("__attribute__((overloadable)) int vload2(int, global int *);", "vload2(1, p)"),
    ],
)
def test_a_function_that_is_not_provided_is_named_at_its_line(declaration, call):
    code = f"{declaration}\nkernel void k(global int *p) {{\n  *p = {call};\n}}"
    name = call.partition("(")[0]
    with pytest.raises(polylift.CompileError, match=rf":3:\d+: error: .*'{name}"):
        polylift.compile(code=code, language="opencl")


def test_symbols_give_their_parameter_types():
    """clang's symbol for a copy from `const global float4 *` to `local float4 *`."""
    found = demangle("_Z21async_work_group_copyPU3AS3Dv4_fPU3AS1KS_m9ocl_event")
    assert found.name == "async_work_group_copy"
    assert found.parameters == (
        *(ParameterType("float", 4, 3), ParameterType("float", 4, 1)),
        *(ParameterType("ulong"), ParameterType("ocl_event")),
    )
    assert demangle("_Z12get_work_dimv").parameters == ()
    assert demangle("sinf") is demangle("_ZN5space1fEv") is demangle("_Z1fS3_") is None
