//! A term as another type, by its value or by its bits.

use fusion_llvm::{Opcode, Type, TypeKind};

use super::{Term, width};

impl<'a> Term<'a> {
    /// Converts a number as C does, to nearest where it rounds. A scalar fills a vector.
    pub fn to(self, ty: Type<'a>) -> Self {
        let (from, call) = (self.ty(), self.call);
        let pick = |signed, unsigned| if self.is_signed { signed } else { unsigned };
        let opcode = match (from.kind(), ty.kind()) {
            _ if from == ty => return self,
            (_, TypeKind::Vector(lane, lanes)) => {
                return call.vector((0..lanes).map(|index| self.lane(index).to(lane)));
            }
            (TypeKind::Int(from), TypeKind::Int(to)) if from > to => Opcode::Trunc,
            (TypeKind::Int(_), TypeKind::Int(_)) => pick(Opcode::SExt, Opcode::ZExt),
            (TypeKind::Int(_), _) if ty.is_float() => pick(Opcode::SIToFP, Opcode::UIToFP),
            (_, TypeKind::Int(_)) if from.is_float() => {
                let name = if self.is_signed {
                    "llvm.fptosi.sat"
                } else {
                    "llvm.fptoui.sat"
                };
                let wide = self.at_least_float();
                return self.with(call.builder.call_intrinsic(
                    name,
                    &[ty, wide.ty()],
                    &[wide.value],
                ));
            }
            _ if from.is_float() && ty.is_float() => match width(from).cmp(&width(ty)) {
                std::cmp::Ordering::Less => Opcode::FPExt,
                std::cmp::Ordering::Equal => return self.at_least_float().to(ty),
                std::cmp::Ordering::Greater => Opcode::FPTrunc,
            },
            (TypeKind::Pointer(_), TypeKind::Pointer(_)) => Opcode::AddrSpaceCast,
            (TypeKind::Pointer(_), TypeKind::Int(_)) => Opcode::PtrToInt,
            (TypeKind::Int(_), TypeKind::Pointer(_)) => Opcode::IntToPtr,
            _ => return call.misfit(ty),
        };
        self.with(call.builder.cast(opcode, self.value, ty))
    }

    pub(crate) fn int(self, bits: u32) -> Self {
        self.to(self.call.ir().int(bits))
    }

    pub(crate) fn double(self) -> Self {
        self.to(self.call.ir().double())
    }

    pub(crate) fn float(self) -> Self {
        self.to(self.call.ir().float())
    }

    /// Widens `half` and `bfloat`, in which processors do not compute.
    pub(crate) fn at_least_float(self) -> Self {
        if self.ty().is_float() && self.width() == 16 {
            self.float()
        } else {
            self
        }
    }

    pub(crate) fn pointer(self) -> Self {
        if self.ty().address_space().is_some() {
            self
        } else {
            self.to(self.call.ir().pointer(0))
        }
    }

    /// The same bits as another type. They are cut or padded with zeros to fit.
    pub(crate) fn bits_as(self, ty: Type<'a>) -> Self {
        let cast =
            |term: Self, ty| term.with(self.call.builder.cast(Opcode::BitCast, term.value, ty));
        let own = match width(self.ty()) {
            Some(bits) => cast(self, self.call.ir().int(bits)),
            None => self.int(64),
        };
        match width(ty) {
            Some(bits) => cast(own.signed(false).int(bits), ty).signed(self.is_signed),
            None => own.to(ty),
        }
    }

    /// Its bits as an integer.
    pub(crate) fn bits(self) -> Self {
        self.bits_as(self.call.ir().int(self.width()))
    }
}
