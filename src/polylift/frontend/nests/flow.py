"""The dominators and natural loops of a control-flow graph, given by its labels."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(eq=False)
class Loop:
    header: str
    latches: list[str]
    blocks: set[str]
    parent: Loop | None = None
    children: list[Loop] = field(default_factory=list)

    @property
    def depth(self) -> int:
        return 1 + max((child.depth for child in self.children), default=0)

    def walk(self) -> Iterator[Loop]:
        yield self
        for child in self.children:
            yield from child.walk()


class Flow:
    """The first block is the entry. Lists are in reverse postorder, so dominators come first."""

    def __init__(self, successors: Mapping[str, Sequence[str]]) -> None:
        self.successors = successors
        self.order = self._reverse_postorder()
        self._place = {label: place for place, label in enumerate(self.order)}
        self.predecessors: dict[str, list[str]] = {label: [] for label in successors}
        for label, targets in successors.items():
            for target in targets:
                self.predecessors[target].append(label)
        self.dominator: dict[str, str] = {}
        while self._refine_dominators():
            pass
        self.loops: list[Loop] = []
        self.innermost: dict[str, Loop] = {}
        for label in self.order:
            self._find_loop(label)

    @property
    def outermost(self) -> list[Loop]:
        return [loop for loop in self.loops if loop.parent is None]

    def exits(self, loop: Loop) -> list[tuple[str, str]]:
        """The edges that leave the loop."""
        edges = ((x, y) for x in self.in_order(loop.blocks) for y in self.successors[x])
        return [(x, y) for x, y in edges if y not in loop.blocks]

    def in_order(self, labels: set[str]) -> list[str]:
        return sorted(labels, key=self._place.__getitem__)

    def _reverse_postorder(self) -> list[str]:
        entry = next(iter(self.successors))
        seen, order, stack = {entry}, [], [(entry, reversed(self.successors[entry]))]
        while stack:
            following = next((each for each in stack[-1][1] if each not in seen), None)
            if following is None:
                order.append(stack.pop()[0])
            else:
                seen.add(following)
                stack.append((following, reversed(self.successors[following])))
        return order[::-1]

    def _refine_dominators(self) -> bool:
        """One round of the iteration of Cooper, Harvey and Kennedy. Says whether it changed any."""
        changed = False
        for label in self.order[1:]:
            known = [
                p for p in self.predecessors[label] if p in self.dominator or p == self.order[0]
            ]
            common = known[0]
            for other in known[1:]:
                common = self._common_dominator(common, other)
            changed |= self.dominator.get(label) != common
            self.dominator[label] = common
        return changed

    def _common_dominator(self, x: str, y: str) -> str:
        while x != y:
            if self._place[x] > self._place[y]:
                x = self.dominator[x]
            else:
                y = self.dominator[y]
        return x

    def _find_loop(self, header: str) -> None:
        later = (
            p for p in self.predecessors[header] if self._place.get(p, -1) >= self._place[header]
        )
        latches = [p for p in later if self._common_dominator(header, p) == header]
        if not latches:
            return
        blocks, pending = {header}, list(latches)
        for label in pending:
            if label not in blocks and label in self._place:
                blocks.add(label)
                pending += self.predecessors[label]
        loop = Loop(header, latches, blocks, self.innermost.get(header))
        if loop.parent:
            loop.parent.children.append(loop)
        self.loops.append(loop)
        self.innermost.update(dict.fromkeys(blocks, loop))
