//! Where to cut a stream of commands that nobody observes, so that the pieces repeat.
//!
//! A cut after a fixed number of commands would fall on another step of a loop each time, and each
//! piece would be compiled anew. So a window ends where it consists of whole rounds. The length of
//! a round is found as in Knuth, Morris and Pratt's search: for `a b a b a`, the longest part that
//! both starts and ends it is `a b a`, so a round has 5 - 3 = 2 commands.

/// A window of whole rounds has at least this many commands.
const LEAST: usize = 16;

/// The commands of a window so far, each as a number that stands for its kernel.
#[derive(Default)]
pub struct Period {
    kernels: Vec<u64>,
    /// For each prefix, the length of its longest proper prefix that also ends it.
    borders: Vec<usize>,
}

impl Period {
    /// The most commands of any window.
    pub const MOST: usize = 128;

    /// Starts a new window.
    pub fn clear(&mut self) {
        self.kernels.clear();
        self.borders.clear();
    }

    /// Adds a command.
    pub fn push(&mut self, kernel: u64) {
        let mut border = self.borders.last().copied().unwrap_or(0);
        while border > 0 && self.kernels[border] != kernel {
            border = self.borders[border - 1];
        }
        let extends = self.kernels.get(border) == Some(&kernel);
        self.borders.push(border + usize::from(extends));
        self.kernels.push(kernel);
    }

    /// Whether the window should end before a command of this kernel.
    pub fn ends_before(&self, kernel: u64) -> bool {
        let length = self.kernels.len();
        let has_whole_rounds = || {
            let round = length - self.borders[length - 1];
            round < length && length.is_multiple_of(round) && self.kernels[0] == kernel
        };
        length >= Self::MOST || length >= LEAST && has_whole_rounds()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_cut(kernels: impl Iterator<Item = u64>) -> usize {
        let mut period = Period::default();
        for kernel in kernels {
            if period.ends_before(kernel) {
                break;
            }
            period.push(kernel);
        }
        period.kernels.len()
    }

    #[test]
    fn a_loop_is_cut_after_whole_rounds_and_anything_else_at_the_limit() {
        let looped = |round: &[u64]| first_cut(round.iter().copied().cycle());
        assert_eq!(looped(&[1]), 16);
        assert_eq!(looped(&[1, 2, 3]), 18);
        assert_eq!(looped(&[1, 1, 2, 1, 3]), 20);
        assert_eq!(looped(&Vec::from_iter(0..24)), 48);
        assert_eq!(first_cut(0..), Period::MOST);
    }
}
