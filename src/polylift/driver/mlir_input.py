"""Compile MLIR text: lower it to the core IR, and part its kernels from its host functions."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from xdsl.context import Context
from xdsl.dialects import func, llvm
from xdsl.dialects.builtin import DYNAMIC_INDEX, FunctionType, MemRefType, ModuleOp
from xdsl.ir import Attribute, Operation
from xdsl.passes import ModulePass

from polylift.analysis import effects
from polylift.diagnostics import CompileError
from polylift.driver import pipeline
from polylift.driver.device_job import DeviceJob, DeviceResult, Launches
from polylift.driver.machine_code import generate
from polylift.driver.nests.host_code import shown_remarks
from polylift.driver.sparse import tensor_input
from polylift.frontend.builtins import import_builtin
from polylift.frontend.opencl.metadata import described
from polylift.ir import attributes as at
from polylift.ir import opencl, ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder
from polylift.ir.host_ops import FUNCTION, LAUNCH_SIZES, LOST_CATCH
from polylift.ir.parsing import parse
from polylift.ir.structure import all_ops, blocks, body, erase, functions, walk
from polylift.ir.structure import replace as substitute
from polylift.ir.symbols import HOST
from polylift.ir.target import CpuTarget
from polylift.ir.text import to_text
from polylift.signature import VOID, Parameter, Signature, SourceType
from polylift.transforms.float_pairs import PAIRS, RESULT_PAIRS, pack_pairs
from polylift.transforms.lower_affine import LowerAffine
from polylift.transforms.lower_launches import LowerLaunches
from polylift.transforms.lower_memref import LowerMemref
from polylift.transforms.lower_opencl import LowerOpenCL
from polylift.transforms.lower_upstream import PER_THREAD, LowerUpstream
from polylift.transforms.unwrap_grid import UnwrapGrid

if TYPE_CHECKING:
    from polylift.sparsifier.mlir.rewrite import Lowered

_ONLY_IN_KERNELS = (ops.Barrier, ops.Warp, ops.LaneId, ops.LaunchValue, ops.DynamicShared)


def lowering_passes() -> list[ModulePass]:
    return [LowerUpstream(), LowerAffine(), LowerMemref(), UnwrapGrid()]


def compile_mlir(text: str, name: str, job: DeviceJob) -> DeviceResult:
    module = parse(text, name)
    if job.target == "spirv64" and opencl.VERSION in module.attributes:
        from polylift.driver.opencl.pipeline import compile_parsed

        return compile_parsed(module, name, job)
    if opencl.VERSION in module.attributes:
        pipeline.run_passes(module, [LowerOpenCL()], job.dump_after)
    target, on_gpu = CpuTarget(job.triple, job.cpu, job.features), job.target != "cpu"
    tensors = _lower_tensors(module, target, job)
    given, nests = functions(module), tensor_input.reports(tensors.operations if tensors else ())
    if job.loops and not tensors:
        from polylift.driver.nests.from_mlir import optimise_host

        nests = optimise_host(module, job.loops, target)
        if job.dump_after & {"polyhedral", "all"}:
            print(f"// after polyhedral\n{to_text(module)}", file=sys.stderr)
    warnings = shown_remarks(nests)
    warnings += tensor_input.host_work_warnings(tensors.operations) if tensors and on_gpu else ""
    added = [function for function in functions(module) if function not in given]
    typed = {symbols.name_of(op): op.properties.get("function_type") for op in walk(module)}
    pipeline.run_passes(module, lowering_passes(), job.dump_after)
    sparsified = tensor_input.SPARSIFIED in module.attributes
    _check_types((f for f in functions(module) if f not in added), with_vectors=sparsified)
    signatures = {symbols.name_of(f): _signature(f, typed) for f in functions(module)}
    # Kernels that the host functions launch themselves are nobody else's to launch.
    own = {at.get_text(op, "symbol"): op for op in walk(module) if type(op) is ops.Launch}
    launching = next(iter(own.values()), None)
    if launching and not on_gpu:
        raise _refuse(launching, "this launch needs a GPU", "build with --target or --gpu-triple")
    if launching and job.output == "mlir":
        from polylift.raising.upstream import use_upstream_dialects

        use_upstream_dialects(module)
        return DeviceResult(to_text(module).encode(), (), nests=nests, warnings=warnings)
    lowered = to_text(module).encode() if job.output == "mlir" else b""
    if launching:
        LowerLaunches(job.module_id).apply(Context(), module)
    host, launches, fixed = _take_host(module), dict(job.launches), {}
    for kernel in symbols.kernels(module):
        symbol = symbols.name_of(kernel)
        fixed[symbol] = sizes = at.get_numbers(kernel, LAUNCH_SIZES) or (0,) * 6
        if all(sizes[3:]):
            launches[symbol] = Launches(((sizes[3], sizes[4], sizes[5]),), complete=True)
    result = DeviceResult(b"", ())
    if body(module).first_op or job.target != "cpu":
        _complete_device(module, job.relocatable)
        parameters = {symbol: each.parameters for symbol, each in signatures.items()}
        result = pipeline.compile_module(module, parameters, replace(job, launches=launches))
    host_code = b""
    with_host = ("obj", "llvm", "asm") if job.target == "cpu" else ("obj",)
    if job.output in with_host and (body(host).first_op or not result.output):
        target.attach(host)
        _check_handlers(host)
        pack_pairs(host)
        host_code = generate(host, job.module_id, job.output, job.math_library)
    exported = [f for f in functions(host) if at.get_text(f, symbols.LINKAGE) != "internal"]
    return DeviceResult(
        lowered or result.output,
        tuple(
            replace(x, fixed_sizes=fixed[x.symbol]) for x in result.kernels if x.symbol not in own
        ),
        host_code,
        _callable(tensors, signatures, exported),
        nests,
        result.image,
        warnings,
    )


def _lower_tensors(module: ModuleOp, target: CpuTarget, job: DeviceJob) -> Lowered | None:
    if tensor_input.first_tensor_op(module):
        target.attach(module)
    made = tensor_input.sparsify_module(module, job.target != "cpu", for_python=not job.registers)
    pipeline.dump(module, tensor_input.Sparsify.name, job.dump_after)
    return made


def _callable(
    tensors: Lowered | None,
    signatures: Mapping[str, Signature],
    exported: Sequence[Operation],
) -> tuple[Signature, ...]:
    if not tensors:
        return tuple(signatures[symbols.name_of(function)] for function in exported)
    from polylift.sparsifier.mlir.signatures import Shaped, TensorSignature

    return tuple(
        TensorSignature(
            name,
            name,
            signatures[name].parameters[: len(each.tensors)],
            VOID,
            each.entry,
            each.tensors,
            tuple(t if isinstance(t, Shaped) else _source_type(t, False) for t in each.results),
        )
        for name, each in tensors.exports.items()
    )


def _refuse(op: Operation, message: str, note: str = "") -> CompileError:
    return CompileError.at(at.location_of(op), message, note)


def _check_types(given: Iterable[Operation], with_vectors: bool) -> None:
    for function in given:
        for op in walk(function):
            for value in (*op.results, *(v for block in blocks(op) for v in block.args)):
                t = ty.element(value.type) if with_vectors else value.type
                if not (ty.is_integer(t) or ty.is_float(t) or t is ty.PTR):
                    raise _refuse(op, f"the type {t} is not supported")


def _named(op: Operation) -> list[str]:
    if type(op) is ops.Global:
        return [target for _, target, _ in symbols.relocations(op)]
    key = {func.CallOp: "callee", ops.AddressOf: "symbol"}.get(type(op))
    return [at.get_text(op, key)] if key else []


def _reach(roots: Iterable[Operation], items: dict[str, Operation]) -> list[Operation]:
    found = list(roots)
    for item in found:
        for name in (name for op in walk(item) for name in _named(op)):
            if name in items and items[name] not in found:
                found.append(items[name])
    return found


def _take_host(module: Operation) -> ModuleOp:
    """Moves out whatever is not device code."""
    items = {symbols.name_of(op): op for op in all_ops(body(module))}
    kernels = symbols.kernels(module)
    # With no host function, even a variable that no kernel uses is the device's.
    device = _reach([*kernels, *symbols.globals_of(module).values()], items)
    if not kernels or any(function not in device for function in functions(module)):
        device = _reach(kernels, items)
    host = ModuleOp([])
    host.attributes[HOST] = at.UNIT
    for item in items.values():
        if item in device:
            continue
        for op in walk(item):
            if type(op) in _ONLY_IN_KERNELS:
                raise _refuse(op, f"{op.name} is outside any kernel")
            for name in _named(op):
                if items.get(name) in device and (blocks(items[name]) or not items[name].regions):
                    raise _refuse(op, f"a host function cannot use @{name}, which is device code")
        private = at.get_text(item, "sym_visibility") == "private"
        item.attributes.setdefault(symbols.LINKAGE, at.text("internal" if private else "public"))
        item.attributes[HOST] = at.UNIT
        body(host).add_op(body(module).detach_op(item))
    return host


def _check_handlers(host: Operation) -> None:
    for function in functions(host):
        if place := at.get_text(function, LOST_CATCH):
            message = f"@{symbols.name_of(function)} was raised without its catch block at {place}"
            raise _refuse(
                function, message, "raise the functions that catch nothing, with --function"
            )


def _passes_structs(function: Operation) -> bool:
    copies = "llvm.byval" in str(function.properties.get("arg_attrs"))
    return copies or PAIRS in function.attributes or RESULT_PAIRS in function.attributes


def _complete_device(module: Operation, relocatable: bool) -> None:
    """Says what hand-written text may leave unsaid, and refuses what no kernel can do."""
    for item in all_ops(body(module)):
        if type(item) is func.FuncOp and not blocks(item):
            erase(item)
        elif type(item) is ops.Global and not relocatable:
            if at.get_text(item, "linkage") == "external":
                raise _refuse(item, f"device code uses undefined '{symbols.name_of(item)}'")
            item.properties["linkage"] = at.text("internal")
    known = {symbols.name_of(item) for item in all_ops(body(module))}
    for function in functions(module):
        attributes = function.attributes
        attributes.pop(PER_THREAD, None)
        attributes.pop(LAUNCH_SIZES, None)
        if symbols.KERNEL in attributes:
            sizes = at.get_numbers(function, symbols.BY_VALUE)
            count = len(body(function).args)
            attributes[symbols.BY_VALUE] = at.numbers((*sizes, *[0] * count)[:count])
            attributes.setdefault(symbols.MAX_THREADS, at.number(symbols.MOST_THREADS[0]))
        for op in walk(function):
            if type(op) is llvm.AllocaOp and at.integer_value(op.operands[0]) is None:
                raise _refuse(op, "an array in device code must have a fixed size")
            for name in set(_named(op)) - known:
                if name in ("malloc", "free") and type(op) is func.CallOp:
                    op.properties["callee"] = at.symbol(symbols.RUNTIME_PREFIX + name)
                elif type(op) is func.CallOp and not relocatable and _is_math(op):
                    b, own = Builder(function).before(op), f"__polylift_math_{name}"
                    substitute(op, import_builtin(b, own, op.operands, op.result_types) or ())
                elif not relocatable and (type(op) is ops.AddressOf or symbols.is_device_call(op)):
                    raise _refuse(op, f"device code uses undefined '{name}'")


def _is_math(call: Operation) -> bool:
    """Upstream has no op for some math functions, and calls them by their C names."""
    types = (*call.operand_types, *call.result_types)
    return (
        len(call.results) == 1 and any(map(ty.is_float, call.operand_types)) and ty.PTR not in types
    )


def _signature(function: Operation, typed: dict[str, Attribute | None]) -> Signature:
    """The lowered function's parameters, with the types that they had in the text."""
    symbol, by_value = symbols.name_of(function), at.get_numbers(function, symbols.BY_VALUE)
    stated = typed[symbol]
    assert isinstance(stated, FunctionType)
    written, parameters = _written(function), []
    arguments = body(function).args
    # The sizes of the launch are gone, and they were of type index.
    inputs: Sequence[Attribute] = stated.inputs.data
    arrays = iter(t for t in inputs if isinstance(t, MemRefType) or ty.is_pointer(t))
    for position, value in enumerate(arguments):
        t = next(arrays) if value.type is ty.PTR else value.type
        const = not any(root.kind == "unknown" or root.identity is value for root in written)
        source = _source_type(t, const)
        if size := sum(by_value[position : position + 1]):
            source = SourceType("opaque", "struct", size)
        parameters.append(Parameter(value.name_hint or f"arg{position}", source))
    if opencl.ARGUMENTS in function.attributes:
        parameters = list(described(parameters, opencl.arguments_of(function)))
    results = [_source_type(t, const=False) for t in stated.outputs]
    result = SourceType("opaque", "several results", 0) if results[1:] else [*results, VOID][0]
    if _passes_structs(function) or "llvm.sret" in str(function.properties.get("arg_attrs")):
        result = SourceType("opaque", "struct", 0)
    return Signature(symbol, at.get_text(function, FUNCTION) or symbol, tuple(parameters), result)


