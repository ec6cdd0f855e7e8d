//! The functions that answer index queries for an input, such as `__global_id_remapper_*`.

use std::collections::HashMap;

use fusion_core::neutral::{self, Query};
use fusion_core::{
    Axis, Error, IrArithmetic, Mapping, NdRange, Remapper, Target, remap_queries, rewrite_queries,
};
use fusion_llvm::{
    Attributes, Builder, CallingConvention, Function, Linkage, Module, Place, Type, Value,
};

use crate::range::in_sycl_order;

/// What a function was made for.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Purpose {
    fused: NdRange,
    /// The builtin's symbol and the remapping, or `None` for the linear id.
    builtin: Option<(String, Remapper)>,
}

/// Those made so far. Fused kernels with the same ranges share them.
#[derive(Clone)]
pub(super) struct Remappers<'a, 'ctx> {
    module: &'a Module<'ctx>,
    target: &'a dyn Target,
    /// `None` for a builtin that needs no remapping.
    made: HashMap<Purpose, Option<Function<'ctx>>>,
}

impl<'a, 'ctx> Remappers<'a, 'ctx> {
    pub(super) fn new(module: &'a Module<'ctx>, target: &'a dyn Target) -> Self {
        Self {
            module,
            target,
            made: HashMap::new(),
        }
    }

    pub(super) fn has(&self, function: Function<'ctx>) -> bool {
        self.made.values().any(|&made| made == Some(function))
    }

    pub(super) fn replace(&mut self, old: Function<'ctx>, new: Function<'ctx>) {
        (self.made.values_mut().flatten())
            .filter(|function| **function == old)
            .for_each(|function| *function = new);
    }

    /// Asks for the work-item's place in the fused range, counted from 0 with x fastest.
    pub(super) fn linear_id(&mut self, builder: &Builder<'_, 'ctx>, fused: NdRange) -> Value<'ctx> {
        let purpose = Purpose {
            fused,
            builtin: None,
        };
        let function = self.made.get(&purpose).copied().flatten();
        let function = function.unwrap_or_else(|| {
            let (function, builder) = self.start(builder.ir().int(64).function(&[]));
            let range = fused.without_offset();
            let line = NdRange::new(&[range.items()], None, &[]).expect("no larger than a range");
            let remapper = Remapper::new(line, range, Mapping::Items, 0).expect("items always map");
            let builder = &builder;
            builder.ret(Some(
                remapper.position(&IrArithmetic { builder, range }, Axis::X),
            ));
            self.finish(
                function,
                &format!("__global_linear_id_{}", spell(fused)),
                fused,
            );
            function
        });
        self.made.insert(purpose, Some(function));
        let call = builder.call(function, &[]);
        mark(call.call_attributes(Place::Function));
        call
    }

    /// Sends the calls of index builtins in `function` to remappers. Other calls stay as they are.
    pub(super) fn redirect(
        &mut self,
        function: Function<'ctx>,
        remapper: &Remapper,
        fused: NdRange,
    ) -> Result<(), Error> {
        for call in function.instructions() {
            let Some(builtin) = call.callee().filter(|&callee| {
                let params = callee.params().into_iter().map(Value::ty);
                callee.is_declaration()
                    && callee.ty() == call.called_type()
                    && (params.chain([call.ty()])).all(|ty| ty.int_bits().is_some())
            }) else {
                continue;
            };
            let purpose = Purpose {
                fused,
                builtin: Some((builtin.name(), *remapper)),
            };
            let made = match self.made.get(&purpose) {
                Some(&made) => made,
                None => self.make(builtin, remapper, fused)?,
            };
            self.made.insert(purpose, made);
            if let Some(made) = made {
                // A new call, since what the old one says of its result held for the hardware's.
                let new = self.module.build_before(call).call(made, &call.arguments());
                mark(new.call_attributes(Place::Function));
                call.replace_and_erase(new);
            }
        }
        Ok(())
    }

    /// The target says what a builtin asks by raising a function that does nothing but call it.
    fn make(
        &self,
        builtin: Function<'ctx>,
        remapper: &Remapper,
        fused: NdRange,
    ) -> Result<Option<Function<'ctx>>, Error> {
        let (function, builder) = self.start(builtin.ty());
        builder.ret(Some(builder.call(builtin, &function.params())));
        self.target.raise(self.module, function)?;
        let asked = function.instructions().into_iter();
        let asked: Vec<_> = asked.filter_map(neutral::as_query).collect();
        let is_free = remapper.source().local().is_none();
        if asked.is_empty() || is_free && asked.iter().any(|(it, _)| it.is_about_groups()) {
            function.erase();
            return Ok(None);
        }
        let kind = match asked[0].0 {
            first if asked.iter().any(|&(query, _)| query != first) => "linear_id",
            Query::GroupCount => "num_work_groups",
            query => query.name(),
        };
        let mut name = format!(
            "__{kind}_remapper_{}_{}",
            spell(remapper.source()),
            spell(fused)
        );
        if let [(_, axis)] = asked[..] {
            name = format!("{name}_{}", axis.name());
        }
        remap_queries(self.module, function, remapper, remapper.fused());
        self.finish(function, &name, fused);
        Ok(Some(function))
    }

    fn start(&self, ty: Type<'ctx>) -> (Function<'ctx>, Builder<'a, 'ctx>) {
        let function = self.module.add_function("", ty);
        let entry = function.append_block("entry");
        (function, self.module.build_at_end(entry))
    }

    /// The name leaves out the offsets, so LLVM may have to add a number.
    fn finish(&self, function: Function<'ctx>, name: &str, fused: NdRange) {
        function.value().set_name(name);
        function.set_linkage(Linkage::Internal);
        mark(function.attributes(Place::Function));
        if self.target.name() == "spirv" {
            function.set_convention(CallingConvention::SPIR_FUNCTION);
        }
        if fused.offset() != [0; 3] {
            // The hardware's ids include the launch's offset on some targets and not on others.
            rewrite_queries(self.module, function, &|builder, query, axis| {
                let ask = |query| neutral::query(builder, query, axis);
                (query == Query::GlobalId)
                    .then(|| builder.sub(ask(query), ask(Query::GlobalOffset)))
            });
        }
    }
}

fn mark(attributes: Attributes) {
    attributes.set_flag("alwaysinline");
    attributes.set_flag("nounwind");
}

/// A range within a symbol: its dimensions, then its global and local sizes in SYCL's order.
fn spell(range: NdRange) -> String {
    let sizes = [range.global(), range.local().unwrap_or_default()];
    let sizes = sizes.into_iter().flat_map(|it| in_sycl_order(&range, it));
    sizes.fold(range.dimensions().to_string(), |text, size| {
        format!("{text}_{size}")
    })
}
