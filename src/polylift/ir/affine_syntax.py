"""MLIR's custom syntax for the affine ops, with the operands' names inside maps and sets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineSymExpr,
)

from polylift.ir import attributes as at
from polylift.ir.structure import body
from polylift.ir.upstream_names import REDUCTIONS

if TYPE_CHECKING:
    from polylift.ir.text import ReadablePrinter

_KEYWORDS = frozenset({"mod", "floordiv", "ceildiv", "symbol"})
Names = Sequence[str]


def spell(e: AffineExpr, dims: Names, symbols: Names, nested: bool = False) -> str:
    if isinstance(e, AffineDimExpr):
        return dims[e.position]
    if isinstance(e, AffineSymExpr):
        return symbols[e.position]
    if not isinstance(e, AffineBinaryOpExpr):
        return str(e)
    factor = e.rhs.value if isinstance(e.rhs, AffineConstantExpr) else None
    if e.kind is AffineBinaryOpKind.Add:
        right = spell(e.rhs, dims, symbols)
        joint = f"- {right[1:]}" if right.startswith("-") else f"+ {right}"
        text = f"{spell(e.lhs, dims, symbols)} {joint}"
    else:
        left = spell(e.lhs, dims, symbols, nested=True)
        if e.kind is AffineBinaryOpKind.Mul and factor is not None and factor < 0:
            text = f"-{left}" if factor == -1 else f"-{left} * {-factor}"
        else:
            text = f"{left} {e.kind.get_token()} {spell(e.rhs, dims, symbols, nested=True)}"
    return f"({text})" if nested else text


def _inline(p: ReadablePrinter, shape: Any, operands: Sequence[SSAValue]) -> list[str]:
    names = [p.name(value) for value in operands]
    symbols = [f"symbol({name})" for name in names[shape.num_dims :]]
    return [spell(result, names, symbols) for result in shape.results]


def _applied(
    p: ReadablePrinter,
    kind: str,
    shape: Any,
    operands: Sequence[SSAValue],
    inner: Callable[..., str],
) -> str:
    names, local = [p.name(value) for value in operands], list[str]()
    for name in names:
        usable = name[1:].isidentifier() and name[1:] not in (*_KEYWORDS, *local)
        local.append(name[1:] if usable and not _is_type(name[1:]) else f"_{len(local)}")

    def lists(words: Names) -> str:
        dims, symbols = ", ".join(words[: shape.num_dims]), ", ".join(words[shape.num_dims :])
        return f"({dims})[{symbols}]" if symbols else f"({dims})"

    text = inner(local[: shape.num_dims], local[shape.num_dims :])
    return f"affine_{kind}<{lists(local)} {text}>{lists(names)}"


def _is_type(word: str) -> bool:
    """MLIR's lexer takes `i1` for a type."""
    return word.lstrip("su")[:1] == "i" and word.lstrip("su")[1:].isdigit()


def _map(p: ReadablePrinter, shape: Any, operands: Sequence[SSAValue]) -> str:
    def results(dims: Names, symbols: Names) -> str:
        return f"-> ({', '.join(spell(e, dims, symbols) for e in shape.results)})"

    return _applied(p, "map", shape, operands, results)


def _bound(p: ReadablePrinter, shape: Any, operands: Sequence[SSAValue], word: str) -> str:
    first, *others = shape.results
    if others:
        return f"{word} {_map(p, shape, operands)}"
    if isinstance(first, AffineSymExpr) and len(operands) == 1:
        return p.name(operands[0])
    return str(first) if isinstance(first, AffineConstantExpr) else _map(p, shape, operands)


def _data(op: Operation, key: str) -> Any:
    found: Any = op.properties[key]
    return found.data


def _bounds(op: Operation, stem: str) -> list[tuple[Any, Sequence[SSAValue]]]:
    lower, upper = _data(op, f"lower{stem}Map"), _data(op, f"upper{stem}Map")
    middle = lower.num_dims + lower.num_symbols
    end = middle + upper.num_dims + upper.num_symbols
    return [(lower, op.operands[:middle]), (upper, op.operands[middle:end])]


