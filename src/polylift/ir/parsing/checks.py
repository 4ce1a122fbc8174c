"""Refuse parsed IR that is malformed, at the place in the text where it stands."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from xdsl.dialects import affine, arith, func, llvm, scf
from xdsl.dialects.builtin import AffineMapAttr, AffineSetAttr, FunctionType, MemRefType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import IRDLOperation

from polylift.diagnostics import CompileError, Location
from polylift.ir import attributes as at
from polylift.ir import ops
from polylift.ir import types as ty
from polylift.ir.parsing.formats import FORMATS, TERMINATORS
from polylift.ir.parsing.reader import REFUSALS
from polylift.ir.parsing.tensor_checks import tensor_problems
from polylift.ir.space_rules import mixed_spaces
from polylift.ir.structure import blocks, body, parent, terminator, walk
from polylift.ir.tensors import element_of, is_tensor
from polylift.ir.text import is_printf
from polylift.ir.upstream_names import ENUMS

_ENDINGS = {name for names in TERMINATORS.values() for name in names}
# For ops that xDSL cannot verify: the least and most operands, the results, the properties needed.
_SHAPES: dict[str, tuple[int, int, int | None, str]] = {
    "polygeist.gpu_wrapper": (6, 6, None, ""),
    "polygeist.polygeist_yield": (0, 0, 0, ""),
    "polygeist.barrier": (0, 99, 0, ""),
    "polygeist.memref2pointer": (1, 1, 1, ""),
    "polygeist.pointer2memref": (1, 1, 1, ""),
    "polylift.launch_value": (0, 0, 1, "kind axis"),
    "polylift.dynamic_shared": (0, 1, 1, ""),
    "polylift.space_cast": (1, 1, 1, ""),
    "polylift.to_space": (1, 1, 1, ""),
    "polylift.opaque_cast": (1, 1, 1, ""),
    "polylift.work_dimensions": (0, 0, 1, ""),
    "polylift.lane_id": (0, 3, 1, ""),
    "polylift.warp": (0, 3, None, "kind"),
    "polylift.function": (1, 9, 1, "callee"),
    "polylift.volatile_load": (1, 1, 1, ""),
    "polylift.volatile_store": (2, 2, 0, ""),
    "polylift.atomic": (2, 3, 1, "kind"),
    "polylift.fence": (0, 0, 0, "scope"),
    "polylift.inline_ptx": (0, 999, None, "template constraints"),
    "polylift.launch": (2, 999, 1, "symbol"),
    "polylift.call_indirect": (1, 999, None, ""),
    "polylift.call_variadic": (0, 999, None, ""),
    "polylift.global": (0, 0, 0, "sym_name space size data"),
    "polylift.address_of": (0, 0, 1, "symbol"),
    "polylift.conceal": (1, 1, 1, ""),
    "polylift.permute": (2, 2, 1, ""),
    "polylift.reduce": (1, 1, 1, "kind"),
    "polylift.masked_load": (2, 2, 1, ""),
    "polylift.masked_store": (3, 3, 0, ""),
    "llvm.getelementptr": (1, 99, 1, "elem_type rawConstantIndices"),
    "llvm.alloca": (1, 1, 1, "elem_type"),
    "llvm.load": (1, 1, 1, ""),
    "llvm.store": (2, 2, 0, ""),
    "llvm.ptrtoint": (1, 1, 1, ""),
    "llvm.inttoptr": (1, 1, 1, ""),
    "arith.select": (3, 3, 1, ""),
    "affine.max": (0, 999, 1, "map"),
    "affine.parallel": (0, 999, None, "lowerBoundsMap upperBoundsMap steps reductions"),
    "memref.reinterpret_cast": (1, 99, 1, "static_offsets static_sizes static_strides"),
    "func.call": (0, 999, None, "callee"),
    "func.constant": (0, 0, 1, "value"),
    "llvm.mlir.global": (0, 0, 0, "sym_name global_type"),
    "memref.global": (0, 0, 0, "sym_name type"),
    "gpu.func": (0, 0, 0, "function_type sym_name"),
}


def check(module: Operation, places: Mapping[Operation, Location]) -> None:
    everything = walk(module)
    symbols: dict[tuple[Operation | None, str], Operation] = {}
    # Inner ops first, since an outer op's verifier may look into them.
    for op in reversed(everything):
        name = at.get_text(op, "sym_name")
        if name and (later := symbols.setdefault((op.parent_op(), name), op)) is not op:
            raise CompileError.at(places[later], f"@{name} is defined twice")
        if problem := first_problem(op):
            place = places.get(op) or places.get(op.parent_op() or op)
            raise CompileError.at(place, f"{op.name}: {problem}")
    for op in (op for op in everything if type(op) is func.CallOp and not is_printf(op)):
        name = at.get_text(op, "callee")
        callee = symbols.get((_module_of(op), name))
        stated = callee.properties.get("function_type") if callee else None
        if stated is None:
            raise CompileError.at(places[op], f"the function @{name} is not declared")
        if stated != FunctionType.from_lists(op.operand_types, op.result_types):
            raise CompileError.at(places[op], f"@{name} has the type {stated}")


def first_problem(op: Operation) -> str | None:
    try:
        return next(_problems(op), None)
    except (*REFUSALS, IndexError, KeyError, AttributeError, TypeError) as error:
        lines = [line for line in str(error).splitlines() if line.strip()]
        return lines[-1].strip() if lines and isinstance(error, REFUSALS) else "malformed"


def _module_of(op: Operation) -> Operation:
    return op if op.name.endswith(".module") else _module_of(parent(op))


def _problems(op: Operation) -> Iterator[str]:
    name = op.name
    if name in _SHAPES:
        least, most, results, needed = _SHAPES[name]
        if not least <= len(op.operands) <= most or results not in (None, len(op.results)):
            yield "wrong number of operands or results"
        yield from (f"'{k}' is missing" for k in needed.split() if op.get_attr_or_prop(k) is None)
    elif name.endswith(".inline_asm"):
        yield "inline assembly is not supported"
    elif name not in FORMATS and type(op) not in ops.ALL:
        yield "this op is unknown or not supported"
    endings = TERMINATORS.get(name, ())
    if endings and len(op.regions) != len(endings):
        yield f"expected {len(endings)} regions"
    for position, (region, ending) in enumerate(zip(op.regions, endings, strict=False)):
        optional = name == "func.func" or (name.endswith(".if") and position and not op.results)
        last = region.first_block.last_op if region.first_block else None
        if (last is None or last.name != ending) and (region.blocks or not optional):
            yield f"a region must end in {ending}"
    if name in _ENDINGS and op.next_op is not None:
        yield "must be the last op of its region"
    around = op.parent_op()
    at_top = around is None or around.name.endswith(".module")
    if at_top != (name.endswith((".module", ".func", ".global"))):
        yield "must be inside a function" if at_top else "must be directly inside a module"
    for sent, received in _flows(op):
        if _types(sent) != _types(received):
            first, second = (", ".join(_types(each)) for each in (sent, received))
            yield f"the types ({first}) and ({second}) disagree"
    yield from _particular_problems(op)
    yield from tensor_problems(op)
    yield from filter(None, [mixed_spaces(op)])
    # xDSL's arith refuses many vectors that MLIR's takes.
    on_vectors = name.startswith("arith.") and any(map(ty.is_vector, op.operand_types))
    on_tensors = name.startswith(("arith.", "math.")) and any(map(is_tensor, op.result_types))
    if isinstance(op, IRDLOperation) and name not in _SHAPES and not (on_vectors or on_tensors):
        _verify(op)


def _types(items: Sequence[SSAValue | Attribute]) -> list[str]:
    return [str(item if isinstance(item, Attribute) else item.type) for item in items]


def _verify(op: IRDLOperation) -> None:
    """xDSL's verifier, on the properties that it knows, with those that have defaults filled in."""
    given, definition = op.properties, op.get_irdl_definition()
    known = {*definition.properties, "operandSegmentSizes"}
    defaults = {k: d.default_value for k, d in definition.properties.items() if d.default_value}
    op.properties = defaults | {key: value for key, value in given.items() if key in known}
    definition.verify(op)
    op.verify_()
    op.properties = given


