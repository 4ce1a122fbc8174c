"""Build OpenCL C, with its library of built-in functions."""
