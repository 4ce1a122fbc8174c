"""Write a module that is lowered for the CPU as LLVM bitcode, with the math that it calls."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import llvmlite.binding as llvm
from xdsl.ir import Operation

from polylift.backend import line_tables
from polylift.backend.control_flow import METADATA
from polylift.backend.functions import (
    DEVICE_PREFIX,
    FunctionWriter,
    Surroundings,
    target_attributes,
)
from polylift.backend.llvm_text import global_name
from polylift.backend.registration import write_records, write_variable
from polylift.diagnostics import InternalError
from polylift.ir import attributes as at
from polylift.ir import symbols
from polylift.ir.host_ops import NO_UNWINDING
from polylift.ir.structure import functions
from polylift.ir.target import CpuTarget

# Of a module with some of a file's kernels, which leaves their variables and records to another.
PART = "polylift.part"
# Of that other module, whose kernels' code is in the parts.
JOINS_PARTS = "polylift.joins_parts"


def write_bitcode(module: Operation, module_id: str, math_library: Callable[[int], bytes]) -> bytes:
    llvm.initialize_all_targets()
    target, context = CpuTarget.of(module), llvm.create_context()

    @cache
    def library() -> tuple[llvm.ModuleRef, set[str]]:
        parsed = llvm.parse_bitcode(math_library(target.vector_bits), context)
        exported = [
            f
            for f in parsed.functions
            if not f.is_declaration and f.linkage == llvm.Linkage.external
        ]
        for function in exported:
            # The linker takes a function of this linkage only if it is used.
            function.linkage = "linkonce_odr"
        return parsed, {function.name for function in exported}

    around = Surroundings(target, symbols.globals_of(module), lambda name: name in library()[1])
    machine = llvm.Target.from_triple(target.triple).create_target_machine()
    try:
        compiled = llvm.parse_assembly(
            _module_text(module, module_id, around, str(machine.target_data)), context
        )
        compiled.verify()
    except RuntimeError as error:
        raise InternalError(f"invalid LLVM IR: {error}") from error
    if library.cache_info().currsize:
        compiled.link_in(library()[0])
        for function in compiled.functions:
            if function.name in library()[1] and not function.is_declaration:
                function.linkage = "internal"
    if PART in module.attributes or JOINS_PARTS in module.attributes:
        _share_between_parts(compiled, module, module_id)
    return bytes(compiled.as_bitcode())


def _share_between_parts(compiled: llvm.ModuleRef, module: Operation, module_id: str) -> None:
    """Kernels and variables become visible to the linker, under names that no other file has."""
    is_part, linkages = PART in module.attributes, {}
    for name in map(symbols.name_of, symbols.kernels(module)):
        linkages[DEVICE_PREFIX + name] = "weak_odr" if is_part else "external"
    for name, variable in symbols.globals_of(module).items():
        if at.get_text(variable, "space") != "shared":
            both = (DEVICE_PREFIX + name, f"{DEVICE_PREFIX}{name}.redirect")
            linkages |= dict.fromkeys(both, "available_externally" if is_part else "weak_odr")
    for symbol in (*compiled.functions, *compiled.global_variables):
        if linkage := linkages.get(symbol.name):
            symbol.linkage, symbol.visibility = linkage, "hidden"
            symbol.name += f".{module_id}"


def _module_text(module: Operation, module_id: str, around: Surroundings, layout: str) -> str:
    target = around.target
    lines = [f'target datalayout = "{layout}"', f'target triple = "{target.triple}"']
    for variable in around.variables.values():
        lines += write_variable(variable, around)
    records = line_tables.LineTables() if line_tables.WANTED in module.attributes else None
    for function in functions(module):
        if JOINS_PARTS in module.attributes:
            lines.append(f"declare void {global_name(DEVICE_PREFIX + symbols.name_of(function))}()")
            continue
        # Versions stay apart, so that each has its own frame and shows in a profile.
        apart = "noinline " if symbols.VARIANT_OF in function.attributes else ""
        if apart and symbols.MAY_ASSUME not in function.attributes:
            apart += "optsize "
        writer = records.writer(function, around) if records else FunctionWriter(function, around)
        lines.append(writer.write(apart + "#0"))
    lines += records.lines() if records else []
    defined = {DEVICE_PREFIX + symbols.name_of(function) for function in functions(module)}
    lines += [line for name, line in around.declarations.items() if name not in defined]
    if PART not in module.attributes:
        lines += write_records(module, module_id, around)
    # Without cx16, which only the first x86-64 chips lack, 128-bit atomics would need libatomic.
    further = ",+cx16" * target.is_x86 + ",+fast-gather" * target.has_fast_gathers
    shown = target_attributes(target, further)
    # Without its tables, an exception cannot pass a frame whose destructors were left out.
    tables = "" if any(NO_UNWINDING in f.attributes for f in functions(module)) else "uwtable"
    return "\n".join([*lines, f"attributes #0 = {{ nounwind {tables} {shown} }}", METADATA])
