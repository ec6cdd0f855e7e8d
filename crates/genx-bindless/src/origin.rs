//! Where the value of a surface operand comes from.
//!
//! The trail is followed backwards through choices, casts, arithmetic, vectors, variables, and
//! the parameters and results of functions.

use std::collections::{HashMap, HashSet};

use fusion_llvm::{Function, Module, Opcode, Value};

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
    /// The function and position of each parameter.
    params: HashMap<Value<'ctx>, (Function<'ctx>, usize)>,
    known: HashMap<Value<'ctx>, Origins<'ctx>>,
}

impl<'a, 'ctx> Tracer<'a, 'ctx> {
    pub fn new(module: &Module<'ctx>, kernels: &'a Kernels<'ctx>) -> Self {
        let mut params = HashMap::new();
        for function in module.definitions() {
            let numbered = function.params().into_iter().enumerate();
            params.extend(numbered.map(|(position, param)| (param, (function, position))));
        }
        Self {
            kernels,
            params,
            known: HashMap::new(),
        }
    }

    /// Names a value for a message.
    pub fn describe(&self, value: Value<'ctx>) -> String {
        match (self.params.get(&value), value.name().as_str()) {
            (Some((function, position)), "") => format!("parameter {position} of {function:?}"),
            (Some((function, _)), name) => format!("parameter %{name} of {function:?}"),
            (None, _) => format!("`{value}`"),
        }
    }

    pub fn origins(&mut self, start: Value<'ctx>) -> Origins<'ctx> {
        if let Some(&origins) = self.known.get(&start) {
            return origins;
        }
        let mut origins = Origins::default();
        let mut padding = None;
        let mut seen = HashSet::new();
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
        self.known.insert(start, origins);
        origins
    }

    /// Adds the values that `value` is made from, and says whether those are all.
    fn follow(&self, value: Value<'ctx>, part: Part, work: &mut Vec<Step<'ctx>>) -> bool {
        if let Some(&(function, position)) = self.params.get(&value) {
            let calls = function.calls();
            let passed = (calls.iter()).filter_map(|call| call.arguments().get(position).copied());
            work.extend(passed.map(|argument| (argument, part)));
            return !calls.is_empty();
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
            Opcode::Load => return follow_load(value, part, work),
            Opcode::Call => return follow_call(value, part, work),
            _ => return false,
        };
        work.extend(sources.iter().map(|&source| (source, part)));
        true
    }
}

/// Whether it is a number, or an aggregate of constants.
fn is_literal(value: Value) -> bool {
    value.as_unsigned().is_some() || value.element(0).is_some()
}

fn follow_call<'ctx>(call: Value<'ctx>, part: Part, work: &mut Vec<Step<'ctx>>) -> bool {
    let Some(callee) = call.callee() else {
        return false;
    };
    if let Some(count) = moved_operands(&callee.name()) {
        let moved = call.arguments().into_iter().take(count);
        work.extend(moved.map(|source| (source, Part::Ingredient)));
        return true;
    }
    let ends = (callee.blocks().into_iter()).filter_map(|block| block.terminator());
    let results = ends
        .filter(|end| end.is(Opcode::Return))
        .flat_map(Value::operands);
    work.extend(results.map(|result| (result, part)));
    !callee.is_declaration()
}

/// Adds everything that is stored into the variable that `load` reads.
fn follow_load<'ctx>(load: Value<'ctx>, part: Part, work: &mut Vec<Step<'ctx>>) -> bool {
    const DERIVED: [Opcode; 3] = [
        Opcode::GetElementPtr,
        Opcode::BitCast,
        Opcode::AddrSpaceCast,
    ];
    let is_derived = |pointer: Value| DERIVED.iter().any(|&opcode| pointer.is(opcode));

    // Unreachable code may derive a pointer from itself, hence the sets.
    let (mut variable, mut seen) = (load.operand(0), HashSet::new());
    while is_derived(variable) && seen.insert(variable) {
        variable = variable.operand(0);
    }
    let mut complete = variable.is(Opcode::Alloca);
    if let Some(initializer) = variable.as_global().and_then(|global| global.initializer()) {
        work.push((initializer, Part::Ingredient));
        complete = true;
    }
    let (mut pointers, mut seen) = (vec![variable], HashSet::new());
    while let Some(pointer) = pointers.pop() {
        for user in pointer.users() {
            if is_derived(user) {
                pointers.extend(seen.insert(user).then_some(user));
            } else if user.is(Opcode::Store) && user.operand(0) != pointer {
                let same_place = pointer == load.operand(0) && user.operand(0).ty() == load.ty();
                let part = if same_place { part } else { Part::Ingredient };
                work.push((user.operand(0), part));
            } else if !user.is(Opcode::Load) && !is_lifetime_marker(user) {
                complete = false;
            }
        }
    }
    complete
}

fn is_lifetime_marker(user: Value) -> bool {
    user.callee()
        .is_some_and(|callee| callee.name().starts_with("llvm.lifetime."))
}
