"""Statements in the shapes that the speed passes look for, with random sizes and random parts.

Each is whole in itself: it brings the barriers that it needs, so any can be left out.
"""

from dataclasses import replace
from math import prod

from element_idioms import ON_ELEMENTS
from expressions import BLOCK, THREAD, N
from integers import Integer, anything, cast

# The first two need a tile.
WITH_BARRIERS = ("tile_walk", "refill", "butterfly", "tree", "carried", "histogram")
WITH_LOCAL_INDEX = ("multiples", "few_threads", "turns")
ANYWHERE = ("window", "register_tile", "row_walks", "records", "flag", "near", "sort", "ticket")
ANYWHERE += ON_ELEMENTS
IDIOMS = (*WITH_BARRIERS, *WITH_LOCAL_INDEX, *ANYWHERE, "components")
ELEMENTS = {"out": "int", "y": "float", "d": "double", "wide": "size_t", "bytes": "unsigned char"}


class Idioms:
    """A part of `Kernel`."""

    def inner(self, scope, level, name, high, type="int"):
        """The scope of a loop's body, from which only `return` may jump."""
        loop = replace(scope, jumps=scope.jumps[:1]).inside(level)
        return loop.knowing(loop.level, Integer(name, type, 0, high))

    def maybe_block(self, scope, p=0.4):
        return self.block(scope, 1) if self.chance(p) and scope.depth < 4 else []

    # A tile in shared memory, of `rows` by `pitch`.

    def choose_tile(self):
        x, y, _ = block = self.shapes[0][1]
        halo = self.pick(0, 1, 2, 3)
        self.rows, self.pitch = self.pick(
            (prod(block), self.pick(2, 3, 4, 8, 9)),
            (y + halo, x + halo),
            (x, self.pick(4, 8, 16, 17)),
            (self.pick(16, 19, 32), self.pick(4, 16, 21, 32, 33)),
        )
        self.pitch = min(self.pitch, 4096 // self.rows)
        type = self.pick(*["unsigned"] * 5, "size_t", "size_t", "unsigned short", "unsigned char")
        return f"__shared__ {type} tile[{self.rows}][{self.pitch}];"

    def fill_tile(self, scope):
        """One thread writes each element."""
        r, c, rows, pitch = self.fresh("k"), self.fresh("k"), self.rows, self.pitch
        type = self.pick("int", "int", "unsigned")
        inner = replace(scope, private="t").knowing(THREAD, Integer(r, type, 0, rows - 1))
        inner = inner.knowing(THREAD, Integer(c, type, 0, pitch - 1))
        place = f"({r} * {pitch} + {c} + blockIdx.x * 40)"
        value = self.pick(f"a[{place}]", f"(int){place} < n ? a[{place}] : 5", self.value(inner))
        store = f"{self.pick('', '', 'w += ')}tile[{r}][{c}] = {value};"
        columns = f"for ({type} {c} = 0; {c} < {pitch}; {c}++) {store}"
        flat = f"for ({type} i = t; i < {rows * pitch}; i += size)"
        ways = [
            [f"{flat} {{ {type} {r} = i / {pitch}, {c} = i % {pitch}; {store} }}"],
            [f"for ({type} {r} = t; {r} < {rows}; {r} += size)", f"  {columns}"],
            [
                "if (threadIdx.z == 0)",
                f"  for ({type} {r} = threadIdx.y; {r} < {rows}; {r} += blockDim.y)",
                f"    for ({type} {c} = threadIdx.x; {c} < {pitch}; {c} += blockDim.x) {store}",
            ],
        ]
        if all(prod(block) == rows for _, block in self.shapes):
            ways += [[f"{{ {type} {r} = t; {columns} }}"]] * 3
        return self.pick(*ways)

    def refill(self, scope):
        return ["__syncthreads();", *self.fill_tile(scope), "__syncthreads();"]

    def tile_walk(self, scope):
        k, across = self.fresh("k"), self.chance(0.75)
        count, other = (self.pitch, self.rows) if across else (self.rows, self.pitch)
        x, y, _ = (max(block[axis] for _, block in self.shapes) for axis in range(3))
        most = max(prod(block) for _, block in self.shapes)

        def element():
            name, size = self.pick(("t", most), ("(int)threadIdx.x", x), ("(int)threadIdx.y", y))
            own = name if size <= other else f"{name} % {other}"
            own = self.index(scope, THREAD, other) if self.chance(0.1) else own
            return f"(unsigned)tile[{own}][{k}]" if across else f"(unsigned)tile[{k}][{own}]"

        count = min(count, 33)
        inner = self.inner(scope, BLOCK, k, count - 1)
        head = f"for (int {k} = 0; {k} < {count}; {k}++) {{"
        return [head, f"  v += {element()} * {element()};", *self.maybe_block(inner, 0.2), "}"]

    # The array `s`.

    def barrier_loop(self, head, *lines):
        return [f"{head} {{", "  __syncthreads();", *lines, "}", "__syncthreads();", "v += s[t];"]

    def butterfly(self, scope):
        k, type = self.fresh("k"), self.pick("int", "unsigned")
        head = self.pick(
            f"for ({type} {k} = {self.pick(1, 16, 64, 128)}; {k} > 0; {k} >>= 1)",
            f"for ({type} {k} = few + 1; {k} < {self.pick(20, 256)}; {k} += {k} + few)",
        )
        test = self.pick("mine > theirs", "(mine > theirs) == ((t & 16) == 0)", "true", "v & 1")
        reading = f"  w += {self.pick('s', 'a')}[t ^ {k}];"
        exchange = (
            f"  if ({type} other = t ^ {k}; other > t) {{",
            "    unsigned mine = s[t], theirs = s[other];",
            f"    if ({test}) s[t] = theirs, s[other] = mine + 1;",
            "  }",
        )
        return self.barrier_loop(head, *self.pick(exchange, exchange, [reading]))

    def tree(self, _scope):
        k, type = self.fresh("k"), self.pick("int", "unsigned")
        rising = f"for ({type} {k} = 1; {k} < {self.pick('size', 16, 64)}; {k} *= 2)"
        falling = f"for ({type} {k} = {self.pick('size / 2', 32, 128)}; {k} > 0; {k} >>= 1)"
        head, test, own, other = self.pick(
            (rising, f"t % (2 * {k}) == 0 && t + {k} < size", "t", f"t + {k}"),
            (rising, f"(t & (2 * {k} - 1)) == 0", "t", f"t + {k}"),
            (rising, f"(t + 1) % (2 * {k}) == 0", "t", f"t - {k}"),
            (rising, f"2 * {k} * t + {k} < size", f"2 * {k} * t", f"2 * {k} * t + {k}"),
            (falling, f"t < {k}", "t", f"t + {k}"),
        )
        return self.barrier_loop(head, f"  if ({test}) s[{own}] += 3 * s[{other}];")

    def carried(self, scope):
        """New values are made in one phase, and the old ones may still be read in a later one."""
        k, first, second = (self.fresh(prefix) for prefix in "kjj")
        inner = self.inner(scope, BLOCK, k, 5)
        quiet = replace(inner, private="t")
        phases = [
            f"  unsigned {first} = v * 3 + {cast(self.value(quiet, depth=1), 'unsigned')};",
            f"  unsigned {second} = w + a[g + {k}]; s[t] = {self.pick(first, second, 'w')};",
            "  __syncthreads();",
            f"  out[{self.own(inner, 'out')}] ^= s[size - 1 - t] + {self.pick('v', 'w', first)};",
            *self.maybe_block(inner, 0.3),
        ]
        new = self.random.sample([first, second, "v", "w", f"v + {second}"], 2)
        ending = f"  {{ unsigned p = {new[0]}, q = {new[1]}; v = p, w = q; }}"
        head = f"for (int {k} = 0; {k} < {self.pick('few', 3)}; {k}++)"
        return self.barrier_loop(head, *phases, *["  __syncthreads();"] * self.chance(0.7), ending)

    def histogram(self, scope):
        quiet = replace(scope, private="t")
        place, value = self.index(quiet, THREAD, 256), cast(self.value(quiet, depth=1), "unsigned")
        test = f"if ({self.condition(quiet, THREAD)}) " * self.chance(0.4)
        return self.barrier_loop(
            "", f"  {test}atomic{self.pick('Add', 'Max')}(s + {place}, {value});"
        )

    # Guards and loops on a thread's place in its block.

    def guarded(self, scope, test):
        also = f" && {self.pick(self.bound(scope), self.condition(scope, THREAD))}"
        inner = scope.inside(THREAD)
        acting = self.pick(self.store, self.store, self.atomic)(inner)
        return [f"if ({test}{also * self.chance(0.3)}) {{", *acting, *self.maybe_block(inner), "}"]

    def multiples(self, scope):
        place = self.pick("t", "t", "threadIdx.x", "(t + 1)", "(t + 6)", "((int)t - 3)", "gx")
        rest = self.pick("% 4", "% 5", "% 12", "& 7", "& 6", "% (few + 1)", "% (-1 - few)", "% n")
        return self.guarded(scope, f"({place} {rest}) == 0")

    def few_threads(self, scope):
        place = self.pick("t", "t", "threadIdx.x", "threadIdx.y")
        return self.guarded(scope, f"{place} {self.pick('== 0', '< 5', '>= 12', '== few', '< n')}")

    def turns(self, scope):
        k, type = self.fresh("k"), self.pick("int", "int", "unsigned", "short", "size_t")
        start, step = self.pick(("t", "size"), ("threadIdx.x", "blockDim.x"), ("(t & 7)", 8))
        stop = self.pick(9, 21, 40, 70)
        head = f"for ({type} {k} = {start}; {k} < {stop}; {k} += {step}) {{"
        return [head, *self.block(self.inner(scope, THREAD, k, stop - 1, type), 2), "}"]

    # Any kernel.

    def window(self, scope):
        """Along x, and perhaps within one along y."""
        lines, counters = [], []
        for centre in self.pick(["gx"], ["g"], ["gy", "gx"], ["gy", "gx"], ["gx", "gy"]):
            k, reach = self.fresh("k"), self.pick(1, 2, 4, "few")
            type = self.pick("int", "int", "long")
            middle = self.pick(
                *[f"(int){centre}"] * 3,
                f"(int){centre} % n",
                f"(999 - (int){centre})",
                f"((int){centre} * {self.pick(2, 3)})",
            )
            start = self.pick(f"max({middle} - {reach}, 0)", f"({middle} < 5 ? 0 : {middle} - 5)")
            stop = self.pick(f"< min({middle} + {reach}, n)", f"<= min({middle} + {reach}, 999)")
            lines += [f"for ({type} {k} = {start}; {k} {stop}; {k}++)"]
            scope = self.inner(scope, THREAD, k, 999, type)
            counters.append(k)
        place = " * 7 + ".join(counters)
        weight = self.pick(
            "1", f"b[{counters[-1]}]", "b[gy]", f"b[{counters[-1]} - (int)gx + 2000]"
        )
        term = self.pick(f"v += a[{place}] * {weight}", f"f += x[{place}] * x[gy]")
        return [*lines, "{", f"  {term}, w += 3;", *self.maybe_block(scope, 0.25), "}"]

    def register_tile(self, scope):
        rows, columns = self.pick((4, 4), (2, 8), (3, 5), (1, 14), (2, 2), (4, 2))
        type, left, right = self.pick(
            ("unsigned", "a", "b"), ("float", "x", "x"), ("size_t", "a", "a")
        )
        array = "y" if type == "float" else self.pick("out", "wide")
        slots, layout = self.layouts[array]
        each = f"for (int i = 0; i < {rows}; i++) for (int j = 0; j < {columns}; j++)"
        own = f"{array}[{layout.format(k=f'((i * {columns} + j) % {slots})')}]"
        first = self.pick(f"gy % 64 * {rows} + i", "i * 64 + gy % 64", "g + i")
        second = self.pick(f"gx * {columns % 7} + j", "gx + j * 32")
        return [
            f"{{ {type} sums[{rows}][{columns}];",
            f"  {each} sums[i][j] = {self.pick('0', f'{left}[g + i * 9 + j]', own)};",
            f"  for (int k = 0; k < {self.pick('few', 7, 'few + 9')}; k++)",
            f"    {each} sums[i][j] += {left}[{first} + k * 50] * {right}[{second} + k];",
            f"  {each} {own} {self.pick('=', '+=')} sums[i][j]; }}",
        ]

    def row_walks(self, scope):
        c, total = self.fresh("k"), self.fresh("j")
        type, pitch = self.pick("int", "int", "unsigned"), self.pick("5", "7", "(few + 2)")
        length = self.pick(pitch, "few * 4 + 1", 16)
        source = self.pick("a", "a", "order")
        term = f"(unsigned){source}[g * {pitch} + k] * b[{c} * {pitch} + k]"
        inner = self.inner(scope, BLOCK, c, 10).knowing(THREAD, anything(total, "unsigned"))
        start = self.pick(0, c, c, "v", f"alias[{self.own(scope, 'out')}]")
        use = self.pick(f"v = v * 3 + {total};", f"out[{self.own(inner, 'out')}] += {total};")
        return [
            f"for (int {c} = {self.pick(0, 1)}; {c} < {self.pick('few * 2', 9)}; {c}++) {{",
            f"  unsigned {total} = {start};",
            f"  for ({type} k = 0; k < {length}; k++) {total} += {term};",
            f"  {use}",
            *self.maybe_block(inner, 0.2),
            "}",
        ]

    def records(self, scope):
        """A struct is read whole; and one is written, if the threads own runs of an array."""
        array = self.pick(*ELEMENTS)
        type, (slots, layout) = ELEMENTS[array], self.layouts[array]
        read, source = self.pick(
            ("int", "a"), ("short", "b"), ("unsigned char", "a"), ("size_t", "a")
        )
        count = self.pick(2, 3, 4, 4, 7, 8)
        aligned = f"alignas(sizeof({read}) * {count})" * (count in (2, 4) and self.chance(0.5))
        place = self.pick(
            "g % 512", self.index(scope, THREAD, 512), *["g"] * 3 * (read != "size_t")
        )
        lines = [
            f"{{ struct {aligned} In {{ {read} field[{count}]; }};",
            f"  In in = ((const In *){source})[{place}];",
            f"  w += in.field[0] + 3u * in.field[{self.random.randrange(count)}];",
        ]
        if layout.endswith(f"g * {slots} + {{k}}"):
            fields = (
                f"({type})(in.field[{self.random.randrange(count)}] & 15)" for _ in range(slots)
            )
            lines += [
                f"  struct Out {{ {type} field[{slots}]; }};",
                f"  ((Out *){array})[g] = {{{{{', '.join(fields)}}}}};",
            ]
        lines = [*lines, "}"]
        return [f"if ({self.condition(scope, THREAD)})", *lines] if self.chance(0.4) else lines

    def flag(self, scope):
        place = self.pick(2000, "2000 + few")
        return [f"if ({self.condition(scope, THREAD)}) zeros[{place}] = 1;"]

    def near(self, scope):
        """Subscripts that are in order for most lanes."""
        place = self.pick(
            f"g + ({self.value(scope, depth=2)} % 32 == 0)",
            f"(int)(g * {self.pick('0.6f', '1.25f', '(few * 0.5f)')})",
            f"(int)(gx + {self.pick('0.5f', 'few * 0.5f')})",
            "g == few ? 0 : g + 1",
            "(g + few) % n",
            "(g + n - 1) % n",
            "g ^ few",
        )
        array = self.pick("a", "a", "((const short *)b)", "((const size_t *)a)")
        return [f"v += {array}[{place}];"]

    def sort(self, scope):
        count, type = self.pick(3, 5, 6), self.pick("unsigned char", "short", "unsigned")
        start, passes = self.index(scope, THREAD, N // 2), self.pick(count - 1, 2)
        return [
            f"{{ {type} seen[{count}]; int filled = 0;",
            f"  for (int i = 0; i < {count}; i++) seen[filled++] = a[{start} + i];",
            f"  for (int i = 0; i < {passes}; i++) for (int j = i + 1; j < {count}; j++)",
            "    if (auto old = seen[i]; old > seen[j]) seen[i] = seen[j], seen[j] = old;",
            f"  v += seen[1] + 9u * seen[{self.pick(2, 2, 'few % 3')}]; }}",
        ]

    def ticket(self, scope):
        """Whichever thread draws which ticket, the same ones are drawn."""
        taking = "atomicAdd(zeros + 4096 + atomicAdd(zeros + 4095, 1) % 2048, 1);"
        return [f"if ({self.condition(scope, THREAD)}) {taking}"]

    def components(self):
        """The whole body of a kernel that treats a vector's components alike, or nearly."""
        count, (type, source, target) = (
            self.pick(2, 3, 4, 4),
            self.pick(
                ("float", "x", "y"),
                ("int", "alias", "out"),
                ("int", "b", "out"),
                ("uchar", "a", "bytes"),
            ),
        )
        vector, names = f"{type}{count}", "xyzw"[:count]
        form = self.pick("p.{0} + q.{0}", "p.{0} * few - q.{0}", "p.{0} > q.{0} ? p.{0} : few")
        form += self.pick("", "", "", " + g", " + q.x")
        results = [form.format(name) for name in names]
        if self.chance(0.2):
            results[-1] = self.pick(form.format("x"), f"q.{names[-1]}", f"p.{names[-1]} + g")
        shifted = " + few" * (source != "alias" and self.chance(0.3))
        return [
            f"if ({self.pick('g < n', 'true', 'g >= few')}) {{",
            f"  {vector} p = ((const {vector} *){source})[g{shifted}];",
            f"  {vector} q = (({vector} *){target})[g];",
            f"  (({vector} *){target})[g] = make_{vector}({', '.join(results)});",
            "}",
        ]
