//! Integers of widths that SPIR-V lacks, as lists of 64-bit limbs.
//!
//! The lowest limb is first, and the bits above the width are always 0. What cannot be split, such
//! as a division of more than 64 bits, is left for the caller to refuse.

use std::collections::HashMap;

use fusion_core::backend::{from_lanes, lane};
use fusion_llvm::{Builder, Function, IntPredicate, Module, Opcode, Type, Value};

use super::limbs::{Arithmetic, Limbs, unsigned};

pub(super) fn is_odd(ty: Type) -> bool {
    (ty.int_bits()).is_some_and(|bits| !matches!(bits, 1 | 8 | 16 | 32 | 64))
}

/// Rewrites a `bitcast` of a vector that SPIR-V cannot cast, as shifts of its lanes.
pub(super) fn regroup_lanes<'ctx>(
    builder: &Builder<'_, 'ctx>,
    value: Value<'ctx>,
    to: Type<'ctx>,
) -> Option<Value<'ctx>> {
    let (ir, from) = (builder.ir(), value.ty());
    let is_hard = |ty: Type| is_odd(ty) || super::is_odd_vector(ty) || ty.scalar() == ir.int(1);
    if !is_hard(from) && !is_hard(to) {
        return None;
    }
    let lane_bits = |ty: Type| {
        let bytes = builder.module().layout().size(ty.scalar());
        ty.scalar().int_bits().unwrap_or(bytes as u32 * 8)
    };
    let (from_bits, to_bits) = (lane_bits(from), lane_bits(to));
    // A lane that nobody wants may be poison, so each new lane takes only those that it overlaps.
    Some(from_lanes(builder, to, |index| {
        let start = index * to_bits;
        let (first, end) = (start / from_bits, (start + to_bits).div_ceil(from_bits));
        let whole = ir.int((end - first) * from_bits);
        let shift =
            |opcode, value, by: u32| builder.binary(opcode, value, whole.constant(by.into()));
        let piece = |index| {
            let bits = builder.cast(
                Opcode::BitCast,
                lane(builder, value, index),
                ir.int(from_bits),
            );
            builder.resize(bits, whole)
        };
        let joined = (first + 1..end).fold(piece(first), |low, index| {
            let high = shift(Opcode::Shl, piece(index), (index - first) * from_bits);
            builder.binary(Opcode::Or, low, high)
        });
        let bits = builder.resize(
            shift(Opcode::LShr, joined, start % from_bits),
            ir.int(to_bits),
        );
        builder.cast(Opcode::BitCast, bits, to.scalar())
    }))
}

pub(super) fn split<'ctx>(module: &Module<'ctx>, function: Function<'ctx>) {
    let mut splitter = Splitter {
        module,
        done: HashMap::new(),
    };
    let instructions = function.instructions();
    let mut replacements = Vec::new();
    for &user in &instructions {
        if !is_odd(user.ty()) && user.operands().iter().any(|it| is_odd(it.ty())) {
            match splitter.consume(&Arithmetic(&module.build_before(user)), user) {
                Some(value) => replacements.push((user, value)),
                None => return,
            }
        }
    }
    for &(old, new) in replacements.iter().filter(|(old, _)| !old.ty().is_void()) {
        old.replace_uses_with(new);
    }
    let dead: Vec<_> = instructions
        .into_iter()
        .filter(|it| is_odd(it.ty()))
        .collect();
    replacements.into_iter().for_each(|(old, _)| old.erase());
    // A call may do more than give its result.
    let is_kept = |it: &Value| it.is(Opcode::Call) && !splitter.done.contains_key(it);
    dead.into_iter()
        .filter(|it| !is_kept(it))
        .for_each(Value::erase);
}

struct Splitter<'m, 'ctx> {
    module: &'m Module<'ctx>,
    done: HashMap<Value<'ctx>, Limbs<'ctx>>,
}

fn bits(value: Value) -> u32 {
    value.ty().int_bits().unwrap_or(64)
}

