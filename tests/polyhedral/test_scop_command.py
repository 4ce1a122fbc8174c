"""`polylift scop` and its formats."""

import json
import re
from pathlib import Path

import islpy as isl
import pytest

import polylift as package
from polylift.cli.scop import main
from polylift.driver.options import UsageError

HERE = Path(__file__).parent
SCALE = """\
// Line 3 has the loop.
void scale(int n, double *y, const double *x) {
  for (int i = 0; i < n; i++)
    y[i] = 2 * x[i];
}
"""


@pytest.fixture
def scop(tmp_path, capsys):
    def run(text, *arguments):
        (tmp_path / "a.c").write_text(text)
        assert main([str(tmp_path / "a.c"), *arguments]) == 0
        return capsys.readouterr()

    return run


def test_json(scop):
    (part,) = json.loads(scop(SCALE, "--format=json").out)
    (statement,) = part.pop("statements")
    domain = isl.UnionSet("[n] -> { S0[i] : 0 <= i < n }")
    assert isl.UnionSet(statement.pop("domain")).is_equal(domain)
    for found, expected in (
        (statement.pop("reads"), "[n] -> { S0[i] -> x[i] }"),
        (statement.pop("writes"), "[n] -> { S0[i] -> y[i] }"),
        (part.pop("schedule"), "[n] -> { S0[i] -> [i] }"),
        (part.pop("dependences"), "[n] -> { }"),
    ):
        assert isl.UnionMap(found).is_equal(isl.UnionMap(expected))
    assert isl.Set(part.pop("context")).is_equal(isl.Set("[n] -> { : }"))
    assert statement == {"name": "S0", "line": 4}
    assert part == {"function": "scale", "line": 3, "parameters": ["n"]}


def test_nothing_affine_gives_an_empty_model_and_the_reason(scop):
    text = "void gather(int n, int *at, float *x) {\n for (int i = 0; i < n; i++)\n x[at[i]] = 0; }"
    done = scop(text, "--format", "json")
    assert json.loads(done.out) == []
    assert re.search(r"a\.c:3:\d+: remark: .*subscript", done.err)
    assert "the model of 'gather' is empty" in done.err


def test_the_pragma_limits_the_part(scop):
    text = """void f(int n, float *x) {
      for (int i = 0; i < n; i++) x[i] = 0;
    #pragma scop
      x[0] = 1;
      for (int i = 1; i < n; i++) x[i] += x[i - 1];
    #pragma endscop
      for (int i = 0; i < n; i++) x[i] *= 2;
    }"""
    (part,) = json.loads(scop(text, "--format=json").out)
    assert [statement["line"] for statement in part["statements"]] == [4, 5]


def test_one_assignment_is_one_statement_under_any_condition():
    (part,) = package.scop(HERE / "nests.c", function="branches")
    assert sorted(statement.line for statement in part.statements) == [29, 30, 31]


def test_an_openmp_reduction_is_modelled_in_order():
    code = """float f(int n, float *x) { float s = 0;
    #pragma omp parallel for reduction(+ : s)
      for (int i = 0; i < n; i++) s += x[i];
      return s; }"""
    (part,) = package.scop(code=code, language="c")
    expected = "[n] -> { S0[] -> S1[0] : n > 0; S1[i] -> S1[i + 1] : 0 <= i < n - 1 }"
    assert part.flow.is_equal(isl.UnionMap(expected))


def test_the_quota_gives_a_remark(scop):
    done = scop(SCALE, "--isl-quota=20")
    assert not done.out
    assert "[isl-quota]" in done.err


@pytest.mark.parametrize("wrong", ["--format=xml", "--isl-quota=-1", "--guarded", "b.c"])
def test_wrong_usage(scop, wrong):
    with pytest.raises(UsageError):
        scop(SCALE, wrong)


def test_an_unknown_function_lists_the_others():
    with pytest.raises(package.CompileError, match="scale"):
        package.scop(code=SCALE, language="c", function="sacle")


def test_isl_text_reads_back(capsys):
    main([str(HERE / "nests.c")])
    paragraphs = capsys.readouterr().out.split("\n\n")
    for text, part in zip(paragraphs, package.scop(HERE / "nests.c"), strict=True):
        objects = re.findall(r"^(\w+) := (.*?\});$", text, re.MULTILINE | re.DOTALL)
        assert len(objects) == 8
        for name, written in objects:
            assert type(getattr(part, name))(written).is_equal(getattr(part, name))


