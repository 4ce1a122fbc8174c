"""How a tensor is stored: a list of levels, after Chou, Kjolstad and Amarasinghe (2018).

Each level numbers its entries with positions. Under the entry at position `p` of the level above:

- a dense level has every coordinate `c`, at the position `p * size + c`;
- a compressed level has the positions from `positions[p]` up to `positions[p + 1]`;
- a singleton level has the one position `p`.

The last two keep the coordinate of each position, in rising order. A compressed level and the
singletons after it are a list of tuples, so a coordinate may repeat in all but the last of them.
The values lie at the positions of the last level.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Kind = Literal["dense", "compressed", "singleton"]
KINDS: tuple[Kind, ...] = ("dense", "compressed", "singleton")  # numbered as in runtime/sparse/
MOST_LEVELS = 32


@dataclass(frozen=True)
class Level:
    """With a `block` size, which must divide the dimension, a dimension has two levels."""

    kind: Kind
    dimension: int
    block: int = 0
    within: bool = False  # its coordinate is the index modulo `block`, and not the quotient

    def size(self, dimension_size: int) -> int:
        if not self.block:
            return dimension_size
        return self.block if self.within else dimension_size // self.block


@dataclass(frozen=True)
class Format:
    levels: tuple[Level, ...]

    @staticmethod
    def dense(dimensions: Iterable[int]) -> Format:
        """The last of the dimensions is contiguous."""
        return Format(tuple(Level("dense", dimension) for dimension in dimensions))

    @property
    def order(self) -> int:
        return len({level.dimension for level in self.levels})

    @property
    def is_dense(self) -> bool:
        return all(level.kind == "dense" for level in self.levels)

    @property
    def kind_bits(self) -> int:
        """The `kinds` of runtime/sparse/."""
        return sum(KINDS.index(level.kind) + 1 << 2 * n for n, level in enumerate(self.levels))

    def repeats(self, number: int) -> bool:
        """Whether a coordinate of that level may be at several neighbouring positions."""
        kinds = [level.kind for level in self.levels]
        above = [kind for kind in kinds[: number + 1] if kind != "singleton"]
        return kinds[number + 1 : number + 2] == ["singleton"] and above[-1:] == ["compressed"]
