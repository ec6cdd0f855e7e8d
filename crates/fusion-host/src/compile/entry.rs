//! Entry points: functions that unpack a launch's arguments and run one work-item or many.

use std::collections::HashMap;
use std::mem::offset_of;

use fusion_llvm::{
    Builder, Function, IntPredicate, Linkage, Machine, Module, Opcode, Place, Value,
};
use fusion_plan::{Arg, BufferId, Launch, Plan};

use super::{Kernel, numbered_launches};
use crate::abi::{Service, State};
use crate::run::{Entry, Style};

/// What a launch says about one parameter, which tells the vectorizer what can overlap.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Sharing {
    /// No other argument reaches its memory, apart from those that equal it.
    Alone,
    /// It equals this earlier parameter.
    SameAs(usize),
    Unknown,
}

/// One entry point for each kernel and way in which its arguments overlap.
pub(super) struct Entries {
    variants: Vec<(String, Vec<Sharing>)>,
    /// From a launch's number to its variant.
    launched: HashMap<usize, usize>,
}

impl Entries {
    /// Adds entry points that run one work-item. They are all that stays external.
    pub fn add<'k, 'ctx>(
        module: &Module<'ctx>,
        plan: &Plan,
        fast: bool,
        kernel_of: impl Fn(usize) -> (Function<'ctx>, &'k Kernel),
    ) -> Self {
        let (mut variants, mut launched, mut known) = (Vec::new(), HashMap::new(), HashMap::new());
        for (number, launch) in numbered_launches(plan) {
            let (function, kernel) = kernel_of(number);
            let sharing = if fast {
                sharing(plan, launch, function, kernel)
            } else {
                Vec::new()
            };
            let variant = known.entry((function, sharing.clone())).or_insert_with(|| {
                variants.push((unpacker(module, function, kernel).name(), sharing));
                variants.len() - 1
            });
            launched.insert(number, *variant);
        }
        Self { variants, launched }
    }

    /// Finds how each must be run, and for speed gives those that never wait a loop.
    pub fn finish(
        self,
        module: &Module,
        machine: &Machine,
        fast: bool,
    ) -> Result<HashMap<usize, Entry>, fusion_llvm::Error> {
        let (mut entries, mut loops) = (Vec::new(), Vec::new());
        for (symbol, sharing) in self.variants {
            let entry = module.function(&symbol).expect("an external function");
            let call = entry.instructions().into_iter().rfind(|instruction| {
                instruction
                    .callee()
                    .is_some_and(|callee| !callee.is_declaration())
            });
            let (call, kernel) = call
                .and_then(|call| Some((call, call.callee()?)))
                .expect("the call of the kernel");
            let reached = reach(module, kernel);
            let uses = |service: Service, functions| service.is_called_by(module, functions);
            let helpers: Vec<_> = reached
                .iter()
                .copied()
                .filter(|&function| function != kernel)
                .collect();
            let style = match () {
                _ if uses(Service::Meet, &reached) => Style::Fibers,
                // What was not inlined reads the real state, which a loop does not keep up.
                _ if !fast
                    || uses(Service::State, &helpers)
                    || uses(Service::GroupState, &helpers) =>
                {
                    Style::Items
                }
                _ if uses(Service::GroupState, &reached) => Style::Groups,
                _ => Style::Boxes,
            };
            if matches!(style, Style::Groups | Style::Boxes) {
                let (function, copy) = looping(module, kernel, &sharing);
                call.set_callee(function);
                loops.push((function, copy));
            }
            entries.push(Entry { symbol, style });
        }
        if !loops.is_empty() {
            module.run_passes("always-inline", Some(machine))?;
            loops
                .into_iter()
                .for_each(|(function, copy)| use_own_state(module, function, copy));
        }
        Ok(self
            .launched
            .into_iter()
            .map(|(number, variant)| (number, entries[variant].clone()))
            .collect())
    }
}

