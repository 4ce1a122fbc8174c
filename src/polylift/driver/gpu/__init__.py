"""Build CUDA for a GPU: the vendors' tools, the cached steps, and the link across files."""
