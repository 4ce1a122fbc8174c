"""Random values, conditions and subscripts, for the kernels of generator.py."""

from dataclasses import dataclass, replace

from integers import TYPES, Integer, anything, binary, cast, number

BLOCK, WARP, THREAD = range(3)  # the largest group that agrees on a value or on a path
N = 8192
INPUTS = {
    "a": ("int", 0, 999),
    "b": ("int", -500, 499),
    "order": ("int", 0, N - 1),
    "((const unsigned char *)a)": ("unsigned char", 0, 255),
}
OUTPUTS = {"out": "int", "wide": "size_t", "bytes": "unsigned char"}
BIG = 2**31 - 40
FEW = Integer("few", "int", 0, 5)


@dataclass(frozen=True)
class Scope:
    names: tuple  # (level, Integer) pairs
    level: int = BLOCK
    depth: int = 0
    jumps: tuple = ()  # (level, statement) pairs: who may take each one
    private: str = ""  # the one shared element that a thread may touch, while all write theirs

    def knowing(self, level, value):
        others = tuple(pair for pair in self.names if pair[1].text != value.text)
        return replace(self, names=(*others, (level, value)))

    def inside(self, level, *jumps):
        level = max(level, self.level)
        known = self.jumps + tuple((level, jump) for jump in jumps)
        return replace(self, level=level, depth=self.depth + 1, jumps=tuple(known))


