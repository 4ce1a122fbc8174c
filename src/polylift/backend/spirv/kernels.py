"""What a driver learns about a kernel: its parameters' true types, and its execution modes."""

from __future__ import annotations

from functools import cache

from xdsl.ir import Operation

from polylift.backend.spirv import nodes, types
from polylift.backend.spirv.nodes import Node, Type
from polylift.ir import attributes as at
from polylift.ir import opencl, symbols
from polylift.ir import types as ty
from polylift.ir.structure import body
from polylift.signature import Argument

_ZERO_EXTENDED, _SIGN_EXTENDED, _BY_VALUE, _NO_ALIAS, _NO_WRITE = 0, 1, 2, 4, 6
_LOCAL_SIZE, _LOCAL_SIZE_HINT, _VECTOR_HINT, _CONTRACTION_OFF = 17, 18, 30, 31
_HINT_ELEMENTS = (nodes.I8, nodes.I16, nodes.I32, nodes.I64, nodes.F16, nodes.F32, nodes.F64)


def parameters(kernel: Operation) -> list[Node]:
    described = opencl.arguments_of(kernel)
    sizes = at.get_numbers(kernel, symbols.BY_VALUE)
    alignments = at.get_numbers(kernel, symbols.BY_VALUE_ALIGNMENT)
    found = []
    for i, value in enumerate(body(kernel).args):
        t = nodes.vector(types.lowered(ty.element(value.type)), ty.lanes(value.type) or 1)
        made = Node("FunctionParameter", t, in_function=True, name=value.name_hint or "")
        if i < len(described):
            _describe(made, described[i])
        elif t.space == "generic":
            # What a host passes to a CUDA kernel is in global memory.
            made.typed = nodes.pointer("global", t.element)
        elif t.space == "local":
            # Drivers align dynamic shared memory for its pointee.
            made.typed = nodes.pointer("local", nodes.vector(nodes.I32, 4))
        if any(sizes[i : i + 1]):
            alignment = alignments[i] if alignments else 8
            name = described[i].type if i < len(described) else ""
            made.typed = nodes.pointer("private", _struct(name, sizes[i], alignment))
            made.decorate("FuncParamAttr", _BY_VALUE).decorate("Alignment", alignment)
        elif t.space == "local":
            # Without this, Intel's runtime for CPUs follows the pointer's uses to guess it, and
            # never ends if they lead round a loop.
            made.decorate("Alignment", sum(alignments[i : i + 1]) or made.type.element.size or 1)
        found.append(made)
    return found


def _describe(parameter: Node, argument: Argument) -> None:
    parameter.name, space = argument.name, parameter.type.space
    if parameter.type.op == "TypeInt" and argument.base_type.startswith("u"):
        parameter.decorate("FuncParamAttr", _ZERO_EXTENDED)
    elif parameter.type in (nodes.I8, nodes.I16):
        parameter.decorate("FuncParamAttr", _SIGN_EXTENDED)
    if not (space and argument.base_type.endswith("*")):
        return
    pointee = types.by_name(argument.base_type.removesuffix("*"))
    parameter.typed = nodes.pointer(space, pointee or _opaque(argument.type.removesuffix("*")))
    if "restrict" in argument.qualifiers:
        parameter.decorate("FuncParamAttr", _NO_ALIAS)
    if "volatile" in argument.qualifiers:
        parameter.decorate("Volatile")
    # C lets a program cast `const` away, so it promises nothing; constant memory does.
    if space == "constant":
        parameter.decorate("FuncParamAttr", _NO_WRITE)


@cache
def _opaque(name: str) -> Type:
    return Type("TypeOpaque", None, (name,))


@cache
def _struct(name: str, size: int, alignment: int) -> Type:
    """The code reads its fields by their offsets."""
    unit = types.filler(size, alignment)
    return Type("TypeStruct", None, (nodes.array(unit, size // unit.size),), name=name, size=size)


def argument_strings(kernel: Operation, name: str) -> list[Node]:
    """SPIR-V has no place for a source type's name. Drivers look for these two strings."""
    arguments = opencl.arguments_of(kernel)
    lists = {
        "kernel_arg_type": [argument.type for argument in arguments],
        "kernel_arg_type_qual": [" ".join(argument.qualifiers) for argument in arguments],
    }
    return [
        nodes.string(f"{key}.{name}." + "".join(f"{item}," for item in items))
        for key, items in lists.items()
        if items
    ]


def execution_modes(kernel: Operation, may_contract: bool) -> list[tuple[int, ...]]:
    modes: list[tuple[int, ...]] = [] if may_contract else [(_CONTRACTION_OFF,)]
    for mode, key in ((_LOCAL_SIZE, opencl.REQUIRED_SIZE), (_LOCAL_SIZE_HINT, opencl.SIZE_HINT)):
        if size := opencl.numbers_of(kernel, key):
            modes.append((mode, *size))
    if hint := types.by_name(opencl.word_of(kernel, opencl.VECTOR_HINT)):
        modes.append((_VECTOR_HINT, hint.lanes << 16 | _HINT_ELEMENTS.index(hint.scalar)))
    return modes
