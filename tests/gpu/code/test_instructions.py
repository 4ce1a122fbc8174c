"""The instructions that small kernels become, against the PTX and AMD instruction set manuals."""

import re
from functools import cache
from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("features.cu")
ANY_GENERIC_ACCESS = r"\b(ld|st)\.[bfsuv]\d"

# A kernel, patterns with the number of times that each occurs (None for any), and for what chip.
FACTS = [
    ("sm_80", "saxpy", {r"ld\.global\.nc": 1, r"fma\.rn\.f32": 1, ANY_GENERIC_ACCESS: 0}),
    ("sm_80", "unfused", {r"mul\.rn\.f32": 1, r"add\.rn\.f32": 1, "fma": 0}),
    ("sm_80", "spaces", {r"ld\.const": 1, r"ld\.shared": None, r"st\.global": 1, r"\.local": 0}),
    ("sm_80", "spaces", {ANY_GENERIC_ACCESS: 0, r"\.maxntid 256": 1, r"\.minnctapersm 2": 1}),
    ("sm_80", "spaces", {r"\.param \.align 8 \.b8 \w+\[24\]": 1, r"bar\.sync": 1}),
    ("sm_80", "vectors", {r"ld\.global\.v[24]": 1, r"st\.global\.v[24]": 1}),
    ("sm_80", "rereads", {r"ld\.global\.b32": 2}),
    ("sm_80", "guarded_barrier", {r"bar\.sync": 1}),
    ("sm_80", "returns_in_loop", {r"barrier\.sync\s": 1, r"bar\.sync": 0}),
    ("sm_80", "votes_between_branches", {r"vote\.sync\.ballot": 1}),
    ("sm_80", "device_atomics", {r"atom\.global\.(max\.s32|inc\.u32)": 2, "membar|fence": 0}),
    ("sm_80", "system_atomics", {r"atom\.sys\.min\.s32": 1, r"atom\.sys\.add\.u32": 1}),
    ("sm_80", "block_fence", {r"membar\.cta": 1}),
    ("sm_80", "device_fence", {r"membar\.gl": 1}),
    ("sm_80", "system_fence", {r"membar\.sys": 1}),
    ("sm_80", "unrolled", {r"st\.global": 3}),
    ("sm_80", "converts", {r"cvt\.rzi\.s32\.f32": 1, r"div\.rn\.f32": 1, r"sqrt\.rn\.f32": 1}),
    ("sm_80", "fast", {r"ex2\.approx": 1}),
    ("sm_80", "reports", {r"call.*vprintf": 1, r"call.*__assertfail": 1}),
    ("gfx942", "saxpy", {"global_load": 2, "v_fma": 1, "flat_": 0}),
    ("gfx942", "unfused", {"v_mul_f32": 1, "v_add_f32": 1, "v_fma": 0}),
    ("gfx942", "spaces", {"ds_read": None, "s_barrier": 1, "flat_|scratch_": 0}),
    ("gfx942", "vectors", {"global_load_dwordx4": 1, "global_store_dwordx4": 1}),
    ("gfx942", "returns_in_loop", {"s_barrier": 1}),
    ("gfx942", "device_atomics", {r"global_atomic_smax[^\n]*sc1": 0, "global_atomic_smax": 1}),
    ("gfx942", "system_atomics", {r"global_atomic_\w+ [^\n]*sc1": 2}),
    ("gfx942", "block_fence", {"buffer_wbl2": 0}),
    ("gfx942", "device_fence", {"buffer_wbl2 sc1": 1, "buffer_inv sc1": 1}),
    ("gfx942", "system_fence", {"buffer_wbl2 sc0 sc1": 1, "buffer_inv sc0 sc1": 1}),
    ("gfx942", "converts", {"v_div_fixup_f32": 1}),
    ("gfx942", "reports", {"s_swappc": 2, "s_trap": 0}),
]


@pytest.fixture(scope="module")
def assembly(polylift):
    """None of these kernels needs a vendor's library."""
    absent = dict.fromkeys(("POLYLIFT_CUDA_PATH", "POLYLIFT_ROCM_PATH"), SOURCE.parent)

    @cache
    def build(chip):
        return polylift("cc", f"--target={chip}", "--emit=asm", SOURCE, env=absent).stdout

    return build


@pytest.mark.parametrize(("chip", "kernel", "counts"), FACTS)
def test_kernel_has_the_instructions(assembly, chip, kernel, counts):
    shapes = {"sm_80": rf"\.entry {kernel}\(.*?^\}}", "gfx942": rf"^{kernel}:.*?\.section"}
    code = re.search(shapes[chip], assembly(chip), re.DOTALL | re.MULTILINE)[0]
    code = re.sub(rf"//.*|\w*{kernel}\w*(?!\w*\[)", "", code)
    for pattern, count in counts.items():
        found = len(re.findall(pattern, code))
        assert found if count is None else found == count, f"{pattern}\n{code}"


def test_the_runtime_can_find_variables(assembly):
    assert ".visible .const .align 4 .b8 weights[64];" in assembly("sm_80")
    assert ".visible .global .align 4 .b8 counter[4] = {3};" in assembly("sm_80")
    assert ".visible .global .align 8 .u64 flag;" in assembly("sm_80")
    for name in ("weights", "counter", "flag", "__polylift_state_address"):
        assert re.search(rf"\.globl\s+{name}\n", assembly("gfx942"))


def test_amd_kernels_take_any_block_and_ask_for_no_host_service(assembly):
    sizes = re.findall(r"\.max_flat_workgroup_size: (\d+)\n\s+\.name: +(\w+)", assembly("gfx942"))
    assert {name: size for size, name in sizes if size != "1024"} == {"spaces": "256"}
    assert "hidden_hostcall_buffer" not in assembly("gfx942")
