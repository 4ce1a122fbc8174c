"""The passes of `polylift raise`, in order. What they need of the source travels in attributes."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from polylift.driver.raising.sources import Request
from polylift.ir import attributes as at
from polylift.ir import host_ops, opencl, symbols
from polylift.ir.structure import walk
from polylift.polyhedral.parallel import MarkParallel
from polylift.raising.affine import Raiser
from polylift.raising.grid import WrapGrid
from polylift.raising.launch_axes import Sizes
from polylift.raising.pragmas import Pragmas
from polylift.raising.upstream import use_upstream_dialects


@dataclass(frozen=True)
class RaiseToAffine(ModulePass):
    """Raise loops, conditions and subscripts to affine ops on memrefs, as far as is true."""

    name = "raise-to-affine"

    guarded: bool = False
    parallel: bool = True  # whether loops that are proved parallel are marked so

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        launches = {}
        for kernel in symbols.kernels(op):
            sizes = at.get_numbers(kernel, host_ops.FIXED_SIZES)
            kernel.attributes.pop(host_ops.FIXED_SIZES, None)
            launches[symbols.name_of(kernel)] = _sizes(sizes[:3]), _sizes(sizes[3:])
        prove = MarkParallel().run if self.parallel else lambda _: None
        Raiser(op, prove, Pragmas.take_from(op), self.guarded, launches).run()


def _sizes(numbers: tuple[int, ...]) -> Sizes | None:
    return (numbers[0], numbers[1], numbers[2]) if numbers[2:] and min(numbers) > 0 else None


@dataclass(frozen=True)
class Upstream(ModulePass):
    """Spell the raised form in the dialects of stock MLIR alone."""

    name = "upstream"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        use_upstream_dialects(op)
        opencl.as_strings(op)


@dataclass(frozen=True)
class NameKernels(ModulePass):
    """Give a kernel its source name, if that is an identifier that nothing else has."""

    name = "name-kernels"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        keys, inside = ("sym_name", "callee", "symbol", "value", symbols.KERNEL), walk(op)
        uses = Counter(name for each in inside for key in keys if (name := at.get_text(each, key)))
        uses.update(target for each in inside for _, target, _ in symbols.relocations(each))
        for each in inside:
            name = at.get_text(each, symbols.KERNEL)
            free = uses[name] == uses[symbols.name_of(each)] == 1
            if name.isidentifier() and name.isascii() and free:
                place = each.properties if "sym_name" in each.properties else each.attributes
                place["sym_name"] = at.text(name)


@dataclass(frozen=True)
class DropRemarks(ModulePass):
    """Remove the remarks that passes have left on functions."""

    name = "drop-remarks"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for each in walk(op):
            each.attributes.pop("polylift.remarks", None)


def raising_passes(request: Request) -> list[ModulePass]:
    return [WrapGrid(), RaiseToAffine(request.guarded), *[Upstream()] * request.upstream]


def printing_passes(relocatable: bool) -> list[ModulePass]:
    """A kernel that another file may launch keeps its symbol."""
    return [DropRemarks()] if relocatable else [NameKernels(), DropRemarks()]
