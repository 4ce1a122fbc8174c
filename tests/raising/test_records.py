"""Arrays behind structs, containers and tables: what is raised, and that it computes the same."""

import re
from pathlib import Path

import pytest
from processes import output_of

from polylift.driver import flags
from polylift.driver.build import Build
from polylift.driver.raising.raised import Request, raise_module
from polylift.ir.structure import functions
from polylift.polyhedral.model import model_of

SOURCE = Path(__file__).parent / "records.cpp"
STATEMENTS = {
    "transpose": "to_data[i][j] = from_data[j][i];",
    "add": "y[i] = y[i] + x[i - 1];",
    "doubled": "y[each] = y[each] * 2;",
    "through_globals": "values[i] = x[i] - 1;",
    "Grid::step": "weight * (old[i - 1][j] + old[i + 1][j]);",
    "drift": "p_i32[i][2] = p_i32[i][2] + 1;",
    "rows": "a[i][j] = a[i][j] + (b[j][i] + b[0][j]);",
    "nested": "a[i][j] = a[i][j] + max(a[i][0], a[i - 1][j]);",
    "swapping": "b[i] = a[i - 1] - a[i + 1];",
    "counted": "a[i] = 2;",
    "from_text": "a[i][j] = ",
}


@pytest.fixture(scope="module")
def caller(tmp_path_factory):
    """The calling half as an object, and the whole program as g++ builds it."""
    folder = tmp_path_factory.mktemp("records")
    output_of("g++", "-w", "-DCALLER", "-c", SOURCE, "-o", folder / "caller.o")
    output_of("g++", "-w", SOURCE, folder / "caller.o", "-o", folder / "expected")
    return folder / "caller.o", folder / "expected"


@pytest.mark.parametrize("options", [{"guarded": True}, {"upstream": True}], ids=str)
def test_results(raised, caller, options, tmp_path):
    result = raised(SOURCE, **options)
    result.verified()
    (tmp_path / "records.mlir").write_text(result.text)
    built = Build(flags.parse([str(tmp_path / "records.mlir"), str(caller[0])])).executable()
    arguments = ["overlapping"] * ("guarded" in options)
    assert output_of(built, *arguments) == output_of(caller[1], *arguments)


def test_models(read):
    facts = read(SOURCE)
    module = raise_module(facts.ir_text, Request(exceptions=False), facts)
    model = model_of(functions(module))
    for name, text in STATEMENTS.items():
        found = [s.text for part in model if part.function == name for s in part.statements]
        assert any(text in each for each in found), (name, found)
    # In each of these, one array has two names.
    assert not {"pivoting", "chosen", "stored"} & {part.function for part in model}


def test_what_is_assumed_is_listed(raised):
    assert '["from_data", "to_data", "to", "from"]' in raised(SOURCE, "transpose").text
    assert re.search(r"context = .*\(1 \+ k\) mod 2 = 0", raised(SOURCE, "window").text)
    assert "scf.while" in raised(SOURCE, "shrinking").text


def test_upstream_lowers_views(raised):
    lowering = "--expand-strided-metadata --lower-affine --convert-scf-to-cf --convert-to-llvm"
    result = raised(SOURCE, "transpose", "drift", upstream=True)
    assert "unrealized" not in result.verified(*lowering.split(), "--reconcile-unrealized-casts")
