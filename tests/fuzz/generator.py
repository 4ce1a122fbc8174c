"""Random CUDA programs that check themselves. fuzz_kernels.py runs them.

Each kernel is compared with its own text compiled as host C++, by harness.h.
Kernels have no races: a thread writes only places that it owns, shared memory changes hands at
barriers, and atomics commute. Floats stay small multiples of 1/16, so their sums are exact.
"""

import random
from functools import partial
from math import prod
from pathlib import Path

import calls
import element_idioms
from expressions import BIG, BLOCK, FEW, OUTPUTS, THREAD, WARP, Expressions, Scope
from idioms import ANYWHERE, WITH_BARRIERS, WITH_LOCAL_INDEX, Idioms
from integers import Integer, anything
from statements import Statements

HARNESS = Path(__file__).resolve().with_name("harness.h")
ROUND = [(32, 1, 1), (64, 1, 1), (128, 1, 1), (256, 1, 1), (96, 1, 1), (16, 16, 1), (32, 4, 1)]
ROUND += [(8, 8, 2), (4, 16, 1), (2, 2, 16), (1, 64, 1), (24, 4, 1)]
ODD = [
    (1, 1, 1),
    (7, 1, 1),
    (33, 1, 1),
    (100, 1, 1),
    (250, 1, 1),
    (17, 9, 1),
    (5, 3, 7),
    (70, 3, 1),
]
GRIDS = [(1, 1, 1), (3, 1, 1), (4, 1, 1), (2, 2, 1), (1, 3, 1), (2, 1, 2)]
PARAMETERS = (
    "const int *a, const int *b, const int *order, const float *x, int *out, const int *alias,\n"
    "    float *y, double *d, unsigned long long *wide, unsigned char *bytes, int *zeros,\n"
    "    int n, int few, int big, unsigned huge"
)


