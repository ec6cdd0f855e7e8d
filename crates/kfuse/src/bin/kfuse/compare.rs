//! Finds where two runs' results differ.

use std::ops::Range;

use kfuse::plan::{Buffer, Number, Temporary};

use crate::data::{self, Data};

#[derive(Clone, Copy, clap::Args)]
pub struct Tolerance {
    /// Accept floats within T + T * |expected|, for fast math and float atomics [default: bit for bit]
    #[arg(long, value_name = "T", value_parser = not_negative)]
    tolerance: Option<f64>,
}

fn not_negative(text: &str) -> Result<f64, String> {
    let number = text.parse::<f64>().ok();
    let number = number.filter(|number| (0.0..f64::INFINITY).contains(number));
    number.ok_or_else(|| "expected a number that is not negative, such as 1e-5".to_owned())
}

impl std::fmt::Display for Tolerance {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.tolerance {
            Some(tolerance) => write!(f, "within {tolerance:e}"),
            None => f.write_str("bit for bit"),
        }
    }
}

impl Tolerance {
    /// One line for each of `buffers` that `expected` has and `actual` disagrees about, outside its
    /// temporary parts.
    pub fn differences(self, buffers: &[Buffer], expected: &Data, actual: &Data) -> Vec<String> {
        let differing =
            expected
                .among(buffers)
                .filter_map(|(buffer, expected)| match actual.get(buffer) {
                    Some(actual) => self.difference(buffer, expected, actual),
                    None if buffer.temporary == Temporary::Whole => None,
                    None => Some(format!("`{}` is missing", buffer.name)),
                });
        differing.collect()
    }

    fn difference(self, buffer: &Buffer, expected: &[u8], actual: &[u8]) -> Option<String> {
        if expected == actual {
            return None;
        }
        let size = buffer.ty.size() as usize;
        let bytes = |index: u64| index as usize * size..(index as usize + 1) * size;
        let mut differing = results(buffer).into_iter().flatten().filter(|&index| {
            let (expected, actual) = (&expected[bytes(index)], &actual[bytes(index)]);
            let [a, b] = [expected, actual].map(|it| move || data::element(buffer, it));
            expected != actual && !self.accepts(a(), b())
        });
        let first = differing.next()?;
        Some(format!(
            "{}{:?} is {}, not {} ({} of {} elements differ)",
            buffer.name,
            position(&buffer.shape, first),
            data::show(buffer, &actual[bytes(first)]),
            data::show(buffer, &expected[bytes(first)]),
            1 + differing.count(),
            buffer.elements()
        ))
    }

    /// Whether two elements whose bits differ count as equal.
    fn accepts(self, expected: Number, actual: Number) -> bool {
        let (Number::Float(expected), Number::Float(actual)) = (expected, actual) else {
            return false;
        };
        // No device promises which NaN an operation gives.
        if expected.is_nan() && actual.is_nan() {
            return true;
        }
        let allowed = self.tolerance.map(|it| it + it * expected.abs());
        expected.is_finite() && allowed.is_some_and(|it| (actual - expected).abs() <= it)
    }
}

/// Why agreeing with `expected` says little about a plan with these buffers.
pub fn blind_spots(buffers: &[Buffer], expected: &Data) -> Vec<String> {
    let mut compared = expected.among(buffers).peekable();
    if compared.peek().is_none() {
        return vec!["every buffer is temporary, so no result was compared".to_owned()];
    }
    let is_all_nan = |(buffer, bytes): &(&Buffer, &[u8])| {
        let size = buffer.ty.size() as usize;
        let element = |index: u64| data::element(buffer, &bytes[index as usize * size..][..size]);
        let mut indices = results(buffer).into_iter().flatten().peekable();
        indices.peek().is_some() && indices.all(|index| element(index).to_f64().is_nan())
    };
    let advice = "which equals any other NaN; give the plan other inputs";
    let blind = compared.filter(is_all_nan);
    blind
        .map(|(buffer, _)| format!("`{}` holds only NaN, {advice}", buffer.name))
        .collect()
}

/// The ranges of elements that are not temporary, in order.
fn results(buffer: &Buffer) -> Vec<Range<u64>> {
    let mut parts = match &buffer.temporary {
        Temporary::No => Vec::new(),
        Temporary::Whole => return Vec::new(),
        Temporary::Parts(parts) => parts.clone(),
    };
    parts.sort_by_key(|part| part.start);
    let (mut ranges, mut start) = (Vec::new(), 0);
    for part in parts {
        ranges.push(start..part.start);
        start = start.max(part.end);
    }
    ranges.push(start..buffer.elements());
    ranges
}

/// The row-major coordinates of an element.
fn position(shape: &[u64], mut index: u64) -> Vec<u64> {
    let mut position = vec![0; shape.len()];
    for (coordinate, extent) in position.iter_mut().zip(shape).rev() {
        *coordinate = index % extent;
        index /= extent;
    }
    position
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compare(
        tolerance: Option<f64>,
        temporary: Temporary,
        expected: [f32; 6],
        actual: [f32; 6],
    ) -> Option<String> {
        let mut plan = kfuse::Plan::default();
        plan.add_buffer("x", kfuse::ElementType::F32, [2, 3]);
        plan.buffers[0].temporary = temporary;
        let [expected, actual] = [expected, actual].map(|it| it.map(f32::to_le_bytes).concat());
        Tolerance { tolerance }.difference(&plan.buffers[0], &expected, &actual)
    }

    #[test]
    fn zeros_of_unlike_sign_differ_but_nans_do_not() {
        let expected = [f32::NAN, 1.0, 2.0, 0.0, 4.0, 5.0];
        let actual = [-f32::NAN, 1.0, 2.0, -0.0, 4.0, f32::NAN];
        assert_eq!(
            compare(None, Temporary::No, expected, actual).unwrap(),
            "x[1, 0] is -0.0, not 0.0 (2 of 6 elements differ)"
        );
    }

    #[test]
    fn a_tolerance_is_relative_and_absolute_and_never_infinite() {
        let expected = [0.0, 1000.0, f32::INFINITY, 1.0, 1.0, f32::INFINITY];
        let actual = [0.009, 1009.0, 1.0, 1.03, f32::NAN, f32::INFINITY];
        assert_eq!(
            compare(Some(0.01), Temporary::No, expected, actual).unwrap(),
            "x[0, 2] is 1.0, not inf (3 of 6 elements differ)"
        );
    }

    #[test]
    fn temporary_parts_do_not_count() {
        let parts = Temporary::Parts(vec![5..6, 1..2, 0..4]);
        assert_eq!(
            compare(None, parts, [0.0; 6], [1.0; 6]).unwrap(),
            "x[1, 1] is 1.0, not 0.0 (1 of 6 elements differ)"
        );
    }
}
