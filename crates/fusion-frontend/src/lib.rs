//! Turns kernel sources into LLVM IR for kfuse.
