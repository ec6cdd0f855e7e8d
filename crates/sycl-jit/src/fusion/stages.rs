//! Copies of the input kernels, and of their callees, that fit the fused launch.

use std::collections::HashMap;

use fusion_core::{
    Adapter, Effect, Error, Guard, IrArithmetic, NdRange, Remapper, Stage, Target,
    check_remappable, effect_of, optimize, seams,
};
use fusion_llvm::{CallingConvention, Function, Linkage, Module, Opcode, Value};

use super::remappers::Remappers;
use super::{HOOKS, records};

/// They return the address of the launch's offsets. Only Intel's LLVM has them.
const IMPLICIT_OFFSETS: [&str; 2] = ["llvm.nvvm.implicit.offset", "llvm.amdgcn.implicit.offset"];

pub(super) struct Stages<'a, 'r, 'ctx> {
    module: &'a Module<'ctx>,
    target: &'a dyn Target,
    fused: NdRange,
    remappers: &'r mut Remappers<'a, 'ctx>,
    kernels: Vec<Function<'ctx>>,
    /// What stands for a callee under a remapping. It is itself if nothing in it can change.
    callees: HashMap<(Function<'ctx>, Option<Remapper>), Function<'ctx>>,
}

impl<'ctx> Adapter<'ctx> for Stages<'_, '_, 'ctx> {
    fn adapt(&mut self, stage: &Stage<'ctx>) -> Result<Function<'ctx>, Error> {
        let copy = self.copy(stage.kernel);
        copy.set_convention(CallingConvention::C);
        optimize::mark_for_inlining(copy);
        self.kernels.push(copy);

        let mut work = vec![copy];
        while let Some(function) = work.pop() {
            self.fit(function, stage.remapper).map_err(|problem| {
                Error::Unsupported(format!("in `{}`: {problem}", stage.kernel.name()))
            })?;
            for call in function.instructions() {
                if let Some(callee) = call.callee().filter(|&it| self.is_original(it)) {
                    let stand_in = self.stand_in(callee, stage.remapper, &mut work);
                    call.set_operand(call.operand_count() - 1, stand_in.value());
                    call.set_call_convention(stand_in.convention());
                }
            }
        }
        Ok(copy)
    }

    /// Every item keeps its linear id, so the first so many are active.
    fn guard(
        &mut self,
        math: &IrArithmetic<'_, '_, 'ctx>,
        remapper: &Remapper,
    ) -> Option<Guard<Value<'ctx>>> {
        let end = remapper.source().items();
        (end < self.fused.items()).then(|| Guard {
            id: self.remappers.linear_id(math.builder, self.fused),
            start: 0,
            end,
        })
    }
}

impl<'a, 'r, 'ctx> Stages<'a, 'r, 'ctx> {
    pub(super) fn new(
        module: &'a Module<'ctx>,
        target: &'a dyn Target,
        fused: NdRange,
        remappers: &'r mut Remappers<'a, 'ctx>,
    ) -> Self {
        Self {
            module,
            target,
            fused,
            remappers,
            kernels: Vec::new(),
            callees: HashMap::new(),
        }
    }

