"""Reschedule the loop nests of host code, for --polyhedral and --parallel."""
