"""--import-schedule: what is accepted, and how the rest is refused."""

from itertools import pairwise
from pathlib import Path

import islpy as isl
import pytest
from processes import output_of

import polylift as api
from polylift.polyhedral import imported
from polylift.polyhedral.export import as_isl, as_openscop
from polylift.polyhedral.schedule_files import MisfitError, read_schedules

SOURCE = Path(__file__).with_name("scheduled.c")
PLUTO = SOURCE.with_suffix(".scop")
SKEWED = "{ S0[i] -> [0, i]; S1[i, j] -> [1, i + j]; S2[i, j] -> [2, j, i] }"
TREE = """\
domain: "[n, m] -> { S0[i]; S1[i, j]; S2[i, j] }"
child:
  sequence:
  - filter: "{ S0[i]; S1[i, j] }"
  - filter: "{ S2[i, j] }"
    child:
      schedule: "[{ S2[i, j] -> [j] }, { S2[i, j] -> [i] }]"
"""


@pytest.fixture(scope="module")
def scops():
    return [each for each in api.scop(SOURCE) if each.function in ("sweep", "scale", "shift")]


def accepted(scops, text):
    (entry,) = read_schedules("given", text)
    return imported.checked(entry, *imported.choose(entry, scops))


def time_of(schedule, instance):
    point = isl.UnionSet(f"[n, m] -> {{ {instance} : n = m = 50 }}")
    times = isl.Set.from_union_set(point.apply(schedule))
    return [times.dim_min_val(k).to_python() for k in range(times.dim(isl.dim_type.set))]


def test_tiles_of_openscop_become_a_function_of_the_counters(scops):
    schedule = accepted(scops, PLUTO.read_text())
    assert time_of(schedule, "S0[9]")[:4] == [2, -1, 0, 0]
    assert time_of(schedule, "S1[9, 20]")[:4] == time_of(schedule, "S2[9, 20]")[:4] == [2, 3, 9, 29]
    assert time_of(schedule, "S1[9, 20]") < time_of(schedule, "S2[9, 20]")


def test_tree_with_ties(scops):
    schedule = accepted(scops, TREE)
    order = ["S0[1]", "S1[1, 0]", "S1[1, 1]", "S0[2]", "S2[2, 0]", "S2[1, 1]"]
    assert all(time_of(schedule, x) < time_of(schedule, y) for x, y in pairwise(order))


@pytest.mark.parametrize("export", [as_isl, as_openscop])
def test_what_scop_prints_is_read_back(scops, export):
    entries = read_schedules("given", export(scops))
    for entry, scop in zip(entries, scops, strict=True):
        chosen, times = imported.choose(entry, scops)
        order, own = (
            imported.checked(entry, chosen, times),
            scop.schedule.intersect_domain(scop.domain),
        )
        assert chosen is scop
        assert order.lex_lt_union_map(order).is_equal(own.lex_lt_union_map(own))


def sweep(first, second, third):
    return f"{{ S0[i] -> {first}; S1[i, j] -> {second}; S2[i, j] -> {third} }}"


REFUSALS = {
    sweep("[0]", "[1, j, i]", "[2]"): (
        r"scheduled.c:7:\d+: error: .* flow dependence on 'a' from S1 \(line 7\) to S1 \(line 7\)"
        r"[^$]*S1\[1, 1\] writes an element that S1\[2, 0\] then reads when n = 3, m = 3"
    ),
    sweep("[2]", "[0]", "[1]"): r"on 'totals' from S0 \(line 5\) to S2 \(line 8\)",
    "# shift, scheduled.c:18\n{ S0[i] -> [-i] }": r"anti .*'x'[^$]*S0\[0\] reads .* S0\[1\] then w",
    "{ S0[i] -> [-i] }": r"given:1: error: .* fits several[^$]*# scale, .*:14\n.*# shift",
    "{ S0[i] -> [0]; S1[i, j] -> [1] }": r"no time for S2 \(line 8: totals",
    sweep("[0]", "[1] : j > 0", "[2]"): r"no time for S1\[1, 0\] when",
    sweep("[t] : t < 0", "[1]", "[2]"): r"not a function: it gives S0\[1\]",
    "{ S0[i] -> [0]; S1[i] -> [1]; S2[i, j] -> [2] }": "S1 has 2 counters, not 1",
    "{ S7[i] -> [0] }": "no statement 'S7', only S0, S1, S2",
    "[k] -> { S0[i] -> [k] }": "no parameter 'k'",
    "# sweep, other.c:4\n{ S0[i] -> [0] }": "no static control part in sweep at other.c:4",
    "\n{ S0[i] -> [i];\n S1[i, j] -> [i * j] }": r"given:3: error: isl cannot read 'S1\[i, j\]",
    "{ S0[i] -> [i] }\nmore": "given:2: error: there is text after",
    "# nothing\n": "there is no schedule",
    PLUTO.read_text().replace("1    -4  1    0  0   0", "1 -4 1"): "given:19: .* a row of 6 int",
    PLUTO.read_text()[:700]: "malformed OpenScop",
}


@pytest.mark.parametrize(("text", "message"), REFUSALS.items(), ids=range(len(REFUSALS)))
def test_refusal(scops, text, message):
    with pytest.raises((api.CompileError, MisfitError), match=message):
        accepted(scops, text)


def test_program_runs_in_the_imported_orders(built, expected_from, tmp_path):
    (schedules := tmp_path / "two.isl").write_text(
        f"{SKEWED}\n# scale, scheduled.c:14\n[n] -> {{ S0[i] -> [n - i] }}\n"
    )
    (other := tmp_path / "other.c").write_text("void f(int *p) { while (*p) ++p, ++*p; }\n")
    for file, functions in ((PLUTO, ["sweep"]), (schedules, ["sweep", "scale"])):
        program, nests = built(other, SOURCE, "--import-schedule", file)
        assert output_of(program) == expected_from(SOURCE)
        applied = [n for n in nests if any(r.id == "imported-schedule" for r in n.remarks)]
        assert [n.name for n in applied if n.strategy == "polyhedral"] == functions


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{ S0[i] -> [0]; S1[i, j] -> [1, j]; S2[i, j] -> [2] }", "scheduled.c:7:15: error: "),
        ("{ S0[i] -> [0]; S1[i, j] -> [1] }", "bad.isl:1: error: "),
    ],
)
def test_refused_build_writes_nothing(cc, tmp_path, text, message):
    (tmp_path / "bad.isl").write_text(text)
    with pytest.raises(api.CompileError, match=message):
        cc(SOURCE, f"--import-schedule={tmp_path}/bad.isl", "-o", tmp_path / "program")
    assert not (tmp_path / "program").exists()
