//! `mov` and `cvt`.

use super::Outcome;
use super::body::Body;
use super::form::{Form, Type};
use super::ir::{Ty, WORD};
use super::operands::Lane;

impl<'a> Body<'_, 'a> {
    /// `mov`, which also packs a vector into one number and unpacks it, lowest lane first.
    pub(super) fn copy(&mut self, form: &Form<'a>) -> Outcome<bool> {
        let (Some(own), [] | ["v2" | "v4"]) = (form.only_type(), &form.modifiers[..]) else {
            return Ok(false);
        };
        let [to, from] = form.operands()?;
        let (targets, sources) = (self.lanes(to)?, self.lanes(from)?);
        let whole = Ty::Int(own.ty.bits());
        let part = |count: usize| match own.ty.bits() / count as u32 {
            bits @ 8.. => Ok(Ty::Int(bits)),
            _ => Err(format!("{} bits cannot have {count} parts", own.ty.bits())),
        };
        match (&targets[..], &sources[..], form.modifiers.is_empty()) {
            (&[Lane::Written(to)], &[Lane::Written(from)], true) => {
                let value = self.read(from, own.ty)?;
                self.write(to, value)?;
            }
            ([_], [_, _] | [_, _, _, _], true) => {
                let (ty, mut packed) = (part(sources.len())?, whole.constant(0));
                for (index, &source) in (0..).zip(&sources) {
                    let lane = self.read_low(source, ty)?;
                    let lane = self.code.fit(lane, whole, false);
                    let lane = self
                        .code
                        .shift("shl", lane, WORD.constant(index * ty.bits()));
                    packed = self.code.binary("or", packed, lane);
                }
                self.write(to, packed)?;
            }
            ([_, _] | [_, _, _, _], [_], true) => {
                let (ty, packed) = (part(targets.len())?, self.read(from, whole)?);
                for (index, &target) in (0..).zip(&targets) {
                    let lane = self
                        .code
                        .shift("lshr", packed, WORD.constant(index * ty.bits()));
                    let lane = self.code.fit(lane, ty, false);
                    self.write_extended(target, lane, own)?;
                }
            }
            (.., false) if targets.len() == sources.len() => {
                let values = sources.iter().map(|&it| self.read_low(it, own.ty));
                for (value, target) in values
                    .collect::<Outcome<Vec<_>>>()?
                    .into_iter()
                    .zip(targets)
                {
                    self.write_extended(target, value, own)?;
                }
            }
            _ => return Err("the two sides have different numbers of parts".to_owned()),
        }
        Ok(true)
    }

    /// A conversion from a float to an integer is not raised: it saturates, where LLVM's is poison.
    pub(super) fn convert(&mut self, form: &Form<'a>) -> Outcome<bool> {
        let [to, from] = form.types[..] else {
            return Ok(false);
        };
        let is_number = |it: Type| matches!(it.ty.bits(), 8 | 16 | 32 | 64);
        let (bits, wider) = (to.ty.bits(), to.ty.bits().cmp(&from.ty.bits()));
        let operation = match (to.is_float(), from.is_float(), &form.modifiers[..]) {
            _ if !is_number(to) || !is_number(from) => return Ok(false),
            (false, false, []) if wider.is_lt() => "trunc",
            (false, false, []) => from.pick("sext", "zext"),
            (true, false, ["rn"]) if bits > 16 => from.pick("sitofp", "uitofp"),
            (true, true, []) if wider.is_gt() => "fpext",
            (true, true, ["rn"]) if wider.is_lt() && from.ty.bits() == 2 * bits => "fptrunc",
            (true, true, &[rounding]) if wider.is_eq() && bits > 16 => match rounding {
                "rni" => "roundeven",
                "rzi" => "trunc",
                "rmi" => "floor",
                "rpi" => "ceil",
                _ => return Ok(false),
            },
            _ => return Ok(false),
        };
        let [target, source] = form.operands()?;
        let x = self.read_low(Lane::Written(source), from.ty)?;
        let result = match to.is_float() && to == from {
            true => self.code.intrinsic(operation, to.ty, &[x]),
            false => self.code.cast(operation, x, to.ty),
        };
        (self.write_extended(Lane::Written(target), result, to)).map(|()| true)
    }
}
