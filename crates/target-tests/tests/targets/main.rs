//! The three backends, from source to code that their validators accept and that runs right.

mod amdgcn;
mod conversions;
mod groups;
mod nvptx;
mod opencl;
mod pipeline;
mod pointers;
mod run;
mod spirv;
