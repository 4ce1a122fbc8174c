"""One random C function as it is built: its loops, arrays, subscripts and scalars.

Each line is written twice. The second copy, the probe, keeps the loops and affine conditions and
only notes which elements would be touched; loop_calls.py runs it to size every array exactly.
"""

from contextlib import contextmanager
from dataclasses import dataclass

from loop_values import DOUBLE, FLOAT, INTEGERS, SMALL, SUM, UNSIGNED, Kind, Place, constant

FIXED_ROW = 608
PALETTES = {
    (DOUBLE,): 8,
    (FLOAT,): 5,
    (FLOAT, DOUBLE): 1,
    (SMALL, SUM): 3,
    (UNSIGNED,): 2,
    INTEGERS: 3,
    (DOUBLE, FLOAT, *INTEGERS): 1,
}


def plus(text, number):
    if text.isdigit():
        return str(int(text) + number)
    return f"{text} {'+' if number > 0 else '-'} {abs(number)}" if number else text


def grouped(text):
    return text if text.isalnum() else f"({text})"


@dataclass(frozen=True)
class Index:
    """A value from `margin` up to, but not including, `size - margin`."""

    text: str
    size: str
    margin: int = 0

    def __str__(self):
        return self.text


@dataclass(frozen=True)
class Array:
    name: str
    kind: Kind
    sizes: tuple  # of the indices that run along each dimension
    rows: tuple  # the extents of all dimensions but the first, as C
    slack: str  # "", or how much longer than its size the last dimension is: "+ 4" or "* 2"
    flat: bool

    def declaration(self):
        if self.flat:
            return f"{self.kind.c} *{self.name}"
        return f"{self.kind.c} {self.name}[]{''.join(f'[{row}]' for row in self.rows)}"


