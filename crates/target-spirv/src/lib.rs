//! The SPIR-V backend of kfuse.
