"""Link the device library of CUDA Fortran into the device half of one source."""

from __future__ import annotations

from collections.abc import Iterable

import llvmlite.binding as llvm


def link_library(ir_text: str, parts: Iterable[bytes]) -> str:
    """Only what the source calls is taken from the bitcode, and it stays private to the source."""
    context = llvm.create_context()
    module = llvm.parse_assembly(ir_text, context)
    own = {function.name for function in module.functions if not function.is_declaration}
    for part in parts:
        library = llvm.parse_bitcode(part, context)
        library.triple, library.data_layout = module.triple, module.data_layout
        for symbol in (*library.functions, *library.global_variables):
            if not symbol.is_declaration and symbol.linkage == llvm.Linkage.external:
                symbol.linkage = "linkonce_odr"
        module.link_in(library)
    for function in module.functions:
        if not function.is_declaration and function.name not in own:
            function.linkage = "internal"
    return str(module)
