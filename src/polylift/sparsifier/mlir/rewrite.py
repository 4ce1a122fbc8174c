"""Lower tensors, linalg and the sparse_tensor dialect to loops and calls of the runtime.

1. A vector becomes a tensor, and a complex number a vector of its parts.
2. A sum is merged with its product by a sparse tensor.
3. Each op is lowered in its turn. A structured op on sparse tensors becomes one of the
   sparsifier's kernels if it is a sum of products, and else a loop over the entries that matter.
4. Public functions get their C interface, and references are counted.
5. Every tensor becomes a pointer.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import ComplexType, FunctionType, MemRefType, TensorType, VectorType
from xdsl.ir import Attribute, Block, Operation, SSAValue

from polylift.diagnostics import CompileError, Location, Remark
from polylift.ir import attributes as at
from polylift.ir import ops, symbols, tensors
from polylift.ir import types as ty
from polylift.ir.builder import Values
from polylift.ir.parsing.invariants import interned
from polylift.ir.parsing.tensor_formats import TENSOR_TYPES
from polylift.ir.structure import all_ops, blocks, body, erase, functions, replace, retype, walk
from polylift.sparsifier.mlir import dense_ops, interface, printing
from polylift.sparsifier.mlir.complex_ops import COMPLEX_OPS
from polylift.sparsifier.mlir.fusion import NotFusedError, fuse
from polylift.sparsifier.mlir.layouts import UnsupportedError, layout_of, scalar_type
from polylift.sparsifier.mlir.loops import run_loops
from polylift.sparsifier.mlir.ownership import CARRYING, count_references
from polylift.sparsifier.mlir.sampling import sample_sums
from polylift.sparsifier.mlir.sparse_ops import SPARSE_OPS
from polylift.sparsifier.mlir.structured import Structured, constant_of
from polylift.sparsifier.mlir.tensor_code import ADDRESS, KEEP, PREFIX, Program, TensorCode

NOT_FUSED = "not-fused"  # the remark on a tensor op that is left to one thread of the host
_ON_A_GPU = "a GPU takes sums of products; build without the GPU options for the rest"
_ZEROS = ("0", "0.0", "0j")  # and not -0.0


@dataclass(frozen=True)
class Operated:
    """What became of one structured op on sparse tensors, or of any for a GPU."""

    function: str
    location: Location | None
    strategy: str
    remarks: tuple[Remark, ...]


@dataclass
class Lowered:
    exports: dict[str, interface.Export] = field(default_factory=dict)
    operations: list[Operated] = field(default_factory=list)


def lower_tensors(module: Operation, on_gpu: bool, for_python: bool = False) -> Lowered:
    program, lowered = Program(module, on_gpu), Lowered()
    given = functions(module)
    if not any(op.name == "gpu.module" for op in all_ops(body(module))):
        module.attributes.pop("gpu.container_module", None)  # the printer takes it to be complete
    _change_types(module, _working_type)
    defined = set(map(symbols.name_of, given))
    for function in given:
        sample_sums(function)
        _Lowering(TensorCode(program, function), defined).block(body(function))
        name = symbols.name_of(function)
        for op, remarks in program.remarks.items():
            fused = all(remark.id != NOT_FUSED for remark in remarks)
            strategy = "scalar" if not fused else "gpu" if on_gpu else "simd"
            lowered.operations.append(Operated(name, at.location_of(op), strategy, tuple(remarks)))
        program.remarks.clear()
    if on_gpu and not program.kernels:
        _refuse_host_work(lowered.operations)
    for function in list(filter(interface.is_public, given)):
        with _placed(function):
            name = symbols.name_of(function)
            added, lowered.exports[name] = interface.export(program, function, for_python)
        given += added
    for function in given:
        count_references(function)
        for op in walk(function):
            if type(op) in (ADDRESS, KEEP):
                replace(op, op.operands[: len(op.results)])
    _drop_unused_literals(program)
    _change_types(module, lambda t: ty.PTR if tensors.is_tensor(t) else t)
    return lowered


def _refuse_host_work(operations: list[Operated]) -> None:
    """The host may prepare a kernel's operands, but it must not be left with all of the work."""
    for operation in operations:
        for remark in (each for each in operation.remarks if each.id == NOT_FUSED):
            message = f"nothing here can run on a GPU: this op {remark.message}"
            raise CompileError.at(operation.location, message, _ON_A_GPU)


@contextmanager
def _placed(op: Operation) -> Iterator[None]:
    try:
        yield
    except UnsupportedError as error:
        raise CompileError.at(at.location_of(op), *error.args) from None


