"""Import chosen functions of host or device code, to be read rather than run on the CPU.

So this takes what the device compiler refuses: variadic calls, arrays of variable length, inline
assembly, and functions and variables that another file defines.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdsl.dialects import arith, func, llvm
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, FunctionType
from xdsl.ir import Attribute, Operation, Region

from polylift.diagnostics import CompileError, Location
from polylift.frontend import llvm_syntax as ll
from polylift.frontend.c_abi import describe_call
from polylift.frontend.debug_info import DebugInfo
from polylift.frontend.field_names import name_fields
from polylift.frontend.import_instructions import InstructionImporter, leaf_types
from polylift.frontend.import_memory import F80
from polylift.frontend.import_module import ModuleImporter, Program
from polylift.frontend.llvm_cleanup import clean
from polylift.frontend.llvm_lines import function_texts, metadata_of
from polylift.frontend.llvm_parser import parse_module
from polylift.frontend.llvm_tokens import bare
from polylift.ir import attributes as at
from polylift.ir import host_ops, ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values
from polylift.ir.names import rename
from polylift.signature import SourceType

_DEFINITION = re.compile(r'^define (.*?)(@(?:"[^"]*"|[-\w.$]+))\(.* !dbg (!\d+)', re.MULTILINE)
_BODY = re.compile(r'(?m)^define [^@]*(@(?:"[^"]*"|[-\w.$]+))\(.*\n(?:.*\n)*?\}$')


@dataclass(frozen=True)
class Definition:
    symbol: str
    name: str  # as in the source, with namespaces and template arguments
    location: Location | None
    is_kernel: bool
    is_library: bool  # in a system header, or made up by the compiler


def definitions(ir_text: str) -> list[Definition]:
    """The functions that clang's output defines, in the order of their lines."""
    debug = DebugInfo(metadata_of(ir_text))
    found = [
        Definition(
            bare(symbol),
            debug.qualified_name(record),
            debug.location(record),
            "ptx_kernel" in words or "spir_kernel" in words,
            debug.is_library(record) or debug.node(record).get("flags") == "DIFlagArtificial",
        )
        for words, symbol, record in _DEFINITION.findall(ir_text)
        if not symbol.startswith("@__clang_ocl_kern_imp_")  # the body that an OpenCL kernel calls
    ]
    return sorted(found, key=lambda each: each.location.line if each.location else 0)


def import_selected(
    ir_text: str, wanted: Sequence[str], relocatable: bool, scopes: bool = False
) -> Program:
    """A function that cannot be imported is only declared, with a remark.

    With `scopes`, a call of `host_ops.DECLARES` marks where each local array is declared.
    """
    text = clean(_mark_declarations(ir_text) if scopes else ir_text, set(wanted))
    importer = _Importer(parse_module(text), relocatable)
    importer.texts = function_texts(text)
    importer.scopes = scopes
    return importer.reached_from(wanted)


def _mark_declarations(ir_text: str) -> str:
    """Clang's own markers would turn each `break` and `return` in their scope into a switch."""

    def marked(function: re.Match[str]) -> str:
        text = function[0]
        for name in re.findall(r"(?m)^  (%[-\w.$]+) = alloca (?:\[|%\"struct.std::array)", text):
            record = rf"(?m)^    #dbg_declare\(ptr {re.escape(name)},.*$"
            if not re.search(rf"{re.escape(name)}\.coerce|byval.* {re.escape(name)}\b", text):
                text = re.sub(record, rf"\g<0>\n  call void @{host_ops.DECLARES}(ptr {name})", text)
        return text

    return _BODY.sub(marked, ir_text)


def import_parsed(module: ll.Module, wanted: Sequence[str], relocatable: bool = True) -> Program:
    return _Importer(module, relocatable).reached_from(wanted)


class _Importer(ModuleImporter):
    texts: Mapping[str, str] = {}
    scopes = False

    def add(self, program: Program, name: str) -> None:
        source = self.module.functions.get(self.module.aliases.get(name, name))
        if source is None:
            if name in self.module.globals:
                super().add(program, name)
            return
        title = at.text(self.debug.qualified_name(source.debug) or name)
        try:
            if source.unreadable:
                raise CompileError.at(None, f"{source.unreadable} is not supported")
            super().add(program, name)
        except CompileError as error:
            reason = str(error).partition("error: ")[2].splitlines()[0]
            declared = _declaration(source, name)
            declared.location = at.location_attribute(self.debug.location(source.debug))
            declared.attributes[host_ops.FUNCTION] = title
            message = f"'{title.data}' is only declared: {reason}"
            at.add_remark(declared, "not-imported", declared, message)
            program.variables.append(declared)
            return
        if source.blocks:
            self._describe(program.graphs[-1].function, source, title)
            name_fields(
                source,
                self.texts.get(source.name, ""),
                self._instructions.locals,
                self.module.globals,
                self.debug,
            )

    def _describe(self, made: Operation, source: ll.Function, title: Attribute) -> None:
        pointees: list[Attribute] = []
        passing: list[Attribute] = []
        references: list[int] = []
        for declared, given in zip(self.debug.parameters(source), source.parameters, strict=True):
            if declared.type.spelling.endswith("&") or given.name == "this":
                references.append(len(pointees))
            pointees += [pointee(declared.type)] * len(given.type.leaves)
            passing += [DictionaryAttr(_passing(given))] * len(given.type.leaves)
        made.attributes[host_ops.POINTEES] = ArrayAttr(pointees)
        if references:
            made.attributes[host_ops.REFERENCES] = at.numbers(references)
        if symbols.KERNEL not in made.attributes:
            made.attributes[host_ops.FUNCTION] = title
            if any(map(_passing, source.parameters)):
                made.properties["arg_attrs"] = ArrayAttr(passing)

    def check_defined(self, op: Operation) -> None:
        """Another file may define it."""

    def instructions(self, b: Builder) -> InstructionImporter:
        made = _Instructions(b, self.debug, self.resolve, self.callee)
        made.functions, made.scopes = self.module.functions, self.scopes
        self._instructions = made
        return made