def _written(function: Operation) -> set[effects.Root]:
    found: set[effects.Root] = set()
    for op in walk(function):
        if type(op) in (func.CallOp, ops.CallIndirect):
            targets = [value for value in op.operands if value.type is ty.PTR]
        else:
            address = effects.address(op)
            reads = type(op) in (llvm.LoadOp, ops.VolatileLoad)
            targets = [address] if address and not reads else []
        for target in targets:
            # Only a kernel's parameters are roots, so any other is taken as it is.
            base = effects.base(target)
            direct = base.owner is body(function)
            found |= {effects.Root("argument", base)} if direct else effects.roots(target)
    return found


def _source_type(t: Attribute, const: bool) -> SourceType:
    size = ty.size_of(t)
    if isinstance(t, MemRefType):
        element = _source_type(t.element_type, const)
        shape = t.get_shape()
        for count in reversed(shape[1:] if shape[:1] == (DYNAMIC_INDEX,) else shape):
            if count != DYNAMIC_INDEX:
                element = SourceType(
                    "array", element.spelling, count * element.size, const, element
                )
        return SourceType("pointer", str(t), 8, element=element)
    if ty.is_pointer(t):
        return SourceType("pointer", str(t), 8, element=replace(VOID, const=const))
    if ty.is_integer(t):
        return SourceType("bool" if ty.bits(t) == 1 else "signless", str(t), size, const)
    return SourceType("float" if ty.is_float(t) and t != ty.BF16 else "opaque", str(t), size, const)
