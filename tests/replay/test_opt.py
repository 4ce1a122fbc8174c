"""`polylift opt`: reading MLIR text, refusing what is malformed, and replaying the pipeline."""

import random
import re
from pathlib import Path

import pytest
from processes import mlir_opt

from polylift import CompileError
from polylift.driver.passes import format_pipeline, parse_pipeline, run_on_text

HERE = Path(__file__).parent
CASES = HERE.parent / "programs" / "cases"
LOWER = "lower-upstream,lower-affine,lower-memref,unwrap-grid"


@pytest.mark.parametrize(
    ("program", "options"),
    [("dynamic_shared_reduction", []), ("global_pointer_initialiser", ["--cpu-strategy=fibers"])],
)
def test_the_printed_pipeline_replays(polylift, program, options):
    command = ("cc", CASES / f"{program}.cu", "--emit=mlir", *options)
    pipeline = polylift(*command, "--print-pipeline").stdout.strip()
    last = pipeline.rpartition(",")[2]
    dumps = polylift(*command, "--dump-after=import", f"--dump-after={last}").stderr
    _, start, end = re.split(r"(?m)^// after .*\n", dumps)
    replayed = polylift("opt", "-", "-p", pipeline, input=start).stdout
    # A dump has no locations, so remarks come to point into the dump.
    assert re.sub(r"loc\(.*?\)", "", replayed).strip() == re.sub(r"loc\(.*?\)", "", end).strip()
    # Stock MLIR reprints the start in its own two ways, and neither changes the outcome.
    for flags in ([], ["--mlir-print-op-generic"]):
        again = run_on_text(mlir_opt(start, *flags), pipeline)
        assert len(again.splitlines()) == len(replayed.splitlines())
        assert re.findall(r"\b[a-z]+\.[a-z_]+ %", again) == re.findall(
            r"\b[a-z]+\.[a-z_]+ %", replayed
        )


@pytest.mark.parametrize("name", ["functions.mlir", "kernels.mlir"])
def test_every_spelling_reads_alike(name):
    text = (HERE / name).read_text()
    custom = mlir_opt(text, "--mlir-print-debuginfo")
    generic = mlir_opt(text, "--mlir-print-op-generic", "--mlir-print-local-scope")
    # What polylift prints, stock MLIR and polylift itself read again.
    reprinted = mlir_opt(run_on_text(custom, ""))
    lowered = [mlir_opt(run_on_text(each, LOWER)) for each in (custom, generic, reprinted)]
    assert len({re.sub(r'source_name = "\w+"', "", each) for each in lowered}) == 1


def test_constants_are_pooled_and_types_interned():
    text = """func.func @f(%c: i1, %p: !llvm.ptr) {
      scf.if %c {
        %a = arith.constant 2 : i24
        %b = arith.constant 2 : i24
        %sum = arith.addi %a, %b : i24
        llvm.store %sum, %p : i24, !llvm.ptr
      }
      return
    }"""
    assert run_on_text(text, "").count("arith.constant") == 1
    assert re.findall(r"arith\.\w+ \S+", run_on_text(text, "simplify")) == ["arith.constant 4"]


