"""Honour `#pragma scop` and `#pragma omp parallel for`, which are read from preprocessed text."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field

from xdsl.dialects import affine, llvm, memref
from xdsl.dialects.builtin import ArrayAttr, MemRefType
from xdsl.ir import Operation, SSAValue

from polylift.analysis import effects
from polylift.ir import attributes as at
from polylift.ir import types as ty
from polylift.ir.builder import Builder
from polylift.ir.host_ops import SCOPS
from polylift.ir.structure import (
    body,
    contains,
    definer,
    erase,
    function_of,
    made_by,
    precedes,
    redirect,
    terminator,
    users,
    walk,
)
from polylift.transforms.parallel_loops import is_reduction, make_parallel

_PRAGMAS = "polylift.pragmas"  # of a module, until it is raised
_LOOP = re.compile(r"omp\s+(?:(?:target|teams|distribute)\s+)*(?:parallel\s+)?for\b(.*)")
_SEQUENCING = re.compile(r"omp\s+(critical|atomic|ordered|barrier|flush|scan)\b")
Line = tuple[str, int]


@dataclass
class Pragmas:
    scops: list[tuple[Line, int]] = field(default_factory=list)
    loops: dict[Line, str] = field(default_factory=dict)  # the clauses, by the line of the `for`
    sequencing: set[Line] = field(default_factory=set)

    @staticmethod
    def read(preprocessed: str) -> Pragmas:
        found, file, number = Pragmas(), "", 0
        opened: Line | None = None
        clauses: str | None = None
        for text in preprocessed.split("\n"):
            number += 1
            if marker := re.match(r'# (\d+) "(.*)"', text):
                file, number = os.path.abspath(marker[2]), int(marker[1]) - 1
            elif text.lstrip().startswith("#pragma"):
                words = text.lstrip().removeprefix("#pragma").strip()
                if words == "scop":
                    opened = file, number
                elif words == "endscop" and opened:
                    found.scops.append((opened, number))
                elif loop := _LOOP.match(words):
                    clauses = loop[1]
                elif _SEQUENCING.match(words):
                    found.sequencing.add((file, number))
            elif text.strip() and clauses is not None:
                found.loops[file, number], clauses = clauses, None
        return found

    def attach(self, module: Operation) -> None:
        """As a list of a kind, a place and a text for each."""
        entries = [
            *(("scop", line, str(last)) for line, last in self.scops),
            *(("for", line, clauses) for line, clauses in self.loops.items()),
            *(("sequencing", line, "") for line in sorted(self.sequencing)),
        ]
        if entries:
            texts = (f"{kind} {file}:{line} {text}" for kind, (file, line), text in entries)
            module.attributes[_PRAGMAS] = ArrayAttr(map(at.text, texts))

    @staticmethod
    def take_from(module: Operation) -> Pragmas:
        found, listed = Pragmas(), module.attributes.pop(_PRAGMAS, None)
        for entry in listed.data if type(listed) is ArrayAttr else ():
            if parts := re.fullmatch(r"(\w+) (.*?):(\d+) (.*)", str(getattr(entry, "data", ""))):
                line = parts[2], int(parts[3])
                if parts[1] == "scop" and parts[4].isdigit():
                    found.scops.append((line, int(parts[4])))
                elif parts[1] == "for":
                    found.loops[line] = parts[4]
                else:
                    found.sequencing.add(line)
        return found

    def apply(self, function: Operation) -> None:
        if not (self.scops or self.loops):
            return
        own = _line(function)
        lines = [line for file, line in map(_line, walk(function)) if file == own[0]]
        marked = [
            (first, last)
            for (file, first), last in self.scops
            if file == own[0] and first >= own[1] and any(first <= line <= last for line in lines)
        ]
        if marked:
            function.attributes[SCOPS] = at.numbers(line for pair in marked for line in pair)
        seen: list[Operation] = []
        for loop in walk(function):
            line = _line(loop)
            nested = any(_line(outer) == line and contains(outer, loop) for outer in seen)
            if type(loop) is affine.ForOp and loop.parent and line in self.loops and not nested:
                seen.append(self._parallelise(function, loop, self.loops[line]))

    def _parallelise(self, function: Operation, loop: Operation, clauses: str) -> Operation:
        if reason := self._obstacle(loop, clauses):
            at.add_remark(function, "omp-sequential", loop, f"this loop stays sequential: {reason}")
            return loop
        depth = re.search(r"collapse\s*\(\s*(\d+)", clauses)
        inner = [op for op in walk(loop)[1:] if type(op) is affine.ForOp]
        if depth and int(depth[1]) > 1 and inner:
            rest = clauses.replace(depth[0], f"collapse({int(depth[1]) - 1}")
            if not loop.results:
                self._parallelise(function, inner[0], rest)
        return make_parallel(loop)

    def _obstacle(self, loop: Operation, clauses: str) -> str:
        file, first = _line(loop)
        last = max(line for its_file, line in map(_line, walk(loop)) if its_file == file)
        if any(where == file and first <= line <= last for where, line in self.sequencing):
            return "it holds a critical, atomic or ordered section"
        listed = re.findall(r"(?:private|reduction|linear)\s*\(([^)]*)\)", clauses)
        private = set(re.findall(r"\w+", " ".join(listed)))
        own = re.findall(r"\w+", " ".join(re.findall(r"\bprivate\s*\(([^)]*)\)", clauses)))
        in_memory = (v for op in walk(loop) for v in op.operands if _is_memory(v))
        for root in dict.fromkeys(map(_root, in_memory)):
            name = (root.name_hint or "").removesuffix("_flat")
            if not _privatise(root, loop, name in own) and name in private:
                return f"each thread needs its own '{name}'"
        carried = body(loop).args[1:]
        for value, following in zip(carried, terminator(body(loop)).operands, strict=True):
            if not is_reduction(value, following) or value.name_hint not in private:
                return (
                    f"'{value.name_hint}' is carried from turn to turn, and is no plain reduction"
                )
        return ""


def _line(op: Operation) -> Line:
    place = at.location_of(op)
    return (os.path.abspath(place.file), place.line) if place else ("", 0)


def _root(value: SSAValue) -> SSAValue:
    view = made_by(value, memref.ReinterpretCastOp)
    return _root(view.operands[0]) if view else effects.base(value)


def _is_memory(value: SSAValue) -> bool:
    return type(value.type) is MemRefType or ty.is_pointer(value.type)


def _privatise(root: SSAValue, loop: Operation, listed: bool) -> bool:
    """Gives each turn its own local array, if a clause says so or only the loop uses it.

    A turn of a parallel loop cannot rely on what another left there.
    """
    array = definer(root)
    if type(array) not in (memref.AllocaOp, llvm.AllocaOp):
        return False
    if contains(loop, array):
        return True
    chain, elsewhere = [array], False
    for op in chain:
        for user in users(op.results[0]):
            if contains(loop, user):
                continue
            if type(user) in (memref.ReinterpretCastOp, llvm.GEPOp) and precedes(user, loop):
                chain.append(user)
            else:
                elsewhere = True
    if elsewhere and not listed:
        return False
    b, copies = Builder(function_of(loop)).at_start(body(loop)), dict[SSAValue, SSAValue]()
    for op in chain:
        b.copy(op, copies)
    for old, new in copies.items():
        redirect(old, new, lambda user: contains(loop, user))
    for op in reversed(chain):
        if not op.results[0].first_use:
            erase(op)
    return True
