"""Put the source's vector arithmetic together again, which the IR holds as scalars.

    a0, a1 = extract a; b0 = a0 * s; b1 = a1 * s    ->    b = a * (s, s); b0, b1 = extract b

Packs grow from the vectors that are still there (loads, stores, built-in functions), towards their
operands and towards their users, as in superword-level parallelism (Larsen and Amarasinghe, 2000).
A driver for a CPU does not recover these by itself, and one for a GPU splits them at no cost.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence

from polylift.backend.spirv import grammar, nodes
from polylift.backend.spirv.nodes import Node, Operand

_Pack = dict[int, Node]  # by lane; one that is missing is never read
_DIVISIONS = frozenset({"SDiv", "UDiv", "SRem", "UMod"})
_LANE_WISE = frozenset(
    name
    for name, number in grammar.OPCODES.items()
    for first, last in (
        ("ConvertFToU", "FConvert"),
        ("Bitcast", "SRem"),
        ("Ordered", "BitwiseAnd"),
        ("Phi", "Phi"),
    )
    if grammar.OPCODES[first] <= number <= grammar.OPCODES[last]
)
_PURE = _LANE_WISE | {"CompositeExtract", "CompositeConstruct", "InBoundsPtrAccessChain"}
_NUMBERS = ("TypeInt", "TypeFloat", "TypeBool")
_OPERANDS, _OPERATION, _RESULTS = range(3)  # the order of what takes one instruction's place


def _without_dead_code(instructions: Sequence[Node]) -> list[Node]:
    pending = [node for node in instructions if node.op not in _PURE]
    live = set(pending)
    for node in pending:
        for operand in node.inputs:
            if operand not in live:
                live.add(operand)
                pending.append(operand)
    return [node for node in instructions if node in live]


def rejoin(instructions: Sequence[Node]) -> list[Node]:
    """Takes one function's instructions, from its first label on."""
    return _without_dead_code(_Packer(_without_dead_code(instructions)).run())


def _whole(pack: _Pack, lanes: int) -> Node | None:
    """The vector whose lanes these are, in their own order."""
    first = next(iter(pack.values()))
    if first.op != "CompositeExtract":
        return None
    source = first.inputs[0]
    fits = source.type.lanes == lanes and all(
        node.op == first.op and tuple(node.operands) == (source, lane)
        for lane, node in pack.items()
    )
    return source if fits else None


