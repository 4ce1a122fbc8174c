"""From a source file to its polyhedral model."""

from __future__ import annotations

from dataclasses import replace

from polylift.driver.options import Options
from polylift.driver.raising.raised import raise_source
from polylift.driver.raising.recursion import deep_recursion
from polylift.driver.raising.sources import Request
from polylift.ir.structure import functions
from polylift.polyhedral.export import FORMATS
from polylift.polyhedral.model import model_of
from polylift.polyhedral.quota import DEFAULT_OPERATIONS
from polylift.polyhedral.scop import Model

__all__ = ["DEFAULT_OPERATIONS", "FORMATS", "Model", "extract"]


def extract(options: Options, request: Request, operations: int) -> Model:
    """The model is that of the sequential program, whatever OpenMP's pragmas say."""
    module = raise_source(options, replace(request, openmp=False, exceptions=False))
    with deep_recursion():
        return model_of(functions(module), operations)
