"""What a vendor must say about its GPUs for `functions.py` to write code for them."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from xdsl.ir import Operation

from polylift.backend.llvm_text import I32, POINTER, Code, Type, Value, constant
from polylift.backend.primitives import locked
from polylift.gpu_target import GpuTarget

# LLVM numbers these alike for both vendors.
GLOBAL, SHARED, CONSTANT = (Type(f"ptr addrspace({number})") for number in (1, 3, 4))
I1, I8, I64, F32 = (Type(name) for name in ("i1", "i8", "i64", "float"))
WARP = 32


def image_name(symbol: str) -> str:
    """PTX takes only identifiers."""
    return re.sub(r"[^\w$]|^\d|^_$", lambda c: f"${ord(c[0]):x}$", symbol, flags=re.ASCII)


def flat(code: Code, pointer: Value) -> Value:
    """LLVM follows such casts, and gives each access the space that its address came from."""
    return code.cast("addrspacecast", pointer, POINTER)


@dataclass(frozen=True)
class Vendor(ABC):
    target: GpuTarget

    convention: ClassVar[str]  # of a kernel
    private: ClassVar[Type]  # a pointer to a thread's array
    literals: ClassVar[Type]  # a pointer to a string or a table
    buffers: ClassVar[Type]  # a kernel's pointer parameter
    visibility: ClassVar[str]  # of what the runtime looks up
    scopes: ClassVar[dict[str, str]]  # LLVM's names for block and device

    def scope(self, among: str) -> str:
        return "" if among == "system" else f'syncscope("{self.scopes[among]}")'

    @abstractmethod
    def struct_parameter(self, size: int, alignment: int) -> tuple[Type, str]:
        """The type of the pointer that stands for it, and that pointer's attributes."""

    @abstractmethod
    def kernel_attributes(self, kernel: Operation) -> str: ...

    @abstractmethod
    def function_attributes(self) -> str: ...

    @abstractmethod
    def module_flags(self) -> dict[str, int]: ...

    @abstractmethod
    def launch_value(self, code: Code, kind: str, axis: int) -> Value: ...

    @abstractmethod
    def lane(self, code: Code) -> Value: ...

    @abstractmethod
    def barrier(self, code: Code, divergent: bool) -> None: ...

    @abstractmethod
    def fence(self, code: Code, scope: str) -> None: ...

    def atomic(self, code: Code, kind: str, x: Sequence[Value], ordering: str, among: str) -> Value:
        return locked(code, kind, x, ordering, self.scope(among))

    @abstractmethod
    def shuffle(self, code: Code, members: Value, value: Value, source: Value) -> Value: ...

    @abstractmethod
    def ballot(self, code: Code, members: Value, holds: Value) -> Value: ...

    @abstractmethod
    def active_mask(self, code: Code) -> Value: ...

    @abstractmethod
    def sync_warp(self, code: Code, members: Value) -> None: ...

    def match_any(self, code: Code, members: Value, value: Value) -> Value:
        """Two lanes hold one value if they agree on each of its bits."""
        origin, turn, end = code.block, code.fresh(), code.fresh()
        bit, same = Value(I64, code.fresh()), Value(I32, code.fresh())
        code.do(f"br label {turn}")
        code.start(turn)
        place = len(code.lines)
        own = code.binary("icmp ne", code.binary("and", value, bit), 0)
        ones = self.ballot(code, members, own)
        left = code.binary("and", same, code.select(own, ones, code.binary("xor", ones, -1)))
        following = code.binary("shl", bit, 1)
        code.do(f"br {code.binary('icmp ne', following, 0)}, label {turn}, label {end}")
        code.lines[place:place] = [
            f"  {bit.text} = phi i64 [1, {origin}], [{following.text}, {turn}]",
            f"  {same.text} = phi i32 [-1, {origin}], [{left.text}, {turn}]",
        ]
        code.start(end)
        return code.binary("and", left, self.ballot(code, members, constant(I1, 1)))

    @abstractmethod
    def service(self, code: Code, name: str, x: Sequence[Value], t: Type) -> Value | None:
        """A call of `__polylift_rt_NAME`, unless the module defines that function itself."""

    @abstractmethod
    def approximate(self, code: Code, name: str, x: Value) -> Value:
        """The instruction for exp2, log2, sin or cos of a float."""

    def instruction(self, code: Code, name: str, x: Sequence[Value]) -> Value | None:
        """A math function that needs no library."""
        return None

    def to_integer(self, code: Code, signed: bool, x: Value, t: Type) -> Value | None:
        """A saturating conversion, if LLVM's own is slow."""
        return None

    @abstractmethod
    def library_name(self, name: str, bits: int) -> str:
        """Of a C math function, in the vendor's library."""

    @abstractmethod
    def library_settings(self) -> list[str]:
        """The definitions that the library leaves to its user."""
