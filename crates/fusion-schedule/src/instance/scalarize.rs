//! Turns an instance that works on vectors into one with a work-item for each lane.
//!
//! A CPU's driver makes vectors of its own, of neighbouring items. Where an item takes a vector
//! apart, or stands for a run of scalar items, it has to gather and shuffle for that. Scalarized, a
//! kernel on `float8` fuses with one on `float` as if both were element-wise.
//!
//! Item `lanes * x + lane` runs all the code of item `x`, but stores only its own lane of each vector,
//! by the [formula](super::lanewise) that all lanes share. The caller proves that the new items are
//! independent.

use std::collections::HashMap;

use fusion_core::backend::lane_count;
use fusion_core::{Axis, Error, NdRange};
use fusion_llvm::{Builder, Function, Opcode, Value};

use super::indices::{self, Writer};
use super::lanewise::{Formulas, is_vector};
use super::{Derived, Instance, Recipe, guards};
use crate::compilation::Compilation;
use crate::item::AnyItem;

/// Each lane's formula is compared with all that came before it.
const MOST_INSTRUCTIONS: usize = 4096;

impl<'ctx> Instance<'ctx> {
    /// The instance with one work-item for each lane of its vectors, if it has such a form.
    pub(crate) fn scalarized(&self, cx: &Compilation<'_, 'ctx>) -> Result<Derived<'ctx>, Error> {
        let Some(lanes) = self.stored_lanes(cx) else {
            return Ok(None);
        };
        self.derive(Recipe::Scalarized, || {
            let mut global = self.range.global();
            global[0] = global[0].saturating_mul(lanes.into());
            let range = NdRange::new(&global[..self.range.dimensions()], None, &[]);
            let suits =
                self.is_self_contained() && self.function.instructions().len() <= MOST_INSTRUCTIONS;
            let (Ok(range), true) = (range, suits) else {
                return Ok(None);
            };
            let copy = self.copy(cx, &[]).function;
            let [x, y, z] = Axis::ALL.map(|axis| AnyItem(range).id(axis));
            indices::renumber(cx, copy, self.range, &[x.floor(lanes.into()), y, z], range);
            if keep_one_lane(cx, copy, range, lanes).is_none() {
                copy.erase();
                return Ok(None);
            }
            guards::settle(cx, copy, range);
            indices::simplify(cx, copy, range);
            let scalar = Instance::new(cx, copy, range, self.modes.clone())?;
            // A vector that is left steers a branch or an address, and each lane would compute it whole.
            let instructions = scalar.function.instructions();
            Ok((!instructions.into_iter().any(is_vector)).then_some(scalar))
        })
    }

    /// The lanes of its stores, if all that it writes is vectors of one length.
    fn stored_lanes(&self, cx: &Compilation<'_, 'ctx>) -> Option<u32> {
        let writes = self.summary.accesses.iter().filter(|it| it.writes);
        let mut lanes = writes.map(|it| {
            let store = Some(it.instruction).filter(|it| it.is(Opcode::Store))?;
            is_packed(cx, store.operand(0)).then(|| lane_count(store.operand(0).ty()))
        });
        let first = lanes.next()??;
        (first > 1 && first.is_power_of_two() && lanes.all(|it| it == Some(first))).then_some(first)
    }
}

/// Whether a vector lies in memory as an array of its elements would.
fn is_packed<'ctx>(cx: &Compilation<'_, 'ctx>, vector: Value<'ctx>) -> bool {
    let (layout, ty) = (cx.module.layout(), vector.ty());
    // A vector packs its bits, so four of `i7` take four bytes too, but not one each.
    let has_whole_bytes = (ty.scalar().int_bits()).is_none_or(|bits| bits.is_multiple_of(8));
    has_whole_bytes && layout.size(ty.scalar()) * u64::from(lane_count(ty)) == layout.store_size(ty)
}

/// Has each store write the item's own lane. The code for whole vectors is left unused.
fn keep_one_lane<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    function: Function<'ctx>,
    range: NdRange,
    lanes: u32,
) -> Option<()> {
    let (mut formulas, mut stores) = (Formulas::new(cx, function, lanes), Vec::new());
    for access in function.instructions() {
        if access.is(Opcode::Store) {
            let vector = Some(access.operand(0)).filter(|it| lane_count(it.ty()) == lanes)?;
            stores.push((access, formulas.of(vector)?));
        } else if access.is(Opcode::Load) && is_vector(access) && !is_packed(cx, access) {
            return None;
        }
    }
    let builder = cx.module.build_at_start(function.entry());
    let lane = AnyItem(range).id(Axis::X).modulo(lanes.into());
    let lane = Writer::new(&builder, range).affine(&lane)?;
    // The address and the alignment of the item's part of an access.
    let place = |builder: &Builder<'_, 'ctx>, access: Value<'ctx>, pointer, vector: Value<'ctx>| {
        let ty = vector.ty().scalar();
        let alignment = u64::from(access.alignment()).min(cx.module.layout().size(ty));
        let address = builder.element_pointer(ty, pointer, &[lane], false);
        (address, alignment as u32)
    };
    // A load stays where it was, since a store may come between it and its use.
    let mut loads = HashMap::new();
    let mut own = |load: Value<'ctx>| {
        *loads.entry(load).or_insert_with(|| {
            let builder = cx.module.build_before(load);
            let (address, alignment) = place(&builder, load, load.operand(0), load);
            builder.load(load.ty().scalar(), address, alignment)
        })
    };
    for (store, formula) in stores {
        let builder = cx.module.build_before(store);
        let value = formulas.write(&builder, formula, &mut own, &mut HashMap::new());
        let (address, alignment) = place(&builder, store, store.operand(1), store.operand(0));
        builder.store(value, address, alignment);
        store.erase();
    }
    Some(())
}
