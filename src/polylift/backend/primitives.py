"""Lower math functions, atomics and operations across lanes."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from xdsl.dialects import arith, llvm
from xdsl.ir import Operation, SSAValue

from polylift.backend.llvm_text import Code, Type, Value, constant
from polylift.ir import attributes as at
from polylift.ir import types as ty
from polylift.ir.structure import made_by
from polylift.ir.target import CpuTarget

_PURE = "nounwind willreturn memory(none)"
_WITH_POISON_FLAG = ("llvm.ctlz", "llvm.cttz", "llvm.abs")
_OFTEN_IDLE = ("max", "min", "umax", "umin", "or", "and", "cas")
_REDUCTIONS = {"max": "smax", "min": "smin"}


def function(
    code: Code,
    name: str,
    x: Sequence[Value],
    t: Type,
    target: CpuTarget,
    has: Callable[[str], bool],
) -> Value:
    """`has` says whether the vector math library defines a symbol."""
    if name.startswith("llvm."):
        return intrinsic(code, name, x, t)
    reals = [value.type for value in x if value.type.scalar[0] != "i"]
    if reals[0].bits == 16:
        wide = [code.cast("fpext", v, v.type.of("float")) if v.type in reals else v for v in x]
        return code.cast("fptrunc", function(code, name, wide, t.of("float"), target, has), t)
    full = name + "f" * (reals[0].bits == 32)
    if not t.lanes:
        own = f"__polylift_{full}_v1"
        return code.call(own, t, x) if has(own) else code.call(full, t, x, _PURE)
    lanes = target.vector_bits // reals[0].bits
    if not has(own := f"__polylift_{full}_v{lanes}"):
        columns = ([code.extract(value, lane) for value in x] for lane in range(t.lanes))
        return code.assemble(
            [function(code, name, c, Type(t.scalar), target, has) for c in columns]
        )
    pieces = zip(*(code.split(value, lanes) for value in x), strict=True)
    return code.join([code.call(own, Type(t.scalar, lanes), piece) for piece in pieces], t.lanes)


def intrinsic(code: Code, name: str, x: Sequence[Value], t: Type) -> Value:
    flag = [constant(Type("i1"), 0)] if name in _WITH_POISON_FLAG else []
    return code.call(f"{name}.{t.suffix}", t, [*x, *flag])


def reduce(code: Code, kind: str, x: Value) -> Value:
    t, name = (
        Type(x.type.scalar),
        f"llvm.vector.reduce.{_REDUCTIONS.get(kind, kind)}.{x.type.suffix}",
    )
    if kind == "fadd":
        return code.call(name, t, [constant(t, -0.0), x], flags="reassoc")
    return code.call(name, t, [x])


def conceal(code: Code, x: Value, target: CpuTarget) -> Value:
    pieces = code.split(x, min(x.type.lanes, target.lanes))
    empty = 'asm "", "=x,0"'
    hidden = [code.let(p.type, f"call {p.type} {empty}({p}) {_PURE}") for p in pieces]
    return code.join(hidden, x.type.lanes)


def permute(code: Code, values: Value, sources: Value, target: CpuTarget) -> Value:
    """Of lanes of 32 bits. With constant sources, LLVM makes each form a fixed shuffle."""
    count = values.type.lanes
    lanes = min(count, target.lanes)
    if lanes < 8:
        return code.assemble([code.extract(values, code.extract(sources, i)) for i in range(count)])
    tables, results = code.split(values, lanes), []
    for picks in code.split(sources, lanes):
        if lanes == 16:
            name, reach = "llvm.x86.avx512.vpermi2var.d.512", 32
            pairs = zip(tables[::2], tables[1::2] or tables, strict=True)
            options = [code.call(name, picks.type, [x, picks, y]) for x, y in pairs]
        else:
            name, reach = "llvm.x86.avx2.permd", 8
            options = [code.call(name, picks.type, [table, picks]) for table in tables]
        while len(options) > 1:
            high = code.binary("icmp ne", code.binary("and", picks, reach), 0)
            pairs = zip(options[::2], options[1::2], strict=True)
            options, reach = [code.select(high, y, x) for x, y in pairs], 2 * reach
        results.append(options[0])
    return code.join(results, count)


def gather_parts(load: Operation, target: CpuTarget) -> tuple[SSAValue, SSAValue, int] | None:
    """The base, indices and scale of a masked load that suits AVX2's gather of eight.

    Left to itself, LLVM moves the widening of the indices out of loops, and gathers by fours.
    """
    step, t = made_by(load.operands[0], llvm.GEPOp), load.results[0].type
    if step is None or target.vector_bits != 256 or ty.lanes(t) % 8:
        return None
    base, wide = step.operands[0], made_by(step.operands[1], arith.ExtSIOp)
    scale = ty.size_of(step.properties["elem_type"])
    if (
        wide is None
        or wide.operands[0].type != ty.shaped_like(t, ty.I32)
        or ty.is_vector(base.type)
    ):
        return None
    fits = ty.bits(ty.element(t)) == 32 and scale in (1, 2, 4, 8)
    return (base, wide.operands[0], scale) if fits else None


def gather(code: Code, base: Value, index: Value, scale: int, mask: Value, t: Type) -> Value:
    words, eight = t.of("i32"), Type("i32", 8)
    pieces = zip(code.split(index, 8), code.split(code.cast("sext", mask, words), 8), strict=True)
    zeros, factor = Value(eight, "zeroinitializer"), constant(Type("i8"), scale)
    found = [
        code.call("llvm.x86.avx2.gather.d.d.256", eight, [zeros, base, places, active, factor])
        for places, active in pieces
    ]
    return code.cast("bitcast", code.join(found, t.lanes), t)


def atomic(code: Code, op: Operation, x: Sequence[Value]) -> Value:
    kind, t = at.get_text(op, "kind"), x[1].type
    if at.get_text(op, "scope") == "block" and kind in _UPDATES:
        old = code.let(t, f"load {t}, {x[0]}")
        code.do(f"store {_UPDATES[kind](code, old, x[1:])}, {x[0]}")
        return old
    ordering = at.get_text(op, "ordering")
    if ordering != "monotonic" or kind not in _OFTEN_IDLE:
        return locked(code, kind, x, ordering)
    # An update that would change nothing is only a read, and need not take the cache line.
    seen = code.let(t, f"load atomic {t}, {x[0]} monotonic, align {t.bits // 8}")
    idle = code.binary("icmp eq", _UPDATES[kind](code, seen, x[1:]), seen)
    origin, update, end = code.block, code.fresh(), code.fresh()
    code.do(f"br {idle}, label {end}, label {update}")
    code.start(update)
    old = locked(code, kind, x, ordering)
    code.do(f"br label {end}")
    code.start(end)
    return code.let(t, f"phi {t} [{seen.text}, {origin}], [{old.text}, {update}]")


def locked(code: Code, kind: str, x: Sequence[Value], ordering: str, scope: str = "") -> Value:
    t = x[1].type
    if kind != "cas":
        return code.let(t, f"atomicrmw {kind} {x[0]}, {x[1]} {scope} {ordering}")
    failure = {"release": "monotonic", "acq_rel": "acquire"}.get(ordering, ordering)
    exchange = f"cmpxchg {x[0]}, {x[2]}, {x[1]} {scope} {ordering} {failure}"
    pair = code.let(Type(f"{{{t}, i1}}"), exchange)
    return code.let(t, f"extractvalue {pair}, 0")


_Update = Callable[[Code, Value, Sequence[Value]], Value]


def _by_opcode(opcode: str) -> _Update:
    return lambda code, old, x: code.binary(opcode, old, x[0])


def _by_test(test: str) -> _Update:
    return lambda code, old, x: code.select(code.binary(f"icmp {test}", old, x[0]), old, x[0])


_UPDATES: dict[str, _Update] = {
    **{kind: _by_opcode(kind) for kind in ("add", "sub", "and", "or", "xor", "fadd", "fsub")},
    **{
        k: _by_test(t)
        for k, t in (("max", "sgt"), ("min", "slt"), ("umax", "ugt"), ("umin", "ult"))
    },
    "xchg": lambda _, __, x: x[0],
    "cas": lambda code, old, x: code.select(code.binary("icmp eq", old, x[1]), x[0], old),
}
