//! Finds every byte that a generated launch may touch, by running each work-item.
//!
//! This is what lets the generator be reckless: a launch that could race, leave its arrays or
//! overflow is thrown away. Loaded data counts as unknown, so the verdict holds for any contents.

use std::collections::BTreeMap;
use std::ops::ControlFlow::{self, Break, Continue};
use std::ops::Range;

use super::code::{
    Atomic, Comparison, Int, Kernel, Node, Operator, Parameter, Pointer, Statement, signed,
};
use super::memory::ArrayId;
use crate::random::items::{Item, items};

/// Larger arrays would only slow the runs down.
const MOST_BYTES: i64 = 1 << 16;

/// How long each array must be, or `None` if the launch is not valid with these scalars.
pub fn extents(kernel: &Kernel, scalars: &[i64]) -> Option<BTreeMap<ArrayId, u64>> {
    let mut touches = Vec::new();
    for item in items(&kernel.range) {
        let mut run = Run {
            kernel,
            scalars,
            item,
            phase: 0,
            variables: vec![None; kernel.variables.len()],
            cursors: vec![Vec::new(); kernel.cursors],
            touches: &mut touches,
            is_valid: true,
        };
        let _ = run.block(&kernel.body);
        run.is_valid.then_some(())?;
    }

    let mut by_array = BTreeMap::<_, Vec<_>>::new();
    for touch in touches {
        by_array.entry(touch.array).or_default().push(touch);
    }
    let extent = |(array, mut touches): (_, Vec<Touch>)| {
        let end = touches.iter().map(|touch| touch.bytes.end).max()?;
        (!has_race(&mut touches)).then_some((array, end as u64))
    };
    by_array.into_iter().map(extent).collect()
}

struct Touch {
    array: ArrayId,
    bytes: Range<i64>,
    kind: Kind,
    item: Item,
    /// How many barriers that order global memory came before.
    phase: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Read,
    Write,
    Atomic(Atomic),
}

fn has_race(touches: &mut [Touch]) -> bool {
    if touches.iter().all(|touch| touch.kind == Kind::Read) {
        return false;
    }
    touches.sort_unstable_by_key(|touch| touch.bytes.start);
    touches.iter().enumerate().any(|(index, first)| {
        let later = touches[index + 1..].iter();
        (later.take_while(|second| second.bytes.start < first.bytes.end)).any(|second| {
            let commute = first.kind == second.kind && first.kind != Kind::Write;
            let ordered = first.item == second.item
                || (first.item.group == second.item.group && first.phase != second.phase);
            !commute && !ordered
        })
    })
}

/// Somewhere a pointer may point: an array, and the first and last possible byte.
type Target = (ArrayId, i64, i64);

enum Exit {
    Loop,
    Kernel,
}

struct Run<'a> {
    kernel: &'a Kernel,
    scalars: &'a [i64],
    item: Item,
    phase: u32,
    /// Sign-extended, or `None` if it depends on data.
    variables: Vec<Option<i64>>,
    cursors: Vec<Vec<Target>>,
    touches: &'a mut Vec<Touch>,
    is_valid: bool,
}

