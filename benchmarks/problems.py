"""The launch, the data and NumPy's answer for each kernel in kernels/."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy import float32, float64, int32, uint8, uint32
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Output:
    """A buffer that the kernel writes: its contents before and after one launch."""

    before: Array
    after: Array
    is_read: bool = True
    tolerance: float = 1e-5  # of the largest expected magnitude; integers are exact
    slack: int = 0  # what an integer may be off by, when it comes from floating point
    outliers: float = 0.0  # the share of elements that may differ, for chaotic iterations

    def mismatch(self, raw: bytes) -> str | None:
        """Say how the bytes of the buffer differ from the expected answer, if they do."""
        actual, expected = np.frombuffer(raw, self.before.dtype), self.after.ravel()
        floating = actual.dtype.kind == "f"
        bound = self.tolerance * np.abs(expected).max() if floating else self.slack
        wrong = np.flatnonzero(~(np.abs(actual.astype(float64) - expected) <= bound))
        if wrong.size <= self.outliers * actual.size:
            return None
        first = wrong[0]
        return (
            f"{wrong.size} of {actual.size} elements are wrong; "
            f"[{first}] is {actual[first]}, not {expected[first]}"
        )


Argument = int | float | Array | Output


@dataclass(frozen=True)
class Problem:
    """One launch. A Python int is passed as `int`, and a Python float as `float`."""

    threads: tuple[int, ...]  # rounded up to whole blocks
    block: tuple[int, ...]
    arguments: list[Argument]
    flops: int = 0  # two for each single-precision instruction, fused or not, and four for a double
    product_size: int = 0  # if it multiplies two square matrices

    @property
    def grid(self) -> tuple[int, ...]:
        return tuple(-(-n // size) for n, size in zip(self.threads, self.block, strict=True))


@dataclass(frozen=True)
class Benchmark:
    name: str
    family: str
    make: Callable[[Generator], Problem]


BENCHMARKS: list[Benchmark] = []


def family(name: str) -> Callable[[Callable[[Generator], Problem]], None]:
    """Register the problem of the kernel that has the decorated function's name."""
    return lambda make: BENCHMARKS.append(Benchmark(make.__name__, name, make))


def fresh(after: Array, dtype: type = float32, **limits: Any) -> Output:
    """An output that starts as all-one bits (NaN, -1), so that a skipped element shows."""
    before: Array = np.empty(after.shape, dtype)
    before.view(uint8).fill(0xFF)
    return Output(before, after, is_read=False, **limits)


def uniform(rng: Generator, *shape: int, low: float = -1.0, high: float = 1.0) -> Array:
    return rng.random(shape, float32) * float32(high - low) + float32(low)


def filtered(padded: Array, weights: Array) -> Array:
    windows = sliding_window_view(padded, weights.shape)
    out: Array = np.einsum("yxij,ij->yx", windows, weights.astype(float64))
    return out


@family("streaming")
def saxpy(rng: Generator) -> Problem:
    n = 8_000_003
    x, y = uniform(rng, n), uniform(rng, n)
    return Problem((n,), (256,), [n, 1.5, x, Output(y, 1.5 * x + y)])


@family("streaming")
def grayscale(rng: Generator) -> Problem:
    width, height = 3840, 2160
    image = rng.integers(0, 256, (height, width, 4), uint8)
    gray = np.floor(0.299 * image[..., 0] + 0.587 * image[..., 1] + 0.114 * image[..., 2])
    arguments: list[Argument] = [width, height, image, fresh(gray, uint8, slack=1)]
    return Problem((width, height), (16, 16), arguments)


@family("stencil")
def jacobi_2d(rng: Generator) -> Problem:
    n = 2500
    a = uniform(rng, n, n)
    out = np.zeros_like(a)
    out[1:-1, 1:-1] = (a[1:-1, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] + a[:-2, 1:-1] + a[2:, 1:-1]) / 5
    return Problem((n, n), (32, 8), [n, a, Output(np.zeros_like(a), out, is_read=False)])


