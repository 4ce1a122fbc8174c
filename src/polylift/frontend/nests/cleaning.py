"""Have LLVM bring host code to the shape in which nests are found, and link their new code in."""

from __future__ import annotations

from collections.abc import Mapping

import llvmlite.binding as llvm

from polylift.diagnostics import InternalError


def clean(ir_text: str, across_calls: bool) -> str:
    """Inlines the marked calls, puts variables in registers, and gives each loop a preheader.

    With `across_calls`, a constant that every caller of a static function passes is moved into it.
    """
    llvm.initialize_all_targets()
    module = llvm.parse_assembly(ir_text, llvm.create_context())
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_always_inliner_pass()
    passes.add_simplify_cfg_pass()
    passes.add_global_dead_code_eliminate_pass()
    # An object that a closure or a view refers to is split once that has been.
    passes.add_sroa_pass()
    passes.add_sroa_pass()
    if across_calls:
        passes.add_ipsccp_pass()
    passes.add_sccp_pass()
    passes.add_aggressive_dce_pass()
    passes.add_simplify_cfg_pass()
    passes.add_loop_simplify_pass()
    machine = llvm.Target.from_triple(module.triple).create_target_machine()
    tuning = llvm.create_pipeline_tuning_options(speed_level=0)
    passes.run(module, llvm.create_pass_builder(machine, tuning))
    return str(module)


def parsed(ir_text: str, context: llvm.ContextRef | None = None) -> llvm.ModuleRef:
    try:
        module = llvm.parse_assembly(ir_text, context or llvm.create_context())
        module.verify()
    except RuntimeError as error:
        raise InternalError(f"invalid LLVM IR: {error}") from error
    return module


def link(ir_text: str, additions: Mapping[str, str]) -> str:
    """Each addition is a module, under the name of its one function that is not yet internal."""
    context = llvm.create_context()
    module = parsed(ir_text, context)
    for name, text in additions.items():
        module.link_in(parsed(text, context))
        module.get_function(name).linkage = "internal"
    return str(module)
