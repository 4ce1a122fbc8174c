"""Build CUDA Fortran: flang's steps, its libraries, and the link that compiles its kernels."""
