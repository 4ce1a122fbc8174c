"""Evaluate a table of OpenCL expressions in one program, and compare each with its expected value.

Each work-item evaluates every expression on its own element of the inputs `x`, `y` and `z`.
"""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np
from three_ways import Program, to_spirv

COUNT = 1024
LONG = np.longdouble
INTEGERS = ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong"]
_CODES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
DTYPES = {
    name: np.dtype(code).type
    for name, code in zip([*INTEGERS, "half", "float", "double"], _CODES, strict=True)
}
_CASES_PER_KERNEL = 100


def type_name(array):
    """Rows are work-items, and columns are a vector's lanes."""
    element = next(name for name, dtype in DTYPES.items() if array.dtype == dtype)
    return element + "".join(map(str, array.shape[1:]))


def signed(name):
    return {"half": "short", "float": "int", "double": "long"}.get(name, name.removeprefix("u"))


def unsigned(name):
    return "u" + signed(name)


def vector(array, lanes):
    """As many rows, with other elements of the array in each."""
    return np.stack([np.roll(array, 37 * lane) for lane in range(lanes)], axis=1)


def _edges(name):
    dtype = DTYPES[name]
    if name in INTEGERS:
        info = np.iinfo(dtype)
        near = [0, 1, 2, 3, -1, -2, info.bits, info.max, info.max - 1, info.min, info.min + 1]
        near += [info.max // 2, info.max // 2 + 1, 1 << info.bits // 2, (1 << info.bits // 2) - 1]
        return wrapped(near, name)
    info = np.finfo(dtype)
    near = [0, info.smallest_subnormal, info.tiny, 0.5, 1, 1 + info.eps, 1.5, 2, 3, info.max]
    near = np.array([*near, np.inf], dtype)
    return np.concatenate([near, -near, np.array([np.nan], dtype)])


def wrapped(numbers, name):
    """Python's integers, modulo the size of the type."""
    bits = np.array(numbers, object) % 2 ** (8 * np.dtype(DTYPES[name]).itemsize)
    return bits.astype(DTYPES[unsigned(name)]).view(DTYPES[name])


@cache
def inputs(name):
    """x, y and z. Each pair of edge values meets in x and y, and the rest is random."""
    rng, dtype, edges = np.random.default_rng(0), DTYPES[name], _edges(name)
    heads = np.repeat(edges, len(edges)), np.tile(edges, len(edges))
    columns = []
    for head in (*heads, rng.choice(edges, len(edges) ** 2)):
        rest = COUNT - len(head)
        anything = np.frombuffer(rng.bytes(rest * edges.itemsize), dtype)
        if name in INTEGERS:
            kinds = [anything, anything >> rng.integers(0, 8 * edges.itemsize, rest).astype(dtype)]
        else:
            quiet = np.where(np.isnan(anything), np.nan, anything)
            kinds = [quiet, rng.uniform(-1, 1, rest), rng.uniform(-40, 40, rest)]
            kinds += [rng.integers(-40, 40, rest) / 4]
        tail = np.choose(np.arange(rest) % len(kinds), [kind.astype(dtype) for kind in kinds])
        columns.append(np.concatenate([head, tail]))
    # Ordinary and special values are to share vectors.
    order = rng.permutation(COUNT)
    return tuple(column[order] for column in columns)


@dataclass
class Case:
    """`expected` is exact, in long double for a real result. A zero must have the right sign.

    The result may be `ulps` plus `absolute` away, and only where `where` holds is it looked at.
    """

    expression: str
    result: str  # the element type
    arguments: tuple
    expected: np.ndarray
    ulps: float = 0
    absolute: object = 0
    where: object = True
    signed_zeros: bool = True

    def __str__(self):
        return f"{self.expression} of {', '.join(map(type_name, self.arguments))}"

    def wrong(self, found):
        if self.result in INTEGERS:
            return (found != self.expected) & self.where
        info, exact = np.finfo(found.dtype), np.asarray(self.expected, LONG)
        beyond = np.ldexp(LONG(1), info.maxexp)
        error = np.abs(
            np.clip(found.astype(LONG), -beyond, beyond) - np.clip(exact, -beyond, beyond)
        )
        exponent = np.frexp(np.clip(np.abs(exact), info.tiny, info.max))[1]
        ulp = np.where(exact == 0, 0, np.ldexp(LONG(1), exponent - info.nmant - 1))
        right = (error <= self.ulps * ulp + self.absolute) & (~np.isinf(exact) | (found == exact))
        if self.signed_zeros:
            right &= (exact != 0) | (found != 0) | (np.signbit(found) == np.signbit(exact))
        return ~(right | (np.isnan(found) & np.isnan(exact))) & self.where


class _Buffer:
    """Arrays one after another, each with its vectors of three padded to four."""

    def __init__(self, name):
        self.name, self.pieces, self.starts = name, [], {}

    def element(self, array):
        if id(array) not in self.starts:
            self.starts[id(array)] = sum(piece.nbytes for piece in self.pieces)
            padded = np.pad(array, ((0, 0), (0, 1))) if array.shape[1:] == (3,) else array
            self.pieces.append(np.ascontiguousarray(padded))
        return f"((global {type_name(array)} *)({self.name} + {self.starts[id(array)]}))[i]"

    def joined(self):
        return np.concatenate([piece.reshape(-1).view(np.uint8) for piece in self.pieces])

    def split(self, joined):
        for start, piece in zip(self.starts.values(), self.pieces, strict=True):
            yield joined[start : start + piece.nbytes].view(piece.dtype).reshape(piece.shape)


def _program(cases):
    given, made = _Buffer("in"), _Buffer("out")
    results = [np.zeros(np.shape(case.expected), DTYPES[case.result]) for case in cases]
    lines = []
    for case, result in zip(cases, results, strict=True):
        named = zip("xyz", case.arguments, strict=False)
        loads = " ".join(f"{type_name(a)} {name} = {given.element(a)};" for name, a in named)
        lines.append(f"  {{ {loads} {made.element(result)} = {case.expression}; }}\n")
    kernels = [
        f"kernel void k{start}(global uchar *restrict in, global uchar *restrict out) {{\n"
        f"  size_t i = get_global_id(0);\n{''.join(lines[start : start + _CASES_PER_KERNEL])}}}\n"
        for start in range(0, len(lines), _CASES_PER_KERNEL)
    ]
    return "".join(kernels), given, made


def _evaluate(way, cases, options):
    code, given, made = _program(cases)
    program = Program(code, ["-cl-std=CL3.0", *(options if way == "cpu" else ())])
    arguments = [given.joined(), made.joined()]
    for kernel in re.findall(r"kernel void (\w+)", code):
        arguments = program.run(way, kernel, COUNT // 64, 64, arguments)
    for case, found in zip(cases, made.split(arguments[1]), strict=True):
        yield case, found[:, :3] if np.shape(case.expected)[1:] == (3,) else found


def unvectorised(way):
    """The options for scalar code in just one version, which compiles soonest."""
    return ["--cpu-strategy=fibers"] * (way == "cpu")


def check(way, cases, vectorised=True):
    """Scalar code will do for what is plain arithmetic."""
    options = () if vectorised else unvectorised("cpu")
    results = [(case, found, case.wrong(found)) for case, found in _evaluate(way, cases, options)]
    results = [result for result in results if result[2].any()]
    if results and way == "spirv":
        # Drivers miss some special values. That is theirs if they miss them from source too.
        from_source = _evaluate("source", [case for case, _, _ in results], ())
        for (_, found, wrong), (_, theirs) in zip(results, from_source, strict=True):
            bits = DTYPES[unsigned(type_name(found.reshape(-1)))]
            wrong &= found.view(bits) != theirs.view(bits)
    faults = []
    for case, found, wrong in results:
        for row, *_ in np.argwhere(wrong)[:1]:
            at = ", ".join(str(argument[row]) for argument in case.arguments)
            faults.append(f"{case} at {at}: {found[row]!s}, not {case.expected[row]!s}")
    assert not faults, "\n".join(faults)


def check_with_halves(way, cases):
    """PoCL cannot compute with halves, so their SPIR-V is only validated."""
    if way == "cpu":
        check(way, cases, vectorised=False)
    else:
        assert to_spirv(_program(cases)[0], ["-cl-std=CL3.0"])
