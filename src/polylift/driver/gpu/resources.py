"""What a kernel takes of a GPU, as the vendor's tools count it, and the occupancy that allows."""

from __future__ import annotations

import re
import struct
from dataclasses import dataclass

from polylift.gpu_target import GpuTarget

# By compute capability: the warps, the blocks and the KiB of shared memory in a multiprocessor.
_MULTIPROCESSORS = {
    **dict.fromkeys((50, 53, 60, 62), (64, 32, 64)),
    **dict.fromkeys((52, 61, 70, 72), (64, 32, 96)),
    75: (32, 16, 64),
    80: (64, 32, 164),
    **dict.fromkeys((86, 88), (48, 16, 100)),
    87: (48, 16, 164),
    **dict.fromkeys((89, 120, 121), (48, 24, 100)),
    **dict.fromkeys((90, 100, 103), (64, 32, 228)),
    **dict.fromkeys((101, 110), (48, 24, 228)),
}
# By chip: the waves in a SIMD unit, its vector registers for each lane of its usual wave, and the
# steps in which they are given out.
_SIMD_UNITS = {
    r"gfx9(0a|42|50)": (8, 512, 8),
    r"gfx9\w\w": (10, 256, 4),
    r"gfx101\d": (20, 1024, 8),
    r"gfx(110[01]|1151|12\d\d)": (16, 1536, 24),
    r"gfx\w+": (16, 1024, 16),
}
_SCHEDULERS = 4  # that split the registers of a multiprocessor, or of AMD's compute unit
_METADATA_NOTE = re.compile(rb"\x07\0\0\0(....)\x20\0\0\0AMDGPU\0\0", re.DOTALL)


@dataclass(frozen=True)
class Usage:
    registers: int  # of a thread
    spill_bytes: int  # of a thread
    shared_bytes: int  # of a block, without its dynamic shared memory
    stack_bytes: int = 0
    scalar_registers: int = 0  # of a wave, on AMD


@dataclass(frozen=True)
class Resources:
    """Of one entry point of a kernel."""

    is_coarsened: bool
    usage: Usage
    threads: int  # in the block that the occupancy is for
    occupancy: float  # the share of a multiprocessor's warps that can be resident

    def __str__(self) -> str:
        used = self.usage
        scalar = f" and {used.scalar_registers} scalar ones" * bool(used.scalar_registers)
        return (
            f"{'coarsened: ' * self.is_coarsened}{used.registers} registers{scalar}, "
            f"{used.spill_bytes} bytes spilled, {used.shared_bytes} bytes of shared memory; "
            f"occupancy {self.occupancy:.0%} with blocks of {self.threads} threads"
        )


def read_ptxas(messages: str) -> dict[str, Usage]:
    """From what `ptxas -v` says, by entry symbol."""
    found = {}
    for part in messages.split("Compiling entry function '")[1:]:

        def number(pattern: str, text: str = part) -> int:
            return int(match[1]) if (match := re.search(pattern, text)) else 0

        found[part[: part.index("'")]] = Usage(
            number(r"Used (\d+) registers"),
            number(r"(\d+) bytes spill stores"),
            number(r"(\d+) bytes smem"),
            number(r"(\d+) bytes stack frame"),
        )
    return found


def read_code_object(code: bytes) -> dict[str, Usage]:
    """From the metadata note of an AMD code object, by entry symbol."""
    import msgpack

    if not (note := _METADATA_NOTE.search(code)):
        return {}
    (size,) = struct.unpack("<I", note[1])
    metadata = msgpack.unpackb(code[note.end() : note.end() + size])
    return {
        kernel[".name"]: Usage(
            kernel[".vgpr_count"],
            4 * kernel.get(".vgpr_spill_count", 0),
            kernel[".group_segment_fixed_size"],
            kernel[".private_segment_fixed_size"],
            kernel[".sgpr_count"],
        )
        for kernel in metadata.get("amdhsa.kernels", ())
    }


def _round_up(number: int, step: int) -> int:
    return -(-max(number, 1) // step) * step


def occupancy(target: GpuTarget, usage: Usage, threads: int) -> float:
    warps = _round_up(threads, target.wavefront) // target.wavefront
    limits = _nvidia_limits if target.vendor == "nvidia" else _amd_limits
    most, by_registers, blocks = limits(target, usage, warps)
    return min(blocks, min(most, by_registers) // warps) * warps / most


def _nvidia_limits(target: GpuTarget, usage: Usage, warps: int) -> tuple[int, int, int]:
    """The warps that a multiprocessor has room for, those that its registers allow, its blocks."""
    most, blocks, kibibytes = _MULTIPROCESSORS[capability := target.capability]
    recent = capability >= 80  # its driver keeps 1 KiB for each block
    shared = _round_up(usage.shared_bytes + 1024 * recent, 128 if recent else 256)
    each, parts = _round_up(32 * usage.registers, 256), 2 if capability == 60 else _SCHEDULERS
    fits = each * _round_up(warps, _SCHEDULERS) <= (32768 if capability in (53, 62) else 65536)
    by_registers = 65536 // parts // each * parts * fits
    return most, by_registers, min(blocks, (kibibytes << 10) // shared)


def _amd_limits(target: GpuTarget, usage: Usage, warps: int) -> tuple[int, int, int]:
    """As for NVIDIA. From gfx10 on, a block is placed on a pair of compute units."""
    most, registers, step = next(v for k, v in _SIMD_UNITS.items() if re.fullmatch(k, target.chip))
    paired = target.generation >= 10
    if paired and target.wavefront == 64:
        registers, step = registers // 2, step // 2
    waves = registers // _round_up(usage.registers, step)
    if not paired:
        waves = min(waves, 800 // max(usage.scalar_registers, 1))
    shared = (target.static_shared_bytes << paired) // _round_up(usage.shared_bytes, 512)
    barriers = 16 << paired if warps > 1 else most * _SCHEDULERS
    return most * _SCHEDULERS, waves * _SCHEDULERS, min(shared, barriers)
