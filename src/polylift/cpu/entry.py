"""Give each kernel the entry that the runtime calls: unpack the arguments, and pick a version."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from polylift.analysis.synchronisation import WARP_SIZE
from polylift.cpu import abi
from polylift.ir import attributes as at
from polylift.ir import symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values, new_function
from polylift.ir.structure import body, erase, functions
from polylift.ir.symbols import MAY_ASSUME


@dataclass(frozen=True)
class MakeEntries(ModulePass):
    name = "make-entries"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        variants: dict[str, list[Operation]] = {}
        for function in functions(op):
            variants.setdefault(at.get_text(function, abi.VARIANT_OF), []).append(function)
        for kernel in symbols.kernels(op):
            body(op).insert_op_before(_entry(kernel, variants[symbols.name_of(kernel)]), kernel)
            erase(kernel)


def _entry(kernel: Operation, variants: list[Operation]) -> Operation:
    inputs = [ty.PTR, ty.PTR, ty.INDEX, ty.INDEX]
    entry = new_function(symbols.name_of(kernel), inputs, [], kernel.location)
    entry.attributes.update(kernel.attributes)
    for key in (symbols.EXCLUSIVE, symbols.CHECKED):
        entry.attributes[key] = at.numbers({n for v in variants for n in at.get_numbers(v, key)})
    b = Builder(entry)
    table, *rest = body(entry).args
    arguments = []
    for i, size in enumerate(at.get_numbers(kernel, symbols.BY_VALUE)):
        place = b.load(b.offset(table, i, ty.PTR), ty.PTR)
        arguments.append(place if size else b.load(place, body(kernel).args[i].type, 1))
    sizes = abi.launch_sizes(b, rest[0])

    def dispatch(first: Operation, *others: Operation) -> Values:
        def run() -> Values:
            return b.call(symbols.name_of(first), [*arguments, *rest])

        return b.branch(_holds(b, first, rest[0], sizes), run, lambda: dispatch(*others))

    dispatch(*variants)
    b.op(func.ReturnOp)
    return entry


def _holds(b: Builder, variant: Operation, launch: SSAValue, sizes: Values) -> SSAValue:
    x, y, z = sizes[3:]
    wanted = at.get_numbers(variant, abi.BLOCK_SIZE)
    tests = [b.compare("eq", size, n) for size, n in zip((x, y, z), wanted, strict=False)]
    if MAY_ASSUME in variant.attributes:
        tests.append(b.compare("sle", b.mul(sizes[0], x), abi.MOST_THREADS_IN_X))
    if abi.WHOLE_ROWS in variant.attributes:
        whole = b.compare("eq", b.rem(x, WARP_SIZE), 0)
        tests.append(b.either(whole, b.compare("eq", b.mul(y, z), 1)))
    if at.get_numbers(variant, symbols.EXCLUSIVE):
        flags = b.load(b.offset(launch, abi.FLAGS_OFFSET), ty.I32)
        tests.append(b.compare("ne", b.both(flags, abi.DISTINCT), 0))
    return b.all_of(tests)
