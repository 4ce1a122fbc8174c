"""Import the device half of a program: its kernels, and what they reach."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from xdsl.dialects import func
from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Attribute, Block, Operation, OpResult, SSAValue

from polylift.diagnostics import CompileError
from polylift.frontend import cccl, import_memory
from polylift.frontend import llvm_syntax as ll
from polylift.frontend.debug_info import DebugInfo
from polylift.frontend.import_globals import SHARED_SPACE, import_global, linkage
from polylift.frontend.import_instructions import InstructionImporter, leaf_types
from polylift.frontend.llvm_cleanup import clean
from polylift.frontend.llvm_parser import parse_module
from polylift.frontend.mangling import demangled
from polylift.frontend.relocatable import relocatable_device
from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values, new_function
from polylift.ir.cfg import Edge, Graph, Node
from polylift.ir.names import rename
from polylift.ir.structure import all_ops, body
from polylift.signature import Parameter

_UNROLL = re.compile(r'"llvm\.loop\.unroll\.(enable|disable|full|count)"(?:, i32 (\d+))?')
_LONGEST_CHAIN = 64  # each link is a level of nesting
_UNUSABLE = re.compile(r"^\d+|\..*|[^\w]", re.ASCII)


@dataclass
class Program:
    variables: list[Operation] = field(default_factory=list)
    graphs: list[Graph] = field(default_factory=list)
    parameters: dict[str, tuple[Parameter, ...]] = field(default_factory=dict)  # of each kernel


def import_program(
    ir_text: str,
    relocatable: bool = False,
    for_gpu: bool = False,
    linked: bool = False,
    keeps_ptx: bool = False,
    keeps_frames: bool = False,
) -> Program:
    """`for_gpu` keeps what only a GPU has a use for. A `linked` module is all the program's."""
    ir_text = relocatable_device(ir_text) if relocatable else ir_text
    importer = ModuleImporter(parse_module(clean(ir_text)), relocatable, for_gpu)
    importer.linked, importer.keeps_ptx = linked, keeps_ptx
    importer.keeps_frames = keeps_frames
    return importer.run()


class ModuleImporter:
    def __init__(self, module: ll.Module, relocatable: bool, for_gpu: bool = False) -> None:
        self.module, self.relocatable, self.for_gpu = module, relocatable, for_gpu
        self.linked = self.keeps_ptx = False
        self.keeps_frames = False  # locations name their functions and inlined calls
        self.debug = DebugInfo(module.metadata)
        self._wanted: dict[str, None] = {}
        self._pending: list[str] = []

    def run(self) -> Program:
        module = self.module
        for function in module.functions.values():
            exported = linkage(function.words, self.relocatable) != "internal"
            if function.blocks and (function.is_kernel or exported):
                self._want(function.name)
        for variable in module.globals.values():
            if "externally_initialized" in variable.words and variable.initialiser:
                self._want(variable.name)
        return self.reached_from(())

    def reached_from(self, names: Iterable[str]) -> Program:
        program = Program()
        for name in names:
            self._want(name)
        for name in self._pending:
            self.add(program, name)
        return program

    def add(self, program: Program, name: str) -> None:
        module = self.module
        if name in module.globals:
            made = import_global(module.globals[name], self.debug, self.relocatable)
            program.variables.append(made)
            for _, target, _ in symbols.relocations(made):
                self._want(target)
        elif (function := module.functions[module.aliases.get(name, name)]).blocks:
            program.graphs.append(self.function(function, name).run())
            if function.is_kernel:
                program.parameters[name] = self.debug.parameters(function)

    def function(self, source: ll.Function, name: str) -> FunctionImporter:
        return FunctionImporter(self, source, name)

    def instructions(self, b: Builder) -> InstructionImporter:
        return InstructionImporter(b, self.debug, self.resolve, self.callee, self.for_gpu)

    def location(self, record: str) -> LocationAttr:
        if self.keeps_frames:
            return at.frames_attribute(self.debug.frames(record))
        return at.location_attribute(self.debug.location(record))

    def _want(self, name: str) -> None:
        if name not in self._wanted:
            self._wanted[name] = None
            self._pending.append(name)

    def resolve(self, b: Builder, name: str) -> SSAValue:
        variable = self.module.globals.get(name)
        if variable and variable.initialiser is None:
            if variable.address_space == SHARED_SPACE:
                wide = self.for_gpu and variable.alignment > 16
                facts = {"alignment": at.number(variable.alignment)} if wide else {}
                start = b.apply(ops.DynamicShared, (), ty.PTR, facts)
                return rename(start, name if name.isidentifier() else None)
            if "extern_weak" in variable.words:
                return b.constant(0, ty.PTR)
        self._want(name)
        return b.address_of(name)

    def callee(self, name: str) -> tuple[str, bool]:
        name = self.module.aliases.get(name, name)
        self._want(name)
        return name, bool(self.module.functions[name].blocks)

    def check_defined(self, op: Operation) -> None:
        name = at.get_text(op, "callee") or at.get_text(op, "symbol")
        function, variable = self.module.functions.get(name), self.module.globals.get(name)
        called = type(op) is not func.CallOp or symbols.is_device_call(op)
        missing = (function and called and not function.blocks) or (
            variable and not variable.initialiser
        )
        if missing and not self.relocatable:
            shown = (function and self.debug.qualified_name(function.debug)) or demangled(name)
            note = "if another file defines it, build every file with -rdc=true"
            note = "link the file that defines it, built with -rdc=true" if self.linked else note
            raise CompileError.at(at.location_of(op), f"device code uses undefined '{shown}'", note)


