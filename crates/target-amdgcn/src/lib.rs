//! The AMDGCN backend of kfuse.
