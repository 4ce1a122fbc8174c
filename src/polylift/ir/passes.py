"""The shape that most passes have."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from polylift.ir.structure import functions


@dataclass(frozen=True)
class FunctionPass(ModulePass):
    """A pass that works on each function apart from the others."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions(op):
            if self.wants(function):
                self.run(function)

    def wants(self, function: Operation) -> bool:
        return True

    @abstractmethod
    def run(self, function: Operation) -> None: ...
