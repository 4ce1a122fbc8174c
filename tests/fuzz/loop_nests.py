"""Seeded random loop nests: free-form ones, and the shapes that an optimiser treats specially."""

import random
from contextlib import ExitStack, contextmanager

from loop_function import Function, plus
from loop_values import (
    SMALL,
    Place,
    Value,
    accumulate,
    assign,
    binary,
    choose,
    combine,
    constant,
    read,
    real,
    reduction_operator,
    unary,
)


def sizes_of(indices):
    return [index.size for index in indices]


def some_element(f, odd=0.2, target=False):
    """An element that moves with some of the open loops. A target moves with most of them."""
    open_sizes = set(sizes_of(f.indices))
    reachable = [array for array in f.arrays if open_sizes.issuperset(array.sizes)]
    if reachable and f.chance(0.25):  # at any indices that fit, for dependences of every slope
        array = f.rng.choice(reachable)
        indices = [f.rng.choice([i for i in f.indices if i.size == size]) for size in array.sizes]
        return f.near(array, indices, odd)
    most = min(3, len(f.indices))
    rank = most if f.chance(0.7 if target else 0.4) else f.rng.randint(1, most)
    indices = f.rng.sample(f.indices, rank)
    if f.chance(0.7):
        indices.sort(key=f.indices.index)
    return f.near(f.array(sizes_of(indices), reuse=0.55), indices, odd)


def operand(f, kind):
    roll = f.rng.random()
    if f.temporaries and roll < 0.3:
        return read(f.rng.choice(f.temporaries), kind)
    if roll > 0.96:
        return read(f.scalar(reuse=0.8), kind)
    if roll > 0.88 or not f.indices:
        return constant(f.rng, kind)
    if roll > 0.82:
        first, second = f.rng.choice(f.indices), f.rng.choice(f.indices)
        return read(Place(f"((int)({first} + 3 * {second}) % 13)", SMALL), kind)
    return read(some_element(f), kind)


def expression(f, kind, depth=2):
    roll = f.rng.random()
    if depth == 0 or roll < 0.15:
        return operand(f, kind)
    a = expression(f, kind, depth - 1)
    if roll < 0.22:
        return unary(f.rng, a)
    if roll < 0.28 and f.indices:
        # These divisors are zero just outside the loop: in an idle lane, or hoisted above it.
        index = f.rng.choice(f.indices)
        divisor = f.rng.choice([f"{index} + 1", f"{index.size} - {index}", index.size])
        return Value(f"({a} / (int)({divisor}))", a.type, a.bound)
    b = expression(f, kind, depth - 1)
    if roll < 0.33 and f.indices:
        return choose(affine_condition(f) if f.chance(0.5) else data_condition(f), a, b)
    return binary(f.rng, a, b)


def affine_condition(f):
    a, b = f.rng.choice(f.indices), f.rng.choice(f.indices)
    forms = [f"{a} > {f.rng.randint(0, 5)}", f"{a} + 2 < {f.size()}", f"{a} % 2 == 0"]
    forms += [f"{a} % 3 != 1", f"2 * {a} >= {a.size}", f"{f.size()} > 4", f"{a} == 0"]
    if a != b:
        forms += [f"{a} {sign} {b}" for sign in ("<", "<=", "==", "!=")]
        forms += [f"{a} + {b} < {a.size}", f"({a} + {b}) % 2 == 0"]
    if f.chance(0.2):
        return f"({f.rng.choice(forms)} {f.rng.choice(['&&', '||'])} {f.rng.choice(forms)})"
    return f.rng.choice(forms)


def data_condition(f):
    place = some_element(f)
    if place.kind.is_real:
        return f"{place} {f.rng.choice('<>')} {constant(f.rng, place.kind)}"
    return f.rng.choice([f"{place} > 3", f"{place} & 1", f"{place} % 3 == 0"])


