//! Narrowing a float in a given direction.

use fusion_llvm::{Builder, FloatPredicate, IntPredicate, Opcode, Type, Value};

use crate::backend::{from_lanes, shaped_like};

/// A rounding mode other than to nearest.
#[derive(Clone, Copy)]
pub(super) enum Toward {
    Zero,
    Above,
    Below,
}

impl Toward {
    /// The mode that a builtin's name ends with.
    pub(super) fn in_name(name: &str) -> Option<Self> {
        Some(match name.rsplit_once('_')?.1 {
            "rtz" => Self::Zero,
            "rtp" => Self::Above,
            "rtn" => Self::Below,
            _ => return None,
        })
    }

    /// Rounds to nearest, and takes the neighbour if that has gone the wrong way. The bits of
    /// neighbours differ by one, from zero up to infinity.
    pub(super) fn narrow<'ctx>(
        self,
        builder: &Builder<'_, 'ctx>,
        value: Value<'ctx>,
        to: Type<'ctx>,
    ) -> Value<'ctx> {
        let word = builder
            .ir()
            .int(builder.module().layout().size(to.scalar()) as u32 * 8);
        let bits_type = shaped_like(word, to);
        let nearest = builder.cast(Opcode::FPTrunc, value, to);
        let bits = builder.cast(Opcode::BitCast, nearest, bits_type);
        let rounded = builder.cast(Opcode::FPExt, nearest, value.ty());
        let is_high = builder.compare_floats(FloatPredicate::OGT, rounded, value);
        let is_low = builder.compare_floats(FloatPredicate::OLT, rounded, value);
        let is_negative = builder.compare(IntPredicate::SLT, bits, bits_type.zero());
        let [one, minus_one] =
            [1, u64::MAX].map(|it| from_lanes(builder, bits_type, |_| word.constant(it)));
        let (is_wrong, step) = match self {
            Self::Zero => (builder.select(is_negative, is_low, is_high), minus_one),
            Self::Above => (is_low, builder.select(is_negative, minus_one, one)),
            Self::Below => (is_high, builder.select(is_negative, one, minus_one)),
        };
        let chosen = builder.select(is_wrong, builder.add(bits, step), bits);
        builder.cast(Opcode::BitCast, chosen, to)
    }
}
