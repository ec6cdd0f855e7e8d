//! Sub-group and work-group functions, built from one shuffle for targets whose libraries lack them.
//!
//! A sub-group is a run of consecutive items of a group. It may be narrower than the hardware's,
//! and the last one of a group may be short. All the code is free of branches.

use fusion_llvm::{
    AtomicOrdering, Builder, Function, IntPredicate, Linkage, Module, Opcode, Type, TypeKind, Value,
};

use super::{Builtin, Scopes, arithmetic, declared_symbol, subgroup_size};
use crate::backend::{from_lanes, kernels, lane, listed, outside_calls, replace_call};
use crate::neutral::{self, Fences, Query};
use crate::{Axis, Effect, Error, Target};

/// The lanes of a warp or wavefront.
pub trait Lanes {
    /// How many there are.
    fn width(&self) -> u32;

    /// The target's names for scopes.
    fn scopes(&self) -> &Scopes;

    /// The item's own lane, as an `i32`.
    fn lane<'ctx>(&self, builder: &Builder<'_, 'ctx>) -> Value<'ctx>;

    /// The `i32` that lane `from` passes. The `count` lanes from lane `first` take part.
    fn shuffle<'ctx>(
        &self,
        builder: &Builder<'_, 'ctx>,
        members: (Value<'ctx>, u32),
        value: Value<'ctx>,
        from: Value<'ctx>,
    ) -> Value<'ctx>;

    /// As [`Lanes::shuffle`], where only some of the members may come this way.
    fn shuffle_among_active<'ctx>(
        &self,
        builder: &Builder<'_, 'ctx>,
        members: (Value<'ctx>, u32),
        value: Value<'ctx>,
        from: Value<'ctx>,
    ) -> Value<'ctx> {
        self.shuffle(builder, members, value, from)
    }

    /// Makes the `count` lanes from lane `first` wait for each other, and orders their accesses.
    fn barrier<'ctx>(&self, builder: &Builder<'_, 'ctx>, members: (Value<'ctx>, u32));
}

/// The most items that a group of these targets has.
const MOST_ITEMS: u32 = 1024;

/// Rewrites the builtins that a GPU's math library lacks or gets wrong: sub-group and work-group
/// functions, and the float forms of `min`, `max` and `clamp`. The result is lowered.
pub fn lower_group_functions(
    target: &dyn Target,
    module: &Module,
    lanes: &dyn Lanes,
) -> Result<(), Error> {
    for kernel in kernels(module) {
        let width = subgroup_size(kernel).unwrap_or(lanes.width());
        for function in kernel.with_callees() {
            for call in outside_calls(function) {
                let builtin = declared_symbol(call).and_then(|it| Builtin::from_symbol(&it));
                if width != lanes.width() && target.effect(call) == Effect::SubGroup {
                    check_width(
                        kernel,
                        width,
                        lanes,
                        builtin.is_some() && function == kernel,
                    )?;
                }
                let Some(builtin) = builtin else { continue };
                let builder = &module.build_before(call);
                // Only shuffles may be called by part of a sub-group.
                let may_diverge = ["shuffle", "non_uniform", "rotate"]
                    .iter()
                    .any(|word| builtin.name.contains(word))
                    && !(function == kernel && call.block().runs_once());
                let group = Group {
                    may_diverge,
                    builder,
                    lanes,
                    local_space: target.spaces().local,
                    width: width.clamp(1, lanes.width()),
                    size: target.required_group(kernel).filter(|_| function == kernel),
                };
                if let Some(value) = group.lower(call, &builtin) {
                    replace_call(call, value);
                }
            }
            target.lower(module, function, None)?;
        }
    }
    Ok(())
}

fn check_width(kernel: Function, width: u32, lanes: &dyn Lanes, ours: bool) -> Result<(), Error> {
    if ours && width.is_power_of_two() && width < lanes.width() {
        return Ok(());
    }
    Err(Error::Unsupported(format!(
        "`{}` needs sub-groups of {width}, but this architecture's have {} lanes",
        kernel.name(),
        lanes.width()
    )))
}

struct Group<'a, 'ctx> {
    builder: &'a Builder<'a, 'ctx>,
    lanes: &'a dyn Lanes,
    local_space: u32,
    /// Items in a whole sub-group.
    width: u32,
    size: Option<[u64; 3]>,
    /// Whether some items of a sub-group may not make this call.
    may_diverge: bool,
}

