"""Which values and branches a whole block shares, in the code of one thread."""

from __future__ import annotations

from xdsl.ir import Operation

from polylift.analysis.uniformity import VARYING, Shape, Shapes
from polylift.ir import attributes as at
from polylift.ir import ops


class AcrossBlock(Shapes):
    def _result(self, op: Operation) -> Shape:
        is_thread = type(op) is ops.LaunchValue and at.get_text(op, "kind") == "thread"
        return VARYING if is_thread or type(op) is ops.VolatileLoad else super()._result(op)
