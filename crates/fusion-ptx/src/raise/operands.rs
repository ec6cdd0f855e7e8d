//! Reading and writing operands.

use super::Outcome;
use super::body::Body;
use super::form::{Form, Type};
use super::ir::{GENERIC, LONG, Name, TRUTH, Ty, Value, WORD};
use super::names::{Meaning, Place, Register};
use crate::error::excerpt;
use crate::{Operand, Term, words};

/// The special registers that LLVM has an intrinsic for, and that `target-nvptx` understands.
const INTRINSIC: &str = "
    tid.x tid.y tid.z ntid.x ntid.y ntid.z ctaid.x ctaid.y ctaid.z nctaid.x nctaid.y nctaid.z laneid
    lanemask_eq lanemask_le lanemask_lt lanemask_ge lanemask_gt";

/// One element of a vector operand.
#[derive(Clone, Copy)]
pub(super) enum Lane<'a> {
    Written(&'a Operand<'a>),
    /// One of a vector register.
    Implied(Register),
}

impl Lane<'_> {
    pub(super) fn is_sink(self) -> bool {
        matches!(self, Self::Written(operand) if operand.name() == Some("_"))
    }
}

pub(super) fn undeclared(name: &str) -> String {
    format!("`{}` is not declared", excerpt(name))
}

fn unfit(operand: &Operand, wanted: &str) -> String {
    format!("`{}` is not {wanted}", excerpt(operand.text))
}

fn misfit(own: Ty, wanted: Ty) -> String {
    let describe = |ty: Ty| match ty.bits() {
        1 => "a predicate".to_owned(),
        bits => format!("{bits} bits"),
    };
    format!(
        "a register holds {} where the instruction has {}",
        describe(own),
        describe(wanted)
    )
}

