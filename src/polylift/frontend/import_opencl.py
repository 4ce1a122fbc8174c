"""Import an OpenCL program, keeping its address spaces, opaque types and metadata.

For the CPU, the built-in library has been linked in, and what it leaves becomes ops. A `native`
target has instructions for the built-ins, so there each stays a call by its mangled name.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from xdsl.dialects import arith, func, llvm
from xdsl.ir import Attribute, Operation, SSAValue

from polylift.diagnostics import CompileError
from polylift.frontend import llvm_syntax as ll
from polylift.frontend.import_instructions import InstructionImporter, leaf_types
from polylift.frontend.import_memory import alignment_at, scalar_type
from polylift.frontend.import_module import FunctionImporter, ModuleImporter, Program
from polylift.frontend.import_selected import definitions
from polylift.frontend.llvm_cleanup import clean
from polylift.frontend.llvm_parser import parse_module
from polylift.frontend.mangling import source_name
from polylift.frontend.opencl import metadata as opencl_metadata
from polylift.frontend.opencl.opaque_types import missing_feature
from polylift.frontend.opencl.primitives import import_primitive, narrowed
from polylift.frontend.opencl.printf import call_printf, scalar_format
from polylift.ir import attributes as at
from polylift.ir import opencl, ops, spaces, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values
from polylift.ir.names import rename
from polylift.ir.structure import made_by, producer

_BODY = "__clang_ocl_kern_imp_"
_READING = (llvm.GEPOp, llvm.LoadOp)
_TO_SPACE = ("__to_global", "__to_local", "__to_private")
_ENQUEUE = re.compile(r"__enqueue_kernel|__get_kernel_|_Z10ndrange_[123]D")


@dataclass
class OpenCLProgram(Program):
    version: Attribute = at.UNIT


def import_opencl(
    ir_text: str, native: bool = False, wanted: Sequence[str] | None = None, for_gpu: bool = False
) -> OpenCLProgram:
    """The `wanted` functions, or else the kernels, and what they reach."""
    known = definitions(ir_text)
    kernels = [each.symbol for each in known if each.is_kernel]
    chosen = kernels if wanted is None else wanted
    # Clang makes each kernel a stub that copies its structs and calls a function, which other
    # kernels call too. That function is imported in the kernel's place.
    bodies = {name: _BODY + name for name in kernels if f"@{_BODY}{name}(" in ir_text}
    module = parse_module(clean(ir_text, {bodies.get(name, name) for name in chosen}))
    for name in filter(bodies.__contains__, chosen):
        module.functions[name] = replace(
            module.functions[bodies[name]], name=name, words=["spir_kernel"]
        )
    importer = _Module(module, native, for_gpu)
    if wanted is None and not native:
        # Python can read a program-scope variable, whether or not a kernel does.
        variables = (v for v in module.globals.values() if v.address_space == 1 and v.initialiser)
        chosen = [*chosen, *(variable.name for variable in variables)]
    found = importer.reached_from(chosen)
    version = opencl_metadata.version(importer.debug)
    return OpenCLProgram(found.variables, found.graphs, found.parameters, version)


class _Module(ModuleImporter):
    def __init__(self, module: ll.Module, native: bool, for_gpu: bool) -> None:
        super().__init__(module, relocatable=False, for_gpu=for_gpu)
        self.native = native
        self._where = "NVIDIA and AMD GPUs" if for_gpu else "the CPU"

    def add(self, program: Program, name: str) -> None:
        source = self.module.functions.get(name)
        if source is not None and source.blocks:
            self._check_features(source)
        super().add(program, name)
        if variable := self.module.globals.get(name):
            space = ll.OPENCL_SPACES[variable.address_space]
            program.variables[-1].properties["address_space"] = ty.named(spaces.AddressSpace, space)
        elif source is not None and source.blocks:
            parameters = self.debug.parameters(source)
            if source.is_kernel:
                arguments = opencl.arguments_of(program.graphs[-1].function)
                parameters = opencl_metadata.described(parameters, arguments)
            program.parameters[name] = parameters

    def _check_features(self, function: ll.Function) -> None:
        if "!intel_reqd_sub_group_size" in function.attachments:
            place = self.debug.location(function.debug)
            raise CompileError.at(place, "intel_reqd_sub_group_size is not supported")
        uses = [
            (made.debug, [made.type, *(value.type for value in made.operands)], made.operands[:1])
            for block in function.blocks.values()
            for made in block
            if made.debug
        ]
        uses += [(function.debug, [p.type for p in function.parameters], [])]
        for record, types, first in uses:
            problem = next(filter(None, map(missing_feature, types)), "")
            if first and first[0].kind == "global" and _ENQUEUE.match(first[0].name):
                problem = "device-side enqueue"
            place = self.debug.location(record) or self.debug.location(function.debug)
            if problem:
                raise CompileError.at(place, f"{problem} is not supported")
            if not self.native and any(t.name in ("spirv.Pipe", "spirv.ReserveId") for t in types):
                note = "build with --target=spirv64, or guard them with #ifdef __opencl_c_pipes"
                raise CompileError.at(place, f"pipes are not supported on {self._where}", note)

    def function(self, source: ll.Function, name: str) -> FunctionImporter:
        return _Function(self, source, name)

    def instructions(self, b: Builder) -> InstructionImporter:
        return _Instructions(b, self)

    def resolve(self, b: Builder, name: str) -> SSAValue:
        variable = self.module.globals.get(name)
        self._want(name)
        space = ll.OPENCL_SPACES[variable.address_space if variable else 0]
        return b.address_of(name, ty.pointer(space))

    def check_defined(self, op: Operation) -> None:
        name = at.get_text(op, "callee") or at.get_text(op, "symbol")
        function, variable = self.module.functions.get(name), self.module.globals.get(name)
        if variable and not variable.initialiser:
            raise CompileError.at(at.location_of(op), f"the variable '{name}' is not defined")
        if function is None or function.blocks or not symbols.is_device_call(op):
            return
        if mangled := name.startswith("_Z"):
            message = (
                f"the built-in function '{source_name(name)}' is not supported on {self._where}"
            )
        else:
            message = f"the function '{name.removeprefix(_BODY)}' is not defined"
        if not (self.native and (mangled or name == "printf" or name.startswith("__"))):
            raise CompileError.at(at.location_of(op), message)

    def convention(self, words: Sequence[str], group: str) -> dict[str, Attribute]:
        """The attributes of a function or of a call."""
        name = "spir_kernel" if "spir_kernel" in words else "spir_func"
        found = {opencl.CALLING_CONVENTION: ty.named(opencl.CallingConvention, name)}
        if "convergent" in self.module.attribute_groups.get(group, ()):
            found[opencl.CONVERGENT] = at.UNIT
        return found


class _Function(FunctionImporter):
    _owner: _Module

    def _inputs(self, parameter: ll.Parameter) -> list[Attribute]:
        """A driver passes a kernel's vector whole."""
        kind = parameter.type
        if kind.kind == "vector" and self._source.is_kernel:
            return [ty.vector(scalar_type(kind.members[0]), kind.count)]
        return leaf_types(kind)

    def _scalars(self, arguments: Values) -> Values:
        if len(arguments) != 1 or not (lanes := ty.lanes(arguments[0].type)):
            return arguments
        return [self._b.extract(arguments[0], lane) for lane in range(lanes)]

    def _describe(self) -> None:
        super()._describe()
        source, attributes = self._source, self._function.attributes
        attributes.update(self._owner.convention(source.words, source.attribute_group))
        if source.is_kernel:
            attributes.update(opencl_metadata.kernel_attributes(self._debug, source))
            attributes[symbols.BY_VALUE_ALIGNMENT] = at.numbers(
                p.alignment or (p.by_value.alignment if p.by_value else 0)
                for p in source.parameters
            )
            arguments = opencl.arguments_of(self._function)
            for value, argument in zip(
                self._function.regions[0].block.args, arguments, strict=True
            ):
                rename(value, argument.name)


