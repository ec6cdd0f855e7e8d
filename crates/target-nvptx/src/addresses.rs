//! Makes pointers of the addresses that a kernel keeps in integers, as all raised PTX does.
//!
//! LLVM cannot tell which memory an `inttoptr` leads to. So it would keep a private array in memory,
//! and move no load past a store. Where an integer is one pointer's address plus numbers that owe
//! nothing to any address, the same steps are taken from that pointer:
//!
//! ```text
//! a = ptrtoint p;  b = add a, n;  q = inttoptr b      becomes      q = getelementptr i8, p, n
//! ```
//!
//! Any other integer stays as it is, such as `a + (b - a)`, which leads into another array than `a`.

use std::collections::{HashMap, HashSet};

use fusion_core::Error;
use fusion_llvm::{Builder, Function, Module, Opcode, Value};

use crate::arch::SPACES;

/// PTX's `.local`. LLVM's own private variables are generic.
const THREAD_LOCAL: u32 = 5;

/// How often an address may have passed through a private variable.
const MOST_WAVES: usize = 8;

/// The longest chain of steps that is followed by recursion.
const DEEPEST: usize = 256;

pub(crate) fn recover<'ctx>(module: &Module<'ctx>, function: Function<'ctx>) -> Result<(), Error> {
    for _ in 0..MOST_WAVES {
        if !function.instructions().into_iter().any(makes_pointer) {
            break;
        }
        module.unfold_constants(function, |_| true);
        let mut rewriter = Rewriter {
            module,
            tainted: tainted(function),
            pointers: HashMap::new(),
            followed: HashSet::new(),
            has_resized: false,
        };
        if !rewriter.rewrite(function) {
            break;
        }
        let has_variables = (function.instructions().iter()).any(|it| it.is(Opcode::Alloca));
        let passes = if has_variables {
            "adce,sroa<modify-cfg>"
        } else {
            "adce"
        };
        module.run_function_passes(function, passes, None)?;
        if !has_variables {
            break;
        }
    }
    Ok(())
}

fn makes_pointer(value: Value) -> bool {
    let is_inside = |it: Value| it.is_constant_expression() && makes_pointer(it);
    value.is(Opcode::IntToPtr) || value.operands().into_iter().any(is_inside)
}

/// The integers that are computed from some address.
fn tainted<'ctx>(function: Function<'ctx>) -> HashSet<Value<'ctx>> {
    let all = |wanted: &dyn Fn(&Value<'ctx>) -> bool| -> Vec<_> {
        (function.instructions().into_iter().filter(wanted)).collect()
    };
    let mut tainted = computed_from(all(&|it| it.is(Opcode::PtrToInt)));
    let is_distance = |it: &Value<'ctx>| it.is(Opcode::Sub) && tainted.contains(&it.operand(1));
    let distances = computed_from(all(&is_distance));
    // The distance between two arrays may come back from a private variable.
    let stores = all(&|it| it.is(Opcode::Store) && distances.contains(&it.operand(0)));
    if stores
        .iter()
        .any(|it| it.operand(0).ty().int_bits() == Some(64))
    {
        let is_wide = |it: &Value| it.is(Opcode::Load) && it.ty().int_bits() == Some(64);
        tainted.extend(computed_from(all(&is_wide)));
    }
    tainted
}

/// Some integers, and those that depend on them. A truth tells too little to count.
fn computed_from(mut work: Vec<Value>) -> HashSet<Value> {
    let mut tainted: HashSet<_> = work.iter().copied().collect();
    while let Some(value) = work.pop() {
        let carries = |it: &Value| {
            !it.ty().is_void() && it.ty().address_space().is_none() && it.ty().int_bits() != Some(1)
        };
        work.extend((value.users().into_iter()).filter(|it| carries(it) && tainted.insert(*it)));
    }
    tainted
}

