"""Write a module's variables, and the records by which the runtime finds them and its kernels.

The layouts are those of runtime/abi.h.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from xdsl.ir import Operation

from polylift.backend.functions import DEVICE_PREFIX, Surroundings, linkage_of, prefix_of
from polylift.backend.initial_values import initial_value
from polylift.backend.llvm_text import global_name, quoted
from polylift.ir import attributes as at
from polylift.ir import symbols
from polylift.ir.structure import functions, parent

ABI_VERSION = 1
KERNEL = "{ptr, ptr, i32, i32, i32, i32, i64, i64, i64, ptr}"
VARIABLE = "{ptr, ptr, i64, ptr}"


def _struct(fields: Iterable[str]) -> str:
    return "{" + ", ".join(fields) + "}"


class Constants:
    """Private constants. Each method adds one, and returns a typed pointer to it."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def _add(self, t: str, value: str) -> str:
        self.lines.append(f"@record.{len(self.lines)} = private constant {t} {value}")
        return f"ptr @record.{len(self.lines) - 1}"

    def data(self, data: bytes, alignment: int = 0) -> str:
        """The bytes, and a zero after them."""
        aligned = f", align {alignment}" if alignment else ""
        return self._add(f"[{len(data) + 1} x i8]", "c" + quoted(data + b"\0") + aligned)

    def string(self, text: str) -> str:
        return self.data(text.encode(errors="surrogateescape"))

    def array(self, t: str, items: Sequence[str]) -> str:
        return self._add(f"[{len(items)} x {t}]", f"[{', '.join(f'{t} {item}' for item in items)}]")

    def records(self, t: str, items: Sequence[Sequence[str]]) -> str:
        return self.array(t, [_struct(fields) for fields in items])


def constructor(function: str, records: Sequence[str], attributes: str) -> list[str]:
    """Passes each record to the runtime's `function`, before the host half's constructors run."""
    return [
        f"declare void @{function}(ptr)",
        f"define internal void @record.register() {attributes} {{",
        *(f"  call void @{function}({record})" for record in records),
        "  ret void",
        "}",
        # llvmlite would put llvm.global_ctors in .ctors, which lld does not run.
        '@record.start = internal constant ptr @record.register, section ".init_array.101"',
        '@llvm.used = appending global [1 x ptr] [ptr @record.start], section "llvm.metadata"',
    ]


def write_variable(variable: Operation, around: Surroundings) -> list[str]:
    name, space = prefix_of(variable) + symbols.name_of(variable), at.get_text(variable, "space")
    linkage = linkage_of(at.get_text(variable, "linkage"))
    local = "thread_local" if space == "shared" else ""
    start = (
        f"{global_name(name)} = {linkage} {local} {'constant' if space == 'literal' else 'global'}"
    )
    redirect = f"{global_name(name + '.redirect')} = {linkage} global ptr"
    if linkage == "external":
        return [f"{start} i8", redirect]

    def pointer(target: str) -> str:
        symbol = prefix_of(variable) + target
        defined = (*around.variables, *map(symbols.name_of, functions(parent(variable))))
        if target not in defined:
            around.declarations.setdefault(symbol, f"declare void {global_name(symbol)}()")
        return global_name(symbol)

    t, value = initial_value(variable, around.variables, pointer)
    alignment = max(
        at.get_number(variable, "alignment"), 64 * (at.get_number(variable, "size") >= 64)
    )
    lines = [f"{start} {t} {value}, align {alignment}"]
    return [*lines, f"{redirect} {global_name(name)}"] if space == "managed" else lines


def write_records(module: Operation, module_id: str, around: Surroundings) -> list[str]:
    if symbols.HOST in module.attributes:
        return []
    constants = Constants()
    string, array = constants.string, constants.array
    kernels = []
    for kernel in symbols.kernels(module):
        name, sizes = symbols.name_of(kernel), at.get_numbers(kernel, symbols.PARAMETER_SIZES)
        masks = (
            sum(1 << i for i in at.get_numbers(kernel, k))
            for k in (symbols.EXCLUSIVE, symbols.CHECKED)
        )
        counts = (
            len(sizes),
            at.get_number(kernel, symbols.MAX_THREADS),
            at.get_number(kernel, symbols.SHARED_BYTES),
            int(symbols.ORDERED in kernel.attributes),
        )
        fields = [string(name), f"ptr {global_name(DEVICE_PREFIX + name)}"]
        fields += [f"i32 {count}" for count in counts]
        fields += [f"i64 {n}" for n in (*masks, at.get_number(kernel, symbols.THREAD_CYCLES))]
        kernels.append(_struct([*fields, array("i32", list(map(str, sizes)))]))
    variables = []
    for name, variable in around.variables.items():
        space, symbol = at.get_text(variable, "space"), DEVICE_PREFIX + name
        if (
            space in ("global", "constant", "managed")
            and at.get_text(variable, "linkage") != "external"
        ):
            redirect = global_name(symbol + ".redirect") if space == "managed" else "null"
            size = at.get_number(variable, "size")
            variables.append(
                _struct(
                    [string(name), f"ptr {global_name(symbol)}", f"i64 {size}", f"ptr {redirect}"]
                )
            )
    fields = [f"i32 {n}" for n in (ABI_VERSION, len(kernels), len(variables), 0)]
    fields += [string(module_id), string(",".join(around.target.enabled))]
    fields += [array(KERNEL, kernels), array(VARIABLE, variables)]
    exported = global_name("__polylift_module_" + module_id)
    record = "{i32, i32, i32, i32, ptr, ptr, ptr, ptr}"
    # The constructor runs before the processor has been checked: only baseline instructions.
    processor = "x86-64" if around.target.is_x86 else "generic"
    baseline = f'"target-cpu"="{processor}" "target-features"=""'
    return [
        *constants.lines,
        f"@record.module = private constant {record} {_struct(fields)}",
        f"{exported} = weak alias {record}, ptr @record.module",
        *constructor("__polylift_rt_register_module", ["ptr @record.module"], baseline),
    ]