class Kernel(Expressions, Statements, Idioms, element_idioms.ElementIdioms, calls.Calls):
    """Its name decides its text. The statements whose numbers are `omitted` are left out."""

    def __init__(self, name, allow_warps, allow_fibers, omitted=frozenset()):
        self.name, self.random = name, random.Random(name)
        self.omitted, self.begun, self.kept = omitted, 0, []
        self.calls, self.functions = self.chance(0.35), {}
        self.allow_fibers = self.chance(0.5) and allow_fibers
        self.index_type = self.pick("int", "int", "unsigned", "size_t")
        # A regular kernel is short and has the shapes that the optimisations look for.
        self.regular, self.flat = self.chance(0.55), self.chance(0.5)
        self.warps = self.chance(0.1 if self.regular else 0.25) and allow_warps
        self.barriers = self.chance(0.2 if self.regular else 0.5)
        idioms = (*WITH_BARRIERS, "tile_walk", *WITH_LOCAL_INDEX, *ANYWHERE, "window", "components")
        self.idiom = self.pick(*idioms) if self.chance(0.85 if self.regular else 0.3) else None
        self.barriers |= self.idiom in WITH_BARRIERS
        self.has_tile = self.idiom in ("tile_walk", "refill") or (
            self.barriers and self.chance(0.15)
        )
        self.array, self.constant_block = self.chance(0.2), self.chance(0.7 if self.idiom else 0.5)
        self.count, self.budget = 0, self.random.randint(*((1, 4) if self.regular else (4, 9)))
        # Only a kernel that never names its place in its block can have its blocks fused.
        self.cooperates = self.warps or self.barriers or self.chance(0.25)
        self.cooperates |= self.idiom in WITH_LOCAL_INDEX
        self.strides = self.regular and not self.cooperates and self.chance(0.4)
        self.layouts = {array: self.layout() for array in (*OUTPUTS, "y", "d")}
        if self.idiom in ("records", "fields"):
            widths = {array: self.pick(2, 3, 4, 7, 8) for array in self.layouts}
            self.layouts = {array: (n, f"g * {n} + {{k}}") for array, n in widths.items()}
        if self.idiom == "pieces":
            self.layouts = {array: self.dealt_layout() for array in self.layouts}
        blocks, grids = (
            [size for size in sizes if size[0] == prod(size) or not self.flat]
            for sizes in (ROUND + ODD * (not self.warps), GRIDS)
        )
        if self.constant_block:
            blocks = [self.pick(*(size for size in blocks if size != (1, 1, 1)))]
        self.shapes = [(self.pick(*grids), self.pick(*blocks)) for _ in range(4)]

    def text(self):
        index, local = self.index_type, self.pick("int", "unsigned")
        lines = [f"{index} gx = blockIdx.x * blockDim.x + threadIdx.x;"]
        if self.flat:
            lines += [f"{index} gy = 0, height = 1, total = gridDim.x * blockDim.x, g = gx;"]
            lines += [f"{local} t = threadIdx.x, size = blockDim.x;"]
        else:
            lines += [
                f"{index} gy = blockIdx.y * blockDim.y + threadIdx.y;",
                f"{index} width = gridDim.x * blockDim.x;",
                "gy += (blockIdx.z * blockDim.z + threadIdx.z) * gridDim.y * blockDim.y;",
                f"{index} height = gridDim.y * blockDim.y * gridDim.z * blockDim.z;",
                f"{index} total = width * height, g = gy * width + gx;",
                f"{local} t = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;",
                f"{local} size = blockDim.x * blockDim.y * blockDim.z;",
            ]
        if self.strides:
            idle = self.pick("(int)g >= few * 70 - 90", "(int)g < few * 9", "gy > few")
            lines += [f"if ({idle}) return;"] * self.chance(0.3)
            start, step = self.pick("g", "g", "g + 3"), self.pick("total", "total", "total + few")
            lines += [f"for ({index} next = {start}, step = {step}; next < n; next += step) {{"]
            lines += [f"{index} g = next, gx = g, gy = 0, height = 1, total = 1024;"]
        lines += ["unsigned u = n, v = g, w = 7; float f = 0;"]
        lines += ["unsigned own[6] = {v, 1, 2, 3, 4, u};"] * self.array
        lines += [
            self.pick(
                *["__shared__ unsigned s[256];"] * 4, "unsigned *s = (unsigned *)dynamic_shared;"
            ),
            "for (int i = t; i < 256; i += size) s[i] = a[i] + blockIdx.x;",
            "__syncthreads();",
        ] * self.barriers
        names = [(BLOCK, Integer("n", "int", 1, 1000)), (BLOCK, FEW)]
        names += [(BLOCK, anything("u", "unsigned"))]
        names += [(THREAD, anything(name, "unsigned")) for name in "vw"]
        width = 1024 if self.strides else max(grid[0] * block[0] for grid, block in self.shapes)
        height = max(prod(grid[1:] + block[1:]) for grid, block in self.shapes)
        sizes = {"g": 1024, "gx": width, "gy": height}
        names += [(THREAD, Integer(name, index, 0, size - 1)) for name, size in sizes.items()]
        if self.regular and self.chance(0.4):
            # A flat index that the kernel takes apart again.
            pitch = self.pick("n", "few + 4", "7", "32", "(few + 1) * 8")
            lines += [f"{index} pitch = {pitch}, jr = gx / pitch, jc = gx % pitch;"]
            lines += [f"{index} jd = gx / (pitch * (few + 1)), jm = jr % (few + 1);"]
            names += [(THREAD, Integer(f"j{part}", index, 0, width - 1)) for part in "rcdm"]
        if self.cooperates:
            names += [(THREAD, Integer("t", local, 0, 255))]
            names += [(BLOCK, Integer("blockIdx.x", "unsigned", 0, 3))]
            names += [(THREAD, Integer("threadIdx.x", "unsigned", 0, 255))]
            names += [(WARP, Integer("(t / 32)", local, 0, 7))] * self.warps
        # A shuffle from a thread that has returned has no defined value.
        scope = Scope(tuple(names), jumps=((WARP if self.warps else THREAD, "return"),))
        if self.has_tile:
            lines += [self.choose_tile(), *self.fill_tile(scope), "__syncthreads();"]
        body = self.components() if self.idiom == "components" else self.body(scope)
        if self.strides:
            body += ["}", *["atomicAdd(zeros + gx % 256, 1);"] * self.chance(0.3)]
        indented = "".join(f"  {line}\n" for line in lines + body)
        functions = "".join(self.functions_for(body))
        return f"{functions}__global__ void {self.name}(\n    {PARAMETERS}) {{\n{indented}}}\n"

    def body(self, scope):
        body = self.jump(scope, " ") if self.chance(0.15 if self.idiom else 0.3) else []
        if self.regular and not self.warps and self.chance(0.3 if self.idiom else 0.6):
            tests = [self.bound(scope) for _ in range(self.pick(1, 1, 2, 3))]
            body += [f"if (!({' && '.join(tests)})) return;"]
        if self.idiom:
            before = self.random.randrange(self.budget)
            after = self.budget - before - 1
            body += self.statements(scope, before)
            kind = getattr(self, self.idiom)
            if self.calls and self.chance(0.5):
                kind = partial(self.call, kind=kind)
            body += self.statement(kind, scope) + self.statements(scope, after)
        else:
            body += self.statements(scope, self.budget)
        result = "v * 5 + w * 3 + u + (int)(f * 16)" + " + own[1] + own[4] * 7" * self.array
        # Without this, a thread that leaves a barrier loop early would seem to write for others.
        body += ["__syncthreads();"] * self.barriers
        return [*body, f"out[{self.layouts['out'][1].format(k=0)}] ^= {result};"]

    def launches(self):
        cases = []
        for grid, block in self.shapes:
            n, few = self.pick(1, 16, 37, 64, 100, 256, 333, 1000), self.random.randint(0, 5)
            numbers = f"{n}, {few}, {BIG}, {self.pick(-3, -20, -70, 2**31 - 9) % 2**32}u"
            overlaps = self.pick("true", "false", "false")
            cases.append(f"\n      {{dim3{grid}, dim3{block}, {overlaps}, {numbers}}}")
        block = f"dim3{self.shapes[0][1]}" if self.constant_block else "hidden_block()"
        return f"  RUN({self.name}, {block},{','.join(cases)});\n"


def program(kernels):
    """It reads itself again, so it must be given to the compiler by its absolute path."""
    texts = "".join(kernel.text() for kernel in kernels)
    return f"""namespace kernels {{
extern __shared__ __align__(16) unsigned char dynamic_shared[];
{calls.PRELUDE}{element_idioms.PRELUDE}{texts}}}
#ifndef TWIN
#define TWIN __BASE_FILE__
#include "{HARNESS}"
int main() {{
{"".join(kernel.launches() for kernel in kernels)}  return finish();
}}
#endif
"""
