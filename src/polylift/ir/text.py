"""Print IR as MLIR text that a person can read and stock MLIR can parse."""

from __future__ import annotations

from io import StringIO
from itertools import count

from xdsl.dialects import func, llvm
from xdsl.dialects.builtin import MemRefType, StridedLayoutAttr
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.printer import Printer

from polylift.ir import attributes as at
from polylift.ir import names, opencl, ops
from polylift.ir import types as ty
from polylift.ir.structure import erase, walk
from polylift.ir.symbols import declare_callees

VERSION = "polylift.version"  # of a module: which form of the IR its text holds
CURRENT_VERSION = 1

# Stock MLIR's own ops take neither a pointer into a named space nor a variable number of
# arguments. Those that have one are written under these names, which it leaves alone.
OWN_NAMES: dict[type[Operation], str] = {
    llvm.LoadOp: "polylift.load",
    llvm.StoreOp: "polylift.store",
    llvm.GEPOp: "polylift.offset",
    llvm.AllocaOp: "polylift.alloca",
    llvm.PtrToIntOp: "polylift.pointer_to_integer",
    llvm.IntToPtrOp: "polylift.integer_to_pointer",
    func.CallOp: "polylift.call",
}


def is_printf(op: Operation) -> bool:
    """OpenCL's, on a target that has an instruction for it."""
    return opencl.LANES in op.attributes and at.get_text(op, "callee") == "printf"


def _needs_own_name(op: Operation) -> bool:
    if type(op) is func.CallOp or type(op) not in OWN_NAMES:
        return is_printf(op)
    return any(ty.space_of(value.type) for value in (*op.operands, *op.results))


def to_text(module: Operation, generic: bool = False, locations: bool = False) -> str:
    nested = "gpu.container_module" in module.attributes  # and so has its declarations
    declarations, stream = [] if nested else declare_callees(module), StringIO()
    module.attributes.setdefault(VERSION, at.number(CURRENT_VERSION))
    printer = ReadablePrinter(stream, generic, locations)
    padded = [op for op in walk(module) if _hides_symbols(op)]
    for wrapper in padded:
        wrapper.add_region(Region())
    printer.print_op(module)
    for wrapper in padded:
        wrapper.detach_region(1)
    for declaration in declarations:
        erase(declaration)
    aliases = "".join(f"{alias} = {kind}\n" for kind, alias in printer.aliases.items())
    return f"{aliases}{stream.getvalue()}\n"


def _hides_symbols(op: Operation) -> bool:
    """Stock MLIR resolves no symbol inside an unknown op with exactly one region."""
    if type(op) is not ops.GpuWrapper or len(op.regions) != 1:
        return False
    return any(inner.name in ("func.call", "memref.get_global") for inner in walk(op))


class ReadablePrinter(Printer):
    """A name is free again once its region has ended, so each loop can have its own `%i`."""

    def __init__(self, stream: StringIO, generic: bool, locations: bool) -> None:
        from polylift.ir import affine_syntax, other_syntax

        super().__init__(stream, print_generic_format=generic, print_debuginfo=locations)
        self.aliases: dict[Attribute, str] = {}
        self._syntax = {} if generic else affine_syntax.SYNTAX | other_syntax.SYNTAX
        self._names: dict[SSAValue, str] = {}
        self._suffixes: dict[str, int] = {}  # for each stem, the least that may be free
        self._taken: dict[str, tuple[str, int]] = {}  # with the stem, and its suffix before
        self._numbers = count()

    def name(self, value: SSAValue) -> str:
        if value not in self._names:
            stem = names.suggested(value) or str(next(self._numbers))
            suffix = first = self._suffixes.get(stem, 0)
            while (name := f"{stem}_{suffix}" if suffix else stem) in self._taken:
                suffix += 1
            self._names[value], self._taken[name] = f"%{name}", (stem, first)
            self._suffixes[stem] = suffix
        return self._names[value]

    def print_string_literal(self, string: str) -> None:
        self.print_bytes_literal(string.encode(errors="surrogateescape"))  # as a file's name may be

    def print_ssa_value(self, value: SSAValue) -> str:
        self.print_string(self.name(value))
        return self.name(value)[1:]

    def type_text(self, kind: Attribute) -> str:
        """The type of a view is long, and is written once."""
        if type(kind) is not MemRefType or type(kind.layout) is not StridedLayoutAttr:
            stream = StringIO()
            ReadablePrinter(stream, True, False).print_attribute(kind)
            return stream.getvalue()
        if kind not in self.aliases:
            alias = f"!{kind.element_type}_{len(kind.shape)}d"
            same = sum(other.startswith(alias) for other in self.aliases.values())
            self.aliases[kind] = f"{alias}_{same}" if same else alias
        return self.aliases[kind]

    def print_attribute(self, attribute: Attribute) -> None:
        if attribute.name in ("polylift.verbatim", "polylift.elements"):
            self.print_string(str(attribute))
        elif type(attribute) is MemRefType and not self.print_generic_format:
            self.print_string(self.type_text(attribute))
        else:
            super().print_attribute(attribute)

    def print_op(self, op: Operation) -> None:
        if op.name.endswith(".func"):
            self._numbers = count()
        for result in op.results:
            self.name(result)
        visible = len(self._taken)
        reduces = op.name == "scf.parallel" and op.results
        if _needs_own_name(op):
            self._print_results(op)
            self.print_string(f'"{OWN_NAMES[type(op)]}"')
            self.print_op_with_default_format(op)
        elif not reduces and (syntax := self._syntax.get(op.name)):
            self._print_results(op)
            self.print_string(op.name.removeprefix("builtin."))
            syntax(self, op)
            if self.print_debuginfo:
                self.print_string(" ")
                self.print_attribute(op.location)
        else:
            super().print_op(op)
        while len(self._taken) > visible:
            _, (stem, suffix) = self._taken.popitem()
            self._suffixes[stem] = suffix
