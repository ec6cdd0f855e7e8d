//! Where the value of a surface operand comes from.
//!
//! The trail is followed backwards through choices, casts, arithmetic, vectors, variables, and
//! the parameters and results of functions.

mod calls;
mod memory;

use std::collections::{HashMap, HashSet};

use fusion_llvm::{Layout, Module, Opcode, Value};

use self::calls::Calls;
use crate::intrinsics::moved_operands;
use crate::kernels::{Kernels, Passed};

/// One example of each sort of value that can reach an operand.
#[derive(Clone, Copy, Default)]
pub struct Origins<'ctx> {
    /// A constant or a stateful kernel parameter.
    pub index: Option<Value<'ctx>>,
    /// A bindless kernel parameter.
    pub handle: Option<Value<'ctx>>,
    /// A value at which the trail ends.
    pub unknown: Option<Value<'ctx>>,
}

/// How much of a value reaches the operand.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Part {
    Whole,
    Lane(u64),
    /// It is one ingredient among others, so a constant may be mere padding or an offset.
    Ingredient,
}

type Step<'ctx> = (Value<'ctx>, Part);

pub struct Tracer<'a, 'ctx> {
    kernels: &'a Kernels<'ctx>,
    calls: Calls<'ctx>,
    layout: Layout<'ctx>,
    known: HashMap<Value<'ctx>, Origins<'ctx>>,
    /// Steps from which no handle can be reached.
    without_handles: HashSet<Step<'ctx>>,
}

impl<'a, 'ctx> Tracer<'a, 'ctx> {
    pub fn new(module: &Module<'ctx>, kernels: &'a Kernels<'ctx>) -> Self {
        Self {
            kernels,
            calls: Calls::new(module),
            layout: module.layout(),
            known: HashMap::new(),
            without_handles: HashSet::new(),
        }
    }

    /// Names a value for a message.
    pub fn describe(&self, value: Value<'ctx>) -> String {
        match (self.calls.owner(value), value.name().as_str()) {
            (Some((function, position)), "") => format!("parameter {position} of {function:?}"),
            (Some((function, _)), name) => format!("parameter %{name} of {function:?}"),
            (None, _) => format!("`{value}`"),
        }
    }

    pub fn origins(&mut self, start: Value<'ctx>) -> Origins<'ctx> {
        if let Some(&origins) = self.known.get(&start) {
            return origins;
        }
        let origins = self.trace(start, &mut HashSet::new());
        self.known.insert(start, origins);
        origins
    }

    /// A bindless parameter that reaches `start`. Asking for every value of a module takes linear time.
    pub fn handle(&mut self, start: Value<'ctx>) -> Option<Value<'ctx>> {
        let mut seen = std::mem::take(&mut self.without_handles);
        let handle = self.trace(start, &mut seen).handle;
        if handle.is_none() {
            self.without_handles = seen;
        }
        handle
    }

    /// What reaches `start` by steps that are not in `seen` yet.
    fn trace(&self, start: Value<'ctx>, seen: &mut HashSet<Step<'ctx>>) -> Origins<'ctx> {
        let mut origins = Origins::default();
        let mut padding = None;
        let mut work = vec![(start, Part::Whole)];
        while let Some((value, part)) = work.pop() {
            // `undef` may stand for anything, so it agrees with whatever else arrives.
            if value.is_undefined() || !seen.insert((value, part)) {
                continue;
            }
            let followed = self.follow(value, part, &mut work);
            let found = match self.kernels.passed(value) {
                Some(Passed::Index) => &mut origins.index,
                Some(Passed::Handle) => &mut origins.handle,
                None if followed => continue,
                None if is_literal(value) && part == Part::Ingredient => &mut padding,
                None if is_literal(value) => &mut origins.index,
                None | Some(Passed::Data) => &mut origins.unknown,
            };
            found.get_or_insert(value);
        }
        if origins.handle.is_none() && origins.unknown.is_none() {
            origins.index = origins.index.or(padding);
        }
        origins
    }

    /// Adds the values that `value` is made from, and says whether those are all.
    fn follow(&self, value: Value<'ctx>, part: Part, work: &mut Vec<Step<'ctx>>) -> bool {
        if let Some(arguments) = self.calls.arguments_for(value) {
            work.extend(arguments.iter().map(|&argument| (argument, part)));
            return !arguments.is_empty();
        }
        if let Some(pointer) = memory::loaded_pointer(value) {
            let stored = memory::stored(value, pointer, &self.calls, self.layout);
            // Where others write too, a constant may be no more than what the memory is cleared to.
            let part = if stored.open { Part::Ingredient } else { part };
            work.extend(stored.exactly.iter().map(|&value| (value, part)));
            work.extend(stored.partly.iter().map(|&value| (value, Part::Ingredient)));
            return !stored.open;
        }
        let Some(opcode) = value.opcode().filter(|_| value.is_instruction()) else {
            return false;
        };
        let operands = value.operands();
        let (sources, part) = match opcode {
            Opcode::Select => (&operands[1..], part),
            Opcode::Phi | Opcode::Freeze | Opcode::ZExt | Opcode::SExt | Opcode::Trunc => {
                (&operands[..], part)
            }
            Opcode::PtrToInt | Opcode::IntToPtr | Opcode::AddrSpaceCast => (&operands[..], part),
            Opcode::ExtractElement => match operands[1].as_unsigned() {
                Some(lane) if part == Part::Whole => (&operands[..1], Part::Lane(lane)),
                _ => (&operands[..1], Part::Ingredient),
            },
            Opcode::InsertElement => match (part, operands[2].as_unsigned()) {
                (Part::Lane(lane), Some(set)) if lane == set => (&operands[1..2], Part::Whole),
                (Part::Lane(_), Some(_)) => (&operands[..1], part),
                _ => (&operands[..2], Part::Ingredient),
            },
            Opcode::BitCast
            | Opcode::ShuffleVector
            | Opcode::ExtractValue
            | Opcode::InsertValue
            | Opcode::Add
            | Opcode::Sub
            | Opcode::Mul
            | Opcode::And
            | Opcode::Or
            | Opcode::Xor
            | Opcode::Shl
            | Opcode::LShr
            | Opcode::AShr => (&operands[..], Part::Ingredient),
            Opcode::Call => return self.follow_call(value, part, work),
            _ => return false,
        };
        work.extend(sources.iter().map(|&source| (source, part)));
        true
    }

    fn follow_call(&self, call: Value<'ctx>, part: Part, work: &mut Vec<Step<'ctx>>) -> bool {
        if let Some(count) = call
            .callee()
            .and_then(|callee| moved_operands(&callee.name()))
        {
            let moved = call.arguments().into_iter().take(count);
            work.extend(moved.map(|source| (source, Part::Ingredient)));
            return true;
        }
        let targets = self.calls.targets(call);
        let blocks = targets.iter().flat_map(|target| target.blocks());
        let returns =
            (blocks.filter_map(|block| block.terminator())).filter(|end| end.is(Opcode::Return));
        work.extend(
            returns
                .flat_map(Value::operands)
                .map(|result| (result, part)),
        );
        !targets.is_empty()
    }
}

/// Whether it is a number, or an aggregate of constants.
fn is_literal(value: Value) -> bool {
    value.as_unsigned().is_some() || value.element(0).is_some()
}
