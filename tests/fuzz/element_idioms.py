"""More idioms, as in idioms.py: what a thread does with its own pixels, fields and bins."""

from dataclasses import replace

from expressions import BLOCK, THREAD, N
from integers import Integer, anything, binary, cast, number

ON_ELEMENTS = ("pixels", "conversion", "fields", "sides", "bins", "updates", "steps", "table")
ON_ELEMENTS += ("pieces",)
# A device's conversion saturates, and the twin must spell that out.
PRELUDE = """\
template <class T> __device__ T converted(float x) {
#ifdef TWIN
  if (T(-1) > 0) return x >= 0x1p32f ? ~0u : x > 0 ? (unsigned)x : 0;
  return x >= 0x1p31f ? 0x7fffffff : x >= -0x1p31f ? (int)x : x < 0 ? ~0x7fffffff : 0;
#else
  return (T)x;
#endif
}
"""
_NARROW = ("unsigned char",) * 4 + ("signed char", "short", "unsigned short")
# Parts of `zeros` that nothing else uses: the type, the first element, and how many.
_BINS = (
    ("unsigned", 2048, 1100),
    ("float", 6144, 1040),
    ("unsigned long long", 1600, 440),
    ("double", 3600, 480),
)


class ElementIdioms:
    """A part of `Kernel`."""

    def sample(self):
        type, place = self.pick(*_NARROW), self.pick("g", "g + 1", "g + few", "g * 3 + 2", "gx * 2")
        return anything(f"((const {type} *){self.pick('b', 'b', 'order')})[{place}]", type)

    def pixel(self, depth):
        """Its range is often near the limits of 16 bits."""
        if not depth or self.chance(0.1):
            return self.sample()
        x, kind = self.pixel(depth - 1), self.random.randrange(10)
        limit = number(self.pick(2, 3, 9, 77, 127, 128, 129, 255, 256, 257, 32767, -1, -128, -300))
        y = self.pixel(depth - 1) if self.chance(0.5) else limit
        if kind == 0:
            return binary(x, ">>", self.pick(1, 4, 8, 15))
        if kind == 1 and x.type == "int" and x.low > -(2**31):
            return Integer(f"abs({x})", "int", 0, max(-x.low, x.high))
        if kind == 2:
            return cast(x, self.pick(*_NARROW, "unsigned"))
        if kind == 3:
            test = f"{x} {self.pick('<', '>=', '==')} {self.pick(y, cast(y, 'unsigned'))}"
            x, y = cast(x, "int"), cast(self.pick(y, limit), "int")
            return Integer(f"({test} ? {y} : {x})", "int", min(x.low, y.low), max(x.high, y.high))
        return binary(x, self.pick("+", "+", "-", "-", "*", "*", "&", "|", "^", "min", "max"), y)

    def pixels(self, scope):
        array = self.pick("bytes", "out", "out")
        return [f"{array}[{self.own(scope, array)}] = {self.pixel(3)};", f"w += {self.pixel(3)};"]

    def real(self, depth):
        """It may be huge or a NaN. Factors are powers of two, so contraction changes nothing."""
        if not depth:
            return self.pick(*[f"(float){self.sample()}"] * 4, "(float)g", "x[g]", "(x[g] / x[gx])")
        x, limit = self.real(depth - 1), self.pick("0.f", "255.f", "-3.f", "0.5f", "1e9f", "-4e9f")
        order = self.pick("<", ">", "<=", ">=")
        return self.pick(
            f"({x} * {self.pick('0.25f', '-1.f', '0x1p15f', '0x1p23f')})",
            f"({x} {self.pick('+', '-')} {self.pick(limit, self.real(0))})",
            f"{self.pick('fminf', 'fmaxf')}({x}, {limit})",
            f"fminf(fmaxf({x}, {self.pick('0.f', '-9.f')}), 255.f)",
            f"[](float r) {{ return r {order} {limit} ? {limit} : r; }}({x})",
            f"[](float r) {{ return r {order} {limit} ? r : {limit}; }}({x})",
            f"{self.pick('sqrtf', 'fabsf', 'floorf', 'rintf')}({x})",
        )

    def conversion(self, _scope):
        types = ("int", "unsigned", "unsigned char", "short")
        return [f"w = w * 3 + converted<{self.pick(*types)}>({self.real(k)});" for k in (1, 2, 3)]

    def fields(self, scope):
        """A short loop over the elements that a thread owns."""
        array, k = self.pick("out", "bytes", "wide"), self.fresh("k")
        (slots, layout), width = self.layouts[array], self.pick(2, 3, 4, 5, 7)
        inner = self.inner(scope, BLOCK, k, slots - 1)
        own = f"{array}[{layout.format(k=k)}]"
        source = self.pick(
            f"a[g * {width} + {k}]",
            f"((const unsigned char *)b)[g * {width} + {k}]",
            f"alias[{self.layouts['out'][1].format(k=f'(({k} + 1) % 2)')}]",
            f"{array}[{layout.format(k=f'({slots - 1} - {k})')}]",
            f"(g + {k}) / (few + 1) % n",
        )
        test = self.pick("", "", f"if ({k} != 1) ", f"if ({self.condition(inner, THREAD)}) ")
        return [
            f"for (int {k} = 0; {k} < {self.pick(slots, slots, slots - 1)}; {k}++) {{",
            f"  {test}{own} {self.pick('=', '+=')} {source} * 3u + {k};",
            *self.maybe_block(inner, 0.15),
            "}",
        ]

    def sides(self, scope):
        """Both ways load from one place and end by storing to one, which may be the same."""
        array, level = self.pick("out", "out", "bytes"), self.level(scope)
        own, inner = f"{array}[{self.own(scope, array)}]", scope.inside(level)
        read = self.pick(
            own, f"alias[{self.own(scope, 'out')}]", f"a[{self.index(scope, THREAD, N)}]"
        )

        def side():
            before = self.maybe_block(replace(inner, depth=inner.depth + 1), 0.4)
            before += [f"  {own} += 1u;"] * self.chance(0.2)
            return [*before, f"  {own} = {read} * {self.pick('1u', '3u', 'w')} + 2;"]

        return [f"if ({self.condition(scope, level)}) {{", *side(), "} else {", *side(), "}"]

    def updates(self, scope):
        """Only some turns of a loop change a thread's elements."""
        k, array = self.fresh("k"), self.pick("out", "out", "wide", "bytes")
        inner = self.inner(scope, BLOCK, k, 11)
        first, second = (f"{array}[{self.own(scope, array)}]" for _ in "12")
        term = self.pick(f"a[g + {k}]", f"alias[{self.own(scope, 'out')}]", k)
        changes = [f"{first} += {term} + 1u;", f"{second} = {second} * 3u + {k};", f"w += {first};"]
        return [
            f"for (int {k} = 0; {k} < {self.pick('few * 2', 'few + 7', 12)}; {k}++) {{",
            f"  if ({self.pick(self.condition(inner, THREAD), f'b[g + {k}] > 300')}) {{",
            *(f"    {line}" for line in self.random.sample(changes, self.pick(1, 2, 3))),
            self.pick("  }", "  }", f"  }} else {self.pick('v++;', *changes)}"),
            *self.maybe_block(inner, 0.15),
            "}",
        ]

    def steps(self, _scope):
        """Strides and divisors that are known only at run time."""
        step = self.pick("few", "(few - 1)", "(few % 2 + 1)", "(g / 64 % 3)")
        place = self.pick("g", "gx", "(g + 2)", "(long)g", "(g % n)", "min((int)g, n)")
        array = self.pick("a", "((const short *)b)", "((const unsigned char *)a)")
        top = self.pick(
            "g", "g * 0x3fffffffffull", "(0xffffffffffffull - g)", "wide[OWN]", "-1l * g"
        )
        top = top.replace("OWN", self.layouts["wide"][1].format(k=0))
        bottom = self.pick(
            "(long)n", "(g + 1l)", "(size_t)huge", "((size_t)n << 38)", "(-1l - few)"
        )
        return [
            f"v += {array}[(int)({place} * {step}) + 1100];",
            f"w += {top} {self.pick('/', '%')} {bottom};",
        ]

    def bins(self, scope):
        """Atomic sums at places that follow each other. The floats are whole numbers."""
        type, first, count = self.pick(*_BINS)
        places = (
            "g + few",
            "gx",
            "gx + 3",
            "g % n",
            "(g + n - 1) % n",
            "1030 - g",
            "g * 2",
            "g / 3",
        )
        place = self.pick(*places)
        place = place if count > 1030 and place != "g * 2" else f"({place}) % {count}"
        test = f"if ({self.pick(self.bound(scope), self.condition(scope, THREAD))}) "
        adding = f"atomicAdd(({type} *)zeros + {first} + ({place}), ({type})(b[g] % 3));"
        return [test * self.chance(0.5) + adding]

    def table(self, scope):
        """A local array with subscripts known only at run time. Rows of a block share loads."""
        name, k, size = self.fresh("table"), self.fresh("k"), self.pick(3, 8, 16, 21, 48, 64)
        type = self.pick(*["unsigned"] * 4, "size_t", "unsigned short", "unsigned char", "uint2")
        level = self.pick(BLOCK, BLOCK, BLOCK, THREAD)
        inner = self.inner(scope, level, k, 39)
        stop = self.pick(24, "few * 7", self.index(scope, level, 41))

        def field():
            return self.pick(".x", ".y") * (type == "uint2")

        def element():
            places = (k, f"{k} + few", f"{k} + gy", f"{k} + gx", f"b[gx + {k}]", f"b[gy + {k}]")
            place = self.pick(*places, "v", self.index(inner, THREAD, size))
            return f"{name}[(unsigned)({place}) % {size}]{field()}"

        def change():
            term = self.pick(f"a[gx + {k} * 8]", f"a[gx + {k}] * b[gy + {k}]", f"a[g + {k}]", "gy")
            test = f"if ({self.condition(inner, THREAD)}) " * self.chance(0.3)
            return test + self.pick(
                f"{element()} {self.pick('=', '+=', '^=')} {term};",
                f"{element()} = {element()} * 3u + {term};",
                f"w = w * 3 + {element()} + {term};",
            )

        first = self.pick("0", "i", "a[gx + i]", "g + i", "gy * i")
        first = f"make_uint2({first}, i)" if type == "uint2" else first
        return [
            f"{{ {type} {name}[{size}];",
            f"for (int i = 0; i < {size}; i++) {name}[i] = {first};",
            f"for (int {k} = 0; {k} < {stop}; {k}++) {{",
            *(f"  {change()}" for _ in range(self.pick(1, 2, 3))),
            *self.maybe_block(inner, 0.15),
            "}",
            f"for (int i = 0; i < {size}; i++) v = v * 3 + {name}[i]{field()}; }}",
        ]

    def dealt_layout(self):
        """Runs of threads go to places far apart. No launch has more than 1024 threads."""
        run, span = self.pick(2, 4, 8, 16, 32), self.pick(32, 64, 256)
        place = self.pick(
            f"g / {run} * ({run} + few % 3) + g % {run}",
            f"g / {span} * {span} + g % {run} * {span // run} + g % {span} / {run}",
            f"(g ^ g / {run} % {run}) + few",
            f"(g + 3) / {run} * {2 * run} + (g + 3) % {run}",
        )
        return 2, f"{place} + 4096 * {{k}}"

    def part(self, depth):
        """A function of the thread's index that is below 1024."""
        if not depth:
            return self.pick("g", "g", "gx", "threadIdx.x", "(size_t)gx", "((g + 5) & 1023)")
        x, y, k = self.part(depth - 1), self.part(depth - 1), self.pick(2, 4, 4, 8, 8, 16, 24, 32)
        return self.pick(
            f"({x} / {k})",
            f"({x} % {k})",
            f"({x} / {k} % 16 * {self.pick(k, k + 1, 33, f'(few % 8 + {k})')} + {x} % {k})",
            f"({x} % {k} * {1024 // k} + {x} / {k} % {1024 // k})",
            f"({x} {self.pick('^', '&', '|')} {self.pick(y, k - 1, k + 2, 1023 - k)})",
            f"(1023 - {x})",
            f"(a[{x} / {k}] / 2 + {y} % {k})",
            f"(int)({x} / {k} * 0.75f)",
        )

    def pieces(self, scope):
        types = ("int", "int", "short", "unsigned char", "size_t")
        lines = [
            f"w = w * 3 + ((const {self.pick(*types)} *)b)[{self.part(depth)} + {self.part(1)}];"
            for depth in (1, 2)
        ]
        lines += [f"v += b[{self.part(depth)} + few];" for depth in (1, 2, 3)]
        return lines + [f"{array}[{self.own(scope, array)}] = w;" for array in ("out", "bytes")]