def update(f, place, value):
    operator = reduction_operator(f.rng, place.kind)
    if place.kind.is_real and f.chance(0.7):  # or sums that feed on sums soon overflow
        value = combine("*", real(0.03, place.kind), value)
    f.statement(accumulate(f.rng, place, operator, value))


def temporary(f, kind, value):
    """Set a scalar, of the block or of the function, that later statements may read."""
    if f.chance(0.5):
        place = f.scalar(kind, reuse=0.3)
        f.statement(assign(place, value))
    else:
        place = Place(f"t{len(f.statements)}", kind)
        f.statement(f"{kind.c} {assign(place, value)}")
    f.temporaries.append(place)
    return place


def statement(f, may_branch=True):
    roll = f.rng.random()
    if roll < 0.16 and may_branch:
        is_affine = roll < 0.1
        with f.block(f"if ({affine_condition(f) if is_affine else data_condition(f)})", is_affine):
            statement(f, may_branch=False)
        if f.chance(0.35):
            with f.block("else", is_affine):
                statement(f, may_branch=False)
    elif roll > 0.86 and may_branch:
        kind = f.kind()
        temporary(f, kind, expression(f, kind, 1))
        statement(f)
    elif roll > 0.8:
        place = f.rng.choice(f.temporaries or [f.scalar()])
        update(f, place, expression(f, place.kind, 1))
    else:
        place = some_element(f, odd=0.1, target=True)
        if f.chance(0.4):
            update(f, place, expression(f, place.kind, 1))
        else:
            f.statement(assign(place, expression(f, place.kind)))


@contextmanager
def loops(f, sizes, margin=0, odd=0.15):
    with ExitStack() as stack:
        yield [stack.enter_context(f.loop(size, margin, odd=odd)) for size in sizes]


def free_form(f, depth=None):
    """An imperfect nest of any statements."""
    depth = depth or f.rng.choice([1, 2, 2, 2, 3, 3, 4])
    size = f.rng.choice("345") if f.indices and f.chance(0.1) else f.size()
    with f.loop(size, f.rng.choice([0, 0, 0, 1, 2]), odd=0.25):
        if depth == 1:
            for _ in range(f.rng.choice([1, 1, 2, 3])):
                statement(f)
            if f.chance(0.02):
                f.line(f"if ({data_condition(f)}) {f.rng.choice(['break', 'continue'])};")
            return
        if f.chance(0.3):
            statement(f)
        if f.chance(0.08):
            with f.block(f"if ({affine_condition(f)})"):
                free_form(f, depth - 1)
        else:
            free_form(f, depth - 1)
        if f.chance(0.15):
            free_form(f, f.rng.randint(1, depth - 1))
        if f.chance(0.25):
            statement(f)


def contraction(f):
    """c[kept] = reduce over the summed indices of a[...] op b[...], in any loop order."""
    rng = f.rng
    roles = ["ac", "bc", "ab"]  # the arrays that each loop moves through
    if f.chance(0.3):
        roles.insert(rng.choice([0, 2]), rng.choice(["abc", "ac", "bc", "ab"]))
    elif f.chance(0.15):
        roles.remove(rng.choice(["ac", "bc"]))
    if f.chance(0.4):
        rng.shuffle(roles)
    sizes = [f.size() for _ in roles]
    axes, arrays = {}, {}
    for name in "cab":
        axes[name] = [level for level, role in enumerate(roles) if name in role]
        if f.chance(0.2 if name == "c" else 0.5):
            rng.shuffle(axes[name])
        avoid = [arrays["c"]] if arrays and f.chance(0.95) else []
        arrays[name] = f.array([sizes[level] for level in axes[name]], avoid=avoid, reuse=0.5)
    kind, base = arrays["c"].kind, len(f.indices)

    def element(name, odd=0):
        return f.near(arrays[name], [f.indices[base + level] for level in axes[name]], odd)

    def term():
        a, b = read(element("a", 0.05), kind), read(element("b", 0.05), kind)
        if f.chance(0.15):
            a = combine("*", read(f.scalar(kind, reuse=0), kind), a)
        if f.chance(0.15):
            difference = combine("-", a, b)
            return combine("*", difference, difference)
        return combine("*", a, b) if f.chance(0.65) else binary(rng, a, b)

    outer = max(axes["c"]) + 1
    with loops(f, sizes[:outer], odd=0.08):
        in_scalar = outer < len(sizes) and f.chance(0.4)
        if in_scalar:
            start = read(element("c"), kind) if f.chance(0.3) else constant(rng, kind)
            total = temporary(f, kind, start)
        elif outer < len(sizes) and f.chance(0.5):
            scaled = combine("*", read(element("c"), kind), constant(rng, kind))
            f.statement(assign(element("c"), scaled if f.chance(0.5) else constant(rng, kind)))
        with loops(f, sizes[outer:], odd=0.12):
            operator = reduction_operator(rng, kind)
            f.statement(accumulate(rng, total if in_scalar else element("c"), operator, term()))
        if in_scalar:
            value = read(total, kind)
            f.statement(assign(element("c"), unary(rng, value) if f.chance(0.3) else value))


