//! Medians, and Markdown tables to show them in.

use std::fmt;

pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    quantile(samples, 0.5)
}

/// The sample with this share of the others below it, or the middle of the two nearest.
pub fn quantile(samples: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut samples: Vec<_> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    let place = share * (samples.len() - 1) as f64;
    samples[place.floor() as usize].midpoint(samples[place.ceil() as usize])
}

/// Seconds as milliseconds, to about three digits.
pub fn milliseconds(seconds: f64) -> String {
    let value = seconds * 1e3;
    let decimals = [100.0, 10.0, 0.1].into_iter().filter(|it| value < *it);
    format!("{value:.0$}", decimals.count())
}

/// The first column is text and the others are aligned right.
pub struct Table(Vec<Vec<String>>);

impl Table {
    pub fn new(headings: &[&str]) -> Self {
        Self(vec![headings.iter().map(|&it| it.to_owned()).collect()])
    }

    pub fn add(&mut self, row: impl IntoIterator<Item = String>) {
        self.0.push(row.into_iter().collect());
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| self.0.iter().map(|row| row[column].chars().count()).max();
        let widths: Vec<_> = (0..self.0[0].len()).filter_map(width).collect();
        for (number, row) in self.0.iter().enumerate() {
            write!(f, "| {:1$} |", row[0], widths[0])?;
            for (cell, width) in row.iter().zip(&widths).skip(1) {
                write!(f, " {cell:>width$} |")?;
            }
            if number == 0 {
                write!(f, "\n|-{}-|", "-".repeat(widths[0]))?;
                for &width in &widths[1..] {
                    write!(f, "-{}:|", "-".repeat(width))?;
                }
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

/// A table of the figures that sum up another.
pub fn summary(figures: impl IntoIterator<Item = (String, f64)>) -> Table {
    let mut table = Table::new(&["Summary", "Measured"]);
    for (what, figure) in figures {
        table.add([what, format!("{figure:.2}")]);
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_run_from_the_lowest_to_the_highest() {
        let found = [0.0, 0.25, 1.0].map(|share| quantile([9.0, 1.0, 4.0, 2.0, 3.0], share));
        assert_eq!(found, [1.0, 2.0, 9.0]);
    }

    #[test]
    fn figures_come_out_as_markdown() {
        let mut table = Table::new(&["Name", "ms"]);
        table.add(["odd".into(), milliseconds(median([0.5, 0.001, 0.0123]))]);
        table.add(["even".into(), milliseconds(median([2e-5, 4e-5]))]);
        let lines = [
            "| Name |    ms |",
            "|------|------:|",
            "| odd  |  12.3 |",
            "| even | 0.030 |\n",
        ];
        assert_eq!(table.to_string(), lines.join("\n"));
    }
}