impl Run<'_> {
    fn block(&mut self, body: &[Statement]) -> ControlFlow<Exit> {
        body.iter()
            .try_for_each(|statement| self.statement(statement))
    }

    fn statement(&mut self, statement: &Statement) -> ControlFlow<Exit> {
        match statement {
            Statement::Set(variable, value) => self.variables[variable.index] = self.int(value),
            Statement::SetCursor(cursor, to) => self.cursors[*cursor] = self.pointer(to),
            Statement::Store(to, cell, value) => {
                self.int(value);
                self.touch(to, cell.bytes(), Kind::Write);
            }
            Statement::Blend {
                to, start, from, ..
            } => {
                self.int(start);
                for (from, cell) in from {
                    self.touch(from, cell.bytes(), Kind::Read);
                }
                self.touch(&to.0, to.1.bytes(), Kind::Write);
            }
            Statement::Atomic(atomic, to, _) => self.touch(to, 4, Kind::Atomic(*atomic)),
            Statement::Move { to, from, bytes } => {
                self.touch(from, *bytes, Kind::Read);
                self.touch(to, *bytes, Kind::Write);
            }
            Statement::Clear(to, bytes, _) => self.touch(to, *bytes, Kind::Write),
            Statement::If(condition, then, otherwise) => match self.int(condition) {
                Some(0) => self.block(otherwise)?,
                Some(_) => self.block(then)?,
                // Taking both branches and neither's exit can only add accesses, because no
                // index is assigned under a condition on data.
                None => drop((self.block(then), self.block(otherwise))),
            },
            Statement::While(condition, body) => {
                while self.is_valid && self.known(condition) != 0 {
                    match self.block(body) {
                        Break(Exit::Loop) => break,
                        flow => flow?,
                    }
                }
            }
            Statement::Break => return Break(Exit::Loop),
            Statement::Return => return Break(Exit::Kernel),
            Statement::Barrier(fences) => self.phase += u32::from(fences.global),
        }
        Continue(())
    }

    fn touch(&mut self, pointer: &Pointer, bytes: u64, kind: Kind) {
        for (array, first, last) in self.pointer(pointer) {
            let bytes = first..last.saturating_add_unsigned(bytes);
            self.is_valid &= bytes.start >= 0 && bytes.end <= MOST_BYTES;
            self.touches.push(Touch {
                array,
                bytes,
                kind,
                item: self.item,
                phase: self.phase,
            });
        }
    }

    /// Local memory gives no targets: it is only used in fixed patterns that are free of races.
    fn pointer(&mut self, pointer: &Pointer) -> Vec<Target> {
        let (base, least, most) = match pointer {
            Pointer::Parameter(index) => {
                let Parameter::Array(view) = &self.kernel.parameters[*index] else {
                    return Vec::new();
                };
                return vec![(view.array, view.first_byte as i64, view.first_byte as i64)];
            }
            Pointer::Global(array) => return vec![(*array, 0, 0)],
            Pointer::Tile => return Vec::new(),
            Pointer::Cursor(cursor) => return self.cursors[*cursor].clone(),
            Pointer::Select(condition, then, otherwise) => {
                let (then, otherwise) = (self.pointer(then), self.pointer(otherwise));
                return match self.int(condition) {
                    Some(0) => otherwise,
                    Some(_) => then,
                    None => [then, otherwise].concat(),
                };
            }
            Pointer::Generic(base) => (base, 0, 0),
            Pointer::Offset(base, cell, index) => {
                let bytes = self.known(index).saturating_mul(cell.bytes() as i64);
                (base, bytes, bytes)
            }
            Pointer::IntegerOffset(base, bytes) => {
                let bytes = self.known(bytes);
                (base, bytes, bytes)
            }
            Pointer::Scatter(base, cell, data, count) => {
                self.int(data);
                (base, 0, ((count - 1) * cell.bytes()) as i64)
            }
        };
        let mut targets = self.pointer(base);
        for (_, first, last) in &mut targets {
            (*first, *last) = (first.saturating_add(least), last.saturating_add(most));
        }
        targets
    }

    fn known(&mut self, int: &Int) -> i64 {
        self.int(int)
            .expect("indices and loop bounds do not depend on data")
    }

    fn int(&mut self, int: &Int) -> Option<i64> {
        let value = match &*int.node {
            Node::Constant(value) => *value,
            Node::Query(query, axis) => {
                self.item.answer(&self.kernel.range, *query)[axis.index()] as i64
            }
            Node::Variable(index) => self.variables[*index]?,
            Node::Parameter(index) => match self.kernel.parameters[*index] {
                Parameter::Scalar(scalar) => self.scalars[scalar.0],
                Parameter::Number(number) => number,
                _ => unreachable!("a pointer is not a number"),
            },
            Node::Load(from, cell) => {
                self.touch(from, cell.bytes(), Kind::Read);
                return None;
            }
            Node::Binary(operator, left, right) => {
                let (left, right) = self.int(left).zip(self.int(right))?;
                self.binary(*operator, left, right, int.bits)
            }
            Node::Compare(comparison, left, right) => {
                let (left, right) = self.int(left).zip(self.int(right))?;
                i64::from(match comparison {
                    Comparison::Equal => left == right,
                    Comparison::Less => left < right,
                    Comparison::LessUnsigned => (left as u64) < right as u64,
                    Comparison::Greater => left > right,
                })
            }
            Node::Differ(left, right) => (self.pointer(left) != self.pointer(right)).into(),
            Node::Select(condition, then, otherwise) => {
                let (then, otherwise) = self.int(then).zip(self.int(otherwise))?;
                if self.int(condition)? != 0 {
                    then
                } else {
                    otherwise
                }
            }
            Node::Resize { value, is_signed } => match self.int(value)? {
                number if *is_signed => number,
                number => unsigned(number, value.bits) as i64,
            },
        };
        Some(signed(value as u64, int.bits))
    }

    fn binary(&mut self, operator: Operator, left: i64, right: i64, bits: u32) -> i64 {
        let mut small = |exact: Option<i64>| {
            self.is_valid &= exact.is_some_and(|exact| signed(exact as u64, bits) == exact);
            exact.unwrap_or(0)
        };
        let (left_bits, right_bits) = (unsigned(left, bits), unsigned(right, bits));
        match operator {
            Operator::Add => left.wrapping_add(right),
            Operator::Multiply => left.wrapping_mul(right),
            Operator::AddSmall => small(left.checked_add(right)),
            Operator::SubtractSmall => small(left.checked_sub(right)),
            Operator::MultiplySmall => small(left.checked_mul(right)),
            Operator::Divide => (left_bits / right_bits) as i64,
            Operator::Remainder => (left_bits % right_bits) as i64,
            Operator::DivideSigned => left / right,
            Operator::RemainderSigned => left % right,
            Operator::And => left & right,
            Operator::Or => left | right,
            Operator::Xor => left ^ right,
            Operator::ShiftLeft => left << right,
            Operator::ShiftRight => (left_bits >> right) as i64,
            Operator::ShiftRightSigned => left >> right,
            Operator::Min => left.min(right),
            Operator::Max => left.max(right),
            Operator::MinUnsigned => left_bits.min(right_bits) as i64,
        }
    }
}

