//! What a worker printed, and where two workers first disagree.

use std::collections::BTreeMap;
use std::fmt;

use super::worker::END;

/// How many lines before a difference are shown.
const CONTEXT: usize = 12;

/// The lines of each thread of each sequence, in the order of the job.
#[derive(Default)]
pub struct Transcript {
    sequences: Vec<BTreeMap<u8, Vec<String>>>,
    has_end: bool,
    /// How the worker ended, if not well.
    pub mishap: Option<String>,
}

pub struct Difference {
    /// The sequence's place in its job.
    pub place: usize,
    before: Vec<String>,
    expected: String,
    found: String,
}

impl Transcript {
    /// Lines without a label, which a driver may print, are passed over.
    pub fn parse(text: &str, mishap: Option<String>) -> Self {
        let mut all = Self {
            mishap,
            ..Self::default()
        };
        for line in text.lines() {
            all.has_end |= line == END;
            let mut fields = line.splitn(3, '\t');
            if let Some(Ok(place)) = fields.next().map(str::parse::<u16>)
                && let Some(Ok(thread)) = fields.next().map(str::parse)
                && let Some(line) = fields.next()
            {
                let place = usize::from(place);
                (all.sequences).resize_with(all.sequences.len().max(place + 1), BTreeMap::new);
                all.sequences[place]
                    .entry(thread)
                    .or_default()
                    .push(line.to_owned());
            }
        }
        if !all.has_end {
            all.mishap.get_or_insert_with(|| "ended early".to_owned());
        }
        all
    }

    /// How many sequences were begun.
    pub fn begun(&self) -> usize {
        self.sequences.len()
    }

    pub fn lines(&self, place: usize) -> impl Iterator<Item = &str> {
        let threads = self
            .sequences
            .get(place)
            .into_iter()
            .flat_map(BTreeMap::values);
        threads.flatten().map(String::as_str)
    }

    /// The first difference in each sequence that `other` began. A mishap counts against the last.
    pub fn differences(&self, other: &Self) -> Vec<Difference> {
        let places = 0..other.begun().min(self.begun());
        let mut all: Vec<_> = places
            .filter_map(|it| self.difference(other, it, it))
            .collect();
        let last = other.begun().saturating_sub(1);
        if let Some(mishap) = &other.mishap
            && all.last().is_none_or(|it| it.place != last)
        {
            all.push(Difference {
                place: last,
                before: Vec::new(),
                expected: "(went on after this sequence)".to_owned(),
                found: format!("({mishap})"),
            });
        }
        all
    }

    pub fn difference(&self, other: &Self, place: usize, other_place: usize) -> Option<Difference> {
        let none = BTreeMap::new();
        let [own, others] = [(self, place), (other, other_place)]
            .map(|(it, place)| it.sequences.get(place).unwrap_or(&none));
        let found = own.iter().filter_map(|(thread, expected)| {
            let found = others.get(thread).map_or(&[][..], Vec::as_slice);
            let at = (0..=expected.len()).find(|&at| expected.get(at) != found.get(at))?;
            Some((expected, found.get(at), at))
        });
        // A line that differs says more than a thread that was cut off.
        let (expected, found, at) = found.min_by_key(|(_, found, _)| found.is_none())?;
        let mishap = other.mishap.as_deref().unwrap_or("nothing");
        Some(Difference {
            place,
            before: expected[at.saturating_sub(CONTEXT)..at].to_vec(),
            expected: expected
                .get(at)
                .map_or("(nothing)".to_owned(), String::clone),
            found: found.map_or(format!("({mishap})"), String::clone),
        })
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for line in &self.before {
            writeln!(f, "    {line}")?;
        }
        write!(f, "  - {}\n  + {}", self.expected, self.found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_line_that_differs_is_named() {
        let plain = Transcript::parse("0\t0\ta\n0\t1\tx\n0\t0\tb\n1\t0\tc\nend\n", None);
        let compare = |text: &str, mishap: Option<&str>| -> Vec<_> {
            let found = plain.differences(&Transcript::parse(text, mishap.map(String::from)));
            found
                .iter()
                .map(|it| format!("{}:{it}", it.place))
                .collect()
        };
        assert!(compare("0\t1\tx\nnoise\n0\t0\ta\n0\t0\tb\n1\t0\tc\nend\n", None).is_empty());
        assert_eq!(
            compare("0\t0\ta\n0\t1\tx\n0\t0\tB\n1\t0\tc\n1\t0\td\nend\n", None),
            ["0:    a\n  - b\n  + B", "1:    c\n  - (nothing)\n  + d"]
        );
        assert_eq!(
            compare("0\t0\ta\n0\t1\tx\n", Some("hung")),
            ["0:    a\n  - b\n  + (hung)"]
        );
        let at_exit = compare("0\t0\ta\n0\t1\tx\n0\t0\tb\n1\t0\tc\nend\n", Some("crashed"));
        assert_eq!(
            at_exit,
            ["1:  - (went on after this sequence)\n  + (crashed)"]
        );
        assert_eq!(compare("", None).len(), 1);
    }
}
