//! `vload` and `vstore`, with their forms for halves.

use fusion_llvm::{Builder, Opcode, Type, Value};

use super::rounding::Toward;
use crate::backend::{from_lanes, lane, lane_count, shaped_like};

/// One call: `vloadN(offset, pointer)` or `vstoreN(value, offset, pointer)`.
struct Access<'ctx> {
    stored: Option<Value<'ctx>>,
    offset: Value<'ctx>,
    pointer: Value<'ctx>,
    /// The type in memory.
    ty: Type<'ctx>,
    /// The `a` forms, which align to the whole vector and give three lanes the room of four.
    aligned: bool,
    /// How a store rounds, if not to nearest.
    toward: Option<Toward>,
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
        let toward = match form.rsplit_once('_') {
            // SPIR-V gives the rounding mode as a last argument.
            Some((_, "r")) => *[
                None,
                Some(Toward::Zero),
                Some(Toward::Above),
                Some(Toward::Below),
            ]
            .get(usize::try_from(rest.get(2)?.as_unsigned()?).ok()?)?,
            _ => Toward::in_name(form),
        };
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
            toward,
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
            let value = match access.toward {
                Some(toward) => toward.narrow(builder, value, ty),
                None => builder.cast(Opcode::FPTrunc, value, ty),
            };
            match lanes {
                3 => [0, 1, 2].map(|index| {
                    builder.store(lane(builder, value, index), lane_pointer(index), lane_bytes)
                })[2],
                _ => builder.store(value, start, alignment),
            }
        }
    })
}
