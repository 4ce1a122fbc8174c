"""Rewrites that every target shares."""
