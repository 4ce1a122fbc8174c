"""What the CPU passes tell each other, and the launch record of runtime/abi.h."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue

from polylift.ir import attributes as at
from polylift.ir import symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder
from polylift.ir.passes import FunctionPass
from polylift.ir.structure import body, walk

# Of a kernel: what the host code reveals.
SEEN_BLOCK_SIZES = symbols.SEEN_BLOCK_SIZES
ALL_SIZES_SEEN = symbols.ALL_SIZES_SEEN
# Of a kernel and its versions.
STRATEGY = symbols.STRATEGY
FORCED = "polylift.forced"  # the user chose the strategy
ORDERED = symbols.ORDERED
# Of a version.
VARIANT_OF = symbols.VARIANT_OF
BLOCK_SIZE = "polylift.block_size"  # empty if any will do
WHOLE_ROWS = "polylift.whole_rows"  # assumes that no warp spans two rows of its block
# Of a parallel loop.
IN_STEP = "polylift.in_step"  # its first axis runs a warp at a time
FUSED = "polylift.fused"  # its first axis is the index of a thread in the whole grid
SELDOM = "polylift.seldom"  # few blocks run it
# Of a counted loop: it steps from block to block.
BLOCK_LOOP = "polylift.block_loop"
# Of a counted loop: it is a grid-stride loop around its threads.
GRID_STRIDE = "polylift.grid_stride"
# Of an array: the bytes on both sides of it that idle lanes may read and write back.
MARGIN = "polylift.margin"
# Of an atomic addition: it goes to the worker's table of sums, a line of which has so many bytes.
DELAYED, SUM_LINE = "polylift.delayed", 64

FLAGS_OFFSET = 28
DISTINCT = 1
# The fast versions assume this of gridDim.x * blockDim.x, so that a thread's index, even a
# block past its end, fits an int.
MOST_THREADS_IN_X = 2**31 - 2048


@dataclass(frozen=True)
class VariantPass(FunctionPass):
    """A pass over the versions that run a block as loops."""

    def wants(self, function: Operation) -> bool:
        return VARIANT_OF in function.attributes and at.get_text(function, STRATEGY) != "fibers"


@dataclass(frozen=True)
class FastPass(VariantPass):
    """A pass over those of them that are compiled for speed."""

    def wants(self, function: Operation) -> bool:
        return super().wants(function) and symbols.MAY_ASSUME in function.attributes


@dataclass(frozen=True)
class FastVectorPass(FastPass):
    """A pass over the fast versions whose threads are to be lanes."""

    def wants(self, function: Operation) -> bool:
        return super().wants(function) and at.get_text(function, STRATEGY) == "simd"


def ranged(value: SSAValue, least: int, greatest: int) -> SSAValue:
    """Records the range of a value that was made just now."""
    if isinstance(value.owner, Operation) and at.integer_value(value) is None:
        value.owner.attributes[symbols.RANGE] = at.numbers([least, greatest])
    return value


def launch_sizes(b: Builder, launch: SSAValue) -> list[SSAValue]:
    """The grid's three sizes, then the block's."""
    return [
        b.resize(ranged(b.load(b.offset(launch, 4 * i), ty.I32), 1, most), ty.INDEX)
        for i, most in enumerate((*symbols.MOST_BLOCKS, *symbols.MOST_THREADS))
    ]


def describe_parameters(kernel: Operation) -> None:
    """Records what the runtime needs to know of a kernel, while its body is still there."""
    by_value = at.get_numbers(kernel, symbols.BY_VALUE)
    sizes = (
        size or ty.size_of(v.type) for size, v in zip(by_value, body(kernel).args, strict=False)
    )
    inner = walk(kernel)
    shared = [op for op in inner if symbols.SHARED in op.attributes]
    unbounded = any(
        op.name in ("scf.for", "scf.while") or symbols.is_device_call(op) for op in inner
    )
    slow = 40 if at.get_text(kernel, STRATEGY) == "fibers" else 1
    kernel.attributes.update(
        {
            symbols.PARAMETER_SIZES: at.numbers(sizes),
            symbols.SHARED_BYTES: at.number(
                sum(ty.size_of(op.properties["elem_type"]) for op in shared)
            ),
            symbols.THREAD_CYCLES: at.number(0 if unbounded else slow * (1 + len(inner) // 16)),
        }
    )
