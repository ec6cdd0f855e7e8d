//! Taking vectors apart, and putting vectors and structs together.

use fusion_llvm::TypeKind;

use super::{Call, Term};

impl<'a> Term<'a> {
    pub(crate) fn lane_count(self) -> u32 {
        match self.ty().kind() {
            TypeKind::Vector(_, lanes) => lanes,
            _ => 1,
        }
    }

    /// One lane of a vector. Every lane of a scalar is the scalar.
    pub(crate) fn lane(self, index: u32) -> Self {
        self.lane_at(self.call.int(32, index.into()))
    }

    pub(crate) fn lane_at(self, index: Self) -> Self {
        match self.ty().kind() {
            TypeKind::Vector(..) => self.with(
                self.call
                    .builder
                    .extract_lane(self.value, index.int(32).value),
            ),
            _ => self,
        }
    }

    pub(crate) fn lanes(self) -> impl Iterator<Item = Self> {
        (0..self.lane_count()).map(move |index| self.lane(index))
    }

    /// Applies `operation` to each lane.
    pub(crate) fn map(self, operation: impl FnMut(Self) -> Self) -> Self {
        self.call.vector(self.lanes().map(operation))
    }
}

impl<'a> Call<'a> {
    /// A vector of these lanes, or the only lane itself.
    pub(crate) fn vector(&'a self, lanes: impl IntoIterator<Item = Term<'a>>) -> Term<'a> {
        let lanes: Vec<_> = lanes.into_iter().collect();
        match lanes[..] {
            [only] => only,
            [first, ..] if first.ty().is_float() || first.ty().int_bits().is_some() => {
                let empty = first.ty().vector(lanes.len() as u32).poison();
                first.with((0..).zip(&lanes).fold(empty, |vector, (index, lane)| {
                    self.builder.insert_lane(
                        vector,
                        lane.to(first.ty()).value,
                        self.ir().i32(index),
                    )
                }))
            }
            _ => self.misfit(self.result),
        }
    }

    /// The call's result, for one that is a struct.
    pub(crate) fn structure(&'a self, fields: &[Term<'a>]) -> Term<'a> {
        match self.result.kind() {
            TypeKind::Struct(types) if types.len() == fields.len() => {
                let fields = (0..).zip(fields.iter().zip(types));
                self.term(
                    fields.fold(self.result.poison(), |all, (index, (field, ty))| {
                        self.builder.insert_field(all, field.to(ty).value, index)
                    }),
                )
            }
            _ => self.misfit(self.result),
        }
    }
}
