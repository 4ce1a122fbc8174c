"""Read what clang records about an OpenCL module and its kernels."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from xdsl.dialects.builtin import ArrayAttr
from xdsl.ir import Attribute

from polylift.frontend import llvm_syntax as ll
from polylift.frontend.debug_info import DebugInfo
from polylift.frontend.llvm_tokens import bare
from polylift.ir import opencl
from polylift.ir import types as ty
from polylift.signature import Argument, Kind, Parameter, SourceType

_ELEMENTS = {"i8": "char", "i16": "short", "i32": "int", "i64": "long"}
_BYTES = {"char": 1, "short": 2, "int": 4, "long": 8, "half": 2, "float": 4, "double": 8}
_SIZES = {
    "!reqd_work_group_size": opencl.REQUIRED_SIZE,
    "!work_group_size_hint": opencl.SIZE_HINT,
}


def _numbers(debug: DebugInfo, node: str) -> tuple[int, ...]:
    return tuple(int(word) % 2**32 for word in debug.items(node)[1::2])


def version(debug: DebugInfo) -> Attribute:
    return opencl.Version(_numbers(debug, debug.items("!opencl.ocl.version")[0]))


def kernel_attributes(debug: DebugInfo, kernel: ll.Function) -> dict[str, Attribute]:
    nodes = kernel.attachments
    found: dict[str, Attribute] = {
        opencl.ARGUMENTS: ArrayAttr(map(opencl.KernelArgument, _arguments(debug, kernel)))
    }
    for kind, key in _SIZES.items():
        if kind in nodes:
            found[key] = opencl.WorkGroupSize(_numbers(debug, nodes[kind]))
    if "!vec_type_hint" in nodes:
        words = debug.items(nodes["!vec_type_hint"])
        lanes, element = (words[1], words[3]) if words[0] == "<" else ("", words[0])
        unsigned = element in _ELEMENTS and words[-1] == "0"
        name = "u" * unsigned + _ELEMENTS.get(element, element) + lanes
        found[opencl.VECTOR_HINT] = ty.named(opencl.VectorHint, name)
    return found


def _arguments(debug: DebugInfo, kernel: ll.Function) -> list[Argument]:
    def texts(kind: str) -> list[str]:
        return [bare(word) for word in debug.items(kernel.attachments[f"!kernel_arg_{kind}"])]

    numbers = _numbers(debug, kernel.attachments["!kernel_arg_addr_space"])
    columns = map(texts, ("name", "type", "base_type", "access_qual", "type_qual"))
    return [
        Argument(name, written, _short(base), ll.OPENCL_SPACES[space], access, (*words.split(),))
        for space, name, written, base, access, words in zip(numbers, *columns, strict=True)
    ]


def _short(name: str) -> str:
    """Clang spells out the definition of `float4`."""
    element, _, rest = name.partition(" __attribute__((ext_vector_type(")
    return element + rest.replace(")))", "")


def described(
    parameters: Sequence[Parameter], arguments: Sequence[Argument]
) -> tuple[Parameter, ...]:
    """The parameters that a launch is checked against: named, spelled and passed as in OpenCL."""
    return tuple(
        Parameter(argument.name, _source_type(parameter.type, argument))
        for parameter, argument in zip(parameters, arguments, strict=False)
    )


def _arithmetic(name: str) -> SourceType | None:
    found = re.fullmatch(r"(u?)([a-z]+)(\d*)", name)
    if not found or found[2] not in _BYTES:
        return None
    kind: Kind = "float" if found[2] not in _ELEMENTS.values() else "uint" if found[1] else "int"
    element = SourceType(kind, "unsigned " * bool(found[1]) + found[2], _BYTES[found[2]])
    lanes = int(found[3] or 0)
    size = (lanes + (lanes == 3)) * element.size
    return SourceType("array", name, size, element=element, lanes=lanes) if lanes else element


def _source_type(source: SourceType, argument: Argument) -> SourceType:
    if argument.access != "none":
        return SourceType("image", f"{argument.access} {argument.base_type}", 8)
    if argument.base_type == "sampler_t":
        return SourceType("sampler", "sampler_t", 4)
    # MLIR text has no debug records, but the name says all about a number or a vector.
    named = _arithmetic(argument.base_type.removesuffix("*"))
    if argument.address_space == "private":
        return replace(named or source, spelling=argument.type)
    source = replace(source, element=named or source.element)
    const = "const" in argument.qualifiers
    words = [argument.address_space, *["const"] * (const and argument.address_space != "constant")]
    spelling = f"{' '.join(words)} {argument.type.replace('*', ' *', 1)}"
    if argument.address_space == "local":
        return SourceType("local", spelling, 4, element=source.element)
    element = source.element and replace(source.element, const=const)
    return replace(source, spelling=spelling, element=element)
