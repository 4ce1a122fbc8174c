"""The polyhedral model as its users see it: names, source lines and islpy objects, with no IR."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import overload

import islpy as isl

from polylift.diagnostics import Location, Remark


@dataclass(frozen=True)
class Reference:
    """One mention of an array in a statement."""

    array: str
    relation: isl.Map  # from instances to elements, not restricted to the domain
    writes: bool
    certain: bool  # False under a condition on data


@dataclass(frozen=True)
class Statement:
    name: str
    location: Location
    text: str  # as C, over the model's names
    domain: isl.Set
    reads: isl.UnionMap  # these two hold for the instances in `domain`
    writes: isl.UnionMap
    references: tuple[Reference, ...]  # the write comes first
    order: tuple[int | str, ...]  # its schedule: places among siblings alternate with counters

    @property
    def line(self) -> int:
        return self.location.line


@dataclass(frozen=True)
class Scop:
    """A static control part. Its dependences hold for the parameters in `context`."""

    function: str
    location: Location
    parameters: tuple[str, ...]
    context: isl.Set
    statements: tuple[Statement, ...]
    schedule: isl.UnionMap
    schedule_tree: isl.Schedule
    flow: isl.UnionMap
    anti: isl.UnionMap
    output: isl.UnionMap
    dependences: isl.UnionMap  # the union of those three
    scalars: tuple[str, ...]  # the arrays that stand for scalar variables
    exact: bool  # if False, accesses or dependences may hold more than an execution has

    @property
    def line(self) -> int:
        return self.location.line

    @property
    def domain(self) -> isl.UnionSet:
        return self.schedule_tree.get_domain()

    @property
    def reads(self) -> isl.UnionMap:
        return self._union([statement.reads for statement in self.statements])

    @property
    def writes(self) -> isl.UnionMap:
        return self._union([statement.writes for statement in self.statements])

    def _union(self, relations: list[isl.UnionMap]) -> isl.UnionMap:
        found = isl.UnionMap.empty(self.context.get_space())
        for relation in relations:
            found = found.union(relation)
        return found.intersect_domain(self.domain)


@dataclass(frozen=True)
class Model(Sequence[Scop]):
    """The static control parts in source order, and remarks on what is left out or inexact."""

    scops: tuple[Scop, ...]
    remarks: tuple[Remark, ...]

    def __len__(self) -> int:
        return len(self.scops)

    @overload
    def __getitem__(self, index: int) -> Scop: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Scop]: ...
    def __getitem__(self, index: int | slice) -> Scop | Sequence[Scop]:
        return self.scops[index]
