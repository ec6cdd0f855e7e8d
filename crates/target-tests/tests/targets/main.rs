//! The three backends, from source to code that their validators accept.

mod pipeline;