def _working_type(t: Attribute) -> Attribute:
    if isinstance(t, VectorType):
        if t.get_num_scalable_dims():
            raise UnsupportedError(f"the type {t} is not supported")
        t = TensorType(t.element_type, t.shape)
    if isinstance(t, TensorType):
        layout_of(t)
    if isinstance(t, MemRefType) and isinstance(t.element_type, ComplexType):
        return MemRefType(scalar_type(t.element_type), t.shape, t.layout, t.memory_space)
    return scalar_type(t) if isinstance(t, ComplexType) else t


def _change_types(module: Operation, changed: Callable[[Attribute], Attribute]) -> None:
    for op in walk(module)[1:]:
        with _placed(op):
            for value in (*op.results, *(v for block in blocks(op) for v in block.args)):
                retype(value, changed(value.type))
            if type(op) is func.FuncOp:
                sides = ([changed(interned(t)) for t in side] for side in interface.types_of(op))
                op.properties["function_type"] = FunctionType.from_lists(*sides)


def _drop_unused_literals(program: Program) -> None:
    used = {at.get_text(op, "symbol") for op in walk(program.module) if type(op) is ops.AddressOf}
    for op in all_ops(body(program.module)):
        if symbols.name_of(op) in program.literals.values() and symbols.name_of(op) not in used:
            erase(op)


def _structured(code: TensorCode, op: Operation, *operands: SSAValue) -> Values:
    nest = Structured(code, op)
    if op.name == "linalg.fill" and op.results and str(constant_of(operands[0])) in _ZEROS:
        return [code.zeros(code.layout(operands[1]), code.sizes(operands[1]))]
    on_gpu = code.program.on_gpu
    if not nest.is_sparse and (not on_gpu or op.name in tensors.COPIES):
        return run_loops(nest)
    code.program.remarks[op] = []
    try:
        return [fuse(nest)]
    except NotFusedError as reason:
        if on_gpu and (nest.is_sparse or nest.reduces):
            raise UnsupportedError(f"{op.name} cannot run on a GPU: {reason}", _ON_A_GPU) from None
        where = "one thread of the host" if on_gpu else "one thread"
        nest.remark(NOT_FUSED, f"runs entry by entry on {where}, since {reason}")
    return run_loops(nest)


_LOWERINGS: dict[str, dense_ops.Lowering] = {
    **dense_ops.DENSE_OPS,
    **SPARSE_OPS,
    **COMPLEX_OPS,
    **dict.fromkeys(tensors.STRUCTURED, _structured),
    "vector.print": printing.vector_print,
}


class _Lowering:
    def __init__(self, code: TensorCode, defined: set[str]) -> None:
        self._code, self._defined = code, defined

    def block(self, block: Block) -> None:
        """What an op is lowered to is looked at again, since it may hold a copy of a region."""
        op = block.first_op
        while op is not None:
            with _placed(op):
                lowering = self._lowering_of(op)
            if lowering is None:
                for inner in blocks(op):
                    self.block(inner)
                op = op.next_op
                continue
            mark = self._code.b.before(op).op(KEEP)
            with _placed(op):
                made = lowering(self._code, op, *op.operands)
            results = [made] if isinstance(made, SSAValue) else made or ()
            for old, new in zip(op.results, results, strict=True):
                new.name_hint = new.name_hint or old.name_hint
            replace(op, results)
            op = mark.next_op
            erase(mark)

    def _lowering_of(self, op: Operation) -> dense_ops.Lowering | None:
        if op.name in _LOWERINGS:
            return _LOWERINGS[op.name]
        callee = at.get_text(op, "callee") if op.name.endswith(".call") else PREFIX
        foreign = callee not in self._defined and not callee.startswith(PREFIX)
        if foreign and (found := printing.runner_function(op)):
            return found
        if op.name in TENSOR_TYPES:
            raise UnsupportedError(f"{op.name} must stand directly in a linalg.generic")
        if not any(map(tensors.is_tensor, (*op.operand_types, *op.result_types))):
            return None
        if type(op) is arith.ConstantOp:
            return dense_ops.constant
        if op.name.startswith(("arith.", "math.")):
            return dense_ops.elementwise
        if type(op) is ops.Broadcast:
            return dense_ops.splat
        if foreign:
            raise UnsupportedError(f"@{callee} takes or gives tensors, so it must be defined here")
        if op.name not in CARRYING and type(op) not in (ADDRESS, KEEP):
            raise UnsupportedError(f"{op.name} cannot take or give a tensor or a vector")
        return None
