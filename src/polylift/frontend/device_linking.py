"""Join the device halves of several CUDA sources into one module of LLVM IR."""

from __future__ import annotations

import re
from collections.abc import Mapping

import llvmlite.binding as llvm

from polylift.diagnostics import CompileError
from polylift.frontend.mangling import demangled, is_static
from polylift.frontend.relocatable import relocatable_device

Names = dict[str, str]  # what a host half calls each kernel and variable, and what the module does

_HIDDEN = (llvm.Linkage.internal, llvm.Linkage.private)


def link_halves(texts: Mapping[str, str]) -> tuple[str, dict[str, Names]]:
    """`texts` and the names are by module id.

    Clang exports what a host half may name even if it is `static`, so such a symbol is renamed
    when it clashes. Each file keeps its own copy of a kernel, as it does of the kernel's stub.
    """
    context, whole = llvm.create_context(), None
    taken: dict[str, bool] = {}  # whether the definition is the only one allowed
    names: dict[str, Names] = {}
    for number, (module_id, text) in enumerate(texts.items()):
        module = llvm.parse_assembly(relocatable_device(text), context)
        kernels = set(re.findall(r'(?m)^define .*\bptx_kernel void @"?([^"(]+)', text))
        names[module_id] = {}
        for symbol in (*module.functions, *module.global_variables):
            name, strong = symbol.name, symbol.linkage == llvm.Linkage.external
            if symbol.is_declaration or name.startswith("llvm."):
                continue
            local = symbol.linkage in _HIDDEN or is_static(name)
            if local or (name in taken and name in kernels):
                symbol.name = f"{name}_file{number}"
            elif strong and taken.get(name):
                raise CompileError.at(None, f"device code defines '{demangled(name)}' twice")
            taken[symbol.name] = strong or taken.get(symbol.name, False)
            names[module_id][name] = symbol.name
        if whole is None:
            whole = module
        else:
            whole.link_in(module)
    return str(whole), names
