//! The inverse of flattening: each work-item plays several of an instance's items in a loop.
//!
//! An element-wise launch then meets a partner that takes a vector or a row at a time.

use fusion_core::neutral::Query;
use fusion_core::{Arithmetic, Axis, Error, IrArithmetic, NdRange};
use fusion_llvm::{Block, Builder, Function, IntPredicate, Opcode, Value};

use super::{Derived, Instance, Recipe, indices};
use crate::compilation::Compilation;
use crate::item::AnyItem;
use crate::summary::GroupUse;

/// Each `block` neighbouring items of the instance are shared out among `lanes` new ones, in turn.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Rolling {
    pub lanes: u64,
    pub block: u64,
    /// Whether those new items are a group.
    pub in_groups: bool,
}

impl<'ctx> Instance<'ctx> {
    pub(crate) fn rolled(
        &self,
        cx: &Compilation<'_, 'ctx>,
        rolling: Rolling,
    ) -> Result<Derived<'ctx>, Error> {
        self.derive(Recipe::Rolled(rolling), || {
            let Rolling {
                lanes,
                block,
                in_groups,
            } = rolling;
            let items = self.range.items();
            let local = in_groups.then_some([lanes]);
            let range = NdRange::new(
                &[items.div_ceil(block) * lanes],
                local.as_ref().map(|it| &it[..]),
                &[],
            );
            let (Ok(range), Ok(line), true) = (
                range,
                NdRange::new(&[items], None, &[]),
                self.is_self_contained(),
            ) else {
                return Ok(None);
            };
            let mut rest = AnyItem(line).id(Axis::X);
            let ids = self.range.global().map(|size| {
                let id = rest.modulo(size.into());
                rest = rest.floor(size.into());
                id
            });
            let function = self.copy(cx, &[]).function;
            indices::renumber(cx, function, self.range, &ids, line);
            indices::simplify(cx, function, line);
            rolling.wrap(cx, function, range, items);
            Instance::new(cx, function, range, self.modes.clone()).map(Some)
        })
    }

    /// Whether its items need nothing of each other, and no memory of their own.
    pub(crate) fn is_self_contained(&self) -> bool {
        self.summary.group_use <= GroupUse::Ids
            && !self.summary.synchronizes
            && self.obstacle().is_none()
            && !self
                .function
                .instructions()
                .iter()
                .any(|it| it.is(Opcode::Alloca))
    }
}

impl Rolling {
    /// Puts a function whose only query is the linear id of one of `items` into the loop.
    fn wrap<'ctx>(
        self,
        cx: &Compilation<'_, 'ctx>,
        function: Function<'ctx>,
        range: NdRange,
        items: u64,
    ) {
        let (body, old) = (function.entry(), function.instructions());
        let [entry, header, latch, done] =
            ["entry", "round", "next", "done"].map(|name| function.append_block(name));
        entry.move_before(body);
        let builder = &cx.module.build_at_end(entry);
        let math = IrArithmetic { builder, range };
        let is_below = |value, end| builder.compare(IntPredicate::ULT, value, math.constant(end));
        let [block, lane] = if self.in_groups {
            [Query::GroupId, Query::LocalId].map(|query| math.fused_id(query, Axis::X))
        } else {
            let id = math.fused_id(Query::GlobalId, Axis::X);
            [math.divide(id, self.lanes), math.remainder(id, self.lanes)]
        };
        builder.jump(header);

        builder.move_to_end(header);
        let round = builder.phi(builder.ir().int(64));
        let within = math.add(math.multiply(round, self.lanes), lane);
        let id = math.add(math.multiply(block, self.block), within);
        builder.branch(
            builder.and(is_below(within, self.block), is_below(id, items)),
            body,
            latch,
        );

        builder.move_to_end(latch);
        let next = math.add(round, math.constant(1));
        round.add_incoming(math.constant(0), entry);
        round.add_incoming(next, latch);
        builder.branch(
            is_below(next, self.block.div_ceil(self.lanes)),
            header,
            done,
        );
        builder.move_to_end(done);
        builder.ret(None);

        make_round(builder, old, id, latch);
    }
}

/// Makes the instructions of a whole work-item one round of a loop: its queries give `id`, and its
/// returns lead to `latch`.
pub(crate) fn make_round<'ctx>(
    builder: &Builder<'_, 'ctx>,
    instructions: Vec<Value<'ctx>>,
    id: Value<'ctx>,
    latch: Block<'ctx>,
) {
    for instruction in instructions {
        if fusion_core::neutral::as_query(instruction).is_some() {
            instruction.replace_and_erase(id);
        } else if instruction.is(Opcode::Return) {
            builder.move_before(instruction);
            builder.jump(latch);
            instruction.erase();
        }
    }
}
