"""From a C, C++ or CUDA source to its raised form."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from polylift.diagnostics import CompileError, Location, Remark
from polylift.driver.device_job import KernelReport
from polylift.driver.options import Options, UsageError
from polylift.driver.raising.passes import printing_passes, raising_passes
from polylift.driver.raising.recursion import deep_recursion
from polylift.driver.raising.sources import LANGUAGES, Input, Reader, Request, sole_reader
from polylift.frontend.array_parameters import declared_shapes
from polylift.frontend.c_abi import describe_calling_conventions
from polylift.frontend.exceptions import Handlers
from polylift.frontend.import_selected import Definition, definitions, import_selected
from polylift.ir import attributes as at
from polylift.ir import host_ops, ops, symbols
from polylift.ir.structure import all_ops, body, functions, walk
from polylift.ir.text import to_text
from polylift.raising.pragmas import Pragmas
from polylift.raising.scopes import place_arrays
from polylift.raising.structuring import structure

_LOOPS = ("affine.for", "affine.parallel", "scf.for", "scf.while")
_WARNINGS = ("not-imported", "catch-dropped")
_NEVER_THROW = re.compile(r"mem(set|move)|malloc|calloc|free|f?printf|__assert_fail|__polylift_\w+")


def raise_source(options: Options, request: Request) -> ModuleOp:
    return _raise_read(sole_reader(options), request)


def _raise_read(reader: Reader, request: Request) -> ModuleOp:
    """A CUDA source gives its device half, unless only its host half has a function asked for."""
    found = reader.result()
    known = definitions(found.ir_text)
    if _missing(known, request):
        for other in reader.alternatives(request):
            more = definitions(other.ir_text)
            if not _missing(more, request):
                return raise_module(other.ir_text, request, other)
            known += [each for each in more if not each.name.startswith("__device_stub__")]
        raise _unknown(_missing(known, request) or request.functions, known)
    return raise_module(found.ir_text, request, found)


def raise_module(ir_text: str, request: Request, facts: Input | None = None) -> ModuleOp:
    facts, known = facts or Input(ir_text), definitions(ir_text)
    if missing := _missing(known, request):
        raise _unknown(missing, known)
    chosen = [each.symbol for each in _select(known, request)]
    with deep_recursion():
        if facts.builtins is None:
            program = import_selected(ir_text, chosen, facts.relocatable, scopes=True)
            module = ModuleOp([*program.variables, *map(structure, program.graphs)])
            place_arrays(module)
            describe_calling_conventions(module, ir_text)
        else:
            from polylift.driver.opencl.reading import read_for_raising

            module, sizes = read_for_raising(ir_text, facts.builtins, chosen, request.block_size)
            facts = replace(facts, launches={name: (None, size) for name, size in sizes.items()})
        _attach_facts(module, request, facts)
        _dump(module, "import", request)
        _run(module, raising_passes(request), request)
    return module


def _attach_facts(module: ModuleOp, request: Request, facts: Input) -> None:
    for kernel in symbols.kernels(module):
        grid, block = facts.launches.get(symbols.name_of(kernel), (None, None))
        grid = grid if request.block_size in (None, block) else None
        if any(sizes := (*(grid or (0, 0, 0)), *(request.block_size or block or (0, 0, 0)))):
            kernel.attributes[host_ops.FIXED_SIZES] = at.numbers(sizes)
    pragmas = Pragmas.read(facts.preprocessed)
    if not request.openmp:
        pragmas.loops.clear()
    pragmas.attach(module)
    if request.full_rank and facts.syntax_tree:
        printed = facts.syntax_tree()
        for function in functions(module):
            name = at.get_text(function, symbols.KERNEL) or at.get_text(function, host_ops.FUNCTION)
            parameters = [value.name_hint or "?" for value in body(function).args]
            if shapes := declared_shapes(printed, name, parameters):
                function.attributes[host_ops.SHAPES] = ArrayAttr(map(at.numbers, shapes))
    if request.exceptions and facts.with_exceptions:
        _note_lost_handlers(module, facts.with_exceptions)


def _note_lost_handlers(module: ModuleOp, with_exceptions: Callable[[], str]) -> None:
    def may_throw(op: Operation) -> bool:
        calls = type(op) in (func.CallOp, ops.CallIndirect, host_ops.CallVariadic)
        return calls and not _NEVER_THROW.fullmatch(at.get_text(op, "callee"))

    throwing = [function for function in functions(module) if any(map(may_throw, walk(function)))]
    handlers = Handlers(with_exceptions()) if throwing else None
    for function in throwing:
        assert handlers is not None
        found, name = (
            handlers.of(symbols.name_of(function)),
            at.get_text(function, host_ops.FUNCTION),
        )
        if found.catch:
            function.attributes[host_ops.LOST_CATCH] = at.text(str(found.catch))
            message = (
                f"'{name}' is raised without this catch block, and cannot be compiled from MLIR"
            )
            about = ops.Fence.create(location=at.location_attribute(found.catch))
            at.add_remark(function, "catch-dropped", about, message)
        elif found.unwinds:
            function.attributes[host_ops.NO_UNWINDING] = at.UNIT
            message = f"raised, '{name}' does not unwind: an exception in it ends the program"
            at.add_remark(function, "no-unwinding", function, message)


def _run(module: ModuleOp, passes: Sequence[ModulePass], request: Request) -> None:
    for each in passes:
        each.apply(Context(), module)
        _dump(module, each.name, request)


def _dump(module: ModuleOp, stage: str, request: Request) -> None:
    """With locations, since pragmas and remarks go by them."""
    if request.dump_after & {stage, "all"}:
        print(f"// after {stage}\n{to_text(module, locations=True)}", file=sys.stderr)


def pipeline_of(reader: Reader, request: Request) -> list[ModulePass]:
    return [*raising_passes(request), *printing_passes(reader.relocatable)]


def raised_text(reader: Reader, request: Request, generic: bool, locations: bool) -> str:
    """The remarks are for `explain`, but for the warnings that something is left out."""
    stages = ["all", "import", *(each.name for each in pipeline_of(reader, request))]
    if unknown := sorted(request.dump_after.difference(stages)):
        raise UsageError(f"unknown pass '{unknown[0]}'; choose from {', '.join(stages)}")
    module = _raise_read(reader, request)
    for remark in (each for function in walk(module) for each in at.remarks_of(function)):
        if remark.id in _WARNINGS or (request.guarded and remark.id == "no-unwinding"):
            print(f"{remark.location}: warning: {remark.message}", file=sys.stderr)
    with deep_recursion():
        _run(module, printing_passes(reader.relocatable), request)
        return to_text(module, generic, locations)


@deep_recursion()
def reports(options: Options) -> list[KernelReport]:
    """What raising has to say about each kernel, and about each loop nest of C and C++."""
    found = []
    for source in (each for each in options.sources if each.language in LANGUAGES):
        read = Reader(options, source).read(warn=source.language in ("c", "c++"))
        for function in all_ops(body(raise_module(read.ir_text, Request(), read))):
            place = at.location_of(function) or Location(source.path)
            remarks = tuple(sorted(set(at.remarks_of(function)), key=_in_source_order))
            symbol, name = symbols.name_of(function), at.get_text(function, host_ops.FUNCTION)
            if kernel := at.get_text(function, symbols.KERNEL):
                found.append(KernelReport(symbol, kernel, place, (), "", remarks))
            elif name and source.language in ("c", "c++"):
                for start, own in _by_nest(function, place, remarks):
                    found.append(KernelReport(symbol, name, start, (), "unchanged", own))
    return found


def _by_nest(
    function: Operation, place: Location, remarks: Sequence[Remark]
) -> Iterator[tuple[Location, tuple[Remark, ...]]]:
    """What is said about the whole function, or about code between loops, goes to the first."""
    owner: dict[Location | None, Location] = {}
    said: dict[Location, list[Remark]] = {}
    seen: set[Operation] = set()
    for loop in (op for op in walk(function) if op.name in _LOOPS):
        start = at.location_of(loop) or place
        if loop not in seen:
            seen.update(walk(loop))
            owner.update(dict.fromkeys(map(at.location_of, walk(loop)), start))
            said.setdefault(start, [])
        if loop.name == "affine.parallel":
            said[owner.get(start, start)].append(
                Remark("parallel", start, "this loop is an affine.parallel")
            )
    for remark in remarks:
        start = owner.get(remark.location) or next(iter(said), place)
        said.setdefault(start, []).append(remark)
    for start, own in said.items():
        yield start, tuple(sorted(set(own), key=_in_source_order))


def _in_source_order(remark: Remark) -> tuple[int, int, str]:
    place = remark.location or Location("")
    return place.line, place.column, remark.message


def _matches(definition: Definition, wanted: str) -> bool:
    """Namespaces and template arguments may be left out."""
    name, wanted = definition.name.replace(" ", ""), wanted.replace(" ", "").removeprefix("::")
    bare, count = name, 1
    while count:
        bare, count = re.subn(r"<[^<>]*>", "", bare)
    spellings = (f"::{name}", f"::{bare}")
    return wanted == definition.symbol or any(s.endswith(f"::{wanted}") for s in spellings)


def _select(known: Sequence[Definition], request: Request) -> list[Definition]:
    own = [each for each in known if not each.is_library]
    if not request.functions or "*" in request.functions:
        return [each for each in known if each.is_kernel] or own
    found: list[Definition] = []
    for name in request.functions:
        found += [d for d in own if _matches(d, name)] or [d for d in known if _matches(d, name)]
    return list(dict.fromkeys(found))


def _missing(known: Sequence[Definition], request: Request) -> list[str]:
    return [n for n in request.functions if n != "*" and not any(_matches(d, n) for d in known)]


def _unknown(missing: Sequence[str], known: Sequence[Definition]) -> CompileError:
    names = list(dict.fromkeys(each.name for each in known if not each.is_library))
    if all(any(_matches(each, name) for each in known) for name in missing):
        return CompileError.at(None, "host functions and device functions are raised separately")
    close = get_close_matches(missing[0], names, n=1)
    hint = f"; did you mean '{close[0]}'?" if close else ""
    note = f"the functions are: {', '.join(names)}" if names else "the source defines no function"
    return CompileError.at(None, f"there is no function '{missing[0]}'{hint}", note)