class Expressions:
    """A part of `Kernel`."""

    def chance(self, p):
        return self.random.random() < p

    def pick(self, *choices):
        return self.random.choice(choices)

    def fresh(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    def constant(self):
        return number(
            self.pick(0, 1, 1, 2, 3, 4, 5, 7, 8, 15, 16, 31, 32, 33, 64, 100, 200, -1, -9)
        )

    def variable(self, scope, level, high=2**64):
        known = [(own, v) for own, v in scope.names if own <= level and v.high <= high]
        weights = [1 + 2 * own + 3 * (v.text[0] in "jkt") for own, v in known]
        return self.random.choices(known, weights)[0][1]

    def linear(self, scope, level):
        value = self.variable(scope, level, high=N)
        for _ in range(self.pick(0, 1, 1, 2, 3)):
            other = self.pick(self.constant(), self.variable(scope, level, high=N))
            factor = self.pick(2, 3, 4, 8, 9, 16, -1, FEW)
            far = self.pick(Integer("big", "int", BIG, BIG), anything("huge", "unsigned"))
            there = binary(value, "+", far)
            value = self.pick(
                binary(value, self.pick("+", "+", "-"), other),
                binary(other, self.pick("+", "-"), value),
                binary(binary(value, "*", factor), "+", other),
                cast(value, self.pick(*TYPES)),
                binary(value, self.pick("/", "%", "&", "^", "|", "min", "max"), other),
                self.pick(there, binary(cast(there, self.pick(there.type, "long")), "-", far)),
            )
        return value

    def index(self, scope, level, size):
        value = self.linear(scope, level)
        if value.within(0, size - 1):
            return value
        modulus = Integer("n", "int", 1, 1000) if size >= 1000 else size
        choices = [
            binary(value, "&", (1 << size.bit_length() - 1) - 1),
            binary(value if value.low >= 0 else cast(value, "unsigned"), "%", modulus),
            binary(binary(value, "max", 0), "min", size - 1),
            cast(value, "unsigned char"),
            binary(value, "+", min(-value.low, size)),
        ]
        if size == N:
            choices.append(Integer(f"order[{choices[0]}]", "int", 0, N - 1))
        return self.pick(*(choice for choice in choices if choice.within(0, size - 1)))

    def load(self, scope, level):
        kind = self.pick("input", "input", "guarded", "fields", "own", "shared", "shared", "local")
        array = self.pick(*INPUTS)
        if kind == "guarded":
            i, (type, low, high) = self.linear(scope, level), INPUTS[array]
            test = self.pick(f"{i} >= 0 && {i} < n", f"(size_t){i} < {N}")
            return cast(Integer(f"({test} ? {array}[{i}] : 0)", "int", low, high), type)
        if kind == "fields":
            width = self.pick(2, 3, 4, 8)
            i = self.index(scope, level, N // 8)
            fields = self.random.sample(range(width), self.pick(2, width))
            terms = (f"a[{i} * {width} + {field}] * {field + 1}" for field in fields)
            return Integer(f"({' + '.join(terms)})", "int", 0, 36000)
        if kind == "own" and level == THREAD:
            array = self.pick(*OUTPUTS, "alias")
            place = self.own(scope, array.replace("alias", "out"))
            return cast(anything(f"({OUTPUTS.get(array, 'int')}){array}[{place}]", "size_t"), "int")
        if kind == "shared" and self.has_tile and not scope.private and self.chance(0.5):
            row, column = (self.index(scope, level, size) for size in (self.rows, self.pitch))
            return anything(f"(unsigned)tile[{row}][{column}]", "unsigned")
        if kind == "shared" and self.barriers and not scope.private:
            return anything(f"s[{self.index(scope, level, 256)}]", "unsigned")
        if kind == "local" and self.array and level == THREAD:
            return anything(f"own[{self.index(scope, self.pick(BLOCK, THREAD), 6)}]", "unsigned")
        return Integer(f"{array}[{self.index(scope, level, N)}]", *INPUTS[array])

    def value(self, scope, level=THREAD, depth=0):
        kind = self.random.randrange(10 if depth < 2 else 6)
        if kind < 6:
            return (self.variable, self.linear, self.load)[kind // 2](scope, level)
        x, y = (self.value(scope, level, depth + 1) for _ in "xy")
        if kind == 6:
            test = self.condition(scope, level)
            return anything(f"({test} ? {cast(x, 'unsigned')} : {cast(y, 'unsigned')})", "unsigned")
        if kind == 7:
            return binary(cast(x, self.pick(*TYPES)), ">>", self.pick(1, 3, 5))
        return binary(x, self.pick("+", "-", "*", "^", "&", "/", "%", "min", "max"), y)

    def condition(self, scope, level):
        order = self.pick("<", "<", ">=", ">", "<=", "==", "!=")
        kind = self.random.randrange(7)
        if kind == 0:
            x, y = self.condition(scope, level), self.condition(scope, self.pick(BLOCK, level))
            return self.pick(f"({x} && {y})", f"({y} && {x})", f"({x} || {y})", f"!({x} & {y})")
        if kind < 3:
            bits = f"{self.value(scope, level, 2)} & {self.pick(1, 3, 6)}"
            return f"(({bits}) {self.pick('==', '!=')} 0)"
        bound = self.pick(self.constant(), "n", self.linear(scope, self.pick(BLOCK, level)))
        return f"({self.linear(scope, level)} {order} {bound})"

    def bound(self, scope):
        places = [value for level, value in scope.names if level == THREAD and value.high < N]
        place = binary(self.pick(*places), "*", self.pick(1, 1, 1, 2, 3, -1))
        place = binary(place, self.pick("+", "-"), self.pick(0, 0, 1, 7, FEW))
        tests = ["< n"] * 4 + ["<= n - few", ">= few", "> 0", "!= 0", "== few", "< huge", "< 50"]
        return f"{cast(place, self.pick(place.type, place.type, *TYPES))} {self.pick(*tests)}"

    def layout(self):
        """The slots that a thread owns, and where slot k of thread g lies."""
        width = self.pick(2, 3, 4, 8)
        return self.pick(
            (8, "g + {k} * 1024"),
            (8, "{k} * total + g"),
            (width, f"g * {width} + {{k}}"),
            (width, f"(size_t)g * {width} + {{k}}"),
            (6, "g * (few + 6 > 8 ? 8 : few + 6) + {k}"),
            (4, "total - 1 - g + {k} * total"),
            (4, "g * (few % 2 + 1) + 2048 * {k}"),
            (4, "order[g * 4 + {k}]"),
            (2, "(g + n) % total + 1024 * {k}"),
            (2, "(g ^ 5) + 1024 * {k}"),
            (2, "g % 32 * 32 + g / 32 + 1024 * {k}"),
            (2, "gx * height + gy + total * {k}"),
        )

    def own(self, scope, array):
        slots, place = self.layouts[array]
        k = self.index(scope, self.pick(BLOCK, THREAD), slots) if self.chance(0.2) else None
        return place.format(k=k or self.random.randrange(slots))
