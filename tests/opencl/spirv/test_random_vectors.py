"""Random vector code, which is split into scalars on import and put together again for SPIR-V."""

import os
import random

import numpy as np
import pytest
from three_ways import Program

SEEDS = range(int(os.environ.get("POLYLIFT_FUZZ_SEEDS", "1")))
NAMES = "abcd"


class Generator:
    def __init__(self, seed, lanes):
        self.pick, self.lanes = random.Random(seed).choice, lanes

    def lane(self):
        return f"{self.pick(range(self.lanes)):x}"

    def vector(self, depth):
        name, n = self.pick(NAMES), self.lanes
        if not depth:
            swizzle = "".join(self.lane() for _ in range(n))
            return self.pick(
                [name, name, name, f"{name}.s{swizzle}", f"(uint{n})({self.scalar()})"]
            )
        x, y, z = (self.vector(self.pick(range(depth))) for _ in range(3))
        return self.pick(
            [
                *(f"({x} {operator} {y})" for operator in ("+", "-", "*", "^", ">>")),
                f"({x} / ({y} | 1))",
                f"({x} < {y} ? {z} : {name})",
                f"rotate({x}, {y})",
                f"convert_uint{n}(convert_float{n}({x} & 255) * 3 + convert_float{n}({y} & 63))",
                f"((global uint{n} *)data)[4 * {self.scalar()} % 64]",
            ]
        )

    def scalar(self):
        return f"{self.pick(NAMES)}.s{self.lane()}"

    def statements(self, depth, count=4):
        return " ".join(self.statement(depth) for _ in range(count))

    def statement(self, depth):
        kind = self.pick(range(8 if depth else 5))
        if kind < 4:
            return f"{self.pick(NAMES)} {self.pick('+^')}= {self.vector(2)};"
        if kind == 4:
            return f"{self.scalar()} = {self.scalar()} + {self.pick(range(9))};"
        first, second = self.statements(depth - 1, 2), self.statements(depth - 1, 1)
        if kind == 5:
            return f"if ({self.scalar()} & 8) {{ {first} }} else {{ {second} }}"
        leave = f"if ({self.scalar()} % 5 == 0) {self.pick(['break', 'continue'])};"
        return f"for (uint i = {self.scalar()} % 4; i--;) {{ {first} {leave} {second} }}"

    def block(self):
        t = f"uint{self.lanes}"
        loads = ", ".join(f"{x} = ((global {t} *)data)[id + {i}]" for i, x in enumerate(NAMES))
        stores = " ".join(f"*(global {t} *)out = {x}; out += 16;" for x in NAMES)
        return f"{{ {t} {loads}; {self.statements(2, 6)} {stores} }}"


@pytest.mark.parametrize("seed", SEEDS)
def test_random_vector_code(seed):
    blocks = "\n".join(Generator(100 * seed + n, n).block() for n in (2, 3, 4, 8))
    program = Program(f"""kernel void k(global uint *out, global uint *data) {{
      int id = get_global_id(0); out += 256 * id; {blocks} }}""")
    data = np.random.default_rng(seed).integers(0, 2**32, 1024, "u4")
    ours, theirs = (
        program.run(way, "k", 1, 16, [np.zeros((16, 4, 4, 16), "u4"), data])[0]
        for way in ("spirv", "source")
    )
    for i, lanes in enumerate((2, 3, 4, 8)):
        np.testing.assert_array_equal(ours[:, i, :, :lanes], theirs[:, i, :, :lanes])
