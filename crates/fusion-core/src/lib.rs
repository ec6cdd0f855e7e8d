//! Targets, passes, ND-ranges, index remapping and the fusing mechanism of kfuse.
