"""Run the threads of a barrier-free thread loop as the lanes of vectors."""
