//! `vload` and `vstore`, with their forms for halves.

use fusion_llvm::{Builder, Opcode, Type, Value};

use crate::backend::{from_lanes, lane, lane_count, shaped_like, through_pointers};
use crate::{Effect, Touch};

/// One call: `vloadN(offset, pointer)` or `vstoreN(value, offset, pointer)`.
struct Access<'ctx> {
    stored: Option<Value<'ctx>>,
    offset: Value<'ctx>,
    pointer: Value<'ctx>,
    /// The type in memory.
    ty: Type<'ctx>,
    /// The `a` forms, which align to the whole vector and give three lanes the room of four.
    aligned: bool,
    /// Whether a store rounds other than to nearest.
    directed: bool,
}

impl<'ctx> Access<'ctx> {
    fn of(call: Value<'ctx>, name: &str) -> Option<Self> {
        let arguments = call.arguments();
        let (form, stored, rest) = match name.strip_prefix("vload") {
            Some(form) => (form, None, &arguments[..]),
            None => {
                let (&stored, rest) = arguments.split_first().filter(|_| call.ty().is_void())?;
                (name.strip_prefix("vstore")?, Some(stored), rest)
            }
        };
        let &[offset, pointer, ..] = rest else {
            return None;
        };
        offset.ty().int_bits().and(pointer.ty().address_space())?;
        let ty = stored.unwrap_or(call).ty();
        let halves = form.contains("_half");
        if !ty.scalar().is_float() && (halves || ty.scalar().int_bits().is_none()) {
            return None;
        }
        // SPIR-V gives the rounding mode as a last argument, in which 0 is to nearest.
        let directed = ["_rtz", "_rtp", "_rtn"]
            .iter()
            .any(|end| form.ends_with(end))
            || form.ends_with("_r") && !rest.get(2)?.is_zero();
        Some(Self {
            stored,
            offset,
            pointer,
            ty: if halves {
                shaped_like(ty.ir().half(), ty)
            } else {
                ty
            },
            aligned: form.starts_with("a_"),
            directed,
        })
    }

    fn lane_bytes(&self) -> u32 {
        let (lane, ir) = (self.ty.scalar(), self.ty.ir());
        let floats = [(ir.float(), 4), (ir.double(), 8)];
        let float = floats.into_iter().find(|&(ty, _)| ty == lane);
        (lane
            .int_bits()
            .map(|bits| bits.div_ceil(8).next_power_of_two()))
        .unwrap_or(float.map_or(2, |(_, bytes)| bytes))
    }
}

pub(super) fn raise<'ctx>(
    builder: &Builder<'_, 'ctx>,
    call: Value<'ctx>,
    name: &str,
) -> Option<Value<'ctx>> {
    let access = Access::of(call, name)?;
    let (ir, ty, lanes) = (builder.ir(), access.ty, lane_count(access.ty));
    let stride = if access.aligned {
        lanes.next_power_of_two()
    } else {
        lanes
    };
    let step = |pointer, count| builder.element_pointer(ty.scalar(), pointer, &[count], true);
    let mut start = access.pointer;
    if !access.offset.is_zero() {
        let offset = builder.resize(access.offset, ir.int(64));
        start = step(start, builder.mul(offset, ir.i64(stride.into())));
    }
    if access.directed {
        // It stays a call, but one whose pointer shows where it writes.
        call.set_operand(1, access.offset.ty().zero());
        call.set_operand(2, start);
        return None;
    }
    let lane_bytes = access.lane_bytes();
    let alignment = if access.aligned {
        lane_bytes * stride
    } else {
        lane_bytes
    };
    // Backends widen an access of three lanes to four.
    let lane_pointer = |index: u32| step(start, ir.i64(index.into()));
    Some(match access.stored {
        None => {
            let loaded = match lanes {
                3 => from_lanes(builder, ty, |index| {
                    builder.load(ty.scalar(), lane_pointer(index), lane_bytes)
                }),
                _ => builder.load(ty, start, alignment),
            };
            builder.cast(Opcode::FPExt, loaded, call.ty())
        }
        Some(value) => {
            let value = builder.cast(Opcode::FPTrunc, value, ty);
            match lanes {
                3 => [0, 1, 2].map(|index| {
                    builder.store(lane(builder, value, index), lane_pointer(index), lane_bytes)
                })[2],
                _ => builder.store(value, start, alignment),
            }
        }
    })
}

pub(super) fn effect(call: Value, name: &str) -> Option<Effect> {
    let access = Access::of(call, name)?;
    let writes = access.stored.is_some();
    if !access.offset.is_zero() {
        return Some(through_pointers(call, None, !writes, writes));
    }
    Some(Effect::Memory(vec![Touch {
        argument: 1 + usize::from(writes),
        bytes: Some((access.lane_bytes() * lane_count(access.ty)).into()),
        reads: !writes,
        writes,
    }]))
}