class FunctionImporter:
    def __init__(self, owner: ModuleImporter, source: ll.Function, name: str) -> None:
        self._owner, self._source, self._debug = owner, source, owner.debug
        inputs = [t for parameter in source.parameters for t in self._inputs(parameter)]
        place = owner.location(source.debug)
        self._function = new_function(name, inputs, leaf_types(source.result), place)
        self._b = Builder(self._function)
        self._values = owner.instructions(self._b)
        self._values.keeps_ptx = owner.keeps_ptx
        self._nodes: dict[str, Node] = {}
        self._after_exits: list[Node] = []
        self._phis: dict[str, list[ll.Instruction]] = {}
        self._exit = Node(Block(arg_types=leaf_types(source.result)))

    def run(self) -> Graph:
        self._describe()
        order = _reverse_postorder(self._source)
        for label in order:
            phis = [made for made in self._source.blocks[label] if made.opcode == "phi"]
            block = Block(arg_types=[t for phi in phis for t in leaf_types(phi.type)])
            self._nodes[label], self._phis[label] = Node(block), phis
            arguments = iter(block.args)
            for phi in phis:
                self._define(phi.name, [next(arguments) for _ in phi.type.leaves])
        with self._b.inside(self._nodes[order[0]].block):
            self._receive_parameters()
        for label in order:
            with self._b.inside(self._nodes[label].block):
                self._block(label)
        for node in [*self._nodes.values(), *self._after_exits]:
            for op in all_ops(node.block):
                if type(op) in (func.CallOp, ops.AddressOf):
                    self._owner.check_defined(op)
                elif type(op) is ops.Barrier and cccl.owns(at.location_of(self._function)):
                    self._function.attributes[symbols.HOLDS_TILES] = at.UNIT
        return Graph(self._function, self._nodes[order[0]], self._exit)

    def _inputs(self, parameter: ll.Parameter) -> list[Attribute]:
        return leaf_types(parameter.type)

    def _scalars(self, arguments: Values) -> Values:
        """Of the arguments that stand for one parameter."""
        return arguments

    def _describe(self) -> None:
        source, attributes = self._source, self._function.attributes
        attributes[symbols.LINKAGE] = at.text(linkage(source.words, self._owner.relocatable))
        if not source.is_kernel:
            return
        if any(len(self._inputs(parameter)) != 1 for parameter in source.parameters):
            place = at.location_of(self._function)
            raise CompileError.at(place, "a kernel parameter of vector type is not supported")
        bounds = self._owner.module.attribute_groups.get(source.attribute_group, {})
        facts: dict[str, Attribute] = {
            symbols.KERNEL: at.text(self._debug.qualified_name(source.debug) or source.name),
            symbols.MAX_THREADS: at.number(int(bounds.get("nvvm.maxntid", "1024").split(",")[0])),
            symbols.BY_VALUE: at.numbers(
                p.by_value.size if p.by_value else 0 for p in source.parameters
            ),
        }
        if "nvvm.maxntid" in bounds and cccl.owns(at.location_of(self._function)):
            facts[symbols.FILLS_BOUNDS] = at.UNIT
        if self._owner.for_gpu:
            facts[symbols.BY_VALUE_ALIGNMENT] = at.numbers(
                (p.alignment or p.by_value.alignment) if p.by_value else 0
                for p in source.parameters
            )
            if restricted := [i for i, p in enumerate(source.parameters) if p.no_alias]:
                facts[symbols.RESTRICT] = at.numbers(restricted)
            if most := bounds.get("nvvm.maxntid"):
                given = (most.split(",")[0], bounds.get("nvvm.minctasm", "0"))
                facts[symbols.LAUNCH_BOUNDS] = at.numbers(map(int, given))
        attributes.update(facts)

    def _receive_parameters(self) -> None:
        b, arguments = self._b, iter(body(self._function).args)
        is_kernel = symbols.KERNEL in self._function.attributes
        for parameter in self._source.parameters:
            own_arguments = [next(arguments) for _ in self._inputs(parameter)]
            self._define(parameter.name, self._scalars(own_arguments))
            kind = parameter.by_value
            if kind is None:
                continue
            self._values.objects[parameter.name] = kind
            # All threads read a kernel's struct where it lies, unless one may change its own.
            if not (is_kernel and _only_read(self._source, parameter.name)):
                alignment = parameter.alignment or kind.alignment
                given = self._values.locals[parameter.name][0]
                with b.elsewhere():
                    b.at_start(body(self._function))
                    own = b.allocate(kind.size or 1, alignment, given.type)
                import_memory.copy(b, own, given, b.constant(kind.size, ty.I64), alignment, kind)
                self._values.locals[parameter.name] = [own]

    def _define(self, name: str, values: Values) -> None:
        self._values.locals[name] = values
        record = self._source.variables.get(name)
        named = record or any(parameter.name == name for parameter in self._source.parameters)
        if named and len(values) == 1 and at.integer_value(values[0]) is None:
            hint = _UNUSABLE.sub("", self._debug.name(record) if record else name)
            # An argument is not named after the parameter of an inlined library function.
            if not (hint.startswith("__") and type(values[0]) is OpResult):
                rename(values[0], values[0].name_hint or hint)

    def _block(self, label: str) -> None:
        b, node = self._b, self._nodes[label]
        *instructions, ending = self._source.blocks[label]
        for made in [*instructions, ending]:
            if self._debug.location(made.debug):
                b.location = self._owner.location(made.debug)
            if made is not ending and made.opcode != "phi":
                results = self._values.translate(made)
                if made.name:
                    self._define(made.name, results)
                if self._values.exits:
                    node = self._exit_from(node, made)
        node.location = b.location
        operands = [leaf for value in ending.operands for leaf in self._values.leaves(value)]
        if ending.opcode == "ret":
            node.edges = [Edge(self._exit, operands)]
        elif ending.opcode == "br":
            node.edges = [self._edge(label, target) for target in ending.labels]
            node.condition = operands[0] if operands else None
            if ending.loop and self._owner.for_gpu:
                self._keep_unrolling(ending)
            elif ending.loop and cccl.looks_back(self._debug.location(ending.debug)):
                self._loop_head(ending).loop_attributes[symbols.LOOKS_BACK] = at.UNIT
        elif ending.opcode == "switch":
            self._switch(node, label, operands[0], operands[1:], ending.labels)
        elif ending.opcode == "unreachable":
            last = node.block.last_op
            if last is None or at.get_text(last, "callee") not in symbols.NEVER_RETURN:
                b.call(symbols.TRAP)
        else:
            raise self._values.error(ending, f"'{ending.opcode}' is not supported in device code")

    def _exit_from(self, node: Node, made: ll.Instruction) -> Node:
        """Ends the node where PTX may end the thread, and goes on in a new one."""
        if not self._source.is_kernel:
            message = "inline PTX instruction 'exit' is supported only where it is inlined"
            raise self._values.error(made, message + " into a kernel")
        rest = Node(Block())
        node.condition, self._values.exits = self._values.exits, None
        node.edges, node.location = [Edge(self._exit, []), Edge(rest, [])], self._b.location
        self._after_exits.append(rest)
        self._b.at_start(rest.block)
        return rest

    def _loop_head(self, ending: ll.Instruction) -> Node:
        return next(node for label, node in self._nodes.items() if label in ending.labels)

    def _keep_unrolling(self, ending: ll.Instruction) -> None:
        head = self._loop_head(ending)
        for record in self._debug.items(ending.loop):
            text = self._owner.module.metadata.get(record, "")
            if pragma := _UNROLL.search(text):
                count = int(pragma[2] or pragma[1] == "disable")
                head.loop_attributes[symbols.UNROLL] = at.number(count)

    def _edge(self, source: str, target: str) -> Edge:
        incoming = [phi.operands[phi.labels.index(source)] for phi in self._phis[target]]
        return Edge(
            self._nodes[target], [v for value in incoming for v in self._values.leaves(value)]
        )

    def _switch(
        self, node: Node, label: str, value: SSAValue, cases: Values, targets: list[str]
    ) -> None:
        numbers: dict[str, list[SSAValue]] = {target: [] for target in targets}
        for case, target in zip(cases, targets[1:], strict=True):
            numbers[target].append(case)
        default, *arms = [(self._edge(label, target), own) for target, own in numbers.items()]
        self._choose(node, value, arms, default[0])

    def _choose(
        self, node: Node, value: SSAValue, arms: list[tuple[Edge, list[SSAValue]]], default: Edge
    ) -> None:
        """A chain of two-way branches, one for each arm. A long chain is halved first."""
        b = self._b
        while arms:
            count = len(arms) // 2 if len(arms) > _LONGEST_CHAIN else 1
            chosen, arms = arms[:count], arms[count:]
            with b.inside(node.block):
                node.condition = b.boolean(False)
                for case in (case for _, own in chosen for case in own):
                    node.condition = b.either(node.condition, b.compare("eq", value, case))
            taken = chosen.pop()[0]
            if chosen:
                self._choose(inner := Node(Block(), location=node.location), value, chosen, taken)
                taken = Edge(inner, [])
            following = Node(Block(), location=node.location)
            node.edges = [taken, Edge(following, [])]
            node = following
        node.edges = [default]


def _reverse_postorder(function: ll.Function) -> list[str]:
    entry = next(iter(function.blocks))
    seen, order = {entry}, []
    stack = [(entry, iter(function.blocks[entry][-1].labels))]
    while stack:
        successors = stack[-1][1]
        following = next((s for s in successors if s not in seen), None)
        if following is None:
            order.append(stack.pop()[0])
        else:
            seen.add(following)
            stack.append((following, iter(function.blocks[following][-1].labels)))
    return order[::-1]


def _only_read(function: ll.Function, name: str) -> bool:
    derived = {name}
    for label in _reverse_postorder(function):
        for made in function.blocks[label]:
            derives = made.opcode in ("getelementptr", "addrspacecast")
            if derives and made.operands[0].name in derived:
                derived.add(made.name)
    for instructions in function.blocks.values():
        for made in instructions:
            copies = made.opcode == "call" and made.operands[0].name.startswith("llvm.memcpy")
            for position, value in enumerate(made.operands):
                reads = made.name in derived or made.opcode == "load" or (copies and position == 2)
                if value.kind == "local" and value.name in derived and not reads:
                    return False
    return True
