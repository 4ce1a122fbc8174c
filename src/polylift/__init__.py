"""Compile CUDA, OpenCL C, CUDA Fortran, C loops and sparse expressions for CPUs and GPUs.

The names in `__all__` and in `polylift.sparse.__all__` are public. All other modules are private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from polylift.diagnostics import CompileError, Error, LaunchError

if TYPE_CHECKING:
    from polylift import api
    from polylift.api import Function, Image, Kernel, LocalMemory, Module, Sampler, compile

    scop = api.scop  # importing it by name would be taken for an import of its module

__version__ = "0.1.0"
__all__ = [
    "CompileError",
    "Error",
    "Function",
    "Image",
    "Kernel",
    "LaunchError",
    "LocalMemory",
    "Module",
    "Sampler",
    "compile",
    "scop",
]


def __getattr__(name: str) -> object:
    # The API imports NumPy, which the command line must not wait for.
    if name in __all__:
        from polylift import api

        return getattr(api, name)
    if name == "sparse":
        return import_module("polylift.sparse")
    raise AttributeError(f"module 'polylift' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
