"""C integer expressions that carry their range, so that none has undefined behaviour."""

from typing import NamedTuple

LIMITS = {
    "signed char": (-(2**7), 2**7 - 1),
    "unsigned char": (0, 2**8 - 1),
    "short": (-(2**15), 2**15 - 1),
    "unsigned short": (0, 2**16 - 1),
    "int": (-(2**31), 2**31 - 1),
    "unsigned": (0, 2**32 - 1),
    "long": (-(2**63), 2**63 - 1),
    "size_t": (0, 2**64 - 1),
}
TYPES = list(LIMITS)  # in the order of the usual arithmetic conversions


class Integer(NamedTuple):
    text: str
    type: str
    low: int
    high: int

    def __str__(self):
        return self.text

    def within(self, low, high):
        return low <= self.low and self.high <= high


def anything(text, type):
    return Integer(text, type, *LIMITS[type])


def number(value):
    return Integer(f"({value})" if value < 0 else str(value), "int", value, value)


def wrapped(text, type, low, high):
    exact = Integer(text, type, low, high)
    return exact if exact.within(*LIMITS[type]) else anything(text, type)


def cast(x, type):
    return x if x.type == type else wrapped(f"({type}){x}", type, x.low, x.high)


def binary(x, op, y):
    """`x op y`, changed as little as it takes to be defined."""
    y = number(y) if isinstance(y, int) else y
    type = max(x.type, y.type, "int", key=TYPES.index)
    a, b = cast(x, type), cast(y, type)
    text, signed = f"({x} {op} {y})", LIMITS[type][0] < 0
    if op in ("min", "max"):
        pick = min if op == "min" else max
        return Integer(f"{op}({a}, {b})", type, pick(a.low, b.low), pick(a.high, b.high))
    if op in "+-*":
        ends = [p + q if op == "+" else p - q if op == "-" else p * q for p in a[2:] for q in b[2:]]
        if signed and not Integer(text, type, min(ends), max(ends)).within(*LIMITS[type]):
            return binary(cast(x, TYPES[TYPES.index(type) + 1]), op, y)
        return wrapped(text, type, min(ends), max(ends))
    if op in "/%" and b.low <= 0:
        return binary(x, op, binary(binary(y, "&", 63), "+", 1))
    if op == "/":
        return Integer(text, type, min(a.low, 0), max(a.high, 0) // b.low)
    if op == "%":
        return Integer(text, type, 0 if a.low >= 0 else 1 - b.high, b.high - 1)
    if op == ">>":
        return Integer(text, type, a.low >> b.low, a.high >> b.low)  # by an `int` constant
    if op == "&" and b.low >= 0:
        return Integer(text, type, 0, b.high)
    if a.low >= 0 and b.low >= 0:
        return Integer(text, type, 0, (1 << max(a.high, b.high).bit_length()) - 1)
    return anything(text, type)
