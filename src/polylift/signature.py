"""Source-level types of kernel parameters, which launches from Python are checked against."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

# MLIR's integers are "signless": they take a signed or an unsigned value.
Kind = Literal[
    "bool", "int", "uint", "signless", "float", "pointer", "struct", "array", "void", "opaque"
]


@dataclass(frozen=True)
class SourceType:
    kind: Kind
    spelling: str
    size: int  # in bytes
    const: bool = False
    element: SourceType | None = None  # of a pointer or an array
    fields: tuple[Field, ...] = ()  # of a struct


@dataclass(frozen=True)
class Field:
    name: str
    offset: int
    type: SourceType


@dataclass(frozen=True)
class Parameter:
    name: str
    type: SourceType


@dataclass(frozen=True)
class Signature:
    """A host function that can be called from Python."""

    symbol: str
    name: str  # as in the source
    parameters: tuple[Parameter, ...]
    result: SourceType
