"""The pass that takes tensors out of MLIR text. Text without them never loads the sparsifier."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from xdsl.context import Context
from xdsl.dialects.builtin import ComplexType, ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from polylift.diagnostics import Location, remark_lines
from polylift.driver.device_job import KernelReport
from polylift.driver.options import Settings
from polylift.driver.spellings.targets import TargetFlags
from polylift.ir import attributes as at
from polylift.ir import symbols, tensors
from polylift.ir.parsing.tensor_formats import TENSOR_TYPES
from polylift.ir.structure import blocks, body, functions, terminator, walk

if TYPE_CHECKING:
    from polylift.sparsifier.mlir.rewrite import Lowered, Operated

SPARSIFIED = "polylift.sparsified"  # of a module: its host functions may have vectors


@dataclass(frozen=True)
class Sparsify(ModulePass):
    """Lower tensors, linalg and sparse_tensor to loops; given a GPU, to kernels and launches."""

    name = "sparsify"

    gpu_triple: str = ""
    gpu_chip: str = ""
    gpu_features: str = ""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        flags = TargetFlags(Settings(), "", self.gpu_triple, self.gpu_chip, self.gpu_features)
        flags.finish(None)
        sparsify_module(op, on_gpu=flags.settings.target != "cpu", for_python=False)


def first_tensor_op(module: Operation) -> Operation | None:
    for op in walk(module):
        values = (*op.results, *(v for block in blocks(op) for v in block.args))
        types = (value.type for value in values)
        if op.name in TENSOR_TYPES or any(
            tensors.is_tensor(t) or type(t) is ComplexType for t in types
        ):
            return op
    return None


def sparsify_module(module: Operation, on_gpu: bool, for_python: bool) -> Lowered | None:
    """None if it has no tensors. Even so, a `main` that returns nothing gets to return zero."""
    if first_tensor_op(module):
        from polylift.sparsifier.mlir.rewrite import lower_tensors
        from polylift.transforms.lower_upstream import flatten

        flatten(module)
        module.attributes[SPARSIFIED] = at.UNIT
        return lower_tensors(module, on_gpu, for_python)
    for function in () if for_python else functions(module):
        if symbols.name_of(function) == "main" and not terminator(body(function)).operands:
            from polylift.sparsifier.mlir.interface import is_public, return_zero_from_main
            from polylift.sparsifier.mlir.tensor_code import Program

            if is_public(function):
                return_zero_from_main(Program(module, on_gpu), function)
    return None


def reports(operations: Sequence[Operated]) -> tuple[KernelReport, ...]:
    """What `explain` says of the structured ops on sparse tensors."""
    return tuple(
        KernelReport(x.function, x.function, x.location or Location(""), (), x.strategy, x.remarks)
        for x in operations
    )


def host_work_warnings(operations: Sequence[Operated]) -> str:
    """For a GPU: about the ops that run on the host beside its kernels."""
    from polylift.sparsifier.mlir.rewrite import NOT_FUSED

    remarks = (replace(r, message=f"this op {r.message}") for op in operations for r in op.remarks)
    return remark_lines(remarks, {NOT_FUSED: "warning"})