fn sharing(plan: &Plan, launch: &Launch, function: Function, kernel: &Kernel) -> Vec<Sharing> {
    let parameters = function.params();
    let is_pointer = |index: usize| {
        parameters
            .get(index)
            .is_some_and(|parameter| parameter.ty().address_space().is_some())
            && !kernel.slots[index].in_memory
    };
    let of = |index: usize| match launch.args.get(index) {
        _ if kernel.slots[index].in_memory => Sharing::Alone,
        // The kernel may reach it as a variable too.
        Some(Arg::Buffer { buffer, .. }) if plan.buffers[buffer.0].symbol.is_some() => {
            Sharing::Unknown
        }
        Some(arg @ Arg::Buffer { buffer, .. }) if is_pointer(index) => {
            let mut others = launch
                .args
                .iter()
                .enumerate()
                .filter(|(_, other)| reaches(other, *buffer));
            match others
                .clone()
                .find(|&(at, other)| other == arg && is_pointer(at))
            {
                Some((first, _)) if first < index => Sharing::SameAs(first),
                _ if others.all(|(at, other)| other == arg && is_pointer(at)) => Sharing::Alone,
                _ => Sharing::Unknown,
            }
        }
        _ => Sharing::Unknown,
    };
    (0..parameters.len()).map(of).collect()
}

fn reaches(arg: &Arg, wanted: BufferId) -> bool {
    match arg {
        Arg::Buffer { buffer, .. } => *buffer == wanted,
        Arg::Fields(fields) => fields.iter().any(|field| reaches(field, wanted)),
        _ => false,
    }
}

fn unpacker<'ctx>(
    module: &Module<'ctx>,
    function: Function<'ctx>,
    kernel: &Kernel,
) -> Function<'ctx> {
    let ir = module.ir();
    let entry = module.add_function("entry", ir.void().function(&[ir.pointer(0)]));
    entry.attributes(Place::Function).set_flag("nounwind");
    let builder = module.build_at_end(entry.append_block(""));
    let arguments: Vec<_> = (function.params().into_iter().zip(&kernel.slots))
        .map(|(value, slot)| {
            let place = builder.byte_offset(entry.params()[0], ir.i64(slot.bytes.start as u64));
            match value.ty().address_space() {
                Some(space) if slot.in_memory => builder.to_space(place, space),
                _ if value.ty() == ir.int(1) => {
                    let byte = builder.load(ir.int(8), place, 1);
                    builder.compare(IntPredicate::NE, byte, byte.ty().zero())
                }
                _ => builder.load(value.ty(), place, 1),
            }
        })
        .collect();
    call_kernel(&builder, function, &arguments)
        .call_attributes(Place::Function)
        .set_flag("noinline");
    builder.ret(None);
    function.set_linkage(Linkage::Internal);
    entry
}

/// A call that agrees with the kernel on how arguments are passed.
fn call_kernel<'ctx>(
    builder: &Builder<'_, 'ctx>,
    kernel: Function<'ctx>,
    arguments: &[Value<'ctx>],
) -> Value<'ctx> {
    let call = builder.call(kernel, arguments);
    (0..arguments.len()).map(Place::Param).for_each(|place| {
        call.call_attributes(place)
            .copy_from(kernel.attributes(place))
    });
    call
}

/// The functions that may run when `kernel` does.
fn reach<'ctx>(module: &Module<'ctx>, kernel: Function<'ctx>) -> Vec<Function<'ctx>> {
    let direct = kernel.with_callees();
    let is_indirect =
        |instruction: Value| instruction.is(Opcode::Call) && instruction.callee().is_none();
    if direct
        .iter()
        .any(|function| function.instructions().into_iter().any(is_indirect))
    {
        module.definitions()
    } else {
        direct
    }
}

