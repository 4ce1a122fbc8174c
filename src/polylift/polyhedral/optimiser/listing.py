"""Show a routine's loops as C, with each statement as a call on its source's counters."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from polylift.polyhedral.optimiser import code
from polylift.polyhedral.optimiser import expressions as ex
from polylift.polyhedral.optimiser.code import Code
from polylift.polyhedral.optimiser.terms import Call, Condition, Term


def listing(statements: Sequence[Code]) -> str:
    return "\n".join(_lines(statements))


def _term(value: Term) -> str:
    return value.text(_call)


def _call(call: Call) -> str:
    if call.name == "pick":  # it only skips the turns of a statement that has no instances
        return _term(call.operands[1])
    shown = [_term(each) for each in call.operands]
    if call.name == "product":
        return " * ".join(f"({each})" for each in shown)
    return f"{'floord' if call.name == 'floor' else call.name}({', '.join(shown)})"


def _condition(condition: Condition) -> str:
    return " || ".join(" && ".join(_constraints(piece)) for piece in condition)


def _constraints(piece: Sequence[Term]) -> Iterator[str]:
    for i, each in enumerate(piece):
        if -each not in piece[:i]:
            above = Term({atom: k for atom, k in each.factors.items() if k > 0})
            sides = (
                (above, above - each)
                if above.factors
                else (-each + each.constant, Term(None, each.constant))
            )
            sign = "==" if -each in piece else ">=" if above.factors else "<="
            yield f"{_term(sides[0])} {sign} {_term(sides[1])}"


def _nested(head: str, statements: Sequence[Code], note: str = "") -> Iterator[str]:
    inner = list(_lines(statements))
    braces = sum(not line.startswith((" ", "}", "//")) for line in inner) != 1
    if inner:
        yield head + " {" * braces + f"  // {note}" * bool(note)
        yield from (f"  {line}" for line in inner)
        yield from ["}"] * braces


def _lines(statements: Sequence[Code]) -> Iterator[str]:
    for each in statements:
        match each:
            case code.Assign(tests=tests, source=source) if source:
                own = tests[: len(tests) - len(source.tests)]
                guards = (
                    f"if ({_condition(t.condition)}) " for t in own if isinstance(t, ex.Holds)
                )
                counters = ", ".join(map(_term, source.loop_values))
                yield f"{''.join(guards)}{source.name}({counters});"
            case code.For(name, first, last, step, inside, note):
                advance = "++" if step == Term(None, 1) else f" += {_term(step)}"
                test = f"< {_term(last + 1)}" if last.constant < 0 else f"<= {_term(last)}"
                yield from _nested(
                    f"for ({name} = {_term(first)}; {name} {test}; {name}{advance})", inside, note
                )
            case code.If(ex.Holds(condition=condition), then, otherwise):
                if otherwise or not isinstance(then[-1], code.For | code.Explained):
                    yield from _nested(f"if ({_condition(condition)})", then)
                    yield from _nested("else", otherwise)
                else:  # without the test, the loops inside are empty
                    yield from _lines(then)
            case code.Let(name, value):
                yield f"{name} = {_term(value)};"
            case code.Note(text):
                yield f"// {text}"
            case code.Explained(shown=shown):
                yield from _lines(shown)
