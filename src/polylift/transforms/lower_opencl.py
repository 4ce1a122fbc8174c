"""Give an OpenCL module the flat pointers and the parameters that a CUDA one has.

    ptr<space>, an image, an event    ->  ptr           a sampler           ->  i32
    a `local` pointer parameter       ->  its offset in the block's dynamic shared memory
    a vector parameter                ->  a struct passed by value
    get_work_dim()                    ->  a last parameter

The metadata stays, so that the kernel's arguments can still be described and checked.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func, llvm
from xdsl.dialects.builtin import ArrayAttr, FunctionType, ModuleOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.passes import ModulePass

from polylift.analysis import effects
from polylift.diagnostics import CompileError
from polylift.ir import attributes as at
from polylift.ir import opencl, ops, spaces, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder, update_signature
from polylift.ir.names import rename
from polylift.ir.structure import blocks, body, functions, redirect, replace, retype, users, walk
from polylift.transforms.generic_pointers import resolve_space_tests


@dataclass(frozen=True)
class LowerOpenCL(ModulePass):
    name = "lower-opencl"

    aligned: bool = False  # buffers are aligned as their vectors are, as a GPU's allocations are

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if opencl.VERSION not in op.attributes:
            return
        resolve_space_tests(op)
        _pass_dimensions(op)
        for kernel in symbols.kernels(op):
            _lower_parameters(kernel)
        for function in functions(op):
            _flatten(function, self.aligned)
        for variable in symbols.globals_of(op).values():
            variable.properties.pop("relocation_spaces", None)


def _pass_dimensions(module: Operation) -> None:
    if not any(type(op) is ops.WorkDimensions for op in walk(module)):
        return
    defined = {symbols.name_of(function) for function in functions(module)}
    for function in functions(module):
        entry, inner = body(function), walk(function)
        readers = [op for op in inner if type(op) is ops.WorkDimensions]
        calls = [op for op in inner if type(op) is func.CallOp]
        calls = [op for op in calls if at.get_text(op, "callee") in defined]
        if symbols.KERNEL in function.attributes:
            if not readers and not calls:
                continue
            function.attributes[opencl.TAKES_DIMENSIONS] = at.UNIT
            sizes = at.get_numbers(function, symbols.BY_VALUE)
            function.attributes[symbols.BY_VALUE] = at.numbers([*sizes, 0])
        count = rename(entry.insert_arg(ty.I32, len(entry.args)), "work_dim")
        for op in readers:
            replace(op, [count])
        for call in calls:
            call.operands = [*call.operands, count]


def _lower_parameters(kernel: Operation) -> None:
    b, arguments = Builder(kernel), body(kernel).args
    sizes = [*at.get_numbers(kernel, symbols.BY_VALUE), *[0] * len(arguments)][: len(arguments)]
    for position, value in enumerate(arguments):
        t, readers = value.type, users(value)
        if ty.space_of(t) == "local":
            retype(value, ty.I32)
            part = b.at_start(body(kernel)).op(ops.DynamicShared, [value], [t])
            redirect(value, rename(part.results[0], value.name_hint), readers.__contains__)
            rename(value, f"{value.name_hint or 'local'}_offset")
        elif lanes := ty.lanes(t):
            element = ty.element(t)
            sizes[position] = (lanes + (lanes == 3)) * ty.size_of(element)
            retype(value, ty.PTR)
            for op in readers:
                if type(op) is not ops.Extract:
                    raise CompileError.at(at.location_of(op), f"{op.name} cannot take {t}")
                address = b.before(op).offset(value, op.operands[1], element)
                replace(op, [b.load(address, element)])
    kernel.attributes[symbols.BY_VALUE] = at.numbers(sizes)
    kernel.attributes.pop(symbols.BY_VALUE_ALIGNMENT, None)


def _flat(op: Operation, t: Attribute) -> Attribute:
    if isinstance(t, spaces.PipeType | spaces.ReserveIdType):
        raise CompileError.at(at.location_of(op), "pipes are not supported on the CPU")
    if isinstance(t, spaces.SamplerType):
        return ty.I32
    return ty.PTR if ty.is_opaque(t) or ty.space_of(t) else t


def _flatten(function: Operation, aligned: bool) -> None:
    b, inner = Builder(function), walk(function)
    for op in inner:
        values: list[SSAValue] = [*op.results, *(v for block in blocks(op) for v in block.args)]
        for value in values:
            retype(value, _flat(op, value.type))
    for op in inner:
        if type(op) is ops.SpaceCast:
            replace(op, op.operands)
        elif type(op) is ops.OpaqueCast:
            x, t = op.operands[0], op.results[0].type
            numbers = ty.is_integer(x.type) and ty.is_integer(t)
            b.before(op)
            replace(op, [b.resize(x, t, signed=False) if numbers else b.reinterpret(x, t)])
        elif type(op) is llvm.GEPOp:
            stride = op.properties["elem_type"]
            op.properties["elem_type"] = ty.PTR if _flat(op, stride) is not stride else stride
        elif type(op) in (llvm.LoadOp, llvm.StoreOp) and not aligned:
            # The buffers are the caller's arrays, which are aligned only as their elements are.
            most = ty.size_of(effects.accessed(op).type)
            op.properties["alignment"] = at.number(min(at.get_number(op, "alignment", most), most))
    stated = function.properties["function_type"]
    assert isinstance(stated, FunctionType)
    outputs = ArrayAttr([_flat(function, t) for t in stated.outputs])
    function.properties["function_type"] = FunctionType.from_attrs(stated.inputs, outputs)
    update_signature(function)
