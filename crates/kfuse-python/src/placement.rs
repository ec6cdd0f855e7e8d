//! Finds addresses for the temporaries that fused code keeps in memory.
//!
//! The plain function gave one address to several arrays in turn, and fusing changes who is alive
//! when. So each such temporary is put, first fit, into memory that some temporary of the segment had,
//! where nothing else is in use during its launches. No new memory is taken.

use std::ops::Range;

use fusion_engine::remote::{Call, Operand};
use fusion_plan::BufferId;

use crate::heap::{UNIT, length};
use crate::objects::overlap;
use crate::segment::Segment;

/// The address of each of the window's buffers, or `None` if the temporaries do not fit.
pub fn addresses(segment: &Segment, calls: &[Call]) -> Option<Vec<u64>> {
    let (memory, uses) = (segment.window.memory(), &segment.uses);
    // The calls from a buffer's first use to its last.
    let mut lives: Vec<Option<Range<u64>>> = vec![None; memory.buffers.len()];
    for (call, time) in calls.iter().zip(0..) {
        for operand in &call.operands {
            if let Operand::Buffer(index) = *operand {
                lives[index].get_or_insert(time..time).end = time + 1;
            }
        }
    }

    let (mut taken, mut movable) = (Vec::new(), Vec::new());
    for (index, life) in lives.into_iter().enumerate() {
        let Some(mut life) = life else { continue };
        let bytes = memory.buffers[index].bytes.clone();
        if uses[memory.firsts[index]].is_movable() {
            movable.push((index, length(&bytes), life));
            continue;
        }
        let parts = uses.iter().zip(&memory.views);
        for (part, _) in parts.filter(|(_, view)| view.buffer == BufferId(index)) {
            life.start = if part.is_fresh { life.start } else { 0 };
            life.end = if part.is_dead { life.end } else { u64::MAX };
        }
        taken.push((bytes, life));
    }

    let mut addresses: Vec<_> = memory.buffers.iter().map(|it| it.bytes.start).collect();
    let slots = uses.iter().filter(|it| it.is_movable());
    let mut slots: Vec<_> = slots.map(|it| it.bytes.clone()).collect();
    slots.sort_by_key(length);
    movable.sort_by_key(|&(_, size, _)| std::cmp::Reverse(size));
    for (index, size, life) in movable {
        let fit = |slot: &Range<u64>| {
            let mut bytes = slot.start..slot.start + size;
            while let Some((other, _)) =
                (taken.iter()).find(|(other, when)| overlap(other, &bytes) && overlap(when, &life))
            {
                let start = slot.start + (other.end - slot.start).next_multiple_of(UNIT);
                bytes = start..start + size;
            }
            (bytes.end <= slot.end).then_some(bytes)
        };
        let bytes = slots.iter().find_map(fit)?;
        addresses[index] = bytes.start;
        taken.push((bytes, life));
    }
    Some(addresses)
}