def convolution(f):
    rank, kind = f.rng.choice([1, 2]), f.kind()
    sizes, radius = [f.size() for _ in range(rank)], f.rng.choice([1, 2])
    taps = [str(2 * radius + 1)] * rank
    result = f.array(sizes, kind)
    image, weights = f.array(sizes, avoid=[result]), f.array(taps)
    with loops(f, sizes, radius, odd=0.05) as at:
        total = temporary(f, kind, constant(f.rng, kind)) if f.chance(0.5) else None
        with loops(f, taps, odd=0.05) as by:
            shifted = [f"{a} + {b} - {radius}" for a, b in zip(at, by, strict=True)]
            pixel, weight = f.element(image, *shifted), f.element(weights, *by)
            product = combine("*", read(pixel, kind), read(weight, kind))
            update(f, total or f.element(result, *at), product)
        if total:
            f.statement(assign(f.element(result, *at), read(total, kind)))


def stencil(f):
    """Sweeps under a time loop: in place, or from one array to another and back."""
    rng, kind = f.rng, f.kind()
    sizes = [f.size() for _ in range(rng.choice([1, 2, 2, 2, 3]))]
    a = f.array(sizes, kind)
    b = f.array(sizes, kind, avoid=[a])
    radius = rng.choice([1, 1, 2])
    with f.loop("steps", odd=0.05):
        for source, target in rng.choice([[(a, a)], [(a, b), (b, a)], [(a, b), (b, a), (a, a)]]):
            if f.chance(0.1):
                statement(f)
            with loops(f, sizes, radius, odd=0.06) as at:
                value = read(f.element(source, *at), kind)
                for _ in range(rng.choice([0, 2, 2, 3, 4])):
                    shifts = [rng.randint(-radius, radius) * f.chance(0.7) for _ in at]
                    point = [plus(i.text, shift) for i, shift in zip(at, shifts, strict=True)]
                    value = combine("+", value, read(f.element(source, *point), kind))
                if f.chance(0.3):
                    value = binary(rng, value, operand(f, kind))
                f.statement(assign(f.element(target, *at), value))


def eliminate(f, place, a, b):
    """place -= a * b, as near as its type allows."""
    kind = place.kind
    product = combine("*", read(a, kind), read(b, kind))
    if kind.is_real:
        product = combine("*", real(0.05, kind), product)
    f.statement(accumulate(f.rng, place, "^" if kind is SMALL else "-", product))


def divide(f, place, dividend, pivot):
    kind = place.kind
    f.statement(assign(place, combine("/", read(dividend, kind), read(pivot, kind))))


