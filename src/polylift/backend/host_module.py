"""Write host functions as a module of LLVM IR that is to be linked into one of clang's."""

from __future__ import annotations

from collections.abc import Mapping

from xdsl.dialects import arith
from xdsl.ir import Operation

from polylift.backend.control_flow import METADATA
from polylift.backend.functions import FunctionWriter, Surroundings, target_attributes
from polylift.ir import attributes as at
from polylift.ir import symbols
from polylift.ir.structure import functions, walk
from polylift.ir.target import CpuTarget


def _words(function: Operation, entry: str) -> str:
    if symbols.NO_ALIAS in function.attributes:
        # These are the loops. LLVM's vectorisers would undo the choices made for them.
        return "noinline noimplicitfloat"
    # The caller's registers and frame stay as they were for its own loops.
    return "noinline" if symbols.name_of(function) == entry else ""


def host_module_text(module: Operation, entry: str, settings: Mapping[str, str]) -> str:
    """Only `entry` is visible. `settings` are further attributes of every function."""
    target = CpuTarget.of(module)
    around = Surroundings(target, {}, lambda _: False)
    for function in functions(module):
        linkage = "public" if symbols.name_of(function) == entry else "internal"
        function.attributes.update({symbols.HOST: at.UNIT, symbols.LINKAGE: at.text(linkage)})
    for op in walk(module):
        if type(op) in (arith.FPToSIOp, arith.FPToUIOp):
            op.attributes[symbols.HOST] = at.UNIT
    lines = [FunctionWriter(f, around).write(f"{_words(f, entry)} #0") for f in functions(module)]
    defined = set(map(symbols.name_of, functions(module)))
    lines += [line for name, line in around.declarations.items() if name not in defined]
    shown = target_attributes(target, "", **settings)
    return "\n".join([*lines, f"attributes #0 = {{ nounwind uwtable {shown} }}", METADATA])
