"""Plain C loop programs, and the compilers that are timed on them."""
