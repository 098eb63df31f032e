"""The engine as machine code, made from its own source through LLVM."""
