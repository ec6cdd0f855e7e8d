//! Asks the driver not to vectorize a kernel whose lanes would evict each other's cache lines.
//!
//! Where each item walks a row of its own, and rows are a multiple of 4,096 bytes apart, the lines
//! of all lanes fall in one set of the first-level cache. The lanes of one buffer fill that set, so
//! with two buffers every access misses. One item at a time, each line is fetched once.

use std::collections::HashSet;

use fusion_core::{Effect, NdRange, effect_of};
use fusion_llvm::{Function, Opcode};
use fusion_prove::{Dim, Var};

use crate::compilation::Compilation;
use crate::cost::SET_PERIOD;
use crate::summary::{Flow, Values, work};

/// What such a miss costs, in simple operations.
const MISS: u64 = 24;

/// A loop counts for at most this many rounds, since a bound may be only that of its counter's type.
const LONG_LOOP: i128 = 1024;

/// States `vec_type_hint`, which tells a driver that the kernel has vectors enough of its own.
pub(crate) fn avoid<'ctx>(cx: &Compilation<'_, 'ctx>, kernel: Function<'ctx>, range: NdRange) {
    // Math functions gain most from vectors, and their scalar forms may round otherwise.
    let is_plain = (kernel.instructions().into_iter())
        .all(|it| work(it) < MISS && matches!(effect_of(cx.target, it), None | Some(Effect::Pure)));
    let suits = is_plain && range.global()[0] >= cx.profile.lanes;
    if suits && !Flow::new(kernel).loops.is_empty() && mostly_misses(cx, kernel, range) {
        let ir = kernel.ir();
        let hint = [ir.float().vector(4).poison(), ir.i32(0)].map(|it| it.to_metadata());
        (kernel.value()).set_metadata("vec_type_hint", Some(ir.metadata_node(hint)));
    }
}

/// Whether the misses would cost more than all the work that vectors could save.
fn mostly_misses<'ctx>(cx: &Compilation<'_, 'ctx>, kernel: Function<'ctx>, range: NdRange) -> bool {
    let mut values = Values::new(cx, kernel, range);
    let (mut total, mut strided) = (0.0, Vec::new());
    for (block, instruction) in values.instructions() {
        let rounds = (values.flow.loops_around(block))
            .map(|id| (values.rounds[id].highest + 1).min(LONG_LOOP) as f64);
        let times: f64 = rounds.product();
        total += times * work(instruction) as f64;
        if let Some(id) = values.flow.loop_of[block]
            && let Some((operand, _)) = instruction.memory_operand()
            && let Some((buffer, offset)) =
                values.at(instruction.operand(operand), block).split_base()
        {
            let stride = offset.coefficient(Var::Id(Dim::X));
            if stride != 0 && stride % SET_PERIOD == 0 {
                strided.push((id, buffer, instruction.is(Opcode::Store), times));
            }
        }
    }
    // Loads alone overlap their waits, and lose nothing to scalar code.
    let misses = strided.chunk_by(|a, b| a.0 == b.0).filter(|in_loop| {
        let buffers: HashSet<_> = in_loop.iter().map(|it| it.1).collect();
        buffers.len() > 1 && in_loop.iter().any(|it| it.2)
    });
    misses.flatten().map(|it| it.3 * MISS as f64).sum::<f64>() > total
}