class _Packer:
    def __init__(self, instructions: Sequence[Node]) -> None:
        self._place = {node: (i, _OPERATION) for i, node in enumerate(instructions)}
        self._block: dict[Node, Node] = {}
        self._users: dict[Node, list[Node]] = defaultdict(list)
        self._last_phi: dict[Node, int] = {}  # of each block, as is `_end`
        self._end: dict[Node, int] = {}
        self._built: dict[Node, _Pack] = {}  # what each CompositeConstruct must hold
        self._to_operands: list[Node] = []
        self._to_users: list[Node] = []
        block = instructions[0]
        for i, node in enumerate(instructions):
            block = node if node.op == "Label" else block
            self._block[node], self._end[block] = block, i
            self._record(node)
            if node.op == "Phi":
                self._last_phi[block] = i
            elif node.op == "CompositeConstruct" and node.type.lanes > 1:
                self._built[node] = dict(enumerate(node.inputs))
                self._to_operands.append(node)
        sources = (node.inputs[0] for node in instructions if node.op == "CompositeExtract")
        self._to_users += dict.fromkeys(node for node in sources if node.type.lanes > 1)

    def run(self) -> list[Node]:
        while self._to_operands or self._to_users:
            if self._to_operands:
                self._grow_towards_operands(self._to_operands.pop())
            else:
                self._grow_towards_users(self._to_users.pop())
        same = {node: _whole(pack, node.type.lanes) for node, pack in self._built.items()}

        def found(operand: Operand) -> Operand:
            return (
                found(twin)
                if isinstance(operand, Node) and (twin := same.get(operand))
                else operand
            )

        for node in self._place:
            node.operands = [*map(found, node.operands)]
        return sorted(self._place, key=self._place.__getitem__)

    def _record(self, node: Node) -> None:
        for operand in dict.fromkeys(node.inputs):
            self._users[operand].append(node)

    def _readers(self, node: Node) -> list[Node]:
        return [user for user in self._users[node] if node in user.operands]

    def _kind(self, node: Node) -> Hashable:
        """Equal for instructions that may share a pack; None for one that cannot be in any."""
        is_mad = node.op == "ExtInst" and node.operands[1] == grammar.OPENCL_STD["mad"]
        if not (node.op in _LANE_WISE or is_mad) or node.type.op not in _NUMBERS:
            return None
        types = [x.type for x in node.inputs if x.typed]
        if any(t.op not in _NUMBERS for t in types):
            return None
        return node.op, node.type, self._block[node], *node.decorations, *types

    def _grow_towards_operands(self, vector: Node) -> None:
        groups: dict[Hashable, _Pack] = defaultdict(dict)
        for lane, node in self._built[vector].items():
            if kind := self._kind(node):
                groups[kind][lane] = node
        self._pack(max(groups.values(), key=len, default={}), vector.type.lanes)

    def _grow_towards_users(self, vector: Node) -> None:
        lanes = vector.type.lanes
        groups: dict[Hashable, dict[Node, int]] = defaultdict(dict)
        for part in self._readers(vector):
            if part.op == "CompositeExtract" and isinstance(lane := part.operands[1], int):
                for user in self._readers(part):
                    if kind := self._kind(user):
                        groups[kind, user.operands.index(part)][user] = lane
        for members in groups.values():
            # The lanes of one operation were imported one after another.
            packs: list[_Pack] = []
            for user in sorted(members, key=self._place.__getitem__):
                if not packs or members[user] <= max(packs[-1]):
                    packs.append({})
                packs[-1][members[user]] = user
            for pack in packs:
                if all(map(self._kind, pack.values())) and self._is_regular(pack):
                    self._pack(pack, lanes)

    def _is_regular(self, pack: _Pack) -> bool:
        """Whether no operand would have to be gathered from unrelated scalars."""
        for column in zip(*(node.inputs for node in pack.values()), strict=True):
            if len({node.op for node in column if node.in_function}) > 1:
                return False
        return True

    def _pack(self, pack: _Pack, lanes: int) -> None:
        members = list(pack.values())
        if 2 * len(members) <= lanes or len(set(members)) < len(members):
            return
        first, at = members[0], max(self._place[node][0] for node in members)
        if first.op in _DIVISIONS and len(members) < lanes:
            return
        is_phi, block = first.op == "Phi", self._block[first]
        readers = (user for node in members for user in self._readers(node) if user.op != "Phi")
        if not is_phi and any(self._place[user][0] <= at for user in readers):
            return
        operands = list(first.operands)
        for i, operand in enumerate(first.operands):
            if isinstance(operand, Node) and operand.typed:
                column = {
                    k: x for k, node in pack.items() if isinstance(x := node.operands[i], Node)
                }
                origin = first.operands[i + 1] if is_phi else None
                where = self._end[origin] if isinstance(origin, Node) else at
                operands[i] = self._gather(column, lanes, where)
        t = nodes.vector(first.type, lanes)
        made = Node(first.op, t, operands, in_function=True)
        # A lane that is never read may overflow.
        if len(members) == lanes or not first.needs:
            made.needs, made.decorations = first.needs, first.decorations
        self._place[made] = at, _OPERATION
        self._record(made)
        for lane, node in pack.items():
            node.op, node.operands, node.decorations = "CompositeExtract", (made, lane), []
            self._place[node] = self._last_phi[block] if is_phi else at, _RESULTS
            self._record(node)
        self._block[made] = block
        self._to_users.append(made)

    def _gather(self, column: _Pack, lanes: int, at: int) -> Node:
        first = next(iter(column.values()))
        t, parts = nodes.vector(first.type, lanes), [column.get(i, first) for i in range(lanes)]
        if not any(part.in_function for part in parts):
            return nodes.declared("ConstantComposite", t, tuple(parts))
        if whole := _whole(column, lanes):
            return whole
        made = Node("CompositeConstruct", t, parts, in_function=True)
        self._place[made], self._built[made] = (at, _OPERANDS), column
        self._record(made)
        self._to_operands.append(made)
        return made
