"""Reschedule a static control part, and write its loops anew."""
