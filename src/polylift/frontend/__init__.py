"""From source text to imported IR."""
