"""Map the grid onto a GPU."""
