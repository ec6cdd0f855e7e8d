//! Turns the recipe of an access or a condition into an address or a test.

use fusion_core::Axis;
use fusion_core::neutral::Query;

use super::code::{Cell, Comparison, Int, Operator, Parameter, Pointer, View};
use super::kernel::{Use, Writer};
use super::memory::Place;
use super::recipe::{Access, Condition, Origin, Route, Twist};
use super::{COUNT, SHIFT};

/// An access whose memory is chosen, waiting for a position.
#[derive(Clone)]
pub struct Site {
    pub place: Place,
    base: Pointer,
    choice: Option<Choice>,
}

#[derive(Clone)]
enum Choice {
    Gather(Option<u64>, Box<Site>),
    Either(Test, Box<Site>),
}

/// A condition whose memory is chosen.
#[derive(Clone)]
pub struct Test {
    condition: Condition,
    data: Option<Box<Site>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Read,
    Write,
    /// A write of one word, whatever was there before.
    Atomic,
}

impl Site {
    /// How many cells the address moves when the position grows by one, if that is fixed.
    pub fn slope(&self) -> Option<i64> {
        let slope = self.place.maps.iter().map(|map| map.slope()).product();
        if self.choice.is_none() { slope } else { None }
    }
}

impl Writer<'_> {
    /// About how many positions the current sweep has.
    pub fn extent(&self) -> i64 {
        self.state.sweep.extent(self.range.items() as i64)
    }

    fn place(&mut self, origin: &Origin) -> Place {
        let positions = self.extent() as u64;
        self.state.memory.place(origin, positions)
    }

    pub fn site(&mut self, access: &Access, purpose: Purpose) -> Site {
        let mut place = self.place(&access.origin);
        if purpose == Purpose::Atomic {
            place.cell = Cell::WORD;
        }
        let (mut route, mut choice) = (access.route, None);
        match &access.twist {
            None => {}
            Some(Twist::Map(map)) => {
                place.maps.insert(0, *map);
                // A map may repeat its operand, so that long chains would grow fast.
                place.maps.truncate(3);
            }
            Some(Twist::Straight) => place.maps.clear(),
            Some(Twist::Layout(cell, maps)) => {
                place.maps.clone_from(maps);
                if purpose != Purpose::Atomic {
                    place.cell = *cell;
                }
            }
            Some(Twist::View(cells)) => {
                let bytes = cells * place.cell.bytes() as i64;
                place.first_byte = place.first_byte.saturating_add_signed(bytes);
            }
            Some(Twist::Cell(_)) if purpose == Purpose::Atomic => {}
            Some(Twist::Cell(cell)) => place.cell = *cell,
            Some(Twist::Gather(among, by)) => {
                choice = Some(Choice::Gather(*among, self.plain_read(by)));
            }
            Some(Twist::Either(condition, other)) => {
                let test = self.test(condition);
                let (cell, other) = (place.cell, self.place(other));
                route = Route::Plain;
                let other = self.reach(Place { cell, ..other }, route, purpose);
                choice = Some(Choice::Either(test, other.into()));
            }
        }
        let site = self.reach(place, route, purpose);
        Site { choice, ..site }
    }

    fn plain_read(&mut self, origin: &Origin) -> Box<Site> {
        let place = self.place(origin);
        self.reach(place, Route::Plain, Purpose::Read).into()
    }

    /// Gives the kernel a way to a place, and records that it is used.
    fn reach(&mut self, mut place: Place, route: Route, purpose: Purpose) -> Site {
        let Place { array, cell, .. } = place;
        let memory = &mut self.state.memory;
        let unit = (memory.arrays[array.0].element.size()).max(cell.element.size());
        place.first_byte -= place.first_byte % unit;
        memory.grow(array, place.first_byte + 1);
        let is_write = purpose != Purpose::Read;
        if is_write {
            memory.note_write(&place);
        } else {
            memory.note_read(&place);
        }
        self.uses.push(Use {
            array,
            cell,
            is_write,
        });

        let first_byte = place.first_byte as i64;
        let view = |first_byte: i64| {
            Parameter::Array(View {
                array,
                first_byte: first_byte as u64,
                is_constant: route == Route::Constant,
                is_field: route == Route::Field,
                is_noalias: false,
                is_readonly: false,
            })
        };
        let base = match route {
            _ if self.state.memory.is_global(array) => {
                Pointer::Global(array).offset(Cell::BYTE, self.constant(first_byte))
            }
            Route::Plain | Route::Constant | Route::Field => {
                Pointer::Parameter(self.parameter(view(first_byte)))
            }
            Route::Alias => {
                self.parameters.push(view(first_byte));
                Pointer::Parameter(self.parameters.len() - 1)
            }
            Route::Generic => {
                Pointer::Generic(Pointer::Parameter(self.parameter(view(first_byte))).into())
            }
            Route::ByteOffset | Route::Integer => {
                let whole = Pointer::Parameter(self.parameter(view(0)));
                let bytes = self.integer(Parameter::Number(first_byte));
                match route {
                    Route::Integer => Pointer::IntegerOffset(whole.into(), bytes.sign_extend(64)),
                    _ => whole.offset(Cell::BYTE, bytes),
                }
            }
        };
        Site {
            place,
            base,
            choice: None,
        }
    }

    pub fn address(&mut self, site: &Site, position: &Int) -> Pointer {
        let (extent, group) = (self.extent(), self.state.group as i64);
        let index = site.place.maps.iter().fold(position.clone(), |at, map| {
            map.apply(&at, extent, group, |scalar| self.scalar(scalar))
        });
        let (base, cell) = (site.base.clone(), site.place.cell);
        match &site.choice {
            None => base.offset(cell, index),
            Some(Choice::Gather(among, by)) => {
                let data = self.address(by, position).load(by.place.cell);
                match *among {
                    Some(count) => {
                        let first = base.offset(cell, index.times(count as i64));
                        Pointer::Scatter(first.into(), cell, data, count)
                    }
                    None => Pointer::Scatter(base.into(), cell, data, extent.max(2) as u64),
                }
            }
            Some(Choice::Either(test, other)) => Pointer::Select(
                self.holds(test, position),
                base.offset(cell, index).into(),
                self.address(other, position).into(),
            ),
        }
    }

    pub fn test(&mut self, condition: &Condition) -> Test {
        Test {
            data: match condition {
                Condition::Data(origin) => Some(self.plain_read(origin)),
                _ => None,
            },
            condition: condition.clone(),
        }
    }

    pub fn holds(&mut self, test: &Test, at: &Int) -> Int {
        use Comparison::*;
        match test.condition {
            Condition::Short(by) => {
                at.is(Less, self.integer(Parameter::Number(self.extent() - by)))
            }
            Condition::BelowScalar => at.is(Less, self.scalar(COUNT)),
            Condition::From(first) => at.is(Greater, first - 1),
            Condition::Interior => at.minus(1).is(LessUnsigned, (self.extent() - 2).max(1)),
            Condition::Every(period, phase) => {
                at.apply(Operator::Remainder, period).is(Equal, phase)
            }
            Condition::ScalarIsZero(true) => self.scalar(SHIFT).is(Equal, 0),
            Condition::ScalarIsZero(false) => self.scalar(SHIFT).is(Greater, 0),
            Condition::Leader => self.local_number().is(Equal, 0),
            Condition::Column => {
                let last = self.query(Query::GlobalSize, Axis::X).minus(1);
                self.query(Query::GlobalId, Axis::X).is(Less, last)
            }
            Condition::Data(_) => {
                let site = test.data.as_ref().expect("`test` chose the memory");
                let data = self.address(site, at).load(site.place.cell);
                data.apply(Operator::Remainder, 3).is(Greater, 0)
            }
        }
    }
}
