"""Accept what nvcc accepts and clang does not."""
