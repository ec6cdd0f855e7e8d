//! Arithmetic and logic on integers and predicates. Nothing gets a flag such as `nsw`.

use super::Outcome;
use super::body::Body;
use super::form::{Form, Type};
use super::ir::{Code, LONG, TRUTH, Ty, Value, WORD};

impl<'a> Body<'_, 'a> {
    pub(super) fn integer(&mut self, form: &Form<'a>) -> Outcome<bool> {
        let Some(own @ Type { ty, .. }) = form.only_type() else {
            return Ok(false);
        };
        let is_logic = matches!(form.opcode, "and" | "or" | "xor" | "not");
        if !(matches!(ty.bits(), 16 | 32 | 64) || ty == TRUTH && is_logic) {
            return Ok(false);
        }
        let (to, result) = match (form.opcode, &form.modifiers[..]) {
            ("add" | "sub" | "and" | "or" | "xor", []) => {
                let (to, [x, y]) = self.sources(form, [ty; 2])?;
                (to, self.code.binary(form.opcode, x, y))
            }
            ("div" | "rem", []) => {
                let (to, operands) = self.sources(form, [ty; 2])?;
                (to, divide(&mut self.code, form.opcode, own, operands))
            }
            ("min" | "max", [] | ["relu"]) | ("add" | "sub", ["sat"]) => {
                let (to, [x, y]) = self.sources(form, [ty; 2])?;
                let suffix = if form.has("sat") { ".sat" } else { "" };
                let name = format!("{}{}{suffix}", own.pick("s", "u"), form.opcode);
                let result = self.code.intrinsic(&name, ty, &[x, y]);
                match form.has("relu") {
                    true => (
                        to,
                        self.code.intrinsic("smax", ty, &[result, ty.constant(0)]),
                    ),
                    false => (to, result),
                }
            }
            ("mul", &[half @ ("lo" | "hi" | "wide")]) | ("mul24", &[half @ "lo"]) => {
                let (to, [x, y]) = self.sources(form, [ty; 2])?;
                (to, product(&mut self.code, form.opcode, half, own, [x, y]))
            }
            ("mad", &[half @ ("lo" | "hi" | "wide")]) | ("mad24", &[half @ "lo"]) => {
                let sum = if half == "wide" { doubled(ty) } else { ty };
                let (to, [x, y, z]) = self.sources(form, [ty, ty, sum])?;
                let product = product(&mut self.code, form.opcode, half, own, [x, y]);
                (to, self.code.binary("add", product, z))
            }
            ("not" | "cnot" | "neg" | "abs" | "popc" | "clz" | "brev", []) => {
                let (to, [x]) = self.sources(form, [ty])?;
                (to, unary(&mut self.code, form.opcode, x))
            }
            ("shl" | "shr", []) => {
                let (to, [x, count]) = self.sources(form, [ty, WORD])?;
                let right = own.pick("ashr", "lshr");
                let operation = if form.opcode == "shl" { "shl" } else { right };
                (to, self.code.shift(operation, x, count))
            }
            ("shf", &[side @ ("l" | "r"), mode @ ("wrap" | "clamp")]) if ty == WORD => {
                let (to, operands) = self.sources(form, [WORD; 3])?;
                (to, funnel(&mut self.code, side, mode, operands))
            }
            ("bfe", []) => {
                let (to, [x, start, length]) = self.sources(form, [ty, WORD, WORD])?;
                let field = [start, length].map(|it| low_byte(&mut self.code, it));
                (to, extract(&mut self.code, x, own.is_signed, field))
            }
            ("bfi", []) => {
                let (to, [new, old, start, length]) = self.sources(form, [ty, ty, WORD, WORD])?;
                let field = [start, length].map(|it| low_byte(&mut self.code, it));
                (to, insert(&mut self.code, new, old, field))
            }
            ("prmt", []) if ty == WORD => {
                let (to, operands) = self.sources(form, [WORD; 3])?;
                (to, self.code.intrinsic("nvvm.prmt", WORD, &operands))
            }
            _ => return Ok(false),
        };
        self.write(to, result).map(|()| true)
    }

    /// The sums and differences that take or leave a carry.
    ///
    /// The ISA calls what a difference leaves a borrow. But `ptxas` subtracts by adding the complement,
    /// and hands that sum's carry on as it is. Code that mixes `sub.cc` and `addc` relies on that.
    pub(super) fn with_carry(&mut self, form: &Form<'a>) -> Outcome<bool> {
        let operation = form.opcode.trim_end_matches('c');
        let own = form.only_type().filter(|it| [WORD, LONG].contains(&it.ty));
        let (own, half) = match (own, operation, &form.without(&["cc"])[..]) {
            (Some(own), "add" | "sub", []) => (own, None),
            (Some(own), "mad", &[half @ ("lo" | "hi")]) => (own, Some(half)),
            _ => return Err("kfuse does not know this way to use the carry".to_owned()),
        };
        let (to, values) = match half {
            None => self
                .sources(form, [own.ty; 2])
                .map(|(to, it)| (to, it.to_vec()))?,
            Some(_) => self
                .sources(form, [own.ty; 3])
                .map(|(to, it)| (to, it.to_vec()))?,
        };
        let flag = self.registers.carry(&mut self.code);
        let carry = match operation == form.opcode {
            true => TRUTH.constant(operation == "sub"),
            false => self.get(flag),
        };
        let (sum, carry) = match (half, operation) {
            _ if self.unit.is_literal => self.carry_by_assembly(form, &values, carry),
            (Some(half), _) => {
                let product = product(&mut self.code, "mad", half, own, [values[0], values[1]]);
                add_with_carry(&mut self.code, product, values[2], carry)
            }
            (None, "sub") => {
                let complement = self.code.not(values[1]);
                add_with_carry(&mut self.code, values[0], complement, carry)
            }
            (None, _) => add_with_carry(&mut self.code, values[0], values[1], carry),
        };
        if form.has("cc") {
            self.set(flag, carry);
        }
        self.write(to, sum).map(|()| true)
    }
}

