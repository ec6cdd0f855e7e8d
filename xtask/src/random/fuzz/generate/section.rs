//! Writes one section of a kernel: a loop over positions, a guard, reads and writes.

use fusion_core::Axis;
use fusion_core::neutral::Query;

use super::access::{Purpose, Site};
use super::code::{Comparison, Int, Node, Operator, Parameter, Pointer, Statement, Variable};
use super::kernel::Writer;
use super::recipe::{Guard, Section, Write};
use super::shape::Sweep;
use super::{COUNT, STRIDE};

/// `for (j = start; j < end; j += step)`, at the position `base + j * scale`.
struct Loop {
    start: Int,
    end: Int,
    /// `None` is 1.
    step: Option<Int>,
    base: Int,
    scale: i64,
    /// The counter and the number of rounds of a loop around this one.
    outer: Option<(Variable, i64)>,
}

/// The pointers that a loop steps along with its counter.
#[derive(Default)]
struct Stepping {
    before: Vec<Statement>,
    after_round: Vec<Statement>,
    /// A test on one of them that can end the loop in place of the counter's.
    goes_on: Option<Int>,
}

impl Writer<'_> {
    /// Only the last section may return, since a barrier may follow the others.
    pub fn section(&mut self, section: &Section, is_last: bool) -> Vec<Statement> {
        let sweep = section.sweep.unwrap_or(self.state.sweep);
        self.state.sweep = sweep;
        let rounds = self.rounds(sweep);
        let reduces = rounds.is_some() && (section.reduces || sweep.overlaps());
        let carries = rounds.is_none() || reduces || section.carries;
        let (position, value) = (self.variable(self.bits), self.variable(32));
        let at = position.get();

        let guard = section.guard.as_ref().map(|(condition, guard)| {
            let test = self.test(condition);
            (self.holds(&test, &at), *guard)
        });
        let mut stepping = Stepping::default();
        let stepped = rounds.as_ref().filter(|_| section.steps_pointers);

        let mut sources = Vec::new();
        for (index, access) in section.reads.iter().enumerate() {
            let site = self.site(access, Purpose::Read);
            let cell = site.place.cell;
            sources.push((self.locate(&site, &at, stepped, &mut stepping), cell));
            if let Some(radius) = section.stencil.filter(|_| index == 0) {
                for neighbour in self.neighbours(&at, radius) {
                    sources.push((self.address(&site, &neighbour), cell));
                }
            }
        }

        let (mut writes, mut blended) = (Vec::new(), Vec::new());
        for (access, write) in &section.writes {
            let site = match write {
                Write::Atomic(_) => self.site(access, Purpose::Atomic),
                _ => self.site(access, Purpose::Write),
            };
            let cell = site.place.cell;
            let to = match reduces {
                true => self.address(&site, &self.number.get()),
                false => self.locate(&site, &at, stepped, &mut stepping),
            };
            writes.push(match (*write, &sources[..]) {
                (Write::Atomic(atomic), _) if section.carries => {
                    let bin = Pointer::Scatter(to.into(), cell, value.get(), 3);
                    Statement::Atomic(atomic, bin, value.get())
                }
                (Write::Atomic(atomic), _) => Statement::Atomic(atomic, to, value.get()),
                (Write::Move, [(from, source)]) if !reduces => Statement::Move {
                    to,
                    from: from.clone(),
                    bytes: cell.bytes().min(source.bytes()),
                },
                (Write::Blend { is_spelt_out }, _) if !reduces => {
                    blended.push(cell.lanes);
                    let from = sources.iter().filter(|it| it.1.lanes == cell.lanes);
                    Statement::Blend {
                        to: (to, cell),
                        start: value.get(),
                        from: from.cloned().collect(),
                        is_spelt_out,
                    }
                }
                (Write::Clear, _) => Statement::Clear(to, cell.bytes(), value.get()),
                _ => Statement::Store(to, cell, value.get()),
            });
        }
        let mut reads: Vec<_> = (sources.iter())
            .filter(|(_, cell)| !blended.contains(&cell.lanes))
            .map(|(from, cell)| value.set(value.get().mix(from.clone().load(*cell))))
            .collect();
        let is_move = |write: &Statement| matches!(write, Statement::Move { .. });
        if !writes.is_empty() && writes.iter().all(is_move) {
            // Their values would go nowhere.
            reads.clear();
        }
        let afterwards = if reduces {
            std::mem::take(&mut writes)
        } else {
            Vec::new()
        };

        let start = if carries { value } else { self.result };
        let mut round = vec![value.set(start.get().mix(at.clone()))];
        let exit = match guard {
            Some((_, Guard::Return)) if is_last => Some(Statement::Return),
            Some((_, Guard::Return | Guard::Break)) if rounds.is_some() => Some(Statement::Break),
            _ => None,
        };
        let other_value = value.set(value.get().apply(Operator::Xor, 0x5a5a));
        round.extend(guarded(guard, exit, reads, writes, other_value));

        let mut body = vec![value.set(self.result.get())];
        match rounds {
            Some(rounds) => body.extend(self.repeat(rounds, position, round, stepping)),
            None if matches!(sweep, Sweep::PerGroup) => {
                body.push(position.set(self.group_number()));
                body.push(only_if(self.local_number().is(Comparison::Equal, 0), round));
            }
            None => {
                body.push(position.set(self.number.get()));
                body.extend(round);
            }
        }
        body.extend(afterwards);
        body.extend(carries.then(|| self.result.set(value.get())));
        body
    }

    fn repeat(
        &mut self,
        rounds: Loop,
        position: Variable,
        round: Vec<Statement>,
        stepping: Stepping,
    ) -> Vec<Statement> {
        let counter = self.variable(self.bits);
        let step = rounds.step.unwrap_or(self.constant(1));
        let here = position.set(rounds.base.plus(counter.get().times(rounds.scale)));
        let next = counter.set(counter.get().plus(step));
        let round = [vec![here], round, stepping.after_round, vec![next]].concat();
        let goes_on = counter.get().is(Comparison::Less, rounds.end);

        let mut body = stepping.before;
        body.push(counter.set(rounds.start));
        body.push(Statement::While(stepping.goes_on.unwrap_or(goes_on), round));
        let Some((outer, count)) = rounds.outer else {
            return body;
        };
        body.push(outer.set(outer.get().plus(1)));
        let goes_on = outer.get().is(Comparison::Less, count);
        vec![outer.set(self.constant(0)), Statement::While(goes_on, body)]
    }

    /// The positions on both sides, clamped at the edges; in an image, one of them is a row away.
    fn neighbours(&mut self, at: &Int, radius: i64) -> [Int; 2] {
        let clamp = |at: &Int, by, size: i64| {
            (at.plus(by).apply(Operator::Max, 0)).apply(Operator::Min, size - 1)
        };
        if self.range.dimensions() != 2 || !matches!(self.state.sweep, Sweep::Single) {
            return [-radius, radius].map(|by| clamp(at, by, self.extent()));
        }
        let [width, height, _] = self.range.global().map(|size| size as i64);
        let [x, y] = [Axis::X, Axis::Y].map(|axis| self.query(Query::GlobalId, axis));
        [(-radius, 0), (1, radius)].map(|(right, down)| {
            (clamp(&y, down, height).times(width)).plus(clamp(&x, right, width))
        })
    }

    fn rounds(&mut self, sweep: Sweep) -> Option<Loop> {
        let (number, items) = (self.number.get(), self.range.items() as i64);
        let zero = self.constant(0);
        let counted = |base: Int, scale, end: Int| Loop {
            start: zero.clone(),
            step: None,
            outer: None,
            end,
            base,
            scale,
        };
        let grid_stride = |writer: &mut Self, end| Loop {
            start: number.clone(),
            step: Some(writer.total(Query::GlobalSize)),
            ..counted(zero.clone(), 1, end)
        };
        Some(match sweep {
            Sweep::Single | Sweep::PerGroup => return None,
            Sweep::GridStride(rounds, short) => {
                let end = self.integer(Parameter::Number(rounds * items - short));
                grid_stride(self, end)
            }
            Sweep::GridStrideToScalar => {
                let end = self.scalar(COUNT);
                grid_stride(self, end)
            }
            Sweep::Row(length) => counted(number.times(length), 1, self.constant(length)),
            Sweep::RowBackwards(length) => {
                let last = number.times(length).plus(length - 1);
                counted(last, -1, self.constant(length))
            }
            Sweep::Triangle(length) => {
                let end = number.apply(Operator::Remainder, length + 1);
                counted(number.times(length), 1, end)
            }
            Sweep::RowToScalar(length) => {
                let end = self.scalar(STRIDE).apply(Operator::Min, length);
                counted(number.times(length), 1, end)
            }
            Sweep::Nested {
                rows,
                columns,
                by_columns,
            } => {
                let outer = self.variable(self.bits);
                let (count, stride, length, scale) = match by_columns {
                    true => (columns, 1, rows, columns),
                    false => (rows, columns, columns, 1),
                };
                let base = number.times(rows * columns).plus(outer.get().times(stride));
                Loop {
                    outer: Some((outer, count)),
                    ..counted(base, scale, self.constant(length))
                }
            }
            Sweep::Column(length) => counted(number, items, self.constant(length)),
            Sweep::GroupRow(length) => {
                let length = self.integer(Parameter::Number(length * self.group_items()));
                Loop {
                    start: self.local_number(),
                    step: Some(self.total(Query::LocalSize)),
                    ..counted(self.group_number().times(length.clone()), 1, length)
                }
            }
            Sweep::Window(length) => counted(number, 1, self.constant(length)),
            Sweep::Prefix(length) => counted(zero.clone(), 1, self.constant(length)),
        })
    }

    /// A site's address in this round: a pointer that moves with the loop, where that can be.
    fn locate(
        &mut self,
        site: &Site,
        at: &Int,
        rounds: Option<&Loop>,
        stepping: &mut Stepping,
    ) -> Pointer {
        let Some((rounds, slope)) = rounds.zip(site.slope()) else {
            return self.address(site, at);
        };
        let (cell, cells) = (site.place.cell, slope * rounds.scale);
        let (cursor, last) = (self.cursors, self.cursors + 1);
        self.cursors += 2;
        let first = self.address(site, &rounds.base.plus(rounds.start.times(rounds.scale)));
        let ahead = |by: &Int| Pointer::Cursor(cursor).offset(cell, by.times(cells));

        stepping.before.push(Statement::SetCursor(cursor, first));
        let step = rounds.step.clone().unwrap_or(self.constant(1));
        (stepping.after_round).push(Statement::SetCursor(cursor, ahead(&step)));
        if rounds.step.is_none() && stepping.goes_on.is_none() {
            (stepping.before).push(Statement::SetCursor(last, ahead(&rounds.end)));
            let differ = Node::Differ(Pointer::Cursor(cursor), Pointer::Cursor(last));
            stepping.goes_on = Some(Int::new(1, differ));
        }
        Pointer::Cursor(cursor)
    }
}

fn only_if(condition: Int, body: Vec<Statement>) -> Statement {
    Statement::If(condition, body, Vec::new())
}

/// Puts reads and writes under a guard. `exit` is how it leaves, if it is to leave and may.
fn guarded(
    guard: Option<(Int, Guard)>,
    exit: Option<Statement>,
    reads: Vec<Statement>,
    writes: Vec<Statement>,
    other_value: Statement,
) -> Vec<Statement> {
    let Some((holds, guard)) = guard else {
        return [reads, writes].concat();
    };
    match (exit, guard) {
        (Some(exit), _) => [vec![only_if(holds.not(), vec![exit])], reads, writes].concat(),
        (_, Guard::SkipWrites) if !writes.is_empty() => {
            [reads, vec![only_if(holds, writes)]].concat()
        }
        (_, Guard::SkipReads) => [vec![only_if(holds, reads)], writes].concat(),
        (_, Guard::Else) => {
            let otherwise = [vec![other_value], writes.clone()].concat();
            vec![Statement::If(holds, [reads, writes].concat(), otherwise)]
        }
        _ => vec![only_if(holds, [reads, writes].concat())],
    }
}
