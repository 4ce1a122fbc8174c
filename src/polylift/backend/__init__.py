"""From structured IR to LLVM IR, or to SPIR-V."""