fn doubled(ty: Ty) -> Ty {
    Ty::Int(2 * ty.bits())
}

fn add_with_carry<'a>(code: &mut Code, x: Value, y: Value, carry: Value) -> (Value<'a>, Value<'a>) {
    let carry = code.fit(carry, x.ty, false);
    let partial = code.binary("add", x, y);
    let sum = code.binary("add", partial, carry);
    let first = code.compare("icmp ult", partial, x);
    let second = code.compare("icmp ult", sum, partial);
    (sum, code.binary("or", first, second))
}

/// The low half of a product, its high half, or for `wide` all of it.
fn product<'a>(
    code: &mut Code,
    opcode: &str,
    half: &str,
    own: Type,
    factors: [Value<'a>; 2],
) -> Value<'a> {
    let ty = if half == "lo" {
        own.ty
    } else {
        doubled(own.ty)
    };
    let [x, y] = factors.map(|factor| match opcode.ends_with("24") {
        true => extract(
            code,
            factor,
            own.is_signed,
            [0, 24].map(|it| WORD.constant(it)),
        ),
        false => code.fit(factor, ty, own.is_signed),
    });
    let product = code.binary("mul", x, y);
    if half != "hi" {
        return product;
    }
    let high = code.binary("lshr", product, ty.constant(own.ty.bits()));
    code.fit(high, own.ty, false)
}

/// PTX may divide by zero and discard the result, where LLVM would infer that the divisor is not zero.
/// So that gives all bits, and the lowest number by -1 wraps.
fn divide<'a>(code: &mut Code, opcode: &str, own: Type, [x, y]: [Value<'a>; 2]) -> Value<'a> {
    let operation = format!("{}{opcode}", own.pick("s", "u"));
    let [zero, one, all] = [0, 1, -1].map(|it| own.ty.constant(it));
    if y.as_constant().is_some() && y != zero && y != all {
        return code.binary(&operation, x, y);
    }
    let is_zero = code.compare("icmp eq", y, zero);
    let negates = own.is_signed.then(|| code.compare("icmp eq", y, all));
    let is_edge = negates.map_or(is_zero, |it| code.binary("or", is_zero, it));
    let safe = code.select(is_edge, one, y);
    let mut result = code.binary(&operation, x, safe);
    if let Some(negates) = negates.filter(|_| opcode == "div") {
        let negated = code.binary("sub", zero, x);
        result = code.select(negates, negated, result);
    }
    code.select(is_zero, all, result)
}

fn unary<'a>(code: &mut Code, opcode: &str, x: Value<'a>) -> Value<'a> {
    let (zero, is_poison) = (x.ty.constant(0), TRUTH.constant(0));
    let (result, ty) = match opcode {
        "not" => (code.not(x), x.ty),
        "cnot" => (code.compare("icmp eq", x, zero), x.ty),
        "neg" => (code.binary("sub", zero, x), x.ty),
        "abs" => (code.intrinsic("abs", x.ty, &[x, is_poison]), x.ty),
        "brev" => (code.intrinsic("bitreverse", x.ty, &[x]), x.ty),
        "popc" => (code.intrinsic("ctpop", x.ty, &[x]), WORD),
        _ => (code.intrinsic("ctlz", x.ty, &[x, is_poison]), WORD),
    };
    code.fit(result, ty, false)
}

fn funnel<'a>(
    code: &mut Code,
    side: &str,
    mode: &str,
    [low, high, count]: [Value<'a>; 3],
) -> Value<'a> {
    let wrapped = code.intrinsic(&format!("fsh{side}"), WORD, &[high, low, count]);
    if mode == "wrap" {
        return wrapped;
    }
    let fits = code.compare("icmp ult", count, WORD.constant(32));
    code.select(fits, wrapped, if side == "l" { low } else { high })
}

fn low_byte<'a>(code: &mut Code, x: Value) -> Value<'a> {
    match x.as_constant() {
        Some(bits) => WORD.constant(bits as u8),
        None => code.binary("and", x, WORD.constant(255)),
    }
}

/// This many ones.
fn mask<'a>(code: &mut Code, ty: Ty, length: Value) -> Value<'a> {
    let above = code.shift("shl", ty.constant(-1), length);
    code.not(above)
}

fn extract<'a>(
    code: &mut Code,
    x: Value,
    is_signed: bool,
    [start, length]: [Value; 2],
) -> Value<'a> {
    if !is_signed {
        let (shifted, mask) = (code.shift("lshr", x, start), mask(code, x.ty, length));
        return code.binary("and", shifted, mask);
    }
    let shifted = code.shift("ashr", x, start);
    let spare = code.intrinsic("usub.sat", WORD, &[WORD.constant(x.ty.bits()), length]);
    let topmost = code.shift("shl", shifted, spare);
    code.shift("ashr", topmost, spare)
}

fn insert<'a>(code: &mut Code, new: Value, old: Value, [start, length]: [Value; 2]) -> Value<'a> {
    let mask = mask(code, old.ty, length);
    let (mask, new) = (
        code.shift("shl", mask, start),
        code.shift("shl", new, start),
    );
    let others = code.not(mask);
    let (new, old) = (
        code.binary("and", new, mask),
        code.binary("and", old, others),
    );
    code.binary("or", new, old)
}
