"""Write past the cache the results of a launch that is too large for it.

An ordinary store first reads its line, which is a third to a half of a simple kernel's traffic.
Whether a launch is that large is tested at run time. Needs: the kernel does not read the array,
and orders its memory for no other thread, since these stores are not ordered until a fence.
"""

from __future__ import annotations

from functools import reduce

from xdsl.dialects import llvm, scf
from xdsl.ir import Operation, SSAValue

from polylift.analysis import effects
from polylift.cpu import abi
from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder
from polylift.ir.structure import LOOPS, body, parent, statements, terminator, walk
from polylift.ir.target import CpuTarget

STREAMED = "polylift.streamed"  # of a store that may be made so
ALIGNMENT = 32
_MOST_STREAMS = 4  # a core has few buffers in which to collect their lines
_MOST_OPS = 300
_PLAIN = effects.REMOVABLE | {llvm.StoreOp}


class Streaming:
    """For one function, before any of its thread loops is lowered."""

    def __init__(self, b: Builder) -> None:
        self._b, inner = b, walk(b.function)[1:-1]
        self._is_possible = (
            CpuTarget.of(b.function).streams_stores
            and symbols.MAY_ASSUME in b.function.attributes
            and _PLAIN.issuperset(map(type, inner))
        )
        loads = (op for op in inner if self._is_possible and type(op) is llvm.LoadOp)
        self._read = {root for op in loads for root in effects.roots(op.operands[0])}
        self._cache_bytes: SSAValue | None = None

    def mark(self, threads: Operation) -> SSAValue | None:
        """Marks the loop's stores that qualify. Gives the test, if there are any."""
        b, inner = self._b, walk(threads)
        is_long = abi.FUSED in threads.attributes and abi.SELDOM not in threads.attributes
        if not (self._is_possible and is_long) or len(inner) > _MOST_OPS:
            return None
        stores = [op for op in statements(body(threads)) if self._is_output(op)]
        if not 0 < len({effects.roots(op.operands[1]) for op in stores}) <= _MOST_STREAMS:
            return None
        if any(type(op) in LOOPS for op in inner):
            return None
        for op in stores:
            op.attributes[STREAMED] = at.UNIT
        limit, written = self._limit(), sum(ty.size_of(op.operands[0].type) for op in stores)
        b.before(threads)
        return b.compare("ugt", self._items(threads), b.div(limit, written))

    def _is_output(self, op: Operation) -> bool:
        roots = effects.roots(op.operands[1]) if type(op) is llvm.StoreOp else frozenset()
        return [root.kind for root in roots] == ["argument"] and roots.isdisjoint(self._read)

    def _limit(self) -> SSAValue:
        if self._cache_bytes is None:
            b, entry = self._b, body(self._b.function)
            b.before(terminator(entry)).op(ops.Fence, (), (), {"scope": at.text("device")})
            (found,) = b.at_start(entry).call(symbols.RUNTIME_PREFIX + "cache_bytes", (), [ty.I64])
            self._cache_bytes = b.resize(found, ty.INDEX)
        return self._cache_bytes

    def _items(self, threads: Operation) -> SSAValue:
        """How often the whole launch runs the loop's body, roughly."""
        b, around = self._b, threads
        while (around := parent(around)) is not b.function:
            if type(around) is scf.ForOp and abi.GRID_STRIDE in around.attributes:
                return around.operands[1]
        return reduce(b.mul, abi.launch_sizes(b, body(b.function).args[-3]))
