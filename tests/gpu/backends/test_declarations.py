"""Compare what the back ends declare for themselves with the vendors' headers."""

import re
import subprocess

import pytest

HEADERS = {
    "cuda": "#include <cuda.h>\n",
    "hip": "#include <hip/hip_runtime_api.h>\n",
    "opencl": "#define CL_TARGET_OPENCL_VERSION 300\n#include <CL/cl.h>\n",
}
# Debian 12's HIP is older than this optional function.
NEWER_THAN_THE_HEADER = {"hipDeviceSetLimit"}


def uncommented(path):
    return re.sub(r"(?s)/\*.*?\*/", "", path.read_text())


def numbers(vendors, folder, flags, prologue, expressions):
    lines = [f'printf("%lld\\n", (long long)({each}));' for each in expressions]
    source = f"{prologue}#include <stddef.h>\n#include <stdio.h>\nint main() {{{''.join(lines)}}}"
    vendors.gcc(*flags, "-x", "c", "-", "-o", folder / "numbers", source=source)
    return subprocess.check_output([folder / "numbers"], text=True).split()


@pytest.mark.parametrize("vendor", HEADERS)
def test_functions_have_the_vendors_types_and_symbols(vendors, vendor):
    table, flags = vendors.runtime / f"gpu/{vendor}_calls.h", vendors.header_flags(vendor)
    if vendor == "opencl":
        macro = "CALL(result, name, parameters) SAME(name, result parameters)"
    else:
        result = "CUresult" if vendor == "cuda" else "hipError_t"
        macro = f"CALL(name, suffix, need, parameters) SAME(name, {result} parameters)"
        # The header's macros turn a name into its versioned symbol.
        source = f"{HEADERS[vendor]}#define CALL(name, suffix, ...) @ #name #suffix name\n"
        text = vendors.gcc(*flags, "-E", "-P", "-", source=source + table.read_text())
        symbols = re.findall(r'@ "(\w+)" "(\w*)" (\w+)', text)
        assert len(symbols) > 40
        assert [name + suffix for name, suffix, _ in symbols] == [real for *_, real in symbols]
    calls = uncommented(table)
    declared = vendors.gcc(*flags, "-E", "-P", "-", source=HEADERS[vendor])
    for name in (name for name in NEWER_THAN_THE_HEADER if name not in declared):
        calls = re.sub(rf"CALL\({name}, , OPTIONAL.*", "", calls)
    same = "SAME(f, T) _Static_assert(__builtin_types_compatible_p(__typeof__(f), T), #f);"
    source = f"{HEADERS[vendor]}#define {same}\n#define {macro}\n{calls}"
    vendors.gcc(*flags, "-fsyntax-only", "-x", "c", "-", source=source)


@pytest.mark.parametrize("vendor", HEADERS)
def test_types_and_constants_are_the_vendors(vendors, vendor, tmp_path):
    path, flags = vendors.runtime / f"gpu/{vendor}_types.h", vendors.header_flags(vendor)
    text = uncommented(path)
    facts = re.findall(r"(\w+) = ", text)
    facts += [f"sizeof({name})" for name in re.findall(r"(?m)^(?:typedef|\}).*?(\w+);$", text)]
    for body, name in re.findall(r"(?s)typedef struct \{(.*?)\} (\w+);", text):
        for field in re.findall(r"(\w+)[,;]", body):
            facts += [f"offsetof({name}, {field})", f"sizeof(({name} *)0)->{field}"]
    if "hipLimitStackSize" not in vendors.gcc(*flags, "-E", "-", source=HEADERS[vendor]):
        facts = [fact for fact in facts if fact != "hipLimitStackSize"]
    ours = numbers(
        vendors, tmp_path, [f"-I{vendors.runtime}/include"], f'#include "{path}"\n', facts
    )
    theirs = numbers(vendors, tmp_path, flags, HEADERS[vendor], facts)
    assert len(facts) > 30
    assert dict(zip(facts, ours, strict=True)) == dict(zip(facts, theirs, strict=True))


def plain(name):
    return name.replace("_", "").lower()


# The runtime API's prefix, and the vendor's for constants that are passed on unchanged.
PASSED_ON = {
    "cuda": {
        "cudaError": "CUDA_ERROR_",
        "cudaDevAttr": "CU_DEVICE_ATTRIBUTE_",
        "cudaLimit": "CU_LIMIT_",
        "cudaMemAdvise": "CU_MEM_ADVISE_",
        "cudaMemAttach": "CU_MEM_ATTACH_",
        "cudaMemPool": "CU_MEMPOOL_ATTR_",
        "cudaMemPoolAttr": "CU_MEMPOOL_ATTR_",
        "cudaHostAlloc": "CU_MEMHOSTALLOC_",
        "cudaHostRegister": "CU_MEMHOSTREGISTER_",
        "cudaStream": "CU_STREAM_",
        "cudaEvent": "CU_EVENT_",
        "cudaSharedmemCarveout": "CU_SHAREDMEM_CARVEOUT_",
    },
    "hip": {
        f"cuda{name}": f"hip{name}"
        for name in ("Error", "MemAdvise", "MemAttach", "Stream", "Event", "CpuDevice")
    },
}
# Those that matter most, if the two spell them differently.
RENAMED = {
    "cuda": {
        "cudaErrorMemoryAllocation": "CUDA_ERROR_OUT_OF_MEMORY",
        "cudaErrorLaunchFailure": "CUDA_ERROR_LAUNCH_FAILED",
        "cudaErrorNoKernelImageForDevice": "CUDA_ERROR_NO_BINARY_FOR_GPU",
        "cudaErrorInvalidResourceHandle": "CUDA_ERROR_INVALID_HANDLE",
        "cudaErrorInitializationError": "CUDA_ERROR_NOT_INITIALIZED",
    },
    "hip": {"cudaErrorNoKernelImageForDevice": "hipErrorNoBinaryForGpu"},
}


@pytest.mark.parametrize("vendor", PASSED_ON)
def test_numbers_that_are_passed_on_mean_the_same(vendors, vendor, tmp_path):
    own = ([f"-I{vendors.runtime}/include"], '#include "driver_types.h"\n')
    other = (vendors.header_flags(vendor), HEADERS[vendor])

    def constants(flags, prologue):
        text = vendors.gcc(*flags, "-E", "-dD", "-P", "-", source=prologue)
        enumerations = "".join(re.findall(r"enum\b[^{;]*(\{[^}]*\})", text))
        return re.findall(r"[{,]\s*(\w+)", enumerations) + re.findall(r"#define (\w+) +[(\d]", text)

    spelled = {plain(name): name for name in constants(*other)}
    pairs, names = dict(RENAMED[vendor]), constants(*own)
    for ours, theirs in PASSED_ON[vendor].items():
        twins = {
            n: spelled.get(plain(theirs + n[len(ours) :])) for n in names if n.startswith(ours)
        }
        assert any(twins.values()), ours
        pairs |= {name: twin for name, twin in twins.items() if twin}
    expected = numbers(vendors, tmp_path, *other, pairs.values())
    found = numbers(vendors, tmp_path, *own, pairs)
    assert dict(zip(pairs, found, strict=True)) == dict(zip(pairs, expected, strict=True))


def test_back_ends_build_without_warnings(vendors):
    sources = sorted(vendors.runtime.glob("gpu/*.c"))
    assert vendors.gcc("-Wextra", f"-I{vendors.runtime}/include", "-fsyntax-only", *sources) == ""
