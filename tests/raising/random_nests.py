"""Random loop nests in C, on the border of what is affine. `n` and `m` are in [0, 9]."""

import random

_COUNTERS = ("int", "int", "int", "unsigned", "long", "unsigned long", "short")


class _Nest:
    def __init__(self, seed):
        self.random, self.names = random.Random(seed), iter("ijklpqrtuvwxyzh")

    def small(self, known):
        """Never negative, so that unsigned counters stay small."""
        pick, x, y = self.random.choice, *(self.random.choice(known) for _ in "xy")
        forms = [
            x,
            x,
            x,
            f"{x} + {pick('123')}",
            pick("0123"),
            f"{x} / 2",
            f"{x} % 3",
            f"{x} + {y}",
        ]
        low, gap = pick("012"), pick("012")
        forms += [
            f"({x} {pick(['>', '>='])} {int(low) + int(gap)} ? {x} - {gap} : {pick([low, '1'])})"
        ]
        forms += [f"({x} == 0 ? {pick(['0', y])} : {x} - 1)"]
        return f"({pick([*forms, f'({x} < {y} ? {x} : {y})', f'({x} > {y} ? {x} : {y})'])})"

    def condition(self, known, depth=0):
        pick = self.random.choice
        if depth < 2 and self.random.random() < 0.35:
            parts = (self.condition(known, depth + 1) for _ in "xy")
            return f"({pick([' && ', ' || ']).join(parts)})"
        relation = pick(["<", "<=", ">", "==", "!="])
        test = f"{self.small(known)} - {pick('0012')} {relation} {self.small(known)}"
        return pick([test, test, test, f"!({test})", f"b[{self.small(known)}] > 4"])

    def element(self, known):
        pick, x, y = self.random.choice, self.small(known), self.small(known)
        size = pick(["n", "m", "m", "16", "(m + 1)"])
        return pick([x, f"{x} * {size} + {y}", f"{x} * {size} + {y}", f"40 - {x}", "c++"])

    def loop(self, known, depth):
        pick, i = self.random.choice, next(self.names)
        kind, low, high, step = pick(_COUNTERS), self.small(known), self.small(known), pick("1112")
        forms = [
            f"{kind} {i} = {low}; {i} {pick(['<', '<='])} {high}; {i} += {step}",
            f"{kind} {i} = 0; {i} < {pick('nm')}; {i}++",
            f"{kind} {i} = 0; {i} != {high}; {i}++",
            f"{kind} {i} = {high}; {i}-- > 0;",
            f"int {i} = {high}; {i} >= (int){low}; {i} -= {step}",
            f"{kind} {i} = {low}; {i} < {high} && {i} < 7; {i}++",
        ]
        inside, shape = self.block([*known, i, i], depth + 1), self.random.random()
        if shape < 0.15:
            loop = f"do {{ {inside} }} while (({i} += {step}) < {high});"
            return f"{{ {kind} {i} = {low}; {loop} c0 = {i} & 3; }}"
        if shape < 0.4:
            leave = f"if ({i} {pick(['>', '>=', '=='])} {self.small(known)}) break;"
            inside += f" {leave} {pick(['', self.statement([*known, i], 4)])}"
        return f"for ({pick(forms)}) {{ {inside} }}"

    def block(self, known, depth):
        return " ".join(self.statement(known, depth) for _ in range(self.random.choice((1, 1, 2))))

    def statement(self, known, depth):
        chance = self.random.random()
        if depth < 3 and chance < 0.85 - 0.25 * depth:
            return self.loop(known, depth)
        if depth < 4 and chance > 0.75:
            otherwise = self.random.choice(["", f"else {{ {self.statement(known, 4)} }}"])
            return f"if ({self.condition(known)}) {{ {self.block(known, 4)} }} {otherwise}"
        target, source = self.element(known), self.element(known).replace("c++", "c0")
        read = f"{self.random.choice('ab')}[{source}]"
        return self.random.choice([f"a[{target}] += {read} + 1;"] * 3 + [f"s = s / 2 + {read};"])


def function(seed):
    code = _Nest(seed).block(["n", "m"], 0)
    start = "int c = 0, c0 = 3; double s = 0;"
    return (
        f"double f{seed}(int n, int m, double *a, double *b) {{ {start} {code} return s + c; }}\n"
    )