@family("stencil")
def heat_3d(rng: Generator) -> Problem:
    nx, ny, nz = 256, 200, 64
    a = uniform(rng, nz, ny, nx)
    padded = np.pad(a, 1, mode="edge")
    around = sum(np.roll(padded, by, axis) for axis in range(3) for by in (-1, 1))
    out = (padded + 0.125 * (around - 6 * padded))[1:-1, 1:-1, 1:-1]
    return Problem((nx, ny), (32, 4), [nx, ny, nz, 0.125, a, fresh(out)])


@family("convolution")
def convolve_2d(rng: Generator) -> Problem:
    width, height = 1920, 1080
    weights, image = uniform(rng, 5, 5), uniform(rng, height, width)
    out = filtered(np.pad(image, 2, mode="edge"), weights)
    arguments: list[Argument] = [width, height, weights, image, fresh(out)]
    return Problem((width, height), (16, 16), arguments, flops=50 * out.size)


def matrix_product(rng: Generator, n: int) -> Problem:
    a, b = uniform(rng, n, n), uniform(rng, n, n)
    arguments: list[Argument] = [n, a, b, fresh(a.astype(float64) @ b)]
    return Problem((n, n), (16, 16), arguments, flops=2 * n**3, product_size=n)


@family("matrix product")
def matmul_naive(rng: Generator) -> Problem:
    return matrix_product(rng, 512)


@family("matrix product")
def matmul_tiled(rng: Generator) -> Problem:
    return matrix_product(rng, 512)


@family("matrix-vector")
def matvec_rows(rng: Generator) -> Problem:
    rows, cols = 4000, 2000
    a, x = uniform(rng, rows, cols), uniform(rng, cols)
    return Problem((rows,), (256,), [rows, cols, a, x, fresh(a.astype(float64) @ x)])


@family("matrix-vector")
def matvec_columns(rng: Generator) -> Problem:
    rows, cols = 2000, 4000
    a, x, y = uniform(rng, rows, cols), uniform(rng, rows), uniform(rng, cols)
    return Problem((cols,), (256,), [rows, cols, a, x, Output(y, y + x.astype(float64) @ a)])


@family("reduction")
def reduce_tree(rng: Generator) -> Problem:
    n = 4_000_003
    x = uniform(rng, n)
    sums = np.add.reduceat(x.astype(float64), np.arange(0, n, 256))
    return Problem((n,), (256,), [n, x, fresh(sums)])


