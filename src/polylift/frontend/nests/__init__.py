"""Find the loop nests of host code in LLVM IR, copy them out, and put faster versions before them.

The user's functions stay LLVM's text throughout, so nothing here needs xDSL.
"""
