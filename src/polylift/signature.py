"""Source-level types of kernel parameters, which launches from Python are checked against."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

# MLIR's integers are "signless": they take a signed or an unsigned value.
Kind = Literal[
    "bool", "int", "uint", "signless", "float", "pointer", "struct", "array", "void", "opaque",
    "local", "image", "sampler",
]  # fmt: skip


@dataclass(frozen=True)
class SourceType:
    kind: Kind
    spelling: str
    size: int  # in bytes
    const: bool = False
    element: SourceType | None = None  # of a pointer or an array
    fields: tuple[Field, ...] = ()  # of a struct
    lanes: int = 0  # of an array that is a vector; three take the room of four


VOID = SourceType("void", "void", 0)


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
class Argument:
    """A parameter of an OpenCL kernel, as clGetKernelArgInfo describes it."""

    name: str
    type: str  # as in the source, without qualifiers: "real*"
    base_type: str  # with typedefs resolved: "float*"
    address_space: str  # private, global, constant or local
    access: str  # of an image or a pipe: read_only, write_only or read_write; else none
    qualifiers: tuple[str, ...]  # of const, restrict, volatile and pipe


@dataclass(frozen=True)
class KernelInfo:
    """What OpenCL says about a kernel."""

    arguments: tuple[Argument, ...]
    required_size: tuple[int, ...]  # empty if it has none, as is the hint
    size_hint: tuple[int, ...]
    vector_hint: str
    takes_dimensions: bool  # a last, hidden parameter holds the result of get_work_dim


@dataclass(frozen=True)
class Signature:
    """A host function that can be called from Python."""

    symbol: str
    name: str  # as in the source
    parameters: tuple[Parameter, ...]
    result: SourceType
