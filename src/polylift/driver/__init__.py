"""Options, toolchain, cache, linking and the order of the passes."""
