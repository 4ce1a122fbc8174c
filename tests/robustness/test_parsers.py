"""Mutated input is read, or refused with a clear error: no parser crashes or hangs on it.

The run is short and seeded. FUZZ_SECONDS gives each parser that much time, and FUZZ_SEED other
inputs.
"""

import json
import os
import re
import signal
import time
import traceback
from itertools import count
from pathlib import Path
from random import Random

import llvmlite.binding as llvm
import pytest

from polylift import Error
from polylift.cli.raise_flags import take_request
from polylift.diagnostics import CompileError, InternalError
from polylift.driver import flags, passes, tuning
from polylift.driver.spellings import tables
from polylift.frontend.llvm_parser import parse_module
from polylift.frontend.ptx.translation import Assembly, Translator
from polylift.ir import attributes as at
from polylift.ir import parsing as mlir
from polylift.ir import types as ty
from polylift.ir.builder import Builder, new_function
from polylift.ir.structure import body
from polylift.ir.text import to_text
from polylift.sparse import load
from polylift.sparsifier import parsing as expressions
from polylift.sparsifier.format_names import format_name, parse_format

SEEDS = Path(__file__).parent / "seeds"
HANG_SECONDS = 10  # of the processor, for one input
TOKEN = re.compile(r'"[^"\n]*"|[%@$#]?\w+|\s+|.', re.DOTALL)
ODD = [
    *("0", "1", "-1", "64", "2147483648", "18446744073709551616", "9" * 5000, "1e999", "nan", "0x"),
    *(
        "é",
        "²",
        "٣",
        "\0",
        "\n",
        "\r\n",
        "\ufeff",
        " ",
        "''",
        '""',
        "(" * 3000,
        *"\"'\\()[]{}<>,:;=-*",
    ),
]


class NotInputError(Exception):
    """No such text can reach the parser."""


def mutated(random, seeds, words):
    """A few tokens are dropped, repeated, or replaced: often by one of their own kind."""
    tokens = list(random.choice(seeds))
    for _ in range(random.choice([1, 1, 1, 2, 3])):
        start = random.randrange(len(tokens) + 1)
        old, other = tokens[start : start + 1], random.choice(seeds)
        kin = [each for each in other if old and kind_of(each) == kind_of(old[0])] or ODD
        piece = other[random.randrange(len(other)) :][: random.randrange(1, 12)]
        word = random.choice(words or ODD)
        new = [[], old * 2, piece, [random.choice(ODD)], [word], [" ", word, " ", *old]]
        tokens[start : start + 1] = random.choice([*new, *[[random.choice(kin)]] * 3])
    return "".join(
        tokens[: random.randrange(len(tokens) + 1)] if random.random() < 0.03 else tokens
    )


def kind_of(token):
    return token[0].isdigit() or token[0].isalpha() * 2 or token[0] * (len(token) > 1)


def read_llvm(text):
    """The parser reads only what LLVM has printed."""
    try:
        module = llvm.parse_assembly(text, llvm.create_context())
        module.verify()
    except RuntimeError:
        raise NotInputError from None
    parsed = parse_module(str(module))
    assert len(parsed.functions) == len(list(module.functions))
    for function in module.functions:
        own = parsed.functions.get(function.name)
        opcodes = [[each.opcode for each in block.instructions] for block in function.blocks]
        assert not own or opcodes == [[i.opcode for i in block] for block in own.blocks.values()]


def read_mlir(text):
    to_text(mlir.parse(text))


def read_format(text):
    order = text.count(",") + 1 if ":" not in text and "compressed" in text else 2
    found = parse_format(text, order)
    assert parse_format(format_name(found), order) == found


def read_einsum(text):
    expressions.from_einsum(text, [len(term) for term in text.partition("->")[0].split(",")])


def file_reader(name, read):
    def read_text(text):
        Path(name).write_bytes(text.encode())
        read(name)

    return read_text


