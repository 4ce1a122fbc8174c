"""Addresses, loads, stores, atomics and fences.

An address in shared memory is a small number, as on a GPU: `resolve_spaces` turns it into a pointer
once control flow shows what it derives from. In the other spaces an address is a flat pointer.
"""

from __future__ import annotations

from collections.abc import Callable

from xdsl.ir import Attribute, SSAValue

from polylift.frontend.ptx.floats import known_format
from polylift.frontend.ptx.rounding import Rounded, widened
from polylift.frontend.ptx.step import U32, U64, Meaning, Step, Type, UnsupportedError
from polylift.frontend.ptx.terms import Term, packed, pointer_from
from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Values

SHARED = ("shared", "shared::cta", "shared::cluster")
_SPACES = (*SHARED, "global", "local", "const", "param", "param::entry")
SCOPES = {"cta": "block", "cluster": "block", "gpu": "device", "gl": "device", "sys": "system"}
_ORDERINGS = {"relaxed": "monotonic", **{name: name for name in ("acquire", "release", "acq_rel")}}
HINTS = r"L[12]::\w+|ca|cg|cs|lu|wb|wt|nc|weak"
_VECTORS = ("v2", "v4", "v8")
_UPDATES = {
    **{name: name for name in ("add", "and", "or", "xor", "cas", "min", "max")},
    "exch": "xchg",
    "inc": "uinc_wrap",
    "dec": "udec_wrap",
}
_WIDEST_ACCESS = 128  # bits that a GPU moves at once


def address(step: Step, position: int, space: str) -> SSAValue:
    if space in SHARED:
        return _shared_pointer(step, step.evaluate(step.bracketed(position), U32))
    return pointer_from(step.b, step.evaluate(step.bracketed(position), U64).value)


def _shared_pointer(step: Step, number: Term) -> SSAValue:
    return step.b.function_value(symbols.FROM_SHARED, [number.to(32).value], ty.PTR)


def _convert_address(step: Step) -> None:
    b, x, leaves_generic = step.b, step.read(1), step.take("to")
    if step.require(*_SPACES) not in SHARED:
        step.give(x)
    elif leaves_generic:
        step.give(Term(b, b.function_value(symbols.TO_SHARED, [pointer_from(b, x.value)], ty.I32)))
    else:
        step.give(Term(b, _shared_pointer(step, x)))


def _test_space(step: Step) -> None:
    b, space = step.b, step.require(*_SPACES).partition(":")[0]
    pointer = pointer_from(b, step.read(1, U64).value)
    step.give(Term(b, b.function_value(symbols.IN_SPACE + space, [pointer], ty.I1)))


def atomic_properties(step: Step, ordering: str, scope: str) -> dict[str, Attribute]:
    among = {"among": at.text(scope)} if step.statement.for_gpu else {}
    return {"ordering": at.text(ordering), **among}


def _stated_ordering(step: Step) -> dict[str, Attribute]:
    ordering = _ORDERINGS.get(step.take(*_ORDERINGS), "monotonic")
    return atomic_properties(step, ordering, SCOPES.get(step.take(*SCOPES), "device"))


class _Access:
    """The modifiers of a load or a store. Another thread may be watching one that is `seen`."""

    def __init__(self, step: Step, values: int) -> None:
        self.space = step.take(*_SPACES)
        self.registers = step.vector(values, int(step.take(*_VECTORS)[1:] or 1))
        self.size = ty.size_of(step.type.held_as)
        self.bits = 8 * self.size * len(self.registers)
        ordered = any(word in _ORDERINGS for word in step.modifiers)
        # These loads bypass a GPU's first cache, so programs poll with them.
        polls = step.opcode == "ld" and bool(step.take("cg", "cv"))
        polls |= step.opcode == "ld" and step.statement.rereads and "nc" not in step.modifiers
        self.seen = bool(step.take("volatile", "mmio")) or ordered or polls
        # Programs count on a flag and the value beside it to arrive together.
        self.is_whole = self.seen and self.bits <= _WIDEST_ACCESS
        widest = self.is_whole and self.bits == _WIDEST_ACCESS
        self.properties = _stated_ordering(step) if ordered or widest else {}
        self.fence = None
        if widest and step.statement.for_gpu:
            # Other GPUs have no atomic access so wide, but move a volatile one at once.
            self.fence, self.properties = self.properties["among"] if ordered else None, {}
        step.ignore(HINTS)

    def alignment(self, position: int) -> int:
        return self.bits // 8 if position == 0 else self.size


