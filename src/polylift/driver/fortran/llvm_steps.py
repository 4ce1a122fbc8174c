"""What LLVM does to the device halves of Fortran sources. It runs in the device compiler."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

import llvmlite.binding as llvm

from polylift.diagnostics import CompileError
from polylift.frontend.debug_info import DebugInfo
from polylift.frontend.fortran import device_ir, names
from polylift.frontend.fortran.device import HOST_VARIABLE, OTHER_UNIT
from polylift.frontend.fortran.linking import link_library
from polylift.frontend.llvm_cleanup import clean
from polylift.frontend.llvm_lines import metadata_of

_KERNEL = re.compile(r"(?m)^define ptx_kernel void @([\w.$]+)")
_DECLARED = re.compile(r"(?m)^declare .*?@([\w$]+)\(")
_PRINT = "device code can only write lists to standard output, as in: print *, 'x is', x"


def finish(
    text: str, library: Sequence[bytes], checked: Sequence[str]
) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
    """The IR, the functions that it defines, and those that it lacks."""
    defines = device_ir.exported(text)
    text = link_library(device_ir.keep_small_temporaries(clean(text, defines)), library)
    _check(text, checked, ("_Fortran", "__plf_"))
    return text, tuple(defines), tuple(_DECLARED.findall(text))


def join(own: str, others: Sequence[str], for_linker: bool) -> str:
    """One file's kernels, with the procedures of other files that they call.

    `for_linker` keeps the procedures with C names too, which CUDA C++ may call.
    """
    context = llvm.create_context()
    module = llvm.parse_assembly(own, context)
    variables = {each.name for each in module.global_variables if not each.is_declaration}
    for text in others:
        module.link_in(llvm.parse_assembly(text, context))
    for each in module.global_variables:
        if (
            not each.is_declaration
            and each.linkage.name == "external"
            and each.name not in variables
        ):
            each.linkage = "linkonce_odr"
    kernels = _KERNEL.findall(own)
    in_c = [name for name in device_ir.exported(own) if not re.match(r"_Q|.*_$", name)]
    text = clean(str(module), {*kernels, *in_c * for_linker})
    _check(text, kernels, ("_Fortran", "__plf_", *["_Q"] * for_linker))
    return text


def _check(text: str, roots: Iterable[str], prefixes: tuple[str, ...]) -> None:
    """Refuses a call, from what `roots` reach, of an undefined function with such a name."""
    missing = {name for name in _DECLARED.findall(text) if name.startswith(prefixes)}
    bodies, pending = device_ir.functions(text) if missing else {}, list(roots)
    for function in pending:  # grows
        for line in bodies.get(function, "").split("\n"):
            for name in re.findall(r"@([\w.$]+)", line):
                if name in missing:
                    record = re.search(r"!dbg (!\d+)", line)
                    place = DebugInfo(metadata_of(text)).location(record[1] if record else "")
                    raise CompileError.at(place, *_refusal(name))
                pending += [name] if name in bodies and name not in pending else []


def _refusal(function: str) -> tuple[str, str]:
    if function == OTHER_UNIT:
        return "device code cannot write to this unit", _PRINT
    if function.startswith("_FortranAio"):
        return "this I/O is not supported in device code", _PRINT
    if function.startswith(HOST_VARIABLE):
        name = function.removeprefix(HOST_VARIABLE)
        note = "give it the device, constant or managed attribute, or pass it as an argument"
        return f"device code cannot use the host's variable '{name}'", note
    if function.startswith("_Q"):
        note = f"link the file that defines the module '{names.module_of(function)}'"
        return f"device code uses undefined '{names.source_name(function)}'", note
    return f"this needs '{function}' of Fortran's runtime, which device code does not have", ""
