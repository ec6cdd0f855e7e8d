//! Applying a [`Remapper`] to IR.

use std::collections::HashMap;

use fusion_llvm::{Builder, Function, IntPredicate, Module, Opcode, Place, Value};

use crate::neutral::{self, Query};
use crate::{Arithmetic, Axis, Guard, NdRange, Remapper};

/// Arithmetic that builds `i64` instructions, for the work-items of one launch.
pub struct IrArithmetic<'a, 'm, 'ctx> {
    /// Where the instructions go.
    pub builder: &'a Builder<'m, 'ctx>,
    /// The launch. Its sizes become facts about the ids.
    pub range: NdRange,
}

impl<'ctx> IrArithmetic<'_, '_, 'ctx> {
    /// The `i1` that says whether an item is active.
    pub fn is_active(&self, guard: &Guard<Value<'ctx>>) -> Value<'ctx> {
        // Unlike `subtract`, this is meant to wrap.
        let id = if guard.start == 0 {
            guard.id
        } else {
            self.builder.sub(guard.id, self.constant(guard.start))
        };
        self.builder.compare(
            IntPredicate::ULT,
            id,
            self.constant(guard.end - guard.start),
        )
    }

    fn exact(&self, opcode: Opcode, left: Value<'ctx>, right: Value<'ctx>) -> Value<'ctx> {
        let value = self.builder.binary(opcode, left, right);
        value.set_no_wrap(true, true);
        value
    }
}

impl<'ctx> Arithmetic for IrArithmetic<'_, '_, 'ctx> {
    type Value = Value<'ctx>;

    fn constant(&self, number: u64) -> Value<'ctx> {
        self.builder.ir().i64(number)
    }
    fn add(&self, left: Value<'ctx>, right: Value<'ctx>) -> Value<'ctx> {
        self.exact(Opcode::Add, left, right)
    }
    fn subtract(&self, value: Value<'ctx>, number: u64) -> Value<'ctx> {
        self.exact(Opcode::Sub, value, self.constant(number))
    }
    fn multiply(&self, value: Value<'ctx>, number: u64) -> Value<'ctx> {
        self.exact(Opcode::Mul, value, self.constant(number))
    }
    fn divide(&self, value: Value<'ctx>, number: u64) -> Value<'ctx> {
        self.builder
            .binary(Opcode::UDiv, value, self.constant(number))
    }
    fn remainder(&self, value: Value<'ctx>, number: u64) -> Value<'ctx> {
        self.builder
            .binary(Opcode::URem, value, self.constant(number))
    }

    fn fused_id(&self, query: Query, axis: Axis) -> Value<'ctx> {
        let (index, range) = (axis.index(), &self.range);
        let (start, count) = match (query, range.local().zip(range.groups())) {
            (Query::LocalId, Some((local, _))) => (0, local[index]),
            (Query::GroupId, Some((_, groups))) => (0, groups[index]),
            (Query::GlobalId, _) => (range.offset()[index], range.global()[index]),
            _ => (0, range.global()[index]),
        };
        if count == 1 {
            return self.constant(start);
        }
        let id = neutral::query(self.builder, query, axis);
        id.call_attributes(Place::Result)
            .add(self.builder.ir().range_attribute(64, start..start + count));
        id
    }
}

/// Answers the neutral queries of `function` as the remapper's source would. `launch` is what
/// really runs: the remapper's fused range, perhaps rounded up.
///
/// Callees that ask queries are copied first, since other launches may share them. A query about
/// groups that the source leaves free stays.
pub fn remap_queries<'ctx>(
    module: &Module<'ctx>,
    function: Function<'ctx>,
    remapper: &Remapper,
    launch: NdRange,
) {
    rewrite_queries(module, function, &|builder, query, axis| {
        remapper.answer(
            &IrArithmetic {
                builder,
                range: launch,
            },
            query,
            axis,
        )
    });
}

/// What takes the place of a query, built just before it, or `None` to keep the query.
pub type Answer<'a, 'ctx> = &'a dyn Fn(&Builder<'_, 'ctx>, Query, Axis) -> Option<Value<'ctx>>;

/// Replaces the neutral queries of `function`, and of its own copies of the callees that ask any.
pub fn rewrite_queries<'ctx>(
    module: &Module<'ctx>,
    function: Function<'ctx>,
    answer: Answer<'_, 'ctx>,
) {
    let asks = |callee: &Function| {
        callee
            .with_callees()
            .into_iter()
            .flat_map(Function::instructions)
            .any(|instruction| neutral::as_query(instruction).is_some())
    };
    for each in own_callees(module, function, asks) {
        for instruction in each.instructions() {
            if let Some((query, axis)) = neutral::as_query(instruction)
                && let Some(value) = answer(&module.build_before(instruction), query, axis)
            {
                instruction.replace_and_erase(value);
            }
        }
    }
}

/// Gives `function` copies of its own of the callees that `wanted` picks, at any depth. Returns
/// `function` and the copies.
pub(crate) fn own_callees<'ctx>(
    module: &Module<'ctx>,
    function: Function<'ctx>,
    wanted: impl Fn(&Function<'ctx>) -> bool,
) -> Vec<Function<'ctx>> {
    let callees: Vec<_> = function
        .with_callees()
        .into_iter()
        .skip(1)
        .filter(wanted)
        .collect();
    let copies: HashMap<_, _> = callees
        .iter()
        .map(|&callee| {
            (
                callee,
                module.copy_function(callee, &callee.name(), &[]).function,
            )
        })
        .collect();
    let owned: Vec<_> = [function]
        .into_iter()
        .chain(callees.iter().map(|callee| copies[callee]))
        .collect();
    for call in owned.iter().flat_map(|each| each.instructions()) {
        if let Some(&copy) = call.callee().and_then(|callee| copies.get(&callee)) {
            call.set_operand(call.operand_count() - 1, copy.value());
        }
    }
    owned
}
