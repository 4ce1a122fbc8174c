"""Reschedule the affine loop nests of host functions."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from polylift.driver.options import LoopSettings, UsageError
from polylift.ir.target import CpuTarget
from polylift.polyhedral.optimiser.choices import FUSIONS, Choices


@dataclass(frozen=True)
class Polyhedral(ModulePass):
    name = "polyhedral"

    parallel: bool = False
    reassociate: bool = False
    tile_sizes: str = ""  # as 32x64, since a comma ends an option
    fusion: str = "auto"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        from polylift.driver.nests.from_mlir import optimise_host

        sizes = self.tile_sizes.split("x") if self.tile_sizes else []
        if not all(each.isdecimal() and int(each) for each in sizes):
            raise UsageError(f"{self.name}: 'tile-sizes' takes N[xN...], not '{self.tile_sizes}'")
        if self.fusion not in FUSIONS:
            raise UsageError(
                f"{self.name}: 'fusion' takes {'|'.join(FUSIONS)}, not '{self.fusion}'"
            )
        loops = LoopSettings(
            self.parallel,
            tuple(map(int, sizes)),
            self.fusion,
            reassociate=self.reassociate,
            level1_bytes=Choices.level1_bytes,
            level2_bytes=Choices.level2_bytes,
        )
        optimise_host(op, loops, CpuTarget.of(op))
