"""What the optimiser is told about the machine and the user's wishes."""

from __future__ import annotations

from dataclasses import dataclass

from polylift.polyhedral.quota import DEFAULT_OPERATIONS

FUSIONS = ("auto", "none", "max")


@dataclass(frozen=True)
class Choices:
    parallel: bool = False
    reassociate: bool = False  # whether floating-point sums may be reordered
    tile_sizes: tuple[int, ...] = ()  # outermost first; the last repeats, and 1 leaves a loop whole
    fusion: str = "auto"
    level1_bytes: int = 32 << 10
    level2_bytes: int = 512 << 10
    vector_bits: int = 256
    vector_registers: int = 16
    operations: int = DEFAULT_OPERATIONS

    @property
    def overrides_cost(self) -> bool:
        return bool(self.tile_sizes) or self.fusion != "auto"
