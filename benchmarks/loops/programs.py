"""The size and the data of each loop program, and the C code that calls it."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Array:
    """See `array` in harness.h."""

    element: str
    count: int
    stride: int = 0
    lift: float = 0
    symbol: str = ""  # a global of the kernel's, and so not an argument

    def named(self, symbol: str) -> "Array":
        return replace(self, symbol=symbol)


def floats(*shape: int) -> Array:
    return Array("float", math.prod(shape))


def doubles(*shape: int) -> Array:
    return Array("double", math.prod(shape))


def ints(*shape: int) -> Array:
    return Array("int", math.prod(shape))


def dominant(n: int) -> Array:
    """A square matrix that needs no pivoting."""
    return Array("double", n * n, stride=n + 1, lift=n)


@dataclass(frozen=True)
class Program:
    name: str
    family: str
    scalars: list[float]
    arrays: list[Array]
    calls: int = 1

    @property
    def source(self) -> Path:
        return HERE / "kernels" / f"{self.name}.c"

    def caller(self) -> str:
        """A translation unit of its own, so that no compiler sees the sizes or the allocations."""
        prototype = re.search(rf"^void {self.name}\([^)]*\)", self.source.read_text(), re.MULTILINE)
        assert prototype, f"{self.source} must define {self.name}"
        lines = ['#include "harness.h"', f"{prototype[0]};", "void problem(void) {"]
        arguments = [str(scalar) for scalar in self.scalars]
        for number, array in enumerate(self.arrays):
            filling = f"{array.element.upper()}, {array.count}, {array.stride}, {array.lift}"
            if array.symbol:
                lines += [f"extern char {array.symbol}[];", f"array({array.symbol}, {filling});"]
            else:
                lines.append(f"void *a{number} = array(NULL, {filling});")
                arguments.append(f"a{number}")
        call = f"for (int i = 0; i < {self.calls}; i++) {self.name}({', '.join(arguments)});"
        return "\n".join([*lines, "start_clock();", call, "stop_clock();", "}\n"])


PROGRAMS = [
    Program(
        "matmul",
        "contraction",
        [500, 600, 550],
        [floats(500, 550), floats(550, 600), floats(500, 600)],
    ),
    Program(
        "dense_layer",
        "contraction",
        [200, 784, 1000],
        [floats(200, 784), floats(1000, 784), floats(1000), floats(200, 1000)],
    ),
    Program("batched_matmul", "contraction", [300, 72], [doubles(300, 72, 72)] * 3, calls=4),
    Program("tensor_contraction", "contraction", [12, 44], [doubles(12, 12, 44, 44)] * 3),
    Program("min_plus", "contraction", [500], [ints(500, 500)] * 3),
    Program(
        "distances",
        "contraction",
        [1000, 2000, 100],
        [floats(1000, 100), floats(2000, 100), floats(1000, 2000)],
    ),
    Program(
        "conv_layer",
        "convolution",
        [64, 64, 56, 56],
        [floats(64, 58, 58), floats(64, 64, 3, 3), floats(64), floats(64, 56, 56)],
    ),
    Program(
        "image_filter",
        "convolution",
        [1080, 1920, 9],
        [floats(1080, 1920), floats(9, 9), floats(1080, 1920)],
    ),
    Program("diffusion_2d", "stencil", [40, 1200, 1400], [doubles(1200, 1400)] * 3),
    Program(
        "wave_3d",
        "stencil",
        [30],
        [floats(130, 160, 200).named(name) for name in ("pressure", "velocity")],
    ),
    Program("relaxation", "stencil", [20, 1000, 1.5], [doubles(1000, 1000)] * 2),
    Program("back_substitution", "solver", [800, 450], [dominant(800), *[doubles(800, 450)] * 2]),
    Program("elimination", "solver", [1100], [dominant(1100)]),
    Program(
        "tridiagonal",
        "solver",
        [3000, 500],
        [
            doubles(3000, 500),
            Array("double", 3000 * 500, stride=1, lift=2),
            *[doubles(3000, 500)] * 3,
        ],
        calls=10,
    ),
    Program(
        "covariance",
        "statistics",
        [1200, 450],
        [doubles(1200, 450), doubles(450), doubles(450, 450)],
    ),
    Program(
        "column_moments",
        "statistics",
        [4000, 1500],
        [floats(4000, 1500), *[floats(1500)] * 3],
        calls=3,
    ),
    Program(
        "sensor_summary",
        "statistics",
        [3000, 3000, 9000],
        [ints(3000, 3000), Array("long", 4)],
        calls=30,
    ),
    Program("momentum_step", "streaming", [4_000_000, 0.01], [floats(4_000_000)] * 5, calls=12),
    Program("transpose", "streaming", [2500, 3000], [floats(2500, 3000)] * 2, calls=5),
    Program(
        "hubs",
        "streaming",
        [],
        [
            doubles(2500, 2500).named("links"),
            *(
                doubles(2500).named(name)
                for name in ("hub", "authority", "new_hub", "new_authority")
            ),
        ],
        calls=3,
    ),
]
