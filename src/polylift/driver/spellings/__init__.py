"""The flags of other compilers and of each feature, which `flags.py` reads."""
