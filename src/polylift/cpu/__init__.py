"""Map the grid onto a CPU's threads and vector lanes."""
