"""What becomes a static control part, what is said of the rest, and which loops are parallel."""

import islpy as isl
import pytest
from xdsl.context import Context

from polylift.ir import attributes as at
from polylift.ir.parsing import parse
from polylift.ir.structure import functions, walk
from polylift.polyhedral.model import model_of
from polylift.polyhedral.parallel import MarkParallel


def function(body, attributes=""):
    text = f"""
    !v = memref<?xf64>
    !m = memref<?x?xf64>
    func.func private @effect()
    func.func @f(%n: index, %m: index, %x: !v, %y: !v, %A: !m, %at: memref<?xindex>, %c: i1)
        attributes {{{attributes}}} {{
      %one = arith.constant 1.0 : f64
      {body}
      return
    }}"""
    return parse(text, "f.mlir")


def copy(target, source, name="v"):
    a, b = ("!m" if "%A" in each else "!v" for each in (target, source))
    return f"%{name} = affine.load {source} : {b}\n affine.store %{name}, {target} : {a}\n"


def loop(counter, body, bounds="0 to %n"):
    return f"affine.for %{counter} = {bounds} {{ {body} }}\n"


def parallel_counters(module, **options):
    MarkParallel(**options).apply(Context(), module)
    loops = [op for op in walk(module) if op.name == "affine.parallel"]
    return "".join(op.body.block.args[0].name_hint for op in loops)


FILL = loop("i", "affine.store %one, %x[%i] : !v")
SHIFT = loop("i", copy("%x[%i]", "%x[%i + symbol(%m)]"))
AFTER_K = "affine_map<(k) -> (k + 1)>(%k) to %n"
INDEX = "%k = affine.load %at[%i] : memref<?xindex>"
LOOPS = {
    "copy": (loop("i", copy("%y[%i]", "%x[%i]")), "i"),
    "flow": (loop("i", copy("%x[%i + 1]", "%x[%i]")), ""),
    "anti": (loop("i", copy("%x[%i]", "%x[%i + 1]")), ""),
    "output": (loop("i", copy("%y[0]", "%x[%i]")), ""),
    "odd from even": (loop("i", copy("%x[%i + 1]", "%x[%i]"), "0 to %n step 2"), "i"),
    "unknown distance": (SHIFT, ""),
    "inner only": (loop("i", loop("j", copy("%A[%i + 1, %j]", "%A[%i, %j + 1]"))), "j"),
    "by an outer bound": (
        loop("k", loop("i", loop("j", copy("%A[%i, %j]", "%A[%k, %j + 1]")), AFTER_K)),
        "ij",
    ),
    "private array": (
        loop(
            "i",
            "%t = memref.alloca(%n) : !v\n"
            + copy("%t[0]", "%x[%i]")
            + copy("%y[%i]", "%t[0]", "w"),
        ),
        "i",
    ),
    "gather": (
        loop("i", f"{INDEX} %v = memref.load %x[%k] : !v affine.store %v, %y[%i] : !v"),
        "i",
    ),
    "gather in place": (
        loop("i", f"{INDEX} %v = memref.load %x[%k] : !v affine.store %v, %x[%i] : !v"),
        "",
    ),
    "scatter": (loop("i", f"{INDEX} memref.store %one, %x[%k] : !v"), ""),
    "ragged rows": (
        loop("i", f"{INDEX} scf.for %j = %m to %k step %n {{ {copy('%y[%i]', '%x[0]')} }}"),
        "i",
    ),
    "call": (loop("k", "func.call @effect() : () -> ()\n" + FILL), "i"),
    "condition on data": (loop("i", f"scf.if %c {{ {copy('%x[%i + 1]', '%x[%i]')} }}"), ""),
    "chosen pointer": (
        "%p = arith.select %c, %x, %y : !v\n" + loop("i", copy("%p[%i + 1]", "%x[%i]")),
        "",
    ),
    "two shapes": (
        "%p = memref.reinterpret_cast %A to offset: [0], sizes: [%n], strides: [1] : !m to !v\n"
        + loop("i", copy("%p[%i]", "%A[0, %i + 1]")),
        "",
    ),
}


@pytest.mark.parametrize("name", LOOPS)
def test_parallel_loops(name):
    body, expected = LOOPS[name]
    assert parallel_counters(function(body)) == expected


def test_the_context_decides_dependences():
    module = function(SHIFT, 'polylift.context = "[m, n] -> { : m >= n }"')
    (scop,) = model_of(functions(module))
    assert scop.context.is_equal(isl.Set("[n, m] -> { : m >= n }"))
    assert scop.dependences.is_empty()
    assert parallel_counters(module) == "i"


def test_a_loop_stays_sequential_when_the_quota_runs_out():
    module = function(FILL)
    assert parallel_counters(module, isl_quota=10) == ""
    assert [r.id for r in at.remarks_of(functions(module)[0])] == ["isl-quota"]
    assert parallel_counters(module) == "i"


def test_a_smaller_quota_gives_more_dependences_and_then_no_model():
    body = copy("%x[%i]", "%x[%j]") + copy("%x[%j + 1]", "%x[%k]", "w")
    (f,) = functions(function(loop("k", loop("i", loop("j", body)))))
    (exact,) = model_of([f], 0)
    outcomes = []
    for power in range(24, 4, -1):
        model = model_of([f], 2**power)
        outcome = "none" if not model else "exact" if model[0].exact else "more"
        assert ("isl-quota" in [r.id for r in model.remarks]) == (outcome != "exact")
        if outcome == "more":
            assert exact.dependences.is_strict_subset(model[0].dependences)
        outcomes.append(outcome)
    assert list(dict.fromkeys(outcomes)) == ["exact", "more", "none"]


def test_a_bound_that_is_loaded_starts_a_new_part():
    load = "%count = affine.load %at[0] : memref<?xindex>\n"
    second = loop("i", copy("%y[%i]", "%x[%i]"), "0 to %count")
    model = model_of(functions(function(FILL + load + second)))
    assert [scop.parameters for scop in model] == [("n",), ("count",)]


def test_a_write_under_a_condition_on_data_hides_no_earlier_write():
    maybe = loop("i", "scf.if %c { affine.store %one, %x[%i] : !v }")
    model = model_of(functions(function(FILL + maybe + loop("i", copy("%y[%i]", "%x[%i]")))))
    expected = "[n] -> { S0[i] -> S2[i] : 0 <= i < n; S1[i] -> S2[i] : 0 <= i < n }"
    assert model[0].flow.is_equal(isl.UnionMap(expected))
    assert not model[0].exact
    assert [remark.id for remark in model.remarks] == ["may-access"]


def test_names_that_isl_reserves_are_changed():
    body = "%max = arith.muli %n, %m : index\n" + loop(
        "mod", copy("%y[%mod]", "%x[0]"), "0 to %max"
    )
    (scop,) = model_of(functions(function(body)))
    assert isl.UnionMap(str(scop.writes)).is_equal(
        isl.UnionMap("[max_] -> { S0[i] -> y[i] : 0 <= i < max_ }")
    )