impl<'ctx> Splitter<'_, 'ctx> {
    /// The limbs of an integer of any width, for a user at `math`.
    fn limbs(&mut self, math: &Arithmetic<'_, 'ctx>, value: Value<'ctx>) -> Option<Limbs<'ctx>> {
        let (builder, word) = (math.0, math.word());
        let count = value.ty().int_bits()?.div_ceil(64);
        if value.is_undefined() {
            return Some(vec![word.zero(); count as usize]);
        }
        if !is_odd(value.ty()) {
            return Some(vec![builder.resize(value, word)]);
        }
        if value.is_constant() {
            let shifted =
                |index: u64| builder.binary(Opcode::LShr, value, value.ty().constant(index * 64));
            return Some(
                (0..count.into())
                    .map(|it| builder.resize(shifted(it), word))
                    .collect(),
            );
        }
        if let Some(limbs) = self.done.get(&value) {
            return Some(limbs.clone());
        }
        let builder = &self
            .module
            .build_before(Some(value).filter(|it| it.is_instruction())?);
        if value.is(Opcode::Phi) {
            let phis: Vec<_> = (0..count).map(|_| builder.phi(word)).collect();
            self.done.insert(value, phis.clone());
            for (incoming, from) in value.incoming() {
                let limbs = self.limbs(&Arithmetic(builder), incoming)?;
                phis.iter()
                    .zip(limbs)
                    .for_each(|(phi, limb)| phi.add_incoming(limb, from));
            }
            return Some(phis);
        }
        let math = &Arithmetic(builder);
        let limbs = math.fit(self.produce(math, value)?, bits(value));
        // A loop may have led back here, and both copies are right.
        Some(self.done.entry(value).or_insert(limbs).clone())
    }

    /// The limbs with the sign spread over `count` whole ones.
    fn signed(
        &mut self,
        math: &Arithmetic<'_, 'ctx>,
        value: Value<'ctx>,
        count: u32,
    ) -> Option<Limbs<'ctx>> {
        let mut limbs = self.limbs(math, value)?;
        let (top, spare) = (limbs.pop()?, bits(value).wrapping_neg() % 64);
        let top = math.by(Opcode::AShr, math.by(Opcode::Shl, top, spare), spare);
        limbs.push(top);
        limbs.resize(
            limbs.len().max(count as usize),
            math.by(Opcode::AShr, top, 63),
        );
        Some(limbs)
    }

    /// Both operands, with their signs spread or not.
    fn pair(
        &mut self,
        math: &Arithmetic<'_, 'ctx>,
        user: Value<'ctx>,
        signed: bool,
    ) -> Option<[Limbs<'ctx>; 2]> {
        let mut get = |index| match user.operand(index) {
            operand if signed => self.signed(math, operand, 1),
            operand => self.limbs(math, operand),
        };
        Some([get(0)?, get(1)?])
    }

    /// An instruction's result, with anything in the bits above its width.
    fn produce(&mut self, math: &Arithmetic<'_, 'ctx>, value: Value<'ctx>) -> Option<Limbs<'ctx>> {
        let (builder, opcode, count) = (math.0, value.opcode()?, bits(value).div_ceil(64));
        let operand = |index| value.operand(index);
        Some(match opcode {
            Opcode::ZExt | Opcode::Trunc => self.limbs(math, operand(0))?,
            Opcode::SExt => self.signed(math, operand(0), count)?,
            Opcode::Load if !value.is_atomic() => math.load(value),
            Opcode::Select => {
                let (then, otherwise) =
                    (self.limbs(math, operand(1))?, self.limbs(math, operand(2))?);
                math.select(operand(0), &then, &otherwise)
            }
            Opcode::And | Opcode::Or | Opcode::Xor => {
                let [a, b] = self.pair(math, value, false)?;
                a.into_iter()
                    .zip(b)
                    .map(|(a, b)| builder.binary(opcode, a, b))
                    .collect()
            }
            Opcode::Shl | Opcode::LShr | Opcode::AShr => {
                let limbs = match opcode {
                    Opcode::AShr => self.signed(math, operand(0), count)?,
                    _ => self.limbs(math, operand(0))?,
                };
                math.shift(opcode, limbs, self.limbs(math, operand(1))?[0])
            }
            Opcode::Add | Opcode::Sub => {
                let [a, b] = self.pair(math, value, false)?;
                math.sum(opcode, &a, &b)
            }
            Opcode::Mul => {
                let [a, b] = self.pair(math, value, false)?;
                math.product(&a, &b)
            }
            Opcode::Call => self.intrinsic(math, value)?,
            _ if count > 1 => return None,
            Opcode::UDiv | Opcode::URem | Opcode::SDiv | Opcode::SRem => {
                let [a, b] =
                    self.pair(math, value, matches!(opcode, Opcode::SDiv | Opcode::SRem))?;
                vec![builder.binary(opcode, a[0], b[0])]
            }
            Opcode::FPToUI | Opcode::FPToSI | Opcode::PtrToInt => {
                vec![builder.cast(opcode, operand(0), math.word())]
            }
            _ => return None,
        })
    }

    fn intrinsic(&mut self, math: &Arithmetic<'_, 'ctx>, call: Value<'ctx>) -> Option<Limbs<'ctx>> {
        let symbol = call.callee()?.name();
        let (first_if, signed) = match symbol.strip_prefix("llvm.")?.split('.').next()? {
            "umin" => (IntPredicate::ULT, false),
            "umax" => (IntPredicate::UGT, false),
            "smin" => (IntPredicate::SLT, true),
            "smax" => (IntPredicate::SGT, true),
            "ctpop" => {
                let counts = (self.limbs(math, call.operand(0))?.into_iter())
                    .map(|limb| math.0.call_intrinsic("llvm.ctpop", &[limb.ty()], &[limb]));
                return Some(vec![counts.reduce(|sum, count| math.0.add(sum, count))?]);
            }
            _ => return None,
        };
        let [a, b] = self.pair(math, call, signed)?;
        Some(math.select(math.compare(first_if, &a, &b), &a, &b))
    }

    /// What replaces an instruction that takes such an integer and gives none.
    fn consume(&mut self, math: &Arithmetic<'_, 'ctx>, user: Value<'ctx>) -> Option<Value<'ctx>> {
        let (builder, opcode, ty, value) = (math.0, user.opcode()?, user.ty(), user.operand(0));
        Some(match opcode {
            Opcode::ZExt | Opcode::Trunc => builder.resize(self.limbs(math, value)?[0], ty),
            Opcode::SExt => builder.resize(self.signed(math, value, 1)?[0], ty),
            Opcode::ICmp => {
                let predicate = user.int_predicate();
                let [a, b] = self.pair(math, user, unsigned(predicate) != predicate)?;
                math.compare(predicate, &a, &b)
            }
            Opcode::Store if !user.is_atomic() => {
                math.store(user, &self.limbs(math, value)?);
                user
            }
            Opcode::GetElementPtr => {
                let indices = user.operands().into_iter().skip(1).map(|index| {
                    if is_odd(index.ty()) {
                        Some(self.signed(math, index, 1)?[0])
                    } else {
                        Some(index)
                    }
                });
                let indices: Vec<_> = indices.collect::<Option<_>>()?;
                builder.element_pointer(user.source_element_type(), value, &indices, false)
            }
            _ if bits(value) > 64 => return None,
            Opcode::UIToFP | Opcode::IntToPtr => {
                builder.cast(opcode, self.limbs(math, value)?[0], ty)
            }
            Opcode::SIToFP => builder.cast(opcode, self.signed(math, value, 1)?[0], ty),
            Opcode::Switch => super::switch_on(builder, user, self.limbs(math, value)?[0]),
            _ => return None,
        })
    }
}
