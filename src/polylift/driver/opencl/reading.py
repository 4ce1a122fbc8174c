"""From clang's LLVM IR of an OpenCL source to structured IR."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from xdsl.context import Context
from xdsl.dialects.builtin import ArrayAttr, ModuleOp

from polylift.diagnostics import CompileError
from polylift.driver.device_job import BlockSize
from polylift.frontend.import_opencl import import_opencl
from polylift.frontend.import_selected import pointee
from polylift.frontend.opencl.linking import link_builtins
from polylift.ir import attributes as at
from polylift.ir import host_ops, opencl, symbols
from polylift.ir.structure import body, functions
from polylift.raising.structuring import structure
from polylift.signature import Parameter
from polylift.transforms.lower_opencl import LowerOpenCL


def read_module(
    ir_text: str,
    library: Sequence[bytes] | None,
    wanted: Sequence[str] | None = None,
    for_gpu: bool = False,
) -> tuple[ModuleOp, Mapping[str, tuple[Parameter, ...]]]:
    """With no `library`, the built-in functions are left to the target."""
    linked = link_builtins(ir_text, library) if library else ir_text
    program = import_opencl(linked, library is None, wanted, for_gpu)
    module = ModuleOp([*program.variables, *map(structure, program.graphs)])
    module.attributes[opencl.VERSION] = program.version
    return module, program.parameters


def read_for_raising(
    ir_text: str, library: Sequence[bytes], wanted: Sequence[str], block_size: BlockSize | None
) -> tuple[ModuleOp, dict[str, BlockSize]]:
    """The module with flat pointers, and the block size of each kernel that requires one."""
    module, parameters = read_module(ir_text, library, wanted)
    LowerOpenCL().apply(Context(), module)
    sizes = {}
    for function in functions(module):
        name = symbols.name_of(function)
        if symbols.KERNEL not in function.attributes:
            function.attributes[host_ops.FUNCTION] = at.text(name)
        elements = [pointee(parameter.type) for parameter in parameters[name]]
        if symbols.KERNEL in function.attributes or len(elements) == len(body(function).args):
            function.attributes[host_ops.POINTEES] = ArrayAttr(elements)
        if required := opencl.numbers_of(function, opencl.REQUIRED_SIZE):
            sizes[name] = (required[0], required[1], required[2])
            if block_size not in (None, required):
                message = f"--block-size contradicts reqd_work_group_size{required} of '{name}'"
                raise CompileError.at(at.location_of(function), message)
    return module, sizes
