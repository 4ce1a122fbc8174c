"""Call one host function: check the arguments, and pass them as the C ABI says."""

from __future__ import annotations

import ctypes
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from polylift.api import layout
from polylift.api.arguments import Extent, convert_all, converter, spell
from polylift.diagnostics import LaunchError
from polylift.signature import Signature, SourceType

if TYPE_CHECKING:
    from polylift.api.module import Module

_SIGNED = {1: ctypes.c_int8, 2: ctypes.c_int16, 4: ctypes.c_int32, 8: ctypes.c_int64}
_UNSIGNED = {1: ctypes.c_uint8, 2: ctypes.c_uint16, 4: ctypes.c_uint32, 8: ctypes.c_uint64}
_SCALARS: dict[str, dict[int, Any]] = {
    "bool": {1: ctypes.c_bool},
    "int": _SIGNED,
    "signless": _SIGNED,
    "uint": _UNSIGNED,
    "float": {4: ctypes.c_float, 8: ctypes.c_double},
    "pointer": {8: ctypes.c_void_p},
    "void": {0: None},
}


class Function:
    """A C, C++ or MLIR function of a module. Call it with its own arguments."""

    def __init__(self, module: Module, signature: Signature, handle: ctypes.CDLL) -> None:
        self.name = signature.name
        self._module, self._signature = module, signature
        self._call = handle[signature.symbol]
        self._converters = [converter(parameter.type)[1] for parameter in signature.parameters]
        self._refusal = ""
        try:
            self._types = [_c_type(parameter.type) for parameter in signature.parameters]
            self._call.argtypes, self._call.restype = self._types, _c_type(signature.result)
        except TypeError as error:
            self._refusal = f"{self.name} cannot be called from Python: {error}"

    def __call__(self, *args: Any) -> Any:
        """Other Python threads go on meanwhile. A pointer comes back as an address, or None."""
        if self._refusal:
            raise LaunchError(self._refusal)
        signature = self._signature
        converted = convert_all(self.name, signature.parameters, self._converters, args)
        result = self._call(*map(_c_value, self._types, converted))
        if signature.result.kind == "struct":
            return np.frombuffer(bytearray(result), layout.dtype_of(signature.result))[0]
        return result

    def __repr__(self) -> str:
        return f"<polylift.Function {spell(self.name, self._signature.parameters)}>"

    def __reduce__(self) -> tuple[object, tuple[Module, str]]:
        return operator.getitem, (self._module, self._signature.symbol)


def _c_value(t: Any, value: Any) -> Any:
    if isinstance(value, Extent):
        return value.start
    return t.from_buffer_copy(value) if isinstance(value, bytes) else value


def _c_type(source: SourceType, member: bool = False) -> Any:
    if source.size in _SCALARS.get(source.kind, ()):
        return _SCALARS[source.kind][source.size]
    if source.kind == "array" and member and source.element and source.element.size:
        return _c_type(source.element, member) * (source.size // source.element.size)
    if source.kind == "struct" and source.fields:
        fields = [(f"field{i}", _c_type(f.type, member=True)) for i, f in enumerate(source.fields)]
        made = type("Struct", (ctypes.Structure,), {"_fields_": fields})
        offsets = [getattr(made, name).offset for name, _ in fields]
        if [*offsets, ctypes.sizeof(made)] == [*(f.offset for f in source.fields), source.size]:
            return made
    raise TypeError(f"passing or returning '{source.spelling}' by value is not supported")