@family("reduction")
def dot_product(rng: Generator) -> Problem:
    n, blocks = 4_000_003, 240
    x, y = rng.random(n), rng.random(n)
    sums = np.bincount(np.arange(n) // 256 % blocks, x * y)
    return Problem((blocks * 256,), (256,), [n, x, y, fresh(sums, float64, tolerance=1e-12)])


@family("scan")
def scan(rng: Generator) -> Problem:
    n = 2_000_003
    x = rng.integers(0, 1000, n, int32)
    sums = np.pad(x, (0, -n % 256)).reshape(-1, 256).cumsum(axis=1).ravel()[:n]
    return Problem((n,), (256,), [n, x, fresh(sums, int32)])


@family("histogram")
def histogram(rng: Generator) -> Problem:
    n = 4_000_003
    data = rng.integers(0, 256, n, uint8)
    counts = Output(np.zeros(256, uint32), np.bincount(data, minlength=256))
    return Problem((240 * 256,), (256,), [n, data, counts])


@family("transposition")
def transpose_naive(rng: Generator) -> Problem:
    rows, cols = 2000, 2400
    a = uniform(rng, rows, cols)
    return Problem((cols, rows), (16, 16), [rows, cols, a, fresh(a.T, tolerance=0)])


@family("transposition")
def transpose_tiled(rng: Generator) -> Problem:
    rows, cols = 2000, 2400
    a = uniform(rng, rows, cols)
    return Problem((cols, rows // 4), (32, 8), [rows, cols, a, fresh(a.T, tolerance=0)])


@family("n-body")
def nbody(rng: Generator) -> Problem:
    n, softening = 4096, 0.01
    bodies = uniform(rng, n, 4, low=0.0)
    position, mass = bodies[:, :3].astype(float64), bodies[:, 3]
    out = np.zeros((n, 4))
    for i in range(n):
        offset = position - position[i]
        squared = np.einsum("ij,ij->i", offset, offset) + softening
        out[i, :3] = mass / (squared * np.sqrt(squared)) @ offset
    return Problem(
        (n,), (128,), [n, softening, bodies, fresh(out, tolerance=1e-4)], flops=26 * n * n
    )


@family("divergent loop")
def mandelbrot(_: Generator) -> Problem:
    width, height, step, limit = 1024, 768, 3 / 1024, 200
    c = np.add.outer(1j * (-1.125 + np.arange(height) * step), -2 + np.arange(width) * step).ravel()
    counts, live, z = np.zeros(c.size, int32), np.arange(c.size), np.zeros_like(c)
    for _iteration in range(limit):
        counts[live] += 1
        z = z * z + c
        inside = z.real**2 + z.imag**2 <= 4
        live, z, c = live[inside], z[inside], c[inside]
    out = fresh(counts, int32, outliers=0.002)
    return Problem(
        (width, height), (16, 16), [width, height, step, limit, out], flops=12 * int(counts.sum())
    )


@family("divergent loop")
def binary_search(rng: Generator) -> Problem:
    n, size = 500_003, 50_000
    table = rng.integers(1, 4, size).cumsum().astype(int32)
    keys = rng.integers(0, table[-1], n, int32)
    position = np.searchsorted(table, keys)
    found = np.where(table[position] == keys, position, -1)
    return Problem((n,), (256,), [n, size, table, keys, Output(np.full(n, -2, int32), found)])


@family("transcendental")
def black_scholes(rng: Generator) -> Problem:
    n, rate, volatility = 2_000_003, 0.03, 0.25
    spot, strike = uniform(rng, n, low=20, high=80), uniform(rng, n, low=20, high=80)
    years = uniform(rng, n, low=0.25, high=5)
    s, k, t = (array.astype(float64) for array in (spot, strike, years))
    spread = volatility * np.sqrt(t)
    d1 = (np.log(s / k) + (rate + volatility**2 / 2) * t) / spread
    n1, n2 = (
        np.fromiter(map(math.erfc, (-d / math.sqrt(2)).tolist()), float64) / 2
        for d in (d1, d1 - spread)
    )
    discounted = k * np.exp(-rate * t)
    call = s * n1 - discounted * n2
    prices = [fresh(call), fresh(call - s + discounted)]
    return Problem((n,), (256,), [n, rate, volatility, spot, strike, years, *prices])


@family("sparse rows")
def spmv_csr(rng: Generator) -> Problem:
    rows = 200_003
    lengths = rng.integers(1, 32, rows)
    starts = np.concatenate([[0], lengths.cumsum()]).astype(int32)
    owner = np.repeat(np.arange(rows), lengths)
    near = (owner + rng.integers(-2000, 2000, owner.size)) % rows
    columns = (np.sort(owner * rows + near) % rows).astype(int32)
    values, x = uniform(rng, owner.size), uniform(rng, rows)
    y = np.bincount(owner, values.astype(float64) * x[columns])
    return Problem((rows,), (128,), [rows, starts, columns, values, x, fresh(y)])


@family("convolution")
def conv_layer(rng: Generator) -> Problem:
    inputs, outputs, size = 16, 32, 56
    weights, bias = uniform(rng, outputs, inputs, 3, 3), uniform(rng, outputs)
    image = uniform(rng, inputs, size, size)
    windows = sliding_window_view(np.pad(image, ((0, 0), (1, 1), (1, 1))), (3, 3), (1, 2))
    sums = np.einsum("fcij,cyxij->fyx", weights.astype(float64), windows, optimize=True)
    out = fresh(np.maximum(sums + bias[:, None, None], 0))
    arguments: list[Argument] = [inputs, outputs, size, weights, bias, image, out]
    return Problem((sums.size,), (256,), arguments, flops=18 * inputs * sums.size)


@family("convolution")
def blur_shared(rng: Generator) -> Problem:
    width, height = 1280, 1000
    weights, image = uniform(rng, 7, 7), uniform(rng, height, width)
    out = filtered(np.pad(image, 3), weights)
    arguments: list[Argument] = [width, height, weights, image, fresh(out)]
    return Problem((width, height), (16, 16), arguments, flops=98 * out.size)


@family("wavefront")
def align_wavefront(rng: Generator) -> Problem:
    pairs, length = 400, 128
    first, second = rng.integers(0, 4, (2, pairs, length), uint8)
    steps = np.arange(length + 1)
    row = np.tile(steps, (pairs, 1))
    for i in range(length):
        best = np.minimum(row[:, :-1] + (first[:, i, None] != second), row[:, 1:] + 1)
        best = np.column_stack([np.full(pairs, i + 1), best])
        row = np.minimum.accumulate(best - steps, axis=1) + steps
    return Problem((pairs * length,), (length,), [first, second, fresh(row[:, -1], int32)])


@family("normalisation")
def softmax(rng: Generator) -> Problem:
    rows, cols = 2000, 1000
    x = uniform(rng, rows, cols, low=-4, high=4)
    powers = np.exp(x.astype(float64))
    return Problem((32 * rows,), (128,), [rows, cols, x, fresh(powers / powers.sum(1)[:, None])])


@family("normalisation")
def layer_norm(rng: Generator) -> Problem:
    rows, cols = 3000, 768
    gain, bias, x = uniform(rng, cols), uniform(rng, cols), uniform(rng, rows, cols)
    centred = x - x.mean(1, float64)[:, None]
    out = centred / np.sqrt(centred.var(1) + 1e-5)[:, None] * gain + bias
    return Problem((256 * rows,), (256,), [cols, gain, bias, x, fresh(out)])


@family("streaming")
def triad_strided(rng: Generator) -> Problem:
    n = 4_000_003
    b, c = rng.random(n), rng.random(n)
    return Problem((320 * 256,), (256,), [n, b, c, fresh(b + 3 * c, float64, tolerance=1e-12)])


@family("transcendental")
def gelu_float4(rng: Generator) -> Problem:
    rows, cols = 1000, 3072
    bias, x = uniform(rng, cols), uniform(rng, rows, cols, low=-3, high=3)
    v = x.astype(float64) + bias
    out = 0.5 * v * (1 + np.tanh(0.7978845608 * (v + 0.044715 * v**3)))
    return Problem((x.size // 4,), (256,), [x.size // 4, cols // 4, bias, x, fresh(out)])


@family("matrix product")
def matmul_registers(rng: Generator) -> Problem:
    return replace(matrix_product(rng, 512), threads=(8 * 256, 8), block=(256, 1))


@family("butterflies")
def bitonic_sort(rng: Generator) -> Problem:
    keys = rng.integers(0, 1 << 30, (500, 512), int32)
    return Problem((keys.size,), (512,), [keys, fresh(np.sort(keys), int32)])


@family("graph")
def bfs_level(rng: Generator) -> Problem:
    nodes, level = 1_000_003, 3
    degrees = rng.integers(1, 12, nodes)
    starts = np.concatenate([[0], degrees.cumsum()]).astype(int32)
    edges = rng.integers(0, nodes, starts[-1], int32)
    levels = rng.choice(np.array([-1, 2, level], int32), nodes, p=[0.7, 0.1, 0.2])
    reached = np.zeros(nodes, uint8)
    reached[edges[np.repeat(levels == level, degrees)]] = 1
    out = Output(np.zeros_like(reached), reached * (levels < 0))
    return Problem((nodes,), (256,), [nodes, level, starts, edges, levels, out])


@family("particles")
def particles(rng: Generator) -> Problem:
    n, step = 1_000_003, 2**-6
    before = np.column_stack([uniform(rng, n, 6), uniform(rng, n, low=1, high=2)])
    position, speed, mass = np.split(before.astype(float64), [3, 6], axis=1)
    speed *= 1 - step * np.linalg.norm(speed, axis=1)[:, None] / mass
    speed[:, 2] -= 9.81 * step
    speed[:, 2] = np.where(position[:, 2] < -0.5, 0.8 * np.abs(speed[:, 2]), speed[:, 2])
    after = np.column_stack([position + step * speed, speed, mass])
    return Problem((n,), (256,), [n, step, before, fresh(after)])


@family("particles")
def lennard_jones(rng: Generator) -> Problem:
    side, count = 28, 64
    cells = np.indices((side,) * 3).reshape(3, -1).T
    n, steps = len(cells), np.delete(np.indices((5, 5, 5)).reshape(3, -1).T - 2, 62, axis=0)
    near = (cells + steps[rng.integers(len(steps), size=(count, n))]) % side
    neighbours = np.ravel_multi_index(tuple(near.T), (side,) * 3).T.astype(int32, order="C")
    atoms = np.column_stack([1.1 * cells + 0.1 * rng.random((n, 3)), np.zeros(n)])
    offsets = atoms - atoms[neighbours]
    inverse = 1 / (offsets**2).sum(-1, keepdims=True)
    forces = (offsets * (inverse > 1 / 9) * inverse**4 * (48 * inverse**3 - 24)).sum(0)
    arguments: list[Argument] = [n, count, neighbours, atoms]
    arguments.append(fresh(forces, float64, tolerance=1e-12))
    return Problem((n,), (128,), arguments, flops=4 * 16 * n * count)


@family("clustering")
def nearest_centre(rng: Generator) -> Problem:
    n, clusters, features = 50_003, 16, 34
    points, centres = uniform(rng, n, features), uniform(rng, clusters, features)
    distances = np.stack([((points - centre.astype(float64)) ** 2).sum(1) for centre in centres])
    out = fresh(distances.argmin(0), int32, outliers=1e-4)
    arguments: list[Argument] = [n, clusters, features, points, centres, out]
    return Problem((n,), (256,), arguments, flops=4 * n * clusters * features)


@family("normalisation")
def rms_norm(rng: Generator) -> Problem:
    rows, cols = 2400, 900
    gain, residual, x = uniform(rng, cols), uniform(rng, rows, cols), uniform(rng, rows, cols)
    total = x.astype(float64) + residual
    out = total / np.sqrt((total**2).mean(1) + 1e-6)[:, None] * gain
    return Problem((32 * rows,), (256,), [rows, cols, gain, residual, x, fresh(out)])


@family("convolution")
def sobel(rng: Generator) -> Problem:
    width, height = 2500, 1500
    image, weights = rng.integers(0, 90, (height, width), uint8), np.outer([1, 2, 1], [-1, 0, 1])
    strength = np.hypot(filtered(image, weights), filtered(image, weights.T))
    after = np.pad(np.floor(strength.clip(max=255)), 1)
    out = Output(np.zeros_like(image), after, is_read=False, slack=1)
    return Problem((width, height), (32, 8), [width, height, image, out])


@family("wavefront")
def binomial_tree(rng: Generator) -> Problem:
    n, steps, jump = 600, 255, 2**-6
    spot, strike = uniform(rng, 2, n, low=40, high=60)
    powers = np.exp(jump * (2 * np.arange(steps + 1) - steps))
    values = np.maximum(spot[:, None] * powers - strike[:, None], 0)
    for _ in range(steps):
        values = 0.4995 * (values[:, :-1] + values[:, 1:])
    return Problem((256 * n,), (256,), [jump, spot, strike, fresh(values, tolerance=1e-4)])


@family("butterflies")
def walsh_transform(rng: Generator) -> Problem:
    x, places = uniform(rng, 2000, 512), np.arange(512)
    signs = (-1.0) ** np.bitwise_count(places[:, None] & places)
    return Problem((x.size // 2,), (256,), [x, fresh(x @ signs)])


@family("stencil")
def wave_3d(rng: Generator) -> Problem:
    n, inside = 130, (slice(2, -2),) * 3
    before, now = rng.random((2, n, n, n))
    steps = [(1, 4 / 3), (-1, 4 / 3), (2, -1 / 12), (-2, -1 / 12)]
    total = sum(weight * np.roll(now, by, axis) for by, weight in steps for axis in range(3))
    after = np.pad((2 * now - before + 0.1 * (total - 7.5 * now))[inside], 2)
    out = Output(np.zeros_like(now), after, is_read=False, tolerance=1e-12)
    return Problem((n, n, n), (16, 4, 4), [n, before, now, out])


@family("divergent loop")
def random_walk(rng: Generator) -> Problem:
    n, steps, bound = 50_003, 300, 14
    seeds = rng.integers(1, 2**32, n, uint32)
    state, place, lasted = seeds.copy(), np.zeros(n, int32), np.full(n, steps)
    for step in range(steps):
        state ^= state << 13
        state ^= state >> 17
        state ^= state << 5
        place += np.where(state & 1024, 1, -1)
        lasted = np.where(np.abs(place) > bound, np.minimum(lasted, step), lasted)
    return Problem((n,), (128,), [n, steps, bound, seeds, fresh(lasted, int32)])


@family("resampling")
def resize_bilinear(rng: Generator) -> Problem:
    size, wanted, scale = 1000, 1600, 0.625
    image, places = uniform(rng, size, size), np.arange(wanted) * scale
    wider = np.array([np.interp(places, np.arange(size), row) for row in image])
    out = np.array([np.interp(places, np.arange(size), column) for column in wider.T]).T
    return Problem((wanted, wanted), (16, 16), [size, wanted, scale, image, fresh(out)])


@family("matrix product")
def attention_scores(rng: Generator) -> Problem:
    heads, length, size = 8, 250, 64
    queries, keys = uniform(rng, 2, heads, length, size)
    out = np.tril(queries.astype(float64) @ keys.mT) / np.sqrt(size)
    arguments: list[Argument] = [length, size, queries, keys, fresh(out)]
    return Problem((length, length, heads), (16, 16, 1), arguments, flops=out.size * size)


@family("n-body")
def coulomb_grid(rng: Generator) -> Problem:
    side, count, spacing = 256, 300, 2**-8
    charges = uniform(rng, count, 4, low=0.1)
    y, x = np.indices((side, side)) * spacing
    out = sum(q / np.sqrt((x - a) ** 2 + (y - b) ** 2 + c**2) for a, b, c, q in charges.tolist())
    arguments: list[Argument] = [side, count, spacing, charges, fresh(np.asarray(out), float32)]
    return Problem((side // 2, side), (16, 8), arguments, flops=8 * count * side**2)


@family("sparse rows")
def spmv_ell(rng: Generator) -> Problem:
    rows, most = 150_003, 16
    near = (np.arange(rows) + rng.integers(-500, 500, (most, rows))) % rows
    is_stored = np.arange(most)[:, None] < rng.integers(10, most + 1, rows)
    columns = np.where(is_stored, near, -1).astype(int32)
    values, x = uniform(rng, most, rows), uniform(rng, rows)
    y = (values.astype(float64) * x[near] * is_stored).sum(0)
    return Problem((rows,), (256,), [rows, most, columns, values, x, fresh(y)])


@family("adam_update")
def adam_update(rng: Generator) -> Problem:
    n, rate = 2_000_003, 2**-7
    gradient, weight, mean = uniform(rng, 3, n)
    square = uniform(rng, n, low=0.1)
    new_mean = 0.9 * mean.astype(float64) + 0.1 * gradient
    new_square = 0.99 * square.astype(float64) + 0.01 * gradient**2
    after = weight - rate * (new_mean / (np.sqrt(new_square) + 1e-8) + 0.01 * weight)
    outputs = [Output(weight, after), Output(mean, new_mean), Output(square, new_square)]
    return Problem((n,), (256,), [n, rate, gradient, *outputs])


@family("normalisation")
def cross_entropy(rng: Generator) -> Problem:
    rows, classes = 1000, 2003
    logits, labels = uniform(rng, rows, classes, low=-5, high=5), rng.integers(0, classes, rows)
    losses = np.log(np.exp(logits.astype(float64)).sum(1)) - logits[np.arange(rows), labels]
    return Problem((128 * rows,), (128,), [classes, logits, labels.astype(int32), fresh(losses)])


@family("convolution")
def fir_filter(rng: Generator) -> Problem:
    n = 4000 * 256
    taps, signal = uniform(rng, 33), uniform(rng, n + 32)
    out = np.correlate(signal.astype(float64), taps)
    return Problem((n,), (256,), [taps, signal, fresh(out)], flops=66 * n)


@family("stencil")
def game_of_life(rng: Generator) -> Problem:
    side = 1500
    cells = rng.integers(0, 2, (side, side), uint8)
    around = filtered(np.pad(cells, 1, mode="wrap"), np.ones((3, 3))) - cells
    after = (around == 3) | (around == 2) & (cells == 1)
    return Problem((side, side), (16, 16), [side, cells, fresh(after, uint8)])


@family("stencil")
def lattice_boltzmann(rng: Generator) -> Problem:
    width, height, rate = 700, 400, 1.25
    before = uniform(rng, 9, height, width, low=0.05, high=0.2)
    dy, dx = np.indices((3, 3)).reshape(2, 9, 1, 1) - 1
    f = np.array([np.roll(before[q], (q // 3 - 1, q % 3 - 1), (0, 1)) for q in range(9)], float64)
    density = f.sum(0)
    u, v = (f * dx).sum(0) / density, (f * dy).sum(0) / density
    along, weights = 3 * (dx * u + dy * v), 4 / 9 / 4.0 ** (dx**2 + dy**2)
    rest = weights * density * (1 + along + along**2 / 2 - 1.5 * (u**2 + v**2))
    out = fresh(f + rate * (rest - f))
    return Problem((width, height), (32, 4), [width, height, rate, before, out])


@family("solvers")
def elimination_step(rng: Generator) -> Problem:
    n, pivot = 1600, 37
    a = rng.random((n, n)) + 1
    after, rest = a.copy(), slice(pivot + 1, n)
    after[rest, rest] -= np.outer(a[rest, pivot] / a[pivot, pivot], a[pivot, rest])
    return Problem((n, n), (16, 16), [n, pivot, Output(a, after, tolerance=1e-12)])


@family("solvers")
def tridiagonal(rng: Generator) -> Problem:
    count, size = 10_003, 64
    lower, upper, solution = uniform(rng, 3, size, count)
    diagonal = uniform(rng, size, count, low=3, high=4)
    padded = np.pad(solution.astype(float64), ((1, 1), (0, 0)))
    right = (lower * padded[:-2] + diagonal * solution + upper * padded[2:]).astype(float32)
    return Problem((count,), (128,), [count, lower, diagonal, upper, right, fresh(solution)])


@family("ray_spheres")
def ray_spheres(rng: Generator) -> Problem:
    side, count = 640, 40
    spheres = np.column_stack([uniform(rng, count, 2), uniform(rng, count, low=3, high=6)])
    spheres = np.column_stack([spheres, uniform(rng, count, low=0.1, high=0.3)])
    y, x = np.indices((side, side)) / side - 0.5
    rays = np.stack([x, y, np.ones_like(x)], -1) / np.sqrt(x * x + y * y + 1)[..., None]
    along = rays @ spheres[:, :3].T
    inside = along**2 - (spheres[:, :3].astype(float64) ** 2).sum(1) + spheres[:, 3] ** 2
    depths = np.where(inside > 0, along - np.sqrt(np.abs(inside)), 100).min(-1)
    out = fresh(depths, outliers=0.001)
    return Problem((side, side), (16, 16), [side, count, spheres, out], flops=10 * count * side**2)


@family("sparse rows")
def page_rank(rng: Generator) -> Problem:
    nodes = 200_003
    degrees = np.minimum(rng.zipf(1.8, nodes), 500)
    starts = np.concatenate([[0], degrees.cumsum()]).astype(int32)
    sources = rng.integers(0, nodes, starts[-1], int32)
    fan_out, ranks = rng.integers(1, 20, nodes, int32), uniform(rng, nodes, low=0)
    sums = np.add.reduceat((ranks / fan_out)[sources], starts[:-1])
    return Problem(
        (nodes,), (256,), [nodes, starts, sources, fan_out, ranks, fresh(0.15 + 0.85 * sums)]
    )


@family("divergent loop")
def hash_lookup(rng: Generator) -> Problem:
    n, size = 500_003, 1 << 16
    keys = rng.choice(1 << 30, size, replace=False).astype(uint32) + 1
    table, homes = np.zeros(size, uint32), (keys ^ keys >> 15) * uint32(0x85EBCA6B) >> 16
    places = np.full(size, -1)
    for number, place in enumerate(homes[: size // 2].tolist()):
        while table[place]:
            place = (place + 1) % size
        table[place], places[number] = keys[number], place
    asked = rng.integers(0, size, n)
    out = Output(np.full(n, -2, int32), places[asked], is_read=False)
    return Problem((n,), (256,), [n, size, table, keys[asked], out])
