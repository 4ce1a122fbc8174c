"""The ops that xDSL lacks.

Each is a bare operation that prints in generic syntax: an IRDL definition costs milliseconds
of every start-up, and `ir.verifier` checks what matters about them.
"""

from __future__ import annotations

from typing import ClassVar

from xdsl.ir import Operation, OpTraits
from xdsl.irdl import traits_def
from xdsl.traits import IsTerminator


class Bare(Operation):
    traits: ClassVar[OpTraits] = traits_def()


class GpuWrapper(Bare):
    """A whole launch. Operands: the grid's three sizes, then the block's."""

    name = "polygeist.gpu_wrapper"


class GpuYield(Bare):
    name = "polygeist.polygeist_yield"
    traits = traits_def(IsTerminator())


class Barrier(Bare):
    """Waits for the threads of the block that have not returned."""

    name = "polygeist.barrier"


class View(Bare):
    """The array that starts at a pointer."""

    name = "polygeist.pointer2memref"


class Launch(Bare):
    """Runs the kernel `symbol` on the GPU to its end, and gives a `cudaError_t`.

    Operands: the blocks and the threads of each along x, then the kernel's arguments.
    """

    name = "polylift.launch"


class LaunchValue(Bare):
    """`kind` (thread, block, block_size or grid_size) along `axis`, outside a wrapper."""

    name = "polylift.launch_value"


class DynamicShared(Bare):
    """The address of the block's dynamically sized shared memory.

    With an operand, that of the part which starts so many bytes in, and overlaps no other.
    """

    name = "polylift.dynamic_shared"


class LaneId(Bare):
    """The thread's place in its warp of 32."""

    name = "polylift.lane_id"


class Warp(Bare):
    """A collective of `kind` shuffle, ballot, match_any, active_mask or sync_warp.

    All but active_mask take the mask of member lanes first.
    """

    name = "polylift.warp"


class AnyLane(Bare):
    """Whether the operand holds for any of the threads that run together as a vector."""

    name = "polylift.any_lane"


class Function(Bare):
    """A pure function of numbers: `callee` is an LLVM intrinsic's stem or a C math function."""

    name = "polylift.function"


class VolatileLoad(Bare):
    """A volatile load; with an `ordering`, an atomic one."""

    name = "polylift.volatile_load"


class VolatileStore(Bare):
    """Operands: value, address."""

    name = "polylift.volatile_store"


class Atomic(Bare):
    """Operands: address, value, and for `kind` cas the expected value. Gives the old value.

    The other kinds are those of LLVM's atomicrmw. On a GPU it is atomic `among` the threads of
    the block, the device (the default) or the system.
    """

    name = "polylift.atomic"


class Fence(Bare):
    """Orders memory for the `scope` block, device or system."""

    name = "polylift.fence"


class InlinePtx(Bare):
    """An `asm` statement, with LLVM's `template` and `constraints`. It may be `volatile`."""

    name = "polylift.inline_ptx"


class CallIndirect(Bare):
    """Operands: the function's address, then its arguments."""

    name = "polylift.call_indirect"


class Global(Bare):
    """A variable of `size` bytes in a `space`: global, constant, literal, managed or shared.

    `data` holds its first bytes (the rest are zero), and `relocations` its pointers, each as
    [offset, symbol, addend]. `linkage` is internal, weak, public or external (not defined here).
    """

    name = "polylift.global"


class AddressOf(Bare):
    """The address of the global or function `symbol`."""

    name = "polylift.address_of"


class SpaceCast(Bare):
    """The same address in another space. One of the two is generic, and null stays null."""

    name = "polylift.space_cast"


class ToSpace(Bare):
    """`to_global` and its kin: a generic address in the result's space, or null if not there."""

    name = "polylift.to_space"


class OpaqueCast(Bare):
    """Between an image, a sampler or an event and the integer or the address that it stands for."""

    name = "polylift.opaque_cast"


class WorkDimensions(Bare):
    """How many axes the launch was given: OpenCL's `get_work_dim`."""

    name = "polylift.work_dimensions"


class Broadcast(Bare):
    name = "vector.broadcast"


class Step(Bare):
    """The vector 0, 1, 2 and so on."""

    name = "llvm.intr.stepvector"


class Extract(Bare):
    """Operands: vector, lane."""

    name = "llvm.extractelement"


class Assemble(Bare):
    """The vector of its operands."""

    name = "vector.from_elements"


class Conceal(Bare):
    """A vector of 32-bit integers, of which LLVM is to know nothing."""

    name = "polylift.conceal"


class Shuffle(Bare):
    """The lanes `mask` of two vectors of one type, laid end to end."""

    name = "llvm.shufflevector"


class Permute(Bare):
    """Operands: values, and for each lane the one that it takes its value from."""

    name = "polylift.permute"


class Reduce(Bare):
    """Combines a vector's lanes in any order, by the atomicrmw operation `kind`."""

    name = "polylift.reduce"


class Bitcast(Bare):
    """A cast that may change the number of lanes, such as from a mask to its bits."""

    name = "llvm.bitcast"


class MaskedLoad(Bare):
    """Operands: address, mask. A vector of addresses makes it a gather. Idle lanes give zero."""

    name = "polylift.masked_load"


class MaskedStore(Bare):
    """Operands: value, address, mask. A vector of addresses makes it a scatter."""

    name = "polylift.masked_store"


class Prefetch(Bare):
    """Brings an address, which need not be valid, to the second cache, or if `soon`, the first."""

    name = "polylift.prefetch"


ALL: tuple[type[Operation], ...] = tuple(Bare.__subclasses__())
