"""Write a module's kernels, and what they reach, as one SPIR-V binary."""

from __future__ import annotations

from xdsl.ir import Operation

from polylift.backend.spirv import kernels
from polylift.backend.spirv.encoding import EntryPoint, encode
from polylift.backend.spirv.functions import FunctionWriter, Surroundings, inexpressible
from polylift.backend.spirv.nodes import InexpressibleError, Node
from polylift.backend.spirv.variables import Variables
from polylift.ir import attributes as at
from polylift.ir import opencl, symbols
from polylift.ir.structure import functions


def write_spirv(module: Operation, debug: bool = False) -> bytes:
    writer, entries, strings = _Functions(module, debug), [], []
    for kernel in symbols.kernels(module):
        name = symbols.name_of(kernel)
        function = writer.write(name)
        modes = kernels.execution_modes(kernel, writer.may_contract[name])
        entries.append(EntryPoint(function, name, modes))
        strings += kernels.argument_strings(kernel, name)
    major, minor = opencl.numbers_of(module, opencl.VERSION) or (0, 0)
    try:
        return encode([*writer.written.values()], entries, strings, 100_000 * major + 1000 * minor)
    except InexpressibleError as error:
        raise inexpressible(symbols.kernels(module)[0], error) from None


class _Functions:
    """Writes each function when it is first called, so a cycle shows."""

    def __init__(self, module: Operation, debug: bool) -> None:
        self._ops = {symbols.name_of(function): function for function in functions(module)}
        places = [at.location_of(kernel) for kernel in symbols.kernels(module) if debug]
        self._around = Surroundings(Variables(module), self._callee, places[-1] if places else None)
        self._callers: list[str] = []
        self.written: dict[str, list[Node]] = {}
        self.may_contract: dict[str, bool] = {}  # in a function and all that it calls

    def write(self, name: str) -> Node:
        if name not in self.written:
            self._callers.append(name)
            self.may_contract[name] = True
            writer = FunctionWriter(self._ops[name], self._around)
            try:
                self.written[name] = writer.write()
            except InexpressibleError as error:
                raise inexpressible(self._ops[name], error) from None
            self.may_contract[name] &= writer.may_contract
            self._callers.pop()
        return self.written[name][0]

    def _callee(self, call: Operation) -> Node | None:
        name = at.get_text(call, "callee")
        if name not in self._ops:
            return None
        if name in self._callers:
            raise InexpressibleError("recursion")
        if symbols.KERNEL in self._ops[name].attributes:
            raise InexpressibleError("a call of a kernel's entry point")
        function = self.write(name)
        self.may_contract[self._callers[-1]] &= self.may_contract[name]
        return function
