"""Build the runtime and its libraries, and link programs with them."""