def pointee(kind: SourceType) -> Attribute:
    while kind.element is not None and kind.element.kind != "pointer":
        kind = kind.element
        if kind.kind in ("int", "uint", "bool") and kind.size <= 8:
            return ty.integer(8 * kind.size)
        if kind.kind == "float" and kind.size in (4, 8):
            return ty.F32 if kind.size == 4 else ty.F64
    return at.UNIT


def _passing(parameter: ll.Parameter) -> dict[str, Attribute]:
    """What the C calling convention must know about a struct."""
    if parameter.by_value:
        alignment = at.number(parameter.alignment)
        return {"llvm.byval": ty.byte_array(parameter.by_value.size), "llvm.align": alignment}
    return {}


def _declaration(source: ll.Function, name: str) -> Operation:
    try:
        signature = FunctionType.from_lists(_inputs(source), leaf_types(source.result))
    except CompileError:
        signature = FunctionType.from_lists([], [])
    return func.FuncOp(name, signature, Region(), "private")


def _inputs(function: ll.Function) -> list[Attribute]:
    return [t for parameter in function.parameters for t in leaf_types(parameter.type)]


class _Instructions(InstructionImporter):
    functions: dict[str, ll.Function]
    scopes: bool

    def leaves(self, value: ll.Value) -> Values:
        """Python has no long double, so such a constant is given by its bits."""
        if value.type.name != "x86_fp80" or value.kind not in ("number", "zero"):
            return super().leaves(value)
        bits = self.b.constant(int.from_bytes(value.data, "little"), ty.integer(80))
        return [self.b.apply(arith.BitcastOp, [bits], F80)]

    def _zext(self, made: ll.Instruction, parts: Values) -> Values:
        """LLVM turns a sign extension into this where it sees that the number is not negative."""
        types = leaf_types(made.type)
        return [
            self.b.resize(x, t, "nneg" in made.words) for x, t in zip(parts, types, strict=True)
        ]

    def _alloca(self, made: ll.Instruction, *count: Values) -> Values:
        if not count or at.integer_value(count[0][0]) is not None:
            (array,) = super()._alloca(made, *count)
            if ".sroa." in made.name:
                del self.objects[made.name]  # a piece of a struct is bytes, whatever it holds
            return [rename(array, made.name.partition(".")[0])]
        element = ty.byte_array(made.pointee.size)
        properties = {"elem_type": element, "alignment": at.number(made.alignment)}
        return self.b.op(llvm.AllocaOp, count[0], [ty.PTR], properties).results

    def _call(self, made: ll.Instruction) -> Values:
        b, (target, *arguments) = self.b, made.operands
        results = leaf_types(made.type)
        if target.name.startswith(("llvm.stacksave", "llvm.stackrestore")):
            return [b.poison(t) for t in results]
        operands = [leaf for argument in arguments for leaf in self.leaves(argument)]
        direct = target.kind == "global"
        if self.scopes and target.name == host_ops.DECLARES:
            return b.call(target.name, operands)
        if target.kind == "asm":
            if not (target.name.strip() or operands or results):
                return super()._call(made)  # it only makes the compiler read memory again
            texts = {"asm_string": target.name, "constraints": target.data.decode()}
            properties: dict[str, Attribute] = {key: at.text(text) for key, text in texts.items()}
            return b.op(host_ops.InlineAssembly, operands, results, properties).results
        if made.fixed is not None:
            properties = {"fixed": at.number(made.fixed)}
            if direct:
                properties["callee"] = at.symbol(self._callee(target.name)[0])
            address = () if direct else self.leaves(target)
            call = b.op(host_ops.CallVariadic, [*address, *operands], results, properties)
            return describe_call(call, made).results
        declared = self.functions.get(target.name) if direct else None
        signature = ([value.type for value in operands], results)
        if not direct or (
            declared
            and not target.name.startswith("llvm.")
            and ((_inputs(declared), leaf_types(declared.result)) != signature)
        ):
            call = b.op(ops.CallIndirect, [*self.leaves(target), *operands], results)
            return describe_call(call, made).results
        if direct and F80 in (*signature[0], *results):
            return b.call(self._callee(target.name)[0], operands, results)
        try:
            return super()._call(made)
        except CompileError:
            return b.call(target.name, operands, results)