/// How a reduction or scan joins two values.
#[derive(Clone, Copy)]
struct Join<'a> {
    name: &'a str,
    signed: bool,
}

impl<'ctx> Group<'_, 'ctx> {
    fn lower(&self, call: Value<'ctx>, builtin: &Builtin) -> Option<Value<'ctx>> {
        let (builder, name, arguments) = (self.builder, &*builtin.name, call.arguments());
        let (ty, scopes) = (call.ty(), self.lanes.scopes());
        if ty.is_void() {
            match (name, &arguments[..]) {
                ("sub_group_barrier", [_, rest @ ..]) => {
                    let scope = rest.first().map(|&scope| scopes.of_opencl(scope));
                    let wider = scope.filter(|&scope| scope != scopes.subgroup);
                    wider.map(|scope| builder.fence(AtomicOrdering::Release, scope));
                    self.lanes.barrier(builder, self.members());
                    wider.map(|scope| builder.fence(AtomicOrdering::Acquire, scope));
                }

                ("prefetch", _) => {}
                _ => return None,
            }
            return Some(call);
        }

        if arguments.is_empty() && ty.int_bits() == Some(32) {
            return self.query(name);
        }
        let (&value, rest) = arguments.split_first()?;
        let is_number = ty.scalar().is_float() || matches!(ty.scalar().int_bits(), Some(8..=64));
        if value.ty() != ty || !is_number {
            return None;
        }
        if let Some(name) = name.trim_start_matches("intel_").strip_prefix("sub_group_") {
            self.in_subgroup(name, builtin.signed, value, rest)
        } else if let Some(name) = name.strip_prefix("work_group_") {
            self.in_group(name, builtin.signed, value, rest)
        } else {
            arithmetic::lower_bounds(builder, call, name)
        }
    }

    fn query(&self, name: &str) -> Option<Value<'ctx>> {
        let builder = self.builder;
        Some(match name {
            "get_sub_group_local_id" => self.own_lane(),
            "get_sub_group_id" => self.per_subgroup(self.own_item()),
            "get_sub_group_size" => self.own_width(),
            "get_max_sub_group_size" => self.number(self.width),
            "get_num_sub_groups" | "get_enqueued_num_sub_groups" => {
                self.per_subgroup(builder.add(self.items(), self.number(self.width - 1)))
            }
            _ => return None,
        })
    }

    fn in_subgroup(
        &self,
        name: &str,
        signed: bool,
        value: Value<'ctx>,
        rest: &[Value<'ctx>],
    ) -> Option<Value<'ctx>> {
        let builder = self.builder;
        if let &[operand] = rest {
            operand.ty().int_bits()?;
            let operand = builder.resize(operand, builder.ir().int(32));
            let from = match name {
                "broadcast" | "shuffle" | "non_uniform_broadcast" => operand,
                "shuffle_xor" => builder.binary(Opcode::Xor, self.own_lane(), operand),
                "shuffle_up" => builder.sub(self.own_lane(), operand),
                "shuffle_down" | "rotate" => builder.add(self.own_lane(), operand),
                _ => return None,
            };
            return Some(self.shuffle(value, from));
        }
        let (kind, join, value) = self.collective(name, signed, value, rest)?;
        let inclusive = self.scan(join, value);
        Some(match kind {
            "reduce" => self.of_last_lane(inclusive),
            "scan_inclusive" => inclusive,
            _ => self.shifted_up(join, inclusive),
        })
    }

    fn in_group(
        &self,
        name: &str,
        signed: bool,
        value: Value<'ctx>,
        rest: &[Value<'ctx>],
    ) -> Option<Value<'ctx>> {
        let (builder, ty) = (self.builder, value.ty());
        if name == "broadcast" && rest.iter().all(|id| id.ty().int_bits().is_some()) {
            let source = self.item_at(rest);
            let slots = self.publish(self.shuffle(value, source));
            return Some(self.slot(slots, ty, self.per_subgroup(source)));
        }
        let (kind, join, value) = self.collective(name, signed, value, rest)?;
        let inclusive = self.scan(join, value);
        let totals = self.publish(self.of_last_lane(inclusive));
        let count = match kind {
            "reduce" => self.query("get_num_sub_groups")?,
            _ => self.query("get_sub_group_id")?,
        };
        let before = (0..self.most_subgroups()).fold(self.identity(join, ty), |sum, index| {
            let index = self.number(index);
            let longer = self.join(join, sum, self.slot(totals, ty, index));
            builder.select(
                builder.compare(IntPredicate::ULT, index, count),
                longer,
                sum,
            )
        });
        Some(match kind {
            "reduce" => before,
            "scan_inclusive" => self.join(join, before, inclusive),
            _ => self.join(join, before, self.shifted_up(join, inclusive)),
        })
    }

    /// Splits a name such as `scan_inclusive_add`. `all` and `any` are reductions of 0 and 1.
    fn collective<'n>(
        &self,
        name: &'n str,
        signed: bool,
        value: Value<'ctx>,
        rest: &[Value<'ctx>],
    ) -> Option<(&'n str, Join<'n>, Value<'ctx>)> {
        let (builder, ty) = (self.builder, value.ty());
        if !rest.is_empty() || ty != ty.scalar() {
            return None;
        }
        if matches!(name, "all" | "any") && !ty.is_float() {
            let truth = builder.resize(builder.compare(IntPredicate::NE, value, ty.zero()), ty);
            let name = if name == "all" { "min" } else { "max" };
            return Some(("reduce", Join { name, signed }, truth));
        }
        let (kind, name) = name.rsplit_once('_')?;
        (listed("reduce scan_inclusive scan_exclusive", kind) && listed("add min max", name))
            .then_some((kind, Join { name, signed }, value))
    }

    /// The inclusive scan of a sub-group. It reads only lower lanes, which always exist.
    fn scan(&self, join: Join, value: Value<'ctx>) -> Value<'ctx> {
        let (builder, own) = (self.builder, self.own_lane());
        (0..self.width.ilog2()).fold(value, |sum, step| {
            let distance = self.number(1 << step);
            let longer = self.join(join, self.shuffle(sum, builder.sub(own, distance)), sum);
            builder.select(
                builder.compare(IntPredicate::UGE, own, distance),
                longer,
                sum,
            )
        })
    }

    fn shifted_up(&self, join: Join, value: Value<'ctx>) -> Value<'ctx> {
        let (builder, own) = (self.builder, self.own_lane());
        let lower = self.shuffle(value, builder.sub(own, self.number(1)));
        let is_first = builder.compare(IntPredicate::EQ, own, self.number(0));
        builder.select(is_first, self.identity(join, value.ty()), lower)
    }

    fn of_last_lane(&self, value: Value<'ctx>) -> Value<'ctx> {
        self.shuffle(value, self.builder.sub(self.own_width(), self.number(1)))
    }

    fn join(&self, join: Join, left: Value<'ctx>, right: Value<'ctx>) -> Value<'ctx> {
        let intrinsic = match (join.name, left.ty().is_float()) {
            ("add", true) => return self.builder.binary(Opcode::FAdd, left, right),
            ("add", false) => return self.builder.add(left, right),
            (name, true) => format!("llvm.{name}num"),
            (name, false) => format!("llvm.{}{name}", if join.signed { 's' } else { 'u' }),
        };
        (self.builder).call_intrinsic(&intrinsic, &[left.ty()], &[left, right])
    }

    fn identity(&self, join: Join, ty: Type<'ctx>) -> Value<'ctx> {
        let sign = |bits: u32| u64::from(join.signed) << (bits - 1);
        match (join.name, ty.int_bits()) {
            ("min", None) => ty.float_constant(f64::INFINITY),
            ("max", None) => ty.float_constant(f64::NEG_INFINITY),
            ("min", Some(bits)) => ty.constant(!sign(bits)),
            ("max", Some(bits)) => ty.constant(sign(bits)),
            _ => ty.zero(),
        }
    }

    /// The value of lane `from` of the item's sub-group, moved in pieces of 32 bits.
    fn shuffle(&self, value: Value<'ctx>, from: Value<'ctx>) -> Value<'ctx> {
        let (builder, ir, members) = (self.builder, self.builder.ir(), self.members());
        let from = builder.add(members.0, builder.and(from, self.number(self.width - 1)));
        let ty = value.ty().scalar();
        let bits = ir.int(builder.module().layout().size(ty) as u32 * 8);
        let words = match bits.kind() {
            TypeKind::Int(64) => ir.int(32).vector(2),
            _ => ir.int(32),
        };
        let whole = if words == ir.int(32) { words } else { bits };
        from_lanes(builder, value.ty(), |index| {
            let own = builder.cast(Opcode::BitCast, lane(builder, value, index), bits);
            let own = builder.cast(Opcode::BitCast, builder.resize(own, whole), words);
            let other = from_lanes(builder, words, |word| {
                let word = lane(builder, own, word);
                if self.may_diverge {
                    (self.lanes).shuffle_among_active(builder, members, word, from)
                } else {
                    self.lanes.shuffle(builder, members, word, from)
                }
            });
            let other = builder.resize(builder.cast(Opcode::BitCast, other, whole), bits);
            builder.cast(Opcode::BitCast, other, ty)
        })
    }

    /// Shows the whole group one value of each sub-group, in an array that this returns.
    fn publish(&self, value: Value<'ctx>) -> Value<'ctx> {
        let (builder, ty) = (self.builder, value.ty());
        // One array serves all calls, so that the scheduler knows how much room to leave.
        let (module, count) = (builder.module(), self.most_subgroups());
        let (name, array) = (
            format!("kfuse_group_slots_{count}"),
            builder.ir().int(64).array(count.into()),
        );
        let known = module.global(&name).filter(|it| it.content_type() == array);
        let slots = known.unwrap_or_else(|| module.add_global(&name, array, self.local_space));
        slots.set_linkage(Linkage::Internal);
        slots.set_initializer(array.undef());
        slots.value().set_alignment(8);
        let alignment = module.layout().alignment(ty);
        let own = self.per_subgroup(self.own_item());
        // The first barrier waits for those who still read what was shown before.
        neutral::barrier(builder, Fences::from_flags(1));
        builder.store(
            value,
            builder.element_pointer(ty, slots.value(), &[own], true),
            alignment,
        );
        neutral::barrier(builder, Fences::from_flags(1));
        slots.value()
    }

    fn slot(&self, slots: Value<'ctx>, ty: Type<'ctx>, index: Value<'ctx>) -> Value<'ctx> {
        let builder = self.builder;
        let pointer = builder.element_pointer(ty, slots, &[index], true);
        builder.load(ty, pointer, builder.module().layout().alignment(ty))
    }

    fn most_subgroups(&self) -> u32 {
        let items = self.items().as_unsigned().unwrap_or(MOST_ITEMS.into());
        (items.min(MOST_ITEMS.into()) as u32).div_ceil(self.width)
    }

    /// The first hardware lane of the item's sub-group, and its width.
    fn members(&self) -> (Value<'ctx>, u32) {
        if self.width == self.lanes.width() {
            return (self.number(0), self.width);
        }
        let lane = self.lanes.lane(self.builder);
        (
            self.builder.and(lane, self.number(!(self.width - 1))),
            self.width,
        )
    }

    fn own_lane(&self) -> Value<'ctx> {
        (self.builder).and(self.lanes.lane(self.builder), self.number(self.width - 1))
    }

    fn own_width(&self) -> Value<'ctx> {
        let (builder, items, width) = (self.builder, self.items(), self.number(self.width));
        if (items.as_unsigned()).is_some_and(|items| items.is_multiple_of(self.width.into())) {
            return width;
        }
        let left = builder.sub(items, builder.sub(self.own_item(), self.own_lane()));
        builder.call_intrinsic("llvm.umin", &[left.ty()], &[left, width])
    }

    fn own_item(&self) -> Value<'ctx> {
        self.item_at(&Axis::ALL.map(|axis| neutral::query(self.builder, Query::LocalId, axis)))
    }

    /// The linear id of the item with one to three local ids.
    fn item_at(&self, ids: &[Value<'ctx>]) -> Value<'ctx> {
        let builder = self.builder;
        let mut slower = self.number(0);
        for (&id, axis) in ids.iter().zip(Axis::ALL).rev() {
            let id = builder.resize(id, slower.ty());
            slower = builder.add(builder.mul(slower, self.extent(axis)), id);
        }
        slower
    }

    fn items(&self) -> Value<'ctx> {
        let [x, y, z] = Axis::ALL.map(|axis| self.extent(axis));
        self.builder.mul(self.builder.mul(x, y), z)
    }

    fn extent(&self, axis: Axis) -> Value<'ctx> {
        let (builder, ir) = (self.builder, self.builder.ir());
        let extent = match self.size {
            Some(size) => ir.i64(size[axis.index()]),
            None => neutral::query(builder, Query::LocalSize, axis),
        };
        builder.resize(extent, ir.int(32))
    }

    fn per_subgroup(&self, items: Value<'ctx>) -> Value<'ctx> {
        (self.builder).binary(Opcode::LShr, items, self.number(self.width.ilog2()))
    }

    fn number(&self, number: u32) -> Value<'ctx> {
        self.builder.ir().i32(number)
    }
}
