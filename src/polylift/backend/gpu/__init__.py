"""From the code of one thread to PTX or AMDGPU machine code, through LLVM."""
