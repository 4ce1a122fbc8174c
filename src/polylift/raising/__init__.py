"""From control-flow graphs to structured IR."""
