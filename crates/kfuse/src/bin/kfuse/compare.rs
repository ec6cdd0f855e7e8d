//! Finds where two runs' results differ.

use std::cell::LazyCell;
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
        let compared = expected.among(buffers).filter(|(it, _)| has_results(it));
        let differing = compared.filter_map(|(buffer, expected)| match actual.get(buffer) {
            Some(actual) => self.difference(buffer, expected, actual),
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
        let mut differing = self.differing(buffer, expected, actual).map(|it| it.0);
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

    /// The elements that differ: the index of each, its expected value and its actual one.
    fn differing(
        self,
        buffer: &Buffer,
        expected: &[u8],
        actual: &[u8],
    ) -> impl Iterator<Item = (u64, Number, Number)> {
        let size = buffer.ty.size() as usize;
        let indices = results(buffer).into_iter().flatten();
        indices.filter_map(move |index| {
            let sides = [expected, actual].map(|it| &it[index as usize * size..][..size]);
            let unlike = Some(sides).filter(|[expected, actual]| expected != actual);
            let [expected, actual] = unlike?.map(|it| data::element(buffer, it));
            (!self.accepts(expected, actual)).then_some((index, expected, actual))
        })
    }

    /// Whether all differences are as small as rounding makes them: between floats, and in the lower
    /// half of their digits. Where a sum cancels, the digits are those of its buffer's median.
    pub fn is_only_rounding(self, buffers: &[Buffer], expected: &Data, actual: &Data) -> bool {
        let mut compared = expected.among(buffers).filter(|(it, _)| has_results(it));
        compared.all(|(buffer, expected)| {
            (actual.get(buffer)).is_some_and(|actual| self.rounds_to(buffer, expected, actual))
        })
    }

    fn rounds_to(self, buffer: &Buffer, expected: &[u8], actual: &[u8]) -> bool {
        // An `f64` may have been computed from an `f32`, so it gets as much room.
        let share = 0.5f64.powi(if buffer.ty.size() < 4 { 5 } else { 12 });
        let median = LazyCell::new(|| median_magnitude(buffer, expected));
        self.differing(buffer, expected, actual).all(|it| match it {
            (_, Number::Float(expected), Number::Float(actual)) if expected.is_finite() => {
                (actual - expected).abs() <= share * expected.abs().max(*median)
            }
            _ => false,
        })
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

/// The median size of the results that are finite and not zero, or 0 if there are none.
fn median_magnitude(buffer: &Buffer, bytes: &[u8]) -> f64 {
    let sizes = values(buffer, bytes).map(f64::abs);
    let mut sizes: Vec<_> = sizes.filter(|it| it.is_finite() && *it > 0.0).collect();
    match sizes.len() {
        0 => 0.0,
        count => {
            *sizes
                .select_nth_unstable_by((count - 1) / 2, f64::total_cmp)
                .1
        }
    }
}

/// The elements that are not temporary.
fn values(buffer: &Buffer, bytes: &[u8]) -> impl Iterator<Item = f64> {
    let size = buffer.ty.size() as usize;
    let indices = results(buffer).into_iter().flatten();
    indices
        .map(move |index| data::element(buffer, &bytes[index as usize * size..][..size]).to_f64())
}

/// Why agreeing with `expected` says little about a plan with these buffers.
pub fn blind_spots(buffers: &[Buffer], expected: &Data) -> Vec<String> {
    let mut compared = expected
        .among(buffers)
        .filter(|(it, _)| has_results(it))
        .peekable();
    if compared.peek().is_none() {
        return vec!["every buffer is temporary, so no result was compared".to_owned()];
    }
    let is_all_nan = |(buffer, bytes): &(&Buffer, &[u8])| values(buffer, bytes).all(f64::is_nan);
    let advice = "which equals any other NaN; give the plan other inputs";
    let blind = compared.filter(is_all_nan);
    blind
        .map(|(buffer, _)| format!("`{}` holds only NaN, {advice}", buffer.name))
        .collect()
}

/// Whether any element is not temporary. Parts may cover a whole buffer, which fusion then removes.
pub fn has_results(buffer: &Buffer) -> bool {
    results(buffer).iter().any(|range| !range.is_empty())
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
    fn rounding_is_measured_against_the_element_or_the_median() {
        let mut plan = kfuse::Plan::default();
        plan.add_buffer("x", kfuse::ElementType::F32, [5]);
        let expected = [0.0, 1.0, 2.0, 1e30, f32::INFINITY];
        for (index, value, is_rounding) in [
            (0, 1e-7, true),
            (0, 0.01, false),
            (1, 1.000001, true),
            (1, 1.01, false),
            (1, f32::NAN, false),
            (3, 1.000001e30, true),
            (4, f32::MAX, false),
        ] {
            let mut actual = expected;
            actual[index] = value;
            let [a, b] = [expected, actual].map(|it| it.map(f32::to_le_bytes).concat());
            let found = Tolerance { tolerance: None }.rounds_to(&plan.buffers[0], &a, &b);
            assert_eq!(found, is_rounding, "{value} at {index}");
        }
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