    /// The functions that the fused kernel calls.
    pub(super) fn kernel_copies(self) -> Vec<Function<'ctx>> {
        self.kernels
    }

    fn is_original(&self, callee: Function<'ctx>) -> bool {
        !callee.is_declaration() && !self.remappers.has(callee)
    }

    fn copy(&self, original: Function<'ctx>) -> Function<'ctx> {
        let copy = self.module.copy_function(original, &original.name(), &[]);
        copy.function
    }

    /// The function to call in place of `callee`. A new copy is added to `work`.
    fn stand_in(
        &mut self,
        callee: Function<'ctx>,
        remapper: Option<Remapper>,
        work: &mut Vec<Function<'ctx>>,
    ) -> Function<'ctx> {
        if let Some(&known) = self.callees.get(&(callee, remapper)) {
            return known;
        }
        let mut reached = (callee.with_callees().into_iter()).flat_map(Function::instructions);
        let mut stand_in = callee;
        if remapper.is_some() || reached.any(asks_for_offsets) {
            let copy = self.copy(callee);
            if copy.instructions().into_iter().any(may_ask) {
                if callee.linkage() == Linkage::External {
                    copy.link_like(callee);
                }
                work.push(copy);
                stand_in = copy;
            } else {
                copy.erase();
            }
        }
        self.callees.insert((callee, remapper), stand_in);
        stand_in
    }

    /// Makes one copy see its own launch.
    fn fit(&mut self, function: Function<'ctx>, remapper: Option<Remapper>) -> Result<(), Error> {
        let source = remapper.map_or(self.fused, |it| it.source());
        seams::forget_memory_facts(function);
        for call in function.instructions() {
            let is_hook = call.callee().is_some_and(|it| it.name().starts_with(HOOKS));
            if is_hook && call.ty().is_void() {
                call.erase();
            } else if asks_for_offsets(call) {
                self.answer_offsets(call, source)?;
            }
        }
        let Some(remapper) = remapper else {
            return Ok(());
        };
        self.remappers.redirect(function, &remapper, self.fused)?;
        // That has left the queries which are spelled as loads or as assembly.
        self.target.raise(self.module, function)?;
        if records::split_loads(self.module, function) {
            self.target.raise(self.module, function)?;
        }
        let mut instructions = function.instructions();
        instructions.retain(|&call| records::loads_from(call).is_none());
        let is_unknown = |call: &&Value| effect_of(self.target, **call) == Some(Effect::Unknown);
        let unknown = instructions.iter().find(is_unknown);
        if let Some(call) = unknown.filter(|_| source != self.fused) {
            let name = (call.callee().map(Function::name))
                .unwrap_or_else(|| call.to_string().trim().to_owned());
            return Err(Error::Unsupported(format!(
                "Cannot remap unknown builtin: \"{name}\""
            )));
        }
        check_remappable(self.target, &instructions, &remapper, remapper.fused())
            .map_err(Error::Unsupported)?;
        self.remappers.redirect(function, &remapper, self.fused)
    }

    /// Gives the offsets from the stack. A variable in the private address space would not compile.
    fn answer_offsets(&self, call: Value<'ctx>, source: NdRange) -> Result<(), Error> {
        let (ir, function) = (self.module.ir(), call.block().function());
        let space = call.ty().address_space();
        let is_returned = function.result_type() == call.ty();
        let fits = source.offset().iter().all(|&it| it <= u32::MAX.into());
        let Some(space) = space.filter(|_| fits && !is_returned) else {
            return Err(Error::Unsupported(
                "the implicit offsets must fit in 32 bits, and their address must not be returned"
                    .to_owned(),
            ));
        };
        if !call.users().is_empty() {
            let builder = self.module.build_at_start(function.entry());
            let table = builder.alloca(ir.int(32).array(3), 4);
            for (index, offset) in (0..).zip(source.offset()) {
                let entry = builder.element_pointer(ir.int(32), table, &[ir.i32(index)], true);
                builder.store(ir.i32(offset as u32), entry, 4);
            }
            call.replace_uses_with(builder.to_space(table, space));
        }
        call.erase();
        Ok(())
    }
}

fn asks_for_offsets(instruction: Value) -> bool {
    (instruction.callee()).is_some_and(|callee| IMPLICIT_OFFSETS.contains(&&*callee.name()))
}

/// Whether an instruction calls something, or mentions a variable, which may be a builtin.
fn may_ask(instruction: Value) -> bool {
    let is_symbol = |it: Value| it.as_global().is_some() || it.is_constant_expression();
    matches!(
        instruction.opcode(),
        Some(Opcode::Call | Opcode::Invoke | Opcode::CallBr)
    ) || instruction.operands().into_iter().any(is_symbol)
}
