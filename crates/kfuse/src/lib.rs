//! A GPU kernel-fusion compiler that proves each fusion safe.
