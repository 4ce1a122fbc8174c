"""Element types and arithmetic for random loop nests, free of undefined behaviour.

Every `int` expression carries a bound on its magnitude, and turns unsigned before it could
overflow. A real's bound is only nominal: it keeps most results finite, since a NaN hides faults.
"""

from dataclasses import dataclass

LARGEST_INT = 1 << 30
LARGEST_TERM = 256
MOST_STATEMENTS = 8_000_000  # so many of the largest terms still fit in an int


@dataclass(frozen=True)
class Kind:
    name: str  # as in loop_harness.h
    c: str
    promoted: str
    bound: float

    @property
    def is_real(self):
        return self.promoted in ("float", "double")


DOUBLE = Kind("DOUBLE", "double", "double", 1)
FLOAT = Kind("FLOAT", "float", "float", 1)
UNSIGNED = Kind("UNSIGNED", "unsigned", "unsigned", 1 << 32)
SMALL = Kind("SMALL", "int", "int", 16)  # always from -16 to 15
SUM = Kind("SUM", "int", "int", 1 << 31)  # grows by at most LARGEST_TERM a statement
SHORT = Kind("SHORT", "short", "int", 1 << 15)
SIGNED_CHAR = Kind("SIGNED_CHAR", "signed char", "int", 128)
UNSIGNED_CHAR = Kind("UNSIGNED_CHAR", "unsigned char", "int", 255)
INTEGERS = (UNSIGNED, SMALL, SUM, SHORT, SIGNED_CHAR, UNSIGNED_CHAR)


@dataclass(frozen=True)
class Value:
    text: str
    type: str
    bound: float

    def __str__(self):
        return self.text

    @property
    def is_real(self):
        return self.type in ("float", "double")


@dataclass(frozen=True)
class Place:
    """A scalar or an array element."""

    text: str
    kind: Kind

    def __str__(self):
        return self.text


def real(number, kind):
    return Value(f"{number:#.3g}{'f' * (kind is FLOAT)}", kind.promoted, abs(number))


def constant(rng, kind):
    if kind.is_real:
        return real(rng.choice([0.1, 0.3, 0.5, 0.7, 0.9, -0.6]), kind)
    number = rng.randint(1, 9)
    return Value(str(number), "int", number)


def read(place, kind):
    """What `place` holds, as an operand on the way to a `kind`."""
    value = Value(place.text, place.kind.promoted, place.kind.bound)
    if place.kind is SUM:
        value = Value(f"({place} % 16)", "int", 15)
    if kind.is_real and not value.is_real:
        return Value(f"({value} * {real(1 / value.bound, kind)})", kind.promoted, 1)
    if value.is_real and not kind.is_real:
        return Value(f"(fabs({value}) < 2 ? (int)({value} * 8) : 1)", "int", 16)
    return value


def _common_type(a, b):
    return max(a.type, b.type, key=["int", "unsigned", "float", "double"].index)


def choose(condition, a, b):
    return Value(f"({condition} ? {a} : {b})", _common_type(a, b), max(a.bound, b.bound))


def combine(operator, a, b):
    """Both operands are reals, or both are integers."""
    common = _common_type(a, b)
    if operator in ("min", "max"):
        return choose(f"{a} {'<' if operator == 'min' else '>'} {b}", a, b)
    if operator in ("/", "%"):
        divisor = f"({b} * {b} + 1)" if a.is_real else f"({b} | 1)"
        return Value(f"({a} {operator} {divisor})", common, a.bound)
    if operator == "*":
        bound = a.bound * b.bound
    elif operator in ("+", "-"):
        bound = a.bound + b.bound
    else:
        bound = 2 * max(a.bound, b.bound) + 1
    if common == "unsigned":
        return Value(f"({a} {operator} {b})", common, UNSIGNED.bound)
    if common == "int" and bound > LARGEST_INT:
        return Value(f"((unsigned){a} {operator} {b})", "unsigned", UNSIGNED.bound)
    return Value(f"({a} {operator} {b})", common, bound)


def binary(rng, a, b):
    if a.is_real:
        return combine(rng.choice([*"+++--***/", "min", "max"]), a, b)
    if rng.random() < 0.06:
        quotient = Value(f"{a} {rng.choice('/%')} {b}", _common_type(a, b), a.bound)
        return choose(f"{b} != 0", quotient, a)
    return combine(rng.choice([*"+++--***/%^&|", "min", "max"]), a, b)


def unary(rng, a):
    if a.is_real:
        f = "f" * (a.type == "float")
        forms = [f"(- {a})", f"fabs{f}({a})", f"sqrt{f}(fabs{f}({a}))", f"({a} / 3)"]
    else:
        forms = [f"(- {a})", f"({a} >> 2)", f"({a} / 3)", f"({a} % 7)"]
    return Value(rng.choice(forms), a.type, max(a.bound, 1))


def _at_most(value, bound):
    if value.type == "int" and value.bound <= bound:
        return value
    return Value(f"((int)({value} % {bound}))", "int", bound - 1)


def _storable(value, kind):
    if kind.is_real and value.bound > 1:
        return combine("*", real(1 / value.bound, kind), value)
    limits = {SMALL: 15, SUM: 1 << 20}
    return _at_most(value, limits[kind]) if kind in limits else value


def bare(value):
    """Without the outer parentheses: a text that opens with one is enclosed by it."""
    return value.text[1:-1] if value.text.startswith("(") else value.text


def assign(place, value):
    return f"{place} = {bare(_storable(value, place.kind))};"


def reduction_operator(rng, kind):
    if kind.is_real:
        return rng.choice([*"++++++--", "min", "max"])
    if kind is SMALL:
        return rng.choice(["^", "min", "max"])
    return rng.choice([*"+++++-", "min", "max", *("" if kind is SUM else "^^|")])


def accumulate(rng, place, operator, value):
    """One of the ways in which people write `place = place operator value`."""
    kind = place.kind
    if operator in ("min", "max"):
        value, sign = _storable(value, kind), "<" if operator == "min" else ">"
        forms = [
            f"{place} = {value} {sign} {place} ? {value} : {place};",
            f"{place} = {place} {sign} {value} ? {place} : {value};",
            f"if ({value} {sign} {place}) {place} = {value};",
        ]
        if kind.is_real:  # never zero, since fmin may return either of two zeros
            f = "f" * (kind is FLOAT)
            forms.append(f"{place} = f{operator}{f}({place}, fabs{f}({value}) + 0.01{f});")
        return rng.choice(forms)
    if kind is SUM:
        value = _at_most(value, LARGEST_TERM)
    elif kind is SMALL:
        value = _storable(value, kind)
    if rng.random() < 0.75:
        return f"{place} {operator}= {bare(value)};"
    return f"{place} = {place} {operator} {value};"
