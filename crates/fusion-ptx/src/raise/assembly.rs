//! An instruction that is not raised, as inline assembly with its registers for operands.
//!
//! Where its effect is not known, it is volatile and clobbers memory, and each register that it could
//! write is both an input and an output. So it runs as it came, whatever it does.

use std::fmt::Write;

use super::Outcome;
use super::body::Body;
use super::float::ROUNDINGS;
use super::form::Form;
use super::ir::{GENERIC, LONG, SHARED, TRUTH, Ty, Value, WORD, commas};
use super::names::{Meaning, Place, Register};
use super::operands::undeclared;
use crate::lexer::{Kind, Lexer};
use crate::{Effect, Operand, Term, words};

/// What an instruction may do with the registers of one operand.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Input,
    Output,
    Both,
}

/// What the name of a variable stands for in an operand.
#[derive(Clone, Copy)]
enum Usage {
    /// Its address in its own state space, as the instruction's type.
    Value(Ty),
    /// The same, between brackets.
    Address,
    /// Its generic address, between the brackets of an instruction that names no state space.
    GenericAddress,
}

fn names_space(form: &Form) -> bool {
    let is_space = |word: &&str| matches!(*word, "global" | "local") || word.starts_with("shared");
    form.modifiers.iter().any(is_space)
}

/// Part of the text. LLVM numbers the inputs after the outputs, so they are known only at the end.
enum Piece {
    Text(String),
    Output(usize),
    Input(usize),
}

#[derive(Default)]
struct Assembly<'a> {
    pieces: Vec<Piece>,
    /// Each with whether it is read too.
    outputs: Vec<(Register, bool)>,
    inputs: Vec<Value<'a>>,
}

impl<'a> Assembly<'a> {
    fn text(&mut self, text: impl Into<String>) {
        self.pieces.push(Piece::Text(text.into()));
    }

    fn input(&mut self, value: Value<'a>) {
        self.pieces.push(Piece::Input(self.inputs.len()));
        self.inputs.push(value);
    }

    fn output(&mut self, register: Register, is_read: bool) -> usize {
        let known = self.outputs.iter().position(|it| it.0 == register);
        known.unwrap_or_else(|| {
            self.outputs.push((register, is_read));
            self.outputs.len() - 1
        })
    }
}

/// LLVM has no registers of 8 bits, so those travel in 16.
fn carried(ty: Ty) -> Ty {
    if ty == Ty::Int(8) { Ty::Int(16) } else { ty }
}

fn constraint(ty: Ty) -> char {
    match ty {
        TRUTH => 'b',
        Ty::Float(32) => 'f',
        Ty::Float(64) => 'd',
        _ if ty.bits() <= 16 => 'h',
        _ if ty.bits() == 32 => 'r',
        _ if ty.bits() == 64 => 'l',
        _ => 'q',
    }
}

