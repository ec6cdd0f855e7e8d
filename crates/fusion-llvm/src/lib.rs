//! Safe handles over the parts of LLVM that kfuse needs.
