"""Ask isl about conditions: emptiness, projection, and the range of a variable."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import isfinite

import islpy as isl

from polylift.polyhedral.optimiser.terms import (
    ALWAYS,
    Condition,
    Conjunction,
    Term,
    greatest,
    least,
    pick,
    simplified,
    term,
    variables_of,
)

_PARAMETER, _INPUT, _DIVISION = isl.dim_type.param, isl.dim_type.in_, isl.dim_type.div
_BEYOND = 1 << 61  # any index, and differences of two still fit
_remembered = lru_cache(maxsize=8192)


def text_of(condition: Condition) -> str:
    pieces = (" and ".join(f"{each} >= 0" for each in piece) or "true" for piece in condition)
    return " or ".join(f"({piece})" for piece in pieces) or "false"


def as_set(condition: Condition, dimensions: Sequence[str] = (), name: str = "") -> isl.Set:
    """All other variables are its parameters."""
    return _parsed(condition, tuple(dimensions), name)


@_remembered
def _parsed(condition: Condition, dimensions: tuple[str, ...], name: str) -> isl.Set:
    names = variables_of(each for piece in condition for each in piece)
    parameters = ", ".join(each for each in names if each not in dimensions)
    return isl.Set(
        f"[{parameters}] -> {{ {name}[{', '.join(dimensions)}] : {text_of(condition)} }}"
    )


def as_term(affine: isl.Aff, dimensions: Sequence[str] = ()) -> Term:
    """The value of an affine function, rounded down."""
    denominator = affine.get_denominator_val()
    whole = affine.scale_val(denominator)
    total = term(int(whole.get_constant_val().to_python()))
    for kind in (_PARAMETER, _INPUT, _DIVISION):
        for i in range(whole.dim(kind)):
            if not (factor := int(whole.get_coefficient_val(kind, i).to_python())):
                continue
            if kind == _DIVISION:
                total += as_term(whole.get_div(i), dimensions) * factor
            else:
                name = dimensions[i] if kind == _INPUT else whole.get_dim_name(kind, i)
                total += term(str(name)) * factor
    return total // int(denominator.to_python())


def as_condition(found: isl.Set, dimensions: Sequence[str] = ()) -> Condition:
    pieces = []
    for basic in found.compute_divs().get_basic_sets():
        piece: list[Term] = []
        for constraint in basic.get_constraints():
            side = as_term(constraint.get_aff(), dimensions)
            piece += [side, -side] if constraint.is_equality() else [side]
        pieces.append(tuple(piece))
    return simplified(pieces)


@_remembered
def is_empty(condition: Condition) -> bool:
    return bool(as_set(condition).is_empty())


def _within(found: isl.Set, known: Conjunction) -> isl.Set:
    context = as_set((known,)).params()
    return found.intersect(context).coalesce().gist(context)


@_remembered
def project(condition: Condition, hidden: tuple[str, ...], known: Conjunction = ()) -> Condition:
    """When some values of the hidden variables meet the condition, given what is known."""
    return as_condition(_within(as_set(condition, hidden).params(), known))


@_remembered
def shadow(condition: Condition, hidden: tuple[str, ...], known: Conjunction = ()) -> Condition:
    """Like `project`, but without floors, and so it may hold for more."""
    found = as_set(condition, hidden).params().remove_divs()
    return as_condition(_within(found, known).remove_divs())


@dataclass(frozen=True)
class Range:
    """Covers the values that a variable has under a condition."""

    first: Term
    last: Term
    needs: Condition  # without this, it has none
    known: Conjunction  # what is then true of every value from first to last

    @property
    def count(self) -> Term:
        return greatest(self.last - self.first + 1, 0)


def range_of(
    variable: str, condition: Condition, hidden: Iterable[str], known: Conjunction = ()
) -> Range:
    pieces = shadow(condition, tuple(hidden), known)
    if not pieces:
        return Range(term(0), term(-1), (), ())
    ends = [_ends(variable, piece) for piece in pieces]
    if len(ends) == 1:
        first, last, others = ends[0]
        return Range(first, last, (others,), pieces[0])
    tests = [least(last - first, *others) for first, last, others in ends]
    first = least(*(pick(t, end[0], _BEYOND) for t, end in zip(tests, ends, strict=True)))
    last = greatest(*(pick(t, end[1], -_BEYOND) for t, end in zip(tests, ends, strict=True)))
    shared = (each for each in pieces[0] if all(each in piece for piece in pieces))
    return Range(first, last, ALWAYS, tuple(each for each in shared if each.step(variable)))


def _ends(variable: str, piece: Conjunction) -> tuple[Term, Term, Conjunction]:
    lowers, uppers, others = [], [], []
    for each in piece:
        factor = each.step(variable) or 0
        rest = each - term(variable) * factor
        if factor > 0:
            lowers.append((-rest).divided_up(factor))
        elif factor < 0:
            uppers.append(rest // -factor)
        else:
            others.append(each)
    return greatest(*lowers), least(*uppers), tuple(others)


def fixed_box(
    variable: str, condition: Condition, hidden: Iterable[str]
) -> tuple[Term, int] | None:
    """A first value and a constant count that cover the variable's, if there are such."""
    pieces = shadow(condition, tuple(hidden))
    values, boxes = as_set(pieces, [variable]), []
    for first in dict.fromkeys(
        term(variable) - c for p in pieces for c in p if c.step(variable) == 1
    ):
        low, high = extremes(values, term(variable) - first, [variable])
        if isfinite(high - low):
            boxes.append((first + int(low), int(high - low) + 1))
    return min(boxes, key=lambda box: box[1], default=None)


@_remembered
def _affine(text: str) -> isl.Aff:
    return isl.Aff(text)


def extremes(points: isl.Set, value: Term, dimensions: Sequence[str]) -> tuple[float, float]:
    """The least and greatest value over all points and parameters; they may be infinite."""
    if not value.factors:
        return value.constant, value.constant
    names = dict.fromkeys([*points.get_var_names(_PARAMETER), *value.variables])
    parameters = ", ".join(str(each) for each in names if each not in dimensions)
    objective = _affine(f"[{parameters}] -> {{ [{', '.join(dimensions)}] -> [({value})] }}")
    points = points.align_params(objective.get_domain_space())
    low, high = points.min_val(objective), points.max_val(objective)
    return (
        low.to_python() if low.is_int() else float("-inf"),
        high.to_python() if high.is_int() else float("inf"),
    )


def parse_term(text: str, names: Mapping[str, str]) -> Term:
    """An expression in isl's syntax. `names` has each of its variables, and its new name."""
    affine = isl.PwAff(f"[{', '.join(names)}] -> {{ [({text})] }}").as_aff()
    return as_term(affine).substitute({old: term(new) for old, new in names.items()})
