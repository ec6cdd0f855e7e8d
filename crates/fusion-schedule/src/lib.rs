//! Proves which kernel launches can be joined, and chooses what kfuse fuses.