def _regions(p: ReadablePrinter, op: Operation) -> None:
    if op.results:
        p.print_string(f" -> ({', '.join(p.type_text(t) for t in op.result_types)})")
    for word, region in zip((" ", " else "), op.regions, strict=False):
        if region.first_block is not None:
            p.print_string(word)
            p.print_region(region, False, print_block_terminators=bool(op.results))
    p.print_op_attributes(op.attributes)


def _for(p: ReadablePrinter, op: Operation) -> None:
    (lower, upper), (index, *carried) = _bounds(op, "Bound"), body(op).args
    p.print_string(f" {p.name(index)} = {_bound(p, *lower, 'max')} to {_bound(p, *upper, 'min')}")
    if (step := at.get_number(op, "step")) != 1:
        p.print_string(f" step {step}")
    if carried:
        pairs = zip(carried, op.operands[-len(carried) :], strict=True)
        p.print_string(f" iter_args({', '.join(f'{p.name(x)} = {p.name(y)}' for x, y in pairs)})")
    _regions(p, op)


def _parallel(p: ReadablePrinter, op: Operation) -> None:
    sides = []
    for side, word, bound in zip(("lower", "upper"), ("max", "min"), _bounds(op, "Bounds")):  # noqa: B905
        results, counts = iter(_inline(p, *bound)), op.properties[f"{side}BoundsGroups"]
        groups = [[next(results) for _ in range(n)] for n in counts.get_values()]  # type: ignore[attr-defined]
        sides.append(", ".join(f"{word}({', '.join(g)})" if g[1:] else g[0] for g in groups))
    indices = ", ".join(p.name(index) for index in body(op).args)
    p.print_string(f" ({indices}) = ({sides[0]}) to ({sides[1]})")
    if set(steps := at.get_numbers(op, "steps")) - {1}:
        p.print_string(f" step ({', '.join(map(str, steps))})")
    if op.results:
        kinds = (f'"{REDUCTIONS[kind]}"' for kind in at.get_numbers(op, "reductions"))
        p.print_string(f" reduce ({', '.join(kinds)})")
    _regions(p, op)


def _if(p: ReadablePrinter, op: Operation) -> None:
    condition = _data(op, "condition")

    def constraints(dims: Names, symbols: Names) -> str:
        parts = (
            f"{spell(each.lhs, dims, symbols)} {each.kind.value} {spell(each.rhs, dims, symbols)}"
            for each in condition.constraints
        )
        return f": ({', '.join(parts)})"

    p.print_string(" " + _applied(p, "set", condition, op.operands, constraints))
    _regions(p, op)


def _access(p: ReadablePrinter, op: Operation) -> None:
    stored = [] if op.results else [op.operands[0]]
    array, *operands = op.operands[len(stored) :]
    subscripts = ", ".join(_inline(p, _data(op, "map"), operands))
    p.print_string(f" {', '.join(p.name(value) for value in (*stored, array))}[{subscripts}]")
    p.print_op_attributes(op.attributes)
    p.print_string(f" : {p.type_text(array.type)}")


def _apply(p: ReadablePrinter, op: Operation) -> None:
    p.print_string(" " + _map(p, _data(op, "map"), op.operands))


def _yield(p: ReadablePrinter, op: Operation) -> None:
    if op.operands:
        types = ", ".join(p.type_text(t) for t in op.operand_types)
        p.print_string(f" {', '.join(p.name(value) for value in op.operands)} : {types}")


SYNTAX: dict[str, Callable[[ReadablePrinter, Operation], None]] = {
    "affine.for": _for,
    "affine.parallel": _parallel,
    "affine.if": _if,
    "affine.yield": _yield,
    **dict.fromkeys(("affine.load", "affine.store"), _access),
    **dict.fromkeys(("affine.apply", "affine.min", "affine.max"), _apply),
}