/// A function of the kernel's type that runs it for every work-item of the boxes that the state
/// describes, and the copy of the state in which it counts.
fn looping<'ctx>(
    module: &Module<'ctx>,
    kernel: Function<'ctx>,
    sharing: &[Sharing],
) -> (Function<'ctx>, Value<'ctx>) {
    let (ir, function) = (module.ir(), module.add_function("loop", kernel.ty()));
    function.set_linkage(Linkage::Internal);
    function
        .attributes(Place::Function)
        .copy_from(kernel.attributes(Place::Function));
    function.attributes(Place::Function).remove("alwaysinline");
    function.attributes(Place::Function).set_flag("noinline");
    let builder = module.build_at_end(function.append_block(""));
    let mut arguments = function.params();
    for (index, &sharing) in sharing.iter().enumerate() {
        let attributes = function.attributes(Place::Param(index));
        attributes.copy_from(kernel.attributes(Place::Param(index)));
        attributes.retain(|attribute| {
            ["byval", "byref", "align", "signext", "zeroext"]
                .iter()
                .any(|name| attribute.is(name))
        });
        match (sharing, arguments[index].ty().address_space()) {
            (Sharing::Alone, _) => attributes.set_flag("noalias"),
            (Sharing::SameAs(first), Some(space)) => {
                arguments[index] = builder.to_space(arguments[first], space)
            }
            _ => {}
        }
    }

    let state = builder.alloca(ir.int(8).array(size_of::<State>() as u64), 16);
    let field =
        |offset: usize, d: usize| builder.byte_offset(state, ir.i64((offset + 8 * d) as u64));
    let read = |offset, d| builder.load(ir.int(64), field(offset, d), 8);
    let write = |offset, d, value| builder.store(value, field(offset, d), 8);
    let [first, extent] = [offset_of!(State, global_id), offset_of!(State, extent)]
        .map(|offset| [0, 1, 2].map(|d| read(offset, d)));
    let (first_group, boxes) = (
        read(offset_of!(State, group_id), 0),
        read(offset_of!(State, boxes), 0),
    );
    repeat(&builder, boxes, &|along| {
        write(
            offset_of!(State, group_id),
            0,
            builder.add(first_group, along),
        );
        let first = [
            builder.add(first[0], builder.mul(along, extent[0])),
            first[1],
            first[2],
        ];
        let each = |d: usize, inner: &dyn Fn()| {
            repeat(&builder, extent[d], &|id| {
                write(offset_of!(State, local_id), d, id);
                write(offset_of!(State, global_id), d, builder.add(first[d], id));
                inner();
            });
        };
        each(2, &|| {
            each(1, &|| {
                each(0, &|| {
                    call_kernel(&builder, kernel, &arguments);
                })
            })
        });
    });
    builder.ret((!kernel.result_type().is_void()).then(|| kernel.result_type().poison()));
    (function, state)
}

/// Builds a loop of `count` rounds, which is at least 1.
fn repeat<'ctx>(builder: &Builder<'_, 'ctx>, count: Value<'ctx>, body: &dyn Fn(Value<'ctx>)) {
    let (ir, before) = (builder.ir(), builder.block());
    let header = before.function().append_block("");
    builder.jump(header);
    builder.move_to_end(header);
    let round = builder.phi(ir.int(64));
    body(round);
    let next = builder.add(round, ir.i64(1));
    next.set_no_wrap(true, true);
    round.add_incoming(ir.i64(0), before);
    round.add_incoming(next, builder.block());
    let after = before.function().append_block("");
    builder.branch(
        builder.compare(IntPredicate::NE, next, count),
        header,
        after,
    );
    builder.move_to_end(after);
}

/// Makes a loop, with its kernel inlined, read `copy` in place of the state. The copy then dissolves
/// into registers.
fn use_own_state<'ctx>(module: &Module<'ctx>, function: Function<'ctx>, copy: Value<'ctx>) {
    let states = [Service::State, Service::GroupState].map(|service| Some(service.declare(module)));
    for call in function
        .instructions()
        .into_iter()
        .filter(|instruction| states.contains(&instruction.callee()))
    {
        call.replace_and_erase(copy);
    }
    let (ir, builder) = (
        module.ir(),
        module.build_before(copy.next().expect("a complete block")),
    );
    let (real, size) = (
        builder.call(Service::State.declare(module), &[]),
        ir.i64(size_of::<State>() as u64),
    );
    builder.call_intrinsic(
        "llvm.memcpy",
        &[copy.ty(), real.ty(), size.ty()],
        &[copy, real, size, ir.int(1).zero()],
    );
}