fn unsigned(value: i64, bits: u32) -> u64 {
    value as u64 & u64::MAX >> (64 - bits)
}

#[cfg(test)]
mod tests {
    use fusion_core::neutral::{Fences, Query};
    use fusion_core::{Axis, NdRange};

    use super::super::code::Cell;
    use super::*;

    /// The array's size if 8 items in groups of 4 may store at their id, pass a barrier, and load
    /// from `index(id)`.
    fn verdict(fences: u64, index: fn(Int) -> Int) -> Option<u64> {
        let id = Int::new(64, Node::Query(Query::GlobalId, Axis::X));
        let at = |index| Pointer::Global(ArrayId(0)).offset(Cell::WORD, index);
        let loaded = at(index(id.clone())).load(Cell::WORD);
        let kernel = Kernel {
            range: NdRange::new(&[8], Some(&[4]), &[]).unwrap(),
            parameters: Vec::new(),
            variables: Vec::new(),
            cursors: 0,
            body: vec![
                Statement::Store(at(id), Cell::WORD, Int::constant(32, 0)),
                Statement::Barrier(Fences::from_flags(fences)),
                Statement::If(loaded, Vec::new(), Vec::new()),
            ],
            has_helper: false,
            has_type_tags: false,
        };
        Some(extents(&kernel, &[])?[&ArrayId(0)])
    }

    #[test]
    fn only_a_global_fence_orders_group_mates() {
        assert_eq!(verdict(2, |id| id.apply(Operator::Xor, 1)), Some(32));
        assert_eq!(verdict(1, |id| id.apply(Operator::Xor, 1)), None);
        assert_eq!(verdict(2, |id| id.apply(Operator::Xor, 4)), None);
    }

    #[test]
    fn arrays_grow_at_the_end_but_not_at_the_start() {
        assert_eq!(verdict(1, |id| id.plus(8)), Some(64));
        assert_eq!(verdict(1, |id| id.minus(8)), None);
    }
}
