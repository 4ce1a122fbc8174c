"""What only raised code holds: the CPU pipeline refuses these in device code."""

from __future__ import annotations

from typing import ClassVar

from xdsl.ir import Operation, OpTraits
from xdsl.irdl import traits_def

FUNCTION = "polylift.function"  # of a function that is no kernel: its name in the source
# Until a function is raised: for each parameter, the type of the numbers it points to, or unit.
POINTEES = "polylift.pointees"
REFERENCES = "polylift.references"  # likewise: the positions of the parameters that are never null
SHAPES = "polylift.shapes"  # likewise: for each parameter, the sizes that it is declared with
FIXED_SIZES = "polylift.fixed_sizes"  # likewise, of a kernel: the grid's and the block's, or zeros
# Of a function from C++: the place of a handler that is left out; that destructors would not run.
LOST_CATCH = "polylift.lost_catch"
NO_UNWINDING = "polylift.no_unwinding"
# Until arrays are placed: a call of this stands where its operand is declared.
DECLARES = "llvm.lifetime.start.p0"


class CallVariadic(Operation):
    """Calls `callee`, or else the first operand, which declares only `fixed` parameters."""

    name = "polylift.call_variadic"
    traits: ClassVar[OpTraits] = traits_def()


class InlineAssembly(Operation):
    """Has LLVM's `asm_string` and `constraints`, and may do anything."""

    name = "polylift.inline_asm"
    traits: ClassVar[OpTraits] = traits_def()
