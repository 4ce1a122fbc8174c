"""Decide from clang's unoptimised IR whether it may hold a nest, and what to inline to see it.

A helper is a small function that only computes, loads, stores and calls helpers. One with loops is
inlined only into a loop, and only if they are not nested: a nest is optimised where it is written.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from polylift.frontend.nests.flow import Flow, Loop
from polylift.frontend.nests.plain import is_builtin, obstacle_in
from polylift.frontend.nests.text import Body, Listing, callee_of, split_attachments

_MOST_LINES = 3000  # of a helper with all that it calls, before any optimisation
_MOST_BETWEEN = 6  # blocks from one loop to the next
_LEFT_ALONE = frozenset({"optnone", "naked", "presplitcoroutine"})
_REPLACEABLE = frozenset({"weak", "linkonce"})
# What a `noexcept` helper calls if its own helpers throw, which they cannot.
_TERMINATE = "__clang_call_terminate"
_GONE_ONCE_INLINED = re.compile(r"  (\S+ = )?(alloca|ret|unreachable|landingpad|resume)\b")


@dataclass(frozen=True)
class _Helper:
    lines: int
    depth: int  # of its loops


def own_bodies(listing: Listing) -> list[Body]:
    """The functions with loops that the user wrote and lets the compiler optimise."""
    return [
        body
        for body in listing.bodies.values()
        if "!llvm.loop" in body.original
        and body.debug
        and not listing.debug.is_library(body.debug)
        and _LEFT_ALONE.isdisjoint(listing.attributes(body.group))
    ]


class Helpers:
    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        self._known: dict[str, _Helper | None] = {}
        self._marked: set[str] = set()
        self._interposed = any("SemanticInterposition" in n for n in listing.metadata.values())

    def mark(self, lone_loops: bool) -> bool:
        """Marks the calls to inline, and says whether any loop is worth a closer look."""
        found = False
        for body in own_bodies(self._listing):
            flow = Flow(body.successors())
            depths = {loop: self._depth(body, loop) for loop in flow.loops}
            plain = [loop for loop, depth in depths.items() if depth]
            nested = any(depths[loop] > 1 for loop in plain)
            if not plain or not (lone_loops or nested or _has_neighbours(flow, plain)):
                continue
            found = True
            inside = {label for loop in plain for label in loop.blocks}
            self._mark_calls(body, inside)
        return found

    def is_called(self, body: Body, line: str) -> bool:
        """Whether the line, which is one of that function's, calls a helper."""
        return self._helper(body, line, callee_of(line) or "") is not None

    def _depth(self, body: Body, loop: Loop) -> int:
        """Of the nest once its helpers are inlined, or 0 if it holds anything else."""
        lines = (line for label in loop.blocks for line in body.blocks[label])
        called = self._called(body, lines)
        return 0 if called is None else loop.depth + max((each.depth for each in called), default=0)

    def _called(self, body: Body, lines: Iterable[str]) -> list[_Helper] | None:
        found = []
        for line in lines:
            callee = callee_of(line)
            if callee is None:
                if not _GONE_ONCE_INLINED.match(line) and obstacle_in(self._listing, line):
                    return None
            elif helper := self._helper(body, line, callee):
                found.append(helper)
            elif callee != _TERMINATE and not is_builtin(self._listing, line, callee):
                return None
        return found

    def _helper(self, caller: Body, line: str, name: str) -> _Helper | None:
        listing = self._listing
        if (body := listing.bodies.get(name)) is None:
            return None
        groups = [body.group, *re.findall(r"\) (#\d+)", line)]
        own, outer = listing.attributes(body.group), listing.attributes(caller.group)
        if any("noinline" in listing.attributes(group) for group in groups) or (
            own.get("target-features") != outer.get("target-features")
        ):
            return None
        if name not in self._known:
            self._known[name] = None  # a recursive call finds this
            self._known[name] = self._measure(body)
        return self._known[name]

    def _measure(self, body: Body) -> _Helper | None:
        lines = body.original.count("\n")
        shared = self._interposed and not {"internal", "dso_local", "linkonce_odr"} & {*body.words}
        if lines > _MOST_LINES or shared or _REPLACEABLE & {*body.words} or "...)" in body.header:
            return None
        called = self._called(body, (line for own in body.blocks.values() for line in own))
        if called is None:
            return None
        depth = max((loop.depth for loop in Flow(body.successors()).outermost), default=0)
        depth += max((each.depth for each in called), default=0)
        lines += sum(each.lines for each in called)
        return _Helper(lines, depth) if lines <= _MOST_LINES and depth <= 1 else None

    def _mark_calls(self, body: Body, with_loops: Iterable[str]) -> None:
        """Helpers with loops are marked only in the blocks `with_loops`."""
        inside = set(with_loops)
        for label, lines in body.blocks.items():
            for place, line in enumerate(lines):
                callee = callee_of(line)
                helper = self._helper(body, line, callee) if callee else None
                if not (callee and helper) or (helper.depth and label not in inside):
                    continue
                start, rest = split_attachments(line)
                call, to, labels = start.partition(" to label ")
                lines[place] = f"{call} alwaysinline{to}{labels}{rest}"
                if callee not in self._marked:
                    self._marked.add(callee)
                    inner = self._listing.bodies[callee]
                    self._mark_calls(inner, inner.blocks)


def _has_neighbours(flow: Flow, loops: Sequence[Loop]) -> bool:
    """Whether one of the loops leads straight to another."""
    headers = {loop.header for loop in loops}
    for loop in loops:
        for _, label in flow.exits(loop):
            for _ in range(_MOST_BETWEEN):
                if label in headers:
                    return True
                label = flow.successors[label][0] if len(flow.successors[label]) == 1 else label
    return False
