//! What a form's code takes for granted about a raw window's data.

use serde::{Deserialize, Serialize};

/// A condition on [data](crate::Window::data). Bytes that it does not name may be anything: they
/// are run-time scalars, or padding, or no kernel loads them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Guard {
    /// The bytes that are compiled in, each run with its offset.
    fixed: Vec<(usize, Vec<u8>)>,
    /// Two offsets and a length, for numbers that the code takes as one scalar.
    equal: Vec<(usize, usize, usize)>,
}

impl Guard {
    /// Requires these bytes at an offset.
    pub fn fix(&mut self, at: usize, bytes: &[u8]) {
        match self.fixed.last_mut() {
            Some((start, run)) if *start + run.len() == at => run.extend(bytes),
            _ => self.fixed.push((at, bytes.to_vec())),
        }
    }

    /// Requires `length` equal bytes at two offsets.
    pub fn equate(&mut self, one: usize, other: usize, length: usize) {
        self.equal.push((one, other, length));
    }

    /// The data with the bytes that are compiled in.
    pub(crate) fn imposed_on(&self, data: &[u8]) -> Vec<u8> {
        let mut data = data.to_vec();
        for (at, run) in &self.fixed {
            if let Some(part) = data.get_mut(*at..at + run.len()) {
                part.copy_from_slice(run);
            }
        }
        data
    }

    /// Whether the data meets it.
    pub fn admits(&self, data: &[u8]) -> bool {
        let part = |at: usize, length: usize| data.get(at..at + length);
        let is_there = |(at, run): &(usize, Vec<u8>)| part(*at, run.len()) == Some(run);
        let is_equal = |&(one, other, length): &(_, _, _)| part(one, length) == part(other, length);
        self.fixed.iter().all(is_there) && self.equal.iter().all(is_equal)
    }
}