def _flows(op: Operation) -> list[tuple[Sequence[SSAValue | Attribute], ...]]:
    """Pairs of lists that must have the same types."""
    kind, x = type(op), op.operands
    yields = [terminator(block).operands for block in blocks(op) if block.last_op]
    if kind in (scf.IfOp, affine.IfOp, scf.ExecuteRegionOp, affine.ParallelOp, scf.ParallelOp):
        return [(values, op.results) for values in yields]
    if kind in (scf.ForOp, affine.ForOp):
        return [(yields[0], op.results)]
    if kind is scf.WhileOp:
        before, after = body(op).args, body(op, 1).args
        return [(x, before), (yields[1], before), (yields[0][1:], after), (after, op.results)]
    if kind is arith.SelectOp:
        test = element_of(x[0].type) if is_tensor(x[0].type) else x[0].type
        return [([test], [ty.shaped_like(test, ty.I1)]), (x[1:], [op.results[0]] * 2)]
    if kind in (llvm.LoadOp, llvm.StoreOp):
        return [([x[-1]], [ty.pointer(ty.space_of(x[-1].type))])]
    if op.name == "polygeist.gpu_wrapper":
        return [(x, [ty.INDEX] * 6)]
    return []


def _particular_problems(op: Operation) -> Iterator[str]:
    kind, properties = type(op), op.properties
    accesses = kind in (affine.LoadOp, affine.StoreOp)
    maps = [a.data for a in properties.values() if isinstance(a, AffineMapAttr | AffineSetAttr)]
    if op.name.startswith("affine.") and maps:
        skipped = accesses + (kind is affine.StoreOp)
        count = sum(each.num_dims + each.num_symbols for each in maps)
        indices = op.operands[skipped : None if kind is not affine.ForOp else count]
        if _types(indices) != ["index"] * count:
            yield f"its maps take {count} operands of type index"
        if accesses:
            array = op.operands[skipped - 1].type
            if isinstance(array, MemRefType) and len(array.shape) != len(maps[0].results):  # type: ignore[union-attr]
                yield f"the array has {len(array.shape)} dimensions"
    if op.name == "memref.global" and not isinstance(properties["type"], MemRefType):
        yield "its type must be a memref"
    if kind is affine.ForOp and at.get_number(op, "step") <= 0:
        yield "the step must be positive"
    if isinstance(op, affine.ParallelOp):
        steps = at.get_numbers(op, "steps")
        sides = (op.lowerBoundsGroups, op.lowerBoundsMap), (op.upperBoundsGroups, op.upperBoundsMap)
        for groups, bounds in sides:
            sizes = groups.get_values()
            if len({len(sizes), len(steps), len(body(op).args)}) > 1 or 0 in sizes:
                yield "each index needs a lower bound, an upper bound and a step"
            if sum(sizes) != len(bounds.data.results):
                yield "the groups do not match the bounds"
        if min(steps, default=1) <= 0 or len(op.reductions) != len(op.results):
            yield "each step must be positive, and each result needs a reduction"
    if kind is scf.ForOp and (step := at.integer_value(op.operands[2])) is not None and step <= 0:
        yield "the step must be positive"
    for key in ("predicate", "ordering", "bin_op"):
        words = ENUMS.get(f"{op.name}.{key}") or ENUMS.get(key, ("",))
        if not 0 <= at.get_number(op, key) < len(words):
            yield f"'{key}' is out of range"