def read_tuning(path):
    flags.parse(["--tuning", path])
    try:
        entries = tuning.read_entries(path)
    except ValueError as reason:  # it becomes a warning
        raise CompileError(str(reason)) from None
    tuning.merged_text(entries, entries[:1])


def read_command_line(text):
    if "\0" in text:
        raise NotInputError
    flags.parse(take_request(text.split(" "))[1])


def read_ptx(text):
    types = [ty.I32, ty.I64, ty.F32, ty.PTR]
    function = new_function("k", types, [], at.location_attribute(None))
    b = Builder(function)
    with b.inside(body(function)):
        statement = Assembly(text, "=r,=f,r,l,f,l", True, body(function).args, [ty.I32, ty.F32])
        Translator(b, False).translate(statement, lambda message, _: CompileError(message))


def seed_files(pattern):
    return [path.read_text() for path in sorted(SEEDS.glob(pattern))]


ENTRY = {"kernel": "k", "device": "cpu", "digest": "0", "source": "a.cu"}
CHOICE = {"coarsen_threads": 2, "vector_width": 8, "strategy": "simd"}
TUNED = {
    "format": tuning.FORMAT,
    "version": tuning.VERSION,
    "kernels": [ENTRY | {"choice": CHOICE}],
}

# For each parser: how to call it, how many inputs CI gives it, valid inputs, and further words.
PARSERS = {
    "llvm": (read_llvm, 400, seed_files("*.ll"), seed_files("llvm_words.txt")[0].split()),
    "mlir": (
        read_mlir,
        100,
        seed_files("*.mlir"),
        ["i0", "i1", "index", "bf16", "vector<4xi1>", "memref<*xf32>", "unit", "[]", "{}", "?"],
    ),
    "expression": (
        expressions.parse,
        500,
        ["y(i) = A(i,j) * x(j) + 2.5e1 * b(i)", "C(i,j) += -(A(i,k) - B(k,i)) * D(k,j) * s"],
        ["1j", "/", "s()", "+=", "."],
    ),
    "einsum": (read_einsum, 300, ["ik,kj->ij", "i,i", "ijk,j->ik"], ["...", "->", "ii"]),
    "format": (
        read_format,
        500,
        ["csr", "bsr(2,3)", "dense,compressed,singleton", "dense:0/2,compressed:1,dense:0%2"],
        ["coo", "csf", "dcsc"],
    ),
    "frostt": (
        file_reader("a.tns", load),
        200,
        ["# comment\n1 2 3 1.5\n2 2 1 -4e2\n", "2 2\n3 4\n1 1 2\n3 4 5\n"],
        ["inf", "1.0", "1d0", "#", "%"],
    ),
    "matrix-market": (
        file_reader("a.mtx", load),
        200,
        [
            "%%MatrixMarket matrix coordinate real symmetric\n% note\n3 3 2\n1 1 2.5\n3 2 -1\n",
            "%%MatrixMarket matrix array integer general\n2 2\n1\n2\n3\n4\n",
        ],
        ["complex", "pattern", "hermitian", "skew-symmetric", "vector"],
    ),
    "pipeline": (
        passes.parse_pipeline,
        200,
        ["simplify,wrap-grid,choose-strategy{strategy=simd}", "coarsen-blocks{factor=2}, simplify"],
        [name for name, _ in passes.describe_passes()],
    ),
    "command-line": (
        read_command_line,
        250,
        [
            "a.cu -O3 -std=c++17 -Xcompiler -Wall,-fPIC -DN=4 -I include -o out -maxrregcount 9",
            "-c -x cu b.c -gencode arch=compute_80,code=sm_80 -rdc=true --coarsen-threads=2 -MD",
            "a.c --parallel --tile-sizes=32 --isl-quota=9 --block-size=8,8 --function=f",
            "a.cl --target=sm_90 -Xptxas -O2 --emit=ptx -cl-std=CL2.0 --vector-width 8",
            "a.cuf -gpu=cc80,managed -Mfree -cuda --gpu-triple=amdgcn-amd-amdhsa --gpu-chip=gfx942",
        ],
        sorted({*tables.ALIASES, *flags._Parser().valued, "@missing"}),
    ),
    "ptx": (
        read_ptx,
        500,
        [
            "{ .reg .pred p; .reg .b32 t<2>; setp.lt.s32 p, $2, 1 << 4; @!p mov.b32 $0, 0x10; }",
            "ld.global.v2.u32 {$0, _}, [$5 + 8]; st.shared.f32 [$2], 0f3F800000;",
            "again: add.cc.u32 $0, $2, -1; fma.rn.ftz.f32 $1, $4, 1.5, $4; bra done; done:",
            "shfl.sync.down.b32 $0, $2, 1, 31, 0xffffffff; mov.u32 $0, %tid.x; bar.sync 0;",
            "cvt.rzi.s32.f32 $0, $4; lop3.b32 $0, $2, $2, 7, 0x96; mov.b64 {$0, $1}, $3;",
            "atom.global.add.u32 $0, [$5], (2 * 3) / 1; bfe.u32 $0, $2, 4, 8;",
            "prmt.b32 $0, $2, 0, 1;",
        ],
        re.findall(
            r"\S+", "u8 s16 u64 f16 f16x2 f64 b128 pred v4 wide hi sat mul div $9 %laneid |"
        ),
    ),
    "tuning": (
        file_reader("a.json", read_tuning),
        300,
        [json.dumps(TUNED)],
        ["null", "true", "[]", "{}", "2.0", '"seconds"'],
    ),
}


