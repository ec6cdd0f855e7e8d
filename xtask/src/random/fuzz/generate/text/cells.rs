//! Prints the conversions between the `i32` that a kernel computes with and a cell of memory.

use std::fmt::Write;

use super::{Cell, Printer, cell_type, element_type};

impl Printer<'_> {
    /// Makes a cell from an `i32`, with a different value in each lane.
    pub(super) fn spread(&mut self, word: &str, cell: Cell) -> String {
        self.gather(cell, |printer, lane| {
            let word = match lane {
                0 => word.to_owned(),
                _ => value!(printer, "add i32 {word}, {}", lane * 77),
            };
            printer.encode(word, Cell::scalar(cell.element))
        })
    }

    /// Makes an `i32` from a cell.
    pub(super) fn digest(&mut self, loaded: &str, cell: Cell) -> String {
        let mut digest = None;
        for lane in 0..cell.lanes {
            let element = self.extract(loaded, cell, lane);
            let mut word = self.decode(element, Cell::scalar(cell.element));
            if let Some(earlier) = digest {
                let scaled = value!(self, "mul i32 {earlier}, 5");
                word = value!(self, "add i32 {scaled}, {word}");
            }
            digest = Some(word);
        }
        digest.expect("a cell has a lane")
    }

    /// Makes each lane of a cell from an `i32` and that lane of the `loaded` cells.
    pub(super) fn blend(
        &mut self,
        start: &str,
        loaded: &[(String, Cell)],
        cell: Cell,
        is_spelt_out: bool,
    ) -> String {
        if is_spelt_out {
            return self.gather(cell, |printer, lane| {
                let own = loaded.iter().map(|(whole, cell)| {
                    (
                        printer.extract(whole, *cell, lane),
                        Cell::scalar(cell.element),
                    )
                });
                let own: Vec<_> = own.collect();
                printer.blend(start, &own, Cell::scalar(cell.element), false)
            });
        }
        let words = Cell {
            lanes: cell.lanes,
            ..Cell::WORD
        };
        let (ty, mut mix) = (cell_type(words), self.gather(words, |_, _| start.into()));
        for (value, cell) in loaded {
            let word = self.decode(value.clone(), *cell);
            let scaled = value!(self, "mul {ty} {mix}, {}", in_lanes(*cell, 32, 31));
            mix = value!(self, "add {ty} {scaled}, {word}");
        }
        self.encode(mix, cell)
    }

    /// Makes a cell of its lanes.
    fn gather(&mut self, cell: Cell, element: impl Fn(&mut Self, u64) -> String) -> String {
        if cell.lanes == 1 {
            return element(self, 0);
        }
        let (ty, whole) = (element_type(cell.element), cell_type(cell));
        (0..cell.lanes).fold("poison".into(), |vector, lane| {
            let element = element(self, lane);
            value!(
                self,
                "insertelement {whole} {vector}, {ty} {element}, i32 {lane}"
            )
        })
    }

    fn extract(&mut self, whole: &str, cell: Cell, lane: u64) -> String {
        match cell.lanes {
            1 => whole.to_owned(),
            _ => value!(
                self,
                "extractelement {} {whole}, i32 {lane}",
                cell_type(cell)
            ),
        }
    }

    /// Makes each lane of a cell from an `i32` of its own.
    fn encode(&mut self, words: String, cell: Cell) -> String {
        let (ty, from) = (cell_type(cell), integer_type(cell, 32));
        match cell.element.size() {
            _ if cell.element.is_float() => {
                let low = value!(self, "and {from} {words}, {}", in_lanes(cell, 32, 0xf_ffff));
                value!(self, "uitofp {from} {low} to {ty}")
            }
            8 => {
                let wide = value!(self, "zext {from} {words} to {ty}");
                value!(
                    self,
                    "mul {ty} {wide}, {}",
                    in_lanes(cell, 64, 0x3_0000_0001)
                )
            }
            4 => words,
            _ => value!(self, "trunc {from} {words} to {ty}"),
        }
    }

    /// Makes an `i32` from each lane. It does no arithmetic on floats, whose NaNs could then differ.
    fn decode(&mut self, mut value: String, cell: Cell) -> String {
        let bits = cell.element.size() * 8;
        let ty = integer_type(cell, bits);
        if cell.element.is_float() {
            value = value!(self, "bitcast {} {value} to {ty}", cell_type(cell));
        }
        if bits == 64 || cell.element.is_float() {
            // A small whole number has only zeros in the low bits of its float.
            let high = value!(
                self,
                "lshr {ty} {value}, {}",
                in_lanes(cell, bits, bits / 2)
            );
            value = value!(self, "add {ty} {value}, {high}");
        }
        if bits != 32 {
            let cast = if bits > 32 { "trunc" } else { "zext" };
            value = value!(self, "{cast} {ty} {value} to {}", integer_type(cell, 32));
        }
        value
    }
}

/// An integer for each lane of a cell.
fn integer_type(cell: Cell, bits: u64) -> String {
    match cell.lanes {
        1 => format!("i{bits}"),
        lanes => format!("<{lanes} x i{bits}>"),
    }
}

/// A constant of such a type.
fn in_lanes(cell: Cell, bits: u64, number: u64) -> String {
    match cell.lanes {
        1 => number.to_string(),
        _ => format!("splat (i{bits} {number})"),
    }
}
