"""Raising in this process, with clang run once for each source, and stock MLIR as the judge."""

from functools import cache

import pytest
from processes import mlir_tool

from polylift.driver import flags
from polylift.driver.raising.raised import Request, raise_module
from polylift.driver.raising.sources import Reader
from polylift.ir import attributes
from polylift.ir.structure import walk
from polylift.ir.text import to_text


@cache
def _read(path):
    options = flags.parse([path, "-w"])
    return Reader(options, options.sources[0]).read()


class Raised:
    def __init__(self, path, *functions, generic=False, locations=False, **request):
        facts = _read(str(path))
        module = raise_module(facts.ir_text, Request(functions, **request), facts)
        self.remarks = [remark for op in walk(module) for remark in attributes.remarks_of(op)]
        for op in walk(module):
            op.attributes.pop("polylift.remarks", None)
        self.text = to_text(module, generic, locations)
        self.upstream = request.get("upstream", False)

    def verified(self, *passes):
        lenient = [] if self.upstream else ["--allow-unregistered-dialect"]
        return mlir_tool("mlir-opt", self.text, *lenient, *passes)


@pytest.fixture(scope="session")
def raised():
    return Raised


@pytest.fixture
def raised_code(tmp_path):
    def run(code, *functions, suffix=".c", **request):
        path = tmp_path / f"source{suffix}"
        path.write_text(code)
        return Raised(path, *functions, **request)

    return run


@pytest.fixture(scope="session")
def read():
    return lambda path: _read(str(path))
