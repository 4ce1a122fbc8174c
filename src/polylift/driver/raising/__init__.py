"""From a source to its raised form and its polyhedral model."""
