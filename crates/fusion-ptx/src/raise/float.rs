//! Arithmetic on `f32` and `f64`.
//!
//! What rounds to nearest and keeps denormals is LLVM's own instruction, with no leave to contract.
//! Other roundings and `.ftz` are NVVM's intrinsics, so that they stay with the one instruction.

use super::Outcome;
use super::body::Body;
use super::form::{Form, Type};
use super::ir::Ty;

pub(super) const ROUNDINGS: [&str; 4] = ["rn", "rz", "rm", "rp"];

impl<'a> Body<'_, 'a> {
    pub(super) fn float(&mut self, form: &Form<'a>) -> Outcome<bool> {
        let Some(Type {
            ty: ty @ Ty::Float(32 | 64),
            ..
        }) = form.only_type()
        else {
            return Ok(false);
        };
        let (flushes, is_single) = (form.has("ftz"), ty.bits() == 32);
        let rounding = match form.without(&["ftz"])[..] {
            [] if is_single || !flushes => None,
            [rounding] if ROUNDINGS.contains(&rounding) && (is_single || !flushes) => {
                Some(rounding)
            }
            _ => return Ok(false),
        };
        let is_plain = !flushes && matches!(rounding, None | Some("rn"));
        let suffix = match (flushes, is_single) {
            (true, _) => "ftz.f",
            (false, true) => "f",
            (false, false) => "d",
        };
        let rounded = |operation| format!("nvvm.{operation}.{}.{suffix}", rounding.unwrap_or("rn"));
        let (to, result) = match (form.opcode, rounding) {
            ("add" | "sub" | "mul", _) | ("div", Some(_)) => {
                let (to, [x, y]) = self.sources(form, [ty; 2])?;
                let result = match form.opcode {
                    opcode if is_plain => self.code.binary(&format!("f{opcode}"), x, y),
                    "sub" => {
                        let negated = self.code.value(ty, format_args!("fneg {y}"));
                        self.code.intrinsic(&rounded("add"), ty, &[x, negated])
                    }
                    opcode => self.code.intrinsic(&rounded(opcode), ty, &[x, y]),
                };
                (to, result)
            }
            ("fma" | "mad", Some(_)) => {
                let (to, operands) = self.sources(form, [ty; 3])?;
                let name = if is_plain {
                    "fma".to_owned()
                } else {
                    rounded("fma")
                };
                (to, self.code.intrinsic(&name, ty, &operands))
            }
            ("sqrt" | "rcp", Some(_)) => {
                let (to, operands) = self.sources(form, [ty])?;
                (
                    to,
                    self.code.intrinsic(&rounded(form.opcode), ty, &operands),
                )
            }
            ("min" | "max", None) if form.instruction.operands.len() == 3 => {
                let (to, operands) = self.sources(form, [ty; 2])?;
                let name = match flushes {
                    true => format!("nvvm.f{}.{suffix}", form.opcode),
                    false => format!("{}imumnum", form.opcode),
                };
                (to, self.code.intrinsic(&name, ty, &operands))
            }
            ("abs", None) => {
                let (to, operands) = self.sources(form, [ty])?;
                let name = if flushes { "nvvm.fabs.ftz" } else { "fabs" };
                (to, self.code.intrinsic(name, ty, &operands))
            }
            ("neg", None) if !flushes => {
                let (to, [x]) = self.sources(form, [ty])?;
                (to, self.code.value(ty, format_args!("fneg {x}")))
            }
            ("copysign", None) if !flushes => {
                let (to, [sign, magnitude]) = self.sources(form, [ty; 2])?;
                (to, self.code.intrinsic("copysign", ty, &[magnitude, sign]))
            }
            _ => return Ok(false),
        };
        self.write(to, result).map(|()| true)
    }
}
