"""Give variables, which the IR knows as bytes, a type and an initial value.

A variable is an array of what the code reads from it, if that is one thing, so that drivers can
keep it in registers. One that starts with pointers in it is a packed struct.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from xdsl.dialects import llvm
from xdsl.dialects.builtin import ArrayAttr, BytesAttr
from xdsl.ir import Operation, SSAValue

from polylift.backend.spirv import grammar, nodes
from polylift.backend.spirv.nodes import I8, I64, InexpressibleError, Node, Type
from polylift.backend.spirv.types import is_odd, lowered
from polylift.diagnostics import CompileError
from polylift.ir import attributes as at
from polylift.ir import opencl, ops, symbols
from polylift.ir.structure import walk

_MOST_PARTS = 8192  # of one constant: SPIR-V limits both an instruction and a struct
_SPACES = {"shared": "local", "literal": "constant", "constant": "constant"}


def array_type(addresses: Iterable[SSAValue], size: int, alignment: int) -> Type:
    """The type of `size` bytes that are reached through these addresses."""
    pending, accessed = list(addresses), set()
    for address in pending:
        for use in address.uses:
            op = use.operation
            if type(op) in (llvm.GEPOp, ops.SpaceCast):
                pending.append(op.results[0])
            elif type(op) in (llvm.LoadOp, llvm.StoreOp) and use.index == len(op.operands) - 1:
                t = (op.results or op.operands)[0].type
                accessed.add(nodes.BOOL if is_odd(t) else lowered(t))
    unit = accessed.pop() if len(accessed) == 1 else nodes.BOOL
    if unit is nodes.BOOL or size % unit.size:
        unit = nodes.integer(8 * min(size & -size, alignment, 4))
    return nodes.array(unit, size // unit.size)


class Variables:
    """The module's variables, each made when code first names it."""

    def __init__(self, module: Operation) -> None:
        self._ops = symbols.globals_of(module)
        self._made: dict[str, Node | None] = {}
        self._addresses: dict[str, list[SSAValue]] = {}
        for op in walk(module):
            if type(op) is ops.AddressOf:
                self._addresses.setdefault(at.get_text(op, "symbol"), []).append(op.results[0])

    def address(self, name: str) -> Node:
        if name not in self._ops:
            raise InexpressibleError("the address of a function")
        if name not in self._made:
            self._made[name] = None
            self._made[name] = self._declare(name, self._ops[name])
        made = self._made[name]
        if made is None:
            message = "SPIR-V cannot express an initialiser that leads back to its own variable"
            raise CompileError.at(at.location_of(self._ops[name]), message, "set it in a kernel")
        return made

    def _declare(self, name: str, op: Operation) -> Node:
        shown = at.get_text(op, "source_name") or name
        if at.get_text(op, "linkage") == "external":
            raise CompileError.at(at.location_of(op), f"'{shown}' is not defined in this file")
        space = opencl.word_of(op, "address_space")
        space = space or _SPACES.get(at.get_text(op, "space"), "global")
        size, alignment = at.get_number(op, "size") or 1, at.get_number(op, "alignment", 1)
        t = array_type(self._addresses.get(name, ()), size, alignment)
        initial = () if space == "local" else (self._initial(op, t),)
        t = initial[0].type if initial else t
        storage = grammar.STORAGE_CLASSES[space]
        made = Node("Variable", nodes.pointer(space, t), (storage, *initial), name=name)
        if space == "constant":
            made.decorate("Constant")
        return made.decorate("Alignment", alignment)

    def _initial(self, op: Operation, t: Type) -> Node:
        found, spaces = op.properties["data"], op.properties.get("relocation_spaces")
        assert isinstance(found, BytesAttr)
        data, relocations = found.data.ljust(t.size, b"\0"), symbols.relocations(op)
        if not relocations:
            is_number = t.element.op in ("TypeInt", "TypeFloat")
            return _numbers(t.element if is_number else I64, data)
        slots = [each.data for each in spaces.data] if type(spaces) is ArrayAttr else None
        parts, end = [], 0
        for i, (offset, target, addend) in enumerate(relocations):
            parts += [_numbers(I8, data[end:offset])] if offset > end else []
            parts.append(self._pointer(target, addend, slots[i] if slots else "generic"))
            end = offset + 8
        return _together(parts + ([_numbers(I8, data[end:])] if end < t.size else []))

    def _pointer(self, target: str, addend: int, space: str) -> Node:
        def computed(op: str, t: Type, *operands: Node) -> Node:
            return nodes.declared("SpecConstantOp", t, (grammar.OPCODES[op], *operands))

        address = self.address(target)
        t = nodes.pointer(address.type.space, I8)
        address = computed("Bitcast", t, address)
        if addend:
            address = computed("InBoundsPtrAccessChain", t, address, nodes.constant(I64, addend))
        if space == "generic":
            address = computed("PtrCastToGeneric", nodes.pointer(space, I8), address)
        return address


def _numbers(unit: Type, data: bytes) -> Node:
    t, most = nodes.array(unit, len(data) // unit.size), _MOST_PARTS * unit.size
    if not any(data):
        return nodes.null(t)
    if len(data) > most:
        return _together([_numbers(unit, data[i : i + most]) for i in range(0, len(data), most)])
    patterns = (
        int.from_bytes(data[i : i + unit.size], "little") for i in range(0, t.size, unit.size)
    )
    return Node("ConstantComposite", t, [nodes.from_bits(unit, bits) for bits in patterns])


def _together(parts: Sequence[Node]) -> Node:
    if len(parts) > _MOST_PARTS:
        starts = range(0, len(parts), _MOST_PARTS)
        parts = [_together(parts[i : i + _MOST_PARTS]) for i in starts]
    t = nodes.structure(tuple(part.type for part in parts), packed=True)
    return Node("ConstantComposite", t, parts)
