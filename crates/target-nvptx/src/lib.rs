//! The NVPTX backend of kfuse.