def read_relation(lines, parameters):
    """The next relation of an OpenScop file, as an isl map with unnamed tuples."""
    kind, header, pieces = next(lines), next(lines).split(), []
    count = int(header[0]) if len(header) == 1 else 1
    for _ in range(count):
        sizes = header if len(header) > 1 else next(lines).split()
        rows, columns, outputs, inputs, local, given = map(int, sizes)
        assert given == len(parameters)
        assert columns == outputs + inputs + local + given + 2
        o, i, e = (
            [f"_{c}{k}" for k in range(n)]
            for c, n in zip("oie", (outputs, inputs, local), strict=True)
        )
        constraints = ["true"]
        for _ in range(rows):
            inequality, *factors, constant = map(int, next(lines).split())
            terms = [f"{f} * {x}" for f, x in zip(factors, [*o, *i, *e, *parameters], strict=True)]
            constraints.append(f"{' + '.join([*terms, str(constant)])} {'>' * inequality}= 0")
        holds = f"exists {', '.join([*e, '_'])} : {' and '.join(constraints)}"
        pieces.append(f"[{', '.join(i)}] -> [{', '.join(o)}] : {holds}")
    return kind, isl.Map(f"[{', '.join(parameters)}] -> {{ {'; '.join(pieces)} }}")


def test_openscop_reads_back(capsys):
    main([str(HERE / "nests.c"), "--format=openscop"])
    *texts, _ = capsys.readouterr().out.split("</OpenScop>")
    for text, part in zip(texts, package.scop(HERE / "nests.c"), strict=True):
        lines = (line for line in text.splitlines() if line and not line.startswith("#"))
        arrays = re.findall(r"\d+ (\w+)", text.split("<arrays>")[1].split("</arrays>")[0])
        assert [next(lines), next(lines)] == ["<OpenScop>", "C"]
        assert read_relation(lines, part.parameters)[1].params().is_equal(part.context)
        expected = ["1", "<strings>", " ".join(part.parameters), "</strings>"]
        assert [next(lines) for _ in range(5)] == [*expected, str(len(part.statements))]
        schedule = isl.UnionMap("{ }")
        for statement in part.statements:
            relations = [read_relation(lines, part.parameters) for _ in range(int(next(lines)))]
            (_, domain), (_, times), *accesses = relations
            assert domain.range().set_tuple_name(statement.name).is_equal(statement.domain)
            times = times.add_dims(isl.dim_type.out, 9 - times.dim(isl.dim_type.out))
            for padding in range(len(statement.order), 9):
                times = times.fix_val(isl.dim_type.out, padding, isl.Val(0))
            schedule = schedule.union(times.set_tuple_name(isl.dim_type.in_, statement.name))
            found = {"READ": isl.UnionMap("{ }"), "WRITE": isl.UnionMap("{ }")}
            for kind, access in accesses:
                number = access.plain_get_val_if_fixed(isl.dim_type.out, 0).to_python()
                access = access.project_out(isl.dim_type.out, 0, 1)
                access = access.set_tuple_name(isl.dim_type.out, arrays[number - 1])
                access = access.set_tuple_name(isl.dim_type.in_, statement.name)
                found[kind] = found[kind].union(access.intersect_domain(statement.domain))
            assert found["READ"].is_equal(statement.reads.intersect_domain(part.domain))
            assert found["WRITE"].is_equal(statement.writes.intersect_domain(part.domain))
            assert statement.text in list(iter(lines.__next__, "</body>"))
        before = part.schedule.lex_lt_union_map(part.schedule)
        assert schedule.lex_lt_union_map(schedule).is_equal(before)
        list(iter(lines.__next__, "<dependence>"))
        found = {kind: isl.UnionMap("{ }") for kind in ("RAW", "WAR", "WAW")}
        for _ in range(int(next(lines))):
            kind, *numbers = (next(lines) for _ in range(7))
            pairs = read_relation(lines, part.parameters)[1].reverse()
            for side, number in zip((isl.dim_type.in_, isl.dim_type.out), numbers, strict=False):
                statement = part.statements[int(number)]
                count = statement.domain.dim(isl.dim_type.set)
                pairs = pairs.project_out(side, count, pairs.dim(side) - count)
                pairs = pairs.set_tuple_name(side, statement.name)
            found[kind] = found[kind].union(pairs)
        for pairs, wanted in zip(found.values(), (part.flow, part.anti, part.output), strict=True):
            assert pairs.intersect_params(part.context).is_equal(
                wanted.intersect_params(part.context)
            )
