//! Arithmetic on lists of 64-bit limbs, the lowest first.

use fusion_llvm::{Builder, IntPredicate, Opcode, Type, Value};

pub(super) type Limbs<'ctx> = Vec<Value<'ctx>>;

pub(super) struct Arithmetic<'a, 'ctx>(pub(super) &'a Builder<'a, 'ctx>);

impl<'ctx> Arithmetic<'_, 'ctx> {
    pub(super) fn word(&self) -> Type<'ctx> {
        self.0.ir().int(64)
    }

    /// Shifts one limb by less than 64.
    pub(super) fn by(&self, opcode: Opcode, limb: Value<'ctx>, bits: u32) -> Value<'ctx> {
        match bits {
            0 => limb,
            _ => self
                .0
                .binary(opcode, limb, self.word().constant(bits.into())),
        }
    }

    fn or(&self, a: Value<'ctx>, b: Value<'ctx>) -> Value<'ctx> {
        match (a.is_zero(), b.is_zero()) {
            (true, _) => b,
            (_, true) => a,
            _ => self.0.binary(Opcode::Or, a, b),
        }
    }

    /// Truncates or zero-extends to a width.
    pub(super) fn fit(&self, mut limbs: Limbs<'ctx>, bits: u32) -> Limbs<'ctx> {
        limbs.resize(bits.div_ceil(64) as usize, self.word().zero());
        if let Some(top) = limbs.last_mut().filter(|_| !bits.is_multiple_of(64)) {
            *top = self
                .0
                .and(*top, self.word().constant((1 << (bits % 64)) - 1));
        }
        limbs
    }

    pub(super) fn select(
        &self,
        condition: Value<'ctx>,
        then: &[Value<'ctx>],
        otherwise: &[Value<'ctx>],
    ) -> Limbs<'ctx> {
        let pairs = then.iter().zip(otherwise);
        pairs
            .map(|(&then, &otherwise)| self.0.select(condition, then, otherwise))
            .collect()
    }

    /// The highest limbs that differ decide. Only the top one has a sign.
    pub(super) fn compare(
        &self,
        predicate: IntPredicate,
        a: &[Value<'ctx>],
        b: &[Value<'ctx>],
    ) -> Value<'ctx> {
        let decide = |index: usize| {
            let predicate = if index + 1 == a.len() {
                predicate
            } else {
                unsigned(predicate)
            };
            self.0.compare(predicate, a[index], b[index])
        };
        (1..a.len()).fold(decide(0), |lower, index| {
            let tie = self.0.compare(IntPredicate::EQ, a[index], b[index]);
            self.0.select(tie, lower, decide(index))
        })
    }

    /// `add` or `sub`.
    pub(super) fn sum(&self, opcode: Opcode, a: &[Value<'ctx>], b: &[Value<'ctx>]) -> Limbs<'ctx> {
        let wrapped = if opcode == Opcode::Add {
            IntPredicate::ULT
        } else {
            IntPredicate::UGT
        };
        let step = |a, b| {
            let result = self.0.binary(opcode, a, b);
            (
                result,
                self.0
                    .resize(self.0.compare(wrapped, result, a), self.word()),
            )
        };
        let mut carry = self.word().zero();
        let limbs = a.iter().zip(b).map(|(&a, &b)| {
            let (partial, first) = step(a, b);
            let (limb, second) = step(partial, carry);
            carry = self.or(first, second);
            limb
        });
        limbs.collect()
    }

    /// Long multiplication by halves of limbs, whose products fit in one.
    pub(super) fn product(&self, a: &[Value<'ctx>], b: &[Value<'ctx>]) -> Limbs<'ctx> {
        if let ([a], [b]) = (a, b) {
            return vec![self.0.mul(*a, *b)];
        }
        let halves = |limbs: &[Value<'ctx>]| -> Vec<_> {
            let low = |limb| self.0.and(limb, self.word().constant(u32::MAX.into()));
            (limbs
                .iter()
                .flat_map(|&limb| [low(limb), self.by(Opcode::LShr, limb, 32)]))
            .collect()
        };
        let zero = vec![self.word().zero(); a.len()];
        let (a, b, mut total) = (halves(a), halves(b), zero.clone());
        for (i, &a) in a.iter().enumerate() {
            for (j, &b) in b[..b.len() - i].iter().enumerate() {
                if !a.is_zero() && !b.is_zero() {
                    let mut term = zero.clone();
                    term[0] = self.0.mul(a, b);
                    let term = self.shift_by(Opcode::Shl, &term, 32 * (i + j) as u64);
                    total = self.sum(Opcode::Add, &total, &term);
                }
            }
        }
        total
    }

    /// For `ashr`, the top limb has the sign in its top bit.
    pub(super) fn shift(
        &self,
        opcode: Opcode,
        limbs: Limbs<'ctx>,
        bits: Value<'ctx>,
    ) -> Limbs<'ctx> {
        match (bits.as_unsigned(), &limbs[..]) {
            (Some(bits), _) => self.shift_by(opcode, &limbs, bits),
            (None, &[only]) => vec![self.0.binary(opcode, only, bits)],
            (None, _) => (0..=(64 * limbs.len() - 1).ilog2()).fold(limbs, |limbs, step| {
                let bit = self.0.and(bits, self.word().constant(1 << step));
                let is_set = self.0.compare(IntPredicate::NE, bit, self.word().zero());
                self.select(is_set, &self.shift_by(opcode, &limbs, 1 << step), &limbs)
            }),
        }
    }

    fn shift_by(&self, opcode: Opcode, limbs: &[Value<'ctx>], bits: u64) -> Limbs<'ctx> {
        let (zero, bits) = (self.word().zero(), bits.min(u32::MAX.into()) as i64);
        let above = match (opcode, limbs.last()) {
            (Opcode::AShr, Some(&top)) => self.by(Opcode::AShr, top, 63),
            _ => zero,
        };
        let get =
            |index: i64| usize::try_from(index).map_or(zero, |it| *limbs.get(it).unwrap_or(&above));
        let down = if opcode == Opcode::Shl { -bits } else { bits };
        let (whole, part) = (down.div_euclid(64), down.rem_euclid(64) as u32);
        let shifted = (0..limbs.len() as i64).map(|index| match part {
            0 => get(index + whole),
            _ => self.or(
                self.by(Opcode::LShr, get(index + whole), part),
                self.by(Opcode::Shl, get(index + whole + 1), 64 - part),
            ),
        });
        shifted.collect()
    }

    /// The offsets and types of the aligned pieces that make up a load or store.
    fn pieces(&self, access: Value<'ctx>, ty: Type<'ctx>) -> Vec<(u32, Type<'ctx>)> {
        let size = self.0.module().layout().store_size(ty) as u32;
        let (mut pieces, mut offset) = (Vec::new(), 0);
        while offset < size {
            let bytes = access.alignment().min(8).min(1 << (size - offset).ilog2());
            pieces.push((offset, self.0.ir().int(bytes * 8)));
            offset += bytes;
        }
        pieces
    }

    pub(super) fn load(&self, load: Value<'ctx>) -> Limbs<'ctx> {
        let mut limbs = Vec::new();
        for (offset, ty) in self.pieces(load, load.ty()) {
            let (pointer, alignment) = self.address(load.operand(0), offset, ty);
            let piece = self.0.load(ty, pointer, alignment);
            piece.set_volatile(load.is_volatile());
            let piece = self.by(
                Opcode::Shl,
                self.0.resize(piece, self.word()),
                offset % 8 * 8,
            );
            match limbs.get_mut(offset as usize / 8) {
                Some(limb) => *limb = self.or(*limb, piece),
                None => limbs.push(piece),
            }
        }
        limbs
    }

    pub(super) fn store(&self, store: Value<'ctx>, limbs: &[Value<'ctx>]) {
        for (offset, ty) in self.pieces(store, store.operand(0).ty()) {
            let piece = self.by(Opcode::LShr, limbs[offset as usize / 8], offset % 8 * 8);
            let (pointer, alignment) = self.address(store.operand(1), offset, ty);
            let piece = self.0.store(self.0.resize(piece, ty), pointer, alignment);
            piece.set_volatile(store.is_volatile());
        }
    }

    fn address(&self, start: Value<'ctx>, offset: u32, ty: Type<'ctx>) -> (Value<'ctx>, u32) {
        let pointer = self
            .0
            .byte_offset(start, self.word().constant(offset.into()));
        (pointer, self.0.module().layout().size(ty) as u32)
    }
}

pub(super) fn unsigned(predicate: IntPredicate) -> IntPredicate {
    match predicate {
        IntPredicate::SLT => IntPredicate::ULT,
        IntPredicate::SLE => IntPredicate::ULE,
        IntPredicate::SGT => IntPredicate::UGT,
        IntPredicate::SGE => IntPredicate::UGE,
        other => other,
    }
}