def _load(step: Step) -> None:
    b, t, access = step.b, step.type, _Access(step, 0)
    place = address(step, 1, access.space)

    def element(position: int, held_as: Attribute) -> Term:
        start = b.offset(place, position * access.size)
        if access.seen:
            return Term(b, b.apply(ops.VolatileLoad, [start], held_as, access.properties))
        return Term(b, b.load(start, held_as, access.alignment(position)))

    if access.is_whole:
        values = element(0, ty.integer(access.bits)).fields(8 * access.size)
    else:
        values = [element(position, t.held_as) for position in range(len(access.registers))]
    if access.fence:
        b.op(ops.Fence, (), (), {"scope": access.fence})
    for register, value in zip(access.registers, values, strict=True):
        step.assign(register, value.pattern(t.signed))


def _store(step: Step) -> None:
    b, access = step.b, _Access(step, 1)
    place = address(step, 0, access.space)
    values = [step.evaluate(register, step.type) for register in access.registers]
    if access.fence:
        b.op(ops.Fence, (), (), {"scope": access.fence})
    for position, value in enumerate([packed(values)] if access.is_whole else values):
        start = b.offset(place, position * access.size)
        if access.seen:
            b.op(ops.VolatileStore, [value.value, start], (), access.properties)
        else:
            b.store(value.value, start, access.alignment(position))


def atomic(kind: str, place: SSAValue, properties: dict[str, Attribute], *values: Term) -> Term:
    b, operands = values[0].b, [place, *(value.value for value in values)]
    return Term(
        b, b.apply(ops.Atomic, operands, operands[1].type, {"kind": at.text(kind), **properties})
    )


def _by_swapping(
    place: SSAValue, properties: dict[str, Attribute], model: Term, update: Callable[[Term], Term]
) -> Term:
    b = model.b

    def attempt(expected: SSAValue) -> Values:
        found = atomic("cas", place, properties, update(Term(b, expected)), Term(b, expected))
        return [b.compare("ne", found.value, expected), found.value]

    relaxed = {**properties, "ordering": at.text("monotonic")}
    first = b.apply(ops.VolatileLoad, [place], model.value.type, relaxed)
    return Term(b, b.while_loop([first], attempt, lambda found: [found])[0])


def _update_short_floats(t: Type, name: str, old: Term, operand: Term) -> Term:
    form = known_format(t)
    combine = {"add": Term.__add__, "min": Term.at_most, "max": Term.at_least}[name]
    lanes = zip(*([widened(x, form) for x in v.fields(16)] for v in (old, operand)), strict=True)
    return packed([Rounded.exactly(combine(x, y)).to(form, "rn") for x, y in lanes])


def _update(step: Step) -> None:
    """Each element of a vector is updated by itself."""
    t, gives = step.type, step.opcode == "atom"
    name = step.require(*(("add", "min", "max") if t.is_float else _UPDATES))
    if t.bits > 64 or (t.is_float and t.bits > 16 and name != "add"):
        raise UnsupportedError
    place, properties = address(step, gives, step.take(*_SPACES)), _stated_ordering(step)
    step.ignore("|".join((HINTS, "noftz", *_VECTORS)))
    kind = "u" * (name in ("min", "max") and not t.signed) + _UPDATES[name]

    def element(position: int, operand: Term) -> Term:
        start = step.b.offset(place, position * operand.bits // 8)
        if t.is_float and t.bits == 16:
            return _by_swapping(
                start, properties, operand, lambda old: _update_short_floats(t, name, old, operand)
            )
        values = [step.read(gives + 2), operand] if name == "cas" else [operand]
        return atomic("fadd" if t.is_float else kind, start, properties, *values)

    olds = [element(i, step.evaluate(x, t)) for i, x in enumerate(step.elements(gives + 1))]
    for register, old in zip(step.elements(0) if gives else (), olds, strict=False):
        step.assign(register, old)


def _fence(step: Step) -> None:
    if step.take("proxy", "mbarrier_init"):
        # These order the ways in which a GPU reaches memory, and here there is only one.
        step.modifiers.clear()
        return
    step.take("sc", *_ORDERINGS)
    step.b.op(ops.Fence, (), (), {"scope": at.text(SCOPES[step.require(*SCOPES)])})


def only_hints(step: Step) -> None:
    step.modifiers.clear()


def _make_policy(step: Step) -> None:
    only_hints(step)
    step.give(step.constant(0, U64))


MEANINGS: dict[str, Meaning] = {
    "cvta": _convert_address,
    "isspacep": _test_space,
    **dict.fromkeys(("ld", "ldu"), _load),
    "st": _store,
    **dict.fromkeys(("atom", "red"), _update),
    **dict.fromkeys(("fence", "membar"), _fence),
    **dict.fromkeys(("prefetch", "prefetchu", "applypriority", "discard"), only_hints),
    "createpolicy": _make_policy,
}
