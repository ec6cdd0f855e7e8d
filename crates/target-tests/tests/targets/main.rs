//! The three backends, from source to code that their validators accept and that runs right.

mod accuracy;
mod amdgcn;
mod assembly;
mod atomics;
mod conversions;
mod groups;
mod nvptx;
mod opencl;
mod pipeline;
mod pointers;
mod run;
mod spirv;
