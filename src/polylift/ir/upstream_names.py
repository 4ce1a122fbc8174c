"""The words of upstream MLIR that polylift both reads and writes."""

from __future__ import annotations

from polylift.ir.attributes import FLOAT_PREDICATES, INTEGER_PREDICATES


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


GPU_VALUES = {
    "gpu.thread_id": "thread",
    "gpu.block_id": "block",
    "gpu.block_dim": "block_size",
    "gpu.grid_dim": "grid_size",
}
LINKAGES = _words(
    "private internal linkonce weak common extern_weak linkonce_odr weak_odr external"
)
ORDERINGS = _words("not_atomic unordered monotonic - acquire release acq_rel seq_cst")
REDUCTIONS = _words(
    "addf addi andi assign maximumf maxnumf maxs maxu minimumf minnumf mins minu mulf muli ori xori"
)
# Each word stands at its number in generic syntax.
ENUMS: dict[str, tuple[str, ...]] = {
    "arith.cmpi.predicate": INTEGER_PREDICATES,
    "arith.cmpf.predicate": FLOAT_PREDICATES,
    **dict.fromkeys(("ordering", "success_ordering", "failure_ordering"), ORDERINGS),
    "kind": REDUCTIONS,
    "bin_op": _words(
        "xchg add sub _and nand _or _xor max min umax umin fadd fsub fmax fmin uinc_wrap udec_wrap"
        " usub_cond usub_sat fmaximum fminimum"
    ),
}
