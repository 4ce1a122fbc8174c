"""Random statements of any shape, for the kernels of generator.py. Each is a list of lines."""

from dataclasses import replace

from expressions import BLOCK, FEW, OUTPUTS, THREAD, WARP, N
from idioms import ANYWHERE, WITH_BARRIERS, WITH_LOCAL_INDEX
from integers import TYPES, Integer, binary, cast, number


class Statements:
    """A part of `Kernel`."""

    def block(self, scope, most=3):
        lines = []
        for _ in range(self.random.randint(1, most)):
            self.budget -= 1
            kinds = [self.assign, self.assign, self.store, self.store, self.atomic]
            if scope.depth < 4 and self.budget > 0:
                kinds += [self.branch, self.guard, self.loop, self.loop, self.skip] * 2
                kinds += [self.phase] * 6 * (self.barriers and scope.level == BLOCK)
            kinds += [self.call] * 8 * (self.calls and scope.depth < 3)
            kinds += [self.product] * (6 if self.regular else 1) * (scope.depth < 2)
            kinds += [self.jump] * 3 * (scope.depth > 0)
            kinds += [self.store_shared] * 6 * bool(scope.private)
            kinds += [self.warp] * 6 * (self.warps and scope.level <= WARP)
            if scope.depth < 2 and self.chance(0.15):
                kinds = self.idioms(scope)
            lines += self.statement(self.pick(*kinds), scope)
        return ["  " + line for line in lines]

    def statements(self, scope, budget):
        self.budget, lines = budget, []
        while self.budget > 0:
            lines += [line[2:] for line in self.block(scope, 1)]
        return lines

    def statement(self, kind, scope):
        """An omitted one is made all the same, so that the others stay as they were."""
        self.begun += 1
        number, place = self.begun, len(self.kept)
        self.kept.append(number)
        lines = kind(scope)
        if number in self.omitted:
            del self.kept[place:]
            return []
        return lines

    def idioms(self, scope):
        names = ANYWHERE + WITH_LOCAL_INDEX * self.cooperates
        if self.barriers and scope.level == BLOCK and not scope.private:
            names += WITH_BARRIERS[0 if self.has_tile else 2 :]
        return [getattr(self, name) for name in names]

    def level(self, scope):
        together = [scope.level] * 3 * (self.barriers or self.warps)
        return self.pick(BLOCK, THREAD, THREAD, WARP if self.warps else THREAD, *together)

    def assign(self, scope):
        if scope.level == BLOCK and self.chance(0.3):
            return [f"u = u * 3 + {self.value(scope, BLOCK, 1)};"]
        if self.array and self.chance(0.4):
            return [
                f"own[{self.index(scope, self.pick(BLOCK, THREAD), 6)}] += {self.value(scope)};"
            ]
        if self.chance(0.2):
            return [f"f += x[{self.index(scope, THREAD, N)}] * x[{self.index(scope, THREAD, N)}];"]
        value = self.value(scope, self.pick(BLOCK, THREAD, THREAD))
        return [
            f"{self.pick('v', 'w')} {self.pick('=', '+=', '+=', '^=')} {cast(value, 'unsigned')};"
        ]

    def store(self, scope):
        array = self.pick("out", *self.layouts)
        place = f"{array}[{self.own(scope, array)}]"
        if array not in OUTPUTS:
            return [f"{place} {self.pick('=', '+=')} x[{self.index(scope, THREAD, N)}];"]
        if self.chance(0.25):
            slots, layout = self.layouts[array]
            chosen = self.random.sample(range(slots), self.pick(2, slots))
            value = self.value(scope, depth=2)
            return [" ".join(f"{array}[{layout.format(k=k)}] = {value} ^ {k};" for k in chosen)]
        return [f"{place} {self.pick('=', '+=', '^=')} {cast(self.value(scope), 'unsigned')};"]

    def store_shared(self, scope):
        line = f"s[{scope.private}] {self.pick('=', '+=')} {self.value(scope)};"
        return self.jump(scope, line) if self.chance(0.3) else [line]

    def atomic(self, scope):
        kind = 0 if self.regular else self.random.randrange(5)
        name = ("Add", "Max", "Min", "Or", "Xor")[kind]
        i, value = self.index(scope, self.pick(BLOCK, THREAD), 256), self.value(scope, depth=1)
        target = f"zeros + {256 * kind} + {i}"
        if name == "Add":
            return [f"atomic{name}((unsigned *){target}, (unsigned){value});"]
        return [f"atomic{name}({target}, (int){value});"]

    def jump(self, scope, last_words=None):
        allowed = [pair for pair in scope.jumps if pair[0] >= scope.level]
        if not allowed:
            return self.assign(scope)
        level, jump = self.pick(*allowed)
        if not last_words and scope.depth < 4 and self.chance(0.2):
            way_out = self.block(replace(scope.inside(level), level=THREAD), 2)
            return [f"if ({self.condition(scope, level)}) {{", *way_out, f"  {jump};", "}"]
        words = last_words or self.pick("", *self.store(scope), *self.assign(scope.inside(level)))
        tests = (self.condition(scope, level) for _ in range(self.pick(1, 1, 2)))
        return [f"if ({self.pick(' || ', ' && ').join(tests)}) {{ {words} {jump}; }}"]

    def branch(self, scope):
        level = self.level(scope)
        inner = scope.inside(level)
        if self.chance(0.15):
            lines = [f"switch ({self.value(scope, level, 2)} & 3) {{"]
            inner = replace(inner, jumps=tuple(j for j in inner.jumps if j[1] != "break"))
            for label in ("case 0", "case 2", "default"):
                lines += [f"{label}: {{", *self.block(inner, 1), self.pick("}", "} break;")]
            return [*lines, "}"]
        lines = [f"if ({self.condition(scope, level)}) {{", *self.block(inner)]
        return (
            [*lines, "} else {", *self.block(inner, 2), "}"] if self.chance(0.4) else [*lines, "}"]
        )

    def guard(self, scope, most=3):
        """Within it a value has a small range, so other threads may overflow where these do not."""
        name, type = self.fresh("j"), self.pick("int", "int", "unsigned", *TYPES)
        value = cast(self.linear(scope, THREAD), type)
        low = self.pick(0, 0, 1, 5)
        bound, high = self.pick(("n", 999), ("n", 999), ("39", 38), ("32", 31), ("100", 99))
        test = f"{name} < {bound}" + (f" && {name} >= {low}" if value.low < low else "")
        inner = scope.inside(THREAD).knowing(THREAD, Integer(name, type, low, high))
        return [f"if ({type} {name} = {value}; {test}) {{", *self.block(inner, most), "}"]

    def loop(self, scope):
        level, k, type = self.level(scope), self.fresh("k"), self.pick("int", "int", "int", *TYPES)
        most = 40 if scope.depth < 2 else 6
        start = self.pick(number(0), number(0), self.index(scope, level, 4))
        stop = self.pick(number(self.pick(1, 2, 4, 6, most)), self.index(scope, level, most + 1))
        step = self.pick(1, 1, 1, 2, 3, "few + 1")
        start, stop = cast(start, type), cast(stop, type)
        jumps = tuple(pair for pair in scope.jumps if pair[1] not in ("break", "continue"))
        inner = replace(scope, jumps=jumps).inside(level, "break", "continue")
        inner = inner.knowing(inner.level, Integer(k, type, 0, max(start.high, stop.high) + 1))
        heads = [
            f"for ({type} {k} = {start}; {k} {test} {stop}; {k} += {step}) {{"
            for test in ("<", "<", "<", "<=")
        ]
        heads += [f"for ({type} {k} = {stop}; {k} > 0; {k} {by}) {{" for by in ("-= 1", ">>= 1")]
        heads += [f"for ({type} {k} = {stop}; {k}-- != 0;) {{"]
        heads += [f"for ({type} {k} = {stop}; {k} != 0; {k}--) {{"]
        heads += [f"for ({type} {k} = 0; {k} != {stop}; {k}++) {{"]
        if self.chance(0.12):
            # A jump into the middle makes a loop with two entries.
            label, test = self.fresh("middle"), self.condition(scope, level)
            first, second = self.block(inner, 1), self.block(inner, 2)
            head = f"{{ {type} {k} = {start}; if ({test}) goto {label}; do {{ {{"
            return [head, *first, f"}} {label}: {{", *second, f"}} }} while (++{k} < {stop}); }}"]
        if self.chance(0.7):
            return [self.pick(*heads), *self.block(inner), "}"]
        # An index or a pointer that moves along with the loop, and is still used after it.
        name, origin = self.fresh("j"), self.index(scope, THREAD, N // 2)
        by = self.pick(1, 4, 32, "few", "(v & 1)", k)
        declared, cursor = self.pick(
            (f"int {name} = {origin}", Integer(name, "int", 0, origin.high + 42 * 42)),
            (f"const int *{name} = a + {origin}", Integer(f"(*{name})", "int", 0, 999)),
        )
        body = self.block(inner.knowing(THREAD, cursor))
        return [
            f"{{ {declared};",
            self.pick(*heads),
            *body,
            f"{name} += {by}; }} w += {cursor}; }}",
        ]

    def product(self, scope):
        """A sum along rows or columns, kept in a register or in memory."""
        k, type = self.fresh("k"), self.pick("int", "int", "unsigned", "size_t")
        stop = self.pick(number(self.pick(3, 4, 8, 16, 21, 40)), self.index(scope, BLOCK, 41))
        counter = Integer(k, type, 0, stop.high)

        def element():
            other = self.pick(self.variable(scope, THREAD, 1023), self.linear(scope, THREAD))
            row, column = self.pick((other, counter), (counter, other))
            pitch = self.pick(1, 2, 4, 7, 8, 16, 24, 64, binary(FEW, "+", 2), binary(FEW, "+", 30))
            place = binary(binary(row, "*", pitch), "+", column)
            return place if place.within(0, N - 1) else counter

        array = self.pick("out", "wide", "y", "d")
        target = self.pick(f"{array}[{self.own(scope, array)}]", "v" if array in OUTPUTS else "f")
        term = f"x[{element()}] * x[{element()}]"
        if array in OUTPUTS:
            alias = f"alias[{self.own(scope, 'out')}]"
            term = f"(unsigned)a[{element()}] * {self.pick(f'b[{element()}]', alias)}"
        lines = [f"{target} = 0;"] * self.chance(0.3)
        test = f"if ({self.condition(scope.knowing(BLOCK, counter), THREAD)}) " * self.chance(0.2)
        return [*lines, f"for ({type} {k} = 0; {k} < {stop}; {k}++) {test}{target} += {term};"]

    def skip(self, scope):
        label = self.fresh("past")
        return ["{", *self.block(scope.inside(self.level(scope), f"goto {label}")), f"}} {label}:;"]

    def phase(self, scope):
        if scope.private:
            return self.store_shared(scope)
        if self.chance(0.15):
            return [
                f"u += __syncthreads_{self.pick('count', 'or')}({self.condition(scope, THREAD)});"
            ]
        place = self.pick("t", "t", "size - 1 - t", "(t + n) % size", "t ^ 1")
        inner = replace(scope.inside(BLOCK), jumps=scope.jumps[:1], private=place)
        reading = [f"v += s[{self.index(scope, THREAD, 256)}];"]
        return ["__syncthreads(); {", *self.block(inner), "} __syncthreads();", *reading]

    def warp(self, scope):
        value, test = cast(self.value(scope, depth=1), "unsigned"), self.condition(scope, THREAD)
        lane, width = self.index(scope, self.pick(BLOCK, THREAD), 32), self.pick(32, 32, 16, 4)
        by = self.pick(1, 2, 3, 16)
        return [
            self.pick(
                f"v += __shfl_sync(~0u, {value}, {lane}, {width});",
                f"w += __shfl_{self.pick('up', 'down')}_sync(~0u, {value}, {by}, {width});",
                f"v ^= __shfl_xor_sync(~0u, {value}, {by});",
                f"w += __{self.pick('ballot', 'any', 'all')}_sync(~0u, {test});",
                f"for (int i = 2; i <= {width}; i *= 2) for (int j = i / 2; j > 0; j /= 2)"
                " { unsigned r = __shfl_xor_sync(~0u, v, j);"
                " v = !(t & i) == !(t & j) ? min(v, r) : max(v, r); }",
                f"v += __match_any_sync(~0u, {value} & 3u);",
                f"if (unsigned some = __ballot_sync(~0u, {test}); some >> t % 32 & 1)"
                f" w += __shfl_sync(some, {value}, __ffs(some) - 1) + __ballot_sync(some, v & 1);",
            )
        ]
