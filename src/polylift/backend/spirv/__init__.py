"""Write SPIR-V for OpenCL drivers, straight from the structured IR."""
