"""Find the loops of any control-flow graph, and order what is left as a DAG.

A loop is a strongly connected component; it has several entries if it is irreducible. Inside it,
the edges to its entries are ignored, and the same is done again.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from xdsl.ir import SSAValue

from polylift.ir import ops
from polylift.ir.cfg import Node
from polylift.ir.structure import all_ops, free_values


@dataclass(eq=False)
class Loop:
    entries: list[Node]
    nodes: list[Node]


Item = Node | Loop


@dataclass
class Dag:
    """The nodes of a function or of one turn of a loop, with each inner loop as one item."""

    item_of: dict[Node, Item] = field(default_factory=dict)
    # The items that are not built at the one edge that reaches them, in order, under their
    # immediate dominator. Those that no one item dominates are under None.
    joins: dict[Item | None, list[Item]] = field(default_factory=dict)
    is_join: set[Item] = field(default_factory=set)


def entries_of(item: Item) -> list[Node]:
    return item.entries if isinstance(item, Loop) else [item]


def successors(node: Node) -> list[Node]:
    return [edge.target for edge in node.edges]


def reachable(starts: Iterable[Node]) -> list[Node]:
    found = dict.fromkeys(starts)
    pending = list(found)
    for node in pending:
        for target in successors(node):
            if target not in found:
                found[target] = None
                pending.append(target)
    return pending


def _components(starts: list[Node], after: dict[Node, list[Node]]) -> list[list[Node]]:
    """Tarjan's algorithm, without recursion. Components come out in topological order."""
    number: dict[Node, int] = {}
    low: dict[Node, int] = {}
    open_nodes: list[Node] = []
    found: list[list[Node]] = []
    path: list[tuple[Node, Iterator[Node]]] = []

    def enter(node: Node) -> None:
        number[node] = low[node] = len(number)
        open_nodes.append(node)
        path.append((node, reversed(after[node])))

    for start in reversed(starts):
        enter(start)
        while path:
            node, rest = path[-1]
            target = next(rest, None)
            if target is not None:
                if target not in number:
                    enter(target)
                elif target in low:
                    low[node] = min(low[node], number[target])
                continue
            path.pop()
            if low[node] == number[node]:
                component = [open_nodes.pop()]
                while component[-1] is not node:
                    component.append(open_nodes.pop())
                for member in component:
                    del low[member]
                found.append(component[::-1])
            else:
                low[path[-1][0]] = min(low[path[-1][0]], low[node])
    return found[::-1]


def _order_early_exits(after: dict[Node, list[Node]], incoming: Counter[Node]) -> None:
    """Adds edges that are never taken, to put an early exit before the barriers that it skips.

    In `if (a || b) { s[t] = 0; return; } barrier` the store is a join, and would come last.
    """
    kinds = (ops.Barrier, ops.Warp)
    waits = {n for n in after if any(type(op) in kinds for op in all_ops(n.block))}

    def reached(start: Node) -> set[Node]:
        found, pending = {start}, [start]
        for node in pending:
            pending += (target for target in after[node] if target not in found)
            found.update(after[node])
        return found

    pairs = [pair[::way] for pair in after.values() if len(pair) == 2 for way in (1, -1)]
    exits = [(x, y) for x, y in pairs if waits and incoming[x] > 1 and waits.isdisjoint(reached(x))]
    for leaving, staying in exits:
        if leaving not in (rest := reached(staying)) and waits & rest:
            after[leaving].append(staying)


def build_dag(starts: list[Node], nodes: list[Node], incoming: Counter[Node]) -> Dag:
    allowed = set(nodes).difference(starts)
    after = {node: [s for s in successors(node) if s in allowed] for node in (*starts, *nodes)}
    _order_early_exits(after, incoming)
    components = _components(starts, after)
    plain = {c[0] for c in components if len(c) == 1 and c[0] not in successors(c[0])}
    cyclic = [c for c in components if c[0] not in plain and c[0] in allowed]
    heads = {component[0] for component in cyclic}
    absorbed: set[Node] = set()
    for component in cyclic:
        paths = _early_exit_paths(component, incoming, plain & allowed)
        absorbed.update(paths)
        component += paths
    components = [component for component in components if component[0] not in absorbed]
    group = {node: k for k, component in enumerate(components) for node in component}
    sources: list[list[int]] = [[] for _ in components]
    entered: set[Node] = set(starts)
    for node, k in group.items():
        for target in after[node]:
            if group[target] != k:
                sources[group[target]].append(k)
                entered.add(target)
    dag, items = Dag(), list[Item]()
    dominator: list[int] = []
    for component, reached_from in zip(components, sources, strict=True):
        first = component[0]
        item = Loop([n for n in component if n in entered], component) if first in heads else first
        items.append(item)
        dag.item_of.update(dict.fromkeys(component, item))
        common = reached_from[0] if reached_from else -1
        for source in reached_from:
            other = source
            while common != other:
                common, other = min(common, other), dominator[max(common, other)]
        dominator.append(common)
        if len(reached_from) != 1 or isinstance(item, Loop) or isinstance(items[common], Loop):
            dag.is_join.add(item)
            dag.joins.setdefault(items[common] if common >= 0 else None, []).append(item)
    return dag


def _early_exit_paths(loop: list[Node], incoming: Counter[Node], plain: set[Node]) -> list[Node]:
    """Nodes outside a synchronising loop that only a `break` or `return` in it leads to.

    They belong inside it: a thread runs them while the others are still in that turn, and what
    it writes there is seen after the turn's next barrier.
    """

    def has(node: Node, kinds: tuple[type, ...]) -> bool:
        return any(type(op) in kinds for op in all_ops(node.block))

    if not any(has(node, (ops.Barrier, ops.Warp)) for node in loop):
        return []
    inside, head = set(loop), loop[0]
    leaving = [node for node in loop if not inside.issuperset(successors(node))]
    latches = [node for node in leaving if head in successors(node)]
    ordinary = next((node for node in [head, *latches] if node in leaving), None)
    seen: Counter[Node] = Counter()
    pending = [node for node in leaving if node is not ordinary] if len(leaving) > 1 else []
    found = []
    for node in pending:
        for target in successors(node):
            seen[target] += 1
            private = target in plain and seen[target] == incoming[target]
            if private and target.edges and not has(target, (ops.Barrier, ops.Warp)):
                found.append(target)
                pending.append(target)
    return found


def defined_in(nodes: Iterable[Node]) -> dict[SSAValue, Node]:
    return {
        value: node
        for node in nodes
        for value in (*node.block.args, *(r for op in all_ops(node.block) for r in op.results))
    }


def live_values(nodes: list[Node]) -> dict[Node, set[SSAValue]]:
    """For each node, the values of other nodes that it or a later one reads."""
    home = defined_in(nodes)
    predecessors: dict[Node, list[Node]] = {node: [] for node in nodes}
    for node in nodes:
        for target in successors(node):
            predecessors[target].append(node)
    live: dict[Node, set[SSAValue]] = {node: set() for node in nodes}
    for node in nodes:
        read = [value for op in all_ops(node.block) for value in free_values(op)]
        read += [value for edge in node.edges for value in edge.arguments]
        for value in [*read, node.condition] if node.condition else read:
            pending = [node] if value in home else []
            for holder in pending:
                if holder is not home[value] and value not in live[holder]:
                    live[holder].add(value)
                    pending += predecessors[holder]
    return live
