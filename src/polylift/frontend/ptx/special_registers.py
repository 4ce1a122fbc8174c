"""The registers that tell a thread where and when it runs.

The device is one multiprocessor, and each block is a cluster of its own.
"""

from __future__ import annotations

from collections.abc import Callable

from polylift.frontend.ptx.terms import Term
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder

_LAUNCH_VALUES = {
    "%tid": "thread",
    "%ntid": "block_size",
    "%ctaid": "block",
    "%nctaid": "grid_size",
    "%clusterid": "block",
    "%nclusterid": "grid_size",
}
_CONSTANTS = {
    "WARP_SZ": 32,
    "%nwarpid": 64,
    "%smid": 0,
    "%nsmid": 1,
    "%is_explicit_cluster": 0,
    "%cluster_ctaid": 0,
    "%cluster_ctarank": 0,
    "%cluster_nctaid": 1,
    "%cluster_nctarank": 1,
}


def lane(b: Builder) -> Term:
    return Term(b, b.apply(ops.LaneId, (), ty.I32))


def _launch_value(b: Builder, kind: str, axis: int) -> Term:
    return Term(b, b.launch_value(kind, axis))


def _warp(b: Builder) -> Term:
    x, y, z = (_launch_value(b, "thread", axis) for axis in range(3))
    width, height = (_launch_value(b, "block_size", axis) for axis in range(2))
    return ((z * height + y) * width + x) >> 5


def _from_own_lane(b: Builder, pattern: int) -> Term:
    own = lane(b)
    return own.like(pattern) << own


def _time(b: Builder) -> Term:
    return Term(b, b.call(symbols.RUNTIME_PREFIX + "clock", (), [ty.I64])[0])


_COMPUTED: dict[str, Callable[[Builder], Term]] = {
    "%laneid": lane,
    "%warpid": _warp,
    "%lanemask_eq": lambda b: _from_own_lane(b, 1),
    "%lanemask_ge": lambda b: _from_own_lane(b, -1),
    "%lanemask_gt": lambda b: _from_own_lane(b, -2),
    "%lanemask_lt": lambda b: ~_from_own_lane(b, -1),
    "%lanemask_le": lambda b: ~_from_own_lane(b, -2),
    **dict.fromkeys(("%clock64", "%globaltimer"), _time),
    **dict.fromkeys(("%clock", "%globaltimer_lo"), lambda b: _time(b).field(0, 32)),
    **dict.fromkeys(("%clock_hi", "%globaltimer_hi"), lambda b: _time(b).field(1, 32)),
}


def special_register(b: Builder, name: str, axis: str) -> Term | None:
    if name in _LAUNCH_VALUES and axis in ("x", "y", "z"):
        return _launch_value(b, _LAUNCH_VALUES[name], "xyz".index(axis))
    if name in _CONSTANTS:
        return Term(b, b.constant(_CONSTANTS[name], ty.I32))
    return _COMPUTED[name](b) if name in _COMPUTED else None
