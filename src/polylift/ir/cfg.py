"""A function's control-flow graph, between import and structuring.

A phi is a block argument. A block's ending is kept beside it, not in it as an op.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue

from polylift.ir.attributes import NOWHERE


@dataclass(eq=False)
class Edge:
    target: Node
    arguments: list[SSAValue]


@dataclass(eq=False)
class Node:
    """With two edges, the first is taken if `condition` holds. With none, the path ends here."""

    block: Block
    edges: list[Edge] = field(default_factory=list)
    condition: SSAValue | None = None
    location: LocationAttr = NOWHERE
    loop_attributes: dict[str, Attribute] = field(default_factory=dict)  # of a loop that it heads


@dataclass
class Graph:
    """`function` holds only constants and local arrays so far; `exit` takes its results."""

    function: Operation
    entry: Node
    exit: Node
