//! Resolves OpenCL device-enqueue builtins to implicit arguments for Intel GPUs.
