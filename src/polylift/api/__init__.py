"""The Python API: compile CUDA source, and launch its kernels on arrays in place."""

from polylift.api.kernel import Kernel
from polylift.api.module import Module, compile

__all__ = ["Kernel", "Module", "compile"]
