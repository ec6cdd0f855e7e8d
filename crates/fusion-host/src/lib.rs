//! The CPU device of kfuse, which runs the LLVM IR of any GPU target.
