// What nvcc lets a kernel ask for, and clang forgets. The nvptx target turns each annotation into the
// attribute of its name.
#pragma once

#undef __cluster_dims__
#undef __maxnreg__
#undef __block_size__
#define __cluster_dims__(...) __attribute__((annotate("nvvm.cluster_dim", ##__VA_ARGS__)))
#define __maxnreg__(count) __attribute__((annotate("nvvm.maxnreg", count)))
#define __block_size__(...) __attribute__((annotate("nvvm.blocksareclusters")))