def outcome_of(read, text):
    """Whether it was read or refused, or else where it failed."""
    signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
    try:
        read(text)
    except NotInputError:
        return "skipped"
    except Exception as error:  # noqa: BLE001
        if isinstance(error, Error) and not isinstance(error, InternalError):
            return "refused"
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if "polylift" in Path(frame.filename).parts] or frames
        return f"{type(error).__name__} at {Path(own[-1].filename).name}:{own[-1].lineno}"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return "read"


@pytest.fixture(autouse=True)
def _hangs_raise():
    def give_up(*_):
        raise TimeoutError

    before = signal.signal(signal.SIGPROF, give_up)
    yield
    signal.signal(signal.SIGPROF, before)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("command-line", "a.cu -I " + "x" * 300 + " -ccbin " + "x" * 300 + " --emit=none"),
        ("command-line", "a.cu -maxrregcount " + "9" * 5000),
        ("ptx", "@undeclared mov.b32 $0, 1;"),
        ("ptx", ".reg .b32 r<2147483648>;"),
        ("ptx", "mov.b32 $0, " + "(" * 30_000),
    ],
    ids=lambda text: text[:30],
)
def test_what_once_failed(name, text):
    assert outcome_of(PARSERS[name][0], text) == "refused"


@pytest.mark.parametrize("name", PARSERS)
def test_mutations(name, tmp_path, monkeypatch):
    read, usual, texts, words = PARSERS[name]
    monkeypatch.chdir(tmp_path)
    assert {outcome_of(read, text) for text in texts} == {"read"}
    seeds, random = [TOKEN.findall(text) for text in texts], Random(os.environ.get("FUZZ_SEED", ""))
    seconds, started = float(os.environ.get("FUZZ_SECONDS", "0")), time.process_time()
    inputs = {"read": [], "refused": [], "skipped": []}
    for done in count():
        if done >= usual and time.process_time() - started >= seconds:
            break
        text = mutated(random, seeds, words)
        inputs.setdefault(outcome := outcome_of(read, text), []).append(text)
        if outcome == "read" and text and random.random() < 0.05:
            seeds.append(TOKEN.findall(text))  # so that changes add up
    print(name, {outcome: len(each) for outcome, each in inputs.items()})
    faults = {outcome: min(inputs[outcome], key=len) for outcome in list(inputs)[3:]}
    for number, text in enumerate(faults.values()):
        (tmp_path / f"fault-{number}").write_text(text)
    assert not faults, f"{tmp_path} holds an input for each of {list(faults)}"
    assert inputs["read"]
