"""What reading OpenCL C takes: its features, metadata, types and built-in functions."""
