//! The arrays of a plan in the making, and the accesses made to them so far.

use std::ops::Range;

use fusion_plan::{Buffer, ElementType, Init, Number, Temporary};

use super::code::Cell;
use super::index::Map;
use super::recipe::{Fresh, Origin, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ArrayId(pub usize);

/// A buffer or a program-scope variable. It grows to hold whatever the kernels touch.
#[derive(Clone)]
pub struct Array {
    pub role: Role,
    pub element: ElementType,
    pub bytes: u64,
    was_written: bool,
    was_read_back: bool,
    temporary_slots: Vec<Range<u64>>,
}

/// A way to address an array by position.
#[derive(Clone)]
pub struct Place {
    pub array: ArrayId,
    pub first_byte: u64,
    pub cell: Cell,
    pub maps: Vec<Map>,
}

#[derive(Clone, Default)]
pub struct Memory {
    pub arrays: Vec<Array>,
    reads: Vec<Place>,
    writes: Vec<Place>,
    pool: Option<ArrayId>,
    pool_bytes: u64,
}

impl Memory {
    /// The place that a recipe means. A slot of the pool gets room for `positions` cells.
    pub fn place(&mut self, origin: &Origin, positions: u64) -> Place {
        let earlier = |places: &[Place], back| places.iter().rev().nth(back).cloned();
        let found = match origin {
            Origin::Written(back) => earlier(&self.writes, *back),
            Origin::Read(back) => earlier(&self.reads, *back),
            Origin::Fresh(fresh) => Some(self.allocate(fresh, positions)),
        };
        found.unwrap_or_else(|| Place {
            array: self.add(Role::Result, ElementType::U32),
            first_byte: 0,
            cell: Cell::WORD,
            maps: Vec::new(),
        })
    }

    fn allocate(&mut self, fresh: &Fresh, positions: u64) -> Place {
        let mut first_byte = fresh.margin * fresh.cell.bytes();
        let array = if let Role::Pooled { is_temporary } = fresh.role {
            let pool = (self.pool).unwrap_or_else(|| self.add(fresh.role, ElementType::U8));
            self.pool = Some(pool);
            let start = self.pool_bytes;
            first_byte += start;
            self.pool_bytes = (first_byte + positions * fresh.cell.bytes()).next_multiple_of(8);
            if is_temporary {
                let slot = start..self.pool_bytes;
                self.arrays[pool.0].temporary_slots.push(slot);
            }
            pool
        } else {
            self.add(fresh.role, fresh.cell.element)
        };
        Place {
            array,
            first_byte,
            cell: fresh.cell,
            maps: fresh.maps.clone(),
        }
    }

    fn add(&mut self, role: Role, element: ElementType) -> ArrayId {
        self.arrays.push(Array {
            role,
            element,
            bytes: element.size(),
            was_written: false,
            was_read_back: false,
            temporary_slots: Vec::new(),
        });
        ArrayId(self.arrays.len() - 1)
    }

    pub fn note_read(&mut self, place: &Place) {
        let array = &mut self.arrays[place.array.0];
        array.was_read_back |= array.was_written;
        self.reads.push(place.clone());
    }

    pub fn note_write(&mut self, place: &Place) {
        let array = &mut self.arrays[place.array.0];
        (array.was_written, array.was_read_back) = (true, false);
        self.writes.push(place.clone());
    }

    /// Lets recipes mean the places that they meant at an earlier time.
    pub fn forget_accesses_since(&mut self, earlier: &Self) {
        self.reads.truncate(earlier.reads.len());
        self.writes.truncate(earlier.writes.len());
    }

    pub fn is_global(&self, array: ArrayId) -> bool {
        self.arrays[array.0].role == Role::Global
    }

    /// Makes an array at least this long.
    pub fn grow(&mut self, array: ArrayId, bytes: u64) {
        let array = &mut self.arrays[array.0];
        array.bytes = (array.bytes.max(bytes)).next_multiple_of(array.element.size());
    }
}

impl Array {
    pub fn buffer(&self, name: String) -> Buffer {
        let elements = self.bytes / self.element.size();
        let slots = self.temporary_slots.iter();
        let slots: Vec<_> = (slots.map(|slot| slot.start..slot.end.min(elements)))
            .filter(|slot| !slot.is_empty())
            .collect();
        let limit = 1 << (8 * self.element.size() - 1);
        let mut buffer = Buffer::new(name, self.element, [elements]);
        buffer.init = Init::Random(
            (!self.element.is_float()).then_some((Number::Int(0), Number::Int(limit - 1))),
        );
        buffer.temporary = match self.role {
            Role::Temporary => Temporary::Whole,
            Role::Intermediate if self.was_read_back => Temporary::Whole,
            _ if !slots.is_empty() => Temporary::Parts(slots),
            _ => Temporary::No,
        };
        buffer
    }
}
