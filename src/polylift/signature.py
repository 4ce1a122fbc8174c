"""Source-level types of kernel parameters, which launches from Python are checked against."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Kind = Literal["bool", "int", "uint", "float", "pointer", "struct", "array", "void", "opaque"]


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
