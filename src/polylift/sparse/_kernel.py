"""A compiled assignment: the object that users call."""

from __future__ import annotations

from functools import partial
from typing import Any, Literal, cast, overload

from polylift.diagnostics import Remark
from polylift.driver import stored
from polylift.driver.device_job import DeviceOutput
from polylift.driver.options import Settings, UsageError
from polylift.sparse._call import Call
from polylift.sparse._compiled import Compiled
from polylift.sparse._device import DeviceTensor, Memory, storage_for
from polylift.sparse._operands import storage_of
from polylift.sparse._signature import Signature
from polylift.sparse._storage import checked, converted
from polylift.sparsifier.format_names import FormatSpec, parse_format
from polylift.sparsifier.problem import Problem

_BINARY_OUTPUTS = ("spirv", "cubin", "hsaco")
_MOST_CALLS = 256


class Kernel:
    """Call it with the operands by name, or in the order of the expression. Made by `compile`.

    It compiles anew for each combination of value types, index widths and dense layouts.
    """

    def __init__(self, signature: Signature, settings: Settings) -> None:
        self._signature, self._settings = signature, settings
        self._vendor = settings.gpu.vendor if settings.gpu else None
        self._compiled: dict[Problem, Compiled] = {}
        self._storage_of = partial(storage_for, self._vendor) if self._vendor else storage_of
        # By the operands' shapes and the identity of their types, which a call keeps alive.
        self._calls: dict[tuple[Any, ...], Call] = {}

    def _code(self, problem: Problem) -> Compiled:
        if problem not in self._compiled:
            self._compiled[problem] = Compiled(problem, self._settings)
        return self._compiled[problem]

    def _default(self) -> Compiled:
        return self._code(self._signature.default_problem())

    @property
    def remarks(self) -> tuple[Remark, ...]:
        """How it computes float64 operands in C order: its loops, conversions and temporaries."""
        return self._default().plan.remarks

    @overload
    def emit(self, kind: Literal["spirv", "cubin", "hsaco"]) -> bytes: ...  # type: ignore[overload-overlap]
    @overload
    def emit(self, kind: str = "mlir") -> str: ...
    def emit(self, kind: str = "mlir") -> str | bytes:
        """The code for such operands: "mlir", "llvm", "asm", "ptx", "cubin", "hsaco" or "spirv"."""
        gpu = self._settings.gpu
        kinds = ("mlir", *(gpu.outputs if gpu else ("llvm", "asm")))
        if kind not in kinds:
            target = self._settings.target
            raise UsageError(f"cannot emit '{kind}' for {target}; choose from {', '.join(kinds)}")
        data = self._default().build.emit(cast("DeviceOutput", kind))
        return data if kind in _BINARY_OUTPUTS else data.decode()

    def to_device(self, value: Any, format: FormatSpec | None = None) -> DeviceTensor:
        """A copy on the kernel's GPU, which any kernel for that target can use in place."""
        if not self._vendor:
            raise UsageError("to_device needs a kernel that was compiled for a GPU")
        storage, memory = (
            checked(storage_of(value, "value"), "value"),
            Memory(self._default().library),
        )
        if format is not None:
            storage = converted(storage, parse_format(format, len(storage.shape)))
        return DeviceTensor(memory.moved_storage(storage), memory, self._vendor)

    def __reduce__(self) -> tuple[Any, ...]:
        """The copy is compiled for the machine that loads it."""
        return stored.reduced(Kernel, self._signature, self._settings)

    def __repr__(self) -> str:
        return f"<polylift.sparse.Kernel {self._signature.text} for {self._settings.target}>"

    def __call__(self, /, *args: Any, **operands: Any) -> Any:
        values, out = self._signature.bind(args, operands)
        storages = [*map(self._storage_of, values, self._signature.names)]
        key = [(id(each.type), each.shape) for each in storages]
        target = None
        if out is not None:
            target = self._storage_of(out, "out")
            key.append((id(target.type), target.shape))
        whole = (*key, *map(type, values))
        if (call := self._calls.get(whole)) is None:
            if len(self._calls) > _MOST_CALLS:
                self._calls.clear()
            call = self._calls[whole] = Call(self._signature, self._code, values, storages, target)
        return call.run(values, storages, out, target)
