"""Keep LLVM from seeing a shift's amount or a divisor for which it defines no result.

    shl %x, %k     ->    shl %x, (%k < 32 ? %k : hidden(%k))

A device's shifts clamp and its divisions do not trap, but LLVM would fold them to poison, and
delete a branch that leads to a zero divisor. A shift's result is hidden likewise, since LLVM holds
that `1 << k` is never 0. Safe constants still fold. The import takes `hidden` for its operand,
which leaves nothing of the choice.
"""

from __future__ import annotations

import re

_DEVICE = re.compile(r'target triple = "(nvptx|spir)')
_OPERATION = re.compile(
    r"(?m)^  (?P<result>%\S+) = (?P<start>(?P<opcode>shl|[al]shr|[su]div|[su]rem)"
    r"(?: nuw| nsw| exact)* (?P<type>(?:<(?P<lanes>\d+) x )?i(?P<bits>\d+)>?) [^,\n]+, )"
    r"(?P<operand>%[-\w.$]+|-?\d+)(?P<metadata>,.*|)$"
)
_SHIFTS = ("shl", "ashr", "lshr")


def with_risky_operands_hidden(ir_text: str) -> str:
    if not (device := _DEVICE.search(ir_text)):
        return ir_text
    declarations: dict[str, str] = {}

    def guarded(found: re.Match[str]) -> str:
        result, start, opcode, t, lanes, bits, operand, metadata = found.groups()
        is_shift = opcode in _SHIFTS
        if is_shift and device[1] == "spir":  # clang has wrapped the amount
            return found[0]
        if operand[0] != "%" and (0 <= int(operand) < int(bits) if is_shift else int(operand) > 0):
            return found[0]
        hidden = f"@llvm.polylift.hidden.{f'v{lanes}' if lanes else ''}i{bits}("
        declarations[hidden] = f"declare {t} {hidden}{t}) speculatable nounwind willreturn readnone"
        name = f"%risky.{len(ir_text)}.{found.start()}"  # some modules are cleaned twice
        test = "ult" if is_shift else "sgt" if opcode[0] == "s" else "ne"
        limit, flag = bits if is_shift else "0", "i1"
        if lanes:
            limit, flag = f"splat (i{bits} {limit})", f"<{lanes} x i1>"

        def hide(value: str, chosen: str, spare: str) -> list[str]:
            return [
                f"{spare} = call {t} {hidden}{t} {value})",
                f"{chosen} = select {flag} {name}.safe, {t} {value}, {t} {spare}{metadata}",
            ]

        lines = [f"{name}.safe = icmp {test} {t} {operand}, {limit}"]
        lines += hide(operand, name, f"{name}.a")
        if opcode in ("shl", "lshr"):
            lines += [f"{name}.raw = {start}{name}{metadata}"]
            lines += hide(f"{name}.raw", result, f"{name}.b")
        else:
            lines += [f"{result} = {start}{name}{metadata}"]
        return "\n".join(f"  {line}" for line in lines)

    text = _OPERATION.sub(guarded, ir_text)
    return "\n".join([text, *(line for name, line in declarations.items() if name not in ir_text)])