class Function:
    def __init__(self, name, rng):
        self.name, self.rng = name, rng
        self.palette = rng.choices(list(PALETTES), PALETTES.values())[0]
        self.index_type = rng.choices(["int", "long", "size_t", "unsigned"], [15, 2, 2, 1])[0]
        self.signed = self.index_type in ("int", "long")
        self.layout = rng.choices(["flat", "variable", "fixed"], [5, 4, 1])[0]
        self.has_pitches = rng.random() < 0.25  # rows of `ldn` elements, not of `n`
        self.shares_counters = rng.random() < 0.25  # declared once, and live after their loops
        self.sizes = rng.choice(["n", "nm", "nm", "nmp", "nmp"])
        self.arrays, self.scalars, self.temporaries = [], [], []
        self.indices = []  # of the open loops
        self.statements = []  # for each, the sizes of the loops around it
        self.lines, self.probe_lines, self._touches = [], [], []
        self._depth = 1

    def chance(self, probability):
        return self.rng.random() < probability

    def size(self):
        return self.rng.choice(self.sizes)

    def kind(self):
        return self.rng.choice(self.palette)

    def line(self, text, probe=""):
        """Write a line, which holds every element that was named since the last one."""
        self.lines.append("  " * self._depth + text)
        self.probe_lines += [*dict.fromkeys(self._touches), probe]
        self._touches.clear()

    def statement(self, text):
        self.statements.append([index.size for index in self.indices])
        self.line(text, "statements++;")

    @contextmanager
    def block(self, head, is_affine=True):
        """The probe takes both sides of a condition on data."""
        self.line(f"{head} {{", f"{head} {{" if is_affine else "{")
        self._depth += 1
        visible = len(self.temporaries)
        yield
        del self.temporaries[visible:]
        self._depth -= 1
        self.line("}", "}")

    @contextmanager
    def loop(self, size, margin=0, *, lower=None, upper=None, down=None, odd=0.15):
        """A loop within [margin, size - margin). `odd` is the chance of each irregularity."""
        rng, name = self.rng, "ijklqr"[len(self.indices)]
        if lower is None and upper is None:
            lower, upper = self._bounds(size) if self.chance(odd) else (None, None)
        lower, upper = plus(lower or "0", margin), upper or size
        step = rng.choice([2, 2, 3]) if self.chance(odd / 2) else 1
        down = self.chance(odd) if down is None else down
        shift = rng.choice([-3, 1, 1]) if self.signed and self.chance(odd / 2) else 0
        up = f"{name}++" if step == 1 else f"{name} += {step}"
        if not self.signed:
            head = f"{lower}; {plus(name, margin)} < {upper}; {up}"
            if down and not margin:
                head = f"{upper}; {name}-- > {lower};"
        else:
            first, end = plus(lower, shift), plus(upper, shift - margin)
            last = plus(upper, shift - margin - 1)
            if down:
                back = f"{name}--" if step == 1 else f"{name} -= {step}"
                head = f"{last}; {name} >= {first}; {back}"
            else:
                head = f"{first}; {name} {f'<= {last}' if self.chance(0.15) else f'< {end}'}; {up}"
        declared = "" if self.shares_counters else f"{self.index_type} "
        index = Index(grouped(plus(name, -shift)), size, margin)
        with self.block(f"for ({declared}{name} = {head})"):
            self.indices.append(index)
            yield index
            self.indices.pop()

    def _bounds(self, size):
        choices = [(None, f"MIN({size}, {self.size()})"), (None, f"{size} / 2")]
        for outer in self.indices:
            choices += [(f"{outer}", None), (f"{outer} + 1", None)]
            choices += [(None, f"MIN({size}, {outer} + 2)")]
            if self.signed:
                choices += [(f"MAX(0, {outer} - 5)", f"MIN({size}, {outer} + 9)")]
            if outer.size == size:
                choices += [(None, f"{outer}"), (None, f"{outer} + 1"), (None, f"{size} - {outer}")]
        return self.rng.choice(choices)

    def array(self, sizes, kind=None, *, avoid=(), reuse=0.7):
        """An array with these sizes: often one that is in use, so that statements depend."""
        fitting = [
            array
            for array in self.arrays
            if array.sizes == tuple(sizes) and array not in avoid and kind in (None, array.kind)
        ]
        if fitting and (self.chance(reuse) or len(self.arrays) > 7):
            return self.rng.choice(fitting)
        rows = [f"ld{s}" if self.has_pitches and not s.isdigit() else s for s in sizes[1:]]
        if self.layout == "fixed" and len(rows) == 1:
            rows = [str(FIXED_ROW)]
        slack = self.rng.choices(["", "+ 4", "* 2"], [12, 1, 1])[0]
        if rows and slack:
            rows[-1] += f" {slack}"
        flat = self.layout == "flat" or not rows
        name = f"a{len(self.arrays)}"
        self.arrays.append(Array(name, kind or self.kind(), tuple(sizes), tuple(rows), slack, flat))
        return self.arrays[-1]

    def element(self, array, *subscripts):
        subscripts = [str(subscript) for subscript in subscripts]
        offset = subscripts[0]
        for row, subscript in zip(array.rows, subscripts[1:], strict=True):
            offset = f"{grouped(offset)} * {grouped(row)} + {subscript}"
        self._touches.append(f"touch({self.arrays.index(array)}, {offset});")
        inside = offset if array.flat else "][".join(subscripts)
        return Place(f"{array.name}[{inside}]", array.kind)

    def near(self, array, indices, odd):
        """An element at these indices, each shifted, reversed or strided with chance `odd`."""
        subscripts = []
        for position, index in enumerate(indices):
            forms = [plus(index.text, self.rng.randint(-index.margin, index.margin))]
            forms *= 8 if index.margin else 0
            forms += [f"{index.size} - 1 - {index}", f"{index} / 2", "0"]
            slack = array.slack if position == len(indices) - 1 else ""
            # Only a true row has an end that a subscript must not pass.
            is_free = position == 0 or (array.flat and self.chance(0.1))
            if slack == "* 2" or is_free:
                forms += [f"2 * {index}", f"2 * {index} + 1"]
            if slack == "+ 4" or is_free:
                forms += [f"{index} + 1", f"{index} + {self.rng.randint(2, 4)}"] * 2
            if is_free:
                other = self.rng.choice(self.indices)
                forms += [f"{index} + {other}"]
                forms += [f"{index} - {other}", f"{index} - 1"] * self.signed
            is_odd = self.chance(max(odd, 0.6) if odd and (slack or index.margin) else odd)
            subscripts.append(self.rng.choice(forms) if is_odd else index)
        return self.element(array, *subscripts)

    def scalar(self, kind=None, reuse=0.5):
        """A variable of the whole function."""
        fitting = [scalar for scalar in self.scalars if kind in (None, scalar.kind)]
        if fitting and self.chance(reuse):
            return self.rng.choice(fitting)
        self.scalars.append(Place(f"s{len(self.scalars)}", kind or self.kind()))
        return self.scalars[-1]

    def size_parameters(self):
        used = {size for array in self.arrays for size in array.sizes}
        used.update(*self.statements, self.sizes)
        sizes = sorted(size for size in used if not size.isdigit())
        rows = " ".join(row for array in self.arrays for row in array.rows).split()
        return sizes + [f"ld{size}" for size in sizes if f"ld{size}" in rows]

    def _head(self, name, arrays):
        sizes = [f"{self.index_type} {size}" for size in self.size_parameters()]
        lines = [f"void {name}({', '.join(sizes + [a.declaration() for a in arrays])}) {{"]
        if self.shares_counters:
            lines.append(f"  {self.index_type} i = 7, j = 7, k = 7, l = 7, q = 7, r = 7;")
        return lines

    def finish(self):
        """Set `text` and `probe`."""
        lines = ["__attribute__((noinline))", *self._head(self.name, self.arrays)]
        lines += [f"  {s.kind.c} {s} = {constant(self.rng, s.kind)};" for s in self.scalars]
        lines += self.lines
        for scalar in self.scalars:
            if self.chance(0.7):
                lines.append(f"  keep_{'real' if scalar.kind.is_real else 'integer'}({scalar});")
        if self.shares_counters and self.chance(0.4):
            lines.append(f"  keep_integer({self.rng.choice('ijk')});")
        self.text = "\n".join([*lines, "}\n"])
        self.probe = "\n".join([*self._head(self.name, []), *self.probe_lines, "}\n"])
