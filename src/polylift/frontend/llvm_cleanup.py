"""Have LLVM inline helpers and put variables in registers, and nothing more.

Anything further (unrolling, rotation, strength reduction) would hide the structure to be raised.
"""

from __future__ import annotations

import re
from collections.abc import Container

import llvmlite.binding as llvm

from polylift.frontend.class_arguments import passed_in_place
from polylift.frontend.inlined_size import check_after_inlining, check_before_inlining
from polylift.frontend.risky_operands import with_risky_operands_hidden

_ROUNDS = 8
# A device saturates at 32 bits and drops the high ones, so LLVM must not fold these as it would.
_NARROW_CONVERSION = re.compile(r"llvm\.fpto[su]i\.sat\.i(8|16)\.")


def without_speculation(ir_text: str) -> str:
    """Keeps `clean` from moving a load out of its branch, where a check would see it."""
    module = llvm.parse_assembly(ir_text, llvm.create_context())
    for function in module.functions:
        if not function.is_declaration:
            function.add_function_attribute("sanitize_thread")
    return str(module)


def clean(ir_text: str, kept: Container[str] | None = None) -> str:
    """With `kept`, those functions stay even if they are inlined, and the others need not."""
    llvm.initialize_all_targets()
    prepared = with_risky_operands_hidden(passed_in_place(ir_text))
    module = llvm.parse_assembly(prepared, llvm.create_context())
    marked = set()
    for function in module.functions:
        if kept is not None and not function.is_declaration:
            function.linkage = "external" if function.name in kept else "internal"
        if _NARROW_CONVERSION.match(function.name):
            function.name = function.name.replace(".sat.", ".wrap.")
        attributes = b" ".join(function.attributes).split()
        if not function.is_declaration and b"noinline" not in attributes:
            function.add_function_attribute("alwaysinline")
            marked.add(function.name)
    check_before_inlining(ir_text, marked)
    machine = llvm.Target.from_triple(module.triple).create_target_machine()
    tuning = llvm.create_pipeline_tuning_options(speed_level=0)
    # Virtual calls and calls through pointers become direct once their object is in registers,
    # and can be inlined in the next round.
    for _ in range(_ROUNDS):
        before = sum(1 for _ in module.functions)
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_always_inliner_pass()
        passes.add_sroa_pass()
        passes.add_sccp_pass()
        passes.add_simplify_cfg_pass()
        passes.add_dead_code_elimination_pass()
        passes.add_global_dead_code_eliminate_pass()
        passes.run(module, llvm.create_pass_builder(machine, tuning))
        if sum(1 for _ in module.functions) == before:
            break
    check_after_inlining(cleaned := str(module))
    return cleaned
