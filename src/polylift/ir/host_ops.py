"""What only raised code holds: the CPU pipeline refuses these in device code."""

from __future__ import annotations

from polylift.ir.ops import Bare

FUNCTION = "polylift.function"  # of a function that is no kernel: its name in the source
# Until a function is raised: for each parameter, the type of the numbers it points to, or unit.
POINTEES = "polylift.pointees"
REFERENCES = "polylift.references"  # likewise: the positions of the parameters that are never null
SHAPES = "polylift.shapes"  # likewise: for each parameter, the sizes that it is declared with
FIXED_SIZES = "polylift.fixed_sizes"  # likewise, of a kernel: the grid's and the block's, or zeros
# Of a raised function.
CONTEXT = "polylift.context"  # what is assumed of its symbols, as an isl set
DISJOINT = "polylift.disjoint"  # the names of the arrays that are taken not to overlap
SCOPS = "polylift.scops"  # the first and last line of each region under `#pragma scop`
LAUNCH_SIZES = "polylift.launch_sizes"  # the grid's, then the block's; 0 where the launch chooses
# Of a function from C++: the place of a handler that is left out; that destructors would not run.
LOST_CATCH = "polylift.lost_catch"
NO_UNWINDING = "polylift.no_unwinding"
# Until arrays are placed: a call of this stands where its operand is declared.
DECLARES = "llvm.lifetime.start.p0"


class CallVariadic(Bare):
    """Calls `callee`, or else the first operand, which declares only `fixed` parameters."""

    name = "polylift.call_variadic"


class InlineAssembly(Bare):
    """Has LLVM's `asm_string` and `constraints`, and may do anything."""

    name = "polylift.inline_asm"
