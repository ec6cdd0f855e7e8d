//! How many registers a thread may fill with data, and how many it does.
//!
//! *Data* is what comes from loads. Ids and addresses are left out, since a backend can compute
//! them again, and they get the other half of the registers.

use std::collections::HashMap;

use fusion_core::NdRange;
use fusion_llvm::{Opcode, Type, Value};

use crate::compilation::Compilation;
use crate::summary::Values;

/// The most registers for data. No GPU gives a thread more than 256 in all.
const MOST_REGISTERS: u64 = 96;

/// How a launch fills the device.
pub(super) struct Occupancy {
    /// The items that the device holds at once.
    pub capacity: u64,
    /// The registers that one thread may fill with data.
    pub registers: u64,
}

impl Occupancy {
    pub(super) fn new(cx: &Compilation, range: NdRange) -> Self {
        let profile = &cx.profile;
        let group = range.group_items().unwrap_or(cx.limits.usual_group);
        // A unit may end up half full, since its threads then have many loads on their way each.
        let resident = (range.items().div_ceil(profile.units))
            .min(profile.resident_items / 2)
            .max(group);
        Self {
            capacity: profile.units.saturating_mul(profile.resident_items),
            registers: (profile.registers / resident / 2).min(MOST_REGISTERS),
        }
    }
}

/// The registers that a value of a type takes.
pub(super) fn registers_of(cx: &Compilation, ty: Type) -> u64 {
    match ty.int_bits() {
        Some(1) => 0,
        _ if ty.is_sized() => cx.module.layout().size(ty).div_ceil(4),
        _ => 0,
    }
}

/// The data that is live in a kernel, taken as one run of code in the order of its blocks.
pub(super) struct Pressure<'ctx> {
    /// For each of [`Values::instructions`], the registers that are in use just before it.
    pub live: Vec<u64>,
    /// The instructions that give data, with their places in that list.
    data: HashMap<Value<'ctx>, usize>,
}

impl<'ctx> Pressure<'ctx> {
    pub(super) fn new(cx: &Compilation<'_, 'ctx>, values: &Values<'ctx>) -> Self {
        let (flow, instructions) = (&values.flow, values.instructions());
        let mut pressure = Self {
            live: Vec::new(),
            data: HashMap::new(),
        };
        let mut loop_ends = HashMap::new();
        for (place, &(block, instruction)) in instructions.iter().enumerate() {
            // A loop's phi comes before the data that it carries.
            let is_sum = instruction.is(Opcode::Phi) && instruction.ty().scalar().is_float();
            if instruction.is(Opcode::Load) || is_sum || pressure.needs_data(instruction) {
                pressure.data.insert(instruction, place);
            }
            loop_ends.extend(flow.loops_around(block).map(|id| (id, place)));
        }
        let mut last_uses: Vec<_> = (0..instructions.len()).collect();
        for (place, &(block, instruction)) in instructions.iter().enumerate() {
            for operand in instruction.operands() {
                let Some(&start) = pressure.data.get(&operand) else {
                    continue;
                };
                // What a loop uses from outside lives through all of it.
                let entered = (flow.loops_around(block))
                    .take_while(|&id| !flow.contains(id, instructions[start].0));
                let end = entered.last().map_or(place, |id| loop_ends[&id]);
                last_uses[start] = last_uses[start].max(end);
            }
        }
        let (mut live, mut freed) = (0, vec![0; instructions.len()]);
        for (place, (_, instruction)) in instructions.iter().enumerate() {
            pressure.live.push(live);
            if pressure.data.contains_key(instruction) {
                let registers = registers_of(cx, instruction.ty());
                live += registers;
                freed[last_uses[place]] += registers;
            }
            live -= freed[place];
        }
        pressure
    }

    pub(super) fn needs_data(&self, instruction: Value<'ctx>) -> bool {
        (instruction.operands().iter()).any(|operand| self.data.contains_key(operand))
    }

    pub(super) fn peak(&self) -> u64 {
        self.live.iter().copied().max().unwrap_or(0)
    }
}
