"""From structured IR to machine code."""