/// How an integer comes from an address.
enum Step<'ctx> {
    Start(Value<'ctx>),
    /// By adding this number, or with `true` by subtracting it.
    Offset(Value<'ctx>, Value<'ctx>, bool),
    /// By a cast that keeps all that an address in shared or local memory has.
    Resize(Value<'ctx>),
    /// It is one of these.
    Choice(Vec<Value<'ctx>>),
    /// It is null, or has no value yet.
    Nothing,
}

struct Rewriter<'m, 'ctx> {
    module: &'m Module<'ctx>,
    tainted: HashSet<Value<'ctx>>,
    /// The pointer for an integer, taken as an address in some space.
    pointers: HashMap<(Value<'ctx>, u32), Value<'ctx>>,
    /// Those that are known to have one.
    followed: HashSet<(Value<'ctx>, u32)>,
    /// Whether some address may differ from its pointer's in the bits above the low 32.
    has_resized: bool,
}

impl<'ctx> Rewriter<'_, 'ctx> {
    /// Returns whether anything changed.
    fn rewrite(&mut self, function: Function<'ctx>) -> bool {
        let mut casts = function.instructions();
        casts.retain(|it| it.is(Opcode::IntToPtr));
        let mut replaced = Vec::new();
        for cast in casts {
            let address = cast.operand(0);
            if let Some(space) = cast.ty().address_space()
                && self.tainted.contains(&address)
                && self.can_follow(address, space)
            {
                let pointer = self.pointer(address, space);
                let pointer = converted(&self.module.build_before(cast), pointer, space);
                replaced.push((cast, pointer));
            }
        }
        // A loop that compares addresses then steps only the pointer.
        for phi in function
            .instructions()
            .into_iter()
            .filter(|it| it.is(Opcode::Phi))
        {
            let spaces = [SPACES.generic, SPACES.global, SPACES.local, THREAD_LOCAL];
            let spaces = spaces
                .into_iter()
                .take(if self.has_resized { 2 } else { 4 });
            let mut found = spaces.filter_map(|it| Some((it, *self.pointers.get(&(phi, it))?)));
            if let Some((space, pointer)) = found.next() {
                let mut rest = phi.block().instructions().into_iter();
                let first = rest.find(|it| !it.is(Opcode::Phi)).expect("a terminator");
                let builder = self.module.build_before(first);
                let pointer = converted(&builder, pointer, space);
                phi.replace_uses_with(builder.cast(Opcode::PtrToInt, pointer, phi.ty()));
            }
        }
        // One cast may be the pointer for another.
        let mut successors = HashMap::new();
        for &(cast, mut pointer) in &replaced {
            while let Some(&next) = successors.get(&pointer) {
                pointer = next;
            }
            if pointer != cast {
                cast.replace_uses_with(pointer);
                successors.insert(cast, pointer);
            }
        }
        for user in function.instructions() {
            skip_casts(self.module, user);
        }
        !replaced.is_empty()
    }

    fn step(&self, address: Value<'ctx>, space: u32) -> Option<Step<'ctx>> {
        let is_short = [SPACES.local, THREAD_LOCAL].contains(&space);
        let bits = address.ty().int_bits()?;
        (bits == 64 || bits == 32 && is_short).then_some(())?;
        if address.is_undefined() || address.is_zero() {
            return Some(Step::Nothing);
        }
        let sides = || {
            let (left, right) = (address.operand(0), address.operand(1));
            match (self.tainted.contains(&left), self.tainted.contains(&right)) {
                (true, false) => Some((left, right)),
                (false, true) if !address.is(Opcode::Sub) => Some((right, left)),
                _ => None,
            }
        };
        Some(match address.is_instruction().then(|| address.opcode())?? {
            Opcode::PtrToInt => {
                let pointer = address.operand(0);
                // A generic address is a global one as it stands.
                let is_flat = |it| [SPACES.generic, SPACES.global].contains(&it);
                let own = pointer.ty().address_space()?;
                (own == space || is_flat(own) && is_flat(space)).then_some(Step::Start(pointer))?
            }
            opcode @ (Opcode::Add | Opcode::Sub) => {
                sides().map(|(from, by)| Step::Offset(from, by, opcode == Opcode::Sub))?
            }
            Opcode::Or => {
                let (from, by) = sides()?;
                let is_sum = address.is_disjoint() || by.as_unsigned()? < self.alignment(from, 0);
                is_sum.then_some(Step::Offset(from, by, false))?
            }
            Opcode::Trunc | Opcode::ZExt | Opcode::SExt if is_short => {
                Step::Resize(address.operand(0))
            }
            Opcode::Select => Step::Choice(address.operands().split_off(1)),
            Opcode::Phi => Step::Choice(address.operands()),
            _ => return None,
        })
    }

    /// A power of two that divides an address. Compilers spell a sum as `or` where they know one.
    fn alignment(&self, address: Value<'ctx>, depth: usize) -> u64 {
        let from = || self.alignment(address.operand(0), depth + 1);
        let of_sum = |offset: Value| match offset.as_unsigned() {
            Some(offset) => 1 << (from() | offset).trailing_zeros(),
            None => 1,
        };
        match address.opcode() {
            _ if depth == DEEPEST => 1,
            _ if address.is(Opcode::Alloca) || address.as_global().is_some() => {
                address.alignment().max(1).into()
            }
            Some(Opcode::PtrToInt | Opcode::IntToPtr | Opcode::AddrSpaceCast) => from(),
            Some(Opcode::Add) => of_sum(address.operand(1)),
            _ => 1,
        }
    }

    fn can_follow(&mut self, address: Value<'ctx>, space: u32) -> bool {
        let (mut seen, mut work) = (HashSet::new(), vec![(address, 0)]);
        while let Some((value, depth)) = work.pop() {
            if self.followed.contains(&(value, space)) || !seen.insert((value, space)) {
                continue;
            }
            let sources = match self.step(value, space).filter(|_| depth < DEEPEST) {
                None => return false,
                Some(Step::Start(_) | Step::Nothing) => continue,
                Some(Step::Offset(from, ..) | Step::Resize(from)) => vec![from],
                Some(Step::Choice(all)) => all,
            };
            work.extend(sources.into_iter().map(|it| (it, depth + 1)));
        }
        self.followed.extend(seen);
        true
    }

    /// The pointer for an address that can be followed. One into local memory is generic.
    fn pointer(&mut self, address: Value<'ctx>, space: u32) -> Value<'ctx> {
        if let Some(&known) = self.pointers.get(&(address, space)) {
            return known;
        }
        let (module, home) = (
            self.module,
            if space == THREAD_LOCAL {
                SPACES.generic
            } else {
                space
            },
        );
        let (ty, builder) = (module.ir().pointer(home), || module.build_before(address));
        let pointer = match self
            .step(address, space)
            .expect("an address that can be followed")
        {
            Step::Nothing if address.is_zero() => ty.zero(),
            Step::Nothing => ty.undef(),
            Step::Start(pointer) => converted(&builder(), pointer, home),
            Step::Resize(from) => {
                self.has_resized = true;
                self.pointer(from, space)
            }
            Step::Offset(from, by, subtracts) => {
                let (start, builder) = (self.pointer(from, space), builder());
                // A loop may have led back here.
                if let Some(&known) = self.pointers.get(&(address, space)) {
                    return known;
                }
                let by = if subtracts {
                    builder.sub(by.ty().zero(), by)
                } else {
                    by
                };
                builder.byte_offset(start, builder.resize_signed(by, module.ir().int(64)))
            }
            Step::Choice(sides) if address.is(Opcode::Select) => {
                let [then, otherwise] = [0, 1].map(|it| self.pointer(sides[it], space));
                builder().select(address.operand(0), then, otherwise)
            }
            Step::Choice(_) => {
                let phi = builder().phi(ty);
                self.pointers.insert((address, space), phi);
                for (value, from) in address.incoming() {
                    phi.add_incoming(self.pointer(value, space), from);
                }
                phi
            }
        };
        *self.pointers.entry((address, space)).or_insert(pointer)
    }
}

/// A pointer in some space. A cast from there is undone.
fn converted<'ctx>(builder: &Builder<'_, 'ctx>, pointer: Value<'ctx>, space: u32) -> Value<'ctx> {
    let source = pointer
        .is(Opcode::AddrSpaceCast)
        .then(|| pointer.operand(0));
    (source.filter(|it| it.ty().address_space() == Some(space)))
        .unwrap_or_else(|| builder.to_space(pointer, space))
}

/// Undoes a cast there and back, and has an access to local memory use the generic pointer.
fn skip_casts<'ctx>(module: &Module<'ctx>, user: Value<'ctx>) {
    let is_cast = |it: Value| it.is(Opcode::AddrSpaceCast);
    if is_cast(user) && is_cast(user.operand(0)) && user.operand(0).operand(0).ty() == user.ty() {
        return user.replace_uses_with(user.operand(0).operand(0));
    }
    let Some((index, _)) = user.memory_operand() else {
        return;
    };
    let pointer = user.operand(index);
    let (cast, offset) = match pointer.is(Opcode::GetElementPtr) {
        true => (pointer.operand(0), Some(pointer)),
        false => (pointer, None),
    };
    if is_cast(cast) && cast.ty().address_space() == Some(THREAD_LOCAL) {
        let (builder, start) = (module.build_before(user), cast.operand(0));
        let step = |it: Value<'ctx>| {
            builder.element_pointer(it.source_element_type(), start, &it.operands()[1..], false)
        };
        user.set_operand(index, offset.map_or(start, step));
    }
}
