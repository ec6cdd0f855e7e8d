//! Turns an instance into a function that plays one of its items, chosen by an element of a buffer.
//!
//! Recomputing and adopting both call such a function at another kernel's access. If the instance
//! stores `t[2 * x + 1]`, the player of element `e` of those is item `e`, and an access at the byte
//! `8e + 4` calls it with that `e`.

use std::rc::Rc;

use fusion_core::{Error, NdRange, offset_from, optimize, rewrite_queries};
use fusion_llvm::{Builder, Function, FunctionCopy, Linkage, Opcode, Value};
use fusion_prove::Inverse;

use super::{Instance, Modes, guards, indices, quotients};
use crate::compilation::Compilation;

/// A copy of an instance that takes an element's number and a pointer after its own parameters.
pub(super) struct Player<'ctx> {
    pub copy: FunctionCopy<'ctx>,
    pub element: Value<'ctx>,
    /// Private memory, through which the caller and the item hand a value over.
    pub slot: Value<'ctx>,
    /// One item for each element.
    pub elements: NdRange,
}

impl<'ctx> Player<'ctx> {
    /// It still asks for its ids, until [`Self::renumber`] and [`Self::finish`].
    pub(super) fn new(
        cx: &Compilation<'_, 'ctx>,
        instance: &Instance<'ctx>,
        inverse: &Inverse,
    ) -> Option<Self> {
        let (ir, elements) = (
            cx.module.ir(),
            NdRange::new(&[inverse.elements], None, &[]).ok()?,
        );
        let copy = instance.copy(cx, &[ir.int(64), ir.pointer(cx.target.spaces().private)]);
        let [.., element, slot] = copy.function.params()[..] else {
            unreachable!("two parameters have just been added");
        };
        Some(Self {
            copy,
            element,
            slot,
            elements,
        })
    }

    /// Has it compute the ids that it had in `range` from its id among the elements.
    pub(super) fn renumber(&self, cx: &Compilation<'_, 'ctx>, range: NdRange, inverse: &Inverse) {
        indices::renumber(cx, self.copy.function, range, &inverse.ids, self.elements);
        indices::simplify(cx, self.copy.function, self.elements);
    }

    /// Has it take that id from its parameter.
    pub(super) fn finish(&self, cx: &Compilation<'_, 'ctx>) {
        rewrite_queries(cx.module, self.copy.function, &|_, _, _| Some(self.element));
        optimize::mark_for_inlining(self.copy.function);
    }
}

impl<'ctx> Instance<'ctx> {
    /// Makes an instance of a copy of this one that calls players.
    pub(super) fn with_players(
        &self,
        cx: &Compilation<'_, 'ctx>,
        function: Function<'ctx>,
        modes: Modes<'ctx>,
    ) -> Result<Rc<Self>, Error> {
        function.set_linkage(Linkage::External);
        cx.module.run_passes("always-inline", Some(&cx.machine))?;
        guards::settle(cx, function, self.range);
        quotients::simplify(cx, function, self.range);
        Self::new(cx, function, self.range, modes)
    }
}

/// The number of the element at `pointer`, which is known to be a whole number of them from `base`.
pub(super) fn element_at<'ctx>(
    builder: &Builder<'_, 'ctx>,
    inverse: &Inverse,
    base: Value<'ctx>,
    pointer: Value<'ctx>,
) -> Value<'ctx> {
    let ir = builder.ir();
    let bytes = builder.sub(
        offset_from(builder, base, pointer),
        ir.i64(inverse.start as u64),
    );
    let element = builder.binary(Opcode::SDiv, bytes, ir.i64(inverse.stride as u64));
    element.set_exact();
    element
}
