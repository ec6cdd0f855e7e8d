//! Promotes stateful surface accesses of Intel GPU kernels to bindless ones.
