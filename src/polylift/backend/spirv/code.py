"""The instructions of one function as they are written, and the shorthands that all parts use.

SPIR-V's pointers have a pointee and the IR's do not, so a pointer is cast where it is used. A cast
to the generic space is put off in the same way: a pointer keeps its named space until it meets a
place that needs its declared type.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from polylift.backend.spirv import grammar, nodes, vectors
from polylift.backend.spirv.nodes import BOOL, VOID, InexpressibleError, Node, Operand, Type

_VOLATILE, _ALIGNED = 1, 2
_HANDLES = {"TypeImage": "an image", "TypeSampler": "a sampler"}


def label() -> Node:
    return Node("Label", in_function=True)


class Code:
    def __init__(self, is_cuda: bool) -> None:
        self.is_cuda = is_cuda  # its arithmetic defines what OpenCL's leaves open
        self.block = self._entry = label()
        self._variables: list[Node] = []
        self._instructions: list[Node] = []
        self.marks: Sequence[Node] = ()  # debug instructions that open every block
        self.fusable: set[Node] = set()  # products that the source lets a sum absorb
        self.may_contract = True  # false once a sum must round the product before it

    def finish(self) -> list[Node]:
        return vectors.rejoin([self._entry, *self._variables, *self._instructions])

    def let(self, op: str, t: Type, *operands: Operand) -> Node:
        self._instructions.append(Node(op, t, operands, in_function=True))
        return self._instructions[-1]

    def do(self, op: str, *operands: Operand) -> Node:
        self._instructions.append(Node(op, None, operands, in_function=True))
        return self._instructions[-1]

    def library(self, name: str, t: Type, *operands: Operand) -> Node:
        std = nodes.instruction_set("OpenCL.std")
        return self.let("ExtInst", t, std, grammar.OPENCL_STD[name], *operands)

    # Numbers.

    def binary(self, op: str, x: Node, y: Node | int) -> Node:
        return self.let(op, x.type, x, nodes.constant(x.type, y) if isinstance(y, int) else y)

    def compare(self, op: str, x: Node, y: Node | int) -> Node:
        other = nodes.constant(x.type, y) if isinstance(y, int) else y
        return self.let(op, x.type.of(BOOL), x, other)

    def select(self, condition: Node, x: Node, y: Node) -> Node:
        if x is y:
            return x
        if condition.type.lanes < x.type.lanes:
            condition = self.vector([condition] * x.type.lanes)
        if x.type.scalar.op in ("TypeInt", "TypeFloat", "TypeBool", "TypePointer"):
            return self.let("Select", x.type, condition, x, y)
        return self.branch(condition, lambda: [x], lambda: [y])[0]

    def from_truth(self, condition: Node, t: Type, true: int = 1) -> Node:
        return self.select(condition, nodes.constant(t, true), nodes.constant(t, 0))

    def resize(self, x: Node, t: Type, signed: bool) -> Node:
        if x.type is t:
            return x
        if x.type is BOOL:
            return self.from_truth(x, t, -1 if signed else 1)
        if t is BOOL:
            return self.compare("INotEqual", self.binary("BitwiseAnd", x, 1), 0)
        return self.let("SConvert" if signed and t.bits > x.type.bits else "UConvert", t, x)

    def reinterpret(self, x: Node, t: Type) -> Node:
        if x.type is t:
            return x
        if x.op == "Bitcast":
            return self.reinterpret(x.inputs[0], t)
        return self.let("Bitcast", t, x)

    def look_up(self, key: Node, table: Mapping[int, Node], otherwise: Node) -> Node:
        if key.number is not None:
            return table.get(key.number, otherwise)
        for number, value in table.items():
            otherwise = self.select(self.compare("IEqual", key, number), value, otherwise)
        return otherwise

    # Vectors.

    def vector(self, parts: Sequence[Node]) -> Node:
        if len(parts) == 1:
            return parts[0]
        t = nodes.vector(parts[0].type, len(parts))
        if parts[0].op == "CompositeExtract":
            whole = parts[0].inputs[0]
            in_order = all(
                part.op == "CompositeExtract" and tuple(part.operands) == (whole, lane)
                for lane, part in enumerate(parts)
            )
            if in_order and whole.type is t:
                return whole
        if not any(part.in_function for part in parts):
            return nodes.declared("ConstantComposite", t, tuple(parts))
        return self.let("CompositeConstruct", t, *parts)

    def scalars(self, x: Node) -> list[Node]:
        if x.type.lanes == 1:
            return [x]
        if x.op in ("CompositeConstruct", "ConstantComposite"):
            return x.inputs
        return [self.let("CompositeExtract", x.type.element, x, i) for i in range(x.type.lanes)]

    # Memory.

    def variable(self, t: Type) -> Node:
        operands = [grammar.STORAGE_CLASSES["private"]]
        made = Node("Variable", nodes.pointer("private", t), operands, in_function=True)
        self._variables.append(made)
        return made

    def pointing_at(self, address: Node, pointee: Type) -> Node:
        return self.reinterpret(address, nodes.pointer(address.type.space, pointee))

    def coerce(self, x: Node, t: Type) -> Node:
        """Gives a pointer the type that a declaration asks for."""
        if x.type is t or not t.space:
            return x
        if x.op == "ConstantNull":
            return nodes.null(t)
        x = self.pointing_at(x, t.element)
        if x.type.space == t.space:
            return x
        if "generic" not in (t.space, x.type.space):
            return self.let("ConvertUToPtr", t, self.let("ConvertPtrToU", nodes.I64, x))
        return self.let("PtrCastToGeneric" if t.space == "generic" else "GenericCastToPtr", t, x)

    def to_space(self, x: Node, t: Type) -> Node:
        """A generic pointer in the space of `t`, or null if it is in another."""
        if x.type.space != "generic":
            return x if x.type.space == t.space else nodes.null(t)
        storage, t = grammar.STORAGE_CLASSES[t.space], nodes.pointer(t.space, nodes.I8)
        return self.let("GenericCastToPtrExplicit", t, self.pointing_at(x, nodes.I8), storage)

    def step(self, address: Node, unit: Type, count: Node) -> Node:
        start = self.pointing_at(address, unit)
        return self.let("InBoundsPtrAccessChain", start.type, start, count)

    def load(self, address: Node, t: Type, alignment: int, volatile: bool = False) -> Node:
        if t is BOOL:
            return self.resize(self.load(address, nodes.I8, 1, volatile), BOOL, False)
        flags = _ALIGNED | _VOLATILE * volatile
        return self.let("Load", t, self.pointing_at(address, t), flags, alignment)

    def store(self, value: Node, address: Node, alignment: int, volatile: bool = False) -> None:
        if address.type.space == "constant":
            raise InexpressibleError("a write to constant memory")
        if value.type is BOOL:
            value = self.from_truth(value, nodes.I8)
        flags = _ALIGNED | _VOLATILE * volatile
        self.do("Store", self.pointing_at(address, value.type), value, flags, alignment)

    # Control flow. A kernel's, unlike a shader's, needs no merge instructions.

    def start(
        self, block: Node, incoming: Sequence[tuple[Node, Sequence[Node]]] = ()
    ) -> list[Node]:
        """Opens a block. `incoming` has each predecessor with its values; gives their phis."""
        self._instructions.append(block)
        self.block, joined = block, []
        for values in zip(*(values for _, values in incoming), strict=True):
            if len(values) > 1 and all(value is values[0] for value in values):
                joined.append(values[0])
                continue
            if handle := _HANDLES.get(values[0].type.op):
                raise InexpressibleError(f"{handle} that is chosen at run time")
            pairs = zip(values, (origin for origin, _ in incoming), strict=True)
            joined.append(self.let("Phi", values[0].type, *(x for pair in pairs for x in pair)))
        for mark in self.marks:
            self._instructions.append(Node(mark.op, mark.typed, mark.operands, in_function=True))
        return joined

    def branch(
        self,
        condition: Node,
        then: Callable[[], Sequence[Node] | None],
        otherwise: Callable[[], Sequence[Node] | None] | None = None,
    ) -> list[Node]:
        first, end = label(), label()
        second = label() if otherwise else end
        self.do("BranchConditional", condition, first, second)
        incoming = []
        for block, side in ((first, then), (second, otherwise)):
            if side:
                self.start(block)
                values = side() or ()
                incoming.append((self.block, values))
                self.do("Branch", end)
        return self.start(end, incoming)

    def loop(
        self,
        initial: Sequence[Node],
        test: Callable[[list[Node]], Node],
        turn: Callable[[list[Node]], Sequence[Node]],
    ) -> list[Node]:
        """Gives the carried values as the last test saw them."""
        head, inside, end = label(), label(), label()
        self.do("Branch", head)
        phis = self.start(head, [(self.block, initial)])
        self.do("BranchConditional", test(phis), inside, end)
        self.start(inside)
        for phi, following in zip(phis, turn(phis), strict=True):
            phi.operands = (*phi.operands, following, self.block)
        self.do("Branch", head)
        self.start(end)
        return phis

    # Calls. Several results come back through a last, hidden parameter: Intel's runtime for CPUs
    # gives a wrong index to the work-item in a function that returns a struct.

    def call(self, callee: Node, arguments: Sequence[Node], results: Sequence[Type]) -> list[Node]:
        if len(results) < 2:
            return [self.let("FunctionCall", callee.type, callee, *arguments)][: len(results)]
        room = self.variable(nodes.structure(tuple(results)))
        self.let("FunctionCall", VOID, callee, *arguments, room)
        whole = self.let("Load", room.type.element, room)
        return [self.let("CompositeExtract", t, whole, i) for i, t in enumerate(results)]

    def leave(self, results: Sequence[Node], parameters: Sequence[Node]) -> None:
        if len(results) > 1:
            room, parts, results = parameters[-1], results, ()
            self.do("Store", room, self.let("CompositeConstruct", room.type.element, *parts))
        self.do("ReturnValue" if results else "Return", *results)
