"""The problems of kernels/fresh/, which were written after the compiler was tuned.

They show what to expect of other code, so replace them once the compiler is tuned on them.
"""

import numpy as np
from numpy import float64, int32
from numpy.random import Generator
from problems import Argument, Benchmark, Output, Problem, fresh, uniform


def depthwise_conv(rng: Generator) -> Problem:
    channels, side, size, dilation = 96, 112, 3, 2
    image, weights = uniform(rng, channels, side, side), uniform(rng, channels, size, size)
    padded = np.pad(image.astype(float64), ((0, 0), (dilation,) * 2, (dilation,) * 2))
    out = sum(
        weights[:, y, x, None, None] * padded[:, y * dilation :, x * dilation :][:, :side, :side]
        for y, x in np.ndindex(size, size)
    )
    arguments: list[Argument] = [image.size, side, size, dilation, weights, image]
    return Problem((image.size,), (256,), [*arguments, fresh(np.clip(out, 0, 6))])


def time_warping(rng: Generator) -> Problem:
    count, length = 300, 128
    query, series = uniform(rng, length), uniform(rng, count, length)
    costs = np.full((length + 1, length + 1, count), np.inf)
    costs[0, 0] = 0
    for i, j in np.ndindex(length, length):
        least = np.minimum(np.minimum(costs[i, j + 1], costs[i + 1, j]), costs[i, j])
        costs[i + 1, j + 1] = least + (float64(query[i]) - series[:, j]) ** 2
    return Problem((count * length,), (length,), [query, series, fresh(costs[-1, -1])])


def softmax_gradient(rng: Generator) -> Problem:
    rows, cols = 4000, 500
    y, dy = uniform(rng, rows, cols, low=0), uniform(rng, rows, cols)
    y /= y.sum(1, keepdims=True)
    dx = y * (dy - (y.astype(float64) * dy).sum(1, keepdims=True))
    return Problem((32 * rows,), (128,), [cols, y, dy, fresh(dx)])


def upsample_add(rng: Generator) -> Problem:
    channels, side = 64, 200
    coarse, fine = uniform(rng, channels, side // 2, side // 2), uniform(rng, channels, side, side)
    out = fine + coarse.repeat(2, 1).repeat(2, 2)
    return Problem((512 * 256,), (256,), [fine.size, side, coarse, fine, fresh(out)])


def skin_vertices(rng: Generator) -> Problem:
    n, joints = 400_003, 64
    points, matrices = uniform(rng, n, 4), uniform(rng, joints, 3, 4)
    pairs, share = rng.integers(0, joints, (n, 2), int32), uniform(rng, n, low=0)
    moved = np.einsum("njrc,nc->njr", matrices[pairs].astype(float64), points)
    mixed = share[:, None] * moved[:, 0] + (1 - share[:, None]) * moved[:, 1]
    out = fresh(np.column_stack([mixed, np.ones(n)]))
    return Problem((n,), (256,), [n, matrices, pairs, share, points, out])


def min_plus(rng: Generator) -> Problem:
    n = 384
    a, b = rng.integers(1, 1000, (2, n, n), int32)
    out = np.array([(row[:, None] + b).min(0) for row in a])
    return Problem((n // 2, n // 2), (16, 16), [n, a, b, fresh(out, int32)])


def odd_even_sort(rng: Generator) -> Problem:
    lists, length = 1500, 64
    keys = rng.integers(0, 10**6, (lists, length), int32)
    return Problem((lists * length // 2,), (length // 2,), [keys, fresh(np.sort(keys), int32)])


def relax_edges(rng: Generator) -> Problem:
    nodes, edges = 100_003, 1_500_007
    sources, targets = np.sort(rng.integers(0, nodes, edges, int32)), rng.integers(0, nodes, edges)
    lengths, before = rng.integers(1, 100, edges, int32), rng.integers(0, 1000, nodes, int32)
    after = before.copy()
    np.minimum.at(after, targets, before[sources] + lengths)
    arguments: list[Argument] = [edges, sources, targets.astype(int32), lengths, before]
    return Problem((edges,), (256,), [*arguments, Output(before, after)])


def push_charges(rng: Generator) -> Problem:
    n, cells, step = 1_000_003, 4096, 2**-4
    before = np.column_stack([uniform(rng, n, low=0, high=cells - 1), uniform(rng, n, 3)])
    field = uniform(rng, cells + 1)
    x, u, v, charge = before.astype(float64).T
    kick = charge * step * np.interp(x, np.arange(cells + 1), field)
    turn = charge * step
    u, v = ((u + kick) + turn * v) / (1 + turn**2), (v - turn * (u + kick)) / (1 + turn**2)
    after = np.column_stack([x + step * u, u, v, charge])
    return Problem((n,), (256,), [n, step, field, Output(before, after, tolerance=1e-7)])


def shallow_water(rng: Generator) -> Problem:
    n, ratio = 700, 2**-4
    before = rng.random((3, n, n)) + np.array([1, -0.5, -0.5])[:, None, None]
    h, p, q = before
    across = np.array([p, p * p / h + 4.9 * h * h, p * q / h])
    down = np.array([q, p * q / h, q * q / h + 4.9 * h * h])
    east, west, south, north = (
        (..., slice(1 + y, n - 1 + y), slice(1 + x, n - 1 + x))
        for y, x in ((0, 1), (0, -1), (1, 0), (-1, 0))
    )
    after = np.zeros_like(before)
    after[:, 1:-1, 1:-1] = (before[east] + before[west] + before[south] + before[north]) / 4
    after[:, 1:-1, 1:-1] -= ratio * (across[east] - across[west] + down[south] - down[north])
    out = Output(np.zeros_like(before), after, is_read=False, tolerance=1e-12)
    return Problem((n, n), (16, 16), [n, ratio, before, out])


_MAKERS = (
    *(depthwise_conv, time_warping, softmax_gradient, upsample_add, skin_vertices),
    *(min_plus, odd_even_sort, relax_edges, push_charges, shallow_water),
)
FRESH = [Benchmark(make.__name__, make.__name__, make) for make in _MAKERS]