impl<'a> Body<'_, 'a> {
    /// The destination of an instruction, and its sources, which have these types.
    pub(super) fn sources<const N: usize>(
        &mut self,
        form: &Form<'a>,
        types: [Ty; N],
    ) -> Outcome<(&'a Operand<'a>, [Value<'a>; N])> {
        let operands = &form.instruction.operands;
        if operands.len() != N + 1 {
            return Err(form.miscounted(N + 1));
        }
        let mut values = [TRUTH.constant(0); N];
        for (index, ty) in types.into_iter().enumerate() {
            values[index] = self.read(&operands[index + 1], ty)?;
        }
        Ok((&operands[0], values))
    }

    /// An operand that has just the size of this type.
    pub(super) fn read(&mut self, operand: &'a Operand<'a>, ty: Ty) -> Outcome<Value<'a>> {
        let own = self.fetch(operand, ty)?;
        match own.ty.bits() == ty.bits() {
            true => Ok(self.code.fit(own, ty, false)),
            false => Err(misfit(own.ty, ty)),
        }
    }

    /// The low bits of an operand, as `st` and `cvt` take them.
    pub(super) fn read_low(&mut self, lane: Lane<'a>, ty: Ty) -> Outcome<Value<'a>> {
        let own = match lane {
            Lane::Written(operand) => self.fetch(operand, ty)?,
            Lane::Implied(register) => self.get(register),
        };
        match own.ty.bits() >= ty.bits() {
            true => Ok(self.code.fit(own, ty, false)),
            false => Err(misfit(own.ty, ty)),
        }
    }

    pub(super) fn predicate(&mut self, name: &'a str, is_negated: bool) -> Outcome<Value<'a>> {
        let truth = match self.meaning(name)?.ok_or_else(|| undeclared(name))? {
            Meaning::Register(it) if self.registers.ty(it) == TRUTH => self.get(it),
            _ => return Err(format!("`{name}` is not a predicate")),
        };
        Ok(if is_negated {
            self.code.not(truth)
        } else {
            truth
        })
    }

    /// A register's value as it is, or any other operand as this type.
    pub(super) fn fetch(&mut self, operand: &'a Operand<'a>, ty: Ty) -> Outcome<Value<'a>> {
        Ok(match (&operand.term, ty) {
            (Term::Name(name), _) => match self.meaning(name)? {
                Some(Meaning::Register(register)) => self.get(register),
                Some(Meaning::Vector(_)) => return Err(unfit(operand, "one number")),
                Some(Meaning::Place(place)) => self.address_of(place, ty)?,
                Some(Meaning::Function(function)) => {
                    let pointer = Value {
                        ty: Ty::Pointer(GENERIC),
                        name: Name::Global(function.name, 0),
                    };
                    self.code.cast("ptrtoint", pointer, LONG)
                }
                None => self.special_register(name, ty)?,
            },
            (Term::Not(name), _) => self.predicate(name, true)?,
            (Term::Integer(number), TRUTH) => TRUTH.constant(*number != 0),
            (Term::Integer(number), Ty::Int(_)) => ty.constant(*number),
            (Term::Single(bits), _) if ty.bits() >= 32 => ty.constant(*bits),
            (Term::Double(number), _) if ty.bits() == 64 => ty.constant(number.to_bits()),
            (Term::Double(number), Ty::Float(32)) => ty.constant((*number as f32).to_bits()),
            (Term::Offset(base, offset), Ty::Int(32 | 64)) => {
                let base = self.read(base, ty)?;
                self.code.binary("add", base, ty.constant(*offset))
            }
            (Term::Element(name, index), _) => {
                let element = self.element(name, index)?;
                self.address_of(element, ty)?
            }
            _ => return Err(unfit(operand, "a value of the instruction's type")),
        })
    }

    /// The address of a variable in its own state space.
    pub(super) fn address_of(&mut self, place: Place<'a>, ty: Ty) -> Outcome<Value<'a>> {
        let is_short = matches!(place.space, super::ir::SHARED | super::ir::LOCAL);
        if ty != LONG && !(ty == WORD && is_short) {
            let (name, bits) = (place.variable.name, ty.bits());
            return Err(format!(
                "kfuse cannot keep the address of `{name}` in {bits} bits"
            ));
        }
        let pointer = (self.code).cast("addrspacecast", place.pointer, Ty::Pointer(place.space));
        Ok(self.code.cast("ptrtoint", pointer, ty))
    }

    /// The place that `name[index]` means.
    pub(super) fn element(&mut self, name: &'a str, index: &'a Operand<'a>) -> Outcome<Place<'a>> {
        let Meaning::Place(place) = self.meaning(name)?.ok_or_else(|| undeclared(name))? else {
            return Err(format!("`{name}` is not an array"));
        };
        let (base, offset) = index.base_and_offset();
        let base = self.fetch(base, LONG)?;
        let base = self.code.fit(base, LONG, true);
        let index = self.code.binary("add", base, LONG.constant(offset));
        let size = LONG.constant(place.variable.element_bytes().unwrap_or(0));
        let bytes = self.code.binary("mul", index, size);
        let pointer = self.code.offset(place.pointer, bytes);
        Ok(Place { pointer, ..place })
    }

    fn special_register(&mut self, name: &str, ty: Ty) -> Outcome<Value<'a>> {
        if !words::is_special_register(name) || !matches!(ty, Ty::Int(_)) {
            return Err(undeclared(name));
        }
        if words::listed(INTRINSIC, &name[1..]) && ty != TRUTH {
            let intrinsic = format!("nvvm.read.ptx.sreg.{}", name[1..].replace('_', "."));
            let value = self.code.intrinsic(&intrinsic, WORD, &[]);
            return Ok(self.code.fit(value, ty, false));
        }
        self.read_by_assembly(name, ty)
    }

    pub(super) fn get(&mut self, register: Register) -> Value<'a> {
        self.registers.get(&mut self.code, register)
    }

    /// Gives a register a value of its size, under the instruction's guard.
    pub(super) fn set(&mut self, register: Register, mut value: Value<'a>) {
        if let Some(guard) = self.guard {
            let old = self.get(register);
            let old = self.code.fit(old, value.ty, false);
            value = self.code.select(guard, value, old);
        }
        self.registers.set(&mut self.code, register, value);
    }

    /// Writes a destination that has just the value's size.
    pub(super) fn write(&mut self, operand: &'a Operand<'a>, value: Value<'a>) -> Outcome {
        match self.destination(Lane::Written(operand))? {
            Some(register) if self.registers.ty(register).bits() != value.ty.bits() => {
                return Err(misfit(self.registers.ty(register), value.ty));
            }
            Some(register) => self.set(register, value),
            None => {}
        }
        Ok(())
    }

    /// Writes one that may be wider, as `ld` and `cvt` do. The value's type says how it extends.
    pub(super) fn write_extended(&mut self, lane: Lane<'a>, value: Value<'a>, of: Type) -> Outcome {
        if let Some(register) = self.destination(lane)? {
            let value = match self.registers.ty(register) {
                own if own.bits() < value.ty.bits() => return Err(misfit(own, value.ty)),
                own if own.bits() == value.ty.bits() => value,
                own => self.code.fit(value, own, of.is_signed),
            };
            self.set(register, value);
        }
        Ok(())
    }

    /// `None` for `_`.
    fn destination(&mut self, lane: Lane<'a>) -> Outcome<Option<Register>> {
        let operand = match lane {
            Lane::Implied(register) => return Ok(Some(register)),
            _ if lane.is_sink() => return Ok(None),
            Lane::Written(operand) => operand,
        };
        let name = operand.name().ok_or_else(|| unfit(operand, "a register"))?;
        match self.meaning(name)?.ok_or_else(|| undeclared(name))? {
            Meaning::Register(register) => Ok(Some(register)),
            _ => Err(unfit(operand, "a register")),
        }
    }

    /// The elements of `{a, b}` or of a vector register. Anything else is its own only one.
    pub(super) fn lanes(&mut self, operand: &'a Operand<'a>) -> Outcome<Vec<Lane<'a>>> {
        Ok(match &operand.term {
            Term::Vector(parts) => parts.iter().map(Lane::Written).collect(),
            Term::Name(name) if let Some(Meaning::Vector(lanes)) = self.meaning(name)? => {
                lanes.into_iter().map(Lane::Implied).collect()
            }
            _ => vec![Lane::Written(operand)],
        })
    }

    /// The same, for an instruction whose modifiers say how many there are.
    pub(super) fn counted_lanes(
        &mut self,
        operand: &'a Operand<'a>,
        count: u32,
    ) -> Outcome<Vec<Lane<'a>>> {
        let lanes = Some(self.lanes(operand)?).filter(|it| it.len() == count as usize);
        lanes.ok_or_else(|| unfit(operand, &format!("a vector of {count}")))
    }
}

/// The two destinations in `d|p`, or the only one.
pub(super) fn split_pair<'a>(
    operand: &'a Operand<'a>,
) -> (&'a Operand<'a>, Option<&'a Operand<'a>>) {
    match &operand.term {
        Term::Pair(pair) => (&pair[0], Some(&pair[1])),
        _ => (operand, None),
    }
}