impl<'a> Body<'_, 'a> {
    pub(super) fn pass_through(&mut self, form: &Form<'a>) -> Outcome {
        let (instruction, effect) = (form.instruction, form.instruction.effect());
        if form
            .modifiers
            .iter()
            .any(|it| *it == "const" || it.starts_with("param"))
        {
            return Err(
                "kfuse cannot follow this use of constant memory or of a parameter".to_owned(),
            );
        }
        self.unit.needs_version |= !instruction.is_established();
        let mut assembly = Assembly::default();
        assembly.text(pinned(form).join(".").replace('$', "$$"));
        let is_address = |it: &Operand| it.text.starts_with('[');
        let address = instruction.operands.iter().position(is_address);
        for (index, operand) in instruction.operands.iter().enumerate() {
            let role = match effect {
                Effect::Other if address.is_none_or(|it| index < it) => Role::Both,
                Effect::None | Effect::Warp if index == 0 => Role::Output,
                _ => Role::Input,
            };
            assembly.text(if index == 0 { " " } else { ", " });
            self.spell(&mut assembly, form, operand, role)?;
            if index == 0
                && matches!(
                    instruction.words[..],
                    ["wgmma", "mma_async", ..] | ["tcgen05", "ld", ..]
                )
            {
                self.in_flight
                    .extend(assembly.outputs.iter().map(|it| it.0));
            }
        }
        assembly.text(";");
        // Only this keeps LLVM from using such registers before the wait for them.
        if matches!(
            instruction.words[..],
            ["wgmma", "wait_group", ..] | ["tcgen05", "wait::ld", ..]
        ) {
            for &register in &self.in_flight {
                assembly.output(register, true);
            }
        }
        self.run(assembly, effect);
        Ok(())
    }

    /// Adds an operand as it is written, but for its names.
    fn spell(
        &mut self,
        assembly: &mut Assembly<'a>,
        form: &Form<'a>,
        operand: &'a Operand<'a>,
        role: Role,
    ) -> Outcome {
        let ty = form.types.last().map_or(LONG, |it| it.ty);
        match &operand.term {
            Term::Integer(number) => assembly.text(number.to_string()),
            Term::Offset(..) | Term::Element(..) => assembly.input(self.fetch(operand, ty)?),
            _ => {
                let mut tokens = Lexer::tokens(operand.text).peekable();
                while let Some(token) = tokens.next() {
                    match token.kind {
                        Kind::Name if !matches!(token.text, "_" | "WARP_SZ") => {
                            let is_scalar =
                                matches!(self.meaning(token.text)?, Some(Meaning::Register(_)));
                            // What follows a scalar picks its bytes, and is the instruction's to read.
                            let part = tokens.next_if(|it| it.kind == Kind::Dotted && !is_scalar);
                            let end = part.unwrap_or(token).end();
                            let usage = match operand.text.starts_with('[') {
                                true if names_space(form) => Usage::Address,
                                true => Usage::GenericAddress,
                                false => Usage::Value(ty),
                            };
                            let name = &operand.text[token.start..end];
                            self.spell_name(assembly, name, role, usage)?;
                        }
                        Kind::Text => return Err("an instruction takes no string".to_owned()),
                        _ => assembly.text(token.text.replace('$', "$$")),
                    }
                }
            }
        }
        Ok(())
    }

    fn spell_name(
        &mut self,
        assembly: &mut Assembly<'a>,
        name: &'a str,
        role: Role,
        usage: Usage,
    ) -> Outcome {
        let (registers, is_vector) = match self.meaning(name)? {
            Some(Meaning::Register(register)) => (vec![register], false),
            Some(Meaning::Vector(lanes)) => (lanes, true),
            Some(Meaning::Place(place)) if role != Role::Output => {
                let (space, ty) = match usage {
                    Usage::Value(ty) => (place.space, ty),
                    Usage::Address if place.space == SHARED => (SHARED, WORD),
                    Usage::Address => (place.space, LONG),
                    Usage::GenericAddress => (GENERIC, LONG),
                };
                assembly.input(self.address_of(Place { space, ..place }, ty)?);
                return Ok(());
            }
            None if words::is_special_register(name) && role != Role::Output => {
                self.unit.needs_version |= !words::is_established_register(name);
                assembly.text(name.replace('$', "$$"));
                return Ok(());
            }
            None => return Err(undeclared(name)),
            Some(_) => return Err(format!("`{name}` is not a register")),
        };
        for (index, &register) in registers.iter().enumerate() {
            if is_vector {
                assembly.text(if index == 0 { "{" } else { "," });
            }
            if role == Role::Input {
                let value = self.get(register);
                assembly.input(value);
            } else {
                let number = assembly.output(register, role == Role::Both);
                assembly.pieces.push(Piece::Output(number));
            }
        }
        assembly.text(if is_vector { "}" } else { "" });
        Ok(())
    }

    fn run(&mut self, assembly: Assembly<'a>, effect: Effect) {
        let Assembly {
            pieces,
            outputs,
            mut inputs,
        } = assembly;
        let types: Vec<_> = outputs.iter().map(|it| self.registers.ty(it.0)).collect();
        let mut constraints: Vec<_> = types
            .iter()
            .map(|&it| format!("={}", constraint(it)))
            .collect();
        constraints.extend(inputs.iter().map(|it| constraint(it.ty).to_string()));
        let (mut text, mut before, mut after) = (String::new(), String::new(), String::new());
        for (position, piece) in pieces.iter().enumerate() {
            let (number, ty) = match *piece {
                Piece::Text(ref own) => {
                    text += own;
                    continue;
                }
                Piece::Output(index) => (index, types[index]),
                Piece::Input(index) => (outputs.len() + index, inputs[index].ty),
            };
            if ty != Ty::Int(8) {
                write!(text, "${number}").expect("a string takes any text");
                continue;
            }
            text += &format!("byte{position}");
            before += &format!(".reg .b8 byte{position}; ");
            if outputs.get(number).is_none_or(|it| it.1) {
                before += &format!("cvt.u8.u16 byte{position}, ${number}; ");
            }
            if number < outputs.len() {
                after += &format!(" cvt.u16.u8 ${number}, byte{position};");
            }
        }
        if !before.is_empty() {
            text = format!("{{ {before}{text}{after} }}");
        }
        for (index, &(register, _)) in outputs.iter().enumerate().filter(|(_, it)| it.1) {
            let old = self.get(register);
            inputs.push(self.code.fit(old, types[index], false));
            constraints.push(index.to_string());
        }
        for input in &mut inputs {
            *input = self.code.fit(*input, carried(input.ty), false);
        }
        let results: Vec<_> = types.iter().map(|&it| carried(it)).collect();
        let values = self.call_assembly(&text, constraints, &results, &inputs, effect);
        for (((register, _), ty), value) in outputs.into_iter().zip(types).zip(values) {
            let value = self.code.fit(value, ty, false);
            self.set(register, value);
        }
    }

    fn call_assembly(
        &mut self,
        text: &str,
        mut constraints: Vec<String>,
        results: &[Ty],
        inputs: &[Value],
        effect: Effect,
    ) -> Vec<Value<'a>> {
        // A special register may change by itself.
        let effect = if text.contains('%') {
            Effect::Other
        } else {
            effect
        };
        let (volatile, attributes) = match effect {
            Effect::None => ("", "nounwind willreturn memory(none)"),
            Effect::Warp | Effect::Other => (" sideeffect", "nounwind convergent"),
        };
        constraints.extend((effect == Effect::Other).then(|| "~{memory}".to_owned()));
        let (constraints, inputs) = (constraints.join(","), commas(inputs));
        let callee =
            format_args!("asm{volatile} \"{text}\", \"{constraints}\"({inputs}) {attributes}");
        self.code.call(results, callee)
    }

    /// The value of a special register that LLVM has no intrinsic for.
    pub(super) fn read_by_assembly(&mut self, name: &str, ty: Ty) -> Outcome<Value<'a>> {
        let word = match ty.bits() {
            1 => "pred".to_owned(),
            bits @ (16 | 32 | 64) => format!("u{bits}"),
            bits => return Err(format!("`{name}` does not have {bits} bits")),
        };
        self.unit.needs_version |= !words::is_established_register(name);
        let (name, constraint) = (name.replace('$', "$$"), constraint(ty));
        let callee = format_args!("asm sideeffect \"mov.{word} $0, {name};\", \"={constraint}\"()");
        Ok(self.code.call(&[ty], callee)[0])
    }

    /// An instruction that uses the carry, between one that sets that and one that reads it back.
    pub(super) fn carry_by_assembly(
        &mut self,
        form: &Form<'a>,
        sources: &[Value<'a>],
        carry: Value<'a>,
    ) -> (Value<'a>, Value<'a>) {
        let (name, ty) = (form.instruction.words.join("."), sources[0].ty);
        let operands = commas((0..sources.len()).map(|it| format!("${}", it + 3)));
        let text = format!(
            "{{ .reg .b32 spare; add.cc.u32 spare, $2, -1; {name} $0, {operands}; addc.u32 $1, 0, 0; }}"
        );
        let inputs = [&[self.code.fit(carry, WORD, false)], sources].concat();
        let mut constraints = vec![format!("={}", constraint(ty)), "=r".to_owned()];
        constraints.extend(inputs.iter().map(|it| constraint(it.ty).to_string()));
        let results = self.call_assembly(&text, constraints, &[ty, WORD], &inputs, Effect::None);
        (results[0], self.code.fit(results[1], TRUTH, false))
    }
}

/// The words of an instruction, with a rounding if it is a sum or a product of floats that has none.
/// Without one, `ptxas` could contract it with another kernel's.
fn pinned<'a>(form: &Form<'a>) -> Vec<&'a str> {
    let mut words = form.instruction.words.clone();
    let is_float = |word: &&str| word.starts_with(['f', 'b']) && word.contains('f');
    if matches!(form.opcode, "add" | "sub" | "mul")
        && words.last().is_some_and(is_float)
        && !ROUNDINGS.iter().any(|it| form.has(it))
    {
        words.insert(1, "rn");
    }
    words
}