class _Instructions(InstructionImporter):
    def __init__(self, b: Builder, owner: _Module) -> None:
        super().__init__(b, owner.debug, owner.resolve, owner.callee, owner.for_gpu)
        self.widest_scope = "device"
        self._owner = owner
        if owner.native:
            self.fast_flags |= {"nnan", "ninf"}
        self._last_load: tuple[SSAValue, Values] | None = None

    def _load(self, made: ll.Instruction, base: Values) -> Values:
        values = super()._load(made, base)
        if made.type.kind == "vector" and "volatile" not in made.words:
            self._last_load = base[0], values
        return values

    def _store(self, made: ll.Instruction, values: Values, base: Values) -> Values:
        """Clang assigns to a swizzle by rewriting the whole vector; the other lanes are left out.

        Work-items can then write different lanes of one vector at once.
        """
        b, kind, (address, old) = self.b, made.operands[0].type, self._last_load or (None, ())
        if address is not base[0] or made.words or not _is_current(b, old, values):
            return super()._store(made, values, base)
        for value, loaded, (offset, _) in zip(values, old, kind.leaves, strict=True):
            if value is not loaded:
                b.store(value, b.offset(address, offset), alignment_at(made.alignment, offset))
        return ()

    def _addrspacecast(self, made: ll.Instruction, parts: Values) -> Values:
        b, (x,), t = self.b, parts, scalar_type(made.type)
        if made.operands[0].kind == "zero" or _is_null(x):
            return [b.constant(0, t)]
        if (earlier := made_by(x, ops.SpaceCast)) and earlier.operands[0].type is t:
            return earlier.operands[:1]
        source, target = ty.space_of(x.type), ty.space_of(t)
        if "generic" not in (source, target) or "constant" in (source, target):
            raise self.error(made, f"a {source} pointer cannot be cast to the {target} space")
        return [b.apply(ops.SpaceCast, parts, t)]

    def _trunc(self, made: ll.Instruction, parts: Values) -> Values:
        types = leaf_types(made.type)
        return [
            (narrowed(self.b, x) if t is ty.I32 else None) or self.b.resize(x, t)
            for x, t in zip(parts, types, strict=True)
        ]

    def _call(self, made: ll.Instruction) -> Values:
        b, (target, *arguments) = self.b, made.operands
        if target.kind == "asm":
            raise self.error(made, "inline assembly is not supported in OpenCL kernels")
        if target.kind != "global":
            raise self.error(made, "a call through a pointer or a block is not supported")
        if target.name == "llvm.trap" and self._owner.native:
            raise self.error(made, "'__builtin_trap' is not supported for SPIR-V")
        if target.name.startswith("llvm.fmuladd"):
            return self._multiply_add(made, *map(self.leaves, arguments))
        if target.name.startswith("llvm."):
            return super()._call(made)
        name, defined = self._callee(target.name)
        columns, results = [self.leaves(value) for value in arguments], leaf_types(made.type)
        operands = [leaf for column in columns for leaf in column]
        if name in _TO_SPACE:
            return [b.apply(ops.ToSpace, operands, results[0])]
        if name == "printf" and not defined and not self._owner.native:
            return call_printf(b, self._format(made), operands[1:])
        if not defined and not self._owner.native:
            found = import_primitive(b, name, operands, results)
            found = self._builtin(name, arguments, operands, results) if found is None else found
            if found is not None:
                return found
        call = b.op(func.CallOp, operands, results, {"callee": at.symbol(name)})
        call.attributes.update(self._owner.convention(made.words, made.attribute_group))
        if not defined:
            call.attributes[opencl.LANES] = at.numbers([len(results), *map(len, columns)])
        return call.results

    def _format(self, made: ll.Instruction) -> SSAValue:
        variables, given = self._owner.module.globals, made.operands[1]
        variable = variables.get(given.name) if given.kind == "global" else None
        if variable is None or variable.initialiser is None:
            texts = (each.initialiser.data for each in variables.values() if each.initialiser)
            if any(scalar_format(text) != text for text in texts):
                raise self.error(made, "the format of this printf must be a string literal")
            return self.leaves(given)[0]
        data = scalar_format(variable.initialiser.data)
        if data == variable.initialiser.data:
            return self.leaves(given)[0]
        name, kind = f"{variable.name}.scalar", replace(variable.type, count=len(data))
        text = ll.Value(kind, "bytes", data=data)
        variables[name] = replace(variable, name=name, type=kind, initialiser=text)
        return self._resolve(self.b, name)

    def _multiply_add(self, made: ll.Instruction, xs: Values, ys: Values, zs: Values) -> Values:
        """The two ops may be fused, and need not be."""
        b, flags = self.b, {"fastmath": self._fast_math([*made.words, "contract"])}
        results = []
        for x, y, z in zip(xs, ys, zs, strict=True):
            # Clang writes a subtraction as the sum with a negated operand.
            if negated := made_by(x, arith.NegfOp):
                product = b.apply(arith.MulfOp, [negated.operands[0], y], x.type, flags)
                results.append(b.apply(arith.SubfOp, [z, product], x.type, flags))
                continue
            product, negated = (
                b.apply(arith.MulfOp, [x, y], x.type, flags),
                made_by(z, arith.NegfOp),
            )
            if negated:
                results.append(b.apply(arith.SubfOp, [product, negated.operands[0]], x.type, flags))
            else:
                results.append(b.apply(arith.AddfOp, [z, product], x.type, flags))
        return results


def _is_current(b: Builder, loaded: Values, stored: Values) -> bool:
    """Whether memory still holds the lanes that were loaded, and some are stored back."""
    if len(loaded) != len(stored) or not any(map(operator.is_, loaded, stored)):
        return False
    op = producer(loaded[-1])
    if op is None or op.parent is not b.block:
        return False
    while op and (op.name.startswith("arith.") or type(op) in _READING):
        op = op.next_op
    return op is None


def _is_null(pointer: SSAValue) -> bool:
    source = made_by(pointer, llvm.IntToPtrOp)
    return source is not None and at.integer_value(source.operands[0]) == 0