def triangular_solve(f):
    """Forward or back substitution, with the right-hand sides outside, inside or absent."""
    n, kind = f.size(), f.kind()
    columns = [f.size()] if f.chance(0.75) else []
    matrix = f.array([n, n], kind)
    x = f.array([n, *columns], kind, avoid=[matrix])
    back, depth = f.chance(0.4), f.rng.randrange(3)
    with (
        loops(f, columns * (depth == 0), odd=0.05) as first,
        f.loop(n, down=back, odd=0) as i,
        loops(f, columns * (depth == 1), odd=0.05) as second,
    ):
        side = first + second
        total = None
        if depth < 2 and f.chance(0.5):
            total = temporary(f, kind, read(f.element(x, i, *side), kind))
        bounds = {"lower": f"{i} + 1"} if back else {"upper": f"{i}"}
        with f.loop(n, **bounds, odd=0.1) as k, loops(f, columns * (depth == 2), odd=0) as third:
            place = total or f.element(x, i, *side, *third)
            eliminate(f, place, f.element(matrix, i, k), f.element(x, k, *side, *third))
        with loops(f, columns * (depth == 2), odd=0) as third:
            place = f.element(x, i, *side, *third)
            divide(f, place, total or place, f.element(matrix, i, i))


def factorisation(f):
    """LU by rank-one updates, Cholesky by inner products, or all-pairs paths."""
    n, form = f.size(), f.rng.randrange(3)
    a = f.array([n, n])

    def at(row, column):
        return f.element(a, row, column)

    with f.loop(n, odd=0) as k:
        if form == 0:
            with f.loop(n, lower=f"{k} + 1", odd=0) as i:
                divide(f, at(i, k), at(i, k), at(k, k))
                with f.loop(n, lower=f"{k} + 1", odd=0.05) as j:
                    eliminate(f, at(i, j), at(i, k), at(k, j))
        elif form == 1:
            with f.loop(n, upper=f"{k} + 1", odd=0) as i:
                with f.loop(n, upper=f"{i}", odd=0.05) as j:
                    eliminate(f, at(k, i), at(k, j), at(i, j))
                divide(f, at(k, i), at(k, i), at(i, i))
        else:
            with loops(f, [n, n], odd=0.05) as (i, j):
                path = combine("+", read(at(i, k), a.kind), read(at(k, j), a.kind))
                f.statement(accumulate(f.rng, at(i, j), f.rng.choice(["min", "max"]), path))


def reductions(f):
    """Reductions of one array to scalars, rows or columns."""
    sizes = [f.size() for _ in range(f.rng.choice([1, 2, 2, 3]))]
    data = f.array(sizes)
    with loops(f, sizes, odd=0.1) as at:
        for _ in range(f.rng.randint(1, 3)):
            kept = f.rng.sample(at, f.rng.randrange(len(at)))
            place = f.element(f.array(sizes_of(kept)), *kept) if kept else f.scalar(reuse=0.1)
            value = read(f.element(data, *at), place.kind)
            update(f, place, binary(f.rng, value, operand(f, place.kind)))


def chain(f):
    """Consecutive nests, each of which reads what the last one wrote: candidates for fusion."""
    sizes = [f.size() for _ in range(f.rng.choice([1, 2, 2]))]
    source = f.array(sizes)
    for _ in range(f.rng.randint(2, 4)):
        target = f.array(sizes, reuse=0.3)
        with loops(f, sizes, f.rng.choice([0, 0, 1]), odd=0.08) as at:
            turned = at[::-1] if len(set(sizes)) == 1 and f.chance(0.2) else at
            value = read(f.near(source, turned, 0.15), target.kind)
            value = binary(f.rng, value, operand(f, target.kind))
            f.statement(assign(f.element(target, *at), value))
        source = target


SHAPES = {
    free_form: 9,
    contraction: 5,
    convolution: 1,
    stencil: 3,
    triangular_solve: 1.5,
    factorisation: 1,
    reductions: 2,
    chain: 2,
}


def random_function(seed, number):
    """The same seed and number always give the same function, whatever else is in its file."""
    f = Function(f"f{seed}_{number}", random.Random(f"{seed}/{number}"))
    while not f.arrays or (len(f.statements) < 6 and f.chance(0.4)):
        f.rng.choices(list(SHAPES), SHAPES.values())[0](f)
    f.finish()
    return f
