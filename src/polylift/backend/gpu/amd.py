"""AMD's GPUs, as LLVM's AMDGPU target spells them.

A wavefront of 64 threads is two warps. Its lanes are numbered as CUDA's threads are, with x
fastest, so a warp operation works on the half that its thread is in.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import ClassVar

from xdsl.ir import Operation

from polylift.backend.functions import DEVICE_PREFIX
from polylift.backend.gpu.vendor import CONSTANT, F32, GLOBAL, I1, I64, WARP, Vendor
from polylift.backend.llvm_text import I32, VOID, Code, Type, Value, constant
from polylift.ir import attributes as at
from polylift.ir import opencl, symbols

# Where version 5 of the code object has these among a kernel's hidden arguments.
_HIDDEN = {"grid_size": (0, I32), "block_size": (12, Type("i16"))}
_UNUSED_ARGUMENTS = ("hostcall-ptr", "heap-ptr", "multigrid-sync-arg", "default-queue")
_LIBRARY_NAMES = {
    "normcdf": "ncdf",
    "normcdfinv": "ncdfinv",
    "cyl_bessel_i0": "i0",
    "cyl_bessel_i1": "i1",
}


class Amd(Vendor):
    convention = "amdgpu_kernel"
    private = Type("ptr addrspace(5)")
    literals = CONSTANT
    buffers = GLOBAL
    visibility = "protected"
    scopes: ClassVar = {"block": "workgroup", "device": "agent"}

    def struct_parameter(self, size: int, alignment: int) -> tuple[Type, str]:
        return CONSTANT, f"byref([{size} x i8]) align {alignment}"

    def kernel_attributes(self, kernel: Operation) -> str:
        most = at.get_number(kernel, symbols.MAX_THREADS, symbols.MOST_THREADS[0])
        most = min(most, symbols.MOST_THREADS[0])
        if required := opencl.numbers_of(kernel, opencl.REQUIRED_SIZE):
            most = min(most, prod(required))
        return f'"amdgpu-flat-work-group-size"="1,{most}"'

    def function_attributes(self) -> str:
        unused = (f'"amdgpu-no-{name}"' for name in (*_UNUSED_ARGUMENTS, "completion-action"))
        return " ".join(['"uniform-work-group-size"="true"', *unused])

    def module_flags(self) -> dict[str, int]:
        return {"amdhsa_code_object_version": 500}

    def launch_value(self, code: Code, kind: str, axis: int) -> Value:
        if kind not in _HIDDEN:
            name = "workitem" if kind == "thread" else "workgroup"
            return code.call(f"llvm.amdgcn.{name}.id.{'xyz'[axis]}", I32, [])
        start, t = _HIDDEN[kind]
        hidden, size = code.call("llvm.amdgcn.implicitarg.ptr", CONSTANT, []), t.bits // 8
        place = code.let(CONSTANT, f"getelementptr i8, {hidden}, i64 {start + axis * size}")
        return code.cast("zext", code.let(t, f"load {t}, {place}, align {size}"), I32)

    def _place_in_wavefront(self, code: Code) -> Value:
        every = constant(I32, -1)
        low = code.call("llvm.amdgcn.mbcnt.lo", I32, [every, constant(I32, 0)])
        wide = self.target.wavefront > WARP
        return code.call("llvm.amdgcn.mbcnt.hi", I32, [every, low]) if wide else low

    def _first_lane(self, code: Code) -> Value:
        """Of the thread's warp, in the wavefront."""
        if self.target.wavefront == WARP:
            return constant(I32, 0)
        return code.binary("and", self._place_in_wavefront(code), WARP)

    def lane(self, code: Code) -> Value:
        return code.binary("and", self._place_in_wavefront(code), WARP - 1)

    def barrier(self, code: Code, divergent: bool) -> None:
        """It counts wavefronts. One arrives with the threads that it has left, or has ended."""
        _ordered(code, "workgroup", "llvm.amdgcn.s.barrier")

    def sync_warp(self, code: Code, members: Value) -> None:
        _ordered(code, "wavefront", "llvm.amdgcn.wave.barrier")

    def fence(self, code: Code, scope: str) -> None:
        code.do(f"fence {self.scope(scope)} seq_cst")

    def shuffle(self, code: Code, members: Value, value: Value, source: Value) -> Value:
        lane = code.binary("or", code.binary("and", source, WARP - 1), self._first_lane(code))
        return code.call("llvm.amdgcn.ds.bpermute", I32, [code.binary("shl", lane, 2), value])

    def ballot(self, code: Code, members: Value, holds: Value) -> Value:
        t = Type(f"i{self.target.wavefront}")
        votes = code.call(f"llvm.amdgcn.ballot.{t}", t, [holds])
        own = code.binary("lshr", votes, code.cast("zext", self._first_lane(code), t))
        return code.binary("and", code.cast("trunc", own, I32), members)

    def active_mask(self, code: Code) -> Value:
        return self.ballot(code, constant(I32, -1), constant(I1, 1))

    def service(self, code: Code, name: str, x: Sequence[Value], t: Type) -> Value | None:
        if name in ("assert_fail", "trap"):
            # The trap instruction would end the process, where CUDA's fails the launch.
            code.call(f"{DEVICE_PREFIX}__polylift_report_{name.removesuffix('_fail')}", VOID, x)
            return code.call("llvm.amdgcn.endpgm", VOID, [])
        if name == "clock":
            # Later chips count only 20 bits of cycles, but have a clock of constant rate.
            counter = "cycle" if self.target.generation < 11 else "steady"
            return code.call(f"llvm.read{counter}counter", I64, [])
        if name == "nanosleep":
            # CUDA promises only that it is no longer than twice the time asked for.
            sleep, end = code.fresh(), code.fresh()
            code.do(f"br {code.binary('icmp uge', x[0], 128)}, label {sleep}, label {end}")
            code.start(sleep)
            code.call("llvm.amdgcn.s.sleep", VOID, [constant(I32, 1)])
            code.do(f"br label {end}")
            code.start(end)
            return Value(VOID, "")
        return None

    def approximate(self, code: Code, name: str, x: Value) -> Value:
        return code.call(f"llvm.{name}.f32", F32, [x], flags="afn")

    def library_name(self, name: str, bits: int) -> str:
        return f"__ocml_{_LIBRARY_NAMES.get(name, name)}_f{bits}"

    def library_settings(self) -> list[str]:
        chip = self.target.chip
        version = 1000 * self.target.generation + 100 * int(chip[-2]) + int(chip[-1], 16)
        settings = {
            **dict.fromkeys(("unsafe_math_opt", "daz_opt", "finite_only_opt"), "i8 0"),
            "correctly_rounded_sqrt32": "i8 1",
            "wavefrontsize64": f"i8 {int(self.target.wavefront > WARP)}",
            "ISA_version": f"i32 {version}",
            "ABI_version": "i32 500",
        }
        return [f"@__oclc_{name} = addrspace(4) constant {v}" for name, v in settings.items()]


def _ordered(code: Code, scope: str, barrier: str) -> None:
    code.do(f'fence syncscope("{scope}") release')
    code.call(barrier, VOID, [])
    code.do(f'fence syncscope("{scope}") acquire')
