"""A processor, as a record of what it can do."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from xdsl.ir import Operation

from polylift.ir import attributes as at

CACHE_LINE = 64  # bytes


@dataclass(frozen=True)
class CpuTarget:
    triple: str
    cpu: str
    features: str  # as LLVM writes them: "+avx2,+fma"

    @cached_property
    def enabled(self) -> tuple[str, ...]:
        return tuple(word[1:] for word in self.features.split(",") if word.startswith("+"))

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def has_masks(self) -> bool:
        """Whether it has mask registers, scatters and two-source permutes."""
        return "avx512vl" in self.enabled

    @property
    def has_fast_gathers(self) -> bool:
        """Before Alder Lake and Zen 3, AVX2's were slower than scalar loads, or were made so."""
        return self.has_masks or "avxvnni" in self.enabled or self.cpu == "znver3"

    @property
    def masks_stores_slowly(self) -> bool:
        """AMD's AVX2 makes a masked store in microcode."""
        return not (self.has_masks or "avxvnni" in self.enabled or "lake" in self.cpu)

    @property
    def streams_stores(self) -> bool:
        """Whether stores past the cache are known to pay. On Intel's servers, a few cores can be
        slower with them."""
        return self.cpu.startswith("znver")

    @property
    def vector_bits(self) -> int:
        return 512 if self.has_masks else 256 if "avx2" in self.enabled else 128

    @property
    def lanes(self) -> int:
        """The 32-bit values in one register."""
        return self.vector_bits // 32

    @property
    def registers(self) -> int:
        return 16 if self.is_x86 and not self.has_masks else 32

    def attach(self, module: Operation) -> None:
        for key in ("triple", "cpu", "features"):
            module.attributes[f"polylift.{key}"] = at.text(getattr(self, key))

    @staticmethod
    def of(op: Operation) -> CpuTarget:
        """The target of the module that holds the op."""
        while (around := op.parent_op()) is not None:
            op = around
        return CpuTarget(*(at.get_text(op, f"polylift.{k}") for k in ("triple", "cpu", "features")))
