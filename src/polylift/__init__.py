"""Run CUDA programs on the CPU, on threads and SIMD."""

from polylift.diagnostics import CompileError, Error, LaunchError

__version__ = "0.1.0"
__all__ = ["CompileError", "Error", "LaunchError"]
