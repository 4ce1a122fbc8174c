"""Write structured control flow as LLVM's blocks, and the ops that every target spells alike."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from xdsl.dialects import arith, llvm, scf
from xdsl.dialects.builtin import FunctionType
from xdsl.ir import Block, Operation, SSAValue

from polylift.backend.llvm_text import VOID, Code, Type, Value, constant, llvm_type
from polylift.diagnostics import InternalError
from polylift.ir import attributes as at
from polylift.ir import symbols
from polylift.ir import types as ty
from polylift.ir.structure import blocks, body, statements, terminator

LIKELY, ROLLED = "!0", "!1000000"  # a GPU's loops number their own hints from 1
METADATA = f"""{LIKELY} = !{{!"branch_weights", i32 2000, i32 1}}
{ROLLED} = distinct !{{{ROLLED}, !{{!"llvm.loop.unroll.disable"}}}}"""


def result_type(types: Sequence[Type]) -> Type:
    if len(types) > 1:
        return Type("{" + ", ".join(map(str, types)) + "}")
    return types[0] if types else VOID


class StructuredWriter(ABC):
    def __init__(self, declarations: dict[str, str]) -> None:
        self._code = Code(declarations)
        self._values: dict[SSAValue, Value] = {}
        self._arrays: list[str] = []

    @abstractmethod
    def _statement(self, op: Operation, x: list[Value]) -> list[Value]:
        """Writes an op that has no regions, and gives its results."""

    def _body(self, function: Operation) -> Type:
        """Writes it, once its arguments are defined, and gives the type that it returns."""
        code, signature = self._code, function.properties["function_type"]
        assert isinstance(signature, FunctionType)
        result = result_type([llvm_type(t) for t in signature.outputs])
        returned = self._block(body(function))
        packed = returned[0] if len(returned) == 1 else Value(result, "poison" if returned else "")
        for i, value in enumerate(returned if len(returned) > 1 else ()):
            packed = code.let(result, f"insertvalue {packed}, {value}, {i}")
        code.do(f"ret {packed}")
        return result

    def _text(self, header: str) -> str:
        return "\n".join([header + " {", "entry:", *self._arrays, *self._code.lines, "}"])

    def _define(self, values: Sequence[SSAValue]) -> list[Value]:
        made = [Value(llvm_type(value.type), self._code.fresh()) for value in values]
        self._values.update(zip(values, made, strict=True))
        return made

    def _get(self, values: Sequence[SSAValue]) -> list[Value]:
        return [self._values[value] for value in values]

    def _block(self, block: Block) -> list[Value]:
        writers = {scf.IfOp: self._branch, scf.ForOp: self._counted, scf.WhileOp: self._repeat}
        for op in statements(block):
            write = writers[type(op)] if op.regions else self._statement
            self._values.update(zip(op.results, write(op, self._get(op.operands)), strict=True))
        return self._get(terminator(block).operands)

    def _unpacked(self, packed: Value, types: Sequence[Type]) -> list[Value]:
        if len(types) == 1:
            return [packed]
        return [self._code.let(t, f"extractvalue {packed}, {i}") for i, t in enumerate(types)]

    def _array(self, size: int, alignment: int, space: str = "") -> str:
        name = self._code.fresh()
        self._arrays.append(f"  {name} = alloca [{size} x i8], align {alignment}{space}")
        return name

    def _plain(self, op: Operation, x: list[Value], t: Type) -> Value:
        if type(op) is arith.ConstantOp:
            real = at.float_value(op.results[0])
            return constant(t, at.integer_value(op.results[0]) or 0 if real is None else real)
        if type(op) is llvm.GEPOp:
            stride = ty.size_of(op.properties["elem_type"])
            return self._code.let(t, f"getelementptr [{stride} x i8], {x[0]}, {x[1]}")
        if type(op) is llvm.LoadOp:
            return self._code.let(t, f"load {t}, {x[0]}, align {at.get_number(op, 'alignment')}")
        raise InternalError(f"{op.name} from {at.location_of(op)} was not lowered")

    def _branch(self, op: Operation, x: list[Value]) -> list[Value]:
        code = self._code
        *labels, end = (code.fresh() for _ in range(3))
        weights = f", !prof {LIKELY}" if symbols.LIKELY in op.attributes else ""
        code.do(f"br {x[0]}, label {labels[0]}, label {labels[1]}{weights}")
        incoming = []
        for label, block in zip(labels, blocks(op), strict=True):
            code.start(label)
            incoming.append([f"[{value.text}, {code.block}]" for value in self._block(block)])
            code.do(f"br label {end}")
        code.start(end)
        types = map(llvm_type, op.result_types)
        return [code.let(t, f"phi {t} {a}, {b}") for t, a, b in zip(types, *incoming, strict=True)]

    def _loop(
        self,
        carried: Sequence[SSAValue],
        initial: list[Value],
        test: Callable[[], Value],
        turn: Callable[[], list[Value]],
        hints: str,
    ) -> None:
        code = self._code
        origin, (head, inside, end) = code.block, (code.fresh() for _ in range(3))
        code.do(f"br label {head}")
        code.start(head)
        phis, place = self._define(carried), len(code.lines)
        code.do("")
        code.do(f"br {test()}, label {inside}, label {end}")
        code.start(inside)
        following = turn()
        code.lines[place] = "\n".join(
            f"  {phi.text} = phi {phi.type} [{first.text}, {origin}], [{later.text}, {code.block}]"
            for phi, first, later in zip(phis, initial, following, strict=True)
        )
        code.do(f"br label {head}{hints}")
        code.start(end)

    def _loop_hints(self, loop: Operation) -> str:
        """The metadata of the branch that starts the next turn."""
        return ""

    def _counted(self, op: Operation, x: list[Value]) -> list[Value]:
        code, arguments = self._code, body(op).args

        def turn() -> list[Value]:
            following = self._block(body(op))
            return [code.binary("add nsw", self._values[arguments[0]], x[2]), *following]

        self._loop(
            arguments,
            [x[0], *x[3:]],
            lambda: code.binary("icmp slt", self._values[arguments[0]], x[1]),
            turn,
            self._loop_hints(op),
        )
        return self._get(arguments[1:])

    def _repeat(self, op: Operation, x: list[Value]) -> list[Value]:
        before, after = blocks(op)

        def test() -> Value:
            condition, *forwarded = self._block(before)
            self._values.update(zip(after.args, forwarded, strict=True))
            return condition

        self._loop(before.args, x, test, lambda: self._block(after), self._loop_hints(op))
        return self._get(after.args)
