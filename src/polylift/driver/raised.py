"""From a C, C++ or CUDA source to its raised form."""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from difflib import get_close_matches

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from polylift.diagnostics import CompileError, Location, Remark
from polylift.driver.device_job import KernelReport
from polylift.driver.options import Options
from polylift.driver.raising_input import LANGUAGES, Input, Reader, Request, sole_reader
from polylift.frontend.c_abi import describe_calling_conventions
from polylift.frontend.import_selected import Definition, definitions, import_selected
from polylift.ir import attributes as at
from polylift.ir import host_ops, opencl, symbols
from polylift.ir.structure import all_ops, body, walk
from polylift.ir.text import to_text
from polylift.polyhedral.parallel import MarkParallel
from polylift.raising.affine import Raiser
from polylift.raising.grid import WrapGrid
from polylift.raising.pragmas import Pragmas
from polylift.raising.scopes import place_arrays
from polylift.raising.structuring import structure
from polylift.raising.upstream import use_upstream_dialects

__all__ = ["Request", "raise_module", "raise_source", "raised_text", "reports"]

_LOOPS = ("affine.for", "affine.parallel", "scf.for", "scf.while")
_RECURSION_LIMIT = 20_000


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
    with _deep_recursion():
        if facts.builtins is None:
            program = import_selected(ir_text, chosen, facts.relocatable, scopes=True)
            module = ModuleOp([*program.variables, *map(structure, program.graphs)])
            place_arrays(module)
        else:
            from polylift.driver.opencl_input import read_for_raising

            module, sizes = read_for_raising(ir_text, facts.builtins, chosen, request.block_size)
            facts = replace(facts, launches={name: (None, size) for name, size in sizes.items()})
        WrapGrid().apply(Context(), module)
        launches = {}
        for symbol in map(symbols.name_of, symbols.kernels(module)):
            grid, block = facts.launches.get(symbol, (None, None))
            same = request.block_size in (None, block)
            launches[symbol] = (grid if same else None, request.block_size or block)
        pragmas = Pragmas.read(facts.preprocessed)
        if not request.openmp:
            pragmas.loops.clear()
        Raiser(module, MarkParallel().run, pragmas, request.guarded, launches).run()
        if facts.builtins is None:
            describe_calling_conventions(module, ir_text)
        if request.upstream:
            use_upstream_dialects(module)
            opencl.as_strings(module)
    return module


def raised_text(reader: Reader, request: Request, generic: bool, locations: bool) -> str:
    """The remarks are for `explain`, but for the warning that a function is missing."""
    module = _raise_read(reader, request)
    if not reader.relocatable:
        _name_kernels_as_in_source(module)
    for function in walk(module):
        for remark in at.remarks_of(function):
            if remark.id == "not-imported":
                print(f"{remark.location}: warning: {remark.message}", file=sys.stderr)
        function.attributes.pop("polylift.remarks", None)
    with _deep_recursion():
        return to_text(module, generic, locations)


def _name_kernels_as_in_source(module: ModuleOp) -> None:
    """Where that name is an identifier, and nothing else has it or refers to the kernel."""
    keys = ("sym_name", "callee", "symbol", "value", symbols.KERNEL)
    uses = Counter(name for op in walk(module) for key in keys if (name := at.get_text(op, key)))
    uses.update(target for op in walk(module) for _, target, _ in symbols.relocations(op))
    for op in walk(module):
        name = at.get_text(op, symbols.KERNEL)
        if name.isidentifier() and name.isascii() and uses[name] == uses[symbols.name_of(op)] == 1:
            place = op.properties if "sym_name" in op.properties else op.attributes
            place["sym_name"] = at.text(name)


def reports(options: Options) -> list[KernelReport]:
    """What raising has to say about each kernel, and about each loop nest of C and C++."""
    found = []
    for source in (each for each in options.sources if each.language in LANGUAGES):
        read = Reader(options, source).read(warn=source.language not in ("cuda", "cl"))
        for function in all_ops(body(raise_module(read.ir_text, Request(), read))):
            place = at.location_of(function) or Location(source.path)
            remarks = tuple(sorted(set(at.remarks_of(function)), key=_in_source_order))
            symbol, name = symbols.name_of(function), at.get_text(function, host_ops.FUNCTION)
            if kernel := at.get_text(function, symbols.KERNEL):
                found.append(KernelReport(symbol, kernel, place, (), "", remarks))
            elif name and source.language not in ("cuda", "cl"):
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


@contextmanager
def _deep_recursion() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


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
