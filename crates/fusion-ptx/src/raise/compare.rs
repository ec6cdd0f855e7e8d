//! Comparisons and choices.

use super::Outcome;
use super::body::Body;
use super::form::{Form, Type};
use super::ir::{TRUTH, Ty, Value, WORD};
use super::operands::split_pair;

impl<'a> Body<'_, 'a> {
    pub(super) fn compare(&mut self, form: &Form<'a>) -> Outcome<bool> {
        let (to, result) = match (form.opcode, &form.modifiers[..], &form.types[..]) {
            ("selp", [], &[Type { ty, .. }]) => {
                let (to, [x, y, truth]) = self.sources(form, [ty, ty, TRUTH])?;
                (to, self.code.select(truth, x, y))
            }
            ("slct", [], &[Type { ty, .. }, Type { ty: WORD, .. }]) => {
                let (to, [x, y, test]) = self.sources(form, [ty, ty, WORD])?;
                let truth = self.code.compare("icmp sge", test, WORD.constant(0));
                (to, self.code.select(truth, x, y))
            }
            ("setp", _, &[own]) => return self.set_by_relation(form, own, TRUTH.constant(1)),
            ("set", _, &[Type { ty, .. }, own]) if ty.bits() == 32 => {
                let yes = if ty == WORD { u32::MAX } else { 1f32.to_bits() };
                return self.set_by_relation(form, own, ty.constant(yes));
            }
            _ => return Ok(false),
        };
        self.write(to, result).map(|()| true)
    }

    /// `setp` or `set`, which gives `yes` or else zero. A second destination gets what the opposite
    /// relation gives, joined with the third source in the same way.
    fn set_by_relation(&mut self, form: &Form<'a>, own: Type, yes: Value<'a>) -> Outcome<bool> {
        let (relation, join) = match form.without(&["ftz"])[..] {
            [relation] => (relation, None),
            [relation, join @ ("and" | "or" | "xor")] => (relation, Some(join)),
            _ => return Ok(false),
        };
        let Some(relation) = spelled(relation, own).filter(|_| own.ty != Ty::Float(16)) else {
            return Ok(false);
        };
        let (to, [x, y], third) = match join {
            None => self
                .sources(form, [own.ty; 2])
                .map(|(to, sides)| (to, sides, None))?,
            Some(join) => {
                let (to, [x, y, third]) = self.sources(form, [own.ty, own.ty, TRUTH])?;
                (to, [x, y], Some((join, third)))
            }
        };
        if form.has("ftz") && !hides_flushing(x) && !hides_flushing(y) {
            return Ok(false);
        }
        let holds = self.code.compare(&relation, x, y);
        let (first, second) = split_pair(to);
        let second = second.map(|to| (to, self.code.not(holds)));
        for (to, truth) in [(first, holds)].into_iter().chain(second) {
            let mut result = third.map_or(truth, |(join, it)| self.code.binary(join, truth, it));
            if yes.ty != TRUTH {
                result = self.code.select(result, yes, yes.ty.constant(0));
            }
            self.write(to, result)?;
        }
        Ok(true)
    }
}

/// Whether it is a constant that every denormal compares with as zero does.
fn hides_flushing(side: Value) -> bool {
    const EXPONENT: u128 = 0x7f80_0000;
    side.ty == Ty::Float(32) && side.as_constant().is_some_and(|it| it & EXPONENT != 0)
}

/// LLVM's instruction for a relation.
fn spelled(relation: &str, own: Type) -> Option<String> {
    Some(match (relation, own.is_float()) {
        ("eq" | "ne", false) => format!("icmp {relation}"),
        ("lt" | "le" | "gt" | "ge", false) => format!("icmp {}{relation}", own.pick("s", "u")),
        ("lo", false) => "icmp ult".to_owned(),
        ("ls", false) => "icmp ule".to_owned(),
        ("hi", false) => "icmp ugt".to_owned(),
        ("hs", false) => "icmp uge".to_owned(),
        ("eq" | "ne" | "lt" | "le" | "gt" | "ge", true) => format!("fcmp o{relation}"),
        ("equ" | "neu" | "ltu" | "leu" | "gtu" | "geu", true) => {
            format!("fcmp u{}", &relation[..2])
        }
        ("num", true) => "fcmp ord".to_owned(),
        ("nan", true) => "fcmp uno".to_owned(),
        _ => return None,
    })
}