def in_function(line):
    return f"func.func @f(%x: i32, %n: index, %a: memref<4xf32>) {{\n  {line}\n  return\n}}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("`", "1:1: error: unexpected character"),
        ("func.func @f() {\n  return", "2:9: error: "),
        (in_function("%y = arith.addi %x, %z : i32"), "2:23: error: %z is not defined here"),
        (in_function("%y = arith.addi %x, %x : i64"), r"2:28: error: .* \(i32, i32\), not \(i64"),
        (in_function("%y = arith.addf %x, %x : i32"), "2:8: error: arith.addf: "),
        (in_function("%x = arith.addi %x, %x : i32"), "2:3: error: .*%x is already defined"),
        (in_function("linalg.softmax"), "2:3: error: the op 'linalg.softmax' is unknown"),
        (in_function('"some.op"() : () -> ()'), "2:3: error: some.op: this op is unknown"),
        (in_function('"llvm.load"() : () -> i32'), "2:3: error: llvm.load: wrong number of"),
        (in_function("affine.load %a[0, 0] : memref<4xf32>"), "2:3: error: .* has 1 dimensions"),
        (in_function("affine.load %a[%n mod 0] : memref<4xf32>"), "2:25: error: a divisor must"),
        (in_function("affine.for %i = 0 to #m(%n) {}"), "2:.*undefined symbol alias '#m'"),
        (in_function("affine.for %i = 0 to 4 step 0 {}"), "2:3: error: .*step must be positive"),
        (in_function("func.call @g() : () -> ()"), "2:3: error: the function @g is not declared"),
        (in_function('"cf.br"()[^next] : () -> ()'), "2:12: error: branches between blocks"),
        ("func.func @f() -> i32 { return }", "1:25: error: func.return: "),
        ("module attributes {polylift.version = 2} {}", "1:1: error: this is version 2 of"),
    ],
)
def test_malformed_text(text, message):
    with pytest.raises(CompileError, match=f"^bad.mlir:{message}"):
        run_on_text(text, "", "bad.mlir")


def test_damaged_text_never_crashes():
    """Each copy loses, repeats or swaps a token. It must be lowered or refused with a place."""
    chance, refused = random.Random(1), 0
    texts = [(HERE / name).read_text() for name in ("functions.mlir", "kernels.mlir")]
    texts += [mlir_opt(text, "--mlir-print-op-generic") for text in texts]
    for text in texts * 20:
        tokens = re.findall(r"[\w%#@.]+\s*|\S\s*", re.sub("//.*", "", text))
        tokens[chance.randrange(len(tokens))] = chance.choice(["", chance.choice(tokens)])
        try:
            run_on_text("".join(tokens), LOWER, "bad.mlir")
        except CompileError as error:
            refused += bool(re.match(r"bad\.mlir:\d+:\d+: error: ", str(error))) or -99
    assert refused > 40


def test_pipelines_as_text():
    text = "simplify,choose-strategy{strategy=fibers}"
    assert format_pipeline(parse_pipeline(f" {text} ")) == text
    for wrong, message in {
        "simplify,nothing": "unknown pass 'nothing'; choose from .*wrap-grid",
        "simplify{depth=1}": "simplify has no option 'depth'",
        "choose-strategy{strategy=gpu}": r"takes auto\|simd\|scalar\|fibers, not 'gpu'",
        "simplify{": "cannot read the pipeline",
    }.items():
        with pytest.raises(CompileError, match=message):
            parse_pipeline(wrong)
    kernels = (HERE / "kernels.mlir").read_text()
    with pytest.raises(CompileError, match=r"simplify cannot take affine(.|\n)*run lower-affine"):
        run_on_text(kernels, "simplify")
    with pytest.raises(CompileError, match="run wrap-grid first"):
        run_on_text(kernels, f"{LOWER},make-variants")


def test_the_command(polylift, tmp_path):
    listed = polylift("opt", "--list").stdout
    for name in polylift("cc", "x.mlir", "--print-pipeline").stdout.strip().split(","):
        assert re.search(rf"(?m)^{name}\S* +\w", listed)
    (tmp_path / "bad.mlir").write_text(in_function("%y = arith.addi %x, %z : i32"))
    done = polylift("opt", "bad.mlir", "-o", "out.mlir", cwd=tmp_path, status=1)
    assert done.stderr.splitlines()[1:] == [
        "    2 |   %y = arith.addi %x, %z : i32",
        "      |                       ^",
    ]
    assert not (tmp_path / "out.mlir").exists()
    assert "unknown pass" in polylift("opt", "bad.mlir", "-p", "x", cwd=tmp_path, status=2).stderr
